-- Reading ahead on every version, and so through read streams on those that have them.
-- A table that has moved to another tablespace has no page in shared buffers.
SET allow_in_place_tablespaces = on;
CREATE TABLESPACE regress_cold LOCATION '';
SET max_parallel_workers_per_gather = 0;
SET columnar.auto_compact = off;
CREATE TABLE model USING heap AS
SELECT id, hashint4(id) AS a, hashint8extended(id, 0) AS b, md5(id::text) AS unread FROM generate_series(1, 60000) id;
CREATE TABLE plain USING columnar WITH (columnar.stripe_row_limit = 16384, autovacuum_enabled = off) AS TABLE model;

-- This one's stripes are permuted.
CREATE TABLE sorted (id int PRIMARY KEY, a int, b int8, unread text) USING columnar
WITH (columnar.stripe_row_limit = 16384, columnar.order_by = a, autovacuum_enabled = off);
INSERT INTO sorted TABLE model;

CREATE FUNCTION cold_scan(rel regclass, OUT agrees bool, OUT reads_ahead bool, OUT only_its_columns bool)
LANGUAGE plpgsql AS $$
DECLARE
    query text := 'SELECT sum(mod(a, 7) + mod(b, 11)) FROM ';
    plan jsonb;
BEGIN
    EXECUTE format('ALTER TABLE %s SET TABLESPACE regress_cold', rel);
    EXECUTE 'EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) ' || query || rel INTO plan;
    reads_ahead := jsonb_path_query_first(plan, 'strict $.**."Pages Read Ahead"')::int
        > (plan->0->'Plan'->'Shared Read Blocks')::int / 3;
    only_its_columns := (plan->0->'Plan'->'Shared Read Blocks')::int < pg_relation_size(rel) / 8192 / 2;
    EXECUTE format('ALTER TABLE %s SET TABLESPACE pg_default', rel);
    EXECUTE format('SELECT (%1$s %2$s) = (%1$s model)', query, rel) INTO agrees;
END $$;
SELECT rel, scan.* FROM unnest('{plain,sorted}'::regclass[]) rel, cold_scan(rel) scan;

DROP TABLE model, plain, sorted;
DROP FUNCTION cold_scan;
DROP TABLESPACE regress_cold;
