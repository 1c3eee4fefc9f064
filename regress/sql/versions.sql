-- What updates leave behind. Temporary tables, so that no other session holds the horizon.
SET default_table_access_method = columnar;
CREATE EXTENSION amcheck;
CREATE EXTENSION pageinspect;
CREATE TEMP TABLE t (id int PRIMARY KEY, lane int, n int);
CREATE INDEX t_lane ON t (lane) WITH (deduplicate_items = off);
INSERT INTO t SELECT i, i % 10, 0 FROM generate_series(1, 100) i;
CREATE TEMP VIEW entries AS
SELECT (SELECT count(*) FROM bt_page_items('t_lane', 1)) AS entries FROM bt_index_check('t_lane', true);

-- Runs a statement so many times in this transaction, and counts its updates.
CREATE FUNCTION counted(statement text, times int, OUT updated bigint, OUT hot bigint)
LANGUAGE plpgsql AS $$ BEGIN
    updated := -pg_stat_get_xact_tuples_updated('t'::regclass);
    hot := -pg_stat_get_xact_tuples_hot_updated('t'::regclass);
    FOR i IN 1..times LOOP EXECUTE statement; END LOOP;
    updated := updated + pg_stat_get_xact_tuples_updated('t'::regclass);
    hot := hot + pg_stat_get_xact_tuples_hot_updated('t'::regclass);
END $$;

-- An update that changes no indexed value adds no entry, however it comes to its rows.
SELECT * FROM counted('UPDATE t SET n = n + 1', 3);
SELECT * FROM counted('UPDATE t SET n = n + 1, lane = lane WHERE id = 1', 1000);
SELECT * FROM counted('INSERT INTO t VALUES (2) ON CONFLICT (id) DO UPDATE SET n = 0', 5);
DO $$ BEGIN FOR i IN 1..1000 LOOP UPDATE t SET n = n + 1 WHERE id = 3; COMMIT; END LOOP; END $$;
TABLE entries;
SELECT * FROM counted('UPDATE t SET lane = lane + 1 WHERE id <= 10', 1);
TABLE entries;

-- Changes that are rolled back take one another's place: those of a root, and of a later version.
CREATE TEMP TABLE retried AS SELECT i AS id, 0 AS n FROM generate_series(1, 1000) i;
CREATE INDEX ON retried (id);
VACUUM FULL retried;
BEGIN;
SET LOCAL enable_seqscan = off;
UPDATE retried SET n = 1 WHERE id = 2;
DO $$ BEGIN FOR i IN 1..100 LOOP
    BEGIN UPDATE retried SET n = -1 WHERE id = 1 + i % 2; RAISE division_by_zero; EXCEPTION WHEN division_by_zero THEN END;
END LOOP; END $$;
SELECT sum(pending_marks) FROM columnar.stripes('retried');

-- So do a lock and the change that followed it.
DO $$ BEGIN FOR i IN 1..100 LOOP
    BEGIN
        PERFORM FROM retried WHERE id = 3 FOR UPDATE;
        DELETE FROM retried WHERE id = 3 AND i % 2 = 0;
        UPDATE retried SET n = -1 WHERE id = 3;
        RAISE division_by_zero;
    EXCEPTION WHEN division_by_zero THEN END;
END LOOP; END $$;
SELECT sum(pending_marks) FROM columnar.stripes('retried');
UPDATE retried SET n = n + 10 WHERE id IN (1, 2);
SELECT * FROM retried WHERE id <= 3 ORDER BY id;
COMMIT;

-- VACUUM keeps the entries of dead roots that lead to a live row, and only those.
VACUUM t;
TABLE entries;
DELETE FROM t WHERE id > 40;
VACUUM t;
TABLE entries;
SELECT * FROM columnar.verify('t');

-- An index on the whole row sees every change, and without indexes there is nothing to add.
CREATE FUNCTION total(t) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN $1.n; END';
CREATE INDEX t_total ON t (total(t));
SELECT * FROM counted('UPDATE t SET n = n + 1', 1);
DROP VIEW entries;
DROP INDEX t_total, t_lane;
UPDATE t SET n = 0;
ALTER TABLE t DROP CONSTRAINT t_pkey;
SELECT * FROM counted('UPDATE t SET id = -id', 1);

-- Nothing is left of the chains once their rows are gone.
DELETE FROM t;
VACUUM t;
SELECT pg_relation_size('t') / 8192 AS pages;

-- Writers clear dead rows: whole pages of them, and those that lie among a few live rows.
INSERT INTO t VALUES (1, 0, 0);
DO $$ BEGIN FOR i IN 1..5000 LOOP UPDATE t SET n = n + 1 WHERE id = 1; COMMIT; END LOOP; END $$;
SELECT live_rows, dead_rows < 1000 AS cleared, stripes, pg_relation_size('t') < 100000 AS small
FROM columnar.stats('t');
DO $$ BEGIN
    FOR i IN 1..6000 LOOP
        UPDATE t SET n = n + 1 WHERE id = 1;
        INSERT INTO t SELECT i, 0, 0 WHERE i % 200 = 0;
        COMMIT;
    END LOOP;
END $$;
SELECT live_rows, dead_rows < 3000 AS cleared FROM columnar.stats('t');
SELECT count(*), sum(n) FROM t;

-- The chains of rows that come and go leave no redirects behind, which would fill mark pages.
CREATE TEMP TABLE queue (id int PRIMARY KEY, n int);
SET columnar.enable_custom_scan = off;
DO $$ BEGIN
    FOR i IN 1..200 LOOP
        INSERT INTO queue SELECT i * 100 + k FROM generate_series(1, 50) k;
        UPDATE queue SET n = 1 WHERE id = ANY (ARRAY(SELECT id FROM queue WHERE hashint4(id) % 2 = 0));
        DELETE FROM queue WHERE id < i * 100;
        COMMIT;
    END LOOP;
END $$;
RESET columnar.enable_custom_scan;
SELECT sum(get_byte(page, 60) + 256 * get_byte(page, 61)) < 500 AS few_redirects
FROM generate_series(0, pg_relation_size('queue') / 8192 - 1) block, get_raw_page('queue', block) page
WHERE get_byte(page, 44) = 6;
SELECT count(*), count(n) FROM queue, bt_index_check('queue_pkey', true) WHERE id > 0;

-- A pass that fails costs one statement. The fault comes after that statement's own page changes.
CREATE TEMP TABLE unlucky AS SELECT generate_series(1, 1000) id;
DELETE FROM unlucky WHERE id > 2;
SET columnar.debug_fault_step = 2;
\set VERBOSITY sqlstate
DELETE FROM unlucky WHERE id = 1;
\set VERBOSITY default
SET columnar.debug_fault_step = 2;
DELETE FROM unlucky WHERE id = 2;
RESET columnar.debug_fault_step;

-- Writers clear nothing if the table is not to be compacted.
SELECT columnar.compact('t'), columnar.set_options('t', auto_compact => false);
DO $$ BEGIN FOR i IN 1..1000 LOOP UPDATE t SET n = n + 1 WHERE id = 1; COMMIT; END LOOP; END $$;
SELECT dead_rows FROM columnar.stats('t');
SELECT * FROM columnar.verify('t');

-- How many of the table's pages a statement reads, for each of so many rows.
CREATE FUNCTION pages(statement text, rows int, OUT pages numeric) LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off
SET columnar.enable_custom_scan = off AS $$ BEGIN
    pages := -pg_stat_get_xact_blocks_fetched('t'::regclass);
    EXECUTE statement;
    pages := (pages + pg_stat_get_xact_blocks_fetched('t'::regclass)) / rows;
END $$;
TRUNCATE t;
INSERT INTO t SELECT i, hashint4(i), hashint4(-i) FROM generate_series(1, 20000) i;
CREATE UNIQUE INDEX ON t (id);
CREATE INDEX ON t (lane);

-- None for a stripe's row in an index-only scan, or for one that OFFSET skips.
SELECT pages('SELECT lane FROM t ORDER BY lane OFFSET 20000', 20000) < 0.1 AS index_only,
       pages('SELECT n, id FROM t ORDER BY lane OFFSET 19999', 20000) < 0.1 AS skipped,
       pages('SELECT n, id FROM t ORDER BY lane', 20000) > 1 AS returned;

-- A few for a whole chain, and only the marks of a version that has an index entry and has ended.
BEGIN;
SELECT * FROM counted('UPDATE t SET n = n / 2 WHERE id = 1', 500);
SELECT * FROM counted('UPDATE t SET lane = -lane WHERE id = 2', 500);
SELECT pages('SELECT n FROM t WHERE id = 1', 1) < 15 AS chain,
       pages('SELECT n FROM t WHERE id = 2', 500) < 2.5 AS entries;
COMMIT;

-- A short scan does not pay for all the pages of the rows around it.
TRUNCATE t;
BEGIN;
INSERT INTO t SELECT i, i, 0 FROM generate_series(1, 20000) i;
DELETE FROM t WHERE id % 2 = 0;
DO $$ BEGIN FOR i IN 1..100 LOOP INSERT INTO t SELECT -i * 300 - k FROM generate_series(1, 257) k; END LOOP; END $$;
SELECT pages('SELECT FROM t WHERE id BETWEEN 1 AND 70', 70) < 1.3 * pages('SELECT FROM t WHERE id BETWEEN 1 AND 60', 60)
       AS in_proportion;
COMMIT;

-- An imported snapshot can be behind a temporary table's horizon. It must not kill the entry of a
-- chain for a dead version that it is led to: here the root, and then one that has been folded.
CREATE EXTENSION dblink;
SELECT dblink_connect(format('host=%L port=%s dbname=%L user=%L', current_setting('unix_socket_directories'),
                             current_setting('port'), current_database(), current_user));
CREATE TEMP TABLE behind (id int, n int);
INSERT INTO behind SELECT i FROM generate_series(1, 66000) i;
CREATE INDEX ON behind (id) WHERE id <= 100;
VACUUM behind;
UPDATE behind SET n = 1 WHERE id <= 100;
VACUUM behind;
SELECT dblink_exec('BEGIN ISOLATION LEVEL REPEATABLE READ');
SELECT old FROM dblink('SELECT pg_export_snapshot()') AS exported (old text) \gset
UPDATE behind SET n = 2 WHERE id <= 100;
INSERT INTO behind VALUES (0, 0);
UPDATE behind SET n = 2 WHERE id = 0;
SET enable_seqscan = off;
SET enable_bitmapscan = off;
SET columnar.enable_custom_scan = off;
BEGIN ISOLATION LEVEL REPEATABLE READ;
SET TRANSACTION SNAPSHOT :'old';
SELECT count(*) FROM behind WHERE id <= 100 AND n = 2;
COMMIT;
SELECT dblink_disconnect();
SELECT count(*) FROM behind WHERE id <= 100 AND n = 2;
