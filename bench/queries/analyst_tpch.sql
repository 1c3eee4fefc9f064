-- Analysts' queries on TPC-H's tables. As in analyst_weblog.sql, each returns few rows and has one
-- right answer.

-- name: yearly_growth
SELECT n_name, ordered, sales, sales - lag(sales, 12) OVER months, sum(sales) OVER months FROM (
    SELECT n_name, date_trunc('month', o_orderdate)::date AS ordered, sum(o_totalprice) AS sales
    FROM orders JOIN customer ON c_custkey = o_custkey JOIN nation ON n_nationkey = c_nationkey
    GROUP BY 1, 2) monthly
WINDOW months AS (PARTITION BY n_name ORDER BY ordered) ORDER BY ordered DESC, n_name LIMIT 100;
-- name: reorder_gaps
SELECT nth, count(*), percentile_cont(0.5) WITHIN GROUP (ORDER BY gap) FROM (
    SELECT row_number() OVER history AS nth, o_orderdate - lag(o_orderdate) OVER history AS gap
    FROM orders WINDOW history AS (PARTITION BY o_custkey ORDER BY o_orderdate, o_orderkey)) gaps
GROUP BY nth ORDER BY nth;
-- name: customer_segments
SELECT recency, frequency, spending, count(*) FROM (
    SELECT ntile(5) OVER (ORDER BY max(o_orderdate), o_custkey) AS recency,
        ntile(5) OVER (ORDER BY count(*), o_custkey) AS frequency,
        ntile(5) OVER (ORDER BY sum(o_totalprice), o_custkey) AS spending
    FROM orders GROUP BY o_custkey) scored
GROUP BY recency, frequency, spending ORDER BY recency, frequency, spending;
-- name: pareto
SELECT CASE WHEN so_far <= 0.5 * total THEN 'A' WHEN so_far <= 0.9 * total THEN 'B' ELSE 'C' END AS class,
    count(*), sum(sales)
FROM (
    SELECT sales, sum(sales) OVER (ORDER BY sales DESC, l_partkey) AS so_far, sum(sales) OVER () AS total
    FROM (SELECT l_partkey, sum(l_extendedprice) AS sales FROM lineitem GROUP BY l_partkey) parts) running
GROUP BY 1 ORDER BY 1;
-- name: running_stock
SELECT l_shipmode, count(*), max(shipped) FROM (
    SELECT l_shipmode, sum(l_quantity) OVER (PARTITION BY l_partkey
        ORDER BY l_shipdate, l_orderkey, l_linenumber ROWS UNBOUNDED PRECEDING) AS shipped
    FROM lineitem) running
WHERE shipped > 800 GROUP BY l_shipmode ORDER BY l_shipmode;
-- name: unusual_orders
SELECT o_orderpriority, count(*) FROM (
    SELECT o_orderpriority, o_totalprice, max(o_totalprice) OVER (PARTITION BY o_clerk ORDER BY o_orderdate
        RANGE BETWEEN interval '7 days' PRECEDING AND interval '7 days' FOLLOWING EXCLUDE CURRENT ROW) AS others
    FROM orders) compared
WHERE o_totalprice > others GROUP BY o_orderpriority ORDER BY o_orderpriority;
-- name: price_ranks
SELECT l_returnflag, count(*), min(l_extendedprice) FROM (
    SELECT l_returnflag, l_extendedprice, percent_rank() OVER (ORDER BY l_extendedprice) AS share FROM lineitem) ranked
WHERE share >= 0.99 GROUP BY l_returnflag ORDER BY l_returnflag;
-- name: cheapest_suppliers
SELECT s_nationkey, count(*), sum(ps_supplycost) FROM (
    SELECT ps_suppkey, ps_supplycost, rank() OVER (PARTITION BY ps_partkey ORDER BY ps_supplycost) AS place
    FROM partsupp) offers
    JOIN supplier ON s_suppkey = ps_suppkey
WHERE place = 1 GROUP BY s_nationkey ORDER BY s_nationkey;
-- name: middle_comments
SELECT o_orderkey, o_comment FROM orders ORDER BY o_comment, o_orderkey
LIMIT 10 OFFSET (SELECT count(*) / 2 FROM orders);

-- name: regional_subtotals
SELECT r_name, n_name, extract(year FROM o_orderdate) AS ordered, count(*), sum(l_extendedprice * (1 - l_discount))
FROM lineitem JOIN orders ON o_orderkey = l_orderkey JOIN customer ON c_custkey = o_custkey
    JOIN nation ON n_nationkey = c_nationkey JOIN region ON r_regionkey = n_regionkey
GROUP BY ROLLUP (r_name, n_name, extract(year FROM o_orderdate)) ORDER BY 1, 2, 3;
-- name: shipping_cube
SELECT l_shipmode, l_shipinstruct, l_returnflag, count(*), sum(l_quantity), avg(l_discount)
FROM lineitem GROUP BY CUBE (l_shipmode, l_shipinstruct, l_returnflag) ORDER BY 1, 2, 3;
-- name: largest_totals
SELECT l_partkey, l_suppkey, sum(l_quantity) AS quantity
FROM lineitem GROUP BY GROUPING SETS ((l_partkey, l_suppkey), l_partkey, l_suppkey)
ORDER BY quantity DESC, l_partkey, l_suppkey LIMIT 20;
-- name: median_delays
SELECT l_suppkey, percentile_cont(0.5) WITHIN GROUP (ORDER BY l_receiptdate - l_commitdate) AS delay
FROM lineitem GROUP BY l_suppkey ORDER BY delay DESC, l_suppkey LIMIT 20;
-- name: mode_mixes
SELECT modes, count(*) AS n FROM (
    SELECT string_agg(DISTINCT l_shipmode, ',' ORDER BY l_shipmode) AS modes FROM lineitem GROUP BY l_orderkey) mixes
GROUP BY modes ORDER BY n DESC, modes LIMIT 20;

-- name: repeated_offers
SELECT count(*) FROM (
    SELECT l_partkey, l_suppkey FROM lineitem WHERE l_shipdate < date '1994-01-01'
    INTERSECT SELECT l_partkey, l_suppkey FROM lineitem WHERE l_shipdate >= date '1997-01-01') offers;
-- name: growing_customers
WITH yearly AS (
    SELECT o_custkey, extract(year FROM o_orderdate) AS ordered, sum(o_totalprice) AS spent FROM orders GROUP BY 1, 2)
SELECT later.ordered, count(*), sum(later.spent - earlier.spent)
FROM yearly later JOIN yearly earlier ON earlier.o_custkey = later.o_custkey AND earlier.ordered = later.ordered - 1
WHERE later.spent > earlier.spent AND later.spent > (SELECT avg(spent) FROM yearly)
GROUP BY later.ordered ORDER BY later.ordered;
-- name: price_bands
SELECT low, count(*), sum(l_quantity)
FROM generate_series(0, 100000, 5000) AS bands(low)
    JOIN lineitem ON l_extendedprice >= low AND l_extendedprice < low + 5000
GROUP BY low ORDER BY low;
-- name: in_transit
SELECT checked, (SELECT count(*) FROM lineitem WHERE l_shipdate <= checked AND l_receiptdate > checked)
FROM (SELECT date '1995-01-01' + 30 * n::int AS checked FROM generate_series(0, 11) AS months(n)) checks
ORDER BY checked;
