\set ECHO none
-- Runs seeded random queries on columnar tables and on heap twins, and prints those that differ.
-- The parts are in regress/random/, and docs/development.md describes the variables.
\set long ''
\set queries ''
\set seed 1
\set kinds ''
\getenv long COLUMNAR_TEST_LONG
\getenv queries COLUMNAR_TEST_QUERIES
\getenv seed COLUMNAR_TEST_SEED
\getenv kinds COLUMNAR_TEST_KINDS
\getenv regress PG_ABS_SRCDIR
SELECT coalesce(nullif(:'queries', '')::int, CASE :'long' WHEN '' THEN 50 ELSE 1500 END) AS queries
\gset
SET client_min_messages = warning;
CREATE SCHEMA random_queries;
SET search_path = random_queries;
SET jit = off;
SET statement_timeout = '10min';
DO $$ BEGIN PERFORM setseed(0); END $$;

\cd :regress/random
\i generator.sql
\i data.sql
\i expressions.sql
\i queries.sql
\i analytics.sql
\i documents.sql
\i comparison.sql

-- Each kind has a seed of its own, so it gives the same queries whichever others run.
CREATE FUNCTION calls(kind kinds, seed int, count int) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT setseed(hashtext(kind.name || seed) / 2147483648.0), setval('aliases', 1);
    SELECT format('CALL try(%L, %L, %L)', kind.name, expand(kind.settings, 0, '{f}'),
        expand(kind.name, 1 + upto(3), '{f}'))
    FROM generate_series(1, ceil(count * kind.share)::int);
$$;

-- One statement for each query, so that the server's log names the one that crashed.
SELECT calls(kinds, :seed, :queries) FROM kinds WHERE name ~ :'kinds'
\gexec

\pset format unaligned
\x on
SELECT shortest.* FROM kinds, LATERAL (
    SELECT kind, settings, query, heap, columnar FROM trials
    WHERE kind = name AND NOT agree(kind, query, heap, columnar) ORDER BY length(query) LIMIT 5) AS shortest;
\x off
\pset format aligned

-- The comparison means something only if rows came back, and from the vectorized nodes.
SELECT kind, avg((heap ~ '^[1-9]')::int) > 0.25 AS many_have_rows,
    avg((plan LIKE '%"Columnar%')::int) > 0.6 AS most_are_vectorized,
    ARRAY(SELECT node FROM unnest(nodes) AS node WHERE NOT EXISTS
        (SELECT FROM trials t WHERE t.kind = name AND strpos(t.plan, node) > 0)) AS missing_nodes
FROM trials JOIN kinds ON name = kind GROUP BY kind, name ORDER BY kind COLLATE "C";

DROP SCHEMA random_queries CASCADE;
