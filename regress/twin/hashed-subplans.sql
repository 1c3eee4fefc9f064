-- IN and EXISTS that stay subplans, searched on vectors.
SET columnar.enable_membership_joins = off;
CREATE TABLE o (id int, a int, b text, c numeric(6, 1), f float8, j jsonb);
CREATE TABLE s (id bigint, a smallint, b varchar(9), c numeric(7, 2), f float4, j jsonb);
INSERT INTO o SELECT i, nullif(i % 47 + i % 2 * 65536, 6), nullif('b' || i % 31, 'b7'), nullif(i % 11, 3), i % 5,
    to_jsonb(nullif(i % 13, 1)) FROM generate_series(1, 9000) i;
INSERT INTO s SELECT i, nullif(i % 41, 40), nullif('b' || i % 29, 'b28'), nullif(i % 7, 6), i % 3,
    to_jsonb(nullif(i % 9, 8)) FROM generate_series(1, 3000) i;
ANALYZE o, s;

-- Every pattern of NULLs, on either side.
SELECT format(query, keys, rows)
FROM unnest('{j,"a, b","c, j","a, b, c, j","f, a"}'::text[]) keys,
     unnest('{< 0,< 6,< 45,= 28}'::text[]) rows,
     (VALUES ('SELECT (%s) IN (SELECT %1$s FROM s WHERE id %s), count(*), sum(id) FROM o GROUP BY 1 ORDER BY 1'),
             ('SELECT count(*), sum(id) FROM o WHERE id = 1 OR (%s) IN (SELECT %1$s FROM s WHERE id %s)')) q(query) \gexec
SELECT count(*), sum(id) FROM o WHERE (id, b) NOT IN (SELECT id, b FROM s);
SELECT count(*) FROM o WHERE a = 2 OR EXISTS (SELECT FROM s WHERE s.a = o.a AND s.b = o.b);

-- A subplan in the select list, read whole, in part, and with changing parameters.
SELECT count(x), count(y), sum(id) FILTER (WHERE x) FROM
    (SELECT id, (a, b) IN (SELECT a, b FROM s WHERE id < 20) x,
            CASE WHEN id % 900 = 0 THEN (SELECT max(b) FROM s WHERE s.a = o.a) END y FROM o OFFSET 0) q
    WHERE id > 0;
SELECT id FROM (SELECT id, 9 / (id - 5) IN (SELECT a FROM s) FROM o WHERE id < 5 OFFSET 0) q ORDER BY 1 LIMIT 2;
SELECT g, (SELECT count(*) FILTER (WHERE (a, c) IN (SELECT a, c FROM s WHERE id < 9 * g)) FROM o)
FROM generate_series(0, 3) g;
SELECT g, (SELECT count(*) FILTER (WHERE x) FROM (SELECT (a, c) IN (SELECT a, c FROM s WHERE id < 9 * g) x FROM o OFFSET 0) q)
FROM generate_series(0, 3) g;

-- The compared values are not computed if the subquery is empty.
SELECT count(*) FROM o WHERE (1 / (id - 8000), a) NOT IN (SELECT id, a FROM s WHERE id < 0);
SELECT count(*) FROM o WHERE (1 / (id - 8000), a) NOT IN (SELECT id, a FROM s WHERE id < 9); -- fails: division by zero
