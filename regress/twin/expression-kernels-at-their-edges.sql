-- Each operation on each pair of edge values: the result or the error, one row at a time so that
-- no other row sends the batch to the real function, and then on all rows that have a result.
CREATE TABLE edges (id int, a_int2 int2, b_int2 int2, a_int4 int4, b_int4 int4, a_int8 int8, b_int8 int8,
    a_float4 float4, b_float4 float4, a_float8 float8, b_float8 float8, a_numeric numeric, b_numeric numeric,
    a_date date, b_date date, a_timestamp timestamp, b_timestamp timestamp,
    a_timestamptz timestamptz, b_timestamptz timestamptz, a_oid oid, b_oid oid, a_text text, b_text text);
WITH v AS (
    SELECT * FROM unnest(
        '{0,-1,2,181,182,-32768,32767,NULL}'::int2[],
        '{0,-1,3,46340,46341,-2147483648,2147483647,NULL}'::int4[],
        '{0,-1,-7,3037000500,9007199791611905,-9223372036854775808,9223372036854775807,NULL}'::int8[],
        '{0,-0,2.5,1e-45,3.4e38,32767.5,NaN,-Infinity}'::float4[],
        '{0,-0,3.5,1e-300,1e300,9223372036854775807,NaN,Infinity}'::float8[],
        '{0.00,-0.5,2147483647.5,999999999999999999,0.000000000000000001,-99999999999999999999999999999999999999,NaN,99.995}'::numeric[],
        '{2011-12-30,2011-12-31,2020-01-31,0003-03-01,0001-12-31 BC,5874897-12-31,infinity,-infinity}'::date[],
        '{2011-12-30,2020-02-29 23:59:59.999999,1969-12-31 23:59:59.5,0004-01-01,2021-01-03 01:00,294276-12-31,infinity,NULL}'::timestamp[],
        '{2011-12-30 10:00+00,2011-12-30 09:59:59+00,2018-11-04 03:00+00,2018-02-18 02:30+00,1800-01-01 00:00+00,9000-07-01 00:00+00,-infinity,NULL}'::timestamptz[],
        '{0,1,2147483647,2147483648,4294967295,5,6,NULL}'::oid[],
        ARRAY['', 'a', 'a ', 'añb', '%', 'a\', 'A_B', NULL]
    ) WITH ORDINALITY AS v(i2, i4, i8, f4, f8, n, d, ts, tz, o, t, place))
INSERT INTO edges
SELECT a.place * 10 + b.place, a.i2, b.i2, a.i4, b.i4, a.i8, b.i8, a.f4, b.f4, a.f8, b.f8, a.n, b.n,
    a.d, b.d, a.ts, b.ts, a.tz, b.tz, a.o, b.o, a.t, b.t
FROM v AS a, v AS b;

CREATE FUNCTION digest(expression text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    query text := format(
        'SELECT string_agg(r::text, '''' ORDER BY r.id) FROM (SELECT id, %s FROM edges WHERE id = ANY ($1) OFFSET 0) r',
        expression);
    passed int[] := '{}';
    results text := '';
    result text;
    row_id int;
BEGIN
    FOR row_id IN SELECT id FROM edges WHERE expression ~ '\mb_' OR id % 10 = 1 ORDER BY id LOOP
        BEGIN
            EXECUTE query INTO result USING ARRAY[row_id];
            passed := passed || row_id;
        EXCEPTION WHEN data_exception OR feature_not_supported THEN
            result := SQLERRM;
        END;
        results := results || result;
    END LOOP;
    EXECUTE query INTO result USING passed;
    RETURN cardinality(passed) || ' ' || left(md5(results || coalesce(result, '')), 12);
END $$;
SET max_parallel_workers_per_gather = 0;
SET jit = off;

SELECT e, digest(e)
FROM unnest('{int2,int4,int8,float4,float8,numeric}'::text[], '{int2,int8,int8,float4,float4,numeric}'::text[]) AS t(a, b),
    unnest('{+,-,*,/,<}'::text[]) AS op, format('a_%s %s b_%s', a, op, b) AS e;
SELECT e, digest(e)
FROM unnest('{int2,int4,int8,float4,float8,numeric}'::text[]) AS t,
    unnest('{%s::int2,%s::int4,%s::int8,%s::float4,%s::float8,%s::numeric,-%s,abs(%s)}'::text[]) AS f,
    format(f, 'a_' || t) AS e;
SELECT e, digest(e) FROM unnest(ARRAY[
    'a_int4 / b_int4', 'a_int4 % b_int4', 'a_int8 % b_int8', 'a_float8 * b_float8', 'a_float8 / b_float8',
    'a_numeric::numeric(4, 2)', 'a_numeric::numeric(38, 20)', 'a_numeric::numeric(5, -2)',
    'floor(a_numeric)', 'ceil(a_numeric)', 'floor(-a_numeric)', 'ceiling(-a_numeric)', 'floor(a_int8 / 100.0)',
    'round(a_numeric, 2)', 'round(a_numeric, 0)', 'trunc(a_numeric, 40)', 'a_numeric > 99.9949',
    'a_numeric <= -0.45', 'a_numeric < 1e37', 'a_numeric IN (0, 99.995, 1e30)', 'greatest(a_numeric, b_numeric)',
    'a_oid < b_oid', 'a_oid >= 2147483648', 'a_oid IN (4294967295, 1)', 'a_float8 NOT IN (0, ''NaN'')',
    'a_date - b_date', 'a_date + b_int4', 'a_date + interval ''1 month''', 'a_date::timestamp',
    'a_timestamp - interval ''5 years 1 day''', 'a_timestamp + interval ''-1 month 25 hours''',
    'a_timestamp < date ''5874897-12-31''', 'a_date <= timestamp ''infinity''', 'a_date > timestamp ''294276-12-31''',
    'date_bin(''1 hour'', a_timestamp, ''2020-01-01 00:20'')', 'date_bin(''-1 hour'', a_timestamp, ''2020-01-01'')',
    'extract(hour FROM a_date)', 'date_trunc(''dow'', a_timestamp)', 'date_part(''nonsense'', a_timestamp)',
    'a_text LIKE b_text', 'a_text LIKE ''a\''', 'a_text LIKE ''a_b''', 'a_text ILIKE ''a\_%''',
    'a_text::bpchar = b_text::bpchar', 'a_text < b_text COLLATE "C"', 'length(a_text)',
    'substr(a_text, 0, 3)', 'substr(a_text, 2, -1)', 'substr(a_text, 2, 2147483647)',
    'substr(a_text, -2147483648, 2147483647)', 'substr(a_text, -2147483648)']) AS e;

-- Apia skipped a day, and in Sao Paulo clocks changed at midnight.
PREPARE zoned AS SELECT e, digest(e) FROM unnest(ARRAY[
    'a_date::timestamptz', 'a_timestamptz::date', 'a_timestamptz::timestamp',
    'a_date = timestamptz ''2011-12-30 10:00+00''', 'a_date < timestamptz ''2011-12-30 10:00+00''',
    'a_date = ANY (ARRAY[timestamptz ''2011-12-30 10:00+00''])', 'a_timestamptz >= date ''2011-12-30''',
    'date_trunc(''hour'', a_timestamptz)', 'date_trunc(''day'', a_timestamptz)',
    'date_trunc(''week'', a_timestamptz)', 'extract(hour FROM a_timestamptz)',
    'extract(second FROM a_timestamptz)', 'date_part(''epoch'', a_timestamptz)',
    'a_timestamptz + interval ''1 day''']) AS e;
SET timezone = 'Pacific/Apia';
EXECUTE zoned;
SET timezone = 'America/Sao_Paulo';
EXECUTE zoned;
SET timezone = '+05:45';
EXECUTE zoned;
