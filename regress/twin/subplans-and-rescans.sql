-- Hashed subplans, filters that pass through groups, and what nodes keep from scan to scan.
SET max_parallel_workers_per_gather = 0;
CREATE TABLE purchase AS SELECT g AS id, nullif(g % 10, 0) AS buyer FROM generate_series(1, 5000) g;
CREATE TABLE banned AS SELECT nullif(g, 4) AS buyer FROM generate_series(1, 4) g;
CREATE TABLE step AS SELECT g AS id FROM generate_series(0, 5) g;
VACUUM ANALYZE purchase, banned, step;

-- EXISTS is never NULL, also where it runs as IN.
CREATE VIEW marked AS
SELECT id, EXISTS (SELECT FROM banned b WHERE b.buyer = p.buyer) AS found, buyer IN (TABLE banned) AS listed
FROM purchase p;
SELECT count(*) FROM marked WHERE id < 0 OR NOT found;
SELECT count(*) FROM marked WHERE found IS NULL OR listed IS NULL;
SELECT count(found), count(listed), sum(CASE WHEN NOT found THEN 1 ELSE 0 END) FROM marked;
BEGIN;
DELETE FROM purchase p WHERE id < 0 OR NOT EXISTS (SELECT FROM banned b WHERE b.buyer = p.buyer);
ROLLBACK;

-- A hashed subplan in a join's key changes with every scan. Core's hash join can miss that (seen in
-- 16.14), so its merge join gives the answers to compare with.
SET enable_mergejoin = off;
SELECT current_setting('default_table_access_method') = 'heap'
  OR current_setting('columnar.enable_custom_scan', true) IS NOT DISTINCT FROM 'off' AS by_core \gset
BEGIN;
SELECT set_config('enable_mergejoin', :'by_core', true) AS merges,
  set_config('enable_hashjoin', (NOT :'by_core')::text, true) AS hashes \gset
-- runs: ColumnarHashJoin
SELECT t.id, (SELECT count(*) FROM purchase a JOIN purchase b ON a.id = b.id + 10
  AND CASE WHEN a.buyer IN (SELECT id FROM step s WHERE s.id < t.id) THEN a.buyer ELSE 0 END = b.id)
FROM step t ORDER BY 1;
SELECT t.id, (SELECT count(b.id) FROM purchase a LEFT JOIN purchase b
  ON a.id::text = CASE WHEN b.buyer IN (SELECT id FROM step s WHERE s.id < t.id) THEN b.id::text END)
FROM step t ORDER BY 1;
COMMIT;

-- Every group has two rows, so only one that a filter has cut in half divides by zero.
CREATE TABLE pair AS SELECT g % 20000 AS k, (g % 20000)::float8 AS f FROM generate_series(0, 39999) g;
CREATE TABLE fact AS SELECT g % 20000 AS k FROM generate_series(1, 250000) g;
CREATE TABLE dim AS SELECT g AS k FROM generate_series(0, 19999) g WHERE g % 10 > 0;
VACUUM ANALYZE pair, fact, dim;
SET join_collapse_limit = 1;
-- runs: ColumnarHashJoin, ColumnarAgg
SELECT count(*), sum(r) FROM fact JOIN (SELECT k, 100 / (count(*) - 1) AS r FROM pair GROUP BY k) g USING (k) JOIN dim USING (k);
RESET join_collapse_limit;

-- Groups serve many scans, whatever the filters above them do.
-- runs: ColumnarAgg
SELECT sum(c) FROM step s, LATERAL (SELECT k % 100 AS m, max(k) AS c FROM pair GROUP BY 1 HAVING max(k) > 19990 + s.id ORDER BY 1 LIMIT 1) q;
SELECT s.id, (SELECT sum(cardinality(a)) FROM (SELECT k, array_agg(f) AS a FROM pair GROUP BY k HAVING count(*) > s.id % 3) g
  JOIN dim d USING (k) WHERE d.k % 7 = s.id) FROM step s ORDER BY 1;

-- The first match may lie at either end of a key's rows.
-- runs: ColumnarHashJoin
SELECT sum(id) FROM purchase a WHERE NOT EXISTS (SELECT FROM purchase b WHERE b.buyer = a.buyer AND b.id > a.id);
SELECT sum(id) FROM purchase a WHERE NOT EXISTS (SELECT FROM purchase b WHERE b.buyer = a.buyer AND b.id < a.id);
SELECT sum(id) FROM purchase a WHERE EXISTS (SELECT FROM purchase b WHERE b.buyer = a.buyer AND b.id BETWEEN 2495 AND a.id AND a.id < 2600);

-- Core frees a partial path that a better one beats, though a Gather may refer to it.
CREATE TABLE part (k int, v int) PARTITION BY RANGE (k);
CREATE TABLE part_low PARTITION OF part FOR VALUES FROM (0) TO (30);
CREATE TABLE part_middle PARTITION OF part FOR VALUES FROM (30) TO (70) USING heap;
CREATE TABLE part_high PARTITION OF part DEFAULT;
INSERT INTO part SELECT g % 100, g FROM generate_series(1, 4000) g;
CREATE INDEX ON purchase (id);
ANALYZE part;
SET max_parallel_workers_per_gather = 2;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SET enable_partitionwise_aggregate = on;
SET enable_partitionwise_join = on;
-- runs: any plan
SELECT count(*) FROM (SELECT k, count(v) AS n FROM part GROUP BY 1) g, LATERAL (SELECT FROM purchase p WHERE p.id = g.n LIMIT 5) x;
SELECT count(n) FROM (SELECT k, count(*) AS n FROM part a JOIN part b USING (k, v) GROUP BY 1) g;
