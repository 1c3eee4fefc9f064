-- Percentiles, mode, and aggregates with ORDER BY or DISTINCT, in memory and from files.
CREATE TABLE hit (id int, g int, ms int, big int8, f float8, r float4, price numeric(9, 2), loose numeric, url text, took interval, day date);
INSERT INTO hit SELECT i, nullif(i % 4, 3), nullif(i * 7919 % 1009 - 300, 5), CASE WHEN i % 1000 = 0 THEN (i - 15000) * 600000000000000 ELSE i % 3 END,
  CASE i % 997 WHEN 0 THEN 'NaN' WHEN 1 THEN 'Infinity' WHEN 2 THEN '-Infinity' ELSE sin(i) * 10 ^ (i % 7) END, cos(i),
  CASE WHEN i % 5000 = 0 THEN 'NaN' ELSE i * 31 % 2003 / 4.0 - 99 END, i % 701 * 1.5, nullif('/p/' || i * i % 83, '/p/1'), i % 577 * interval '1 hour 7 seconds', date '2020-01-01' + i % 400
  FROM generate_series(1, 30000) i;
ANALYZE hit;
-- runs: ColumnarAgg, ColumnarScan
CREATE VIEW percentiles AS SELECT g, percentile_cont(0.5) WITHIN GROUP (ORDER BY ms) a, percentile_cont(0.937) WITHIN GROUP (ORDER BY ms DESC) b,
  percentile_cont(ARRAY[0, 0.0011, 0.3, NULL, 0.3, 0.9985, 1]) WITHIN GROUP (ORDER BY f) c, percentile_disc('{{0.9,0},{1,0.0002}}'::float8[]) WITHIN GROUP (ORDER BY big) d,
  percentile_disc(0.2) WITHIN GROUP (ORDER BY r DESC) e, percentile_disc('[3:5]={0,0.41,1}'::float8[]) WITHIN GROUP (ORDER BY price) f, percentile_disc(0.7) WITHIN GROUP (ORDER BY loose) h,
  percentile_disc(ARRAY[0.1, 0.9]) WITHIN GROUP (ORDER BY url COLLATE "C" DESC) i, percentile_cont(0.333) WITHIN GROUP (ORDER BY took) j,
  percentile_disc(0.5) WITHIN GROUP (ORDER BY day) FILTER (WHERE g = 1) k, count(ms) FROM hit GROUP BY ROLLUP (g);
CREATE VIEW lists AS SELECT g, md5(string_agg(url, ',' ORDER BY ms DESC NULLS LAST, id)) a, md5(array_agg(price ORDER BY url, id DESC)::text) b,
  md5(jsonb_agg(took ORDER BY id) FILTER (WHERE ms > 0)::text) c, sum(r ORDER BY id) d, md5(string_agg(DISTINCT url, '|')) e, md5(array_agg(DISTINCT ms ORDER BY ms DESC)::text) f,
  md5(jsonb_object_agg(DISTINCT ms % 5 || '', ms % 5) FILTER (WHERE ms > 0)::text) h, count(DISTINCT url) FROM hit GROUP BY g;
CREATE VIEW modes AS SELECT g, mode() WITHIN GROUP (ORDER BY ms) a, mode() WITHIN GROUP (ORDER BY ms DESC) b, mode() WITHIN GROUP (ORDER BY url) c,
  mode() WITHIN GROUP (ORDER BY price) FILTER (WHERE g > 0) d, mode() WITHIN GROUP (ORDER BY id) e, count(DISTINCT ms) FROM hit GROUP BY CUBE (g);
CREATE VIEW many AS SELECT count(*), sum(a::numeric) a, sum(hashtext(b)) b, sum(c) c FROM (SELECT percentile_cont(0.25) WITHIN GROUP (ORDER BY ms) a,
  string_agg(url, '' ORDER BY id DESC) b, mode() WITHIN GROUP (ORDER BY g) c FROM hit GROUP BY CASE WHEN id % 3 = 0 THEN 0 ELSE id % 6007 END) s;
SELECT * FROM percentiles ORDER BY g, count;
SELECT * FROM lists ORDER BY g;
SELECT * FROM modes ORDER BY 1, 2, 3, 4, 5, 6, 7;
SELECT * FROM many;
SELECT percentile_cont(NULL::float8) WITHIN GROUP (ORDER BY ms), percentile_disc('{}'::float8[]) WITHIN GROUP (ORDER BY ms), percentile_cont('{NULL}'::float8[]) WITHIN GROUP (ORDER BY took) FROM hit;
SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY ms), percentile_disc(ARRAY[2.0]) WITHIN GROUP (ORDER BY url), mode() WITHIN GROUP (ORDER BY ms), array_agg(id ORDER BY id), count(id ORDER BY ms) FROM hit WHERE r > 2;
SELECT percentile_cont(1.5) WITHIN GROUP (ORDER BY ms) FROM hit WHERE r > 2; -- fails: percentile value 1.5 is not between 0 and 1
SELECT percentile_disc(ARRAY[0.5, 'NaN']) WITHIN GROUP (ORDER BY ms) FROM hit; -- fails: is not between 0 and 1
-- Small groups, with NULLs, constants, and DISTINCT on a type that has no hash function.
SELECT sum(hashtext(s::text)) FROM (SELECT string_agg(DISTINCT url, NULL), string_agg(url, nullif(g, 1)::text ORDER BY ms, id), string_agg(url::bytea, '\x00' ORDER BY id DESC),
  array_agg(DISTINCT g ORDER BY g NULLS FIRST), array_agg(loose ORDER BY id), array_agg(took ORDER BY url, id) FILTER (WHERE ms > 600), array_agg(DISTINCT 7), array_agg(NULL::text ORDER BY id),
  array_agg(ARRAY[g, ms] ORDER BY id), array_agg(DISTINCT (g % 2)::bit(3)), jsonb_object_agg('k', ms ORDER BY id) FROM hit GROUP BY id / 6) s;
SELECT array_agg(DISTINCT g::bit(3)), string_agg('x', '' ORDER BY id) FILTER (WHERE id % 20 = 0) = repeat('x', 1500) FROM hit;
-- One state for an integer and its cast.
SELECT g, percentile_disc(0.3) WITHIN GROUP (ORDER BY big), percentile_cont(0.9999) WITHIN GROUP (ORDER BY big), percentile_disc(0.0001) WITHIN GROUP (ORDER BY big::float8),
  percentile_cont(0.4) WITHIN GROUP (ORDER BY ms::int2), percentile_disc(0.4) WITHIN GROUP (ORDER BY ms::int2) FROM hit GROUP BY g ORDER BY g;
-- Constants and casts that an outer join makes NULL.
SELECT a.g, md5(string_agg(k, ',' ORDER BY a.id)), percentile_cont(0.3) WITHIN GROUP (ORDER BY x) FROM hit a
  LEFT JOIN (SELECT id, 'k' AS k, coalesce(ms, 0)::float8 AS x FROM hit) b ON b.id = a.id * 3 GROUP BY 1 ORDER BY 1;
-- Beside a state that cannot be merged.
SELECT g, cardinality(array_agg(id)), percentile_cont(0.5) WITHIN GROUP (ORDER BY r), mode() WITHIN GROUP (ORDER BY url) FROM hit GROUP BY g ORDER BY g;
-- Fractions from elsewhere.
SELECT p, s.* FROM unnest('{0.1,0.5,0.8}'::float8[]) p, LATERAL (SELECT g, percentile_disc(p) WITHIN GROUP (ORDER BY ms) FROM hit GROUP BY g) s ORDER BY 1, 2;
SELECT percentile_cont((SELECT max(g) / 8.0 FROM hit)) WITHIN GROUP (ORDER BY ms) FROM hit;
SELECT g, percentile_cont(g / 4.0) WITHIN GROUP (ORDER BY ms), rank(3) WITHIN GROUP (ORDER BY ms) FROM hit GROUP BY g ORDER BY g; -- runs: ColumnarScan
SET plan_cache_mode = force_generic_plan;
PREPARE q(float8) AS SELECT percentile_cont($1) WITHIN GROUP (ORDER BY r) FROM hit;
EXECUTE q(0.1);
EXECUTE q(0.9);
-- Groups that are read again.
SELECT n, (SELECT max(x) FROM (SELECT array_agg(ms ORDER BY id) x FROM hit GROUP BY id / 3 HAVING percentile_disc(0.5) WITHIN GROUP (ORDER BY ms) < n) s) FROM generate_series(0, 200, 100) n;
SET work_mem = '64kB';
SELECT * FROM percentiles ORDER BY g, count;
SELECT * FROM lists ORDER BY g;
SELECT * FROM modes ORDER BY 1, 2, 3, 4, 5, 6, 7;
SELECT * FROM many;
SELECT md5(percentile_cont(ARRAY(SELECT generate_series(0, 500) / 500.0::float8)) WITHIN GROUP (ORDER BY f)::text) FROM hit;
SELECT g, md5(string_agg(repeat(url, CASE WHEN id % 4999 = 0 THEN 200000 ELSE 1 END), '' ORDER BY id)) FROM hit GROUP BY g ORDER BY g;
