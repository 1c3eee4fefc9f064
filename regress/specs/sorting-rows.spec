# A table is sorted, and its file shortened, around readers, writers and an index build.

setup
{
	CREATE EXTENSION IF NOT EXISTS amcheck;
	CREATE TABLE t (id int PRIMARY KEY, k int, body text) USING columnar
	WITH (columnar.order_by = k, columnar.stripe_row_limit = 2000, columnar.auto_compact = off,
	      autovacuum_enabled = off);
	INSERT INTO t SELECT i, i * 37 % 200, md5(i::text) FROM generate_series(1, 8000) i;
}

teardown { DROP TABLE t; }

session reader
step r_begin	{ BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS snapshot; }
step r_open		{ DECLARE c NO SCROLL CURSOR FOR SELECT id, k FROM t WHERE k = 7; MOVE 5 IN c; FETCH c; }
step r_current	{ UPDATE t SET body = 'current' WHERE CURRENT OF c RETURNING id, k; }
step r_sum		{ SELECT count(*), sum(id), count(DISTINCT body) FROM t WHERE k < 100; }
step r_end		{ COMMIT; }

session writer
step w_begin	{ BEGIN; }
step w_change	{ UPDATE t SET k = 199 - k WHERE id % 4 = 0; DELETE FROM t WHERE k = 51; }
step w_commit	{ COMMIT; }
step w_purge	{ DELETE FROM t WHERE id <= 6000; }

session other
step o_update	{ UPDATE t SET body = 'other' WHERE k < 100; }
step o_index	{ CREATE INDEX CONCURRENTLY ON t (k, body); }

session keeper
step resort		{ ALTER TABLE t SET (columnar.order_by = 'body DESC'); }
step compact	{ SELECT columnar.compact('t'); }
step vacuum		{ VACUUM t; }
step tight		{ SELECT free_bytes < total_bytes / 4 AS tight FROM columnar.stats('t'); }
step verify
{
	SELECT * FROM columnar.verify('t');
	SELECT count(bt_index_check(indexrelid, true)) AS indexes FROM pg_index WHERE indrelid = 't'::regclass;
	SELECT count(*), sum(k), count(*) FILTER (WHERE body = 'other') AS other FROM t;
}

permutation r_begin r_open resort compact r_current r_end verify
permutation r_begin r_sum w_change resort compact r_sum r_end verify

# The waiting scan's stripe is replaced before it goes on.
permutation w_begin w_change o_update resort compact w_commit verify

# A concurrent build and its validation read permuted stripes.
permutation w_begin w_change o_index w_commit verify

# A reader keeps the file from being cut, but not its stripes from moving.
permutation w_purge r_begin r_open vacuum tight r_current r_end vacuum tight verify
