-- Every window function over every kind of frame, in memory and on disk.
\set VERBOSITY terse
CREATE TABLE sale (id int, shop int, day date, at timestamptz, qty int, price numeric, loose numeric, ratio float8, city text, note text);
INSERT INTO sale SELECT i, CASE WHEN i % 997 = 0 THEN NULL WHEN i % 2 = 0 THEN 0 ELSE i % 61 END,
  CASE WHEN i % 401 <> 0 THEN date '2021-01-01' + i * 7 % 1500 END, timestamptz '2021-03-01 UTC' + i * 13 % 5000 * interval '17 minutes',
  nullif(i * 31 % 23, 5), round(i * 13 % 499 / 7.0, 2), CASE WHEN i = 333 THEN 'NaN' ELSE round(i * 13 % 499 / 7.0, i % 3) END,
  i * 31 % 977 / 7.0::float8, CASE WHEN i % 50 <> 0 THEN 'City ' || i % 37 END, md5(i::text)
  FROM generate_series(1, 10000) i;
DELETE FROM sale WHERE id % 11 = 0;
ANALYZE sale;
CREATE FUNCTION digest(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE result text;
BEGIN
  EXECUTE format('SELECT count(*) || '' '' || sum(hashtext(s::text)) FROM (%s) s', query) INTO result;
  RETURN result;
END$$;
SET timezone = 'Europe/Berlin';

-- runs: ColumnarWindow
SELECT w, digest(format('SELECT id, rank() OVER w r, dense_rank() OVER w d, percent_rank() OVER w p, cume_dist() OVER w c,
    count(*) OVER w n, sum(price) OVER w s FROM sale WINDOW w AS (%s)', w))
  FROM unnest(ARRAY['', 'PARTITION BY city', 'ORDER BY day DESC', 'PARTITION BY shop, qty ORDER BY city, day', 'PARTITION BY loose ORDER BY loose']) w ORDER BY 1;
SELECT f, digest(format('SELECT id, %s OVER (PARTITION BY shop ORDER BY day, id) FROM sale', f))
  FROM unnest(ARRAY['row_number()', 'ntile(7)', 'ntile(100000)', 'ntile(NULL)', 'lag(note)', 'lead(price, 1500)', 'lag(city, qty - 9)',
    'lead(loose, qty, price)', 'lag(qty * id, 2, -id)', 'lag(city || note, 0)', 'lead(ROW(qty, city))', 'sum(ratio)', 'stddev(ratio)',
    'avg(loose)', 'variance(qty)', 'bit_or(qty)', 'bool_and(qty > 0)', 'max(note)', 'corr(ratio, qty)', 'sum(at - ''2021-01-01'')',
    'sum(100 / qty) FILTER (WHERE qty <> 0)']) f ORDER BY 1;

-- Frames by rows need a total order. The others are tried with peers.
CREATE VIEW frame AS SELECT format('%s %s', f, x) AS frame
  FROM unnest(ARRAY['id ROWS 3 PRECEDING', 'id ROWS BETWEEN 2 FOLLOWING AND 9 FOLLOWING', 'id ROWS BETWEEN 5 PRECEDING AND 2 PRECEDING',
    'id ROWS BETWEEN 1 PRECEDING AND 2 PRECEDING', 'day GROUPS BETWEEN 2 PRECEDING AND 1 FOLLOWING', 'day GROUPS BETWEEN 1 FOLLOWING AND 2 FOLLOWING',
    'day DESC RANGE BETWEEN ''3 days'' PRECEDING AND ''1 day'' PRECEDING', 'day NULLS FIRST RANGE BETWEEN CURRENT ROW AND ''36 hours'' FOLLOWING',
    'at RANGE BETWEEN ''2 hours'' PRECEDING AND ''1 day'' FOLLOWING', 'price DESC RANGE 0.2 PRECEDING', 'id / 3 RANGE BETWEEN 4 PRECEDING AND 2 FOLLOWING',
    'ratio RANGE CURRENT ROW']) WITH ORDINALITY u(f, n),
  LATERAL (VALUES (''), ('EXCLUDE ' || (ARRAY['CURRENT ROW', 'GROUP', 'TIES'])[1 + n % 3])) v(x);
SELECT frame, digest(format('SELECT id, count(qty) OVER w a, sum(loose) OVER w b, min(city) OVER w c, max(price) FILTER (WHERE qty > 9) OVER w d
    FROM sale WHERE id < 4000 WINDOW w AS (PARTITION BY shop ORDER BY %s)', frame)) FROM frame ORDER BY 1;
SELECT frame, digest(format('SELECT id, first_value(note) OVER w a, last_value(price) OVER w b, nth_value(city, 1 + qty %% 4) OVER w c,
    sum(ratio) OVER w d, string_agg(city, ''/'') OVER w e FROM sale WHERE id < 4000 WINDOW w AS (PARTITION BY shop ORDER BY %s)', frame))
  FROM frame WHERE frame LIKE 'id ROWS%' ORDER BY 1;
SELECT digest('SELECT id, first_value(day) OVER w a, last_value(day) OVER w b, nth_value(day, 3) OVER w c FROM sale
  WINDOW w AS (PARTITION BY shop ORDER BY day GROUPS BETWEEN 1 PRECEDING AND 1 FOLLOWING EXCLUDE TIES)');

-- Long frames, several windows, and windows over groups.
SELECT digest('SELECT id, sum(price) OVER (w ROWS 2500 PRECEDING) a, count(qty) OVER (w ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING) b,
  min(note) OVER (w ROWS BETWEEN 70 PRECEDING AND 70 FOLLOWING) c, avg(qty) OVER (w ROWS BETWEEN 9223372036854775807 PRECEDING AND 5 FOLLOWING) d
  FROM sale WINDOW w AS (ORDER BY id DESC)');
SELECT digest('SELECT id, row_number() OVER (PARTITION BY city ORDER BY note) a, sum(qty) OVER (PARTITION BY city) b,
  rank() OVER (PARTITION BY shop ORDER BY day) c, count(*) OVER () d FROM sale');
SELECT shop, day, rank() OVER (ORDER BY sum(price) DESC), sum(sum(price)) OVER (PARTITION BY shop ORDER BY day) FROM sale GROUP BY 1, 2 ORDER BY 1, 2 LIMIT 5;
SELECT DISTINCT city, count(*) OVER (PARTITION BY city) FROM sale ORDER BY 1 LIMIT 3;

-- Totals of whole partitions, also when they turn out too many for memory.
SELECT digest('SELECT id, avg(price) OVER (PARTITION BY city, qty) a, min(note) FILTER (WHERE qty > 20) OVER (PARTITION BY city) b,
  count(*) OVER () c, max(day) OVER (PARTITION BY loose) d FROM sale');
SELECT n, (SELECT sum(x) FROM (SELECT sum(qty + n) OVER (PARTITION BY city) x FROM sale WHERE qty > 10 * n) s) FROM generate_series(1, 3) n ORDER BY 1;
SET work_mem = '64kB';
SELECT digest('SELECT id, max(note) OVER (PARTITION BY qty * 1000 + id % 1000 + 0 * shop) FROM sale WHERE id + 0 > 0 AND id + 1 > 0 AND id + 2 > 0');
RESET work_mem;

-- The first rows of each group.
SELECT q, digest(format('SELECT * FROM (SELECT id, note, %s OVER (PARTITION BY %s ORDER BY %s) n FROM sale) r WHERE %s', VARIADIC string_to_array(q, ';')))
  FROM unnest(ARRAY['row_number();shop;day DESC, id;n <= 3', 'row_number();city, qty;note;n = 1', 'rank();shop;price;n < 3', 'rank();city;ratio DESC;2 >= n',
    'dense_rank();shop;qty NULLS FIRST;n <= 2', 'dense_rank();city;loose;n = 3', 'row_number();shop;id;n <= 0', 'row_number();qty;at, id;n <= 300',
    'count(*);shop;day;n <= 4']) q ORDER BY 1;
SELECT * FROM (SELECT id, row_number() OVER w n, lead(id) OVER w, count(*) OVER (PARTITION BY qty) FROM sale WINDOW w AS (ORDER BY note)) r WHERE n <= 2 ORDER BY 1;

-- An argument is evaluated only for the rows that core evaluates it for.
SELECT sum(x) FROM (SELECT lag(100 / (10000 - id)) OVER (ORDER BY id) x FROM sale) s;
SELECT sum(x) FROM (SELECT sum(100 / (id - 1)) OVER (ORDER BY id ROWS BETWEEN 1 FOLLOWING AND 2 FOLLOWING) x FROM sale) s;
SELECT id, sum(100 / (id - 9)) OVER (ORDER BY id) FROM sale ORDER BY id LIMIT 3;
SELECT sum(x) FROM (SELECT sum(100 / (id - 9)) OVER (ORDER BY id) x FROM sale) s; -- fails: division by zero
SELECT ntile(0) OVER (ORDER BY note) FROM sale; -- fails: argument of ntile must be greater than zero
SELECT nth_value(id, 0) OVER (ORDER BY note) FROM sale; -- fails: argument of nth_value must be greater than zero
SELECT sum(id) OVER (ORDER BY note ROWS -1 PRECEDING) FROM sale; -- fails: frame starting offset must not be negative
SELECT sum(id) OVER (ORDER BY qty RANGE -1 PRECEDING) FROM sale; -- fails: invalid preceding or following size

SELECT * FROM (SELECT row_number() OVER w n, nth_value(id, 4 - id) OVER w, array_agg(id) OVER w FROM sale WINDOW w AS (ORDER BY id)) s WHERE n <= 2; -- runs: ColumnarSort
SELECT * FROM (SELECT row_number() OVER () n FROM sale WHERE 1 / (id - 9000) = 0) s WHERE n <= 2; -- runs: ColumnarScan

-- Parameters and rescans.
SET plan_cache_mode = force_generic_plan;
PREPARE moving(int, int) AS SELECT sum(x) FROM (SELECT sum(qty) OVER (PARTITION BY city ORDER BY id ROWS BETWEEN $1 PRECEDING AND $2 FOLLOWING) x FROM sale) s;
EXECUTE moving(2, 3);
EXECUTE moving(2, NULL); -- fails: frame ending offset must not be null
PREPARE best(int) AS SELECT sum(id) FROM (SELECT id, row_number() OVER (PARTITION BY shop ORDER BY price, id) n FROM sale) s WHERE n <= $1;
EXECUTE best(2);
EXECUTE best(NULL);
SELECT n, (SELECT sum(x) FROM (SELECT max(id + n) OVER (PARTITION BY shop ORDER BY id ROWS n PRECEDING) x FROM sale WHERE qty <> n) s) FROM generate_series(1, 3) n ORDER BY 1;

-- Users' aggregates run through their own functions; in core's node if they have an inverse.
CREATE AGGREGATE mixed(int) (sfunc = int84mi, stype = int8, initcond = 1);
CREATE AGGREGATE total(int) (sfunc = int4pl, stype = int, msfunc = int4pl, minvfunc = int4mi, mstype = int);
SELECT digest('SELECT id, mixed(qty) OVER w a, mixed(qty) OVER (w ROWS 1 PRECEDING) b FROM sale WINDOW w AS (PARTITION BY shop ORDER BY id)');
SELECT digest('SELECT id, total(qty) OVER (PARTITION BY shop ORDER BY id ROWS 4 PRECEDING) FROM sale'); -- runs: ColumnarSort

-- In several processes, also under a rescan and with a placeholder for an argument.
SET parallel_setup_cost = 0;
SET min_parallel_table_scan_size = 0;
SET enable_material = off;
CREATE TABLE visit AS SELECT i id, i % 997 guest, i * 7 % 31 page FROM generate_series(1, 60000) i;
ANALYZE visit;
-- runs: Parallel ColumnarWindow
SELECT sum(n * id) FROM (SELECT id, rank() OVER (PARTITION BY guest ORDER BY page) + count(*) OVER (PARTITION BY page) n FROM visit) s;
SELECT sum(id / n), max(t) FROM (SELECT id, count(*) OVER (PARTITION BY guest) n, sum(page) OVER (PARTITION BY page) t FROM visit) s;
SELECT sum(id * 1e6 / n) FROM (SELECT id, sum(id) OVER () n FROM visit) s;
SELECT sum(w) FROM (SELECT sum(k) OVER (PARTITION BY guest ORDER BY id) w FROM visit LEFT JOIN (SELECT id, 1 k FROM sale WHERE id < 1000) b USING (id)) s;
SELECT n, total FROM (VALUES (1), (2)) v(n) LEFT JOIN (SELECT sum(x) total FROM (SELECT lag(id) OVER (PARTITION BY guest ORDER BY id) x FROM visit) s) t ON total::text > n::text ORDER BY 1;
RESET ALL;

-- On disk. Core's windows take minutes there, so they keep their memory.
-- runs: ColumnarWindow
SELECT set_config('work_mem', CASE WHEN current_setting('default_table_access_method') = 'heap'
  OR current_setting('columnar.enable_custom_scan', true) = 'off' THEN '16MB' ELSE '64kB' END, false) AS memory \gset
SET cpu_tuple_cost = 1;
SELECT count(*) FROM (SELECT id, lag(id) OVER () previous, min(note) OVER () FROM (SELECT id, note FROM sale ORDER BY id) o) s WHERE previous > id;
SELECT digest('SELECT id, note, row_number() OVER (PARTITION BY shop) FROM (SELECT * FROM sale ORDER BY shop, id) o');
SELECT digest('SELECT id, lag(note, 1200) OVER w a, lead(city || note, qty) OVER w b, first_value(note) OVER w c, cume_dist() OVER w d,
  sum(price) OVER (w ROWS BETWEEN 1500 PRECEDING AND 9 FOLLOWING) e, sum(ratio) OVER (w ROWS 5 PRECEDING) f, array_agg(qty) OVER (w ROWS 2 PRECEDING) g
  FROM sale WINDOW w AS (PARTITION BY shop = 0 OR qty > 3 ORDER BY id)');
SELECT digest('SELECT note, city, max(id) OVER (ORDER BY day RANGE ''2 days'' PRECEDING) a, count(*) OVER (ORDER BY day GROUPS 3 PRECEDING) b FROM sale');
SELECT digest('SELECT * FROM (SELECT *, rank() OVER (PARTITION BY id % 3000 ORDER BY city) n FROM sale) s WHERE n <= 2');
