-- ORDER BY ... LIMIT over scans, partitions and groups, for every kind of key and limit.
\set VERBOSITY terse
CREATE TABLE hit (id int, score int8, ratio float8, price numeric, city text, url text COLLATE "C", at timestamp, tags int[]);
INSERT INTO hit SELECT i,
  CASE WHEN i = 7 THEN -9223372036854775808 WHEN i = 8 THEN 9223372036854775807 WHEN i % 9001 <> 0 THEN i * 7919 % 1000 END,
  CASE i WHEN 20000 THEN 'NaN' WHEN 20001 THEN '-Infinity' WHEN 20002 THEN NULL ELSE (i * 31 % 977) / 8.0::float8 END,
  CASE WHEN i = 33333 THEN 'NaN' WHEN i < 25000 THEN round(i * 13 % 4999 / 7.0, 2) ELSE round(i * 13 % 4999 / 7.0, 3) END,
  CASE WHEN i % 5000 <> 0 THEN 'City ' || i % 37 END, md5(i::text), timestamp '2020-01-01' + i * interval '1 second', ARRAY[i % 100, i]
  FROM generate_series(1, 40000) i;
DELETE FROM hit WHERE id > 39995 OR id % 11 = 0;
INSERT INTO hit (id, score, city, at) VALUES (0, 999, 'Aachen', '2019-01-01');
CREATE FUNCTION first_ids(keys text, rows text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE ids text;
BEGIN
  EXECUTE format('SELECT left(string_agg(id::text, '' ''), 40) || '' '' || md5(string_agg(s::text, '''')) FROM (SELECT * FROM hit ORDER BY %s LIMIT %s) s', keys, rows) INTO ids;
  RETURN ids;
END$$;
CREATE VIEW orders AS SELECT k || d || CASE WHEN k = 'id' THEN '' ELSE ', id' END AS keys, rows
  FROM unnest('{id,score,ratio,price,city,url,at,tags,id % 7}'::text[]) k,
       (VALUES ('', '6'), (' DESC', '3 OFFSET 1500'), (' NULLS FIRST', '3 OFFSET 1500'), (' DESC NULLS LAST', '6')) v(d, rows);
-- runs: ColumnarTopN
SELECT keys, first_ids(keys, rows) FROM orders ORDER BY 1;
ANALYZE hit;
SELECT id, url FROM hit ORDER BY at DESC LIMIT 2;
SELECT id, url, city FROM hit WHERE score = 5 ORDER BY id DESC LIMIT 2;
SELECT score FROM hit ORDER BY score LIMIT 3;
SELECT score FROM hit ORDER BY score DESC NULLS LAST LIMIT 3;
SELECT url FROM hit ORDER BY url USING ~>~ LIMIT 2;
SELECT id + 1, upper(city), hit FROM hit ORDER BY url LIMIT 1;
SELECT count(*) FROM (SELECT * FROM hit ORDER BY random() LIMIT 9) s;
SELECT count(*) FROM (SELECT random() a, random() b FROM hit ORDER BY 1 LIMIT 9) s WHERE a <> b; -- runs: ColumnarScan
SELECT count(*) FROM (SELECT FROM hit ORDER BY city FETCH FIRST 5 ROWS WITH TIES) s;
SELECT id, generate_series(1, id % 3) FROM hit ORDER BY id LIMIT 4; -- runs: ColumnarScan
SELECT city, count(*), sum(score) FROM hit GROUP BY city ORDER BY 2 DESC, 1 LIMIT 3; -- runs: ColumnarAgg, ColumnarTopN
SELECT DISTINCT city FROM hit ORDER BY city DESC LIMIT 3; -- runs: ColumnarAgg, ColumnarTopN
SELECT n, s.* FROM generate_series(0, 2) n, LATERAL (SELECT id, city, url FROM hit WHERE score = n ORDER BY at DESC LIMIT n + 1) s ORDER BY 1, 2; -- runs: ColumnarProbe
SELECT n, s.* FROM generate_series(0, 2) n, LATERAL (SELECT id, city, url FROM hit WHERE score > n ORDER BY at DESC LIMIT n + 1) s ORDER BY 1, 2;

SET plan_cache_mode = force_generic_plan;
PREPARE page(int8, int8) AS SELECT count(*), sum(id), max(url) FROM (SELECT * FROM hit ORDER BY city, id LIMIT $1 OFFSET $2) s;
EXECUTE page(2, 0);
EXECUTE page(0, 5); -- runs: any plan
EXECUTE page(5, NULL);
EXECUTE page(NULL, 36000);
EXECUTE page(30000, 10);
EXECUTE page(-1, 0); -- fails: LIMIT must not be negative
PREPARE echo(int8) AS SELECT $1, id FROM hit ORDER BY id LIMIT $1;
EXECUTE echo(2); -- runs: ColumnarScan

-- Batches and rows arrive through the same Append.
CREATE TABLE sale (day int, shop text, total numeric(9,2)) PARTITION BY RANGE (day);
CREATE TABLE sale_old PARTITION OF sale FOR VALUES FROM (0) TO (15000);
CREATE TABLE sale_heap PARTITION OF sale FOR VALUES FROM (15000) TO (20000) USING heap;
CREATE TABLE sale_new (total numeric(9,2), day int, shop text);
ALTER TABLE sale ATTACH PARTITION sale_new DEFAULT;
INSERT INTO sale SELECT i, CASE WHEN i % 4000 = 0 THEN repeat('z', 9000) ELSE 's' || i % 50 END, i * 7 % 9973 FROM generate_series(1, 35000) i;
SELECT day, total, tableoid::regclass FROM sale ORDER BY total DESC, day LIMIT 5;
SELECT day, length(shop), sale.total FROM sale ORDER BY shop DESC, day DESC LIMIT 6;
PREPARE since(int) AS SELECT day, total FROM sale WHERE day >= $1 ORDER BY total, day LIMIT 2;
EXECUTE since(0);
EXECUTE since(16000);
EXECUTE since(99999);
SELECT lo, (SELECT day FROM sale WHERE day BETWEEN lo AND lo + 3000 ORDER BY total DESC, day LIMIT 1) FROM generate_series(0, 36000, 6500) lo;
SELECT * FROM (SELECT id::int8, city FROM hit UNION ALL SELECT day + 5::int8, left(shop, 3) FROM sale) u ORDER BY 1 DESC, 2 LIMIT 2 OFFSET 4530;
SELECT lo, (SELECT k FROM (SELECT id * 2 AS k, score FROM hit WHERE id > lo OFFSET 0) s WHERE score < 9 AND lo > 0 ORDER BY k LIMIT 1)
  FROM generate_series(0, 20000, 10000) lo;

-- A cursor over a top-N moves backward without SCROLL, as one over a sort does.
CREATE TABLE ranked AS SELECT i, i * 7919 % 30011 AS score, 'n' || i AS name, i % 7 AS kind
FROM generate_series(1, 30000) i;
ANALYZE ranked;
BEGIN;
DECLARE best CURSOR FOR SELECT *, 100 / (kind + 1) FROM ranked ORDER BY score DESC LIMIT 6 OFFSET 2;
FETCH 3 FROM best; FETCH BACKWARD 2 FROM best; FETCH ALL FROM best; FETCH BACKWARD ALL FROM best;
FETCH ABSOLUTE 4 FROM best; FETCH LAST FROM best; FETCH FIRST FROM best;
DECLARE few CURSOR FOR SELECT i, name FROM ranked WHERE score < 4 ORDER BY score LIMIT 10;
FETCH ALL FROM few; FETCH BACKWARD ALL FROM few; FETCH 1 FROM few;
COMMIT;
