-- Paths of jsonb columns that stripes store as fields: in documents that lack them, or have other
-- kinds of value there, and beside rows that are in no stripe.
\set VERBOSITY terse
SET jit = off;
CREATE DOMAIN document AS jsonb;
CREATE TABLE event (id int, props jsonb, copy document);
INSERT INTO event
SELECT i, j, CASE WHEN i < 3000 THEN j END FROM generate_series(1, 11000) i, LATERAL (SELECT CASE
    WHEN i % 1000 = 0 THEN NULL
    WHEN i % 1000 = 1 THEN '["browser", {"n": 1}]'
    WHEN i % 1000 = 2 THEN '"browser"'
    ELSE jsonb_strip_nulls(jsonb_build_object(
        'browser', ('{Chrome,Safari,"",Édge}'::text[])[i % 5], 'n', i, 'small', i % 7,
        'big', CASE WHEN i = 10005 THEN 3000000000 ELSE i END, 'price', i % 300 * 0.25,
        'ratio', round(i / 7.0, i % 3), 'paid', i % 3 = 0, 'digits', (i % 50)::text,
        'day', date '2026-01-01' + i / 500, 'url', 'https://example.org/' || i, 'rare' || i % 900, i,
        '0', i % 2, 'tags', jsonb_build_array('t' || i % 3, i % 2),
        'geo', CASE WHEN i % 97 = 0 THEN '"unknown"' ELSE jsonb_build_object(
            'country', chr(65 + i / 2000), 'city', jsonb_build_object('zip', i % 11)) END))
        || jsonb_build_object(
            'mixed', '["a", 1, 1.0, null, true, ["a"], {"a": 1}, "b", "a"]'::jsonb -> i % 9,
            'late', CASE i WHEN 9003 THEN 'null' WHEN 5003 THEN '"x"' ELSE to_jsonb(i % 4) END)
    END) s(j);
INSERT INTO event VALUES (20001, '{"browser": "Chrome", "n": 20001, "geo": {"country": "A"}}');
DELETE FROM event WHERE id % 13 = 0;

-- Whole documents, by scan and by fetch.
SELECT md5(string_agg(props::text, '' ORDER BY id)), bool_and(props::text = copy::text) FROM event;
SELECT props FROM event ORDER BY id % 5000, id LIMIT 8;

SELECT props ->> 'browser', props #>> '{geo,country}', count(*), sum((props ->> 'n')::int),
       sum((props ->> 'price')::numeric), sum((props ->> 'ratio')::numeric),
       max((props -> 'ratio')::float8), sum((props ->> 'digits')::int2)
FROM event WHERE id < 7000 GROUP BY 1, 2 ORDER BY 1, 2;
SELECT (props ->> 'paid')::bool, (props -> 'paid')::bool, props ->> 'paid', props['paid'],
       sum((props -> 'small')::int2), sum((props ->> 'small')::float8), max(props ->> 'ratio'),
       sum((props ->> 'big')::int8), sum((props -> 'n')::numeric), min((props ->> 'day')::date)
FROM event GROUP BY 1, 2, 3, 4 ORDER BY 1;
SELECT props -> 'mixed', props ->> 'mixed', props #> '{mixed,a}', props -> 'mixed' -> 0, count(*)
FROM event GROUP BY 1, 2, 3, 4 ORDER BY 2, 1;
SELECT props -> 'late', props ->> 'late', props -> 'late' = '1', count(*)
FROM event GROUP BY 1, 2, 3 ORDER BY 1, 2;
SELECT props -> 'geo', copy -> 'geo' -> 'city' ->> 'zip', props['geo']['city'], count(*)
FROM event WHERE id < 1500 GROUP BY 1, 2, 3 ORDER BY 1;
SELECT props #>> '{0}', props ->> '0', props -> 'tags' ->> 0, props ->> 'absent', count(*)
FROM event GROUP BY 1, 2, 3, 4 ORDER BY 1, 2, 3;
SELECT id, props ->> 'rare17', upper(props ->> 'url') || (props ->> 'url')
FROM event WHERE props ? 'rare17' ORDER BY 1;
SELECT sum(CASE WHEN jsonb_typeof(props -> 'mixed') = 'number' THEN (props ->> 'mixed')::numeric END),
       sum(CASE WHEN id <> 10005 THEN (props ->> 'big')::int END)
FROM event;

-- Each condition as a filter, which zone maps may answer, negated, and as a value.
SELECT format('SELECT %L, (SELECT (count(*), sum(id)) FROM event WHERE %s),
                      (SELECT count(*) FROM event WHERE NOT (%2$s)), count(%2$s) FROM event', c, c)
FROM unnest(ARRAY[
    $$props ->> 'browser' = 'Chrome'$$, $$props ->> 'browser' IN ('', 'Opera')$$,
    $$lower(props ->> 'browser') LIKE '%a%'$$, $$props ->> 'browser' IS NULL$$,
    $$props -> 'browser' IS NULL$$, $$props -> 'browser' = '"Safari"'$$,
    $$props #>> '{geo,country}' = 'C'$$, $$props ->> 'url' LIKE 'https://example.org/109%'$$,
    $$(props ->> 'n')::int BETWEEN 8000 AND 8100$$, $$(props -> 'n')::int2 < 50$$,
    $$(props ->> 'n')::int + 1 > 10990::int8$$, $$(props ->> 'n')::int IN (7, 10007)$$,
    $$props ->> 'n' = '77'$$, $$props -> 'n' = '77.0'$$, $$props -> 'n' = '"77"'$$,
    $$(props ->> 'price')::numeric > 74.5$$, $$(props ->> 'paid')::bool$$,
    $$props ->> 'late' IS NULL$$, $$props -> 'late' IS NULL$$, $$props -> 'late' = 'null'$$,
    $$props @> '{"late": "x"}'$$, $$props @> '{"late": null}'$$, $$props @> '{"n": 5}'$$,
    $$props @> '{"ratio": 1}'$$, $$props @> '{"mixed": "a"}'$$, $$props @> '{"browser": "Chrome"}'$$,
    $$props @> '{"geo": {"country": "B"}, "paid": true, "tags": ["t1"]}'$$,
    $$props @> '{"geo": {"city": {"zip": 3}, "country": "B"}}'$$, $$props @> '{"geo": {}}'$$,
    $$props -> 'geo' @> '{"country": "A"}'$$, $$props -> 'mixed' @> '"a"'$$, $$props @> '{}'$$,
    $$props -> 'n' > '10990'$$, $$props -> 'browser' <= '"Safari"'$$, $$props -> 'late' <> '1'$$,
    $$props -> 'n' IN ('5', '9000')$$, $$jsonb_typeof(props -> 'late') = 'number'$$, $$props IS NULL$$,
    $$props ? 'browser'$$, $$props -> 'browser' ? 'Chrome'$$, $$props -> 'geo' ?& '{city,country}'$$,
    $$props ->> 'browser' = 'Chrome' OR (props ->> 'n')::int = 3 OR props IS NULL$$]) c
\gexec

SELECT sum((props ->> 'big')::int) FROM event; -- fails: value "3000000000" is out of range
SELECT count(*) FROM event WHERE (props -> 'big')::int < 0; -- fails: integer out of range
SELECT sum((props ->> 'price')::int) FROM event; -- fails: invalid input syntax for type integer
SELECT sum((props -> 'digits')::int) FROM event; -- fails: cannot cast jsonb string

-- Parameters, rescans and joins.
SET plan_cache_mode = force_generic_plan;
PREPARE by_key(text, text) AS
SELECT count(*) FROM event WHERE props ->> $1 = $2 AND props ->> 'browser' <> $2;
EXECUTE by_key('digits', '7');
PREPARE by_text(varchar, varchar, int) AS
SELECT count(*), max(props ->> $1) FROM event WHERE id > $3 AND props @> $2::jsonb;
EXECUTE by_text('url', '{"paid": true, "small": 3}', 0);
EXECUTE by_text(NULL, '{}', 0);
EXECUTE by_text('url', 'no row gets to this', 30000);
SELECT k, (SELECT count(DISTINCT props -> k) FROM event)
FROM unnest('{small,geo,NULL,small,absent}'::text[]) k;
SELECT k, (SELECT sum(id) FROM event WHERE (props ->> 'n')::int = k) FROM unnest('{5,10999,0}'::int[]) k;
SELECT a.props ->> 'browser', count(b.props -> 'paid')
FROM event a JOIN event b ON (a.props ->> 'n')::int = b.id + 1 GROUP BY 1 ORDER BY 1;
SELECT b.props ->> 'browser', count(*), sum((a.props ->> 'small')::int), max(b.props #>> '{geo,country}')
FROM event a LEFT JOIN event b ON a.id % 50 = b.id % 500 AND b.id < 1200 GROUP BY 1 ORDER BY 1;
SELECT b.props IS NULL, max(b.props ->> 'url'), max(length(b.props::text)), count(c.props -> 'late')
FROM event a FULL JOIN event b ON a.id = b.id + 9000 LEFT JOIN event c ON c.id = a.id * 2
GROUP BY 1 ORDER BY 1;

-- Documents survive being written again.
UPDATE event SET props = props - 'url' || '{"n": "text"}' WHERE id % 4 = 3;
VACUUM FULL event;
SELECT md5(string_agg(props::text, '' ORDER BY id)), count(*) FILTER (WHERE props ->> 'n' = 'text')
FROM event;
