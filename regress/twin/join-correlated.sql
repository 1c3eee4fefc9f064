-- Correlated subqueries give heap's rows and errors, whether they become joins or probe a hash
-- table in memory or on disk.
\set VERBOSITY terse
CREATE TABLE sale (id int, buyer int, region int8, code text, qty int, price numeric(8, 2), ratio float8);
INSERT INTO sale SELECT i, CASE WHEN i % 4 = 0 THEN 7 ELSE nullif(i % 150, 9) END, i % 6, 'c' || i % 90, i % 23, i % 700 / 7.0, i % 10
FROM generate_series(1, 12000) i;
CREATE TABLE buyer (id int, region int2, code varchar(5), budget int);
INSERT INTO buyer SELECT nullif(i * 2, 20), i % 7, 'c' || i, i % 30 FROM generate_series(1, 90) i;
INSERT INTO buyer VALUES (7, 2, NULL, 10), (7, 3, 'c7', 12);
ANALYZE sale, buyer;

CREATE VIEW joined AS SELECT * FROM unnest(ARRAY[
  'SELECT count(*), sum(id) FROM buyer b WHERE budget < (SELECT 1.5 * avg(qty) FROM sale s WHERE s.buyer = b.id)',
  'SELECT count(*), sum(id) FROM buyer b WHERE budget = (SELECT max(qty) - min(qty) FROM sale WHERE b.id = buyer AND region = b.region AND price > 3)',
  'SELECT count(*), sum(id) FROM buyer b WHERE (SELECT sum(price) FROM sale s WHERE s.code = b.code) > 300 * budget AND region > 0',
  'SELECT count(*) FROM buyer b WHERE id <> 8 AND (SELECT 1000 / (avg(buyer) - 8) FROM sale s WHERE s.buyer = b.id) > 9',
  'SELECT count(*) FROM sale x LEFT JOIN buyer b ON b.id = x.id WHERE x.id < 200 AND x.qty < (SELECT max(s.qty) FROM sale s JOIN buyer c ON c.code = s.code WHERE s.buyer = b.id)',
  'WITH t AS MATERIALIZED (SELECT * FROM sale) SELECT count(*) FROM (SELECT FROM buyer b WHERE budget < (SELECT max(qty) FROM t WHERE t.code = b.code) OFFSET 0) x',
  'SELECT count(*) FROM sale WHERE buyer IN (SELECT id FROM buyer b WHERE budget > (SELECT avg(qty) FROM sale s WHERE s.buyer = b.id))',
  'SELECT count(*), sum(s.id) FROM buyer b, generate_series(b.id, b.id + 1) g JOIN sale s ON s.buyer = g'
]) WITH ORDINALITY u(query, n);
CREATE VIEW probed AS SELECT * FROM unnest(ARRAY[
  'SELECT count(*), sum(id) FROM buyer b WHERE budget > (SELECT count(*) FROM sale s WHERE s.buyer = b.id AND qty < 3)',
  'SELECT count(*), sum(id) FROM buyer b WHERE budget > coalesce((SELECT min(qty) FROM sale s WHERE s.buyer = b.id), 5)',
  'SELECT count(*), sum(id) FROM buyer b WHERE budget > 25 OR budget < (SELECT avg(qty) FROM sale s WHERE s.buyer = b.id)',
  'SELECT count(*) FROM buyer b WHERE (SELECT sum(qty) FROM sale s WHERE s.buyer = b.id) IS NULL',
  'SELECT count(*) FROM buyer b WHERE (SELECT sum(1000 / (buyer - 11)) FROM sale s WHERE s.buyer = b.id) > 9',
  'SELECT count(*) FROM buyer b WHERE budget < (SELECT avg(qty) FROM sale s WHERE s.buyer = b.id AND s.region < b.region)',
  'WITH t AS (SELECT buyer, 1000 / (buyer - 11) AS share FROM sale) SELECT count(*) FROM buyer b WHERE (SELECT sum(share) FROM t WHERE t.buyer = b.id) > 9',
  'SELECT sum((SELECT avg(ratio)::int FROM sale s WHERE s.buyer = b.id + 1)), count((SELECT max(code) FROM sale WHERE code = b.code)) FROM buyer b',
  'SELECT count(*) FROM buyer b WHERE budget = 3 OR EXISTS (SELECT FROM sale s WHERE s.id = b.id AND s.qty > b.budget)',
  'SELECT count(*), sum(x.id), sum(x.price) FROM buyer b, LATERAL (SELECT id, price FROM sale s WHERE s.buyer = b.id AND s.region = b.region ORDER BY price, id LIMIT 3) x',
  'SELECT count(*), count(x.id) FROM buyer b LEFT JOIN LATERAL (SELECT id FROM sale s WHERE s.code = b.code AND qty > 20 OFFSET 0) x ON true',
  'SELECT sum((SELECT count(*) FROM sale s JOIN buyer c ON c.id = s.qty WHERE s.buyer = b.id)) FROM buyer b',
  'SELECT sum((SELECT sum(t.price) FROM sale s JOIN sale t ON t.id = s.id + 1 AND t.qty > s.qty WHERE s.code = b.code)) FROM buyer b',
  'SELECT sum((SELECT count(t.id) FROM buyer c LEFT JOIN sale t ON t.code = c.code WHERE c.id = b.id)) FROM buyer b'
]) WITH ORDINALITY u(query, n);
CREATE VIEW others AS SELECT * FROM unnest(ARRAY[
  'WITH t AS (SELECT buyer, region, sum(price) AS total FROM sale GROUP BY 1, 2) SELECT count(*), sum(buyer) FROM t WHERE total > (SELECT 1.02 * avg(total) FROM t u WHERE u.region = t.region)',
  'SELECT count(*) FROM buyer b WHERE budget > (SELECT count(*) FROM sale s WHERE s.id < 3000 AND s.qty NOT IN (SELECT qty FROM sale WHERE id BETWEEN b.id AND b.id + 20)) / 20'
]) WITH ORDINALITY u(query, n);

-- runs: ColumnarHashJoin
SELECT query FROM joined ORDER BY n \gexec
-- runs: ColumnarProbe
SET columnar.enable_decorrelation = off;
SELECT query FROM probed ORDER BY n \gexec
RESET columnar.enable_decorrelation;
-- runs: ColumnarScan
SELECT query FROM others ORDER BY n \gexec
SET work_mem = '64kB';
-- runs: ColumnarHashJoin
SELECT query FROM joined ORDER BY n \gexec
-- runs: ColumnarProbe
SET columnar.enable_decorrelation = off;
SELECT query FROM probed ORDER BY n \gexec
RESET columnar.enable_decorrelation;
-- runs: ColumnarScan
SELECT query FROM others ORDER BY n \gexec
-- runs: ColumnarProbe
SET enable_hashjoin = off;
SET enable_mergejoin = off;
SELECT count(*), count(s.id), sum(s.price) FROM buyer b LEFT JOIN sale s ON s.buyer = b.id AND s.qty < b.budget;
SELECT count(*) FROM buyer b WHERE NOT EXISTS (SELECT FROM sale s WHERE s.code = b.code AND s.region = b.region);
RESET ALL;
SELECT count(*) FROM buyer b WHERE (SELECT 1000 / (min(buyer) - 8) FROM sale s WHERE s.buyer = b.id) > 9; -- fails: division by zero
