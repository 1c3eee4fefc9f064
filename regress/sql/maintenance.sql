-- Compaction, VACUUM and rewrites. Temporary tables, so that no other session holds the horizon.
SET default_table_access_method = columnar;
SET columnar.stripe_row_limit = 10000;
CREATE FUNCTION shape(regclass) RETURNS TABLE (live bigint, dead bigint, delta bigint, stripes bigint)
    LANGUAGE sql AS 'SELECT live_rows, dead_rows, delta_rows, stripes FROM columnar.stats($1)';
CREATE TEMP TABLE t (id int PRIMARY KEY, body text);
INSERT INTO t SELECT i, md5(i::text) FROM generate_series(1, 60000) i;
VACUUM FULL t;
SELECT pg_relation_size('t') AS full_size \gset

-- VACUUM rewrites the stripes with many dead rows, and compact() those with any.
DELETE FROM t WHERE id <= 10000 AND id % 3 = 0 OR id = 25000;
VACUUM t;
SELECT rows, deleted_rows, pending_marks, frozen FROM columnar.stripes('t');
SELECT columnar.compact('t');
SELECT * FROM shape('t');
SELECT reltuples FROM pg_class WHERE oid = 't_pkey'::regclass;

-- Dead stripes are dropped whole; the others stay where they are.
CREATE TEMP TABLE before USING heap AS SELECT first_row, bytes FROM columnar.stripes('t');
DELETE FROM t WHERE id <= 20000;
VACUUM (TRUNCATE off) t;
SELECT count(*) AS untouched FROM columnar.stripes('t') JOIN before USING (first_row, bytes);
SELECT free_bytes > :full_size / 4 AS freed FROM columnar.stats('t');

-- The file shrinks, also when what is left lay at its end.
DELETE FROM t WHERE id <= 50000;
VACUUM t;
SELECT pg_relation_size('t') < :full_size / 3 AS shrunk, count(*), sum(id) FROM t;
SELECT reltuples FROM pg_class WHERE oid = 't_pkey'::regclass;
DELETE FROM t;
VACUUM t;
SELECT pg_relation_size('t') / 8192 AS pages;

-- An aborted load leaves nothing behind.
BEGIN;
INSERT INTO t SELECT i, md5(i::text) FROM generate_series(1, 25000) i;
ROLLBACK;
INSERT INTO t SELECT 1 / (15000 - i) + i FROM generate_series(1, 15000) i WHERE i <> 14999;
VACUUM t;
SELECT pg_relation_size('t') / 8192 AS pages, reltuples FROM pg_class WHERE oid = 't_pkey'::regclass;

-- Small batches are merged, without rewriting a large neighbour each time.
DO $$ BEGIN
    FOR i IN 0..7 LOOP
        INSERT INTO t SELECT i * 1500 + j, 'x' FROM generate_series(1, 1500) j;
        COMMIT;
    END LOOP;
END $$;
SELECT * FROM shape('t');
VACUUM t;
SELECT * FROM shape('t');
INSERT INTO t VALUES (0);
VACUUM t;
SELECT * FROM shape('t');

-- Inside a transaction, compaction moves its rows too, and they still roll back.
BEGIN;
INSERT INTO t VALUES (-1, 'mine');
DELETE FROM t WHERE id = 5;
SELECT columnar.compact('t');
SELECT * FROM shape('t');
ROLLBACK;
SELECT count(*), min(id) FROM t;

-- It does nothing while a change to the columns can still roll back.
INSERT INTO t VALUES (-2, 'kept');
BEGIN;
ALTER TABLE t DROP body;
SELECT columnar.compact('t');
ROLLBACK;
SELECT * FROM t WHERE id < 0;
SELECT * FROM columnar.verify('t');

-- A cursor reads on while its stripes are replaced and their pages reused.
CREATE TEMP TABLE moving (id int, body text, rest text);
INSERT INTO moving SELECT i, md5(i::text), md5((-i)::text) FROM generate_series(1, 30000) i;
DELETE FROM moving WHERE id % 4 = 0;
CREATE FUNCTION read_across_compaction() RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    r record;
    seen bigint := 0;
    total bigint := 0;
BEGIN
    FOR r IN SELECT * FROM moving LOOP
        IF seen = 1500 THEN
            PERFORM columnar.compact('moving');
            INSERT INTO moving SELECT -i, md5(i::text), md5(i::text) FROM generate_series(1, 30000) i;
        END IF;
        ASSERT r.body = md5(r.id::text) AND r.rest = md5((-r.id)::text);
        seen := seen + 1;
        total := total + r.id;
    END LOOP;
    RETURN seen || ' rows, sum ' || total;
END $$;
SELECT read_across_compaction();
DELETE FROM moving WHERE id < 0 OR id % 4 = 1;
SET columnar.enable_custom_scan = off;
SELECT read_across_compaction();
RESET columnar.enable_custom_scan;

-- VACUUM FULL sorts by order_by, with a sort that spills, and zone maps and bloom filters prune.
CREATE TEMP TABLE visits (id int, day int, token bigint);
SELECT columnar.set_options('visits', bloom_columns => '{token}',
    chunk_group_row_limit => 1000);
INSERT INTO visits SELECT i, i * 7919 % 1000, hashint4extended(i, 1) FROM generate_series(1, 50000) i;
ALTER TABLE visits SET (columnar.order_by = day);
SELECT ordered_fraction < 0.1 AS unordered FROM columnar.stats('visits');
SET maintenance_work_mem = '1MB';
VACUUM FULL visits;
SELECT ordered_fraction FROM columnar.stats('visits');
SELECT bool_and(day >= previous) AS sorted
FROM (SELECT day, lag(day) OVER (ORDER BY ctid) AS previous FROM visits) s;
CREATE FUNCTION groups_read(query text) RETURNS int LANGUAGE plpgsql AS $$
DECLARE
    plan jsonb;
BEGIN
    EXECUTE 'EXPLAIN (ANALYZE, FORMAT JSON) ' || query INTO plan;
    RETURN jsonb_path_query_first(plan, '$.**."Chunk Groups Read"');
END $$;
SELECT groups_read('SELECT id FROM visits WHERE day = 510') AS by_zone,
       groups_read('SELECT id FROM visits WHERE token = hashint4extended(77, 1)') < 5 AS by_bloom,
       groups_read('SELECT id FROM visits WHERE token IN (hashint4extended(7, 1), 5)') < 8 AS in_list;
INSERT INTO visits SELECT i, i % 1000, 0 FROM generate_series(1, 50000) i;
SELECT round(ordered_fraction::numeric, 1) FROM columnar.stats('visits');
SELECT * FROM columnar.verify('visits');
