# VACUUM shows in the progress view. A locked index holds it up after its pass over the table.

setup
{
	CREATE TABLE t (id int PRIMARY KEY) USING columnar;
	INSERT INTO t SELECT generate_series(1, 2000);
}

teardown { DROP TABLE t; }

session holder
step hold		{ BEGIN; ALTER INDEX t_pkey SET TABLESPACE pg_default; }
step release	{ COMMIT; }

session watcher
step watch
{
	SELECT relid::regclass, phase, heap_blks_total > 0 AS sized, heap_blks_scanned > 0 AS scanned
	FROM pg_stat_progress_vacuum WHERE relid = 't'::regclass;
}

session keeper
step vacuum	{ VACUUM (TRUNCATE off) t; }

permutation hold vacuum watch release watch
