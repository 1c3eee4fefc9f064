-- Groups and distinct sets are heap's for keys of every kind, in memory, spilled and on rescans.
\set VERBOSITY terse
CREATE TABLE e (id int PRIMARY KEY, a int2, b int8, wide int8, n numeric, p numeric(6, 2), f float8,
  code text, word text, pad bpchar, u uuid, span interval, list int[], flag bool);
INSERT INTO e SELECT k, nullif(k % 11 - 5, 0), k / 3, nullif(k % 9001, 5) * 1000000007000::int8,
  CASE k % 50 WHEN 0 THEN 'NaN' WHEN 1 THEN 1e50 WHEN 2 THEN 1e17 ELSE round(k % 7, k % 4 * 15) END, k % 300 / 4.0,
  (ARRAY['0', '-0', 'NaN', '-NaN', '1.5', NULL])[k % 6 + 1]::float8, nullif('c' || k % 13, 'c0'),
  repeat(md5((k % 20011)::text), k % 20011 % 3 + 1), 'p' || k % 3 || repeat(' ', k % 4), md5((k % 100)::text)::uuid,
  (ARRAY['1 day', '24 hours', '1 hour'])[k % 3 + 1]::interval, ARRAY[k % 2, k % 3], nullif(k % 3, 0) = 1
FROM generate_series(1, 40000) k;
DELETE FROM e WHERE id % 1000 = 7;
INSERT INTO e (id) VALUES (0);
ANALYZE e;

CREATE FUNCTION digest(query text, OUT groups bigint, OUT hash numeric) LANGUAGE plpgsql AS $$
BEGIN
  EXECUTE format('SELECT count(*), sum(hashtextextended(x::text, 0)) FROM (%s OFFSET 0) x', query) INTO groups, hash;
END $$;

-- runs: ColumnarAgg, ColumnarScan
SELECT trim_scale(n), count(*) FROM e GROUP BY n ORDER BY n;
SELECT f + 0, count(*) FROM e GROUP BY f ORDER BY f;
SELECT f, count(*) FROM e WHERE id % 6 = 1 GROUP BY f;
SELECT pad::text, justify_hours(span), list, count(*) FROM e GROUP BY pad, span, list ORDER BY 1, 2, 3;
SELECT a, count(*) FROM e WHERE a = 3 GROUP BY a;
SELECT a, count(*) FROM e WHERE a = 3 AND b % 2 > 5 GROUP BY a;
SELECT a FROM e GROUP BY a HAVING sum(b) % 2 = 0 ORDER BY a;
SELECT a, grouping(a) FROM e GROUP BY a HAVING sum(b) % 2 = 0 ORDER BY a; -- runs: ColumnarScan
SELECT count(DISTINCT a), count(DISTINCT n), count(DISTINCT f), count(DISTINCT pad), count(DISTINCT word), sum(DISTINCT p), count(DISTINCT 1) FROM e;
SELECT count(DISTINCT a), max(DISTINCT word) FROM e WHERE b < 0;

CREATE TABLE queries (query text);
INSERT INTO queries VALUES
  ('SELECT a, code, flag, count(*), sum(p), min(word) FROM e GROUP BY 1, 2, 3'),
  ('SELECT b, sum(id), avg(p), max(p), count(a) FROM e GROUP BY 1 HAVING sum(p) > 20'),
  ('SELECT -id, wide, count(*) FROM e GROUP BY 1, 2'),
  ('SELECT wide, sum(n), max(word), stddev(p), max(trim_scale(n)) FROM e GROUP BY 1'),
  ('SELECT word, u, p, count(*) FROM e GROUP BY 1, 2, 3'),
  ('SELECT id, word, p, a, count(DISTINCT code) FROM e GROUP BY id'),
  ('SELECT DISTINCT word, a FROM e'),
  ('SELECT DISTINCT count(*), min(a) FROM e GROUP BY wide'),
  ('SELECT code, count(DISTINCT wide), count(DISTINCT word), avg(DISTINCT wide), sum(a) FROM e GROUP BY 1'),
  ('SELECT wide, count(DISTINCT a) FILTER (WHERE id < 500) FROM e GROUP BY 1'),
  ('SELECT word, cardinality(array_agg(id)), count(DISTINCT a), sum(p) FROM e GROUP BY 1'),
  ('SELECT b, range_intersect_agg(int4range(NULL, id)), avg(p), max(word) FROM e GROUP BY 1'),
  ('SELECT repeat(word, 200), max(repeat(code, 3000)) FROM e WHERE id < 400 GROUP BY 1'),
  ('SELECT k, count(*) FROM (SELECT a AS k FROM e UNION ALL SELECT b FROM e UNION ALL SELECT 4) x GROUP BY 1'),
  ('WITH w AS MATERIALIZED (SELECT a, p FROM e) SELECT a, sum(p) FROM w GROUP BY 1'),
  ('SELECT DISTINCT 1, unnest(list), flag FROM e'),
  ('SELECT unnest(list), generate_series(1, 2), count(e), count(DISTINCT list) FROM e GROUP BY 1'),
  ('SELECT a + 1, (SELECT max(e.b) + k FROM generate_series(1, 1) k), rank() OVER (ORDER BY sum(id)) FROM e GROUP BY a'),
  ('SELECT y.one, count(y.one) FROM e LEFT JOIN (SELECT id, 1 AS one FROM e) y ON y.id = e.b * 9 GROUP BY 1'),
  ('SELECT x.code, sum(y.p) FROM e x JOIN e y ON y.id = x.b GROUP BY 1');
SELECT query, d.* FROM queries, digest(query) d ORDER BY query;
SET work_mem = '64kB';
SELECT query, d.* FROM queries, digest(query) d ORDER BY query;
SET parallel_leader_participation = off;
SELECT code, count(DISTINCT word), count(*) FROM e GROUP BY 1 ORDER BY 1;
SET max_parallel_workers = 0;
SELECT count(DISTINCT word), count(*) FROM e;
RESET max_parallel_workers;
RESET parallel_leader_participation;
SELECT count(*) FROM (SELECT word FROM e GROUP BY word LIMIT 5) x;
RESET work_mem;

-- A parameter changes the input, an argument, or only HAVING.
SELECT k, (SELECT sum(p) FROM e WHERE a = k), (SELECT max(s) FROM (SELECT sum(b * k) s FROM e GROUP BY a) x),
  ARRAY(SELECT a FROM e GROUP BY a HAVING max(id) % 4 = k ORDER BY a),
  (SELECT count(DISTINCT b / k) FROM e), (SELECT sum((SELECT e.a + k)) FROM e WHERE id < 50)
FROM generate_series(1, 3) k;

SET enable_material = off;
SELECT k, x.* FROM generate_series(1, 3) k LEFT JOIN (SELECT flag, count(DISTINCT wide), sum(p) FROM e GROUP BY 1) x ON k > 1
ORDER BY 1, 2;
RESET enable_material;

CREATE TABLE part (k int, g int, v numeric) PARTITION BY LIST (k);
CREATE TABLE part0 PARTITION OF part FOR VALUES IN (0, 1);
CREATE TABLE part1 PARTITION OF part FOR VALUES IN (2) USING heap;
CREATE TABLE part2 PARTITION OF part DEFAULT;
INSERT INTO part SELECT id % 5, a, p FROM e;
ANALYZE part;
SELECT count(*), sum(v), min(g) FROM part;
SET enable_partitionwise_aggregate = on;
SELECT k, count(DISTINCT g), sum(v), range_intersect_agg(numrange(NULL, v)) FROM part GROUP BY k ORDER BY k;
SELECT k, count(DISTINCT g), sum(v) FROM part GROUP BY k HAVING min(v) < 1 ORDER BY k;
SELECT g, avg(v), range_intersect_agg(numrange(NULL, v)) FROM part GROUP BY g ORDER BY g;

-- A join's key filter reaches the scan under the groups. No group may arrive incomplete.
CREATE TABLE pairs AS SELECT k % 20000 AS k, k / 20000 AS half FROM generate_series(0, 39999) k;
CREATE TABLE wanted AS SELECT k FROM generate_series(0, 19999) k WHERE k % 50 <> 0;
ANALYZE pairs, wanted;
SELECT sum(x.one) FROM (SELECT k, 1 / (count(*) - 1) AS one FROM pairs GROUP BY k) x WHERE k IN (SELECT k FROM wanted); -- runs: ColumnarAgg, ColumnarHashJoin

-- Rows in the order of time give batches with one key or a few, and groups that tie on their count.
CREATE TABLE timed AS
  SELECT k, timestamp '1999-12-31 22:50' + k * interval '1.5 s' + (k % 2500 = 7)::int * interval '1 day' AS at
  FROM generate_series(0, 7999) k;
ANALYZE timed;
SELECT at::date, extract(hour FROM at), extract(year FROM at), count(*), sum(k % 64), sum(k / 16), sum((k - 4000) % 8),
  sum((k - 4000) / 4), var_pop(k), count(*) FILTER (WHERE k - 2000 IN (-3, 2, 5, 27))
FROM timed GROUP BY 1, 2, 3 ORDER BY 1, 2; -- runs: ColumnarAgg
SELECT k / 2048, sum(k) FROM timed WHERE k % 3 > 0 GROUP BY 1 ORDER BY 1; -- runs: ColumnarAgg
SELECT nullif(k * 7919 % 7990, 4000) AS key, count(*) AS n FROM timed GROUP BY 1 ORDER BY n DESC, key DESC LIMIT 15;
