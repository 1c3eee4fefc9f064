-- Joins and correlated subqueries take the vectorized paths. The twin scripts check their rows.
CREATE SCHEMA join_test;
SET search_path = join_test;
SET max_parallel_workers_per_gather = 0;

-- The lines of a query's EXPLAIN ANALYZE that match a pattern, without costs and counts.
CREATE FUNCTION plan(query text, pattern text DEFAULT '') RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE line text;
BEGIN
  FOR line IN EXECUTE 'EXPLAIN (ANALYZE, COSTS OFF, TIMING OFF, SUMMARY OFF) ' || query LOOP
    IF line ~ ('Join Type|(Hash|Merge) .*Join|Nested Loop|ColumnarProbe' || coalesce('|' || nullif(pattern, ''), '')) THEN
      RETURN NEXT regexp_replace(line, '^[ >-]+| \((actual|never).*', '', 'g');
    END IF;
  END LOOP;
END $$;

CREATE FUNCTION estimate(query text) RETURNS numeric LANGUAGE plpgsql AS $$
DECLARE plan json;
BEGIN
  EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO plan;
  RETURN plan -> 0 -> 'Plan' ->> 'Plan Rows';
END $$;

CREATE TABLE sale (id int, shop int, item bigint, code text, qty int) USING columnar;
INSERT INTO sale SELECT i, i % 100, i / 10, 'c' || i % 5000, i % 7 FROM generate_series(0, 99999) i;
CREATE TABLE shop (id int, region int, code text);
INSERT INTO shop SELECT i, i % 10, 'c' || i FROM generate_series(0, 119) i;
CREATE TABLE item (id int, weight int) USING columnar;
INSERT INTO item SELECT i, i % 50 FROM generate_series(0, 9999) i;
ANALYZE sale, shop, item;

-- The smaller side is built, whatever the kind of join.
SELECT plan('SELECT sum(qty) FROM sale s JOIN shop h ON h.id = s.shop');
SELECT plan('SELECT sum(region) FROM sale s LEFT JOIN shop h ON h.id = s.shop');
SELECT plan('SELECT sum(qty) FROM shop h LEFT JOIN sale s ON h.id = s.shop');
SELECT plan('SELECT sum(qty) FROM shop h FULL JOIN sale s ON h.id = s.shop');
SELECT plan('SELECT sum(qty) FROM sale s WHERE EXISTS (SELECT FROM shop h WHERE h.id = s.shop AND h.region > s.qty)');
SELECT plan('SELECT sum(qty) FROM sale s WHERE NOT EXISTS (SELECT FROM shop h WHERE h.id = s.shop)');
SELECT plan('SELECT sum(weight) FROM item i WHERE weight = 3 AND EXISTS (SELECT FROM sale s WHERE i.id = s.item AND s.qty > i.weight)');
SELECT plan('SELECT sum(weight) FROM item i WHERE NOT EXISTS (SELECT FROM sale s WHERE i.id = s.item)');

-- The table suits the keys, and the keys filter the scan.
SELECT plan('SELECT sum(qty) FROM sale s JOIN shop h ON h.id = s.shop WHERE region = 3', 'Table:|Key Filter');
SELECT plan('SELECT sum(qty) FROM sale s JOIN item i ON i.id = s.item WHERE weight = 3', 'Table:|Key Filter');
SELECT plan('SELECT sum(qty) FROM sale s JOIN shop h ON h.code = s.code', 'Table:');
SELECT plan('SELECT sum(qty) FROM sale s JOIN item i ON i.id = s.item WHERE i.id < 50', 'Groups Skipped');

-- The filter that removes most soon runs first, though its join is the later one.
SET join_collapse_limit = 1;
SELECT plan('SELECT sum(qty) FROM sale s JOIN shop h ON h.id = s.shop AND region < 5
  JOIN item i ON i.id = s.item AND weight = 3', 'Key Filter');
RESET join_collapse_limit;

-- A table is built once for all rescans, unless its parameters change.
SELECT plan('SELECT (SELECT sum(qty) FROM sale s JOIN shop h ON h.id = s.shop WHERE qty > r) FROM generate_series(1, 3) r', 'Builds');
SELECT plan('SELECT (SELECT sum(qty) FROM sale s JOIN shop h ON h.id = s.shop WHERE region > r AND qty > r) FROM generate_series(1, 3) r', 'Builds');

-- An estimate of one row from a CTE is no reason for a nested loop.
SELECT plan('WITH t AS (SELECT code, qty, count(*) FROM sale GROUP BY 1, 2) SELECT count(*) FROM t a JOIN t b USING (code)
  WHERE a.qty + 1 = 2 AND a.count + 1 = 4 AND b.qty + 1 = 3 AND b.count + 1 = 4');

-- A period of a calendar that is far longer than the facts' is expected to have its share of them.
CREATE TABLE calendar AS SELECT d AS day, d / 50 AS month, d % 7 AS weekday FROM generate_series(-10000, 9999) d;
ANALYZE calendar;
SELECT condition, round(estimate, -3) AS estimate
FROM unnest(ARRAY['month = 1', 'weekday = 1', 'month = 1 AND weekday = 1',
                  'month IN (SELECT month FROM calendar WHERE day = 7)']) condition,
  LATERAL estimate('SELECT qty FROM sale JOIN calendar ON day = shop WHERE ' || condition);
SELECT round(estimate('SELECT qty FROM sale JOIN calendar ON day = shop
  WHERE (month = 1 AND weekday = 1) OR (month = 2 AND weekday = 2)'), -3) AS either_period;

-- A key has the values that its conditions leave, also above its grouping.
SELECT estimate('SELECT shop, qty FROM sale WHERE shop IN (1, 2) GROUP BY 1, 2') BETWEEN 14 AND 21 AS restricted,
  estimate('SELECT qty, sum(n) FROM (SELECT shop, qty, count(*) n FROM sale GROUP BY 1, 2) s GROUP BY 1') AS regrouped;

-- A condition that removes most rows may remove only one value.
CREATE TABLE sparse USING columnar AS
SELECT CASE WHEN i % 50 = 0 THEN i END AS n, CASE WHEN i % 50 = 0 THEN i ELSE -1 END AS m
FROM generate_series(1, 10000) i;
ANALYZE sparse;
SELECT estimate('SELECT n FROM sparse WHERE n IS NOT NULL GROUP BY 1') BETWEEN 100 AND 200 AS but_null,
  estimate('SELECT m FROM sparse WHERE m <> -1 GROUP BY 1') BETWEEN 100 AND 200 AS but_common;

-- Each of these levels has two ways to each column of the next.
SELECT estimate(repeat('SELECT n + m AS n, n - m AS m FROM (', 40) || 'TABLE sparse' ||
                repeat(') s GROUP BY 1, 2', 40)) BETWEEN 1 AND 10000 AS nested;

-- Correlated subqueries become joins, or probes.
SELECT plan('WITH t AS (SELECT shop, qty, count(*) FROM sale GROUP BY 1, 2) SELECT count(*) FROM t
  WHERE count > (SELECT avg(count) FROM t u WHERE u.shop = t.shop)', 'SubPlan');
SELECT plan('SELECT count(*) FROM item i WHERE weight < (SELECT 2 * avg(qty) FROM sale s WHERE s.item = i.id)', 'SubPlan');
SELECT plan('SELECT count(*) FROM item i WHERE weight < 0 OR weight < (SELECT sum(qty * 2) FROM sale s WHERE s.item = i.id)', 'Table:');
SELECT plan('SELECT (SELECT count(*) FROM sale s WHERE s.item = i.id) FROM item i WHERE id < 2', 'Table:');
SET enable_hashjoin = off;
SET enable_mergejoin = off;
SELECT plan('SELECT sum(qty) FROM shop h JOIN sale s ON s.code = h.code', 'Table:');
RESET enable_hashjoin;
RESET enable_mergejoin;

-- With little memory both spill, and stay within it.
SET work_mem = '256kB';
SELECT regexp_replace(plan, 'Disk: \d+', 'Disk') AS plan
FROM plan('SELECT sum(a.qty + b.qty) FROM sale a JOIN sale b USING (id)', 'Passes');
SELECT substring(plan, '\d+')::int <= 512 AS within_limit
FROM plan('SELECT max(a.code || b.code) FROM sale a JOIN sale b USING (id)', 'Table Memory') WHERE plan ~ 'Memory';
SELECT plan('SELECT count(*) FROM item i WHERE weight < 0 OR weight < (SELECT sum(qty * 2) FROM sale s WHERE s.item = i.id)', 'Table:');
RESET work_mem;

-- Processes build one table together, unless that is ruled out.
SET max_parallel_workers_per_gather = 2;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SET enable_parallel_hash = off;
SELECT plan('SELECT sum(qty) FROM sale s JOIN shop h ON h.id = s.shop', 'Gather|ColumnarHashJoin');
RESET enable_parallel_hash;
SELECT plan('SELECT sum(qty) FROM shop h LEFT JOIN sale s ON h.id = s.shop', 'Gather|ColumnarHashJoin');
SELECT plan('SELECT sum(a.qty + b.qty) FROM sale a JOIN sale b USING (id)', 'Gather|ColumnarHashJoin|Table Rows|Passes');

-- Nothing is filtered and many columns are kept, which core's own hash join would get for free.
SELECT plan('SELECT max(a.code || b.code), sum(a.qty + b.qty + a.item + b.item + a.shop + b.shop)
  FROM sale a JOIN sale b USING (id)', 'ColumnarHashJoin');

-- A shared loop join counts an index for each process against its memory.
SELECT plan('SELECT count(qty) FROM item i LEFT JOIN sale s ON s.id BETWEEN i.id * 10 AND i.id * 10 + 1',
  'Workers Planned|ColumnarLoopJoin|Table Rows|Table Memory');
SET max_parallel_workers_per_gather = 0;

-- Core keeps joins of heap tables, joins that lock rows, and lookups of a few rows by index.
SELECT plan('SELECT count(*) FROM shop a JOIN shop b USING (id)');
SELECT plan('SELECT FROM item i JOIN shop h USING (id) FOR SHARE');
CREATE INDEX ON sale (id);
SELECT plan('SELECT sum(qty) FROM shop h JOIN sale s ON s.id = h.region * 9000 WHERE h.id = 7');

SET client_min_messages = warning;
DROP SCHEMA join_test CASCADE;
