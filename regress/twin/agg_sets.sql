-- ROLLUP, CUBE, GROUPING SETS and GROUPING(), both rolled up and from the rows.
CREATE TABLE sale (id int PRIMARY KEY, a int2, b int8, city text, price numeric(9, 2), loose numeric, f float8);
INSERT INTO sale SELECT i, nullif(i % 4, 3), nullif(i % 3, 2), (ARRAY['x', 'a longer name', '', NULL, 'y'])[i % 5 + 1],
  i % 1000 / 4.0, CASE WHEN i % 5000 = 0 THEN 1e50 ELSE i % 7 END, i % 16 FROM generate_series(1, 30000) i;
ANALYZE sale;
-- runs: ColumnarAgg, ColumnarScan
SELECT grouping(a, b), a, b, count(*), sum(a), avg(price), sum(loose), min(city), max(price), sum(f), stddev(b) FROM sale GROUP BY CUBE (a, b) ORDER BY 1, 2, 3;
SELECT grouping(city), grouping(b, city), city, b, count(b) FILTER (WHERE a = 1) FROM sale GROUP BY ROLLUP (city, b) ORDER BY 2, 3, 4;
SELECT a, b, grouping(b), sum(id) FROM sale GROUP BY a, ROLLUP (b) HAVING grouping(b) = 1 OR b IS NULL ORDER BY 1, 3;
SELECT a, count(*) FROM sale GROUP BY GROUPING SETS ((a), (a), (), ()) ORDER BY 1, 2;
SELECT a, b, count(*) FROM sale GROUP BY DISTINCT ROLLUP (a, b), ROLLUP (a) ORDER BY 1, 2, 3;
SELECT a, city FROM sale GROUP BY GROUPING SETS (a, city) ORDER BY 1, 2;
SELECT count(*), sum(id) FROM sale GROUP BY GROUPING SETS ((), ());
-- Keys that are expressions, and that aggregates read too.
SELECT a + b, a, sum(a + b), sum(a + 1), max(b), coalesce(a, -1) FROM sale GROUP BY ROLLUP (a + b, a) ORDER BY 1, 2, 3, 4;
SELECT upper(city) || '!', count(city) FROM sale GROUP BY ROLLUP (upper(city)) ORDER BY 1, 2;
SELECT k, a, count(*) FROM (SELECT 'same' AS k, a FROM sale) s GROUP BY CUBE (k, a) ORDER BY 1, 2, 3;
SELECT 7 AS k, a, count(*) FROM sale GROUP BY CUBE (1, a) ORDER BY 1, 2, 3; -- runs: ColumnarScan
SELECT x, y, count(*) FROM (SELECT a AS x, a AS y FROM sale) s GROUP BY CUBE (x, y) ORDER BY 1, 2, 3; -- runs: ColumnarScan
SELECT a < b, count(*) FROM sale GROUP BY ROLLUP (a < b) HAVING NOT a < b OR count(*) > 0 ORDER BY 1, 2; -- runs: ColumnarScan
SELECT t.a, s.city, sum(t.b) FROM sale s LEFT JOIN sale t ON t.id = s.id * 2 GROUP BY ROLLUP (t.a, s.city) ORDER BY 1, 2, 3;
SELECT id, city, a, count(*) FROM sale GROUP BY id, ROLLUP (a) ORDER BY -id, 3 LIMIT 8;
-- Keys from several large dictionaries, whose combinations repeat, and then do not.
CREATE TABLE article AS SELECT i AS id, 'article number ' || i AS name, nullif('brand number ' || i % 700, 'brand number 3') AS brand, 'class number ' || i % 90 AS class FROM generate_series(0, 3999) i;
ANALYZE article;
SELECT sum(hashtext(s::text)) FROM (SELECT name, brand, class, sum(b), count(*) FROM sale s JOIN article t ON t.id = s.id % 4000 GROUP BY ROLLUP (1, 2, 3)) s;
SELECT sum(hashtext(s::text)) FROM (SELECT name, brand, s.id / 2 * 1000, count(*) FROM sale s JOIN article t ON t.id = s.id % 4000 GROUP BY 1, 2, ROLLUP (3)) s;
-- States that cannot be rolled up.
SELECT a, b, count(DISTINCT city), sum(DISTINCT a) FILTER (WHERE id > 9), count(*) FROM sale GROUP BY ROLLUP (a, b) ORDER BY 1, 2, 5;
SELECT a, cardinality(array_agg(id)), variance(loose) FROM sale GROUP BY ROLLUP (a) ORDER BY 1, 2;
SELECT sum(hashtext(s::text)) FROM (SELECT a, b, city, f, count(DISTINCT price), sum(id) FROM sale GROUP BY GROUPING SETS (ROLLUP (a, b, city), (f, city), f, f)) s;
-- No rows.
SELECT a, count(*), sum(price) FROM sale WHERE f + f < 0 GROUP BY GROUPING SETS (a, (), ());
SELECT a, count(DISTINCT b), array_agg(id) FROM sale WHERE f + f < 0 GROUP BY ROLLUP (a);
SELECT a, count(*) FROM sale WHERE f + f < 0 GROUP BY GROUPING SETS (a, b);
-- Above the node: subplans, windows, a top-N's bound and a join's keys.
SELECT a, (SELECT grouping(a) + a), rank() OVER (PARTITION BY grouping(a) ORDER BY sum(id)) FROM sale GROUP BY ROLLUP (a) ORDER BY 1, 3;
SELECT price, sum(id) FROM sale GROUP BY ROLLUP (price) ORDER BY price NULLS FIRST LIMIT 3;
SELECT * FROM (SELECT a, b, count(*) FROM sale GROUP BY CUBE (a, b)) s JOIN (VALUES (1)) v(a) USING (a) ORDER BY 2, 3;
SELECT n, s.* FROM generate_series(0, 2) n, LATERAL (SELECT b, sum(id + n) FROM sale WHERE a = n GROUP BY ROLLUP (b)) s ORDER BY 1, 2, 3;
SELECT n, (SELECT count(*) FROM (SELECT b FROM sale GROUP BY CUBE (a, b) HAVING count(*) > n * 3000) s) FROM generate_series(0, 3) n;
SET work_mem = '64kB';
SELECT g, count(*), sum(n * n), sum(s), max(m) FROM (SELECT grouping(id / 2, city, a) g, count(*) n, sum(loose) s, min(city) m FROM sale GROUP BY CUBE (id / 2, city, a)) x GROUP BY 1 ORDER BY 1;
SELECT count(*), sum(n), sum(d) FROM (SELECT cardinality(array_agg(a)) n, count(DISTINCT b) d FROM sale GROUP BY ROLLUP (id / 2, city)) x; -- runs: ColumnarScan
