-- Joins on keys of any type, and within any plan, give heap's rows and errors.
\set VERBOSITY terse
CREATE TYPE mood AS ENUM ('sad', 'fine', 'glad');
CREATE TABLE keys (id int, i2 int2, i8 int8, f4 float4, f8 float8, n numeric, t text, v varchar(9), c char(6), nm name,
  d date, u uuid, span interval, arr int[], m mood, o oid, j jsonb);
INSERT INTO keys SELECT i, i % 200 - 100, i % 300 - 150, i % 50 / 4.0, i % 70 / 8.0, round(i % 90 / 2.0, i % 3 + 1), i % 80, i % 60 || ' ',
  i % 40, i % 30, date '2000-01-01' + i % 99, md5((i % 77)::text)::uuid, CASE WHEN i % 2 = 0 THEN i % 9 * interval '1 day' ELSE i % 9 * interval '24 h' END,
  ARRAY[i % 5, i % 7], (enum_range(NULL::mood))[i % 4], 4294967295 - i % 20, jsonb_build_object('a', i % 25)
FROM generate_series(1, 1200) i;
INSERT INTO keys (id, i8, f4, f8, n) VALUES (-1, 9223372036854775807, 'NaN', 'NaN', 'NaN'), (-2, -9223372036854775808, '-0', '-0', 'Infinity'),
  (-3, 4294967296, 'Infinity', 'Infinity', 1e30);
ANALYZE keys;
SET cpu_tuple_cost = 1; -- or core hashes the keys that are slow to compare
-- runs: ColumnarHashJoin
SELECT format('SELECT %L AS test, count(*), sum(a.id * b.id::bigint) FROM keys a JOIN keys b ON %s AND b.id < 400', p, p) FROM unnest(ARRAY[
  'a.i2 = b.i8', 'a.i8 = b.i8', 'b.id = a.i2', 'a.f4 = b.f8', 'a.f8 = b.f8', 'a.n = b.n', 'a.n = b.id', 'a.t = b.v', 'a.c = b.v', 'a.c = b.c',
  'a.nm = b.t', 'a.d = b.d', 'a.u = b.u', 'a.span = b.span', 'a.arr = b.arr', 'a.m = b.m', 'a.o = b.o', 'a.j = b.j', 'a.id + 1 = b.id * 2',
  'a.t = b.t AND a.d = b.d AND a.i2 = b.i2', 'lower(a.t) = b.t COLLATE "C"', '(a.i2, a.t) = (b.i8, b.t)'
]) WITH ORDINALITY u(p, n) ORDER BY n \gexec
RESET cpu_tuple_cost;

CREATE TABLE fact (id int, shop int, item int, qty int);
INSERT INTO fact SELECT i, nullif(i % 50, 3), i / 20, i % 7 FROM generate_series(1, 30000) i;
CREATE TABLE shop (id int, region int, name text) USING heap;
INSERT INTO shop SELECT i, i % 5, 'shop ' || i FROM generate_series(5, 60) i;
CREATE TABLE item (id int, kind text, price numeric);
INSERT INTO item SELECT i, 'kind ' || i % 11, i * 0.25 FROM generate_series(100, 1700) i;
CREATE TABLE nothing (id int);
ANALYZE fact, shop, item, nothing;

-- Run-time filters pass through joins, groups and unions, but not where they would make NULLs.
SELECT s.region, i.kind, sum(f.qty * i.price) FROM fact f JOIN shop s ON s.id = f.shop JOIN item i ON i.id = f.item
WHERE s.region < 2 AND i.kind < 'kind 10' GROUP BY 1, 2 ORDER BY 1, 2;
SELECT count(*), count(f.id) FROM fact f RIGHT JOIN item i ON i.id = f.item AND f.qty = 1 JOIN shop s ON s.id = i.id - 1480;
SELECT count(*), count(i.id) FROM fact f LEFT JOIN item i ON i.id = f.item JOIN shop s ON s.id = f.shop AND s.region = 1;
SELECT f.id, i.id FROM fact f FULL JOIN item i ON i.id = f.item ORDER BY i.id NULLS FIRST, f.id LIMIT 3;
SELECT sum(total) FROM (SELECT item, sum(qty) AS total FROM fact GROUP BY item) g JOIN shop s ON s.id = g.item WHERE s.region = 2;
SELECT count(*) FROM (SELECT item FROM fact UNION ALL SELECT id FROM item UNION ALL SELECT id FROM shop) u JOIN shop s ON s.id = u.item;
SELECT count(*) FROM fact f JOIN item i ON i.id = f.item WHERE f.item IN (SELECT id * 3 FROM shop) AND i.id IN (SELECT item FROM fact WHERE qty = 2);
SELECT count(*) FROM shop s, item i WHERE (s.id, i.id) IN (SELECT shop, item FROM fact);

-- Empty sides, placeholders, whole rows, conditions on the result and on no row.
SELECT count(*), count(n.id) FROM fact f LEFT JOIN nothing n USING (id);
SELECT count(*) FROM fact f JOIN nothing n USING (id);
SELECT count(*) FROM nothing n FULL JOIN item i USING (id);
SELECT count(one), count(filled), sum(filled) FROM fact f LEFT JOIN (SELECT id, 1 AS one, coalesce(price, 0) AS filled FROM item) i ON i.id = f.item;
SELECT count(z), sum(z) FROM shop s LEFT JOIN (SELECT f.shop, coalesce(i.id, -f.id) AS z FROM fact f LEFT JOIN item i ON i.id = f.item) x ON x.shop = s.id;
SELECT f, i FROM fact f LEFT JOIN item i ON i.id = f.item WHERE f.id IN (5, 5000) ORDER BY f.id;
SELECT count(*), count(i.kind) FROM fact f LEFT JOIN item i ON i.id = f.item WHERE i.id IS NULL;
SELECT count(*) FROM fact f LEFT JOIN item i ON i.id = f.item AND f.qty > 2 WHERE coalesce(i.price, 0) < 30;
SELECT count(*) FROM fact f JOIN item i ON i.id = f.item WHERE (SELECT count(*) FROM nothing) > 0 AND 1 / (f.qty - f.qty) = 1; -- runs: ColumnarScan
SELECT count(*) FROM fact f JOIN item i ON i.id = f.item AND f.qty > (SELECT min(region) FROM shop WHERE id > i.id - 1450) WHERE f.id > 29000;

-- Errors come from the rows that are asked for, and from no others.
SELECT sum(10 / (f.item - 50)) FROM fact f JOIN item i ON i.id = f.item;
SELECT count(*) FROM fact f LEFT JOIN item i ON i.id = f.item AND i.id / f.qty > 0; -- fails: division by zero
SELECT count(*) FROM (SELECT FROM fact f LEFT JOIN shop s ON s.id = f.shop AND s.id / (f.id - 900) < 1 LIMIT 20) x;

-- Rescans, with and without a change to the build side.
SELECT r, (SELECT sum(f.qty) FROM fact f JOIN shop s ON s.id = f.shop WHERE s.region = r) FROM generate_series(0, 5) r;
SELECT r, (SELECT count(*) FROM fact f JOIN item i ON i.id = f.item WHERE f.qty > r) FROM generate_series(3, 7) r ORDER BY r;
SELECT r, (SELECT count(*) FROM fact f JOIN shop s ON s.id + r = f.shop) FROM generate_series(0, 40, 10) r;
SELECT r, (SELECT count(*) FROM item i WHERE NOT EXISTS (SELECT FROM fact f WHERE f.item = i.id AND f.id > r)) FROM generate_series(0, 30000, 10000) r;
SELECT r, (SELECT count(*) FROM fact f JOIN item i ON i.id = f.item JOIN shop s ON s.id * 20 = i.id AND s.region < r) FROM generate_series(1, 4) r;
WITH RECURSIVE chain(id, depth) AS (SELECT 1, 0 UNION ALL SELECT f.id, depth + 1 FROM chain c JOIN fact f ON f.item = c.id AND f.qty = 0)
SELECT depth, count(*) FROM chain GROUP BY 1 ORDER BY 1;
SET enable_material = off;
SELECT * FROM (SELECT count(*), count(f.id) AS sold FROM item i LEFT JOIN fact f ON f.item = i.id) x RIGHT JOIN (VALUES (1), (2), (3)) v ON true;
RESET enable_material;
BEGIN;
DECLARE pairs SCROLL CURSOR FOR SELECT i.kind FROM fact f JOIN item i ON i.id = f.item WHERE i.id = 200;
FETCH 2 FROM pairs;
FETCH BACKWARD 1 FROM pairs;
MOVE ALL IN pairs;
FETCH FIRST FROM pairs;
COMMIT;

-- Partitions joined pair by pair, and outer joins that the planner may reorder.
CREATE TABLE parted (id int, v int) PARTITION BY HASH (id);
CREATE TABLE parted0 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE parted1 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO parted SELECT id, qty FROM fact WHERE id < 9000;
ANALYZE parted;
SET enable_partitionwise_join = on;
SELECT count(*), count(b.v) FROM parted a LEFT JOIN parted b ON a.id = b.id AND b.v > 3;
SELECT count(b) FROM parted a LEFT JOIN parted b ON a.id = b.id AND b.v > 3;
SET columnar.enable_decorrelation = off;
SELECT sum((SELECT sum(v) FROM parted p WHERE p.id = s.id)) FROM shop s; -- runs: ColumnarProbe
RESET columnar.enable_decorrelation;
SELECT count(*), count(i.kind), count(s.name) FROM fact f LEFT JOIN item i ON i.id = f.item LEFT JOIN shop s ON s.id = i.id - 90 AND s.region < i.price;
SELECT count(*), count(i.kind), count(f.qty) FROM shop s LEFT JOIN (item i LEFT JOIN fact f ON i.id = f.item) ON i.id = s.id + 90;

-- Joins that lock or change rows.
SELECT f.id FROM fact f JOIN item i ON i.id = f.item WHERE i.id = 100 AND f.qty = 0 ORDER BY 1 FOR UPDATE; -- runs: ColumnarScan
UPDATE fact f SET qty = qty + 100 FROM item i WHERE i.id = f.item AND i.kind = 'kind 3';
INSERT INTO nothing SELECT f.id FROM fact f JOIN shop s ON s.id = f.shop WHERE f.qty >= 100;
SELECT count(*), sum(id) FROM nothing; -- runs: ColumnarScan
