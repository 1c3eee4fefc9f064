-- VACUUM gives free space back, whatever lies at the end of the file.
CREATE EXTENSION amcheck;
CREATE TEMP TABLE t (id int PRIMARY KEY, body text) USING columnar
WITH (columnar.stripe_row_limit = 1000, vacuum_truncate = off);
CREATE TEMP VIEW state AS
SELECT live_rows, free_bytes < total_bytes / 6 AS tight, (SELECT sum(id) FROM t WHERE body = repeat(md5(id::text), 8)),
       (SELECT count(*) FROM columnar.verify('t')) AS problems, bt_index_check('t_pkey', true)::text AS amcheck
FROM columnar.stats('t');

-- Small batches fill delta pages, and so many leaves of the directory.
DO $$
BEGIN
    FOR batch IN 0..239 LOOP
        INSERT INTO t SELECT i, repeat(md5(i::text), 8) FROM generate_series(batch * 100 + 1, batch * 100 + 100) i;
    END LOOP;
END $$;

-- This puts a mark page last.
DELETE FROM t WHERE id % 1000 = 0;
SELECT pg_relation_size('t') AS loaded \gset
VACUUM t;
TABLE state;
ALTER TABLE t RESET (vacuum_truncate);
VACUUM (TRUNCATE off) t;
SELECT pg_relation_size('t') >= :loaded AS left_alone;
VACUUM t;
TABLE state;
SELECT pg_relation_size('t') < :loaded / 3 AS shrunk;

-- Stripes move as they are, with their deletions, and only once.
DELETE FROM t WHERE id <= 8000 OR id = 23456;
VACUUM t;
TABLE state;
SELECT sum(deleted_rows), bool_and(frozen) AS frozen FROM columnar.stripes('t');
SELECT pg_relation_size('t') AS settled \gset
VACUUM t;
SELECT pg_relation_size('t') = :settled AS settled;

-- A stripe that is larger than the gap before it moves out of its own way.
TRUNCATE t;
ALTER TABLE t RESET (columnar.stripe_row_limit);
INSERT INTO t SELECT i, repeat(md5(i::text), 8) FROM generate_series(1, 10000) i;
INSERT INTO t SELECT i, repeat(md5(i::text), 8) FROM generate_series(10001, 30000) i;
DELETE FROM t WHERE id <= 10000;
VACUUM t;
TABLE state;
