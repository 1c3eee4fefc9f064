-- Rows that were updated with no new index entries are found once through every index, whether
-- their links are pending or folded, and after their roots have been dropped.
CREATE EXTENSION IF NOT EXISTS amcheck;
CREATE TABLE item (id int PRIMARY KEY, lane int, tags int[], place box, n int, note text);
CREATE INDEX item_lane ON item (lane) WHERE lane < 40;
CREATE INDEX item_hash ON item USING hash (lane);
CREATE INDEX item_tags ON item USING gin (tags);
CREATE INDEX item_place ON item USING gist (place);
INSERT INTO item SELECT i, i % 50, ARRAY[i % 7, i % 11], box(point(i, i)), 0, 'new'
FROM generate_series(1, 3000) i;
CREATE FUNCTION lookups() RETURNS SETOF text LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
DECLARE
    test text;
    bitmaps bool;
BEGIN
    FOREACH bitmaps IN ARRAY '{f,t}'::bool[] LOOP
        PERFORM set_config('enable_bitmapscan', bitmaps::text, true),
            set_config('enable_indexscan', (NOT bitmaps)::text, true);
        FOREACH test IN ARRAY ARRAY['id > 0', 'lane < 9', 'lane = 44', 'lane = 3 AND tags @> ''{3}''',
            'place <@ box ''(0,0),(700,700)''', 'n = 2']
        LOOP
            RETURN QUERY EXECUTE 'SELECT (count(*), sum(n), sum(hashtext(item::text)))::text FROM item WHERE ' || test;
        END LOOP;
    END LOOP;
    RETURN QUERY SELECT count(bt_index_check(indexrelid, true))::text
    FROM pg_index JOIN pg_class c ON c.oid = indexrelid WHERE indrelid = 'item'::regclass AND relam = 403;
END $$;
-- runs: any plan
CREATE VIEW found AS SELECT string_agg(l, ' ') FROM lookups() l;
DO $$ BEGIN
    FOR k IN 1..1500 LOOP UPDATE item SET n = n + 1 WHERE id = 1 + abs(hashint4(k)) % 1000; END LOOP;
END $$;
TABLE found;
UPDATE item SET note = 'all';
BEGIN;
UPDATE item SET n = -1 WHERE id % 2 = 0;
TABLE found;
ROLLBACK;
VACUUM item;
TABLE found;

-- Chains end with a delete or a change of an indexed column, and their keys are free again.
UPDATE item SET lane = lane + 1 WHERE id % 5 = 0;
DELETE FROM item WHERE id % 9 = 0;
INSERT INTO item VALUES (9, 1), (18, 2);
INSERT INTO item VALUES (10, 1); -- fails: duplicate key
INSERT INTO item (id, n) SELECT i, 7 FROM generate_series(20, 400) i
ON CONFLICT (id) DO UPDATE SET n = item.n + 1;
TABLE found;
VACUUM item;
TABLE found;

-- An index on a column that changed within chains gets each chain's last value.
BEGIN;
UPDATE item SET n = n + 1 WHERE id < 500;
CREATE INDEX item_n ON item (n);
COMMIT;
TABLE found;
DROP INDEX item_n;
UPDATE item SET n = n + 1 WHERE id % 4 = 0;
CREATE INDEX CONCURRENTLY item_n ON item (n);
UPDATE item SET note = 'again' WHERE id % 3 = 1;
REINDEX TABLE CONCURRENTLY item;
TABLE found;
DROP INDEX item_n;

-- Each cursor keeps its version of a row with hundreds, and so does a rewrite in index order.
SET enable_seqscan = off;
BEGIN;
CREATE PROCEDURE bump(times int) LANGUAGE plpgsql AS $$ BEGIN
    FOR k IN 1..times LOOP UPDATE item SET n = n + 1 WHERE id = 1; END LOOP;
END $$;
DECLARE early CURSOR FOR SELECT n FROM item WHERE id = 1;
CALL bump(300);
DECLARE middle CURSOR FOR SELECT n FROM item WHERE id = 1;
SAVEPOINT s;
CALL bump(10);
ROLLBACK TO s;
CALL bump(2);
DECLARE late CURSOR FOR SELECT n FROM item WHERE id = 1;
CALL bump(2);
DO $$ BEGIN FOR k IN 1..450 LOOP BEGIN CALL bump(1); EXCEPTION WHEN others THEN RAISE; END; END LOOP; END $$;
FETCH ALL early;
FETCH ALL middle;
FETCH ALL late;
CLOSE ALL;
SELECT n FROM item WHERE id = 1;
SET LOCAL enable_sort = off;
CLUSTER item USING item_place;
COMMIT;
TABLE found;

-- WHERE CURRENT OF and deferred constraints go from an index entry to the row's current version.
UPDATE item SET n = 0 WHERE id = 2;
BEGIN;
DECLARE by_key CURSOR FOR SELECT id FROM item WHERE id = 2;
FETCH by_key;
UPDATE item SET n = 77 WHERE CURRENT OF by_key RETURNING id, n;
COMMIT;
CREATE TABLE slot (id int UNIQUE DEFERRABLE INITIALLY DEFERRED, during int4range, n int,
    EXCLUDE USING gist (during WITH &&) DEFERRABLE INITIALLY DEFERRED);
BEGIN;
INSERT INTO slot VALUES (1, '[1,3)', 0), (1, '[2,4)', 0);
UPDATE slot SET n = 1;
DELETE FROM slot WHERE lower(during) = 1;
COMMIT;
BEGIN;
INSERT INTO slot VALUES (1, '[7,8)', 0);
UPDATE slot SET n = 2;
COMMIT; -- fails: duplicate key
TABLE slot;

-- A lossy bitmap meets each row once. A long index-only scan leaves out what has ended.
CREATE TABLE many (id int, n int);
INSERT INTO many SELECT i, 0 FROM generate_series(1, 300000) i;
CREATE INDEX ON many (id) WHERE id % 16 = 0;
UPDATE many SET n = 1 WHERE id % 400 = 0;
DELETE FROM many WHERE id BETWEEN 70001 AND 130000 AND id % 3 = 0;
INSERT INTO many SELECT -16 * i, 5 FROM generate_series(1, 10) i;
VACUUM many;
UPDATE many SET n = n + 1 WHERE id % 1200 = 0;
DELETE FROM many WHERE id % 1008 = 0 AND id > 200000;
SET enable_bitmapscan = off;
SELECT count(*), sum(id) FROM many WHERE id % 16 = 0;
SET enable_bitmapscan = on; SET enable_indexscan = off; SET work_mem = '64kB';
SELECT count(*), sum(id), sum(n) FROM many WHERE id % 16 = 0;
RESET enable_seqscan;
SELECT count(*), sum(id), sum(n) FROM many; -- runs: ColumnarScan
