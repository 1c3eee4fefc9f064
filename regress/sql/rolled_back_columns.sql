-- A stripe that was rolled back with a column is not read as the column that next takes its number.
CREATE TABLE t (id int) USING columnar WITH (autovacuum_enabled = off);
SELECT columnar.set_options('t', auto_compact => false);
BEGIN;
ALTER TABLE t ADD extra text;
INSERT INTO t SELECT i, 'text ' || i FROM generate_series(1, 3000) i;
ROLLBACK;
ALTER TABLE t ADD extra bigint;
SELECT columnar.set_options('t', order_by => '{extra}', bloom_columns => '{extra}');
INSERT INTO t SELECT i, i FROM generate_series(1, 2000) i;
SELECT live_rows, dead_rows, stripes, ordered_fraction FROM columnar.stats('t');
SELECT column_name, raw_bytes FROM columnar.column_stats('t');
SELECT * FROM columnar.verify('t');
SELECT count(*), max(extra) FROM t WHERE extra > 1000;
ANALYZE t;
VACUUM t;
SELECT live_rows, dead_rows, stripes, ordered_fraction FROM columnar.stats('t');
DROP TABLE t;
