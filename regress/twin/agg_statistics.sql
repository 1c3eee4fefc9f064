-- Regressions, and the digits and scales of variances over many small groups.
CREATE TABLE point (id int, g int, x float8, y float8, n int, big int8, price numeric(12, 3), tiny numeric(18, 15));
INSERT INTO point SELECT i, i % 5, nullif(i % 101, 7), nullif(i % 101 * (i % 5) + i % 13, 3), hashint4(i) % (10 ^ (i / 3 % 10))::int, hashint4(i)::int8 * (i / 3 % 7) ^ 9,
  hashint4(i) % (10 ^ (i / 3 % 9))::int / 1000.0, hashint4(i) % (10 ^ (i / 3 % 9))::int / 1e15 FROM generate_series(1, 30000) i;
ANALYZE point;
-- runs: ColumnarAgg, ColumnarScan
SELECT sum(hashtext(s::text)) FROM (SELECT variance(n), var_pop(n), stddev(n), stddev_pop(n), stddev(big), variance(price), stddev(price), stddev_pop(tiny), var_pop(tiny) FROM point GROUP BY id / 3) s;
SELECT g, sum(n), avg(n), stddev(n), count(n), stddev(g), avg(price), variance(price), sum(big), stddev(big), stddev(price * (1 - tiny) * n) FROM point GROUP BY g ORDER BY g;
SET extra_float_digits = -6;
SELECT g, corr(y, x), covar_pop(y, x), covar_samp(y, x), regr_count(y, x), regr_avgx(y, x), regr_avgy(y, x), regr_sxx(y, x), regr_syy(y, x), regr_sxy(y, x),
  regr_slope(y, x), regr_intercept(y, x), regr_r2(y, x), corr(x, 1), regr_count(DISTINCT y, x) FROM point GROUP BY g ORDER BY g;
SELECT g, corr(y, x), regr_count(y, x) FROM point GROUP BY ROLLUP (g) ORDER BY g;
SELECT corr(y, x), regr_count(y, x), covar_samp(y, x) FILTER (WHERE id = 1), covar_pop(y, x) FILTER (WHERE id = 1) FROM point WHERE id % 7 < 2;
SELECT corr(y, x), regr_count(y, x) FROM point WHERE x + y < 0;
SELECT v, at, regr_sxx(y, z), regr_syy(y, z), regr_sxy(y, z), regr_avgx(y, z)
  FROM (SELECT v, at, y, CASE WHEN id = at THEN v ELSE x END z FROM point, unnest('{NaN,Infinity,-Infinity}'::float8[]) v, unnest('{1,9}'::int[]) at) s GROUP BY 1, 2 ORDER BY 1, 2;
SELECT corr(y, x * 1e200) FROM point; -- fails: overflow
SELECT regr_count(y, x * 1e200) FROM point;
