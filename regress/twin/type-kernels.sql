-- Kernels for uuid, interval, inet and numerics of mixed scales, and the least and greatest strings
-- of a dictionary under a collation.
\set VERBOSITY terse
SET max_parallel_workers_per_gather = 0;
-- A stand-in, which the real collation hides on a server that has ICU.
CREATE COLLATION "en-x-icu" FROM "C";
CREATE TABLE pairs (id int, a_key uuid, b_key uuid, a_span interval, b_span interval, a_host inet, b_host inet,
  a_amount numeric, b_amount numeric, a_at timestamptz, b_at timestamptz);
WITH v AS (SELECT * FROM unnest(
  '{00000000000000000000000000000000,000000000000000000000000000000ff,00000000000000008000000000000000,00000000000000010000000000000000,
    7fffffffffffffffffffffffffffffff,80000000000000000000000000000000,ffffffffffffffffffffffffffffffff,01000000000000000000000000000000,NULL}'::uuid[],
  '{0,1 mon,30 days,720 hours,-1 year -1 mon 3 days 0.1 s,1 day -24:00:00.000001,25 years 0.000007 s,-100 days,NULL}'::interval[],
  '{0.0.0.0/0,10.1.2.3,10.1.2.3/8,10.0.0.0/8,10.128.0.0/9,200.1.2.3/31,::a01:203/127,::/0,::a01:202}'::inet[],
  '{0,0.00,1.5,1.50,-7.125,100,0.000000000000000001,999999999999999999,NULL}'::numeric[],
  '{2020-01-01,2020-01-02,2020-01-02 00:00:00.000001,2019-12-31 23:59,1800-05-05,2021-03-28 01:30,9000-01-01,2000-01-01,NULL}'::timestamptz[])
  WITH ORDINALITY AS v(key, span, host, amount, at, place))
INSERT INTO pairs SELECT a.place * 10 + b.place, a.key, b.key, a.span, b.span, a.host, b.host, a.amount, b.amount, a.at, b.at
FROM v a, v b;
INSERT INTO pairs (id, a_span, b_span, a_amount, b_amount) VALUES
  (100, '178000000 years', '-2147483648 days', 'NaN', 1e30), (101, '-2147483648 days', '2562047788 hours', 1e-30, 'Infinity');

-- On ordinary values of several scales, on those that need 128 bits, and on all.
CREATE FUNCTION digest(expression text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  results text[];
  result text;
  last int;
BEGIN
  FOREACH last IN ARRAY '{6, 9, 10}'::int[] LOOP
    BEGIN
      EXECUTE format('SELECT count(nullif(r, ''false'')) || '' '' || sum(hashtext(id || coalesce(r, ''?'')))
        FROM (SELECT id, (%s)::text AS r FROM pairs WHERE id / 10 <= $1 AND id %% 10 <= $1 OFFSET 0) s', expression)
        INTO result USING last;
    EXCEPTION WHEN data_exception THEN
      result := SQLERRM;
    END;
    results := results || result;
  END LOOP;
  RETURN results;
END$$;

SELECT e, digest(e) FROM unnest('{key,span,host,amount}'::text[]) c, unnest('{<,<=,=,<>,>=,>}'::text[]) op,
  format('a_%s %s b_%1$s', c, op) e;
SELECT e, digest(e) FROM unnest('{<<,<<=,>>,>>=,&&}'::text[]) op, format('a_host %s b_host', op) e;
SELECT e, digest(e) FROM unnest(ARRAY[
  'family(%s) * 1000 + masklen(%1$s)', 'host(%s)', 'network(%s)', 'set_masklen(%s, 13)', 'set_masklen(%s::cidr, 7)',
  'set_masklen(%s::cidr, -1)', 'set_masklen(%s, 100)', 'set_masklen(%s, -2)']) f,
  format(f, 'CASE WHEN id % 2 = 0 THEN a_host ELSE b_host END') e;
SELECT e, digest(e) FROM unnest(ARRAY[
  $$a_key > '00000000000000008000000000000000'$$, $$a_key IN ('000000000000000000000000000000ff', 'ffffffffffffffffffffffffffffffff')$$,
  $$a_key NOT IN (SELECT b_key FROM pairs WHERE id < 14)$$, $$greatest(a_key, b_key)$$, $$a_key IS DISTINCT FROM b_key$$,
  $$a_span IN ('1 mon', '0')$$, $$a_host <<= '10.0.0.0/8'$$, $$a_at - b_at$$, $$a_at::timestamp - '2020-01-01'$$,
  $$a_at - b_at > '1 day'$$, $$extract(epoch FROM a_at - b_at)$$, $$extract(epoch FROM a_span)$$, $$date_part('EPOCH', a_span)$$,
  $$a_amount + b_amount$$, $$a_amount - b_amount$$, $$a_amount * b_amount$$, $$a_amount / nullif(b_amount, 0)$$,
  $$a_amount / b_amount$$, $$-a_amount$$, $$a_amount * 1.19 + id$$, $$a_amount::float8$$, $$a_amount > 1.499$$,
  $$a_amount BETWEEN 0 AND 1.5$$, $$a_amount IN (1.500, 0, 100)$$, $$least(a_amount, b_amount)$$, $$nullif(a_amount, b_amount)$$,
  $$width_bucket(a_amount, 0, 3, 2)$$, $$width_bucket(id / 30.0, 0.5, 2.5, 6)$$, $$width_bucket(id, 20, 50, 10)$$,
  $$width_bucket(id * 0.1::float8, 1.1, 6.6, 55)$$, $$width_bucket(id, 50, 20, 7)$$, $$width_bucket(id, 5, 5, 7)$$,
  $$width_bucket(id, 0, 50, 0)$$, $$width_bucket(a_amount::float8, 0, 'Infinity', 3)$$]) e;

-- runs: ColumnarAgg, ColumnarScan
SELECT id / 10, sum(b_span), avg(b_span), avg(a_at - b_at), avg(DISTINCT b_span) FILTER (WHERE id % 10 <> 3 AND id % 10 <> 4), sum(b_amount)
FROM pairs WHERE id < 100 GROUP BY 1 ORDER BY 1;
SELECT sum(a_span), avg(a_span), count(a_span) FROM pairs WHERE id BETWEEN 90 AND 100;
SELECT avg(least(a_span, b_span)) FROM pairs WHERE id >= 100; -- fails: interval out of range
SELECT count(DISTINCT (a_key, b_amount)), count(DISTINCT ROW(a_key)), count(DISTINCT a_key),
  count(DISTINCT (a_span, b_host::text)) FILTER (WHERE id > 30) FROM pairs;
SELECT id % 3, count(DISTINCT (a_amount, b_key, 1)), count(*) FROM pairs GROUP BY ROLLUP (1) ORDER BY 1;
SELECT count(DISTINCT (1, id::text::xid)) FROM pairs; -- fails: could not identify

-- Each stripe has another dictionary, of which no row that is left uses the extremes.
CREATE TABLE visits (id int, city text COLLATE "en-x-icu");
DO $$BEGIN
  FOR stripe IN 0..2 LOOP
    INSERT INTO visits SELECT i, (ARRAY['a', 'B', 'é', 'Z', '_e'])[hashint4(i) & 7] || (hashint4(-i) & 63) + stripe % 2 * 30
    FROM generate_series(stripe * 12000, stripe * 12000 + 11999) i;
    COMMIT;
  END LOOP;
END$$;
DELETE FROM visits WHERE city IN ('Z93', '_e0');
SELECT min(city), max(city), min(city COLLATE "C"), max(city) FILTER (WHERE city < 'c') FROM visits;
SELECT id % 3, min(city), max(city) FROM visits WHERE id % 11 < 7 GROUP BY 1 ORDER BY 1;
SELECT sum(hashtext(k || low || high)) FROM (SELECT id % 997 AS k, min(city) AS low, max(city) AS high FROM visits GROUP BY 1) s;
