-- Runs a query on both twins, and decides whether they agree.

-- Volatile calls leave their trace in a sequence, as a sum of hashes or, if their order counts, as
-- a chain of hashes. The planner puts traced() before a subquery in a filter, and costly() after it.
CREATE UNLOGGED SEQUENCE trace MINVALUE 0;
CREATE FUNCTION traced(place text, value int8) RETURNS int8 LANGUAGE plpgsql COST 1 AS $$
BEGIN
    RETURN value + 0 * setval('trace', (currval('trace') * current_setting('trace.factor')::int
        + (hashtext(concat(place, ' ', value)) & 2147483647)) % 1000000000039);
END $$;
CREATE FUNCTION costly(place text, value int8) RETURNS int8 LANGUAGE plpgsql COST 100000000
    AS $$ BEGIN RETURN traced(place, value); END $$;

-- The number of rows with digests of them and of the calls, or the error. Changes are rolled back.
CREATE FUNCTION outcome(query text, ordered text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    lines text[];
BEGIN
    PERFORM setval('trace', 0), set_config('trace.factor', CASE ordered WHEN 'calls' THEN '31' ELSE '1' END, true);
    EXECUTE format('WITH q AS (%s) SELECT array_agg(r::text) FROM (TABLE q OFFSET 0) r', query) INTO lines;
    RAISE SQLSTATE 'DONE0';
EXCEPTION
    WHEN SQLSTATE 'DONE0' THEN
        RETURN (SELECT format('%s rows %s, calls %s', count(*),
                    sum(hashtextextended(line, CASE ordered WHEN 'rows' THEN place ELSE 0 END)), currval('trace'))
                FROM unnest(lines) WITH ORDINALITY AS l(line, place));
    WHEN OTHERS THEN
        RETURN 'error ' || SQLSTATE || ' ' || SQLERRM;
END $$;

CREATE FUNCTION plan(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    result json;
BEGIN
    EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO result;
    RETURN result;
EXCEPTION WHEN OTHERS THEN
    RETURN NULL;    -- outcome() meets the same error
END $$;

-- Columnar may never fail where heap succeeds. It may succeed where heap meets an error in the
-- data, if the order of conditions can hide that error. Any other error is a fault, if only of the
-- grammar.
CREATE FUNCTION agree(kind text, query text, heap text, columnar text) RETURNS bool LANGUAGE sql
RETURN CASE
    WHEN heap ~ '^error (?!22|0A)' OR columnar ~ '^error (?!22|0A)' THEN false
    WHEN heap LIKE 'error%' THEN
        columnar LIKE 'error%' OR kind NOT LIKE '%expression' OR query ~ 'f\.id, .*( AND | OR ).* FROM facts'
    ELSE heap = columnar END;

CREATE TABLE trials (kind text, settings text, query text, heap text, columnar text, plan text) USING heap;

CREATE PROCEDURE try(kind text, settings text, query text) LANGUAGE plpgsql AS $$
DECLARE
    ordered text := (SELECT kinds.ordered FROM kinds WHERE name = kind);
    heap text;
    columnar text;
    plan text;
    hashes bool;
BEGIN
    PERFORM set_config(setting[1], setting[2], true) FROM regexp_matches(settings, '(\S+)=(\S+)', 'g') AS setting;
    hashes := current_setting('enable_hashjoin');
    plan := plan(replace(query, '#', '_columnar'));
    -- From 16 on, core's hash join keeps a hashed subplan in its key across rescans that change it.
    -- So it serves neither side there.
    PERFORM set_config('enable_hashjoin', (hashes AND kind <> 'rescan')::text, true);
    heap := outcome(replace(query, '#', '_heap'), ordered);
    PERFORM set_config('enable_hashjoin', (hashes AND NOT (kind = 'rescan' AND coalesce(plan, '') ~ 'Hash (\w+ )*Join'))::text, true);
    columnar := outcome(replace(query, '#', '_columnar'), ordered);
    INSERT INTO trials VALUES (kind, settings, query, heap, columnar, plan);
END $$;
