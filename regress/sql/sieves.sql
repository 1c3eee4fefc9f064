-- Conditions that are tested on encoded values give heap's rows.
SET max_parallel_workers_per_gather = 0;
CREATE TABLE twin (id int, small int2, stepped int8, runs int, rare int, day date, at timestamptz,
  price numeric(9,2), drifting numeric, flag bool, number oid, ratio float8, body text);
INSERT INTO twin
SELECT i, CASE WHEN i % 11 > 0 THEN h % 200 - 100 END, h % 1000 * 1000000007::int8 - 9000000000,
  abs(hashint4(i / 9)) % 500, CASE WHEN h % 19 = 0 THEN h % 90000 ELSE h % 4 * (i / 4096) END,
  '2024-01-01'::date + h % 400, '2024-01-01 UTC'::timestamptz + h % 9000 * interval '1 hour',
  CASE WHEN i % 13 > 0 THEN h % 100000 / 100.0 - 300 END, round(h % 100000 / 1000.0, 2 + i / 4096 % 2), h % 3 = 0,
  (h % 100 - 50)::oid, h % 100 - 50, repeat(md5((h % 7)::text), 2) || h
FROM (SELECT i, abs(hashint4(i)) AS h FROM generate_series(0, 20000) i) s;
CREATE TABLE packed USING columnar AS TABLE twin;
DELETE FROM twin WHERE id % 5 = 0 AND id > 3000;
DELETE FROM packed WHERE id % 5 = 0 AND id > 3000;
ANALYZE packed;

CREATE FUNCTION compare(condition text, OUT rows int8, OUT same bool, OUT sifted bool) LANGUAGE plpgsql AS $$
DECLARE
  query text := 'SELECT count(*), sum(hashint4(id)) FROM %I WHERE %s';
  expected int8;
  total int8;
  found int8;
  plan jsonb;
BEGIN
  EXECUTE format(query, 'twin', condition) INTO rows, expected;
  EXECUTE format(query, 'packed', condition) INTO found, total;
  same := found = rows AND total IS NOT DISTINCT FROM expected;
  EXECUTE 'EXPLAIN (ANALYZE, FORMAT JSON) ' || format(query, 'packed', condition) INTO plan;
  sifted := plan @? '$.** ? (@."Vectors Compared Without Decoding" > 0 || @."Strings Rejected Without Decoding" > 0)';
END$$;

SELECT condition, c.* FROM unnest(ARRAY[
  'small < -7', 'small <> 3', '5 >= small', 'small = 1::int8', 'small BETWEEN 9 AND 8',
  'small > 0 AND small <> 50 AND small < 90', 'stepped > 0', 'stepped BETWEEN 1000000069 AND 1000000070',
  'stepped = 1000000071', 'runs < 100', 'runs <> 7', 'rare > 0', 'rare <= 2', 'rare BETWEEN 3 AND 40000',
  $$day >= '2024-03-01 00:00:01'::timestamp$$, $$day < '2024-03-01 UTC'::timestamptz$$, $$at < '2024-06-01'::date$$,
  'price > 10.005', 'price = 10.005', 'price <> 10.005', 'price BETWEEN -1 AND 1', 'price < 0 AND price > -1e30',
  'drifting < 50.0005', 'flag > false', 'small > (SELECT 3)', 'small < 0 AND runs > 250 AND price > 0 AND id % 2 = 0',
  $$body LIKE '%12345%' AND small > -90$$, 'number > 40', 'ratio < -1', 'small > (SELECT NULL::int)'
]) condition, compare(condition) c;

-- Each scan has its own bounds.
SELECT bound, (SELECT count(*) FROM packed WHERE price < bound) = (SELECT count(*) FROM twin WHERE price < bound) AS same
FROM unnest(ARRAY[0, NULL, 5.555, 'NaN', '-Infinity', 1e40]::numeric[]) bound;
