-- Where rows are stored, and the limits of storage.
SET default_table_access_method = columnar;
SET columnar.auto_compact = off;
CREATE FUNCTION shape(regclass) RETURNS TABLE (live bigint, dead bigint, delta bigint, stripes bigint)
    LANGUAGE sql AS 'SELECT live_rows, dead_rows, delta_rows, stripes FROM columnar.stats($1)';

-- Single rows go to the delta store, in no more space than heap takes, with dense numbers.
CREATE TABLE drip (id int, note text);
SELECT columnar.set_options('drip', auto_compact => false);
CREATE TABLE drip_heap (LIKE drip) USING heap;
SELECT * FROM shape('drip');
DO $$ BEGIN
    FOR i IN 1..60000 LOOP
        INSERT INTO drip VALUES (i, 'n' || i);
        INSERT INTO drip_heap VALUES (i, 'n' || i);
    END LOOP;
END $$;
SELECT * FROM shape('drip');
SELECT pg_total_relation_size('drip') <= pg_relation_size('drip_heap') AS no_larger, max(ctid) FROM drip;

-- Rows keep their TIDs when they move. The directory here has more than one leaf.
CREATE TABLE tids USING heap AS SELECT ctid AS tid, id FROM drip;
SELECT columnar.compact('drip');
SELECT * FROM shape('drip');
SELECT count(*) FROM drip JOIN tids USING (id) WHERE drip.ctid = tid;
SELECT * FROM columnar.verify('drip');

-- A load writes stripes, but not for its first rows or a small remainder.
CREATE TABLE bulk (id int, note text);
SELECT columnar.set_options('bulk', stripe_row_limit => 10000, auto_compact => false);
INSERT INTO bulk SELECT i, 'n' || i % 5 FROM generate_series(1, 30500) i;
SELECT * FROM shape('bulk');
SELECT column_name, 'dictionary' = ANY (encodings) AS dictionary, stored_bytes < raw_bytes / 4 AS small
FROM columnar.column_stats('bulk');

-- Consecutive rows are one mark; scattered rows are one each.
DELETE FROM bulk WHERE id BETWEEN 1001 AND 3000;
DELETE FROM bulk WHERE id BETWEEN 11001 AND 11100 AND id % 2 = 0;
SELECT rows, deleted_rows, pending_marks FROM columnar.stripes('bulk');

-- A writer folds a full page's marks into the bitmap. A temporary table has its own horizon.
CREATE TEMP TABLE folded AS SELECT i AS id FROM generate_series(1, 20000) i;
DO $$ BEGIN
    FOR i IN 1..20 LOOP
        DELETE FROM folded WHERE id % 200 = i * 2;
        COMMIT;
    END LOOP;
END $$;
SELECT sum(deleted_rows) > 1900 AS deleted, sum(pending_marks) < 410 AS folded FROM columnar.stripes('folded');
SELECT count(*), sum(id) FROM folded;
SELECT * FROM columnar.verify('folded');

-- A value of 100 MB, in the delta store and in a stripe.
CREATE TABLE huge (id int, body text);
INSERT INTO huge VALUES (1, repeat('0123456789', 10000000)), (2, 'small');
SELECT id, length(body), right(body, 3) FROM huge ORDER BY id;
SELECT columnar.compact('huge');
SELECT id, length(body), right(body, 3) FROM huge ORDER BY id;
SELECT * FROM columnar.verify('huge');

-- Row numbers far past the file's blocks, through every kind of scan.
SET columnar.debug_first_row_number = 549755813888;
CREATE TABLE far (id int PRIMARY KEY, tags int[]);
CREATE INDEX ON far USING gin (tags);
INSERT INTO far SELECT i, ARRAY[i % 10] FROM generate_series(1, 5000) i;
UPDATE far SET id = -id WHERE id % 100 = 0;
SELECT min(ctid), count(*) FROM far;
SET enable_seqscan = off;
SET effective_io_concurrency = 8;
SELECT count(*) FROM far WHERE tags @> '{0}';
SELECT count(*) FROM far WHERE ctid < '(2147483649,0)';
RESET enable_seqscan;
SELECT count(*) FROM far TABLESAMPLE SYSTEM (100);
VACUUM ANALYZE far;
SELECT reltuples FROM pg_class WHERE oid = 'far'::regclass;
SELECT * FROM columnar.verify('far');

-- The last row numbers, and the way out.
SET columnar.debug_first_row_number = 1099511626520;
CREATE TABLE last (id int);
INSERT INTO last SELECT generate_series(1, 200);
SELECT columnar.compact('last');
INSERT INTO last SELECT generate_series(1, 250);
INSERT INTO last SELECT generate_series(1, 250);
INSERT INTO last SELECT generate_series(1, 250);
INSERT INTO last SELECT generate_series(1, 50);
SELECT count(*), max(ctid) FROM last;
INSERT INTO last VALUES (0);
RESET columnar.debug_first_row_number;
VACUUM FULL last;
INSERT INTO last VALUES (0);
SELECT count(*), min(ctid) FROM last;

CREATE INDEX ON bulk USING brin (id);

SET client_min_messages = error;
ALTER TABLE bulk SET (columnar.capture = off);
CREATE PUBLICATION inserts FOR TABLE bulk WITH (publish = 'insert');
INSERT INTO bulk VALUES (0);
DELETE FROM bulk WHERE id = 1;
DROP PUBLICATION inserts;
RESET client_min_messages;

-- The statistics count as they do for heap.
CREATE TABLE counted (id int PRIMARY KEY);
BEGIN;
INSERT INTO counted SELECT generate_series(1, 2000);
UPDATE counted SET id = -id WHERE id = 7;
DELETE FROM counted WHERE id = 8;
INSERT INTO counted VALUES (9), (0) ON CONFLICT (id) DO UPDATE SET id = -9 RETURNING id, xmax = 0 AS inserted;
SELECT n_tup_ins, n_tup_upd, n_tup_del, idx_tup_fetch > 0 AS fetched
FROM pg_stat_xact_user_tables WHERE relname = 'counted';
SELECT DISTINCT xmin = pg_current_xact_id()::xid AS mine FROM counted;
COMMIT;

-- Of the partitions that one statement fills in turn, only the first gets rows in its delta store.
CREATE TABLE filled (id int) PARTITION BY RANGE (id);
CREATE TABLE filled_1 PARTITION OF filled FOR VALUES FROM (0) TO (2000);
CREATE TABLE filled_2 PARTITION OF filled FOR VALUES FROM (2000) TO (4000);
INSERT INTO filled SELECT generate_series(0, 3999);
SELECT (SELECT sum(rows) FROM columnar.stripes('filled_1')) AS first,
    (SELECT sum(rows) FROM columnar.stripes('filled_2')) AS second;
