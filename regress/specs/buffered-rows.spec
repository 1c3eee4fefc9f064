# Unique conflicts with rows that another backend has not stored yet.

setup
{
	CREATE TABLE t (id int PRIMARY KEY, v text) USING columnar;
	CREATE FUNCTION pause_at(i int, stop int) RETURNS int LANGUAGE plpgsql AS $$
	BEGIN
		IF i = stop THEN
			PERFORM pg_advisory_xact_lock(1);
		END IF;
		RETURN i;
	END $$;
}

teardown
{
	DROP TABLE t;
	DROP FUNCTION pause_at;
}

session gate
step close	{ SELECT pg_advisory_lock(1); }
step stored	{ SELECT live_rows, delta_rows, stripes FROM columnar.stats('t'); }
step tidy	{ VACUUM t; }
step open	{ SELECT pg_advisory_unlock(1); }
step show	{ SELECT count(*), min(v) FILTER (WHERE id = 2000) FROM t; }

session loader
setup		{ BEGIN; }
step load	{ INSERT INTO t SELECT pause_at(i, 3000), 'loaded' FROM generate_series(1, 3000) i; }
step commit	{ COMMIT; }
step abort	{ ROLLBACK; }

session other
step insert	{ INSERT INTO t VALUES (2000, 'other'); }
step upsert	{ INSERT INTO t VALUES (2000, 'other') ON CONFLICT (id) DO UPDATE SET v = t.v || '+'; }
step skip	{ INSERT INTO t VALUES (2000, 'other') ON CONFLICT DO NOTHING; }
step beside	{ INSERT INTO t SELECT -i, 'beside' FROM generate_series(1, 3000) i; }

permutation close load stored insert open commit show
permutation close load insert open abort show
permutation close load upsert open commit show
permutation close load upsert open abort show
permutation close load tidy skip open commit show
permutation close load beside open commit show
