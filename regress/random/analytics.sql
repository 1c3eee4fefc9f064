-- The grammar of sorts, windows, subtotals, ordered aggregates, set operations, CTEs and joins without
-- an equality. queries.sql lists their kinds and says where an expression may fail.
--
-- Each query has one right answer. Whatever depends on the order of equal keys ends its keys with
-- id, and canon() hides which of several equal values was chosen.

-- Hides the rounding that depends on the order of a sum. The odd term keeps short fractions, which
-- are common, away from the points where round() changes its answer.
CREATE FUNCTION rough(float8) RETURNS numeric LANGUAGE sql PARALLEL SAFE
    RETURN round((asinh($1) + 0.00000123456789)::numeric, 5);

-- Values that raise no error, and sources in which id is unique.
INSERT INTO grammar VALUES
('coarse', $$@.small | @.small | @.zone | @.flag | @.code | @.code | @.padded | @.word | (@.id % 7)
    (@.id / 300) | (@.whole / 100) | <test>$$, NULL),
('label', '@.code | @.code | @.word | @.note | @.ref | @.padded::text | left(@.note, 3)', NULL),
('amount', '@.price | @.rate | @.rate | round(@.price, -3) | (@.price / 7) | @.small::numeric', NULL),
('value', $$<coarse> | <number> | <number> | <label> | <label> | <amount> | @.single | @.double | @.day
    @.moment | @.instant | (<label> COLLATE "C") | (<label> COLLATE linguistic) | <unusual>$$, NULL),
('unusual', $$ARRAY[@.small, @.zone] | md5(@.code)::uuid | make_interval(hours => @.small) | @.code::name
    convert_to(@.note, 'UTF8') | to_jsonb(@.whole) | @.moment::time | @.code::varchar(3)$$, NULL),
('source', $$<large> | <large> | <large> | <outer>
    (SELECT a.* FROM items# a JOIN indexed# b ON a.id = b.id)
    (SELECT * FROM items# a WHERE NOT EXISTS (SELECT FROM few# b WHERE a.small = b.small))
    (TABLE items# UNION ALL SELECT * FROM labels# WHERE kind = 'word')$$, NULL),
('some', 'true | true | true | <test> | <test> | <rows>', NULL),
('few_rows', '0 | 1 | 1 | 2 | 3 | 7', NULL),
('many_rows', '0 | 1 | 5 | 100 | 1023 | 1024 | 1025 | 1400 | 3000', NULL);

-- Sorts.
INSERT INTO grammar VALUES
('order', '<value> <direction>', '<coarse> <direction>, <order>'),
('total_order', '<order>, @.id <direction> | <order>, @.id | <order>, <order>, @.id | @.id <direction>', NULL),
('slice', $$/**/ | /**/ | OFFSET <many_rows> | LIMIT <few_rows> OFFSET <many_rows>
    LIMIT <many_rows> OFFSET <many_rows> | LIMIT (SELECT <many_rows>)$$, NULL),
('with_ties', 'FETCH FIRST <few_rows> ROWS WITH TIES | FETCH FIRST <many_rows> ROWS WITH TIES', NULL),
('sort', $$SELECT f.id, <value>, <value> FROM <source> f WHERE <some> ORDER BY <total_order> <slice>
    SELECT f.id, <value> FROM <source> f WHERE <some> ORDER BY <total_order> <slice>
    SELECT f.* FROM <outer> f WHERE <some> ORDER BY <total_order> <slice>
    SELECT <key>, <key>, f.id FROM facts# f WHERE <rows> ORDER BY 1 <direction>, 2 <direction>, 3 <slice>
    SELECT canon(a), canon(b) FROM (SELECT <value>, <value> FROM <source> f
        ORDER BY 1 <direction>, 2 <direction> <slice>) s(a, b)
    SELECT canon(a) FROM (SELECT <value> FROM <source> f
        ORDER BY 1 <direction> OFFSET <many_rows> <with_ties>) s(a)
    SELECT * FROM (SELECT f.id, <value> FROM <source> f WHERE <some> ORDER BY <order> <with_ties>) s ORDER BY 1
    SELECT f.id, l.id, <value: f l> FROM items# f <side> JOIN <inner> l ON <on: f l>
        ORDER BY <order: f l>, 1, 2 <slice>
    SELECT <coarse>, <number>, <total> FROM <source> f GROUP BY 1, 2 ORDER BY 3 <direction>, 2, 1 <slice>$$, NULL);

-- Windows. Heap's time grows with the square of a frame, so large tables get short or growing ones.
INSERT INTO grammar VALUES
('partition', $$/**/ | PARTITION BY <coarse> | PARTITION BY <coarse> | PARTITION BY <coarse>, <coarse>
    PARTITION BY <value>$$, NULL),
('only', '/**/ | /**/ | /**/ | FILTER (WHERE <test>)', NULL),
('exclude', '/**/ | /**/ | /**/ | EXCLUDE CURRENT ROW | EXCLUDE GROUP | EXCLUDE TIES', NULL),
('short_bounds', $$<few_rows> PRECEDING | CURRENT ROW | BETWEEN <few_rows> PRECEDING AND <few_rows> FOLLOWING
    BETWEEN <few_rows> PRECEDING AND <few_rows> PRECEDING | BETWEEN CURRENT ROW AND <few_rows> FOLLOWING
    BETWEEN <few_rows> FOLLOWING AND <few_rows> FOLLOWING | BETWEEN 20 PRECEDING AND (SELECT 3) FOLLOWING$$, NULL),
('growing_bounds', $$UNBOUNDED PRECEDING | BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING
    BETWEEN UNBOUNDED PRECEDING AND <few_rows> PRECEDING | BETWEEN UNBOUNDED PRECEDING AND <many_rows> FOLLOWING$$,
 NULL),
('bounds', $$<short_bounds> | <growing_bounds> | BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING
    BETWEEN <few_rows> PRECEDING AND UNBOUNDED FOLLOWING | BETWEEN <few_rows> FOLLOWING AND UNBOUNDED FOLLOWING
    BETWEEN 9223372036854775807 PRECEDING AND 1000000 FOLLOWING$$, NULL),
('span', $$interval '0' | interval '1 day' | interval '100 hours' | interval '1 month'$$, NULL),
('span_bounds', $$<span> PRECEDING | BETWEEN <span> PRECEDING AND <span> FOLLOWING
    BETWEEN <span> PRECEDING AND <span> PRECEDING | BETWEEN <span> FOLLOWING AND <span> FOLLOWING
    BETWEEN CURRENT ROW AND <span> FOLLOWING$$, NULL),
('fine', '@.whole | @.id | (@.id / 3) | (@.big / 10000000) | @.big | @.price | @.single | @.double', NULL),
('time', '@.day | @.moment | @.instant', NULL),
-- With no ties.
('strict_window', $$<partition> ORDER BY <total_order> | <partition> ORDER BY <total_order> ROWS <growing_bounds>
    <partition> ORDER BY <total_order> ROWS <short_bounds> <exclude>
    <partition> ORDER BY <total_order> ROWS <short_bounds> <exclude>
    <partition> ORDER BY @.id <direction> RANGE <short_bounds> <exclude>$$, NULL),
('tied_window', $$<partition> | <partition> ORDER BY <order> | <partition> ORDER BY <order> GROUPS <growing_bounds>
    <partition> ORDER BY <order> RANGE BETWEEN CURRENT ROW AND CURRENT ROW$$, NULL),
('sliding_window', $$<partition> ORDER BY <fine> <direction> RANGE <short_bounds> <exclude>
    <partition> ORDER BY <time> <direction> RANGE <span_bounds> <exclude>
    <partition> ORDER BY <fine> <direction>, <coarse> GROUPS <short_bounds> <exclude>$$, NULL),
('long_window', $$<partition> ORDER BY <order> GROUPS <bounds> <exclude>
    <partition> ORDER BY <number> <direction> RANGE <bounds> <exclude>
    <partition> ORDER BY <amount> <direction> RANGE BETWEEN 0.005 PRECEDING AND 2.5 FOLLOWING <exclude>
    <partition> RANGE BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING <exclude>$$, NULL),
('ranking', 'rank() | dense_rank() | percent_rank() | cume_dist()', NULL),
('frame_total', $$count(*) | count(<value>) | sum(<number>) | sum(<number>) | avg(<number>) | sum(<amount>)
    avg(@.price) | min(<number>) | max(<number>) | min(@.price) | max(@.word) | min(@.code) | max(<time>)
    min(@.double + 0) | max(canon(@.rate)) | sum(@.small / 4::float8) | bool_and(<test>) | bool_or(<test>)
    stddev(@.whole) | var_pop(@.price) | bit_xor(@.whole) | regr_count(@.small, @.whole)
    plain_sum(@.small) | moving_sum(@.whole)$$, NULL),
-- These give equal rows the same answer, and those below need a window with no ties.
('tied_function', '<ranking> | <frame_total> <only> | <frame_total> <only>', NULL),
('strict_function', $$row_number() | ntile(1 + <few_rows>) | ntile(1 + <many_rows>) | lag(<value>) | lead(<value>)
    lag(<value>, <few_rows>) | lead(<value>, <many_rows>) | lag(<number>, @.small, <number>)
    lead(<label>, -2, 'none') | first_value(<value>) | last_value(<value>) | nth_value(<value>, 1 + <few_rows>)
    nth_value(<value>, nullif(@.zone, 0)) | min(@.rate) | max(@.double) | <tied_function> | <tied_function>
    <tied_function> | <tied_function>$$, NULL),
('windowed', '<strict_function> OVER (<strict_window>) | <tied_function> OVER (<tied_window>)', NULL),
('group_windowed', $$<ranking> OVER (ORDER BY <total> <direction>) | sum(<total>) OVER (PARTITION BY f.code)
    sum(<total>) OVER (PARTITION BY f.code ORDER BY f.small <direction> ROWS <bounds> <exclude>)
    lag(<total>) OVER (ORDER BY f.small, f.code) | max(<total>) OVER (ORDER BY f.small RANGE <bounds>)$$, NULL),
('window', $$SELECT f.id, <windowed> FROM <source> f WHERE <some>
    SELECT f.id, <value>, <windowed>, <windowed>, <windowed> FROM <outer> f WHERE <some>
    SELECT f.id, <strict_function> OVER w, <strict_function> OVER w, <strict_function> OVER w
        FROM <source> f WHERE <some> WINDOW w AS (<strict_window>)
    SELECT f.id, <strict_function> OVER (w ORDER BY <total_order>), <tied_function> OVER w
        FROM <source> f WINDOW w AS (PARTITION BY <coarse>)
    SELECT f.id, <frame_total> <only> OVER w, <tied_function> OVER w FROM <outer> f WINDOW w AS (<sliding_window>)
    SELECT f.id, <frame_total> <only> OVER (<sliding_window>) FROM <outer> f WHERE <some>
    SELECT f.id, <frame_total> <only> OVER w, <tied_function> OVER w FROM <inner> f WINDOW w AS (<long_window>)
    SELECT f.id, <strict_function> OVER w, <strict_function> OVER w, array_agg(f.small) <only> OVER w
        FROM <inner> f WINDOW w AS (<partition> ORDER BY <total_order> ROWS <bounds> <exclude>)
    SELECT f.id, lead(<key>) OVER w, sum(<int>) <only> OVER w FROM facts# f WHERE <rows>
        WINDOW w AS (<strict_window>)
    SELECT f.small, f.code, <group_windowed>, <group_windowed> FROM <source> f WHERE <some> GROUP BY 1, 2
    SELECT f.id, <windowed> FROM <source> f ORDER BY <total_order> LIMIT <many_rows>
    SELECT k, count(*), max(n) FROM (SELECT f.small AS k, sum(gap) OVER (PARTITION BY f.small ORDER BY f.id) AS n
        FROM (SELECT *, (f.whole > lag(f.whole) OVER (<strict_window>))::int AS gap FROM <source> f) f) s
        GROUP BY k, n$$, NULL);

-- Aggregates that only their own functions can compute.
CREATE FUNCTION plus(int8, int8) RETURNS int8 LANGUAGE sql STRICT PARALLEL SAFE RETURN $1 + $2;
CREATE AGGREGATE plain_sum(int8) (SFUNC = plus, STYPE = int8, PARALLEL = SAFE);
CREATE AGGREGATE moving_sum(int8) (SFUNC = int8pl, STYPE = int8, INITCOND = 0, PARALLEL = SAFE,
    MSFUNC = int8pl, MINVFUNC = int8mi, MSTYPE = int8, MINITCOND = 0);

-- The first rows of each group.
INSERT INTO grammar VALUES
('place', $$row_number() OVER (<partition> ORDER BY <total_order>)
    row_number() OVER (PARTITION BY <value> ORDER BY <total_order>) | rank() OVER (<partition> ORDER BY <order>)
    dense_rank() OVER (<partition> ORDER BY <order>) | count(*) OVER (<partition> ORDER BY <order>)$$, NULL),
('cut', $$n <= <few_rows> | n <= <few_rows> | n = 1 | n = <few_rows> | n < <many_rows> | 3 >= n | n BETWEEN 2 AND 4
    n <= (SELECT 2) | n <op> 2 | n <= 2 AND id % 2 = 0 | (n = 1 OR id < 9)$$, NULL),
('first_rows', $$SELECT * FROM (SELECT f.id, <value>, <place> AS n FROM <source> f WHERE <some>) s WHERE <cut>
    SELECT * FROM (SELECT f.*, <place> AS n FROM <source> f) s WHERE <cut>
    SELECT count(*), sum(id) FROM (SELECT f.id, <place> AS n FROM <source> f WHERE <some>) s WHERE <cut>
    SELECT * FROM (SELECT f.id, <place> AS n, <windowed> FROM <outer> f) s WHERE <cut>
    SELECT * FROM (SELECT f.id, rank() OVER w AS n, <strict_function> OVER w FROM <source> f
        WINDOW w AS (<strict_window>)) s WHERE <cut>
    SELECT * FROM (SELECT min(f.id) AS id, rank() OVER (PARTITION BY f.code ORDER BY <total> <direction>) AS n
        FROM <source> f GROUP BY f.code, f.small) s WHERE <cut>
    SELECT DISTINCT ON (1) <value>, f.id, <value> FROM <source> f WHERE <some> ORDER BY 1 <direction>, <total_order>
    SELECT DISTINCT ON (1, 2) <coarse>, <value>, f.* FROM <source> f ORDER BY 2, 1 <direction>, <total_order> <slice>
    SELECT DISTINCT ON (f.id) f.id, l.id, l.note FROM <outer> f <side> JOIN <inner> l ON <on: f l>
        ORDER BY f.id, <total_order: l>$$, NULL);

-- Aggregates that order their input, or take two columns.
INSERT INTO grammar VALUES
('fraction', '0 | 0.1 | 0.25 | 0.5 | 0.5 | 0.99 | 1 | NULL::float8', NULL),
('fractions', $$<fraction> | <fraction> | ARRAY[<fraction>, <fraction>, <fraction>] | '{{0.9,0.1},{NULL,0.5}}'::float8[]$$,
 NULL),
('measure', '@.small | @.whole | (@.id % 100) | (@.small / 4::float8) | nullif(@.single, 3e38::float4)', NULL),
('regression', $$corr | covar_pop | covar_samp | regr_slope | regr_intercept | regr_r2 | regr_avgx | regr_avgy
    regr_sxx | regr_sxy | regr_syy | regr_count$$, NULL),
('spread', 'stddev | stddev_pop | variance | var_pop', NULL),
('ordered_total', $$percentile_cont(<fractions>) WITHIN GROUP (ORDER BY <number> <direction>) <only>
    percentile_cont(<fractions>) WITHIN GROUP (ORDER BY @.price) | percentile_cont(<fractions>) WITHIN GROUP (ORDER BY @.price)
    canon(percentile_cont(<fraction>) WITHIN GROUP (ORDER BY @.double <direction>))
    percentile_cont(<fractions>) WITHIN GROUP (ORDER BY make_interval(hours => @.small))
    canon(percentile_disc(<fraction>) WITHIN GROUP (ORDER BY <value> <direction>) <only>)
    percentile_disc(<fractions>) WITHIN GROUP (ORDER BY <coarse> <direction>)
    canon(mode() WITHIN GROUP (ORDER BY <value> <direction>) <only>)
    rank(3) WITHIN GROUP (ORDER BY <number> <direction>) | cume_dist(0, 'ab') WITHIN GROUP (ORDER BY @.small, @.code)
    string_agg(<label>, ',' ORDER BY <total_order>) <only> | string_agg(@.ref, @.code ORDER BY <total_order>)
    string_agg(DISTINCT <label>, ',') <only> | string_agg(DISTINCT @.word, '' ORDER BY @.word <direction>)
    array_agg(<value> ORDER BY <total_order>) <only> | array_agg(DISTINCT <coarse>) <only>
    array_agg(DISTINCT @.day ORDER BY @.day <direction>) | jsonb_agg(<value> ORDER BY <total_order>) <only>
    jsonb_agg(DISTINCT <number>) | jsonb_object_agg(@.kind, @.whole ORDER BY <total_order>)
    sum(@.single::float8 ORDER BY <total_order>) | avg(DISTINCT <number>) <only> | regr_count(DISTINCT @.small, @.zone)
    rough(<regression>(<measure>, <measure>) <only>) | rough(<regression>(<measure>, <measure>))
    <spread>(<number>) <only> | <spread>(<amount>) | rough(<spread>(<measure>::float8))$$, NULL),
('any_total', '<ordered_total> | <frame_total> <only> | <total>', NULL),
('ordered_totals', $$SELECT <ordered_total>, <any_total> FROM <source> f WHERE <some>
    SELECT <coarse>, <ordered_total>, <any_total>, <any_total> FROM <source> f WHERE <some> GROUP BY 1
    SELECT <coarse>, <number>, <ordered_total> FROM <source> f WHERE <some> GROUP BY 1, 2
    SELECT <label>, <ordered_total>, <ordered_total> FROM <source> f GROUP BY 1 HAVING count(*) <op> 2
    SELECT f.zone, percentile_disc(f.zone / 3.0) WITHIN GROUP (ORDER BY <number>) FROM <source> f GROUP BY 1
    SELECT l.code, <ordered_total> FROM <outer> f <side> JOIN indexed# l ON f.id = l.id GROUP BY 1$$, NULL);

-- Grouping sets of the keys a, b and c.
INSERT INTO grammar VALUES
('sets', $$ROLLUP (a, b, c) | ROLLUP (c, (a, b)) | CUBE (a, b, c) | a, ROLLUP (b, c) | CUBE (a, b), c
    GROUPING SETS (a, b, c) | GROUPING SETS ((a, b), (b, c), ()) | GROUPING SETS ((a, b, c), (), (), a, a)
    ROLLUP (a), ROLLUP (b, c) | DISTINCT ROLLUP (a, b), ROLLUP (a, c) | GROUPING SETS (ROLLUP (a, b), CUBE (c))$$, NULL),
('keyed', '(SELECT <coarse> AS a, <coarse> AS b, <value> AS c, f.* FROM <source> f WHERE <some>) f', NULL),
('level', 'GROUPING(a) | GROUPING(a, b, c) | GROUPING(c, a)', NULL),
('subtotals', $$SELECT a, b, canon(c), <level>, <total>, <frame_total> <only> FROM <keyed> GROUP BY <sets>
    SELECT a, b, <frame_total>, <frame_total> FROM <keyed> GROUP BY <sets> HAVING <level> <op> 1 OR count(*) > 9
    SELECT a, b IS NULL, <total> FROM <keyed> GROUP BY <sets> HAVING a IS <not> NULL
    SELECT a, b, <level>, <any_total> FROM <keyed> GROUP BY <sets>
    SELECT a, b, canon(c) FROM <keyed> GROUP BY <sets>
    SELECT a, b, rank() OVER (PARTITION BY <level> ORDER BY <total>) FROM <keyed> GROUP BY <sets>
    SELECT <coarse>, <number>, <total> FROM <source> f WHERE <some> GROUP BY ROLLUP (1, 2) ORDER BY 3, 1, 2 <slice>
    SELECT f.code, l.small, GROUPING(f.code, l.small), <total: f l> FROM <joined> GROUP BY CUBE (1, 2)
    SELECT count(*), <total> FROM <source> f WHERE <some> GROUP BY GROUPING SETS ((), ())$$, NULL);

-- Set operations, and IN on several columns.
INSERT INTO grammar VALUES
('set_op', 'UNION | UNION | UNION ALL | INTERSECT | INTERSECT ALL | EXCEPT | EXCEPT ALL', NULL),
('any_table', '<large> | <outer> | <inner>', NULL),
('arm', 'SELECT <number>, <label> FROM <any_table> f WHERE <some>',
 $$(<arm> <set_op> <arm>) | SELECT f.small, f.code FROM <any_table> f WHERE <some>
    SELECT count(*), f.code FROM <any_table> f GROUP BY 2, f.small | VALUES (1, 'AIR'), (NULL, NULL), (1, 'AIR')
    (SELECT f.small, f.word FROM <any_table> f ORDER BY <total_order> LIMIT <many_rows>)$$),
('inexact', '<amount> | f.single::float8 | f.double | <number>', NULL),
('set_operation', $$<arm> <set_op> <arm> | <arm> <set_op> <arm> ORDER BY 1 <direction>, 2 <slice>
    SELECT a, count(*), max(b) FROM (<arm> <set_op> <arm>) s(a, b) WHERE a <op> 2 GROUP BY 1
    SELECT canon(a) FROM (SELECT <inexact> FROM <any_table> f <set_op> SELECT <inexact> FROM <any_table> f) s(a)
    SELECT f.day, f.padded, <test> FROM <any_table> f <set_op> SELECT f.day, f.padded, f.flag FROM <any_table> f
    SELECT id, note FROM (TABLE <outer> <set_op> SELECT * FROM <any_table> f WHERE <some>) s
    SELECT l.id FROM <inner> l JOIN (<arm> <set_op> <arm>) s(a, b) ON a = l.small AND b = l.code
    SELECT FROM <any_table> f WHERE <some> <set_op> SELECT FROM <inner> f WHERE <some>$$, NULL),
('row_member', $$(@.small, @.code) <negated> IN (SELECT @new.small, @new.code FROM <any_table> @new WHERE <some: @new>)
    (<number>, <label>) <negated> IN (SELECT <number: @new>, <label: @new> FROM <inner> @new WHERE <some: @new>)
    (@.flag, @.rate, @.padded) <negated> IN (SELECT flag, rate, padded FROM <inner> @new WHERE <some: @new>)
    (@.zone, @.single) <negated> IN (SELECT zone, single::float8 FROM <inner> @new WHERE <some: @new>)
    (@.small, @.whole) <negated> IN (SELECT small, max(whole) FROM <any_table> GROUP BY 1)
    (@.small, @.flag) <negated> IN (SELECT small, flag FROM few# @new WHERE @new.zone = @.zone)
    (@.small, @.code) <negated> IN (VALUES (1, 'AIR'), (2, NULL), (-3, 'ab'))
    (@.small, @.code) <negated> IN ((1, 'AIR'), (NULL, 'MAIL'), (-3, 'ab'))$$, NULL),
('row_in', $$SELECT f.id FROM <outer> f WHERE <row_member> | SELECT f.id FROM <outer> f WHERE <test> OR <row_member>
    SELECT f.id, <row_member> FROM <outer> f | SELECT <row_member>, <total> FROM <outer> f GROUP BY 1
    SELECT f.id FROM <outer> f WHERE (<row_member>) IS <not> NULL OR <hashable_exists>$$, NULL);

-- CTEs with the columns id, small, whole and code, read more than once.
INSERT INTO grammar VALUES
('shared', $$SELECT f.id, f.small, f.whole, f.code FROM <source> f WHERE <some> | SELECT * FROM <outer> f WHERE <some>
    SELECT min(f.id) AS id, f.small, <total> AS whole, f.code FROM <source> f WHERE <some> GROUP BY 2, 4
    SELECT f.id, f.small, <place> AS whole, f.code FROM <outer> f
    SELECT f.id, f.small, f.whole, f.code FROM <source> f ORDER BY <total_order> LIMIT <many_rows>$$, NULL),
('readers', $$SELECT a.id, b.id, b.code FROM c a <side> JOIN c b ON a.whole = b.id AND a.small <op> b.small
    SELECT id, code FROM c WHERE whole <op> (SELECT avg(whole) FROM c)
    SELECT a.id, n FROM c a JOIN (SELECT code, max(whole) AS n FROM c GROUP BY 1) g USING (code) WHERE a.small > 0
    SELECT small, code FROM c WHERE id % 2 = 0 <set_op> SELECT small, code FROM c WHERE whole > 0
    SELECT id FROM c a WHERE <not> EXISTS (SELECT FROM c b WHERE b.id = a.whole)
    SELECT s.id, (SELECT sum(whole) FROM c WHERE small <op> s.small), (SELECT count(*) FROM c) FROM few# s
    SELECT EXISTS (TABLE c), (SELECT id FROM c ORDER BY whole, id LIMIT 1), count(*) FROM c
    SELECT f.code, count(*), sum(b.whole) FROM <large> f JOIN c a USING (id) LEFT JOIN c b ON b.id = f.whole GROUP BY 1
    , d AS (SELECT small, count(*) AS n FROM c GROUP BY 1)
        SELECT c.id, d.n, e.n FROM c JOIN d USING (small) LEFT JOIN d e ON e.small = d.small + 1::int8$$, NULL),
('cte', 'WITH c AS (<shared>) <readers> | WITH c AS MATERIALIZED (<shared>) <readers>', NULL);

-- Joins and correlated subqueries without an equality.
INSERT INTO grammar VALUES
('near', $$@1.id BETWEEN @2.id - 30 AND @2.id + 30 | @1.whole > @2.whole AND @1.whole <= @2.whole + 20::int8
    @1.price >= @2.price AND @1.price < @2.price + 100 | @1.id >= @2.id AND @1.whole < @2.whole AND @1.id < @2.id + 99
    @2.double BETWEEN @1.single AND @1.double | @1.moment >= @2.day AND @1.day < @2.moment
    @1.small <op> @2.small AND @1.id < @2.whole | @1.word > @2.word AND @1.code < @2.code
    (@1.id = @2.id OR @1.whole = @2.whole) | @1.rate < @2.rate | @1.code <> @2.code | @1.note LIKE @2.word || '%'$$, NULL),
('near_on', '<near> | <near> | <near> AND <test>', NULL),
('one_side', 'INNER | LEFT | LEFT | RIGHT', NULL),
('calendar', $$generate_series(timestamp '2019-11-20', '2021-01-01', '9 days') d
    generate_series(timestamptz '2020-12-01', '2020-02-01', '-170 hours') d
    (SELECT date '2020-02-20' + n AS d FROM generate_series(0, 30) n UNION ALL SELECT NULL) d$$, NULL),
('period', $$f.moment >= d AND f.moment < d + interval '9 days' | f.day BETWEEN d - interval '1 month' AND d
    f.instant > d AND f.instant <= d + interval '1 day' | f.day <= d AND d < f.moment | f.instant < d$$, NULL),
('unequal_join', $$SELECT f.id, l.id FROM <outer> f <one_side> JOIN few# l ON <near_on: f l>
    SELECT l.id, <total> FROM <inner> l <one_side> JOIN <outer> f ON <near_on: f l> GROUP BY 1
    SELECT d, <total>, count(f.id) FROM <calendar> <one_side> JOIN <source> f ON <period> AND <some> GROUP BY 1
    SELECT d, (SELECT <total> FROM <outer> f WHERE <period>) FROM <calendar>
    SELECT count(*), <total: f l> FROM <large> f, few# l WHERE <maybe: f l>
    SELECT f.id FROM <outer> f WHERE <not> EXISTS (SELECT FROM <inner> l WHERE <near_on: f l>)
    SELECT l.id FROM <inner> l WHERE <not> EXISTS (SELECT FROM <outer> f WHERE <near_on: f l>)
    SELECT l.id, (SELECT <any_total> FROM <outer> f WHERE <near_on: f l>) FROM few# l
    SELECT l.id, (SELECT <total> + f.zone FROM items# f WHERE <link: f l> AND <near: f l>
        GROUP BY f.zone ORDER BY f.zone LIMIT 1) FROM few# l
    SELECT l.id, x.* FROM few# l LEFT JOIN LATERAL (SELECT f.id FROM <outer> f WHERE <near_on: f l>
        ORDER BY <total_order> LIMIT 2) x ON true$$, NULL);

-- All of these again for each row of s, and with volatile calls.
INSERT INTO grammar VALUES
('varied', '(SELECT * FROM <outer> f WHERE <varies: f>) f | labels# f', NULL),
('rerun', $$SELECT f.id FROM <varied> ORDER BY <number: f s> <direction>, f.id OFFSET 40
    SELECT f.id FROM <varied> ORDER BY <total_order> OFFSET s.id % 50 LIMIT 2
    SELECT f.id, <windowed> FROM <varied> ORDER BY 1 DESC LIMIT 9
    SELECT f.id, sum(<number: f s>) OVER (<partition> ORDER BY f.id ROWS s.zone PRECEDING) FROM <varied>
    SELECT * FROM (SELECT f.id, <place> AS n FROM <varied>) r WHERE n <= s.zone
    SELECT DISTINCT ON (1) <coarse>, f.id FROM <varied> ORDER BY 1, <number: f s>, 2
    SELECT f.code, f.flag, sum(f.id + <number: f s> % 9) FROM <varied> GROUP BY CUBE (1, 2)
    SELECT <coarse>, <ordered_total>, percentile_disc(s.zone / 3.0) WITHIN GROUP (ORDER BY f.id) FROM <varied> GROUP BY 1
    SELECT f.small FROM <varied> <set_op> SELECT f.small FROM <varied>
    WITH c AS (SELECT f.id, f.whole FROM <varied>) SELECT a.id FROM c a JOIN c b ON a.whole = b.id
    SELECT count(*), sum(f.id) FROM <varied> <one_side> JOIN few# l ON <near: f l> AND l.id <op> s.id$$, NULL),
('analytic_rescan', 'SELECT s.id, x.* FROM few# s, LATERAL (<rerun>) x', NULL),
('analytic_calls', $$SELECT f.id, <call> FROM <outer> f ORDER BY <call>, 1 OFFSET <many_rows>
    SELECT <call>, sum(<call>) OVER w, lag(<call>) OVER w FROM <outer> f WINDOW w AS (<strict_window>)
    SELECT f.id, rank() OVER (PARTITION BY <call> % 3 ORDER BY <call>) FROM <outer> f
    SELECT DISTINCT ON (f.small) <call> FROM <outer> f ORDER BY f.small, f.id
    SELECT f.code, traced('group', count(*)) FROM <outer> f WHERE <call_test> GROUP BY ROLLUP (1)
    SELECT f.code, mode() WITHIN GROUP (ORDER BY <call>), array_agg(<call> ORDER BY f.id) FROM <outer> f GROUP BY 1
    SELECT <call> FROM <outer> f UNION SELECT <call> FROM <inner> f
    WITH c AS (SELECT <call> AS n FROM items# f) (TABLE c LIMIT 3) UNION ALL (TABLE c LIMIT <many_rows>)$$, NULL);
