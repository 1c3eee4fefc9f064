-- The column index: its definition, how blocks are served, refreshes, and heap's answers throughout.
\set VERBOSITY terse
SET max_parallel_workers_per_gather = 0;
SET columnar.auto_compact = off;
ALTER DATABASE :"DBNAME" SET columnar.auto_compact = off;
SET columnar.stripe_row_limit = 1000;

-- Runs a query both ways in one snapshot, and tells in which ways the index served its blocks.
CREATE FUNCTION served(query text) RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
  digest text := format('SELECT count(*) || md5(coalesce(string_agg(q::text, %L ORDER BY q::text), %1$L)) FROM (%s) q', '', query);
  answers text[];
  setting text;
  answer text;
BEGIN
  FOREACH setting IN ARRAY '{off,on}'::text[] LOOP
    PERFORM set_config('columnar.enable_custom_scan', setting, true);
    EXECUTE digest INTO answer;
    answers := answers || answer;
  END LOOP;
  RETURN CASE WHEN answers[1] = answers[2] THEN ways(digest) ELSE 'WRONG' END;
END $$;
CREATE FUNCTION ways(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE plan jsonb;
BEGIN
  EXECUTE 'EXPLAIN (ANALYZE, FORMAT JSON) ' || query INTO plan;
  RETURN coalesce((
    SELECT string_agg(DISTINCT name, ' ' ORDER BY name)
    FROM jsonb_path_query(plan, 'strict $.** ? (exists (@."Column Index"))') scan,
      (VALUES ('Blocks Proved by Visibility Map', '1:map'), ('Blocks Proved by LSN', '2:lsn'),
              ('Blocks Checked by Tuple', '3:tuple'), ('Blocks Not in Index', '4:uncovered'),
              ('Heap Rows Read', 'heap-rows'), ('Stripes Skipped', 'skips')) v(label, name)
    WHERE (scan->>label)::int > 0), 'no index');
END $$;

CREATE TABLE t (id int PRIMARY KEY, grp int, amount numeric(10,2), note text)
  WITH (autovacuum_enabled = off, fillfactor = 90);
INSERT INTO t SELECT i, i % 7, i / 8.0, CASE WHEN i % 10 > 0 THEN 'note ' || i % 50 END FROM generate_series(1, 10000) i;
ANALYZE t;

-- What cannot be done
CREATE UNIQUE INDEX ON t USING columnstore (id);
CREATE INDEX ON t USING columnstore (id) WHERE grp = 1;
CREATE INDEX ON t USING columnstore ((id + 1));
CREATE INDEX ON t USING columnstore ((true));
CREATE INDEX ON t USING columnstore (id) INCLUDE (grp);
CREATE INDEX ON t USING columnstore (id) WITH (fillfactor = 50);
CREATE INDEX ON t USING columnstore (id) WITH (compression = gzip);
CREATE INDEX ON t USING columnstore (id) WITH (stripe_row_limit = 5);
CREATE INDEX ON t USING columnstore (id) WITH (bloom_columns = 'a b');
CREATE TABLE c (id int) USING columnar;
CREATE INDEX ON c USING columnstore (id);

-- Named columns serve the queries that need no others.
CREATE INDEX named ON t USING columnstore (grp, amount) WITH (compression = lz4, bloom_columns = 'grp, id');
SELECT served('SELECT grp, sum(amount) FROM t GROUP BY 1'), served('SELECT max(note) FROM t'), served('TABLE t');
CLUSTER t USING named;
ALTER TABLE t SET ACCESS METHOD columnar;
CREATE INDEX CONCURRENTLY i ON t USING columnstore (columnar.all_columns()) WITH (auto_compact = off);
EXPLAIN (COSTS OFF) SELECT max(note) FROM t;
DROP INDEX CONCURRENTLY named;
EXPLAIN (COSTS OFF) SELECT * FROM t WHERE id = 5;
SELECT served('SELECT xmin FROM t');

-- Heap is faster at handing most of its rows to a client whole.
SELECT query, ways(query) <> 'no index' AS by_index FROM unnest(ARRAY['TABLE t', 'SELECT * FROM t WHERE grp > 0',
  'SELECT * FROM t WHERE grp = 0', 'SELECT id, grp FROM t', 'TABLE t ORDER BY amount']) query;

CREATE VIEW state AS SELECT served('SELECT ctid, t FROM t'), stripes, stored_rows, stale_rows,
  round(current_fraction::numeric, 1) AS current, (SELECT count(*) FROM columnar.verify(index)) AS problems
  FROM columnar.indexes WHERE index::text = 'i';
TABLE state;
VACUUM t;
TABLE state;
SELECT served('SELECT sum(amount) FROM t WHERE amount < 100'), served('SELECT * FROM t ORDER BY amount DESC LIMIT 3');
BEGIN ISOLATION LEVEL SERIALIZABLE;
SELECT served('TABLE t');
SELECT locktype FROM pg_locks WHERE mode = 'SIReadLock' AND relation = 't'::regclass;
COMMIT;

-- Updates stay heap-only. A few stale rows renew the ledger, and leave the stripes.
BEGIN;
UPDATE t SET amount = -1, note = 'changed' WHERE id % 100 = 0;
SELECT pg_stat_get_xact_tuples_hot_updated('t'::regclass);
SAVEPOINT s;
DELETE FROM t WHERE grp = 3;
SELECT served('TABLE t');
ROLLBACK TO s;
SELECT columnar.compact('i');
SELECT served('TABLE t');
ROLLBACK;
SELECT columnar.compact('i');
VACUUM t;
UPDATE t SET amount = -1, note = 'changed' WHERE id % 400 = 100;
-- In servers that log the clearing of a bit, that moves the map's LSN too.
SELECT regexp_replace(served, '1:map|2:lsn', 'proved') AS served, stripes, stored_rows, stale_rows, current, problems FROM state;
VACUUM t;
TABLE state;
SELECT columnar.compact('i');
TABLE state;

-- Line pointers are reused, and the file is cut short and grows again.
DELETE FROM t WHERE id % 3 = 0 OR id > 8000;
VACUUM (INDEX_CLEANUP off) t;
SELECT served('SELECT ctid, t FROM t');
VACUUM t;
INSERT INTO t SELECT i, 0, 0, 'new' FROM generate_series(10001, 16000) i;
SELECT served('SELECT ctid, t FROM t');
VACUUM FREEZE t;
SELECT served, stale_rows, current, problems FROM state;

-- A cursor goes on from the heap when its stripe is replaced and the pages are reused.
CREATE FUNCTION read_across_refreshes() RETURNS bool LANGUAGE plpgsql AS $$
DECLARE
  rows NO SCROLL CURSOR FOR SELECT ctid, id, body FROM wide;
  expected text[] := ARRAY(SELECT (ctid, id, body)::text FROM wide ORDER BY 1);
  got text[];
BEGIN
  FOR r IN rows LOOP
    got := got || r::text;
    CONTINUE WHEN cardinality(got) NOT IN (10, 20, 30);
    DELETE FROM wide WHERE id % 100 = cardinality(got);
    PERFORM columnar.compact('wide_index');
  END LOOP;
  RETURN ARRAY(SELECT unnest(got) ORDER BY 1) = expected;
END $$;
CREATE TABLE wide WITH (autovacuum_enabled = off, fillfactor = 90) AS
  SELECT i AS id, md5(i::text) AS body FROM generate_series(1, 5000) i;
CREATE INDEX wide_index ON wide USING columnstore (id, body) WITH (stripe_row_limit = 10000, compression = none);
UPDATE wide SET body = 'updated' WHERE id % 500 = 1;
BEGIN;
SELECT read_across_refreshes();
SELECT pg_stat_get_xact_blocks_fetched('wide'::regclass) > 5000 AS fetched_from_heap;
COMMIT;
SELECT served('SELECT id, body FROM wide');

BEGIN;
DECLARE back SCROLL CURSOR FOR SELECT id FROM t WHERE id IN (1, 2, 100, 101) OR amount < -5;
FETCH LAST FROM back;
FETCH BACKWARD 2 FROM back;
DECLARE here NO SCROLL CURSOR FOR SELECT id FROM t WHERE amount = 0.25;
FETCH here;
UPDATE t SET note = 'current' WHERE CURRENT OF here RETURNING id;
COMMIT;

-- Columns come, go and change their types.
ALTER TABLE t ADD COLUMN extra text DEFAULT 'old', DROP COLUMN grp, ALTER note TYPE varchar;
UPDATE t SET extra = 'set' WHERE id = 4;
SELECT served('SELECT ctid, t FROM t') <> 'WRONG' AS right;
BEGIN;
ALTER TABLE t ADD COLUMN undone int DEFAULT 5;
SELECT columnar.compact('i');
ROLLBACK;
ALTER TABLE t ADD COLUMN kept text DEFAULT 'kept';
SELECT columnar.compact('i');
SELECT served, stale_rows, problems FROM state;
ALTER TABLE t ALTER amount TYPE float8;
-- From 16 on a rewrite can leave empty blocks, which have no LSN.
SELECT served ~ '^2:lsn( 3:tuple)?$' AS proved, stale_rows, problems FROM state;
VACUUM FULL t;
REINDEX INDEX CONCURRENTLY i;
SELECT served, stale_rows, problems FROM state;
BEGIN;
TRUNCATE t;
INSERT INTO t SELECT i FROM generate_series(1, 3000) i;
REINDEX INDEX i;
SELECT served('TABLE t');
COMMIT;
SELECT served, stored_rows, problems FROM state;

-- COPY FREEZE adds tuples to a block without clearing its bit in the visibility map.
BEGIN;
CREATE TABLE frozen (id int) WITH (autovacuum_enabled = off);
COPY frozen FROM stdin (FREEZE);
1
\.
CREATE INDEX frozen_index ON frozen USING columnstore (id);
COPY frozen FROM stdin (FREEZE);
2
\.
COMMIT;
SELECT served('TABLE frozen');
BEGIN;
TRUNCATE frozen;
COPY frozen FROM stdin (FREEZE);
3
\.
SELECT columnar.compact('frozen_index');
COPY frozen FROM stdin (FREEZE);
4
\.
COMMIT;
SELECT served('TABLE frozen');

-- Heap tuples of every layout, short or with NULLs, are taken apart; a type changes its order.
CREATE TABLE layout (a bool, b int8, c text, d int2, e name, f text, g "char", h interval, i int, j text, k macaddr)
  WITH (autovacuum_enabled = off);
CREATE INDEX layout_index ON layout USING columnstore (columnar.all_columns());
INSERT INTO layout SELECT nullif(n % 3, 0) = 1, -n, repeat('c', nullif(n % 150, 7)), -n, nullif(n % 5, 0), repeat('f', n % 11 * 300),
  chr(65 + n % 9), n * interval '1 s', nullif(n - 200, 9), n, '01:02:03:04:05:06' FROM generate_series(1, 400) n;
ALTER TABLE layout DROP j, ADD l int2 DEFAULT -3, ADD m text DEFAULT 'missing', ADD n float4;
UPDATE layout SET l = NULL, n = 1 WHERE b % 4 = 0;
SELECT served('TABLE layout'), served('SELECT m, k, c FROM layout WHERE d < -100 AND i < 100 AND l < 0');
SELECT columnar.compact('layout_index');
ALTER TABLE layout ALTER i TYPE oid;
SELECT served('SELECT i FROM layout WHERE i > 1000');

-- Out-of-line values are fetched for visible rows only: the others' chunks are gone.
CREATE TABLE doc (id int, body text) WITH (autovacuum_enabled = off);
INSERT INTO doc SELECT i, CASE i % 3 WHEN 0 THEN repeat('ab', 2000) WHEN 1 THEN repeat('abc', 9000)
  ELSE (SELECT string_agg(md5(i || '-' || j), '') FROM generate_series(1, 300) j) END FROM generate_series(1, 300) i;
CREATE INDEX doc_index ON doc USING columnstore (columnar.all_columns());
DELETE FROM doc WHERE id IN (2, 5);
VACUUM doc;
SELECT served($$SELECT id, md5(body) FROM doc WHERE body > '0'$$), stale_rows, total_bytes < 200000 AS small
FROM columnar.index_status('doc_index');
SELECT * FROM columnar.verify('doc_index');

-- Small values are expanded in the index, so questions about their storage go to the heap.
SELECT served('SELECT sum(pg_column_size(body)) FROM doc'),
  served($$SELECT id FROM (TABLE doc OFFSET 0) d WHERE pg_column_compression(body) IS NULL$$);

-- Other kinds of table
CREATE UNLOGGED TABLE unlogged AS TABLE wide;
CREATE TEMP TABLE temporary AS TABLE wide;
CREATE MATERIALIZED VIEW materialized AS TABLE wide;
CREATE TABLE parts (id int, body text) PARTITION BY RANGE (id);
CREATE TABLE part1 PARTITION OF parts FOR VALUES FROM (0) TO (2000);
CREATE INDEX ON unlogged USING columnstore (columnar.all_columns());
CREATE INDEX ON temporary USING columnstore (columnar.all_columns());
CREATE INDEX ON materialized USING columnstore (columnar.all_columns());
CREATE INDEX parts_index ON parts USING columnstore (columnar.all_columns());
CREATE TABLE part2 PARTITION OF parts DEFAULT;
INSERT INTO parts TABLE wide;
SELECT columnar.compact('parts_index');
SELECT * FROM columnar.verify('parts_index');
UPDATE unlogged SET body = '' WHERE id = 7;
UPDATE temporary SET body = '' WHERE id = 7;
REFRESH MATERIALIZED VIEW materialized;
SELECT name, served('TABLE ' || name) FROM unnest('{unlogged,temporary,parts}'::text[]) name;
SELECT served('TABLE materialized') ~ '^[12]' AS proved;
INSERT INTO c SELECT generate_series(1, 100);
SELECT served('SELECT * FROM c JOIN parts USING (id) JOIN unlogged USING (id)') ~ '^2.*3' AS joined;
CREATE TEMP TABLE emptied (id int) ON COMMIT DELETE ROWS;
CREATE INDEX ON emptied USING columnstore (id);
INSERT INTO emptied VALUES (1);
SELECT count(*) FROM emptied;

-- Processes share the blocks, from either end.
SET max_parallel_workers_per_gather = 2;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
CREATE TABLE long WITH (autovacuum_enabled = off, fillfactor = 10) AS SELECT i AS id, i % 9 AS grp FROM generate_series(1, 20000) i;
CREATE INDEX ON long USING columnstore (id, grp) WITH (stripe_row_limit = 15000);
UPDATE long SET grp = 10 WHERE id % 50 = 0;
INSERT INTO long SELECT -i, 11 FROM generate_series(1, 8000) i;
ANALYZE long;
EXPLAIN (COSTS OFF) SELECT count(*), sum(id) FROM long;
SELECT served('SELECT grp, count(*), sum(id) FROM long GROUP BY 1'),
  served('SELECT id FROM long ORDER BY id DESC LIMIT 9000') <> 'WRONG' AS right;
RESET max_parallel_workers_per_gather;

-- Privileges and row security
CREATE ROLE regress_index_reader;
GRANT SELECT ON wide, doc TO regress_index_reader;
ALTER TABLE wide ENABLE ROW LEVEL SECURITY;
CREATE POLICY even ON wide USING (id % 2 = 0);
SET ROLE regress_index_reader;
SELECT count(*) FILTER (WHERE id % 2 = 1), served('SELECT id FROM wide') ~ '^[123]' AS served FROM wide;
SELECT index FROM columnar.indexes;
SELECT columnar.compact('doc_index');
SELECT * FROM columnar.verify('doc_index');
RESET ROLE;
DROP OWNED BY regress_index_reader;
DROP ROLE regress_index_reader;
ALTER DATABASE :"DBNAME" RESET columnar.auto_compact;
