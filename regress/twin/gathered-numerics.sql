-- Numerics that come through a Gather are scaled again where a batch allows it.
CREATE TABLE t AS
SELECT i AS id, nullif(i % 97, 3) * 1.25 AS even, round(i / 7.0, i / 2000 + (i % 2500 = 0)::int) AS mixed,
       CASE i WHEN 1500 THEN 'NaN' WHEN 3500 THEN 1e25 WHEN 5500 THEN '-Infinity' ELSE -i END AS odd
FROM generate_series(1, 6000) i;
ANALYZE t;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SET max_parallel_workers_per_gather = 2;
-- runs: Parallel ColumnarAgg, ColumnarCteScan
WITH g AS MATERIALIZED (SELECT id, sum(even) AS even, sum(mixed) AS mixed, max(odd) AS odd FROM t GROUP BY id)
SELECT id / 1000, count(even), sum(even), sum(mixed), sum(odd), md5(string_agg(concat(even, mixed, odd), '' ORDER BY id))
FROM g GROUP BY 1 ORDER BY 1;
