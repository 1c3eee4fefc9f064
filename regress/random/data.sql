-- The tables, each as NAME_heap and NAME_columnar. All but the last three have the same columns,
-- so that any expression fits any of them.
DO $$ BEGIN
    CREATE COLLATION linguistic FROM "und-x-icu";
EXCEPTION WHEN undefined_object THEN
    CREATE COLLATION linguistic FROM "POSIX";
END $$;

-- Zone 0 is tame, 1 has NULLs too, 2 repeats one row, and 3 has the awkward values.
CREATE FUNCTION vary(zone int, tame anyelement, awkward text[] DEFAULT '{NULL}')
RETURNS anyelement LANGUAGE plpgsql AS $$
BEGIN
    IF zone IN (1, 3) AND upto(8) = 0 THEN
        tame := NULL;
    ELSIF zone = 3 AND upto(5) = 0 THEN
        tame := pick(awkward);
    END IF;
    RETURN tame;
END $$;

CREATE FUNCTION phrase(words int) RETURNS text LANGUAGE sql RETURN (
    SELECT string_agg(pick('{ab,Ab,abc,b,special,é,Straße,50%,a_b,http://x.org/,""," "}'), '')
    FROM generate_series(0, upto(words)));

CREATE VIEW new_rows AS
SELECT id, zone,
    vary(zone, upto(21) - 10, '{-32768,32767}')::int2 AS small,
    vary(zone, upto(2001) - 1000, '{-2147483648,2147483647,0,-1}') AS whole,
    vary(zone, upto(4000000)::int8 * 1000 - 1000000000,
        '{-9223372036854775808,9223372036854775807,4294967296,9007199254740993}') AS big,
    vary(zone, (upto(400) - 200) / 4::float4, '{NaN,Infinity,-0,3e38,1e-44}')::float4 AS single,
    vary(zone, (random() - 0.3) * 1000, '{NaN,Infinity,-Infinity,-0,0,1e308,5e-324,2.5}') AS double,
    vary(zone, (upto(2000000) - 500000) / 100.0, '{9999999999999.99,-0.01,0}')::numeric(15, 2)
        AS price,
    vary(zone, round(upto(100) / 1000.0, 3),
        '{NaN,Infinity,-Infinity,1,1.0,1.00,1e30,1e-30,999999999999999999,1e200}') AS rate,
    vary(zone, upto(2) = 0) AS flag,
    vary(zone, pick('{AIR,MAIL,SHIP,air,"",ab,é}'), '{"ab ",İ,K}') AS code,
    vary(zone, phrase(12), ARRAY['', repeat('ab', 3000), '\']) AS note,
    vary(zone, phrase(2)) COLLATE linguistic AS word,
    vary(zone, pick('{ab,"ab ",b,abc,""}'))::char(5) AS padded,
    vary(zone, date '2019-12-01' + upto(900),
        '{infinity,-infinity,0001-01-01,0044-03-15 BC,9999-12-31,5874897-12-31}') AS day,
    vary(zone, timestamp '2019-12-01' + random() * interval '900 days',
        '{infinity,-infinity,1900-02-28 23:59:59.999999,294276-12-31,2020-02-29}') AS moment,
    vary(zone, timestamptz '2020-03-01 00:00+00' + random() * interval '260 days',
        '{infinity,2020-11-01 05:30+00,2020-11-01 06:30+00,1880-01-01 00:00+00,2500-07-01 00:00+00}')
        AS instant,
    CASE WHEN id % 5 = 0 THEN 'word' ELSE 'number' END AS kind,
    CASE WHEN id % 5 = 0 THEN 'n/a' ELSE (id / 2)::text END AS ref
FROM generate_series(0, 4999) AS id, width_bucket(id, '{1400,2000,4100}'::int[]) AS zone;

CREATE TABLE source USING heap AS TABLE new_rows;
DELETE FROM source WHERE zone = 2 AND id > 2000;
INSERT INTO source
SELECT (jsonb_populate_record(s, jsonb_build_object('id', copy))).*
FROM source AS s, generate_series(2001, 4099) AS copy WHERE id = 2000;
CREATE TABLE other_source USING heap AS SELECT * FROM new_rows WHERE id % 23 = 0 AND zone <> 2;

-- Runs the statements once for each twin, with its access method as the default.
CREATE PROCEDURE on_both(statements text) LANGUAGE plpgsql AS $$
DECLARE
    method text;
BEGIN
    FOREACH method IN ARRAY '{heap,columnar}'::text[] LOOP
        PERFORM set_config('default_table_access_method', method, true);
        EXECUTE replace(statements, '#', '_' || method);
    END LOOP;
END $$;

CALL on_both($$
    CREATE TABLE facts# AS SELECT * FROM source ORDER BY id;
    CREATE TABLE labels# AS TABLE other_source;
    CREATE TABLE few# AS SELECT * FROM other_source WHERE id % 13 = 0;

    -- More than one batch, in the same order on both twins. Each ref here is a number.
    CREATE TABLE items# AS
    SELECT * FROM source WHERE zone <> 2 AND kind = 'number' AND id % 3 > 0 ORDER BY id;

    CREATE TABLE indexed# AS SELECT * FROM source WHERE zone <> 2 AND id % 2 = 0;
    CREATE UNIQUE INDEX ON indexed# (id);
    CREATE INDEX ON indexed# (small);
    CREATE INDEX ON indexed# (whole);

    -- Partitioned alike, with a heap partition in different places.
    CREATE TABLE parts# (LIKE source) PARTITION BY RANGE (small);
    CREATE TABLE parts_low# PARTITION OF parts# FOR VALUES FROM (-10) TO (-3);
    CREATE TABLE parts_middle# PARTITION OF parts# FOR VALUES FROM (-3) TO (4) USING heap;
    CREATE TABLE parts_rest# PARTITION OF parts# DEFAULT;
    INSERT INTO parts# SELECT * FROM source WHERE zone <> 2;
    CREATE TABLE slices# (LIKE source) PARTITION BY RANGE (small);
    CREATE TABLE slices_low# PARTITION OF slices# FOR VALUES FROM (-10) TO (-3) USING heap;
    CREATE TABLE slices_middle# PARTITION OF slices# FOR VALUES FROM (-3) TO (4);
    CREATE TABLE slices_rest# (dropped int, LIKE source);
    ALTER TABLE slices_rest# DROP dropped;
    ALTER TABLE slices# ATTACH PARTITION slices_rest# DEFAULT;
    INSERT INTO slices# TABLE other_source;

    -- Long enough for a key filter to switch itself off. Each key is in pairs twice, far apart.
    CREATE TABLE keys# AS SELECT k FROM generate_series(0, 14999) AS k;
    CREATE TABLE pairs# AS SELECT k % 15000 AS k FROM generate_series(0, 29999) AS k;
    CREATE TABLE crowd# AS SELECT k % 15000 AS k FROM generate_series(1, 120000) AS k;
    ALTER TABLE crowd# ALTER k SET STATISTICS 400;
$$);

-- Stripes with deleted rows, and some rows in the delta store.
CALL on_both($$
    DELETE FROM facts# WHERE id > 1500 AND id % 11 = 0;
    UPDATE facts# SET small = 1 WHERE id > 1500 AND id % 37 = 0;
    DELETE FROM items# WHERE id % 41 = 0;
    UPDATE parts# SET small = 5 WHERE id % 37 = 0;
    UPDATE indexed# SET whole = 5 WHERE id % 37 = 0;

    -- ANALYZE reads every row of these, so that no sample decides a plan.
    ANALYZE facts#, labels#, few#, items#, indexed#, parts#, slices#, keys#, pairs#, crowd#;
$$);
