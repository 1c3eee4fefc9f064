-- The settings that turn nodes and rewrites off, plans over partitions, and JIT.
CREATE SCHEMA planner_test;
SET search_path = planner_test;
SET max_parallel_workers_per_gather = 0;

CREATE FUNCTION plan(query text) RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
  RETURN QUERY EXECUTE 'EXPLAIN (COSTS OFF) ' || query;
END $$;
CREATE FUNCTION analyzed(query text) RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
  RETURN QUERY EXECUTE 'EXPLAIN ANALYZE ' || query;
END $$;

CREATE TABLE sale (id int, shop int, qty int, note text) USING columnar;
INSERT INTO sale SELECT i, i % 1000, i % 7, 'n' || i FROM generate_series(1, 60000) i;
CREATE TABLE shop (id int, region int) USING heap;
INSERT INTO shop SELECT i, i % 10 FROM generate_series(0, 999) i;
CREATE TABLE parts (LIKE sale) PARTITION BY RANGE (id);
CREATE TABLE part_low PARTITION OF parts FOR VALUES FROM (0) TO (30000) USING columnar;
CREATE TABLE part_high PARTITION OF parts DEFAULT USING columnar;
INSERT INTO parts TABLE sale;
ANALYZE sale, shop, parts;

-- Each setting takes its sign out of a plan that has it.
CREATE FUNCTION shows(query text, sign text, setting text, value text) RETURNS bool LANGUAGE plpgsql AS $$
DECLARE shown bool;
BEGIN
  PERFORM set_config('columnar.enable_' || setting, value, true);
  shown := EXISTS (SELECT FROM analyzed(query) line WHERE line ~ sign);
  PERFORM set_config('columnar.enable_' || setting, 'on', true);
  RETURN shown;
END $$;
SELECT setting, shows(query, sign, setting, 'on') AS when_on, shows(query, sign, setting, 'off') AS when_off
FROM (VALUES
  ('custom_scan', 'Columnar', 'SELECT sum(qty) FROM sale'),
  ('scan', 'ColumnarScan', 'SELECT * FROM sale ORDER BY qty LIMIT 1'),
  ('agg', 'ColumnarAgg', 'SELECT sum(qty) FROM sale'),
  ('hashjoin', 'ColumnarHashJoin', 'SELECT sum(qty) FROM sale JOIN shop h ON h.id = shop'),
  ('key_filter', 'Key Filter', 'SELECT sum(qty) FROM sale JOIN shop h ON h.id = shop WHERE region = 1'),
  ('probe', 'ColumnarProbe', 'SELECT (SELECT sum(qty) FROM sale WHERE shop = h.id) FROM shop h WHERE id < 20'),
  ('topn', 'ColumnarTopN', 'SELECT * FROM sale ORDER BY qty LIMIT 1'),
  ('late_fetch', 'Fetched Late', 'SELECT * FROM sale ORDER BY qty LIMIT 1'),
  ('sort', 'ColumnarSort', 'SELECT * FROM sale ORDER BY qty'),
  ('window', 'ColumnarWindow', 'SELECT rank() OVER (ORDER BY qty) FROM sale'),
  ('decorrelation', 'Group Key', 'SELECT count(*) FROM shop h WHERE region < (SELECT avg(qty) FROM sale WHERE shop = h.id)')
) v(setting, sign, query);

-- A correlated aggregate becomes a join if many rows ask for it, over partitions too.
SELECT query, EXISTS (SELECT FROM plan(query) line WHERE line ~ 'SubPlan') AS stays
FROM unnest(ARRAY[
  'SELECT id FROM shop h WHERE region < (SELECT avg(qty) FROM parts WHERE shop = h.id)',
  'SELECT id FROM shop h WHERE id = 5 AND region < (SELECT avg(qty) FROM sale WHERE shop = h.id)',
  'SELECT id FROM sale h WHERE id = 5 AND qty < (SELECT avg(qty) FROM sale WHERE shop = h.id)'
]) query;

SELECT btrim(line) AS line FROM plan('SELECT * FROM parts ORDER BY qty, id LIMIT 3') line WHERE line ~ 'Columns';

-- The late fetch keeps no wide value for each partition that it has been to.
CREATE TABLE wide (id int, body text, note text) PARTITION BY LIST ((id % 20));
DO $$ BEGIN FOR i IN 0..19 LOOP
  EXECUTE format('CREATE TABLE wide_%s PARTITION OF wide FOR VALUES IN (%1$s) USING columnar', i);
END LOOP; END $$;
ALTER TABLE wide ALTER body SET STORAGE PLAIN;
INSERT INTO wide SELECT i, repeat('x', CASE WHEN i < 20 THEN 1000000 END), 'n' FROM generate_series(0, 20000) i;
ANALYZE wide;
CREATE FUNCTION slot_megabytes() RETURNS numeric LANGUAGE sql VOLATILE AS
$$ SELECT sum(total_bytes) / 1000000 FROM pg_backend_memory_contexts WHERE name = 'columnar slot' $$;
SELECT sum(length(body || note)), max(slot_megabytes()) < 5 AS bounded FROM (SELECT * FROM wide ORDER BY id LIMIT 20) w;

-- A source is found behind partitions of partitions, UNION ALL and a recursive CTE.
CREATE TABLE nest (LIKE sale) PARTITION BY RANGE (id);
CREATE TABLE nest_heap PARTITION OF nest FOR VALUES FROM (0) TO (10) USING heap;
CREATE TABLE nest_rest PARTITION OF nest DEFAULT PARTITION BY RANGE (id);
CREATE TABLE nest_leaf PARTITION OF nest_rest DEFAULT USING columnar;
INSERT INTO nest TABLE sale;
ANALYZE nest;
SELECT query, EXISTS (SELECT FROM plan(query) line WHERE line ~ 'ColumnarAgg') AS on_vectors
FROM unnest(ARRAY[
  'SELECT sum(qty) FROM nest',
  'SELECT sum(qty) FROM nest WHERE id BETWEEN 1 AND 5',
  'SELECT sum(id) FROM (SELECT id FROM shop UNION ALL SELECT id FROM nest) u',
  'WITH RECURSIVE r AS (SELECT id FROM sale UNION ALL SELECT id FROM r WHERE id < 0) SELECT sum(id) FROM r'
]) query;

-- A top-N starts with the partition that has its rows, and opens no other.
BEGIN;
CREATE TABLE days (day date, id int, note text) PARTITION BY RANGE (day);
DO $$ BEGIN FOR i IN 0..29 LOOP
  EXECUTE format('CREATE TABLE days_%s PARTITION OF days FOR VALUES FROM (%L) TO (%L) USING columnar',
                 i, current_date - 3 * i - 2, current_date - 3 * i + 1);
END LOOP; END $$;
INSERT INTO days SELECT current_date - i / 500, i, 'n' FROM generate_series(0, 44999) i;
COMMIT;
CREATE FUNCTION partitions_read(query text) RETURNS bigint LANGUAGE sql AS
$$ SELECT count(*) FILTER (WHERE line ~ 'Scan\) on days_') - count(*) FILTER (WHERE line ~ 'Partition Bounds')
   FROM analyzed(query) line $$;
RESET max_parallel_workers_per_gather;
SELECT query, partitions_read(query) FROM unnest(ARRAY[
  'SELECT * FROM days ORDER BY day DESC LIMIT 20',
  'SELECT * FROM days ORDER BY day, id LIMIT 20',
  'SELECT * FROM days ORDER BY day DESC LIMIT 2000',
  'SELECT * FROM days ORDER BY id LIMIT 20',
  'SELECT count(*) FROM days WHERE day + 1 = (SELECT current_date - 20)'
]) query;

-- Partitions that are pruned as the plan starts do not pay for workers.
SET parallel_setup_cost = 20;
SELECT query, EXISTS (SELECT FROM plan(query) line WHERE line ~ 'Gather') AS parallel FROM unnest(ARRAY[
  'SELECT max(md5(md5(md5(id::text)))) FROM days WHERE day > current_date - 1000',
  'SELECT max(md5(md5(md5(id::text)))) FROM days WHERE day > current_date - 1'
]) query;

-- Rows that a guess takes to be few are not sent through a Gather one by one.
SELECT regexp_replace(line, ' on days.*', '') AS node FROM plan($$SELECT count(*) FROM days WHERE md5(md5(note)) ~ '1'$$) line
WHERE line ~ 'Gather|Agg|Append';

-- A Gather pays for all of its Append, which core makes anew for the final target.
SELECT query, costs[1] - costs[2] >= 20 AS paid FROM unnest(ARRAY[
  $$SELECT id FROM days WHERE md5(md5(md5(note))) = '1'$$,
  $$SELECT id + 1 FROM days WHERE md5(md5(md5(note))) = '1' ORDER BY 1$$
]) query, LATERAL (SELECT array_agg(substring(line, '\.\.([\d.]+)')::numeric) AS costs FROM analyzed(query) line
  WHERE line ~ 'Gather|Append') lines;

-- A worker has opened few partitions when it returns its first row. The server may have none free.
CREATE FUNCTION opened() RETURNS bigint PARALLEL SAFE COST 100000 LANGUAGE sql AS
$$ SELECT count(*) FROM pg_locks JOIN pg_inherits ON inhrelid = relation WHERE pid = pg_backend_pid() $$;
CREATE FUNCTION in_worker() RETURNS bool PARALLEL SAFE LANGUAGE sql AS
$$ SELECT backend_type = 'parallel worker' FROM pg_stat_get_activity(pg_backend_pid()) $$;
CREATE VIEW lazy AS SELECT min(opened()) <= 2 OR NOT bool_or(in_worker()) AS few FROM days WHERE id % 1500 = 0;
SET parallel_leader_participation = off;
SELECT EXISTS (SELECT FROM plan('TABLE lazy') line WHERE line ~ 'Partial Agg') AS in_workers;
TABLE lazy;
RESET parallel_leader_participation;

-- A partition's rows are divided among all the processes that the table gets.
SET min_parallel_table_scan_size = 100;
SELECT round(sum(n) FILTER (WHERE line ~ 'Scan') / sum(n) FILTER (WHERE line ~ 'Append'), 1) AS of_the_append
FROM analyzed($$SELECT max(md5(md5(note))) FROM days$$) line, CAST(substring(line, 'rows=(\d+)') AS numeric) n;
-- The same table gets more workers for more work, unless it names their number.
SET parallel_setup_cost = 10;
SET max_parallel_workers_per_gather = 6;
SET min_parallel_table_scan_size = '1MB';
CREATE VIEW workers AS SELECT work, trim(line) AS line
FROM unnest(ARRAY['sum(qty * shop)', 'max(md5(md5(md5(md5(note)))) || ascii(note))']) work,
  plan(format('SELECT %s FROM sale', work)) line WHERE line ~ 'Workers';
TABLE workers;
ALTER TABLE sale SET (parallel_workers = 3);
TABLE workers;
ALTER TABLE sale RESET (parallel_workers);
RESET min_parallel_table_scan_size;
RESET parallel_setup_cost;
SET max_parallel_workers_per_gather = 0;

-- An expression's groups are estimated on the statistics, and no error or user's function shows.
CREATE TABLE event (at timestamptz, props jsonb, url text) USING columnar;
INSERT INTO event SELECT '2020-01-01 12:00+0'::timestamptz + i * interval '20 minutes',
  jsonb_build_object('browser', hashint4(i) & 3, 'n', i), 'http://site/' || i FROM generate_series(1, 26000) i;
ANALYZE event;
CREATE FUNCTION loud(text) RETURNS text IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RAISE NOTICE ''called''; RETURN $1; END';
CREATE FUNCTION groups(keys text) RETURNS int LANGUAGE sql AS
$$ SELECT substring(line, 'rows=(\d+)')::int FROM analyzed('SELECT FROM event GROUP BY ' || keys) line LIMIT 1 $$;
SELECT keys, groups(keys) BETWEEN low AND high AS near FROM (VALUES
  ($$props->>'browser'$$, 4, 4), ($$to_char(at, 'YYYY-MM')$$, 12, 12), ('at::date', 300, 450),
  ($$extract(quarter FROM at), extract(month FROM at), props->'browser'$$, 48, 48), ('lower(url)', 5000, 26000)
) v(keys, low, high);
-- Paths are priced as the fields that they read, and whole documents by their size.
CREATE FUNCTION cost(condition text) RETURNS numeric LANGUAGE sql AS
$$ SELECT substring(line, '\.\.([\d.]+)')::numeric FROM analyzed('SELECT count(*) FROM event WHERE ' || condition) line LIMIT 1 $$;
SELECT condition, cost(condition) < cost($$url = 'x'$$) AS cheap FROM unnest(ARRAY[
  $$props->>'browser' = '1'$$, $$props->'browser' = '1'$$, $$props @> '{"browser": 1, "n": 1}'$$, $$props <@ '{}'$$
]) condition;
-- A large CUBE is not sampled once for each set: most get the product of their keys' 4 values.
SELECT groups('CUBE (' || string_agg(format($$date_part('quarter', at + '%s days')$$, n), ', ') || ')')
  BETWEEN 14000 AND 5 ^ 6 AS multiplied FROM generate_series(1, 6) n;
SELECT count(*) > 0 AS planned FROM plan('SELECT FROM event GROUP BY url::int, loud(props::text)');
CREATE ROLE regress_planner_reader;
GRANT USAGE ON SCHEMA planner_test TO regress_planner_reader;
GRANT SELECT ON event TO regress_planner_reader;
ALTER TABLE event ENABLE ROW LEVEL SECURITY;
CREATE POLICY readable ON event USING (url <> '');
SET ROLE regress_planner_reader;
SELECT groups($$props->>'browser'$$) > 4 AS hidden_by_row_security;
RESET ROLE;
DROP OWNED BY regress_planner_reader;
DROP ROLE regress_planner_reader;

-- One row is expected and thousands come, with statistics or without. Core's nodes do not get them.
CREATE TABLE fresh USING columnar WITH (autovacuum_enabled = off) AS TABLE sale;
CREATE INDEX ON shop (id);
SELECT name, sign, EXISTS (SELECT FROM plan(format(query, name || ' WHERE abs(qty) % 2 = 0 AND abs(shop) % 2 = 0')) line WHERE line ~ sign)
FROM unnest(ARRAY['sale', 'fresh', 'parts']) name, (VALUES
  ('ColumnarAgg', 'SELECT qty, count(*) FROM %s GROUP BY 1 ORDER BY 1'),
  ('ColumnarAgg', 'SELECT DISTINCT qty FROM %s ORDER BY 1'),
  ('ColumnarTopN', 'SELECT note FROM %s ORDER BY 1 LIMIT 50'),
  ('ColumnarHashJoin', 'SELECT region FROM (SELECT shop FROM %s) s JOIN shop h ON h.id = s.shop')
) v(sign, query) ORDER BY 1, 2;

-- A page far into an index's order is not sorted for, since the rows before it cost next to nothing.
CREATE INDEX ON fresh (shop);
ANALYZE fresh;
SELECT plan('SELECT * FROM fresh ORDER BY shop LIMIT 50 OFFSET 4500');

-- JIT is judged by the cost of core's nodes, each time that a plan runs.
CREATE FUNCTION compiles(query text) RETURNS bool LANGUAGE sql AS
$$ SELECT EXISTS (SELECT FROM analyzed(query) line WHERE line ~ '^JIT') $$;
SET jit = on;
SET jit_above_cost = 20;
PREPARE on_vectors AS SELECT sum(qty) FROM sale WHERE note LIKE '%7%';
SELECT compiles('EXECUTE on_vectors') AS on_vectors,
       compiles('SELECT sum(qty * random()) FROM sale') = pg_jit_available() AS in_core;
SET jit_above_cost = 0;
SELECT compiles('EXECUTE on_vectors') = pg_jit_available() AS cached_plan_unchanged;

-- An OFFSET that is not known yet is taken to be a tenth of the rows.
CREATE FUNCTION under_limit(query text) RETURNS json LANGUAGE plpgsql AS $$
DECLARE plan json;
BEGIN
  EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO plan;
  RETURN plan -> 0 -> 'Plan' -> 'Plans' -> -1;
END $$;
SET max_parallel_workers_per_gather = 0;
SELECT node ->> 'Custom Plan Provider' AS node, round((node ->> 'Plan Rows')::numeric / (SELECT count(*) FROM sale), 2) AS share
FROM under_limit('SELECT note FROM sale ORDER BY note LIMIT 10 OFFSET (SELECT count(*) / 2 FROM sale)') node;

SET client_min_messages = warning;
DROP SCHEMA planner_test CASCADE;

-- A small table is read in an index's order wherever heap would be.
RESET ALL;
CREATE TABLE few_keys (key int UNIQUE) USING columnar;
INSERT INTO few_keys VALUES (2), (1);
EXPLAIN (COSTS OFF) SELECT * FROM few_keys ORDER BY key;
