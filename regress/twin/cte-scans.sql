-- CTEs that are stored and read as batches.
CREATE TABLE sale (id int, shop int, amount numeric(8, 2), note text, tag text);
INSERT INTO sale
SELECT i, nullif(i % 40, 39), i % 977 / 4.0, nullif('note ' || i, 'note 7'), 'tag ' || i % 9
FROM generate_series(1, 50000) i;
ANALYZE sale;

-- Each reader may compute a CTE for itself.
-- runs: ColumnarHashJoin
WITH t AS (SELECT * FROM sale) SELECT count(*), max(a.note), sum(b.amount) FROM t a JOIN t b USING (id);
WITH t AS (SELECT a.id, b.shop FROM sale a JOIN sale b USING (id) WHERE a.shop > 0)
SELECT count(*) FROM t a JOIN t b USING (id) WHERE 9 / a.shop > 1 AND id IN (SELECT id FROM t WHERE id < 99);
SET columnar.enable_cte_inlining = off;

-- runs: ColumnarCteScan
WITH t AS (SELECT shop, sum(amount) total FROM sale GROUP BY 1)
SELECT * FROM t WHERE total = (SELECT max(total) FROM t) ORDER BY 1;
WITH t AS (SELECT * FROM sale)
SELECT a.tag, count(*), sum(b.amount), max(b.note) FROM t a JOIN t b ON a.id = b.id + 1 GROUP BY 1 ORDER BY 1;
WITH t AS (SELECT id, tag FROM sale), u AS (SELECT tag, count(*) n FROM t GROUP BY 1)
SELECT count(*), sum(n), (SELECT min(n) FROM u) FROM sale JOIN t USING (id) JOIN u ON u.tag = t.tag;
WITH t AS MATERIALIZED (SELECT shop FROM sale WHERE id < 20 ORDER BY amount)
SELECT count(*) FROM sale WHERE shop IN (SELECT shop FROM t) OR id = 30;
WITH t AS (SELECT * FROM sale WHERE id < 0) SELECT count(*) FROM sale LEFT JOIN t USING (id), t u;
WITH t AS (SELECT id, note FROM sale)
SELECT count(*), max(note) FROM (SELECT * FROM t UNION ALL SELECT * FROM t WHERE id > 9) s;
WITH t AS (SELECT id, tag FROM sale) SELECT tag FROM t EXCEPT SELECT tag FROM t WHERE id < 5 ORDER BY 1;
WITH t AS MATERIALIZED (SELECT id, repeat(note, 30000) big FROM sale WHERE id < 40)
SELECT count(*), sum(length(big)) FROM t;

-- Only the rows and columns that some reader wants are computed.
WITH t AS (SELECT shop, tag, sum(amount) s, max(note) FROM sale GROUP BY 1, 2 UNION ALL SELECT 1, 'x', 0, '')
SELECT a.tag, a.s, b.s FROM t a JOIN t b USING (tag) WHERE a.shop = 1 AND b.shop IN (2, 3) AND b.s > 9 ORDER BY 1, 2, 3;
WITH t AS (SELECT * FROM sale)
SELECT count(*), count(b.id) FROM t a LEFT JOIN t b ON a.id = b.id + 1 WHERE a.shop = 1 AND b.shop IS NULL;
WITH t AS (SELECT * FROM sale)
SELECT count(*), (SELECT max(amount) FROM t WHERE shop = 2) FROM t a FULL JOIN t b USING (id) WHERE a.shop = 1 AND id > 9;
WITH t AS (SELECT * FROM sale)
SELECT (SELECT max(note) FROM t WHERE shop = 2 AND tag < a.tag) FROM t a WHERE shop = 1 AND id < 90 ORDER BY 1;
WITH t AS (SELECT id, shop, rank() OVER (ORDER BY id) r FROM sale ORDER BY id LIMIT 90)
SELECT a.r, b.r FROM t a, t b WHERE a.shop = 1 AND b.shop = 2 ORDER BY 1, 2;
WITH t AS (SELECT DISTINCT shop, tag FROM sale) SELECT (SELECT count(*) FROM t), count(*) FROM t;
WITH t AS (SELECT 9 / shop x FROM sale WHERE shop::text || '' <> '0') SELECT count(*) FROM t a, t b WHERE a.x = 9 AND b.x = 99;
WITH t AS (SELECT id, 9 / shop FROM sale) SELECT count(*) FROM t JOIN t u USING (id); -- fails: division by zero
DO $$ BEGIN
  CREATE COLLATION any_case (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
EXCEPTION WHEN feature_not_supported THEN CREATE COLLATION any_case FROM "POSIX";
END $$;
CREATE TABLE word (w text COLLATE any_case);
INSERT INTO word VALUES ('a'), ('A');
WITH t AS (SELECT w, count(*) n FROM word GROUP BY 1)
SELECT (SELECT n FROM t WHERE w = 'a' COLLATE "C"), (SELECT n FROM t WHERE w = 'a' COLLATE "C");

-- Rescans and outer references.
SET columnar.enable_decorrelation = off;
WITH t AS (SELECT id, shop, note FROM sale WHERE id < 1200)
SELECT sum(length((SELECT note FROM t u WHERE u.shop = t.shop AND u.id > t.id ORDER BY id LIMIT 1)))
FROM t; -- runs: ColumnarProbe, ColumnarCteScan
RESET columnar.enable_decorrelation;
WITH t AS MATERIALIZED (SELECT * FROM sale)
SELECT g, (SELECT max(note) FROM t WHERE shop = g) FROM generate_series(37, 39) g;
WITH t AS MATERIALIZED (SELECT * FROM sale)
SELECT g, sum(x) FROM generate_series(1, 2) g
    LEFT JOIN LATERAL (SELECT coalesce(shop, g) x FROM t) s ON true GROUP BY 1 ORDER BY 1;
WITH RECURSIVE t AS MATERIALIZED (SELECT id FROM sale),
    r(n) AS (SELECT 1 UNION ALL SELECT id FROM r JOIN t ON id = 20 * n)
SELECT * FROM r ORDER BY 1;
PREPARE above(int) AS WITH t AS (SELECT id FROM sale WHERE shop > $1) SELECT count(*) FROM t JOIN t u USING (id);
SET plan_cache_mode = force_generic_plan;
EXECUTE above(3);
EXECUTE above(30);

-- The CTE runs no further than it is read, and takes no condition from outside.
SET max_parallel_workers_per_gather = 0;
WITH t AS MATERIALIZED (SELECT 1 / (id - 5) x FROM sale) SELECT * FROM t LIMIT 3;
RESET max_parallel_workers_per_gather;
WITH t AS MATERIALIZED (SELECT 1 / (id - 5) x FROM sale) SELECT sum(x) FROM t; -- fails: division by zero
WITH t AS MATERIALIZED (SELECT shop FROM sale WHERE shop::text <> '0') SELECT count(*) FROM t WHERE 9 / shop > 1;

-- One scan makes the rows grow and spill while another is in the middle of them.
SET work_mem = '64kB';
SET max_parallel_workers_per_gather = 0;
WITH t AS (SELECT id, note, 100 / id x FROM sale)
SELECT count(*), max(note), sum(n) FROM
    (SELECT note, CASE WHEN id % 9000 = 5 THEN (SELECT u.id FROM t u WHERE u.id > t.id + 8000 LIMIT 1) END n
     FROM t LIMIT 45000) s;
RESET max_parallel_workers_per_gather;
WITH t AS (SELECT * FROM sale) SELECT count(*), max(a.note), sum(b.amount) FROM t a JOIN t b USING (note);
BEGIN;
DECLARE c SCROLL CURSOR FOR WITH t AS MATERIALIZED (SELECT id, note FROM sale) SELECT * FROM t;
FETCH 2 FROM c;
MOVE 30000 IN c;
FETCH BACKWARD 2 FROM c;
COMMIT;
RESET work_mem;

-- runs: any plan
WITH t AS (SELECT id FROM sale) SELECT count(*) FROM t, t u WHERE 0 <> 0 AND t.id > 9 / 0;
WITH t AS MATERIALIZED (SELECT 1 / (id - 5) x FROM sale)
SELECT count(*) FROM sale LEFT JOIN t ON x = id WHERE note LIKE '%none';
WITH t AS (SELECT id, tag FROM sale WHERE id < 3) SELECT t, u.id FROM t, t u ORDER BY 1, 2;
SELECT g, (WITH t AS (SELECT id FROM sale WHERE shop = g) SELECT count(*) FROM t JOIN t u USING (id))
FROM generate_series(38, 39) g;
WITH t AS MATERIALIZED (SELECT id FROM sale WHERE shop = 1) UPDATE sale SET amount = 0 FROM t WHERE t.id = sale.id;
SELECT sum(amount) FROM sale;
