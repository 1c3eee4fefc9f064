-- Correlated subqueries of each shape and in each place give heap's rows and errors as joins.
CREATE TABLE visit AS
SELECT g AS id, nullif(g % 60, 9) AS person, timestamp '2024-01-01' + g * interval '17 min' AS at,
  nullif(g % 23, 4) AS qty, (g % 70 / 7.0)::numeric(6, 2) AS price, g % 10 / 4::float8 AS ratio, 'c' || g % 40 AS code
FROM generate_series(1, 8500) g;
CREATE TABLE person AS
SELECT g AS n, nullif(g % 80, 20) AS id, nullif(g % 30, 3) AS budget, ('c' || g % 50)::varchar(5) AS code,
  round(g % 4, g % 3) AS scaled FROM generate_series(1, 100) g;
CREATE TABLE place (id int PRIMARY KEY, name text) USING heap;
INSERT INTO place SELECT g, nullif('p' || g, 'p7') FROM generate_series(1, 2000) g;
VACUUM ANALYZE visit, person, place;

-- Keyed by equalities. For so few outer rows a probe would do as well.
SET columnar.enable_probe = off;
-- runs: ColumnarHashJoin
SELECT n, (SELECT count(*) FROM visit v WHERE v.person = p.id AND qty < 3),
  (SELECT max(price) - p.budget FROM visit v WHERE v.code = p.code AND p.budget > 5),
  (SELECT coalesce(sum(qty), -1) + count(DISTINCT code) FROM visit v WHERE p.id = v.person AND v.qty = p.budget)
FROM person p ORDER BY n;
RESET columnar.enable_probe;
SELECT count(*), sum(n) FROM person p WHERE 0 = (SELECT count(qty) FROM visit v WHERE v.person = p.id);
SELECT count(*), sum(n) FROM person p WHERE budget > 25 OR budget < (SELECT avg(qty) FROM visit v WHERE v.person = p.id);
SELECT count(*), sum(n) FROM person p WHERE (SELECT sum(qty) FROM visit v WHERE v.person = p.id) IS NULL;
SELECT budget % 3, sum((SELECT count(*) FROM visit v WHERE v.person = p.id)) FROM person p GROUP BY 1 ORDER BY 1;
SELECT count(*), sum(c) FROM (SELECT (SELECT count(*) FROM visit v WHERE v.person = q.id) AS c
  FROM person p LEFT JOIN person q ON q.n = p.budget) x WHERE c < 142;
SELECT count(*), count(name), max(name) FROM (SELECT (SELECT coalesce(name, '?') FROM place WHERE id = v.id) AS name FROM visit v) x;

-- What is computed from the result raises no error for a key that no row asks for.
SELECT count(*) FROM (SELECT (SELECT 100 / (avg(person) - 8) FROM visit v WHERE v.person = p.id) AS c FROM person p WHERE id <> 8) x WHERE c > 9;
SELECT sum((SELECT 100 / count(*) FROM visit v WHERE v.person = p.id)) FROM person p; -- fails: division by zero

-- Keyed by the outer rows' values.
SELECT n, (SELECT count(*) FROM visit v WHERE v.person = p.id AND v.qty < p.budget) FROM person p WHERE n > 9 ORDER BY n;
SELECT count(*), sum(n) FROM person p WHERE 90 > (SELECT count(*) FILTER (WHERE qty > p.budget OR p.budget IS NULL) FROM visit v WHERE v.person = p.id);
SELECT n, (SELECT sum(100 / (person - 11) * ratio) FROM visit v WHERE v.person = p.id) FROM person p WHERE id <> 11 ORDER BY n;
SELECT n, (SELECT sum(100 / (person - 11)) FROM visit v WHERE v.person = p.id) FROM person p ORDER BY n; -- fails: division by zero
SELECT count(*), sum(n) FROM person p WHERE (SELECT sum(100 / (person - 11)) FROM visit v WHERE v.person = p.id) > 500 AND id <> 11;
WITH shares AS (SELECT share + 1 AS share
  FROM (SELECT (SELECT sum(100 / (person - 11)) FROM visit v WHERE v.person = p.id) AS share FROM person p WHERE id <> 11) x)
SELECT sum(share) FROM shares;
SELECT n, (SELECT sum(qty * 2) FROM visit v WHERE v.person = p.id) AS twice FROM person p ORDER BY twice, n LIMIT 5;
WITH few AS (SELECT * FROM person WHERE n > 5), stored AS MATERIALIZED (SELECT * FROM visit)
SELECT sum((SELECT count(*) FROM stored v WHERE v.code = p.code AND v.qty > p.budget)) FROM few p;
-- runs: ColumnarLoopJoin
SELECT d, coalesce((SELECT sum(price) FROM visit WHERE at >= d AND at < d + interval '1 day'), 0)
FROM generate_series(timestamp '2023-12-30', '2024-04-15', '1 day') d ORDER BY d;
SELECT count(*), sum(n) FROM person p WHERE (SELECT count(*) FROM visit WHERE id BETWEEN p.budget AND p.n) > 20;

-- LATERAL.
SELECT d, x.* FROM generate_series(timestamp '2023-12-30', '2024-04-15', '2 days') d
LEFT JOIN LATERAL (SELECT count(*), avg(qty) FROM visit WHERE at >= d AND at < d + interval '1 hour') x ON true ORDER BY d;
-- runs: ColumnarHashJoin
SELECT count(*), sum(x.c), sum(y.s), count(q.n) FROM person p JOIN LATERAL (SELECT count(*) AS c FROM visit WHERE person = p.id) x ON c < 142
LEFT JOIN LATERAL (SELECT sum(qty) AS s FROM visit WHERE code = p.code) y ON s > 2200 LEFT JOIN person q ON q.n = x.c;

-- Two in one condition, and the first rows in an order. The planner expects far more outer rows than there are.
SET columnar.enable_probe = off;
SET enable_memoize = off;
SELECT count(*) FROM visit p WHERE id % 170 < 1 AND (SELECT min(id) FROM visit v WHERE v.person = p.person) < (SELECT min(id) FROM visit v WHERE v.code = p.code);
SELECT sum((SELECT id + v.qty FROM visit w WHERE w.person = v.person ORDER BY qty DESC, id LIMIT 1)) FROM visit v WHERE id % 170 < 1;
SELECT sum((SELECT id FROM visit w WHERE w.person = v.person AND w.at < v.at ORDER BY qty DESC, id LIMIT 1)) FROM visit v WHERE id % 170 < 1;
WITH stored AS MATERIALIZED (SELECT * FROM visit)
SELECT count(*), count(x.id), sum(x.id * v.id), sum(x.price) FROM visit v
LEFT JOIN LATERAL (SELECT id, price FROM stored WHERE person = v.person ORDER BY qty DESC NULLS LAST, id LIMIT 3) x ON x.id > 100
WHERE v.id % 170 < 1;
SELECT (SELECT id FROM visit v WHERE v.person = p.id ORDER BY id LIMIT 2) FROM person p; -- fails: more than one row
RESET columnar.enable_probe;

-- The outer rows depend on a query further out, or on an item outside the join.
-- runs: ColumnarScan
SELECT n, (SELECT sum((SELECT count(*) FROM person q WHERE q.budget < v.qty)) FROM visit v WHERE v.person = p.id)
FROM person p WHERE n < 4 ORDER BY n;
SELECT n, (SELECT sum((SELECT count(*) FROM person q WHERE q.budget < v.qty)) FROM (SELECT qty FROM visit WHERE person = p.id) v)
FROM person p WHERE n < 4 ORDER BY n;
SELECT (SELECT sum((SELECT count(*) FROM person q WHERE q.id = v.person AND v.qty < max(p.n))) FROM visit v) FROM person p WHERE n < 9;
SELECT sum(y.c) FROM visit v, LATERAL (SELECT v.qty) x JOIN LATERAL (SELECT count(*) AS c FROM person WHERE budget < x.qty) y ON true;

-- A NULL passes ALL over an empty array. A domain's equal values may differ. A key may be deferred.
CREATE DOMAIN padded AS bpchar;
CREATE TABLE tag AS SELECT g % 3 AS kind, ('a' || repeat(' ', g % 4))::padded AS label,
  CASE WHEN g % 2 = 0 THEN '{}' ELSE ARRAY[g % 5] END AS amounts FROM generate_series(1, 600) g;
CREATE TABLE seat (id int PRIMARY KEY DEFERRABLE INITIALLY DEFERRED, name text) USING heap;
ANALYZE tag;
SELECT sum((SELECT count(*) FROM tag WHERE kind = v.person AND v.qty <> ALL (amounts))) FROM visit v;
SELECT sum((SELECT max(octet_length(t.label) + u.kind) FROM tag u WHERE u.kind = t.kind)) FROM tag t;
BEGIN;
INSERT INTO seat SELECT g / 2, 's' FROM generate_series(1, 2000) g;
SELECT count((SELECT name FROM seat WHERE id = v.id)) FROM visit v; -- fails: more than one row
ROLLBACK;

-- These must stay: equal values that differ, rows that are not all read, a key that is not unique.
-- runs: ColumnarProbe
SELECT n, (SELECT max(qty * p.scaled) FROM visit v WHERE v.person = p.id) FROM person p WHERE n % 3 = 0 OR n > 80 ORDER BY n;
SELECT n, CASE WHEN id <> 11 THEN (SELECT sum(100 / (person - 11)) FROM visit v WHERE v.person = p.id) END FROM person p ORDER BY n;
SELECT (SELECT sum(100 / (person - 11)) FROM visit v WHERE v.person = p.id) FROM person p ORDER BY n LIMIT 5;
SELECT sum(CASE WHEN id <> 11 THEN share END) FROM (SELECT id, (SELECT sum(100 / (person - 11)) FROM visit v WHERE v.person = p.id) AS share FROM person p) x;
SELECT sum(share) FROM (SELECT id, (SELECT sum(100 / (person - 11)) FROM visit v WHERE v.person = p.id) AS share FROM person p) x WHERE id <> 11;
SELECT count(*) FROM person p WHERE id = 11 OR (SELECT sum(100 / (person - 11)) FROM visit v WHERE v.person = p.id) > 500;
SELECT (SELECT id FROM visit v WHERE v.person = p.id) FROM person p; -- fails: more than one row
