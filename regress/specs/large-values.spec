# Chunks of large values under old snapshots, and under writers that wait or lose.

setup
{
	CREATE TABLE t (id int, n int DEFAULT 0, body text) USING columnar;
	ALTER TABLE t ALTER body SET STORAGE EXTERNAL;

	-- Stops the speculative insertion of key 2 between its row and its unique index entry.
	CREATE FUNCTION pause(id int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS $$
	BEGIN
		IF id = 2 AND current_setting('test.pause', true) = 'on' THEN
			PERFORM pg_advisory_xact_lock_shared(1);
		END IF;
		RETURN id;
	END $$;
	CREATE INDEX ON t (pause(id));
	CREATE UNIQUE INDEX ON t (id);
	INSERT INTO t VALUES (1, 0, repeat('a', 5000));

	CREATE FUNCTION moved_values(OUT total bigint) LANGUAGE plpgsql AS $$
	BEGIN
		EXECUTE format('SELECT count(DISTINCT chunk_id) FROM %s',
			(SELECT reltoastrelid::regclass FROM pg_class WHERE oid = 't'::regclass)) INTO total;
	END $$;
}

teardown
{
	DROP TABLE t;
	DROP FUNCTION pause, moved_values;
}

session first
step begin		{ BEGIN; }
step replace	{ UPDATE t SET body = repeat('b', 6000) WHERE id = 1; }
step delete		{ DELETE FROM t; }
step commit		{ COMMIT; }
step abort		{ ROLLBACK; }
step close		{ SELECT pg_advisory_lock(1); }
step win		{ INSERT INTO t VALUES (2, 0, repeat('w', 7000)); }
step open		{ SELECT pg_advisory_unlock(1); }
step vacuum		{ VACUUM t; }
step rewrite	{ VACUUM FULL t; }
step index		{ CREATE INDEX ON t (md5(body)); }
step xid		{ SELECT pg_current_xact_id() IS NOT NULL AS has_xid; }
step overtake	{ UPDATE t SET n = 10; }
step block
{
	DO $$ BEGIN
		EXECUTE (SELECT 'REINDEX TABLE ' || reltoastrelid::regclass FROM pg_class WHERE oid = 't'::regclass);
	END $$;
}

session second
step count		{ UPDATE t SET n = n + 1 WHERE id = 1; }
step pause		{ SET test.pause = on; }
step lose		{ INSERT INTO t VALUES (2, 0, repeat('l', 8000)) ON CONFLICT DO NOTHING; }
step snapshot	{ BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS taken; }
step show		{ SELECT id, n, left(body, 1), length(body), moved_values() FROM t ORDER BY id; }
step read		{ SELECT id, n, left(body, 1), length(body) FROM t; COMMIT; }
step change		{ UPDATE t SET body = repeat('c', 9000); }
teardown		{ RESET test.pause; }

session third
step hold		{ BEGIN; SELECT pg_current_xact_id() IS NOT NULL AS has_xid; }
step release	{ COMMIT; }

permutation begin replace count commit show
permutation begin replace count abort show
permutation close pause lose win open show
permutation snapshot replace delete vacuum read
permutation snapshot replace rewrite read

# An update loses its row after it has stored the new version, whose chunks it then takes back.
permutation hold begin block change overtake commit index rewrite release show

# The chunks go with a deletion whose XID is older than that of the update before it.
permutation begin xid hold count delete commit vacuum rewrite release show
