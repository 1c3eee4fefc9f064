-- Chunk groups are skipped, and filters proven, by the bounds of an expression that keeps a column's
-- order. No answer changes where clocks go back or skip a day, or where a bound would overflow.
\set VERBOSITY terse
CREATE TABLE log (id int, small int2, price numeric, day date, at timestamp, instant timestamptz, key oid);
-- Each stretch of 8,192 rows fills a chunk group, and starts or ends near a change of some zone.
INSERT INTO log
SELECT i, i / 2, round(i / 7.0, i % 3), start::date + i % 8192 / 4000, start + i % 8192 * step,
  (start + i % 8192 * step) AT TIME ZONE 'UTC', 2147475456::int8 + i / 2
FROM generate_series(0, 49151) i, LATERAL (SELECT
  ('{2018-02-18 01:30, 2018-02-17 00:00, 2018-11-04 02:30, 2011-12-29 20:00, 2021-01-30 12:00, 2021-04-03 14:50}'::timestamp[])[i / 8192 + 1],
  ('{1 s, 11.6 s, 0.6 s, 20 s, 9 s, 0.2 s}'::interval[])[i / 8192 + 1]) s(start, step)
ORDER BY i;
INSERT INTO log VALUES (2147483647, 32767, 'NaN', 'infinity', 'infinity', '294276-12-31 00:00+00', 0), (-5, NULL, NULL, NULL, NULL, NULL, NULL);
DELETE FROM log WHERE id = 2147483647;

-- Compares the expression with its own least and greatest value in each of some stretches.
CREATE FUNCTION digest(expression text, stretches int[]) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  counts int8[];
  found int8;
  test text;
BEGIN
  FOR test IN EXECUTE format($q$
    SELECT format('%%s %%s %%L', $1, op, value)
    FROM (SELECT min(%1$s), max(%1$s) FROM log WHERE id >= 0 AND id / 8192 = ANY ($2) GROUP BY id / 8192) bounds,
      LATERAL (VALUES ('<=', min), ('>', min), ('=', max)) t(op, value) ORDER BY min, max, op COLLATE "C"$q$, expression)
    USING expression, stretches
  LOOP
    EXECUTE 'SELECT count(*) FROM log WHERE ' || test INTO found;
    counts := counts || found;
  END LOOP;
  RETURN counts;
END$$;
SET max_parallel_workers_per_gather = 0;

SELECT e, digest(e, '{1, 4}') FROM unnest(ARRAY[
  'id + 5', '5 - id', '3 * id', 'id * -1', 'id / 1000', 'id % 1000', '100000 / (id + 6)', 'small + 1::int2', 'id::float4',
  'key::int4 / 2', 'price + 0.25', 'round(price)', 'price::int', 'day + 7', 'date ''2020-01-01'' - day',
  'day + interval ''1 month''', 'at + interval ''1 month''', 'at - interval ''1 day 2 hours''', 'at::date',
  'date_trunc(''month'', at)', 'date_bin(''15 min'', instant, ''2001-01-01 00:00+00'')', 'extract(year FROM day)',
  'extract(hour FROM at)', 'date_part(''epoch'', instant)']) e;

PREPARE zoned(int[]) AS SELECT e, digest(e, $1) FROM unnest(ARRAY[
  'instant::date', 'instant::timestamp', 'at::timestamptz', 'day::timestamptz', 'date_trunc(''hour'', instant)',
  'date_trunc(''day'', instant)', 'instant + interval ''1 day''', 'instant - interval ''259 days''']) e;
SET timezone = 'America/Sao_Paulo';
EXECUTE zoned('{0, 1, 2}');
SET timezone = 'Pacific/Apia';
EXECUTE zoned('{3}');
SET timezone = 'Australia/Lord_Howe';
EXECUTE zoned('{5}');
SELECT e, digest(e, '{0, 1}') FROM unnest(ARRAY[
  '(instant AT TIME ZONE ''America/Sao_Paulo'')', '(at AT TIME ZONE ''UTC'' AT TIME ZONE ''America/Sao_Paulo'')::date',
  'date_trunc(''day'', instant, ''America/Sao_Paulo'')']) e;
SELECT count(*) FROM log WHERE at::date IN ('2018-02-17', '2021-01-31');
SELECT count(*) FROM log WHERE at::date <> '2018-02-18' OR id + 1 < 0;

-- The other arguments may be known only as a scan starts, keep no order then, or be NULL.
SELECT step, (SELECT count(*) FROM log WHERE id * step BETWEEN -20000 AND 20000 AND id / step <> 7)
FROM unnest('{2, -1, NULL, 3}'::int[]) step;
SELECT unit, zone, (SELECT count(*) FROM log WHERE date_trunc(unit, instant AT TIME ZONE zone) < '2018-02-18')
FROM unnest('{day, decade, hour}'::text[]) unit, unnest('{America/Sao_Paulo, JST, NULL, Asia/Tokyo}'::text[]) zone ORDER BY 1, 2;
SELECT field, (SELECT count(*) FROM log WHERE date_part(field, at) > 3) FROM unnest('{year, hour, epoch}'::text[]) field;
SELECT count(*) FROM log WHERE at + (now() - now()) < '2018-02-18' AND day - (SELECT 3) IN ('2018-02-14', '2011-12-26');
SELECT count(*) FROM log WHERE id < -100 AND id + 1 / (SELECT 0) > 0;
SELECT count(*) FROM log WHERE id + 1 / (SELECT 0) > 0; -- fails: division by zero

-- Row comparisons end at the first field that differs or is NULL.
SELECT format('SELECT count(*), count(%1$s), count(*) FILTER (WHERE NOT %1$s), (SELECT count(*) FROM log WHERE %1$s) FROM log',
  format(test, op))
FROM unnest('{<,<=,>,>=}'::text[]) op, unnest(ARRAY[
  '(small, id) %s (4096, 8192)', '(day, price, id) %s (''2018-02-17'', 1500, 10500::int8)', '(id, small) %s (-5, 1)',
  '(small, id) %s (100, NULL)', '(small, 1 / (id + 5)) %s (100, 0)']) test \gexec
