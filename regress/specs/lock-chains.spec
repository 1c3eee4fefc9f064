# Row locks in a stripe: conflicts are per row, and a key share lock follows updates.

setup
{
	CREATE TABLE t (id int PRIMARY KEY, v int) USING columnar;
	INSERT INTO t SELECT i, 0 FROM generate_series(1, 5000) i;
}
setup { SELECT columnar.compact('t'); }

teardown { DROP TABLE t; }

session a
setup			{ BEGIN; }
step a_share	{ SELECT * FROM t WHERE id = 10 FOR KEY SHARE; }
step a_evens	{ UPDATE t SET v = v + 1 WHERE id % 2 = 0; }
step a_commit	{ COMMIT; }

session b
step b_begin	{ BEGIN; }
step b_update	{ UPDATE t SET v = v + 1 WHERE id = 10; }
step b_odds		{ DELETE FROM t WHERE id % 2 = 1; }
step b_commit	{ COMMIT; }

session c
step c_vacuum	{ VACUUM t; }
step c_rekey	{ UPDATE t SET id = -10 WHERE id = 10 RETURNING *; }
step c_skip		{ SELECT * FROM t WHERE id BETWEEN 9 AND 11 ORDER BY id FOR UPDATE SKIP LOCKED; }
step c_show		{ SELECT count(*), sum(v) FROM t; }

# Two transactions that change different rows of one stripe never wait.
permutation a_evens b_begin b_odds c_show b_commit a_commit c_show

# The lock comes first, and is carried over two updates and a compaction.
permutation a_share b_update b_update c_vacuum c_skip c_rekey a_commit

# The updates come first, and the lock reaches their uncommitted versions.
permutation b_begin b_update b_update a_share b_commit c_skip c_rekey a_commit
