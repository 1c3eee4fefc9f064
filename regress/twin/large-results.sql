-- A batch whose results are large is evaluated in slices, and a very deep expression row by row.
\set VERBOSITY terse
CREATE TABLE t AS
SELECT g AS id, nullif(md5(g::text), md5('9')) AS s, nullif('tag' || g % 700, 'tag5') AS tag,
       CASE WHEN g % 500 < 200 THEN 2 ELSE 600 END AS n
FROM generate_series(1, 3000) g;
ANALYZE t;

SELECT count(*), sum(id) FROM t WHERE repeat(s, n) LIKE '%a' AND id % 3 > 0;
SELECT count(*) FROM t WHERE length(coalesce(repeat(s, n), (1 / (id / 9 % 9 = 1)::int)::text)) > 100;
SELECT count(*), sum(length(a) + length(b) + id) FROM (SELECT id, repeat(s, n) AS a, s || repeat(tag, n) AS b FROM t OFFSET 0) x;
SELECT id, md5(a) FROM (SELECT id, repeat(s, n) AS a FROM t ORDER BY 2 DESC NULLS LAST LIMIT 3) x ORDER BY 1;
-- runs: ColumnarAgg
SELECT sum(length(repeat(s, n))), md5(max(repeat(s, n))), count(DISTINCT repeat(s, n)), count(*) FILTER (WHERE repeat(s, n) > 'a'),
       sum(CASE WHEN id % 2 = 0 THEN length(repeat(s, n))::numeric ELSE 0.5 END)
FROM t;
SELECT id % 3, sum(length(substr(repeat(s, n), 5))), count(DISTINCT repeat(s, n)), md5(string_agg(left(repeat(s, n), 0), repeat('', n)))
FROM t GROUP BY 1 ORDER BY 1;
SELECT count(*), max(c) FROM (SELECT repeat(tag, 12000), count(*) AS c FROM t GROUP BY 1) x;
SELECT sum(length(repeat(tag, 3000))), sum(length(repeat(s, n) || lower(tag))) FROM t;
SELECT count(*), sum(length(a)) FROM (SELECT string_agg(repeat(s, n), '') AS a FROM t GROUP BY id % 400) x;
SELECT sum(length(a)) FROM (SELECT left(replace(repeat(s, n), 'a', 'bb'), id % 20) AS a FROM t OFFSET 0) x;
SET enable_mergejoin = off;
-- runs: ColumnarHashJoin
SELECT count(*), sum(a.id) FROM t a JOIN t b ON repeat(a.s, a.n) = repeat(b.s, 600);

-- runs: ColumnarAgg
SELECT format('SELECT sum(%s) FROM t', string_agg(format('CASE WHEN id %% 7 = %s THEN 1 ELSE 0 END', i), ' + '))
FROM (VALUES (150), (1500)) v(terms), generate_series(1, terms) i GROUP BY terms ORDER BY terms \gexec
SELECT format('SELECT count(*) FROM t WHERE %s id = 1 %s', repeat('(id > 2000 OR (n > 5 AND ', levels), repeat('))', levels))
FROM unnest(ARRAY[95, 400]) levels \gexec
