-- UNION, INTERSECT and EXCEPT as groupings.
CREATE TABLE a (id int, k int, n numeric(8, 2), t text, v varchar(8), m money);
CREATE TABLE b (id bigint, k smallint, n numeric(8, 2), t text COLLATE "C", v varchar(5));
CREATE TABLE nothing (k int);
INSERT INTO a SELECT i, nullif(i % 7, 6), i % 900 / 4.0, nullif('t' || i % 500, 't3'), i % 11, i % 3
FROM generate_series(1, 20000) i;
INSERT INTO b SELECT 2 * i, nullif(i % 5 * 2, 8), i % 700 / 2.0, nullif('t' || i % 300, 't3'), i % 4
FROM generate_series(1, 12000) i;
ANALYZE a, b, nothing;

-- runs: ColumnarAgg
SELECT format('SELECT count(*), sum(hashtext(s::text)) FROM (SELECT %s FROM a %s SELECT %1$s FROM b) s',
              columns, op)
FROM unnest('{id,k,n,t,v,"k, t, n","1, NULL::int"}'::text[]) columns,
     unnest('{UNION,INTERSECT,EXCEPT,INTERSECT ALL,EXCEPT ALL}'::text[]) op \gexec
SELECT k FROM a UNION SELECT k FROM b UNION ALL SELECT 4 UNION SELECT 2.5 ORDER BY 1;
SELECT k FROM a EXCEPT SELECT k FROM b UNION ALL (SELECT k FROM b INTERSECT SELECT k FROM a) ORDER BY 1;
SELECT k, v FROM a EXCEPT ALL SELECT k, v FROM b ORDER BY 2 DESC, 1 NULLS FIRST LIMIT 4 OFFSET 2;
(SELECT id FROM a ORDER BY n, id LIMIT 9) INTERSECT SELECT id FROM b ORDER BY 1;
SELECT k FROM a EXCEPT SELECT k FROM nothing ORDER BY 1;
SELECT k FROM a INTERSECT ALL SELECT k FROM nothing;
(SELECT DISTINCT k FROM a ORDER BY 1 LIMIT 3) INTERSECT SELECT DISTINCT k FROM b
UNION ALL (SELECT DISTINCT k FROM a EXCEPT ALL SELECT DISTINCT k FROM b) ORDER BY 1;
SELECT pg_typeof(k), pg_collation_for(t) FROM (SELECT k, t FROM a UNION SELECT id, t FROM b) s LIMIT 1;
WITH c AS (SELECT k FROM a), d AS MATERIALIZED (SELECT k FROM b)
SELECT * FROM c INTERSECT SELECT * FROM d EXCEPT SELECT 2 ORDER BY 1;

SELECT count(*), sum(k) FROM (SELECT k FROM a EXCEPT ALL SELECT k FROM b) s; -- runs: ColumnarExpand
SELECT count(*), sum(g), sum(o) FROM a, generate_series(1, k) WITH ORDINALITY s(g, o); -- runs: ColumnarExpand
SELECT g, (SELECT count(*) FROM (SELECT t FROM a WHERE k = g INTERSECT ALL SELECT t FROM b WHERE k < g) s)
FROM generate_series(0, 3) g;

-- A condition is not tested on the rows that are dropped.
SELECT * FROM (SELECT k FROM a EXCEPT SELECT k FROM b) s WHERE 10 / k > 2 ORDER BY 1;
SELECT * FROM (SELECT k FROM a INTERSECT SELECT k FROM b) s WHERE 10 / (k - 1) > 2 ORDER BY 1;
SELECT 1 / k FROM a UNION SELECT k FROM b; -- fails: division by zero

-- Outer references, rescans, cursors and parameters.
SELECT g, (SELECT count(*) FROM (SELECT t FROM a WHERE k = g EXCEPT SELECT t FROM b WHERE k < g) s)
FROM generate_series(0, 3) g;
SELECT g, s.* FROM generate_series(1, 2) g,
    LATERAL (SELECT k + g FROM a INTERSECT SELECT k * g FROM b) s ORDER BY 1, 2;
SELECT count(*) FROM a WHERE id IN (SELECT id FROM b EXCEPT SELECT k FROM a);
PREPARE common(int) AS SELECT k FROM a WHERE k > $1 INTERSECT SELECT k FROM b ORDER BY 1;
SET plan_cache_mode = force_generic_plan;
EXECUTE common(0);
EXECUTE common(3);
BEGIN;
DECLARE c SCROLL CURSOR FOR SELECT k FROM a UNION SELECT k FROM b ORDER BY 1;
FETCH 3 FROM c;
FETCH BACKWARD 2 FROM c;
COMMIT;
SET work_mem = '64kB';
SELECT count(*), sum(id) FROM (SELECT id, t FROM a EXCEPT ALL SELECT id, t FROM b) s;
RESET work_mem;

-- A view keeps its permissions.
CREATE VIEW either AS SELECT k FROM a UNION SELECT k FROM b;
SELECT * FROM either WHERE k > 3 ORDER BY 1;
SET ROLE pg_monitor;
SELECT * FROM either; -- fails: permission denied
RESET ROLE;

-- runs: any plan
SELECT count(*), sum(id) FROM (SELECT id FROM a UNION ALL SELECT id FROM b) s;
SELECT count(*) FROM (SELECT a.k FROM a JOIN a o ON a.k = o.id UNION ALL SELECT 1::bigint) s WHERE 9 / k > 1;
SELECT count(*) FROM (SELECT a.k FROM a JOIN a o ON a.k = o.id UNION (SELECT 1 LIMIT 1)) s WHERE 9 / k > 1;
WITH s AS (SELECT a.k FROM a JOIN a o ON a.k = o.id UNION SELECT 1::bigint)
SELECT * FROM (SELECT 9 / k q FROM s) x WHERE q > 1 ORDER BY 1;
SELECT count(*) FROM (SELECT t FROM a UNION SELECT 'z' COLLATE "C" EXCEPT SELECT NULL COLLATE "C") s;
DO $$ BEGIN
  CREATE COLLATION any_case (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
EXCEPTION WHEN feature_not_supported THEN CREATE COLLATION any_case FROM "POSIX";
END $$;
CREATE TABLE word (w text COLLATE any_case);
INSERT INTO word VALUES ('a'), ('A');
SELECT count(*) FROM (SELECT DISTINCT w FROM word UNION SELECT 'z'::text COLLATE "C") s;
SELECT m FROM a UNION SELECT m FROM a ORDER BY 1;
SELECT FROM a INTERSECT SELECT FROM b;
WITH RECURSIVE r(k) AS (SELECT k FROM a UNION SELECT k + 1 FROM r WHERE k < 9) SELECT * FROM r ORDER BY 1;
UPDATE a SET n = 0 FROM (SELECT id FROM b EXCEPT SELECT id FROM a WHERE k = 1) s WHERE s.id = a.id;
SELECT sum(n) FROM a;
