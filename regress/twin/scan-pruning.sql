-- Skipping rows by zone map, dictionary or bloom filter, and skipping filters that a zone map
-- proves, never changes an answer: at the edges of zones, across types, and with NULLs.
\set VERBOSITY terse
SET timezone = 'America/New_York';
CREATE DOMAIN level AS int CHECK (VALUE >= 0);
CREATE TABLE log (id int, small int2, day date, at timestamp, instant timestamptz, price numeric(12,2),
  ratio float4, flag bool, code varchar(12), name text COLLATE "C", pad char(8), sparse int, lvl level, key uuid);
INSERT INTO log SELECT i, i / 2000, date '2021-01-01' + i / 100,
  timestamp '2021-03-08 09:58' + i * interval '1 minute', timestamptz '2021-03-08 09:58' + i * interval '1 minute',
  i / 8.0, CASE WHEN i = 30000 THEN 'NaN' ELSE i / 4.0::float4 END, CASE WHEN i < 30000 THEN i < 17000 END,
  'c' || i / 9000 * 2, lpad(i::text, 6, '0') || repeat('x', i / 20000 * 90), 'p' || i / 10000,
  CASE WHEN i BETWEEN 9000 AND 26000 THEN i END, i / 10, lpad(to_hex(i), 32, '0')::uuid
  FROM generate_series(1, 40000) i;
INSERT INTO log (id, small, code, flag) VALUES (5, 100, 'c3', true);
CREATE FUNCTION matches(condition text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE found text; other text;
BEGIN
  EXECUTE 'SELECT count(*) || '' '' || coalesce(sum(id # 1), 0) FROM log WHERE ' || condition INTO found;
  EXECUTE 'SELECT count(*) FROM log WHERE NOT (' || condition || ')' INTO other;
  RETURN found || ' ' || other;
END$$;
CREATE VIEW comparisons AS SELECT c || ' ' || op || ' ' || v AS condition
  FROM unnest('{<,<=,=,>=,>}'::text[]) op, (VALUES
  ('id', '8192'), ('id', '8193'), ('id', '10000::int8'), ('id', '5000000000'), ('id', 'NULL::int'),
  ('small', '4::int8'), ('small', '65540'), ('16384', 'id'), ('lvl', '819'), ('id::oid', '8192'),
  ('day', $$timestamp '2021-03-23 12:00'$$), ('day', $$timestamptz '2021-03-23'$$), ('day', $$'infinity'$$),
  ('at', $$date '2021-03-14'$$), ('at', $$timestamptz '2021-03-14 03:15'$$), ('instant', $$timestamp '2021-03-14 02:30'$$),
  ('instant', $$timestamptz '2021-03-20' - interval '1 day'$$), ('price', '1024'), ('price', '1024.001'), ('price', $$'NaN'$$),
  ('ratio', '2048.1::float8'), ('ratio', $$'NaN'$$), ('code', $$'c3'$$), ('code', $$'c4' COLLATE "C"$$),
  ('code::bpchar', $$'c4  '$$), ('name', $$'008192'$$), ('name', $$'032768' || repeat('x', 90)$$), ('pad', $$'p1 ' COLLATE "C"$$),
  ('sparse', '16384'), ('key', $$'00000000000000000000000000002000'$$), ('id', '(SELECT 24576)')) t(c, v);
-- runs: ColumnarAgg, ColumnarScan
SELECT condition, matches(condition) FROM comparisons ORDER BY 1;
CREATE VIEW others AS SELECT unnest(ARRAY[
  'flag', 'flag IS TRUE', 'flag IS FALSE', 'flag IS UNKNOWN', 'sparse IS NULL', 'log IS NULL',
  'id IN (40000, 5, NULL, 8192, 5)', 'small = ANY (''{100, 65540, 3}''::int8[])', 'id = ANY (''{}'')', 'id = ANY (NULL)',
  'id = ALL (''{7}'')', 'id < ANY (''{7, 9000}'')', 'code IN (''c1'', ''c3'', ''c8'')', 'price IN (1, 4999.88)', 'pad IN (''p0'', ''p4 '')',
  'name LIKE ''0081%''', 'name LIKE ''00819_''', 'name LIKE ''\0081%''', 'name LIKE ''%81''', 'code LIKE ''c4''', 'pad LIKE ''p1 %''',
  'name ^@ ''0327''', 'starts_with(code, '''')', 'id < 100 OR id > 39000', 'id < 9000 OR sparse % 2 = 0',
  '(id < 20000 AND id % 2 = 0) OR (flag IS NULL AND code = ''c8'')', 'id > 100 AND small < 15 AND sparse > 0']) AS condition;
SELECT condition, matches(condition) FROM others ORDER BY 1;
DELETE FROM log WHERE id % 3 = 0 OR id BETWEEN 8000 AND 17000;
SELECT condition, matches(condition) FROM others ORDER BY 1;

-- A value to prune by raises no error unless a row gets to it.
CREATE FUNCTION fails() RETURNS int LANGUAGE plpgsql STABLE AS $$BEGIN RETURN 1 / current_setting('test.divisor')::int; END$$;
SET test.divisor = 1;
SET plan_cache_mode = force_generic_plan;
PREPARE guarded(int) AS SELECT count(*) FROM log WHERE id = $1 AND small >= fails();
EXECUTE guarded(20000);
SET test.divisor = 0;
EXECUTE guarded(18000);
EXECUTE guarded(20000); -- fails: division by zero
PREPARE ranged(int, int[], text) AS SELECT count(*), min(id) FROM log WHERE id > $1 AND small = ANY ($2) AND name LIKE $3;
EXECUTE ranged(0, '{0, 19}', '0%');
EXECUTE ranged(39000, '{19}', '0399%');
EXECUTE ranged(NULL, '{0}', '%');
