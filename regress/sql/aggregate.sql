-- ColumnarAgg is chosen, uses metadata, spills within its memory and runs in parallel.
CREATE SCHEMA aggregate;
SET search_path = aggregate;
SET max_parallel_workers_per_gather = 0;
CREATE TABLE t (id int, g int, v numeric(9, 2), word text) USING columnar;
INSERT INTO t SELECT k, k % 7, k % 1000 / 10.0, md5((k % 50000)::text) FROM generate_series(1, 100000) k;
CREATE TABLE h USING heap AS SELECT * FROM t WHERE id < 100;
ANALYZE t, h;

-- The nodes that group or gather, from the top. Versions differ in whether they name the table.
CREATE FUNCTION nodes(query text) RETURNS SETOF jsonb LANGUAGE plpgsql AS $$
DECLARE plan jsonb;
BEGIN
  EXECUTE 'EXPLAIN (ANALYZE, FORMAT JSON) ' || query INTO plan;
  RETURN QUERY SELECT node FROM jsonb_path_query(plan, 'strict $.** ? (exists (@."Node Type"))') node
    WHERE node->>'Custom Plan Provider' = 'ColumnarAgg' OR node->>'Node Type' IN ('Aggregate', 'Unique', 'Gather');
END $$;
CREATE FUNCTION shape(query text) RETURNS text LANGUAGE sql AS $$
  SELECT regexp_replace(string_agg(concat_ws(' ', CASE WHEN node->'Parallel Aware' = 'true' THEN 'Parallel' END,
    nullif(node->>'Partial Mode', 'Simple'), coalesce(node->>'Custom Plan Provider', node->>'Node Type'),
    'by ' || (node->>'Group Key'), 'row by row ' || (node->>'Row-by-Row')), ' < '), '(t|spread)\.', '', 'g')
  FROM nodes(query) node
$$;

\pset format unaligned
\pset tuples_only on
SELECT shape('SELECT count(*), sum(v), stddev(id), max(word) FROM t');
SELECT shape('SELECT g, word, avg(v) FILTER (WHERE id > 5) FROM t GROUP BY g, word HAVING count(*) > 1');
SELECT shape('SELECT g, count(DISTINCT word) FROM t GROUP BY g');
SELECT shape('SELECT DISTINCT word FROM t');
SELECT shape('SELECT g, array_agg(id), min(reverse(word)) FROM t GROUP BY g');
SELECT shape('SELECT count(*) FROM t JOIN h USING (id)');
SELECT shape('SELECT sum(id) FROM (SELECT id FROM t UNION ALL SELECT g FROM h) u');
SELECT shape('WITH w AS MATERIALIZED (SELECT v FROM t) SELECT sum(v) FROM w');
SELECT shape('SELECT count(*) FROM t GROUP BY ROLLUP (g)');
SELECT replace(concat(node->'Grouping Sets', node->'Rolled-Up Sets'), 't.', '')
  FROM nodes('SELECT count(*) FROM t GROUP BY GROUPING SETS (ROLLUP (g, v), word)') node;

-- These stay in core.
SELECT shape('SELECT count(*) FROM h');
SELECT shape('SELECT rank(1) WITHIN GROUP (ORDER BY g) FROM t');

-- Work that zone maps do is not worth starting a worker for.
SET max_parallel_workers_per_gather = 2;
SET parallel_setup_cost = 10;
SELECT shape('SELECT count(*), max(id) FROM t'), shape('SELECT count(*), max(id * 2) FROM t');
SET max_parallel_workers_per_gather = 0;

-- Zone maps answer for all rows but those of a chunk group with a deleted row.
CREATE VIEW metadata AS
  SELECT (node->>'Rows From Metadata')::int AS n FROM nodes('SELECT count(*), avg(v), max(id) FROM t') node;
SELECT n > 90000 FROM metadata;
SELECT n AS before FROM metadata \gset
DELETE FROM t WHERE id = 50000;
SELECT :before - n BETWEEN 1 AND 20000 FROM metadata;

-- Groups, distinct sets, rolled-up sets, kept rows, and rows for states that cannot be merged all spill.
CREATE VIEW memory AS
  SELECT query, (node->>'Memory Usage')::int AS kb, (node->>'Disk Usage')::int > 0 AS spilled
  FROM unnest(ARRAY['SELECT sum(v) FROM t GROUP BY id, word', 'SELECT count(DISTINCT word) FROM t',
    'SELECT sum(v) FROM t GROUP BY ROLLUP (g, id)', 'SELECT string_agg(word, '''' ORDER BY id) FROM t GROUP BY g',
    'SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY id + k) FROM t, generate_series(1, 3) k',
    'SELECT range_intersect_agg(int4range(0, id)) FROM t GROUP BY word']) query, nodes(query) node;
SET hash_mem_multiplier = 2;
SET work_mem = '32MB';
SELECT query, kb > 2048, spilled FROM memory;
SET work_mem = '1MB';
SELECT query, kb <= 2048, spilled FROM memory;

-- A distinct set gets more than half of the memory if the groups are few.
SELECT (node->>'Memory Usage')::int BETWEEN 1200 AND 2048
FROM nodes('SELECT count(DISTINCT word) FROM t GROUP BY g') node;

-- Enough groups to empty the table early: first all different, then all repeated.
SET work_mem = '64MB';
SELECT count(*), min(n), max(n) FROM (
  SELECT count(*) AS n FROM (SELECT (id * 4 + k % 4) * 1000003::int8 AS key FROM generate_series(0, 7) k,
    LATERAL (SELECT id FROM t WHERE id > -k OFFSET 0) x) keys GROUP BY key) groups;
-- Groups that come back are merged in their partitions before they would fill the memory.
SET work_mem = '16MB';
CREATE VIEW recurring AS
  SELECT count(*) AS n FROM (SELECT (id * 3 + k % 3) * 1000003::int8 AS key FROM generate_series(0, 11) k,
    LATERAL (SELECT id FROM t WHERE id > -k OFFSET 0) x) keys GROUP BY key;
SELECT node->'Actual Rows' = '299997', (node->>'Memory Usage')::int <= 32768, node->'Disk Usage'
FROM nodes('SELECT FROM recurring WHERE n = 4') node;
RESET work_mem;

SET max_parallel_workers_per_gather = 2;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SELECT shape('SELECT sum(v * id) FROM t');
SELECT shape('SELECT g, count(DISTINCT word) FROM t GROUP BY g');
SELECT shape('SELECT max(n) FROM (SELECT count(*) AS n FROM t GROUP BY word) groups');
SELECT shape('SELECT g, percentile_disc(0.5) WITHIN GROUP (ORDER BY v), array_agg(id ORDER BY v), corr(id, v), stddev(v * id) FROM t GROUP BY CUBE (g)');
SELECT shape('SELECT range_intersect_agg(int4range(0, id)) FROM t');

-- Processes send their groups to the owners: at the end, or with less memory early and through
-- files. Some of the long keys do not fit a block.
CREATE TABLE spread (id int, word text) USING columnar;
INSERT INTO spread SELECT k, md5((k % 70000)::text) FROM generate_series(1, 300000) k;
CREATE TABLE spread_twin USING heap AS TABLE spread;
ANALYZE spread;
CREATE FUNCTION digest(query text, memory int) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE result bigint;
BEGIN
  PERFORM set_config('work_mem', memory || 'kB', true);
  EXECUTE 'SELECT count(*) + sum(hashtext(g::text)) FROM (' || query || ') g' INTO result;
  RETURN result;
END $$;
SET parallel_leader_participation = off;
SELECT shape(format(query, 'spread')), digest(format(query, 'spread_twin'), 32000) = ALL (
  SELECT digest(format(query, 'spread'), memory) FROM unnest('{2000, 5200, 6000, 7000, 32000}'::int[]) memory)
FROM unnest(ARRAY['SELECT word, count(*), min(id) FROM %I GROUP BY word',
  'SELECT id / 3, max(word) FROM %I GROUP BY 1', 'SELECT id & 7, count(DISTINCT word) FROM %I GROUP BY 1',
  'SELECT repeat(''ab'', CASE WHEN id & 8191 = 0 THEN 200000 ELSE id & 63 END), sum(id) FROM %I GROUP BY 1']) query;
-- A rescan may need more groups from the workers than the first scan did.
SELECT shape(query), digest(query, 32000) = digest('VALUES (1, 1), (50000, 50000), (3, 3)', 32000)
FROM unnest(ARRAY['SELECT n, (SELECT count(*) FROM (SELECT FROM spread WHERE id <= 50000 GROUP BY id LIMIT n) g)
  FROM (VALUES (1), (50000), (3)) v (n)']) query;
RESET parallel_leader_participation;

-- Keys that never repeat go to the shared store at once, where the processes pass its blocks on.
SELECT shape(format(query, 'spread')),
  digest(format(query, 'spread_twin'), 64000) = digest(format(query, 'spread'), 64000)
FROM unnest(ARRAY['SELECT id * 4 + k, max(word) FROM %I, (VALUES (0), (1), (2)) v (k) GROUP BY 1']) query;

-- Keys that come back often are merged by their owners as they arrive, also if those then spill.
SELECT digest(format(query, 'spread_twin'), 64000) = ALL (
    SELECT digest(format(query, 'spread'), memory) FROM unnest('{12000, 64000}'::int[]) memory)
FROM unnest(ARRAY['SELECT mod(hashint4(id * 3 + k), 100000) || ''/index.html'', max(word), sum(k * 1.5)
  FROM %I, generate_series(0, 2) k GROUP BY ROLLUP (1)']) query;

-- One process reads all rows, and merges what waits for the idle owners.
CREATE TABLE lone USING columnar WITH (parallel_workers = 2) AS SELECT 1000000 AS n;
CREATE FUNCTION once_others_idle(n int) RETURNS int LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE leader int := coalesce(leader_pid, pid) FROM pg_stat_activity WHERE pid = pg_backend_pid();
BEGIN
  FOR attempt IN 1 .. 6000 LOOP
    PERFORM pg_stat_clear_snapshot();
    EXIT WHEN count(*) = 2 FROM pg_stat_activity WHERE leader IN (pid, leader_pid) AND wait_event = 'Extension';
    PERFORM pg_sleep(0.005);
  END LOOP;
  RETURN n;
END $$;
SET work_mem = '12MB';
SELECT node->'Parallel Aware', node->'Actual Rows' = '0', node->'Disk Usage'
FROM nodes('SELECT FROM lone, generate_series(1, once_others_idle(n)) i GROUP BY i % 200000 * 1000003::int8
  HAVING count(*) <> 5 OR sum(i) < 0') node WHERE node ? 'Disk Usage';
-- An owner whose table is full stops merging as groups arrive, or it would fill it again and again.
SET work_mem = '16500kB';
SELECT (node->>'Groups Handed to Owners')::int BETWEEN 1 AND 600000, node->'Actual Rows' = '0', node->'Disk Usage'
FROM nodes('SELECT FROM lone, generate_series(1, once_others_idle(n)) i
  GROUP BY CASE WHEN i <= 480000 THEN i::int8 * 7919 % 160000 ELSE i END * 1000003
  HAVING count(*) <> CASE WHEN min(i) <= 480000 THEN 3 ELSE 1 END') node WHERE node ? 'Disk Usage';
-- A set is rolled up from the owner's table, which has fewer groups than were handed to it.
SET work_mem = '64MB';
SELECT (node->>'Groups Handed to Owners')::int BETWEEN 1 AND 800000, node->'Actual Rows' = '0'
FROM nodes('SELECT FROM lone, generate_series(1, once_others_idle(n * 4 / 5)) i,
  LATERAL (SELECT i::int8 * 7919 % 160000 * 1000003, i % 2) k (a, b)
  GROUP BY a, ROLLUP (b) HAVING count(*) <> 5') node WHERE node ? 'Disk Usage';
-- A table whose groups would go to files stays, so that they are written at most once.
SET work_mem = '8MB';
SELECT node->'Parallel Aware', (node->>'Disk Usage')::int < 8000
FROM nodes('SELECT FROM lone, generate_series(1, once_others_idle(n)) i GROUP BY hashint4(i) % 100000 * 1000003::int8
  HAVING sum(i) < 0') node WHERE node ? 'Disk Usage';
RESET work_mem;

-- Long strings are work enough for a worker, where as many integers are not.
SET parallel_setup_cost = 200;
SELECT shape('SELECT count(*) FROM spread WHERE word LIKE ''%ab%'''), shape('SELECT count(*) FROM spread WHERE id <> 5');
SET parallel_setup_cost = 0;

-- Core expects as many groups here as there are rows, which would be too many to gather.
RESET parallel_tuple_cost;
SELECT shape('SELECT id % 10, count(*) FROM spread GROUP BY 1');
SET max_parallel_workers_per_gather = 0;

CREATE TABLE p (k int, v int) PARTITION BY LIST (k);
CREATE TABLE p0 PARTITION OF p FOR VALUES IN (0, 1, 2) USING columnar;
CREATE TABLE p1 PARTITION OF p DEFAULT USING columnar;
INSERT INTO p SELECT g, id FROM t;
ANALYZE p;
SET enable_partitionwise_aggregate = on;
SELECT count(*) FROM nodes('SELECT k, sum(v) FROM p GROUP BY k') node WHERE node->>'Node Type' = 'Aggregate';

CREATE ROLE regress_aggregate;
GRANT USAGE ON SCHEMA aggregate TO regress_aggregate;
GRANT SELECT ON t TO regress_aggregate;
BEGIN;
REVOKE EXECUTE ON FUNCTION sum(int) FROM PUBLIC;
SET LOCAL ROLE regress_aggregate;
SELECT sum(id) FROM t;
ROLLBACK;

SET client_min_messages = warning;
DROP SCHEMA aggregate CASCADE;
DROP ROLE regress_aggregate;
