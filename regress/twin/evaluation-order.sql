-- No error comes from work that core would not get to, and volatile functions are called for the
-- same rows and in the same order.
\set VERBOSITY terse
SET max_parallel_workers_per_gather = 0;
CREATE TABLE fact AS SELECT g AS id, g % 1000 AS k, 'order'::text AS kind FROM generate_series(1, 10000) g;
CREATE TABLE dirty AS
SELECT g AS id, CASE WHEN g % 10 = 0 THEN 'x' ELSE g::text END AS s, nullif(g % 10, 0) AS clean
FROM generate_series(1, 4000) g;
CREATE TABLE refs AS SELECT * FROM (VALUES ('order', '17'), ('user', 'abc'), ('order', '18')) v(kind, ref);
CREATE TABLE small AS SELECT g AS id, g % 10 AS k FROM generate_series(1, 100) g;
CREATE TABLE nothing (id int);
VACUUM ANALYZE fact, dirty, refs, small, nothing;

-- An empty side ends a join.
-- runs: ColumnarHashJoin
SELECT count(*) FROM fact f JOIN dirty d ON f.id = d.s::int WHERE f.k > f.id;
SELECT count(*) FROM fact f JOIN dirty d ON f.id = d.id WHERE f.k > f.id AND d.s::int > 0;
SELECT count(d.id) FROM fact f LEFT JOIN dirty d ON f.id = d.s::int WHERE f.k > f.id;
SELECT count(*) FROM fact f JOIN dirty d ON f.id = d.id WHERE f.k > f.id AND d.clean <> (SELECT id FROM small);
SELECT count(*) FROM fact f JOIN dirty d ON f.id = d.id WHERE 1 / (f.id - 500) < 5 AND d.id + 1 < d.clean;
SELECT count(*) FROM fact f JOIN dirty d ON f.id = d.s::int; -- fails: invalid input syntax
-- The keys after a NULL one are not needed.
SELECT count(*) FROM fact f JOIN dirty d ON f.k = d.clean AND f.id = d.s::int;
-- One of core's joins stops too.
UPDATE fact f SET k = 0 FROM dirty d WHERE f.id = d.id AND 1 / (f.id - 500) < 5 AND d.id < d.clean;

-- A lookup value is computed once a row gets to its condition.
-- runs: ColumnarProbe
SELECT ref, (SELECT k FROM fact f WHERE f.kind = r.kind AND f.id = r.ref::int) FROM refs r ORDER BY 1;
SELECT sum((SELECT k FROM fact f WHERE f.id > d.clean AND f.id = d.s::int)) FROM dirty d WHERE d.id < 300;
SELECT (SELECT k FROM fact f WHERE f.id = r.ref::int) FROM refs r; -- fails: invalid input syntax

-- So is an uncorrelated subquery.
-- runs: ColumnarScan
SELECT count(*) FROM fact WHERE k > id AND id = (SELECT id FROM small);
SELECT count(*) FROM fact WHERE id > 0 OR k = (SELECT id FROM small);
SELECT count(*) FROM fact WHERE id = (SELECT id FROM small); -- fails: more than one row
SELECT count(*) FROM (SELECT FROM fact WHERE k > (SELECT max(id) FROM small) LIMIT 3000) x;
-- With no row in the subquery, the other operand is not.
SELECT count(*) FROM dirty WHERE id < 0 OR s::int NOT IN (SELECT id FROM nothing);

-- A condition with a subquery shields those after it.
SELECT count(*) FROM dirty d JOIN small s ON s.id = d.s::int
WHERE d.clean <= (SELECT max(k) + 9 FROM fact f WHERE f.id = d.id AND f.k < 30);

SELECT count(*) FROM dirty d LEFT JOIN small s ON s.id = d.id AND d.s::int > 0
WHERE d.clean <= (SELECT max(k) FROM fact f WHERE f.id = d.id);
SELECT count(*) FROM dirty d, generate_series(1, d.s::int % 2)
WHERE d.clean <= (SELECT max(k) FROM fact f WHERE f.id = d.id);
-- An InitPlan in a join's condition does not run for rows past a LIMIT.
SELECT count(*) FROM (SELECT FROM fact f LEFT JOIN small s ON s.id = f.k AND (f.id < 50 OR s.k = (SELECT id FROM small)) LIMIT 20) x;

CREATE SEQUENCE counter;
CREATE TABLE calls (id int);
CREATE FUNCTION noted(i int) RETURNS bool LANGUAGE plpgsql COST 1000000 AS
$$ BEGIN INSERT INTO calls VALUES (i); RETURN true; END $$;
SELECT array_agg(nextval('counter')), array_agg(nextval('counter')), array_agg(currval('counter'))
FROM small WHERE id < 4;
SELECT sum(id * currval('counter')) FROM small WHERE nextval('counter') > 0;
SELECT sum(id * (SELECT nextval('counter') + s.k)), sum(id * (SELECT nextval('counter') - s.k)) FROM small s;
SELECT count(*) FROM small s WHERE (SELECT nextval('counter') + s.k) > 0 AND (SELECT currval('counter') + s.id) % 4 = 0;
SELECT count(*) FROM small s WHERE nextval('counter') > 0 AND s.k < (SELECT max(k) FROM fact f WHERE f.id = s.id AND f.k > 5);
SELECT count(*) FROM small s WHERE s.k <= (SELECT max(k) FROM fact f WHERE f.id = s.id AND f.k > 5) AND noted(s.id);
SELECT sum((SELECT count(*) FROM dirty d WHERE nextval('counter') > 0 AND d.id = s.id + 1)) FROM small s WHERE id < 9;
SELECT count(*) FROM small s JOIN (SELECT k, sum((SELECT nextval('counter') + f.id)) AS n FROM fact f GROUP BY k) g
ON g.k = s.id AND g.n > s.k;
SELECT currval('counter'), count(*) FROM calls;
-- runs: ColumnarHashJoin
SELECT count(*) FILTER (WHERE same) FROM (
  SELECT x.n = currval('counter') AS same
  FROM (SELECT k, nextval('counter') AS n FROM fact OFFSET 0) x JOIN small s ON s.id = x.k OFFSET 0) y;
SELECT max(currval('counter') - n)
FROM (SELECT k, nextval('counter') AS n FROM fact OFFSET 0) x JOIN small s ON s.id = x.k;
SELECT count(*) FROM small s WHERE EXISTS (SELECT FROM dirty d WHERE d.clean = s.k AND d.id + s.id > 3990);

-- An aggregate's own functions may be volatile too.
-- runs: ColumnarScan
CREATE FUNCTION lag_step(most bigint, n bigint) RETURNS bigint LANGUAGE sql AS $$ SELECT greatest(most, currval('counter') - n) $$;
CREATE FUNCTION counted(most bigint) RETURNS bigint LANGUAGE sql AS $$ SELECT nextval('counter') * 0 $$;
CREATE AGGREGATE worst_lag(bigint) (sfunc = lag_step, stype = bigint);
CREATE AGGREGATE counted_final(bigint) (sfunc = int8larger, stype = bigint, finalfunc = counted);
SELECT worst_lag(n) FROM (SELECT nextval('counter') AS n FROM dirty OFFSET 0) x;
SELECT counted_final(id) FROM dirty GROUP BY clean LIMIT 1;
SELECT currval('counter');
