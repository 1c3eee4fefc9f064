-- The grammar of queries and of the settings that they run with. generator.sql explains the notation.
--
-- To add a shape of query, add a choice to a rule. To add a kind, add its rule and a row to kinds.
-- An error that only columnar raises always counts. So an expression that can fail (<key>, <bool>,
-- <filter>, <aggregate>) may stand only where every plan evaluates it for the same rows: in the
-- outermost select list, or in the filter of a query on one table without an index.
CREATE TABLE kinds (
    name text PRIMARY KEY,      -- the rule that makes a query
    share float8 NOT NULL,      -- how many to run, as a multiple of COLUMNAR_TEST_QUERIES
    settings text NOT NULL,     -- the rule that makes its settings
    ordered text,               -- 'rows' or 'calls', if they must come in the same order
    nodes text[] NOT NULL       -- what some of its plans must contain
) USING heap;

INSERT INTO kinds VALUES
('expression', 10, 'time_zone', NULL, '{ColumnarScan}'),
('scan', 1.5, 'any_plan', NULL, '{ColumnarScan,Gather}'),
('grouping', 2, 'any_plan', NULL, '{ColumnarAgg,Gather}'),
('limit', 1.5, 'any_plan', 'rows', '{ColumnarTopN}'),
('join', 2.5, 'any_plan', NULL, '{ColumnarHashJoin,Gather}'),
('range_join', 1, 'any_plan', NULL, '{ColumnarLoopJoin}'),
('subquery', 4, 'any_plan', NULL, '{ColumnarHashJoin,ColumnarProbe,"hashed SubPlan"}'),
('rescan', 3, 'serial_plan', NULL, '{ColumnarAgg,ColumnarHashJoin,ColumnarTopN}'),
('partitions', 2, 'partitionwise_plan', NULL, '{ColumnarAgg,ColumnarHashJoin,Gather}'),
('unreached', 1.5, 'hash_plan', NULL, '{ColumnarHashJoin,ColumnarProbe}'),
('whole_groups', 0.4, 'written_order_plan', NULL, '{ColumnarAgg,ColumnarHashJoin}'),
('call_order', 2, 'memory', 'calls', '{ColumnarAgg,ColumnarScan}'),
('call_count', 1, 'serial_plan', NULL, '{ColumnarAgg,ColumnarHashJoin}'),
-- The rules of these are in analytics.sql.
('sort', 1.2, 'any_plan', 'rows', '{ColumnarScan,Gather}'),
('window', 2.5, 'any_plan', NULL, '{ColumnarScan,Gather}'),
('first_rows', 1, 'any_plan', NULL, '{ColumnarScan}'),
('ordered_totals', 1.2, 'any_plan', NULL, '{ColumnarAgg,Gather}'),
('subtotals', 0.8, 'any_plan', NULL, '{ColumnarAgg,Gather}'),
('set_operation', 0.8, 'any_plan', NULL, '{ColumnarScan}'),
('row_in', 0.6, 'any_plan', NULL, '{ColumnarScan}'),
('cte', 0.7, 'any_plan', NULL, '{ColumnarScan}'),
('unequal_join', 0.8, 'loop_plan', NULL, '{ColumnarScan}'),
('analytic_rescan', 0.7, 'serial_plan', NULL, '{ColumnarScan}'),
('analytic_calls', 0.4, 'memory', NULL, '{ColumnarScan}');

-- Settings, as NAME=VALUE. "-" sets nothing.
INSERT INTO grammar VALUES
('time_zone', $$timezone=UTC | timezone=America/New_York | timezone=Asia/Kathmandu
    timezone=Australia/Lord_Howe$$, NULL),
('memory', '- | - | work_mem=64kB | work_mem=64kB hash_mem_multiplier=1', NULL),
('parallel', 'parallel_setup_cost=0 parallel_tuple_cost=0 min_parallel_table_scan_size=0 <workers>', NULL),
('workers', $$- | - | - | parallel_leader_participation=off | enable_parallel_hash=off
    enable_parallel_append=off | max_parallel_workers=0 | enable_gathermerge=off$$, NULL),
('maybe_parallel', '- | - | - | <parallel>', NULL),
('partitionwise', 'enable_partitionwise_join=on enable_partitionwise_aggregate=on', NULL),
('switch', $$- | - | - | - | enable_hashjoin=off | enable_nestloop=off | enable_mergejoin=off | enable_sort=off
    enable_hashagg=off | enable_material=off | enable_memoize=off | enable_indexscan=off
    enable_bitmapscan=off | enable_seqscan=off | enable_partition_pruning=off | <partitionwise>
    join_collapse_limit=1 | from_collapse_limit=1 | cpu_tuple_cost=1 | random_page_cost=1$$, NULL),
('serial_plan', '<time_zone> <memory> <switch> <switch>', NULL),
('any_plan', '<serial_plan> <maybe_parallel>', NULL),
('partitionwise_plan', $$<partitionwise> <parallel> | <partitionwise> <parallel> <serial_plan>
    <partitionwise> <serial_plan> | <any_plan>$$, NULL),
-- Without Materialize, a nested loop may start workers for each of its rows.
('loop_plan', '<serial_plan> | <serial_plan> | <time_zone> <memory> <parallel>', NULL),
('hash_plan', '<memory> enable_mergejoin=off enable_nestloop=off', NULL),
('written_order_plan', 'join_collapse_limit=1 | join_collapse_limit=1 | <memory> <maybe_parallel>', NULL);

-- One table.
INSERT INTO grammar VALUES
('direction', 'ASC | DESC | NULLS FIRST | DESC NULLS LAST', NULL),
('expression', 'SELECT f.id, <key> FROM facts# f WHERE <rows>', NULL),
('scan', $$SELECT f.id, <key>, <key> FROM facts# f WHERE <filter>
    SELECT f.id FROM facts# f WHERE <bool> AND <bool> AND <bool>$$, NULL),
('grouping', $$SELECT canon(a), canon(b), canon(c) FROM (<groups> OFFSET 0) AS g(a, b, c)$$, NULL),
('groups', $$SELECT <aggregate>, <aggregate>, <aggregate> FROM facts# f WHERE <filter>
    SELECT <key>, <aggregate>, <aggregate> FROM facts# f WHERE <filter> GROUP BY 1
    SELECT <key>, <key>, <aggregate> FROM facts# f WHERE <rows> GROUP BY 1, 2 HAVING count(*) <op> 2
    SELECT DISTINCT <key>, <key>, f.flag FROM facts# f WHERE <filter>
    SELECT <key>, count(*), min(f.id) FROM facts# f WHERE <rows> GROUP BY 1 ORDER BY 2 DESC, 3 LIMIT 9$$,
 NULL),
('limit', $$SELECT <key>, f.id, f.note FROM facts# f WHERE <filter> ORDER BY 1 <direction>, 2 LIMIT 10
    SELECT <key>, <key>, f.id FROM facts# f WHERE <rows> ORDER BY 1, 2 <direction>, 3 LIMIT 90 OFFSET 5$$,
 NULL);

-- Joins.
INSERT INTO grammar VALUES
('side', 'INNER | INNER | LEFT | RIGHT | FULL', NULL),
('large', 'facts# | items# | items# | parts# | indexed#', NULL),
('joined', $$<large> f <side> JOIN <inner> l ON <on: f l> | facts# f <side> JOIN <inner> l ON <on: f l>
    <inner> l <side> JOIN <large> f ON <on: f l>
    items# f <side> JOIN indexed# l ON f.id = l.id AND <test: f l>
    <large> f <side> JOIN <inner> l ON <on: f l> <side> JOIN <inner> m ON <on: l m>
    <large> f <side> JOIN (<inner> l <side> JOIN few# m ON <link: l m>) ON <on: f l>$$, NULL),
('maybe', 'true | <test>', NULL),
('join', $$SELECT f.id, l.id, <key: f l> FROM <joined> WHERE <maybe: f l>
    SELECT f.id, f.note, l.note, <number: f l> FROM <joined> WHERE <maybe: f l>
    SELECT canon(a), canon(b) FROM (SELECT <key: f l>, <aggregate: f l> FROM <joined>
        WHERE <rows: f l> GROUP BY 1 OFFSET 0) AS g(a, b)
    SELECT l.id, g.* FROM <inner> l <side> JOIN (SELECT f.small, <total> FROM <large> f GROUP BY 1) g
        ON g.small = l.small WHERE <maybe: l>
    SELECT l.id, u.id FROM <inner> l <side> JOIN (TABLE items# UNION ALL TABLE <inner>) u ON <on: u l>$$,
 NULL);

-- Joins without an equality.
INSERT INTO grammar VALUES
('inequality', '< | <= | >= | >', NULL),
('range_bound', $$@1.small <inequality> @2.small | @1.whole <inequality> @2.small | @1.big <inequality> @2.whole
    @1.rate <inequality> @2.rate | @1.price <inequality> @2.price | @1.single <inequality> @2.double
    @1.day <inequality> @2.moment | @1.moment <inequality> @2.instant | @1.instant <inequality> @2.day
    @1.id <inequality> @2.id + 20 | @1.code <inequality> @2.code$$, NULL),
('range_bounds', $$<range_bound> | <range_bound> AND <range_bound> | <range_bound> AND <range_bound>
    <range_bound> AND <test> AND <range_bound>$$, NULL),
('range_join', $$SELECT count(*), sum(f.id), sum(l.id), max(l.code) FROM <large> f JOIN few# l ON <range_bounds: f l>
    SELECT count(*), sum(f.id), sum(l.id), max(f.code) FROM <large> f LEFT JOIN few# l ON <range_bounds: f l>
    SELECT l.id, count(f.id), sum(f.small) FROM <inner> l LEFT JOIN items# f ON <range_bounds: f l> GROUP BY 1
    SELECT f.id FROM <large> f WHERE <not> EXISTS (SELECT FROM few# l WHERE <range_bounds: f l>)
    SELECT l.id FROM <inner> l WHERE <not> EXISTS (SELECT FROM <large> f WHERE <range_bounds: f l>)$$, NULL);

-- Subqueries in each position, and large tables within them.
INSERT INTO grammar VALUES
-- A node may treat its first batch in another way than the rest, and only items has more than one.
('outer', 'items# | items# | items# | labels# | slices#', NULL),
('subquery', $$SELECT f.id FROM <large> f WHERE <asks>
    SELECT f.id FROM <outer> f WHERE <sub_test> | SELECT f.id FROM <outer> f WHERE <test> OR <exists>
    SELECT f.id FROM <large> f WHERE <test> OR <hashable_exists>
    SELECT count(<hashable_exists>), sum(CASE WHEN <hashable_exists> THEN f.id END) FROM <large> f
    SELECT f.id, <sub_test>, <sub_number> FROM <outer> f WHERE <maybe>
    SELECT count(*) FILTER (WHERE <sub_test>), count(<asks>), sum(<sub_number>) FROM <outer> f
    SELECT <asks>, <total> FROM <outer> f GROUP BY 1
    SELECT f.small, count(*) FROM <large> f GROUP BY 1 HAVING <having>
    SELECT f.id FROM <outer> f ORDER BY <sub_number> <direction>, 1 LIMIT 20
    SELECT f.id, l.id FROM labels# f <side> JOIN <inner> l ON <sub_key> = l.id
    SELECT f.id, l.id FROM <outer> f LEFT JOIN <inner> l ON <match: f l> AND <sub_test: f l>
    SELECT l.id FROM labels# l WHERE <not> EXISTS (SELECT FROM <large> f WHERE <on: f l>)
    SELECT l.id FROM labels# l WHERE l.whole <not> IN (SELECT <number> FROM items# f WHERE <test>)
    SELECT l.id, (SELECT <total> FROM items# f WHERE <on: f l>) FROM labels# l
    SELECT l.id FROM labels# l WHERE l.price < (SELECT avg(f.price) FROM items# f WHERE <on: f l>)
    SELECT l.id FROM labels# l WHERE l.small <op> (SELECT <total> FROM items# f WHERE <link: f l>)
    SELECT l.id, x.* FROM labels# l LEFT JOIN LATERAL (SELECT f.id, <number: f l> FROM items# f
        WHERE <link: f l> ORDER BY f.id LIMIT 2) x ON true
    DELETE FROM <outer> f WHERE <sub_test> RETURNING f.id$$, NULL),
('having', $$count(*) > 90 OR f.small <not> IN (SELECT l.small FROM few# l WHERE <test: l>)
    min(f.id) < 9 OR <not> EXISTS (SELECT FROM few# l WHERE l.small = f.small)
    max(f.zone) <op> (SELECT <total: l> FROM <inner> l WHERE l.small = f.small)$$, NULL);

-- A plan that runs again for each row of s, which reaches one part of it or several.
INSERT INTO grammar VALUES
('varies', '@.id <op> s.id | @.small <op> s.small | @.code = s.code | <sub_test: @ s> | <test>', NULL),
('again', $$SELECT <total: f> FROM items# f WHERE <varies: f>
    SELECT sum(f.id * <sub_number: f s>::numeric) FROM labels# f
    SELECT sum(f.id + l.id) FROM <outer> f <side> JOIN <inner> l ON <on: f l> WHERE <varies: f l>
    SELECT sum(f.id + l.id) FROM labels# f JOIN <inner> l ON <sub_key: f s> = l.id
    SELECT sum(f.id + l.id) FROM labels# f JOIN labels# l ON f.zone = l.zone AND <sub_key: f s> = l.id
    SELECT count(l.id) FROM items# f LEFT JOIN <inner> l ON f.whole = l.whole + s.small::int8
    SELECT count(*) FROM labels# f WHERE <not> EXISTS (SELECT FROM labels# l WHERE <link: f l> AND l.id > s.id)
    SELECT sum(n * n) FROM (SELECT count(*) FROM labels# f GROUP BY <sub_number: f s>) g(n)
    SELECT max(n) FROM (SELECT count(*) FROM items# f GROUP BY f.small HAVING min(f.whole) < s.whole) g(n)
    SELECT f.id FROM <outer> f WHERE <varies: f> ORDER BY <number: f s> <direction>, 1 LIMIT 1$$, NULL),
('rescan', $$SELECT s.id, (<again>) FROM few# s | SELECT s.id, (<again>) FROM few_heap s
    SELECT s.id, x.* FROM few# s, LATERAL (<again>) x$$, NULL);

-- Partitions of mixed storage, grouped and joined on their key and off it.
INSERT INTO grammar VALUES
('part_key', 'f.small | f.small | f.small | f.zone | f.small % 3', NULL),
('part_groups', $$SELECT <part_key> AS k, count(f.whole) AS n FROM parts# f GROUP BY 1
    SELECT <part_key> AS k, <total> AS n FROM parts# f WHERE <maybe> GROUP BY 1
    SELECT <part_key> AS k, <total: f l> AS n FROM <part_join> GROUP BY 1$$, NULL),
('part_join', 'parts# f <side> JOIN slices# l ON f.small = l.small AND <on: f l>', NULL),
('partitions', $$<part_groups> | <part_groups> ORDER BY 2, 1 LIMIT 4
    SELECT f.id, l.id, <number: f l> FROM <part_join> WHERE <maybe: f l>
    SELECT l.id FROM slices# l WHERE <not> EXISTS (SELECT FROM parts# f WHERE f.small = l.small AND <test: f l>)
    SELECT g.*, l.id FROM (<part_groups>) g <side> JOIN <inner> l ON l.small = g.k
    SELECT * FROM (<part_groups>) g,
        LATERAL (SELECT l.id FROM indexed# l WHERE l.whole = g.n ORDER BY 1 LIMIT 5) x
    SELECT * FROM (<part_groups>) g,
        LATERAL (SELECT l.id FROM indexed# l WHERE l.small = g.k ORDER BY 1 LIMIT 5) x
    SELECT s.id, (SELECT <total> FROM parts# f WHERE f.small <op> s.small) FROM few# s$$, NULL);

-- Casts that would fail for a row that heap's executor never gets to: ref is no number where kind
-- is 'word'. Only hash joins are allowed, because a sort reads all of its input on heap too.
INSERT INTO grammar VALUES
('never', '@.zone > @.id + 5 | @.kind = @.ref | @.id < 0', NULL),
('unreached', $$SELECT f.id FROM <large> f JOIN labels# l ON f.id = l.ref::int WHERE <never>
    SELECT f.id FROM <large> f LEFT JOIN labels# l ON f.id = l.ref::int WHERE <never>
    SELECT f.id FROM <large> f WHERE <never> AND <not> EXISTS (SELECT FROM labels# l WHERE f.id = l.ref::int)
    SELECT l.id, (SELECT <total> FROM items# f WHERE f.kind = l.kind AND f.id = l.ref::int) FROM labels# l
    SELECT l.id, x.id FROM labels# l,
        LATERAL (SELECT f.id FROM items# f WHERE f.kind = l.kind AND f.whole = l.ref::int OFFSET 0) x
    SELECT l.id FROM labels# l WHERE l.kind = 'number'
        AND l.id < (SELECT max(f.ref::int) FROM labels# f WHERE f.kind = l.kind)
    SELECT l.id, CASE WHEN l.kind = 'number' THEN (SELECT <total> FROM items# f WHERE f.id = l.ref::int) END
        FROM labels# l
    SELECT f.id, CASE WHEN <never> THEN f.id IN (SELECT l.ref::int FROM labels# l) END FROM <large> f
    SELECT l.ref::int FROM items# f JOIN labels# l ON f.id = l.id AND <test: f l>
    SELECT f.id FROM items# f JOIN labels# l ON f.id = l.id AND f.whole <op> l.ref::int
    SELECT f.ref::int FROM labels# f WHERE f.id > 0 LIMIT 3$$, NULL);

-- Every group of pairs has two rows, so the division fails only if a join lets half a group out.
INSERT INTO grammar VALUES
('pair_groups', '(SELECT k, 100 / (count(*) - 1) AS r FROM pairs# GROUP BY k) g', NULL),
('most_keys', '(SELECT k FROM keys# WHERE k % 10 <> 0) d | (SELECT k FROM keys# WHERE k % 50 <> 3) d', NULL),
('whole_groups', $$SELECT count(*), sum(r) FROM crowd# JOIN <pair_groups> USING (k) JOIN <most_keys> USING (k)
    SELECT count(*), sum(r) FROM crowd# JOIN <pair_groups> USING (k) WHERE k IN (SELECT k FROM <most_keys>)
    SELECT count(*), sum(r) FROM <pair_groups> JOIN <most_keys> USING (k)$$, NULL);

-- Volatile calls. Their order is fixed in a scan of one table; elsewhere only their arguments are.
INSERT INTO grammar VALUES
('call_order', $$SELECT <call>, f.id, <call> FROM items# f WHERE <maybe>
    SELECT <call> FROM items# f WHERE <call_test> AND <test> AND <call_test>
    SELECT <call> FROM items# f WHERE <call_test> LIMIT 30 OFFSET 2
    SELECT <call_total>, <call_total>, <call_total> FROM items# f WHERE <maybe>
    SELECT <call_total>, <call_total> FROM items# f WHERE <call_test>
    SELECT f.id, <call> FROM items# f ORDER BY <call>, 1 LIMIT 5
    SELECT f.id FROM labels# f WHERE <call_test>
        AND f.small <op> (SELECT max(l.small) FROM items# l WHERE l.whole = f.whole)
    SELECT f.id, (SELECT sum(<call: l>) FROM labels# l WHERE <link: f l>) FROM few# f$$, NULL),
('call_count', $$SELECT f.small, <call_total>, <call_total> FROM <large> f GROUP BY 1
    SELECT <call>, count(*) FROM <outer> f GROUP BY 1
    SELECT f.code, traced('group', count(*)) FROM <large> f GROUP BY 1 HAVING traced('having', min(f.id)) > 3
    SELECT <call: f l> FROM items# f <side> JOIN <inner> l ON <on: f l>
    SELECT <call_total: f l>, <call_total: f l> FROM items# f <side> JOIN <inner> l ON <on: f l>$$, NULL);
