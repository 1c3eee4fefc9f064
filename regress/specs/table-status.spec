# The monitoring view waits for no lock, and compaction passes over a partition that was dropped.
setup
{
	CREATE TABLE p (n int) PARTITION BY LIST (n) USING columnar;
	CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1);
	CREATE TABLE p2 PARTITION OF p FOR VALUES IN (2);
	INSERT INTO p VALUES (1), (2);
}
teardown { DROP TABLE p; }

session holder
step lock	{ BEGIN; LOCK p1; }
step drop	{ DROP TABLE p2; }
step commit	{ COMMIT; }

session monitor
step look	{ SELECT rel, live_rows, delta_rows FROM columnar.tables ORDER BY rel::text; }
step compact	{ SELECT columnar.compact('p'); }

permutation lock look compact drop commit look
