-- The plans that read a columnar table, and how much of it they read.
CREATE SCHEMA scan;
SET search_path = scan;
SET max_parallel_workers_per_gather = 0;
SET columnar.stripe_row_limit = 32768;
SET columnar.chunk_group_row_limit = 8192;
CREATE TABLE event (id int, day date, kind text, tag text COLLATE "C", amount numeric(8,2), late int, key int8) USING columnar;
INSERT INTO event SELECT i, date '2020-01-01' + i / 1000, CASE WHEN i < 40000 THEN (ARRAY['a', 'c'])[i % 2 + 1] ELSE 'b' END,
  lpad(i::text, 6, '0'), i % 1000 / 4.0, CASE WHEN i >= 95000 THEN i END, hashint4(i)
  FROM generate_series(0, 98303) i;
SELECT FROM columnar.set_options('event', bloom_columns => '{key}');
VACUUM (FULL, ANALYZE) event;

-- The nodes of a plan, with the properties whose names match.
CREATE FUNCTION plan(query text, properties text DEFAULT '^$') RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE whole jsonb;
BEGIN
  EXECUTE 'EXPLAIN (ANALYZE, FORMAT JSON) ' || query INTO whole;
  RETURN QUERY
    SELECT coalesce(node ->> 'Custom Plan Provider', node ->> 'Node Type') || coalesce(': ' ||
      (SELECT string_agg(key || '=' || regexp_replace(value, '\.0+$', ''), ', ' ORDER BY key COLLATE "C")
         FROM jsonb_each_text(node) WHERE key ~ properties), '')
    FROM jsonb_path_query(whole, 'strict $.** ? (exists (@."Node Type"))') node;
END$$;
\pset format unaligned
\pset tuples_only on

EXPLAIN (COSTS OFF) SELECT amount FROM event WHERE id < 10 AND md5(kind) IS NULL;
SELECT plan('SELECT id FROM event WHERE id < 10000', '^Stripes|Groups|Actual Rows');

-- Of twelve chunk groups
SELECT condition, plan('SELECT id FROM event WHERE ' || condition, 'Groups Read') FROM unnest(ARRAY[
  'id = 50000::int8', 'id IN (4000, 85000)', 'id < 4000 OR id > 98000', 'id = (SELECT 4000)',
  'day < timestamp ''2020-01-03''', 'day > current_date - 1', 'late IS NOT NULL', 'kind = ''b''', 'kind <> ''b''',
  'tag LIKE ''0500%''', 'tag > ''095''', 'amount > 250', 'key = hashint4(50000)', 'id % 9000 = 7',
  'id + 1 = 5000', 'date_trunc(''month'', day) = ''2020-04-01''', '(day::timestamp AT TIME ZONE ''Asia/Tokyo'')::date < ''2020-01-03''',
  'extract(year FROM day) = 2021', '(day, id) > (''2020-04-05'', 95500)']) condition;
SET plan_cache_mode = force_generic_plan;
PREPARE since(int) AS SELECT id FROM event WHERE id >= $1;
SELECT plan('EXECUTE since(95000)', 'Groups');
PREPARE period(text, text, interval) AS
  SELECT id FROM event WHERE date_trunc($1, day::timestamp AT TIME ZONE $2) + $3 < '2020-01-04';
SELECT plan($$EXECUTE period('day', 'Asia/Tokyo', '1 hour')$$, 'Groups');
SELECT plan($$SELECT id FROM event WHERE day + (current_date - current_date) = '2020-01-04'$$, 'Groups');

-- Runs of unordered integers are searched without being expanded.
CREATE TABLE visit USING columnar AS SELECT i, hashint8extended(i / 5, 0) AS session FROM generate_series(1, 50000) i;
SELECT plan('SELECT i FROM visit WHERE session = hashint8extended(4000, 0)', 'Groups Read|Actual Rows');

-- What can throw runs in vectors only where every row is read.
SELECT plan('SELECT id FROM event WHERE id * 2 < 10', 'Vectorized|Row-by');
SELECT plan('SELECT id FROM event WHERE id * 2 < 10 LIMIT 1', 'Vectorized|Row-by');
SELECT plan('UPDATE event SET late = 1 WHERE id < 0', 'Vectorized|Groups Read');
SELECT plan('SELECT xmin FROM event WHERE id < 0');

-- Top-N reads the end of the table that has the winners, and no other.
SELECT plan('SELECT * FROM event ORDER BY id DESC LIMIT 30', 'Sort Key|Columns|Groups Read');
SELECT plan('SELECT id FROM event ORDER BY day NULLS FIRST, amount LIMIT 3', 'Sort Key|Columns|Groups Read');
SELECT plan('SELECT id FROM event ORDER BY day FETCH FIRST 3 ROWS WITH TIES');

-- LIKE searches strings that are stored as symbols without decoding them.
CREATE TABLE note (body text, padded char(40), raw bytea) USING heap;
INSERT INTO note SELECT s, s, s::bytea
FROM generate_series(1, 3500) i, concat('Shipment ', i, ' was ', CASE WHEN i % 10 = 0 THEN 'lost' ELSE 'delivered' END) s;
INSERT INTO note VALUES (repeat('This one is toasted. ', 500));
CREATE TABLE stored_note USING columnar AS TABLE note;
CREATE INDEX ON note USING columnstore (body);
VACUUM (ANALYZE) note;
SELECT query, substring(plan('SELECT FROM ' || query, 'Without Decoding'), '\d+')::int > 2000 FROM unnest(ARRAY[
  $$stored_note WHERE body LIKE '%was lost%'$$, $$stored_note WHERE body ILIKE '%WAS LOST'$$,
  $$stored_note WHERE padded LIKE 'S%_lost  %'$$, $$stored_note WHERE raw LIKE '%lost%'$$,
  $$stored_note WHERE body NOT LIKE '%delivered%'$$, $$note WHERE body LIKE '%was lost%'$$]) query;

-- Batches pass through Append, with their rows counted.
CREATE TABLE recent (LIKE event) USING heap;
INSERT INTO recent (id) VALUES (-1), (-2);
CREATE VIEW everything AS SELECT * FROM recent UNION ALL SELECT * FROM event;
SELECT plan('SELECT max(id) FROM everything WHERE id % 2 = 0', 'Actual Rows');
SELECT plan('SELECT id FROM everything ORDER BY id LIMIT 600', 'Groups Read');

-- Workers' counts are included.
SET max_parallel_workers_per_gather = 2;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SET parallel_leader_participation = off;
SELECT plan('SELECT id FROM event WHERE amount = 1 AND tag >= ''04''', 'Groups');
SELECT plan('SELECT id FROM event ORDER BY amount LIMIT 3');
SET max_parallel_workers_per_gather = 0;

-- An index serves a few rows and the scan many.
CREATE INDEX ON event (id);
CREATE INDEX ON event (amount);
SELECT plan('SELECT * FROM event WHERE id = 5');
SELECT plan('SELECT * FROM event WHERE amount < 50');

SET columnar.enable_custom_scan = off;
SELECT plan('SELECT id FROM event ORDER BY day LIMIT 1');
SET client_min_messages = warning;
DROP SCHEMA scan CASCADE;
