# Rows move between a read and its update, and under an old snapshot.

setup
{
	CREATE TABLE t (id int PRIMARY KEY, v int) USING columnar;
	INSERT INTO t SELECT i, 0 FROM generate_series(1, 100) i;
	DELETE FROM t WHERE id % 10 = 0;
}

teardown { DROP TABLE t; }

session reader
step r_begin	{ BEGIN; }
step r_repeat	{ BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS snapshot; }
step r_open		{ DECLARE c CURSOR FOR SELECT * FROM t WHERE id >= 5; FETCH c; }
step r_current	{ UPDATE t SET v = 100 WHERE CURRENT OF c RETURNING *; FETCH c; }
step r_update	{ UPDATE t SET v = v + 10 WHERE id = 5 RETURNING *; }
step r_deleted	{ UPDATE t SET v = v + 10 WHERE id = 6 RETURNING *; }
step r_sum		{ SELECT count(*), sum(v) FROM t; }
step r_end		{ COMMIT; }

session writer
step w_begin	{ BEGIN; }
step w_change	{ UPDATE t SET v = v + 1 WHERE id = 5; DELETE FROM t WHERE id = 6; }
step w_commit	{ COMMIT; }

session keeper
step compact	{ SELECT columnar.compact('t'); SELECT delta_rows, stripes FROM columnar.stats('t'); }
step rewrite	{ VACUUM FULL t; }
step verify		{ SELECT * FROM columnar.verify('t'); SELECT count(*), sum(v) FROM t; }

permutation r_begin r_open compact r_current r_end verify
permutation r_begin w_begin w_change r_update compact w_commit r_end verify
permutation r_repeat w_change compact r_sum r_update r_end verify

# A rewrite keeps the old versions, and which of them were updated or deleted.
permutation r_repeat w_change rewrite r_sum r_update r_end verify
permutation r_repeat w_change rewrite r_deleted r_end verify
