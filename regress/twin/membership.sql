-- IN, NOT IN and EXISTS as joins.
CREATE TABLE o (id int NOT NULL, a int, b text, c numeric(6, 1), d bigint NOT NULL);
CREATE TABLE s (id bigint NOT NULL, a smallint, b varchar(9), c numeric(7, 2), d int NOT NULL);
INSERT INTO o SELECT i, nullif(i % 47, 5), nullif('b' || i % 31, 'b7'), nullif(i % 11, 3), i % 13
FROM generate_series(1, 20000) i;
INSERT INTO s SELECT 3 * i, nullif(i % 41, 40), nullif('b' || i % 29, 'b28'), nullif(i % 7, 6), i % 9
FROM generate_series(1, 12000) i;
ANALYZE o, s;

-- Every pattern of NULLs, on either side. The lists are short, but look too long to be hashed.
-- runs: ColumnarHashJoin
SET work_mem = '64kB';
SET hash_mem_multiplier = 1;
SELECT format(query, keys, rows)
FROM unnest('{a,d,"a, b","d, c","a, b, c","d, a, b"}'::text[]) keys,
     unnest('{< 0,< 20,< 125,> 35900}'::text[]) rows,
     (VALUES ($$SELECT (%s) IN (SELECT %1$s FROM s WHERE coalesce(id, 0) %s), count(*), sum(id)
                FROM o WHERE id < 1500 GROUP BY 1 ORDER BY 1$$),
             ($$SELECT count(*), sum(id) FROM o
                WHERE id < 1500 AND (%s) NOT IN (SELECT %1$s FROM s WHERE coalesce(id, 0) %s)$$)) q(query) \gexec
SELECT count(*) FROM o WHERE id < 200 AND id NOT IN (SELECT id FROM s EXCEPT SELECT id FROM o WHERE a = 1);
WITH t AS (SELECT id, a FROM s WHERE a < 19) SELECT count(*) FROM o WHERE id < 200 AND (id, a) NOT IN (SELECT * FROM t);
RESET work_mem;
RESET hash_mem_multiplier;

SELECT count(*), sum(id) FROM o WHERE id NOT IN (SELECT id FROM s);
SELECT count(*), sum(id) FROM o WHERE id < 4000 AND (id, a) NOT IN (SELECT id, a FROM s);
SELECT (id, a, b) IN (SELECT id, a, b FROM s), count(*), sum(id) FROM o WHERE id < 2000 GROUP BY 1 ORDER BY 1;
SELECT count(*), sum(id) FROM o WHERE a = 1 OR id IN (SELECT id FROM s) OR (a, c) IN (SELECT d, c FROM s);
SELECT count(*), sum(id) FROM o WHERE id < 300 AND a <> ALL (SELECT a FROM s WHERE a < 20);
SELECT id, id IN (SELECT id FROM s), a NOT IN (SELECT a FROM s) FROM o ORDER BY c, b, id LIMIT 9 OFFSET 14000;
SELECT count(*) FILTER (WHERE id IN (SELECT id FROM s)), sum(CASE WHEN b NOT IN (SELECT b FROM s) THEN 1 ELSE d END) FROM o;
SELECT count(*) FROM o WHERE d = 1 OR id IN (SELECT id FROM s GROUP BY id HAVING max(a) > 7 ORDER BY 1);
SELECT count(*) FROM o WHERE a NOT IN (SELECT s.a FROM s JOIN o USING (id) WHERE s.a < 9);
SELECT count(*) FROM o WHERE id NOT IN (SELECT id FROM s WHERE id NOT IN (SELECT id FROM o WHERE d = 2));
SELECT count(*) FROM o FULL JOIN s USING (id) WHERE o.d NOT IN (SELECT d FROM s) OR id IN (SELECT id FROM o WHERE a = 2);
SELECT count(*) FROM o, s WHERE o.id = s.id AND (o.a = 1 OR (o.b, s.d) IN (SELECT b, d FROM s WHERE id < 900));

SELECT count(CASE WHEN a = 1 OR (a, b) IN (SELECT a, b FROM s) THEN 1 END),
       count(*) FILTER (WHERE d = 1 OR NOT (id IN (SELECT id FROM s) AND a IN (SELECT a FROM s))) FROM o;

-- Correlated by equalities.
SELECT count(*), sum(id) FROM o
WHERE EXISTS (SELECT 1 / 0 FROM s WHERE s.id = o.id AND a > 3 LIMIT 1) OR NOT EXISTS (SELECT FROM s WHERE o.a = a AND b = o.b);
SELECT e, count(*) FROM (SELECT EXISTS (SELECT FROM s WHERE s.id = o.id) e FROM o) x GROUP BY 1 ORDER BY 1;
SELECT a IN (SELECT a FROM s WHERE s.id = o.id ORDER BY b), count(*) FROM o WHERE id < 400 GROUP BY 1 ORDER BY 1;
SELECT count(*) FROM o WHERE id < 400 AND d IN (SELECT a FROM s WHERE s.c = o.c AND id < 50);
SELECT count(*) FROM o WHERE id < 400 AND (a, b) NOT IN (SELECT a, b FROM s WHERE s.c = o.c AND id < 900);

-- Rescans, parameters and little memory.
SELECT g, (SELECT count(*) FROM o WHERE a NOT IN (SELECT a FROM s WHERE id < 50 * g) OR id IN (SELECT id FROM s WHERE d = g))
FROM generate_series(0, 3) g;
PREPARE absent(int) AS SELECT count(*) FROM o WHERE id < 4000 AND (id, a) NOT IN (SELECT id, a FROM s WHERE d > $1);
SET plan_cache_mode = force_generic_plan;
EXECUTE absent(3);
EXECUTE absent(9);
SET work_mem = '64kB';
SELECT count(*) FROM o WHERE id < 200 AND (id, b) NOT IN (SELECT id, b FROM s);
RESET work_mem;

-- A condition is tested only on the rows that core tests it on.
SELECT count(*) FROM o WHERE (id IN (SELECT id FROM s WHERE a > 99) AND 1 / d = 1) OR a = 1;
-- runs: any plan
SELECT count(*) FROM o WHERE d >= 0 OR id IN (SELECT 1 / d FROM s);
SELECT count(*) FROM o WHERE (id IS NULL OR d IN (SELECT d FROM s WHERE d > 0)) AND 9 / d > 1;
SELECT count(*) FROM o WHERE d NOT IN (SELECT d FROM s WHERE d < 5) AND 9 / d > 0;
SELECT count(*) FROM o WHERE d = 0 OR 9 / d IN (SELECT d FROM s);
SELECT count(*) FROM (SELECT d, 9 / d x FROM o) q WHERE d = 0 OR x IN (SELECT d FROM s);
WITH q AS (SELECT d, 9 / d x FROM o) SELECT count(*) FROM q WHERE d = 0 OR x IN (SELECT d FROM s);
SELECT count(*) FROM o JOIN s USING (id) WHERE o.d NOT IN (SELECT d FROM s) AND s.id / o.d > 9;
SELECT count(*) FROM o WHERE id NOT IN (SELECT 1 / d FROM s); -- fails: division by zero
SELECT d, count(*), d IN (SELECT d FROM s) FROM o GROUP BY 1 HAVING count(*) NOT IN (SELECT id FROM s) ORDER BY 1;

-- A plan relies on NOT NULL only for as long as it holds.
PREPARE other AS SELECT count(*) FROM o WHERE id NOT IN (SELECT id FROM s);
EXECUTE other;
ALTER TABLE s ALTER id DROP NOT NULL;
INSERT INTO s (d) VALUES (0);
EXECUTE other;
SET ROLE pg_monitor;
EXECUTE other; -- fails: permission denied
