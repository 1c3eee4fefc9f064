-- Every kind of join gives heap's rows with either side built: with NULL, repeated and skewed keys,
-- with further conditions, in memory and spilled, in one process and in several.
CREATE TABLE big (id int, dense int, sparse bigint, skewed int, label text, amount numeric(10, 2), odd numeric);
INSERT INTO big SELECT i, nullif(i % 9000, 7), (i % 7000) * 1000003::bigint, CASE WHEN i % 3 > 0 THEN 1 ELSE i END,
  CASE WHEN i % 13 > 0 THEN 'label ' || i % 6000 END, i % 1000 / 4.0, CASE WHEN i = 9000 THEN 'NaN' WHEN i < 8000 THEN i ELSE i / 8.0 END
FROM generate_series(1, 24000) i;
CREATE TABLE small (id int, dense int, sparse bigint, skewed int, label text, amount numeric(10, 2), odd numeric);
INSERT INTO small SELECT i * 5, nullif(i * 3 % 10000, 9), i * 2 * 1000003::bigint, CASE WHEN i > 3 THEN i * 3 ELSE 1 END,
  CASE WHEN i % 17 > 0 THEN 'label ' || i * 2 END, nullif(i % 300, 5), CASE WHEN i < 4000 THEN i ELSE i / 3.0 END
FROM generate_series(1, 6000) i;
DELETE FROM big WHERE id % 101 = 0;
ANALYZE big, small;

CREATE VIEW queries AS
SELECT format(shape, a, b, condition) AS query, row_number() OVER (ORDER BY s, t, c) AS n
FROM unnest(ARRAY[
  'SELECT count(*), sum(hashtext(concat(a.id, a.label, a.odd, b.id, b.label, b.amount, b.odd))) FROM %s a JOIN %s b ON %s',
  'SELECT count(b.id), sum(a.id), sum(b.odd), max(b.label), sum(a.amount) FROM %s a LEFT JOIN %s b ON %s',
  'SELECT count(*), count(a.label), sum(b.amount), sum(a.id - b.id) FROM %s a FULL JOIN %s b ON %s',
  'SELECT count(*), sum(a.id), min(a.label) FROM %s a WHERE EXISTS (SELECT FROM %s b WHERE %s)',
  'SELECT count(*), sum(a.id), sum(a.amount) FROM %s a WHERE NOT EXISTS (SELECT FROM %s b WHERE %s)'
]) WITH ORDINALITY shapes(shape, s),
(VALUES (1, 'big', 'small'), (2, 'small', 'big')) tables(t, a, b),
unnest(ARRAY[
  'a.id = b.id', 'a.dense = b.dense AND a.amount > b.amount', 'a.sparse = b.sparse', 'a.label = b.label',
  'a.skewed = b.skewed AND a.id <> b.id + 1', 'a.dense = b.id AND a.id % 3 = b.skewed % 2'
]) WITH ORDINALITY conditions(condition, c);

-- runs: ColumnarHashJoin
SELECT query FROM queries ORDER BY n \gexec
SET work_mem = '64kB';
SET hash_mem_multiplier = 1;
SELECT query FROM queries ORDER BY n \gexec

-- One key fills the memory several times over on both sides.
CREATE TABLE heavy (k int, v int);
INSERT INTO heavy SELECT CASE WHEN i % 10 > 0 THEN 1 WHEN i % 20 = 0 THEN i END, i FROM generate_series(1, 2400) i;
ANALYZE heavy;
SELECT count(*), count(a.v), count(b.v), sum(a.v) FROM heavy a FULL JOIN (SELECT * FROM heavy WHERE v % 3 > 0) b ON a.k = b.k AND a.v < b.v - 2000;
SELECT count(*), sum(v) FROM heavy a WHERE EXISTS (SELECT FROM heavy b WHERE a.k = b.k AND b.v > a.v + 1200);
SELECT count(*), sum(v) FROM heavy a WHERE NOT EXISTS (SELECT FROM heavy b WHERE a.k = b.k AND b.v < a.v - 1200);
