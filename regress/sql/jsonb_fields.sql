-- When jsonb is stored as fields, and what a query then reads.
CREATE SCHEMA jsonb_fields;
SET search_path = jsonb_fields;
SET max_parallel_workers_per_gather = 0;
SET columnar.chunk_group_row_limit = 2048;
\pset format unaligned

CREATE TABLE event (props jsonb, few jsonb, keyless jsonb, repeated jsonb) USING columnar;
INSERT INTO event
SELECT jsonb_build_object('n', i, 'kind', chr(65 + i / 2048), 'price', i * 0.01, 'new', i >= 18432,
                          'geo', jsonb_build_object('zip', i / 4096), 'noise', sha256(int4send(i)),
                          'odd', CASE WHEN i = 3000 THEN '"7"' ELSE to_jsonb(i) END),
       jsonb_build_object('a', i % 5), jsonb_build_object('k' || i, i), jsonb_build_object('a', i % 300)
FROM generate_series(0, 20479) i;
VACUUM (FULL, ANALYZE) event;
SELECT column_name, 'fields' = ANY (encodings) AS fields FROM columnar.column_stats('event');

CREATE FUNCTION scan_of(query text) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE whole jsonb;
BEGIN
  EXECUTE 'EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) ' || query INTO whole;
  RETURN jsonb_path_query_first(whole, 'strict $.** ? (@."Custom Plan Provider" == "ColumnarScan")');
END$$;

-- Of ten chunk groups.
SELECT condition, scan -> 'Chunk Groups Read' AS groups, (scan ->> 'Actual Rows')::numeric::int AS rows
FROM unnest(ARRAY[
    $$props ->> 'kind' = 'C'$$, $$props['kind'] = '"C"'$$, $$props ->> 'kind' = 'c'$$,
    $$(props ->> 'n')::int < 100$$, $$(props -> 'price')::numeric > 200$$,
    $$(props ->> 'new')::bool$$, $$(props #>> '{geo,zip}')::int8 IN (0, 9)$$,
    $$props @> '{"geo": {"zip": 1}, "kind": "D"}'$$, $$props ->> 'kind' IS NULL$$,
    $$(props ->> 'odd')::int = 7$$, $$props ->> 'absent' = 'x'$$, $$props -> 'n' >= '20000'$$,
    $$props -> 'kind' IN ('"A"', '"J"')$$, $$props -> 'n' IS NULL$$, $$props IS NULL$$]) condition,
    scan_of('SELECT FROM event WHERE ' || condition) scan;

-- A key does not pay for the others, under an aggregate either.
CREATE FUNCTION pages(query text) RETURNS int LANGUAGE sql
  RETURN (SELECT (s ->> 'Shared Hit Blocks')::int + (s ->> 'Shared Read Blocks')::int FROM scan_of(query) s);
SELECT pages($$SELECT 1 FROM event WHERE props ? 'absent' OR props ->> 'kind' ~ 'x'$$) * 4 <
       pages('SELECT props FROM event') AS filter,
       pages($$SELECT sum((props ->> 'n')::int) FROM event$$) * 4 <
       pages('SELECT props FROM event') AS aggregate;

-- Nor on either side of a join, nor if it is a parameter.
CREATE FUNCTION all_pages(query text) RETURNS int LANGUAGE plpgsql AS $$
DECLARE whole jsonb;
BEGIN
  EXECUTE 'EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) ' || query INTO whole;
  RETURN (whole #>> '{0,Plan,Shared Hit Blocks}')::int + (whole #>> '{0,Plan,Shared Read Blocks}')::int;
END$$;
SET plan_cache_mode = force_generic_plan;
PREPARE by_key(varchar, varchar) AS SELECT max(props ->> $1) FROM event WHERE props @> $2::jsonb;
SELECT name, all_pages(query) * 2 < pages('SELECT props FROM event') AS reads_fields FROM (VALUES
    ('parameters', $$EXECUTE by_key('kind', '{"new": false}')$$),
    ('null test', $$SELECT sum(length(few::text)) FROM event WHERE props IS NOT NULL OR few ? 'b'$$),
    ('probe side', $$SELECT max(props ->> 'kind') FROM event JOIN generate_series(0, 5) g ON few ->> 'a' = (g / 2)::text$$),
    ('both sides', $$SELECT a.props ->> 'kind', b.props -> 'new', max(b.props ->> 'price')
                     FROM event a JOIN event b ON a.props ->> 'n' = b.props ->> 'n' GROUP BY 1, 2$$),
    ('left join', $$SELECT max(props ->> 'kind'), count(k) FROM event LEFT JOIN jsonb_object_keys(few) k ON true$$)
) v(name, query);
RESET plan_cache_mode;
EXPLAIN (COSTS OFF) SELECT count(k) FROM event LEFT JOIN jsonb_object_keys(few) k ON k <> 'a';
EXPLAIN (COSTS OFF) SELECT props ->> 'kind', props #>> '{geo,zip}' FROM event
WHERE props @> '{"new": false}' AND (props -> 'n')::int > 5;

-- Compaction writes the fields anew, and indexes fetch whole documents.
DELETE FROM event WHERE (props -> 'n')::int % 2 = 1;
SELECT FROM columnar.compact('event');
CREATE INDEX ON event (((props ->> 'n')::int));
SET columnar.enable_custom_scan = off;
SET enable_seqscan = off;
SELECT props - 'noise' AS fetched FROM event WHERE (props ->> 'n')::int IN (3000, 3001, 20000);
SELECT 'fields' = ANY (encodings) AS fields FROM columnar.column_stats('event') WHERE column_name = 'props';
SELECT * FROM columnar.verify('event');

SET client_min_messages = warning;
DROP SCHEMA jsonb_fields CASCADE;
