-- Joins without an equality: calendars, bands, overlaps and cross joins.
SET timezone = 'America/New_York';
CREATE TABLE event AS
SELECT g AS id, nullif(g % 97, 5) AS n, t AS at, t::timestamptz AS instant, t::date AS day,
  (g % 1009 / 8.0)::numeric(9, 3) AS price, (g % 211 - 100) / 4::float8 AS f, 'e' || g % 50 AS tag
FROM generate_series(1, 9000) g, LATERAL (SELECT timestamp '2024-03-01' + g * interval '7 min') s(t);
INSERT INTO event VALUES (-1, NULL, 'infinity', 'infinity', 'infinity', 'NaN', 'NaN', NULL),
  (-2, NULL, '-infinity', '-infinity', '-infinity', NULL, '-Infinity', NULL),
  (-3, 0, '294276-12-31 23:00', '294276-12-31 12:00+00', '5874897-01-01', 0, '-0', NULL),
  (-4, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
CREATE TABLE band AS
SELECT g AS id, nullif(g * 5, 20) AS low, nullif(g * 5 + g % 4 * 6, 41) AS high, g % 7 AS step,
  g * 2.125 AS cheap, (g * 2.125 + 3)::numeric AS dear, (g - 20)::real AS f, 'e' || g AS tag
FROM generate_series(0, 39) g;
INSERT INTO band VALUES (40, -2147483648, 2147483647, 1, '-Infinity', 'NaN', 'NaN', NULL),
  (41, 2147483647, -2147483648, 1, 2.12500000000000000000001, 2.25000000000000000000001, NULL, NULL);
CREATE TABLE extreme AS SELECT unnest('{-9223372036854775808,-1,0,9223372036854775807,NULL}'::int8[]) AS v;
INSERT INTO extreme SELECT g FROM generate_series(1, 300) g;
VACUUM ANALYZE event, band, extreme;

-- runs: ColumnarLoopJoin
-- A calendar of each type against each type, over a change of the clocks.
SELECT format($$SELECT count(*), count(e.id), sum(e.id * extract(epoch FROM d)::int8 %% 1009)
  FROM (SELECT g::%s AS d FROM generate_series(timestamp '2024-02-27', '2024-03-20', '1 day') g OFFSET 0) c
  %s JOIN event e ON e.%s >= d AND e.%3$s < d + interval '1 day'$$, t, side, col)
FROM unnest('{date,timestamp,timestamptz}'::text[]) t, unnest('{at,instant,day}'::text[]) col,
  unnest('{INNER,LEFT}'::text[]) side ORDER BY 1 \gexec
SELECT d, count(e.id), min(e.at), max(e.at)
FROM generate_series(timestamptz '2024-03-10 00:00', '2024-03-10 05:00', '30 min') d
LEFT JOIN event e ON e.at >= d AND e.at < d + interval '30 min' GROUP BY d ORDER BY d;
SELECT format('SELECT count(*), sum(a.id * b.id) FROM event a JOIN event b ON a.%s %s b.%s WHERE b.id < 3', x, op, y)
FROM (VALUES ('at', 'day'), ('day', 'instant'), ('instant', 'at')) v(x, y), unnest('{<,>=}'::text[]) op ORDER BY 1 \gexec

-- Each kind of join on each kind of condition.
CREATE TABLE test (condition text) USING heap;
INSERT INTO test VALUES ('e.n BETWEEN b.low AND b.high'), ('b.high > e.n AND b.low < e.n'), ('e.n > b.high'),
  ('e.price >= b.cheap AND e.price < b.dear'), ('e.price <= b.dear AND e.n > b.low'),
  ('e.f >= b.f AND e.f <= b.f + 1'), ('e.n <= b.high AND e.id >= b.low AND e.tag > b.tag'),
  ('e.n < b.low AND b.step = 3 AND e.id < 100'), ('e.n < b.step OR e.id < b.high');
-- runs: any plan
SELECT format(query, condition) FROM test, unnest(ARRAY[
  'SELECT count(*), sum(e.id * b.id), max(e.tag || b.tag) FROM event e JOIN band b ON %s',
  'SELECT count(*), count(b.id), sum(e.id * b.id) FROM event e LEFT JOIN band b ON %s AND b.id < 40',
  'SELECT count(*), count(e.id), sum(e.id * b.id) FROM band b LEFT JOIN event e ON %s',
  'SELECT count(*), sum(id) FROM event e WHERE EXISTS (SELECT FROM band b WHERE %s AND b.id < 40)',
  'SELECT count(*), sum(id) FROM event e WHERE NOT EXISTS (SELECT FROM band b WHERE %s)',
  'SELECT count(*), sum(id) FROM band b WHERE EXISTS (SELECT FROM event e WHERE %s)',
  'SELECT count(*), sum(id) FROM band b WHERE NOT EXISTS (SELECT FROM event e WHERE %s)']) query ORDER BY 1 \gexec

-- runs: ColumnarLoopJoin
SELECT format('SELECT count(*), sum(a.v / 7 + b.v / 9) FROM extreme a JOIN extreme b ON a.v %s b.v AND b.v %s a.v', x, y)
FROM unnest('{<,<=,>,>=}'::text[]) x, unnest('{<,<=,>,>=}'::text[]) y ORDER BY 1 \gexec
SELECT count(*), sum(e.id + b.id) FROM event e, band b;
SELECT count(*) FROM event e, (SELECT avg(n) AS mean FROM event) a WHERE e.n > a.mean;
SELECT count(*), count(e.id) FROM band b LEFT JOIN event e ON e.n >= b.low AND e.id % 2 > 1;
SELECT count(*), count(b.id) FROM event e LEFT JOIN band b ON e.n >= b.low AND b.id < -9;
SELECT count(*) FROM band b FULL JOIN event e ON e.n >= b.low; -- fails: FULL JOIN is only supported

-- An operand is evaluated for no row that the conditions before it keep out.
SELECT count(*) FROM event e JOIN band b ON e.n >= b.low AND e.n < b.high + 100 / (b.id - 30) AND b.id < 40;
SELECT count(*) FROM event e JOIN band b ON e.n >= b.low AND e.n < b.high + 100 / (b.id - 3) AND b.id < 40; -- fails: division by zero
SELECT count(*) FROM event e JOIN band b ON e.n > b.low AND 100 / e.n < b.high AND b.id < 40;
SELECT count(*) FROM event e JOIN band b ON e.price > b.cheap AND e.price < b.dear / (b.id - 1) AND b.id < 40 AND e.price <= 2.125;
SELECT count(*) FROM event e JOIN band b ON e.n < b.step AND e.id < 700 / b.step AND e.n < b.low;
SELECT count(*) FROM band b LEFT JOIN event e ON b.step <> 0 AND e.n < 70 / b.step;
SELECT count(*) FROM band b LEFT JOIN event e ON e.n < 70 / b.step AND e.id % 2 > 1; -- runs: any plan
SELECT count(*) FROM event e WHERE e.n >= 0 AND EXISTS (SELECT FROM band b WHERE e.n < 1000 / (1 - b.id)); -- runs: any plan

-- Rescans, with parameters in the bounds and in either side.
SELECT s, (SELECT count(*) FROM event e JOIN band b ON e.n >= b.low::int8 + s AND e.n < b.high),
  (SELECT count(e.id) FROM band b LEFT JOIN event e ON e.n BETWEEN b.low AND b.high AND e.id % 3 = s),
  (SELECT count(*) FROM event e JOIN band b ON e.n BETWEEN b.low AND b.high WHERE b.step = s),
  (SELECT count(*) FROM band b WHERE EXISTS (SELECT FROM event e WHERE e.n BETWEEN b.low AND b.high AND e.id < s * 20))
FROM generate_series(0, 3) s ORDER BY s;

-- Tables that take several memory loads.
SET work_mem = '64kB';
SET hash_mem_multiplier = 1;
CREATE VIEW early AS SELECT * FROM event WHERE id BETWEEN 1 AND 1400;
SELECT count(*), sum(a.id - b.id), max(a.tag || b.tag) FROM early a JOIN early b ON a.at >= b.at AND a.at < b.at + interval '20 min';
SELECT count(*), count(b.id), max(a.tag || b.tag) FROM early a LEFT JOIN early b ON b.id > a.id * 2 AND b.id <= a.id * 2 + 2;
SELECT count(*) FROM early a WHERE NOT EXISTS (SELECT FROM early b WHERE b.id > a.id AND b.n > a.n);
SELECT count(*) FROM early a WHERE EXISTS (SELECT FROM early b WHERE b.id < a.id AND b.f > a.f);
