# Chains of index-free versions under old snapshots, unique checks and index builds.

setup
{
	CREATE EXTENSION IF NOT EXISTS amcheck;
	CREATE TABLE t (id int PRIMARY KEY, v int) USING columnar;
	INSERT INTO t SELECT i, 0 FROM generate_series(1, 3) i;
	UPDATE t SET v = 1 WHERE id = 1;
	CREATE PROCEDURE bump(times int) LANGUAGE plpgsql AS $$ BEGIN
		FOR i IN 1..times LOOP UPDATE t SET v = v + 1 WHERE id = 1; COMMIT; END LOOP;
	END $$;
}

teardown { DROP TABLE t; DROP PROCEDURE bump; }

session reader
setup			{ SET enable_seqscan = off; }
step r_begin	{ BEGIN; }
step r_repeat	{ BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS snapshot; }
step r_xid		{ SELECT pg_current_xact_id() IS NOT NULL AS has_xid; }
step r_by_id	{ SELECT * FROM t WHERE id = 1; }
step r_by_v		{ SELECT * FROM t WHERE v = 1; }
step r_insert	{ INSERT INTO t VALUES (1, -1) ON CONFLICT (id) DO UPDATE SET v = t.v * 10 RETURNING *; }
step r_update	{ UPDATE t SET v = v + 100 WHERE id = 1 RETURNING *; }
step r_end		{ COMMIT; }

session writer
step w_begin	{ BEGIN; }
step w_xid		{ SELECT pg_current_xact_id() IS NOT NULL AS has_xid; }
step w_update	{ UPDATE t SET v = v + 1 WHERE id = 1; }
step w_delete	{ DELETE FROM t WHERE id = 1; }
step w_many		{ CALL bump(450); }
step w_commit	{ COMMIT; }
step w_abort	{ ROLLBACK; }

session keeper
setup			{ SET enable_seqscan = off; }
step update		{ UPDATE t SET v = v + 1 WHERE id = 1; }
step vacuum		{ VACUUM t; }
step cluster	{ CLUSTER t USING t_pkey; }
step index		{ CREATE INDEX ON t (v); }
step online		{ CREATE INDEX CONCURRENTLY ON t (v); }
step check
{
	SELECT * FROM t WHERE id > 0;
	SELECT count(bt_index_check(indexrelid, true)) FROM pg_index WHERE indrelid = 't'::regclass;
	SELECT * FROM columnar.verify('t');
}

# More versions than a root has room for links, behind a snapshot.
permutation r_repeat w_many vacuum r_by_id check r_end vacuum check
permutation r_repeat w_many cluster r_by_id r_end check

# A unique check waits for the chain's last writer, and then takes the version that counts.
permutation w_begin w_update w_update r_insert w_commit check
permutation w_begin w_update r_insert w_abort check
permutation w_begin w_update w_delete r_insert w_commit check

# A snapshot that sees an earlier version must not use an index that has the last one's key.
permutation r_repeat w_update index r_by_v r_end check

# Validation adds the root of a version that the first scan did not see.
permutation w_begin w_update online w_commit r_by_v check

# The later link has the older XID, and is behind the horizon while the earlier one is not.
permutation r_begin r_xid w_begin w_xid update r_update r_end vacuum check w_commit vacuum check
