\set ECHO none
-- Runs seeded random queries on columnar tables and on heap twins, and prints those that differ.
-- COLUMNAR_TEST_LONG runs many more. COLUMNAR_TEST_QUERIES and COLUMNAR_TEST_SEED set the number of
-- queries of each kind in each mode, and the seed (an integer).
\set long ''
\set queries ''
\set seed 1
\getenv long COLUMNAR_TEST_LONG
\getenv queries COLUMNAR_TEST_QUERIES
\getenv seed COLUMNAR_TEST_SEED
SELECT coalesce(nullif(:'queries', '')::int, CASE :'long' WHEN '' THEN 24 ELSE 2000 END) AS queries
\gset
SET client_min_messages = warning;
CREATE SCHEMA random_queries;
SET search_path = random_queries;
SET jit = off;
DO $$ BEGIN PERFORM setseed(0); END $$;

DO $$ BEGIN
    CREATE COLLATION linguistic FROM "und-x-icu";
EXCEPTION WHEN undefined_object THEN
    CREATE COLLATION linguistic FROM "POSIX";
END $$;

CREATE FUNCTION upto(n int) RETURNS int LANGUAGE sql RETURN floor(random() * n);
CREATE FUNCTION pick(choices text[]) RETURNS text LANGUAGE sql
    RETURN choices[1 + upto(cardinality(choices))];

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
        AS instant
FROM generate_series(0, 4999) AS id, width_bucket(id, '{1400,2000,4100}'::int[]) AS zone;

CREATE TABLE facts_heap USING heap AS TABLE new_rows;
DELETE FROM facts_heap WHERE zone = 2 AND id > 2000;
INSERT INTO facts_heap
SELECT (jsonb_populate_record(f, jsonb_build_object('id', copy))).*
FROM facts_heap AS f, generate_series(2001, 4099) AS copy WHERE id = 2000;
CREATE TABLE labels_heap USING heap AS SELECT * FROM new_rows WHERE id % 23 = 0 AND zone <> 2;

-- Stripes with deleted rows, and some rows in the delta store.
CREATE TABLE facts_columnar USING columnar AS SELECT * FROM facts_heap ORDER BY id;
CREATE TABLE labels_columnar USING columnar AS TABLE labels_heap;
DO $$
DECLARE
    twin text;
BEGIN
    FOREACH twin IN ARRAY '{facts_heap,facts_columnar}'::text[] LOOP
        EXECUTE format('DELETE FROM %I WHERE id > 1500 AND id %% 11 = 0', twin);
        EXECUTE format('UPDATE %I SET small = 1 WHERE id > 1500 AND id %% 37 = 0', twin);
    END LOOP;
END $$;
ANALYZE facts_heap, facts_columnar, labels_heap, labels_columnar;

-- Equal values that print differently; SQL does not say which of them stands for a group.
CREATE FUNCTION canon(anyelement) RETURNS anyelement LANGUAGE sql AS 'SELECT $1';
CREATE FUNCTION canon(numeric) RETURNS numeric LANGUAGE sql RETURN trim_scale($1);
CREATE FUNCTION canon(float8) RETURNS float8 LANGUAGE sql RETURN $1 + 0;
CREATE FUNCTION canon(float4) RETURNS float8 LANGUAGE sql RETURN $1::float8 + 0;

-- <name> stands for one of that name's choices, which are separated by " | " or a line break.
-- Leaves end the recursion. "@" is a table alias, and "#" the suffix that names a twin.
CREATE TABLE grammar (name text, leaves text, branches text) USING heap;
INSERT INTO grammar VALUES
('int', $$@.small | @.small | @.whole | @.whole | @.big | @.id | 0 | 1 | 3 | (-1) | 7::int2 | 100
    5000000000 | NULL::int | (SELECT 2)$$,
 $$(<int> + <int>) | (<int> - <int>) | (<int> * <int>) | (<int> / <divisor>) | (<int> % <divisor>)
    (<int> / nullif(<int>, 0)) | (-<int>) | abs(<int>) | <int>::int2 | <int>::int4 | <int>::int8
    <num>::int8 | <float>::int4 | <bool>::int | length(<text>) | octet_length(<text>)
    length(@.padded) | octet_length(@.padded) | (<date> - <date>) | (<int> & 5) | strpos(<text>, 'b')
    CASE WHEN <bool> THEN <int> ELSE <int> END | CASE <int> WHEN 1 THEN <int> WHEN <int> THEN 2 END
    CASE WHEN @.small <> 0 THEN <int> / @.small END | coalesce(<int>, <int>) | nullif(<int>, <int>)
    greatest(<int>, <int>, <int>) | least(<int>, <int>)$$),
('divisor', '2 | 7 | (-3) | (-1) | 1000 | 3000000000', NULL),
('num', $$@.price | @.price | @.rate | @.rate | 0::numeric | 1.0 | 0.05 | 0.055 | (-12.50) | 1e20
    'NaN'::numeric | NULL::numeric$$,
 $$(<num> + <num>) | (<num> - <num>) | (<num> * <num>) | (<num> * (1 - <num>)) | (<num> / 7)
    (<num> / nullif(<num>, 0)) | (<int>::numeric / nullif(@.price, 0)) | (@.rate / nullif(<int>, 0))
    (-<num>) | abs(<num>) | round(<num>, 1) | round(<num>) | trunc(<num>, 2) | round(<num>, -1)
    floor(<num>) | ceil(<num>) | ceiling(<num> / 3) | floor(<int> / 100.0) | round(<num> / 7, 2)
    <int>::numeric | <num>::numeric(9, 1) | <num>::numeric(30, 12) | (<num> + <int>)
    extract(<field> FROM <stamp>) | extract(<field> FROM <zoned>) | extract(<day_field> FROM <date>)
    CASE WHEN <bool> THEN <num> ELSE <num> END | CASE WHEN <bool> THEN <num> END
    coalesce(<num>, <num>) | nullif(<num>, <num>) | greatest(<num>, <num>) | least(<num>, <num>)$$),
('float', $$@.single | @.double | @.double | 0::float8 | 2.5::float4 | (-0.1)::float8
    'NaN'::float8 | 'Infinity'::float8$$,
 $$(<float> + <float>) | (<float> - <float>) | (<float> * <float>) | (<float> / nullif(<float>, 0))
    (-<float>) | abs(<float>) | <float>::float4 | <float>::float8 | <int>::float8 | <int>::float4
    <num>::float8 | floor(<float>) | date_part('<field>', <stamp>) | date_part('<field>', <zoned>)
    CASE WHEN <bool> THEN <float> ELSE <float> END | coalesce(<float>, <float>)
    greatest(<float>, <float>)$$),
('text', $$@.code | @.code | @.note | @.note | @.word | @.padded::text | 'ab'::text | ''::text
    'MAIL'::text | 'é'::text$$,
 $$substring(<text> FROM <position> FOR <position> + 2) | substr(<text>, <position>)
    substr(<text>, 1, @.small + 10) | lower(<text>) | (<text> || <text>) | <int>::text
    regexp_replace(<text>, '^.b', 'x') | coalesce(<text>, <text>) | nullif(<text>, <text>)
    CASE WHEN <bool> THEN <text> ELSE <text> END | least(<text>, <text>)
    CASE WHEN <bool> THEN 'one' WHEN <bool> THEN 'two' END
    CASE <text> WHEN 'AIR' THEN 'fast' WHEN 'ab' THEN <text> ELSE 'slow' END$$),
('position', '(-2) | 0 | 1 | 2 | 5 | 40', NULL),
('pattern', $$ab% | %ab | %special% | %b%é% | a%b%c | % | ab | _b% | %a\_b% | %50\%% | %AB%ss%
    %http://x.org/%abc% | %ab_ | air | %É%$$, NULL),
('date', $$@.day | @.day | date '2020-06-15' | date '2021-01-01' | date 'infinity'$$,
 $$(<date> + @.small) | (<date> - 30) | <stamp>::date | <zoned>::date | coalesce(<date>, <date>)
    greatest(<date>, <date>)$$),
('stamp', $$@.moment | @.moment | timestamp '2020-06-15' | timestamp '2020-09-30 12:00:00.5'$$,
 $$date_trunc('<unit>', <stamp>) | date_bin('<stride>', <stamp>, timestamp '2020-05-05 01:02:03')
    (<stamp> + <interval>) | (<stamp> - <interval>) | (<date> + <interval>) | <date>::timestamp
    <zoned>::timestamp | (<zoned> AT TIME ZONE '<zone>')$$),
('zoned', $$@.instant | @.instant | timestamptz '2020-06-15' | timestamptz '2020-10-04 01:00+00'$$,
 $$date_trunc('<unit>', <zoned>) | date_bin('<stride>', <zoned>, timestamptz '2001-01-01')
    (<zoned> + <interval>) | <date>::timestamptz | <stamp>::timestamptz
    date_trunc('<unit>', <zoned>, '<zone>')$$),
('zone', 'UTC | Europe/London | America/St_Johns | EST', NULL),
('interval', $$interval '1 day' | interval '90 min' | interval '1 month' | interval '-13 mon 2 days'$$,
 NULL),
('stride', '15 min | 7 days | 1 microsecond | 1.5 s', NULL),
('unit', 'milliseconds | second | minute | hour | day | week | month | quarter | year | decade', NULL),
('day_field', $$day | dow | isodow | doy | week | month | quarter | year | isoyear | decade | century
    millennium | epoch$$, NULL),
('field', '<day_field> | <day_field> | microseconds | milliseconds | second | minute | hour', NULL),
('op', '= | <> | < | <= | > | >=', NULL),
('not', 'NOT | /**/ | /**/', NULL),
('bool', $$@.flag | (@.small <op> 0) | (@.code <op> 'MAIL') | (@.price <op> 5000.005)
    (@.padded <op> 'ab ') | (@.whole BETWEEN -500 AND 500) | (@.rate BETWEEN 0.02 AND 0.0705)
    (@.day >= date '2020-03-01' AND @.day < timestamp '2021-03-01 00:00:01') | (@.note <> '')$$,
 $$(<int> <op> <int>) | (<num> <op> <num>) | (<float> <op> <float>) | (<int> <op> <num>)
    (<text> <op> <text>) | (<text> <op> <text> COLLATE "C") | (<date> <op> <date>)
    (<date> <op> <stamp>) | (<zoned> <op> <date>) | (<stamp> <op> <stamp>) | (<zoned> <op> <zoned>)
    (<bool> AND <bool>) | (<bool> OR <bool>) | (<bool> OR <bool> AND <bool>) | (NOT <bool>)
    (<bool> <op> <bool>) | (<bool> IS <not> TRUE) | (<bool> IS <not> FALSE) | (<bool> IS UNKNOWN)
    (<key> IS <not> NULL) | (<int> IS <not> DISTINCT FROM <int>) | (<num> IS DISTINCT FROM <num>)
    (<text> IS <not> DISTINCT FROM <text>) | (<float> <not> BETWEEN <float> AND <float>)
    (<int> <not> BETWEEN <int> AND <int>) | (<int> <not> IN (1, -3, 7, 100))
    (<int> <not> IN (0, 5000000000, NULL)) | (<int> = ANY (ARRAY(SELECT generate_series(0, 900, 3))))
    (<int> <> ALL ('{}'::int[])) | (<int> > ALL ('{1,5}'::int[])) | (<num> <not> IN (0.05, 1, 0.0555))
    (<float> IN (0, 'NaN', 2.5)) | (<text> <not> IN ('AIR', 'ab', '')) | (@.padded IN ('ab  ', 'b'))
    (<date> IN ('2020-06-15', '2020-02-29')) | (<text> <not> LIKE '<pattern>')
    (<text> <not> ILIKE '<pattern>') | (@.padded LIKE '<pattern>') | (<text> ~ 'b.$')
    (<text> LIKE ANY (ARRAY['<pattern>', '<pattern>'])) | coalesce(<bool>, <bool>)$$),
('key', '<int> | <int> | <num> | <float> | <text> | <text> | <date> | <stamp> | <zoned> | <bool>',
 NULL),
('rows', $$true | @.zone = 0 | @.zone < 2 | @.zone < 3 | @.zone < 3 | @.id % 3 = 1 AND @.zone < 3
    @.zone = 3 AND @.id % 50 = <position> | @.id = 4200 + <position>$$, NULL),
('filter', '<rows> | <rows> AND <bool> | <bool> AND <rows> AND <bool>', NULL),
('aggregate', $$count(*) | count(<key>) | count(DISTINCT <key>) | sum(<int>)::text | avg(<int>)::text
    sum(<num>)::text | avg(<num>)::text | min(<int>) | max(<num>) | min(<float>) | max(<text>)
    min(<date>) | max(<zoned>) | sum(@.small / 4::float8) | bool_and(<bool>) | bool_or(<bool>)
    stddev(@.whole)::text | var_pop(@.price)::text | sum(DISTINCT <int>) | bit_or(<int>)
    count(*) FILTER (WHERE <bool>) | sum(<num>) FILTER (WHERE <bool>)$$, NULL),
('direction', 'ASC | DESC | NULLS FIRST | DESC NULLS LAST', NULL),
('match', $$f.small = l.small AND f.code = l.code | f.whole = l.whole | f.id = l.whole | f.day = l.day
    f.big = l.id | f.rate = l.rate AND f.flag = l.flag | f.single = l.single | f.id = l.id
    f.padded = l.padded AND f.small = l.whole | f.word = l.word AND f.small = l.small$$, NULL),
('on', '<match> | <match> AND <bool>', NULL),
('side', 'INNER | INNER | LEFT | RIGHT | FULL', NULL),
('labels', 'labels# | labels# | labels_heap', NULL),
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
 NULL),
('join', $$SELECT f.id, l.id, <key> FROM facts# f <side> JOIN <labels> l ON <on> WHERE <filter>
    SELECT canon(a), canon(b) FROM (<joined_groups> OFFSET 0) AS g(a, b)
    SELECT f.id, l.id, m.id FROM facts# f JOIN labels# l ON <on> LEFT JOIN <labels> m ON m.day = f.day$$,
 NULL),
('joined_groups',
 'SELECT <key>, <aggregate> FROM facts# f <side> JOIN <labels> l ON <on> WHERE <rows> GROUP BY 1', NULL),
('member', $$small <not> IN (SELECT l.big FROM <labels> l WHERE l.zone <op> 1)
    whole <not> IN (SELECT l.whole FROM <labels> l WHERE l.zone <op> 0)
    price <not> IN (SELECT round(l.price, l.id % 4) FROM <labels> l WHERE l.zone <op> 2)
    double <not> IN (SELECT l.single FROM <labels> l WHERE l.zone <op> 1)
    note <not> IN (SELECT l.note FROM <labels> l WHERE l.zone <op> 0)
    padded <not> IN (SELECT l.padded FROM <labels> l WHERE l.id < 60)$$, NULL),
('subquery', $$SELECT f.id FROM facts# f WHERE <not> EXISTS (SELECT FROM <labels> l WHERE <on>)
    SELECT l.id FROM labels# l WHERE <not> EXISTS (SELECT FROM facts# f WHERE <on>)
    SELECT l.id, (SELECT count(*) FILTER (WHERE f.flag) FROM facts# f WHERE <on>) FROM labels# l
    SELECT l.id FROM labels# l WHERE l.price < (SELECT avg(f.price) FROM facts# f WHERE <on>)
    SELECT f.id FROM facts# f WHERE f.small > 5 OR f.whole <not> IN (SELECT l.whole FROM labels# l)
    SELECT f.id FROM facts# f WHERE (f.<member>) IS <not> TRUE
    SELECT count(*) FILTER (WHERE f.<member>), count(f.<member>) FROM facts# f WHERE f.id > 9$$,
 NULL);

CREATE TABLE choices USING heap AS
SELECT name, regexp_split_to_array(leaves, ' \| |\n *') AS leaves,
    regexp_split_to_array(branches, ' \| |\n *') AS branches
FROM grammar;

CREATE FUNCTION expand(symbol text, depth int, aliases text[]) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    rule choices;
    result text;
    part text;
BEGIN
    SELECT * INTO STRICT rule FROM choices WHERE name = symbol;
    IF rule.branches IS NOT NULL AND upto(depth + 2) > 0 AND depth > 0 THEN
        result := pick(rule.branches);
        depth := depth - 1;
    ELSE
        result := pick(rule.leaves);
    END IF;
    result := replace(result, '@', pick(aliases));
    LOOP
        part := substring(result FROM '<([a-z_]+)>');
        EXIT WHEN part IS NULL;
        result := overlay(result PLACING expand(part, depth, aliases)
            FROM strpos(result, '<' || part || '>') FOR length(part) + 2);
    END LOOP;
    RETURN result;
END $$;

-- The number and a digest of the rows, or the error.
CREATE FUNCTION outcome(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    lines text[];
BEGIN
    EXECUTE format('SELECT array_agg(r::text) FROM (SELECT * FROM (%s) q OFFSET 0) r', query)
        INTO lines;
    RETURN (SELECT count(*) || ' rows ' || md5(coalesce(string_agg(l, '' ORDER BY l COLLATE "C"), ''))
            FROM unnest(lines) AS l);
EXCEPTION WHEN OTHERS THEN
    RETURN 'error ' || SQLSTATE || ' ' || SQLERRM;
END $$;

-- An error in the data may depend on the order of quals, and in a join on the plan.
CREATE FUNCTION agree(kind text, query text, heap text, columnar text) RETURNS bool LANGUAGE sql
RETURN CASE
    WHEN heap ~ '^error (?!22|0A)' OR columnar ~ '^error (?!22|0A)' THEN false
    WHEN heap LIKE 'error%' THEN
        columnar LIKE 'error%' OR kind <> 'expression' OR query ~ 'f\.id, .*( AND | OR ).* FROM facts'
    WHEN columnar LIKE 'error%' THEN kind IN ('join', 'subquery')
    ELSE heap = columnar END;

CREATE TABLE trials (mode text, kind text, query text, zone text, heap text, columnar text, plan text)
    USING heap;

CREATE PROCEDURE try_queries(mode text, count int) LANGUAGE plpgsql AS $$
DECLARE
    kind text;
    query text;
    plan json;
    heap text;
    columnar text;
BEGIN
    FOREACH kind IN ARRAY '{expression,scan,grouping,limit,join,subquery}'::text[] LOOP
        FOR i IN 1 .. count * CASE WHEN kind = 'expression' AND mode = 'serial' THEN 10 ELSE 1 END LOOP
            PERFORM set_config('timezone',
                pick('{UTC,America/New_York,Asia/Kathmandu,Australia/Lord_Howe}'), true);
            query := expand(kind, 1 + upto(3),
                CASE WHEN kind IN ('join', 'subquery') THEN '{f,l}' ELSE '{f}' END::text[]);
            BEGIN
                EXECUTE 'EXPLAIN (FORMAT JSON) ' || replace(query, '#', '_columnar') INTO plan;
            EXCEPTION WHEN data_exception OR feature_not_supported THEN
                CONTINUE;
            END;
            heap := outcome(replace(query, '#', '_heap'));
            columnar := outcome(replace(query, '#', '_columnar'));
            INSERT INTO trials
            VALUES (mode, kind, query, current_setting('timezone'), heap, columnar, plan);
            COMMIT;
        END LOOP;
    END LOOP;
END $$;

SELECT setseed(1.0 / (1 + abs(:seed))) AS seeded
\gset
CALL try_queries('serial', :queries);
SET work_mem = '64kB';
CALL try_queries('low memory', :queries / 2);
RESET work_mem;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
CALL try_queries('parallel', :queries / 4);
SET max_parallel_workers_per_gather = 0;

\x on
SELECT mode, zone, query, heap, columnar FROM trials
WHERE NOT agree(kind, query, heap, columnar) ORDER BY length(query) LIMIT 20;
\x off

-- The comparison means something only if rows came back, and from the vectorized nodes.
SELECT kind, avg((heap ~ '^[1-9]')::int) > 0.25 AS many_have_rows,
    avg((plan LIKE '%"Columnar%')::int) > 0.6 AS most_are_vectorized
FROM trials GROUP BY kind ORDER BY kind;
SELECT DISTINCT (regexp_matches(plan, '"(Columnar(?:Agg|HashJoin|Scan|TopN)|Gather)"', 'g'))[1] COLLATE "C" AS node
FROM trials ORDER BY node;

DROP SCHEMA random_queries CASCADE;
