-- ORDER BY of all rows, deep offsets, ties and DISTINCT ON, in memory and on disk.
\set VERBOSITY terse
CREATE TYPE mood AS ENUM ('sad', 'calm', 'glad');
-- A stand-in, which the real collation hides on a server that has ICU.
CREATE COLLATION "en-x-icu" FROM "C";
CREATE TABLE item (id int, small int2, big int8, ratio float8, price numeric, loose numeric, city text, url text COLLATE "C",
  name text COLLATE "en-x-icu", code char(6), key uuid, at timestamptz, span interval, tags int[], mood mood, flag bool);
INSERT INTO item SELECT i, nullif(i * 31 % 200 - 100, 7),
  CASE i WHEN 7 THEN -9223372036854775808 WHEN 8 THEN 9223372036854775807 ELSE nullif(i::int8 * 7919 % 1000, 3) END,
  CASE i WHEN 20 THEN 'NaN' WHEN 21 THEN '-Infinity' WHEN 22 THEN '-0' WHEN 23 THEN NULL ELSE (i * 31 % 977 - 400) / 8.0::float8 END,
  round(i * 13 % 4999 / 7.0, 2), CASE WHEN i = 333 THEN 'NaN' ELSE round(i * 13 % 499 / 7.0, i % 3) END,
  CASE WHEN i % 500 <> 0 THEN 'City ' || i % 37 END, repeat('/path', i % 3 * 30) || left(md5((i % 9000)::text), i % 12),
  (ARRAY['a', 'B', 'é', 'E'])[1 + i % 4] || i * 17 % 6007, i % 500, md5((i % 7000)::text)::uuid,
  timestamptz '2020-01-01' + i * 7 % 9000 * interval '1 hour', (ARRAY[interval '1 day', '24 hours', '1 month'])[1 + i % 4],
  ARRAY[i % 100, i % 7], (enum_range(NULL::mood))[1 + i % 4], nullif(i % 3, 2)::bool
  FROM generate_series(1, 14000) i;
DELETE FROM item WHERE id % 11 = 0;
ANALYZE item;
CREATE FUNCTION digest(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE result text;
BEGIN
  EXECUTE format('SELECT count(*) || '' '' || md5(array_to_string(array_agg(s), '''')) FROM (%s) s', query) INTO result;
  RETURN result;
END$$;
CREATE VIEW sort_key AS SELECT k, d
  FROM unnest('{small,big,ratio,price,loose,city,url,name,code,key,at,span,tags,mood,flag}'::text[]) WITH ORDINALITY u(k, n),
    LATERAL (VALUES ((ARRAY['', ' NULLS FIRST'])[1 + n % 2]), ((ARRAY[' DESC', ' DESC NULLS LAST'])[1 + n % 2])) v(d);

-- runs: ColumnarSort
SELECT k, d, digest(format('SELECT id, %s FROM item ORDER BY %1$s%s, id DESC', k, d)) FROM sort_key ORDER BY 1, 2;
SELECT digest('SELECT * FROM item ORDER BY flag, mood DESC, city, small, ratio, url, id');
SELECT digest('SELECT id FROM item ORDER BY url USING ~>~, id % 5, id');
SELECT digest('SELECT city, small, sum(price) FROM item GROUP BY 1, 2 ORDER BY 3 DESC, 1, 2');
SELECT k, digest(format('SELECT DISTINCT ON (%s) id, city FROM item ORDER BY %1$s, ratio DESC, id', k)) FROM sort_key WHERE d LIKE ' DESC%' ORDER BY 1;
SELECT DISTINCT ON (flag, mood) flag, mood, id FROM item ORDER BY flag, mood, url, id;
SELECT n, (SELECT md5(array(SELECT id FROM item WHERE small > n ORDER BY price, id)::text)) FROM generate_series(90, 100, 5) n ORDER BY 1;

SELECT digest('SELECT id FROM item ORDER BY id, ROW(id % 5, to_json(id % 3))');

SET work_mem = '64kB';
SELECT digest('SELECT DISTINCT ON (key) * FROM (SELECT * FROM item ORDER BY key, id DESC) o');
SELECT digest('SELECT * FROM item ORDER BY city DESC, url, id');
SELECT digest('SELECT * FROM item ORDER BY name, id');
SELECT digest('SELECT DISTINCT ON (key) * FROM item ORDER BY key, url, id');
BEGIN;
DECLARE walk CURSOR FOR SELECT id, city, url FROM item ORDER BY price, id;
FETCH 2 walk;
FETCH BACKWARD 3 walk;
MOVE ABSOLUTE 5000 walk;
MOVE BACKWARD 3000 walk;
FETCH 1 walk;
MOVE ALL walk;
FETCH BACKWARD 2 walk;
FETCH FIRST walk;
COMMIT;
RESET work_mem;

-- runs: ColumnarTopN
SELECT id, city, name FROM item ORDER BY ratio DESC, id LIMIT 3 OFFSET 12000;
SELECT id, city, name FROM item ORDER BY url, id OFFSET 12725;
SELECT id, 100 / (id - 5) FROM item ORDER BY id LIMIT 1 OFFSET 9000; -- fails: division by zero
SELECT k, d, digest(format('SELECT id FROM (SELECT id FROM item ORDER BY %s%s OFFSET 2 FETCH FIRST 900 ROWS WITH TIES) t ORDER BY 1', k, d)) LIKE '9%'
  FROM sort_key WHERE k = 'price' ORDER BY 1, 2;
SELECT k, d, digest(format('SELECT id FROM (SELECT id FROM item ORDER BY %s%s FETCH FIRST 40 ROWS WITH TIES) t ORDER BY 1', k, d))
  FROM sort_key WHERE k IN ('big', 'ratio', 'loose', 'city') ORDER BY 1, 2;
