-- Every aggregate kernel gives heap's values, types, scales and errors, with and without groups.
\set VERBOSITY terse
CREATE TABLE m (id int, g int, s int2, i int4, b int8, n numeric(12, 2), v numeric, r float4,
  f float8, t text, c char(4), d date, ts timestamptz, span interval, cash money, flag bool, o oid);
INSERT INTO m SELECT k, k % 5, nullif(k % 700 - 300, 7), k * 7919 % 100003 - 50000,
  (k % 2 * 2 - 1) * (9223372036854775807 - k), CASE WHEN k % 5 <> 4 THEN k * 31 % 9973 / 100.0 END,
  round(k / 7.0, k % 6), k % 64 / 4.0, k % 1000 / 8.0 - 20, 'w' || k * 13 % 997, chr(97 + k % 9),
  date '2020-01-01' + k % 900, timestamptz '2020-01-01 0:00+0' + k * interval '1 min',
  k % 50 * interval '1 hour', (k % 90)::money, nullif(k % 7, 3) > 0, 4294967295 - k % 3 * 2000000000::int8
FROM generate_series(1, 30000) k;
DELETE FROM m WHERE id BETWEEN 12000 AND 12100;
INSERT INTO m (id, g) VALUES (30001, 8);
INSERT INTO m (id, g, s, i, b, n, v, r, f) VALUES (30002, 9, 1, 1, 1, 1, 1, 1, 1);
ANALYZE m;

-- runs: ColumnarAgg, ColumnarScan
SELECT count(*), count(1), count(s), count(n), sum(s), sum(i), sum(b), sum(n), avg(s), avg(i), avg(b), avg(n) FROM m;
SELECT min(s), max(s), min(b), max(b), min(n), max(n), min(r), max(f), min(d), max(ts), bool_and(flag), bool_or(flag) FROM m;
SELECT sum(v), avg(v), min(v), max(v), min(t), max(t), min(c), min(o), max(o), sum(span), sum(cash), bit_xor(i) FROM m;
SELECT g, count(*), count(n), sum(s), sum(i), sum(b), sum(n), sum(v), sum(r), sum(f), sum(b::numeric * b) FROM m GROUP BY g ORDER BY g;
SELECT g, avg(s), avg(i), avg(b), avg(n), avg(v), avg(r), avg(f), avg(span), avg(n * n * n) FROM m GROUP BY g ORDER BY g;
SELECT g, min(i), max(b), min(n), max(v), max(r), min(f), min(t), max(c), max(d), every(flag), max(ARRAY[s, i]) FROM m GROUP BY g ORDER BY g;
SELECT g, variance(s), var_pop(i), stddev(b), stddev_pop(n), var_samp(v), stddev(v / 1e30), stddev(g) FROM m GROUP BY g ORDER BY g;
SELECT g, variance(r)::numeric(12, 6), stddev_pop(f)::numeric(12, 6), var_pop(f)::numeric(12, 6) FROM m GROUP BY g ORDER BY g;
SELECT count(*), sum(n), avg(i), min(t), stddev(f), max(v), bool_or(flag) FROM m WHERE id < 0;
SELECT g, count(*) FILTER (WHERE flag), sum(n) FILTER (WHERE i > 0), count(n) FILTER (WHERE i > 0), sum(n),
  sum(100 / s) FILTER (WHERE s <> 0), min(t) FILTER (WHERE id < 0) FROM m GROUP BY g ORDER BY g;

SELECT g, sum(CASE WHEN flag THEN n ELSE 0 END), avg(coalesce(n, 1)), sum(CASE WHEN id < 0 THEN n ELSE 0.0 END),
  sum(CASE WHEN g < 2 THEN 0.000 WHEN flag THEN i END) FROM m GROUP BY g ORDER BY g;

-- The scale of an average depends on the leading digits of its sum and count.
SELECT md5(string_agg(x::text, '' ORDER BY k)) FROM (
  SELECT i % 4000 AS k, avg(s), avg(i), avg(n), avg(v), avg(n * 0.00001), avg(i::int8 * i * s), stddev(n), variance(i)
  FROM m GROUP BY 1) x;

-- Sums leave 128 bits, and meet values that never fitted.
CREATE TABLE big (g int, v numeric);
INSERT INTO big SELECT k % 6, CASE k % 6 WHEN 0 THEN 9e37 WHEN 1 THEN 1e-45 * k WHEN 2 THEN 1e60 + k ELSE k END
FROM generate_series(1, 6000) k;
INSERT INTO big VALUES (0, 0.001), (3, 'NaN'), (4, 'Infinity'), (5, 'Infinity'), (5, '-Infinity'), (6, 0.000), (6, 0);
SELECT g, sum(v), avg(v), min(v) + 0.000, max(v) + 0.000, variance(v), stddev_pop(v) FROM big GROUP BY g ORDER BY g;
SELECT sum(v), max(v) FROM big WHERE g < 3;

CREATE TABLE odd (g int, f float8, r float4);
INSERT INTO odd VALUES (1, '-0', '-0'), (2, 'NaN', 'NaN'), (2, 1, 1), (3, 'Infinity', 'Infinity'), (3, 2, 2),
  (4, 'Infinity', 1), (4, '-Infinity', -1), (5, 1e308, 3e38), (5, 1e308, 3e38), (6, 1e200, 0), (6, -1e200, 0);
SELECT g, sum(f), sum(r), avg(f), avg(r), min(f), max(f), max(r), var_pop(f) FROM odd WHERE g < 5 GROUP BY g ORDER BY g;
SELECT sum(f) FROM odd WHERE g = 5; -- fails: value out of range: overflow
SELECT sum(r) FROM odd WHERE g = 5; -- fails: value out of range: overflow
SELECT avg(f) FROM odd WHERE g = 6; -- fails: value out of range: overflow

-- Aggregates without a kernel.
CREATE AGGREGATE product(numeric) (sfunc = numeric_mul, stype = numeric, initcond = 1);
CREATE AGGREGATE gather(anycompatible) (sfunc = array_append, stype = anycompatiblearray, initcond = '{}');
CREATE FUNCTION longer(text, text) RETURNS text STRICT LANGUAGE sql
  RETURN CASE WHEN $2 = 'w13' THEN NULL ELSE greatest($1, $2) END;
CREATE AGGREGATE longest(text) (sfunc = longer, stype = text, finalfunc = upper);
SET enable_sort = off; -- a sort by group would shuffle each group's rows
SELECT g, product(n), gather(s), longest(t), string_agg(t, c), json_agg(d), array_agg(n), sum(n)
FROM (SELECT * FROM m WHERE id < 12 OR id > 30000 ORDER BY id) x GROUP BY g ORDER BY g + 0;
RESET enable_sort;
SELECT product(n), gather(s), longest(t), array_agg(i) FROM m WHERE id < 0;
SELECT g, corr(f, i)::numeric(9, 6), range_intersect_agg(int4range(-id, id)), avg(n), avg(i), count(*), max(t) FROM m GROUP BY g ORDER BY g;
SELECT covar_pop(f, g)::numeric(9, 6), sum(b), range_intersect_agg(int4range(-id, id)) FROM m;
-- The squares overflow, but the variance does not.
CREATE TABLE vast AS SELECT 9e131071 + i AS x FROM generate_series(1, 5) i;
SELECT variance(x) FROM vast;
