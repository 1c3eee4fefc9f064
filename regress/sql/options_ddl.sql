-- Options in CREATE TABLE and ALTER TABLE, on partitioned tables, and through LIKE.
CREATE VIEW shown AS
SELECT rel, compression, compression_level AS level, stripe_row_limit AS stripe, order_by, bloom_columns, auto_compact
FROM columnar.options ORDER BY rel::text;
CREATE VIEW methods AS
SELECT relname, amname FROM pg_class JOIN pg_am ON pg_am.oid = relam
WHERE relkind = 'r' AND relnamespace = 'public'::regnamespace ORDER BY 1;

-- Each of these is its connection's first statement.
\c
CREATE TABLE t (id serial PRIMARY KEY CHECK (id > 0), "Odd, name" text DEFAULT 'x', twice int GENERATED ALWAYS AS (2 * id) STORED)
USING columnar WITH (columnar.compression = lz4, fillfactor = 90, columnar.order_by = ' "Odd, name" desc,ID asc ');
\c
ALTER TABLE t SET (columnar.stripe_row_limit = 2000, columnar.auto_compact = off, columnar.bloom_columns = id);
\c
CREATE TABLE made USING columnar WITH (columnar.stripe_row_limit = 1500) AS SELECT generate_series(1, 5000) AS n;
\c
CREATE MATERIALIZED VIEW kept USING columnar WITH (columnar.compression = none) AS SELECT 1 AS n;
\c
ALTER MATERIALIZED VIEW kept SET (columnar.compression_level = '9', columnar.auto_compact);
\c
CREATE SCHEMA inside CREATE TABLE nested (n int) USING columnar WITH (columnar.compression = lz4);
\c
CREATE TABLE alike (extra int, LIKE t INCLUDING STORAGE) USING columnar WITH (columnar.compression = none);
TABLE shown;
SELECT reloptions FROM pg_class WHERE oid = 't'::regclass;
SELECT max(rows) FROM columnar.stripes('made');
DROP SCHEMA inside CASCADE;
DROP MATERIALIZED VIEW kept;
DROP TABLE made, alike;

-- A first statement that creates nothing leaves nothing for the next.
\c
CREATE TABLE IF NOT EXISTS t () USING columnar WITH (columnar.compression_level = 19);
\c
CREATE TABLE later (n nosuchtype) USING columnar WITH (columnar.compression_level = 19);
CREATE TABLE later (n int) USING columnar;
ALTER TABLE t RESET (columnar.compression, fillfactor, columnar.bloom_columns), SET (columnar.order_by = 'id DESC');
TABLE shown;
DROP TABLE later;

-- Descending order.
INSERT INTO t SELECT generate_series(1, 5000);
SELECT ordered_fraction < 0.5 FROM columnar.stats('t');
VACUUM FULL t;
SELECT id FROM t LIMIT 2;
SELECT ordered_fraction FROM columnar.stats('t');
SELECT columnar.set_options('t', order_by => '{"twice desc",id}');
SELECT order_by FROM shown;

-- A cached statement keeps its options, also as a first statement and under EXPLAIN.
CREATE FUNCTION make() RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    found text;
BEGIN
    CREATE TABLE again (n int) USING columnar WITH (columnar.compression = lz4);
    SELECT compression INTO found FROM columnar.table_options('again'::text::regclass);
    DROP TABLE again;
    RETURN found;
END $$;
\c
SELECT make(), make();
DO $$ BEGIN
    EXECUTE 'EXPLAIN ANALYZE CREATE TABLE explained USING columnar WITH (columnar.compression = none) AS SELECT 1';
END $$;
SELECT compression FROM columnar.table_options('explained');
DROP TABLE explained;

-- A conversion writes with the options of its own statement.
CREATE TABLE plain USING heap AS SELECT generate_series(1, 5000) AS n;
ALTER TABLE plain SET (columnar.stripe_row_limit = 1000);
ALTER TABLE plain SET ACCESS METHOD columnar, SET (columnar.stripe_row_limit = 1000);
SELECT max(rows) FROM columnar.stripes('plain');
DROP TABLE plain;

-- Errors.
CREATE TABLE bad (n int) USING heap WITH (columnar.compression = lz4);
CREATE TABLE bad (n int) USING columnar WITH (columnar.colour = red);
CREATE TABLE bad (n int) USING columnar WITH (columnar.compression = pglz);
CREATE TABLE bad (n int) USING columnar WITH (columnar.compression = lz4, columnar.compression = none);
CREATE TABLE bad (n int) USING columnar WITH (columnar.order_by = m);
ALTER TABLE t SET (columnar.compression_level);
ALTER TABLE t SET (columnar.auto_compact = maybe);
ALTER TABLE t SET (columnar.order_by = 'id,');
ALTER TABLE t SET (columnar.order_by = 'id twice');
ALTER TABLE t SET (columnar.order_by = '"id');
ALTER TABLE t SET (columnar.order_by = 'id, id DESC');
ALTER TABLE t SET (columnar.bloom_columns = 'id DESC');
ALTER TABLE t RESET (columnar.compression = lz4);
ALTER TABLE shown SET (columnar.compression = lz4);
ALTER TABLE IF EXISTS missing SET (columnar.compression = lz4);
BEGIN READ ONLY;
ALTER TABLE t SET (columnar.compression = lz4);
ROLLBACK;
CREATE ROLE regress_options_stranger;
SET ROLE regress_options_stranger;
ALTER TABLE t SET (columnar.compression = lz4);
RESET ROLE;
DROP ROLE regress_options_stranger;

BEGIN;
ALTER TABLE t SET (columnar.order_by = '');
SELECT mode FROM pg_locks WHERE relation = 't'::regclass AND pid = pg_backend_pid();
SELECT order_by FROM shown;
ROLLBACK;

-- LIKE copies only with STORAGE, and only to a table that can use the options.
CREATE TABLE without (LIKE t INCLUDING ALL EXCLUDING STORAGE) USING columnar;
CREATE TABLE as_heap (LIKE t INCLUDING ALL) USING heap;
SELECT count(*) FROM pg_seclabel WHERE objoid IN ('without'::regclass, 'as_heap'::regclass);
DROP TABLE t, without, as_heap;

-- Partitions follow their ancestors, whatever the order of their columns.
\c
CREATE TABLE p (day int, who int, note text) PARTITION BY RANGE (day) USING columnar
WITH (columnar.compression = lz4, columnar.order_by = 'who DESC, day');
\c
CREATE TABLE p1 PARTITION OF p FOR VALUES FROM (0) TO (10);
CREATE TABLE p2 PARTITION OF p FOR VALUES FROM (10) TO (20) WITH (columnar.compression = none, columnar.order_by = who);
CREATE TABLE p3 PARTITION OF p FOR VALUES FROM (20) TO (30) USING heap;
CREATE TABLE p4 PARTITION OF p FOR VALUES FROM (30) TO (40) PARTITION BY LIST (who) WITH (columnar.compression_level = 5);
CREATE TABLE p4a PARTITION OF p4 DEFAULT;
CREATE TABLE p5 (note text, who int, day int) USING columnar;
ALTER TABLE p ATTACH PARTITION p5 FOR VALUES FROM (40) TO (50);
CREATE TABLE p6 (LIKE p INCLUDING STORAGE);
ALTER TABLE p ATTACH PARTITION p6 FOR VALUES FROM (50) TO (60);
TABLE methods;
TABLE shown;
ALTER TABLE ONLY p SET (columnar.compression = zstd);
SELECT rel, compression FROM shown;
SELECT columnar.set_options('p', compression => 'lz4', stripe_row_limit => 1000, bloom_columns => '{note}');
ALTER TABLE p RESET (columnar.order_by, columnar.compression_level);
ALTER TABLE p DETACH PARTITION p6;
TABLE shown;
DROP TABLE p6;

-- The functions cover the columnar partitions.
ALTER TABLE p SET (columnar.auto_compact = off, columnar.order_by = day);
INSERT INTO p SELECT i / 2000, i, 'n' FROM generate_series(0, 99999) i;
DELETE FROM p WHERE who % 100 = 0;
SELECT live_rows, dead_rows, delta_rows > 0, total_bytes = (SELECT sum(total_bytes) FROM columnar.tables)
FROM columnar.stats('p');
SELECT columnar.compact('p');
SELECT live_rows, dead_rows, delta_rows, ordered_fraction FROM columnar.stats('p');
SELECT rel, live_rows, delta_rows, last_compaction BETWEEN now() - interval '1 hour' AND now() AS compacted
FROM columnar.tables ORDER BY rel::text;
SELECT max(rows) FROM columnar.stripes('p5');
SELECT * FROM columnar.verify('p');
SELECT * FROM columnar.stripes('p');

-- The access method of new partitions can be changed.
\c
ALTER TABLE p SET ACCESS METHOD heap;
CREATE TABLE p7 PARTITION OF p FOR VALUES FROM (70) TO (80);
\c
ALTER TABLE p SET ACCESS METHOD columnar;
CREATE TABLE p8 PARTITION OF p FOR VALUES FROM (80) TO (90);
SELECT * FROM methods WHERE relname >= 'p7';
SELECT last_compaction FROM columnar.tables WHERE rel = 'p8'::regclass;

-- Who sees what.
CREATE ROLE regress_options_monitor IN ROLE pg_monitor;
CREATE ROLE regress_options_reader;
GRANT SELECT ON p, p1 TO regress_options_reader;
SET ROLE regress_options_monitor;
SELECT count(*), sum(live_rows) FROM columnar.tables;
SET ROLE regress_options_reader;
SELECT rel FROM columnar.tables;
SELECT live_rows FROM columnar.stats('p');
SELECT columnar.compact('p');
RESET ROLE;
DROP TABLE p;
DROP ROLE regress_options_monitor, regress_options_reader;
