-- Where rows leave the vectorized nodes: no error or side effect comes from a row that nobody asks
-- for, and system columns, whole rows and cursors work.
\set VERBOSITY terse
SET max_parallel_workers_per_gather = 0;
CREATE TABLE item (id int, gone int, divisor int, amount numeric(8,2), note text);
INSERT INTO item SELECT i, 0, abs(i - 600), i / 4.0, CASE WHEN i % 5 <> 0 THEN 'n' || i END FROM generate_series(1, 20000) i;
ALTER TABLE item DROP COLUMN gone, ADD COLUMN added int DEFAULT 7;
SELECT id, 1000 / divisor FROM item LIMIT 3;
SELECT id FROM item WHERE 1000 / divisor > 1 AND id % 2 = 0 LIMIT 3;
SELECT sum(q) FROM (SELECT 1000 / divisor AS q FROM item LIMIT 599) s;
SELECT sum(q) FROM (SELECT 1000 / divisor AS q FROM item LIMIT 600) s; -- fails: division by zero
SELECT q FROM (SELECT 1000 / divisor AS q FROM item UNION ALL SELECT 1) s LIMIT 2;
SELECT EXISTS (SELECT FROM item WHERE 1000 / divisor = 500);
DO $$DECLARE q int; BEGIN SELECT 1000 / divisor INTO q FROM item; RAISE NOTICE '%', q; END$$;

CREATE SEQUENCE ticket;
SELECT nextval('ticket'), id, nextval('ticket') FROM item WHERE id > 10 LIMIT 2;
SELECT count(*), sum(b - a) FROM (SELECT nextval('ticket') a, nextval('ticket') b FROM item WHERE id % 10 = 0) s;
SELECT count(*) FROM item WHERE id % 100 = 0 AND nextval('ticket') % 2 = 0;
SELECT last_value FROM ticket; -- runs: any plan

SELECT item, tableoid::regclass FROM item WHERE id IN (5, 19999) ORDER BY id;
SELECT count(DISTINCT ctid), count(item.*), max(to_jsonb(item) ->> 'note') FROM item WHERE id % 7 = 0;
SELECT count(*) FROM item WHERE xmin::text <> '0' AND id < 10; -- runs: ColumnarAgg
SELECT id FROM item WHERE ctid = (SELECT ctid FROM item WHERE id = 12345);
SELECT FROM item WHERE id > 19997;

BEGIN;
DECLARE ahead NO SCROLL CURSOR FOR SELECT id, 1000 / divisor FROM item WHERE id % 3 = 0;
FETCH 2 FROM ahead;
UPDATE item SET note = 'here' WHERE CURRENT OF ahead RETURNING id;
DECLARE back SCROLL CURSOR FOR SELECT id, amount, item FROM item WHERE id % 1500 = 1;
FETCH 3 FROM back;
FETCH BACKWARD 1 FROM back;
DELETE FROM item WHERE CURRENT OF back RETURNING id;
FETCH LAST FROM back;
FETCH ABSOLUTE 2 FROM back;
DECLARE tail CURSOR FOR SELECT id FROM item WHERE id > 19990;
MOVE ALL IN tail;
FETCH BACKWARD 2 FROM tail;
COMMIT;

UPDATE item SET amount = amount * 2, note = note || '!' WHERE id % 10 = 3 AND amount < 4000;
UPDATE item i SET (divisor, added) = (SELECT i.added, i.id + 1) WHERE id IN (900, 901) RETURNING divisor, added; -- runs: ColumnarScan
DELETE FROM item WHERE note LIKE 'n1%!';
SELECT count(*), sum(amount), count(note) FROM item;
SELECT id FROM item WHERE id BETWEEN 700 AND 702 ORDER BY id FOR UPDATE;

-- Core's scans decode only some columns, and must not lose one that is used.
-- runs: any plan
CREATE INDEX ON item (id);
SET enable_seqscan = off;
SELECT note FROM item WHERE id = 77 AND amount > 1;
SELECT max(added), max(note) FROM item WHERE id BETWEEN 70 AND 80;
SELECT item FROM item WHERE id = 78;
SELECT a.note, b.amount FROM item a JOIN item b ON b.id = a.divisor WHERE a.id = 12;
SELECT (SELECT a.note || b.note FROM item b WHERE b.id = a.id + 1) FROM item a WHERE id = 21;
SET enable_indexscan = off;
SELECT sum(amount) FROM item WHERE id < 50 OR id > 19990;
-- runs: ColumnarScan
-- A volatile qual that the plan puts first runs for every row, whatever the later quals remove.
CREATE TABLE watched AS SELECT i AS id FROM generate_series(1, 20000) i;
CREATE SEQUENCE looks;
CREATE FUNCTION look(int) RETURNS bool LANGUAGE plpgsql COST 0.0001
    AS $$ BEGIN RETURN nextval('looks') > 0; END $$;
SELECT count(*) FROM watched WHERE id < 10 AND look(id);
SELECT last_value FROM looks; -- runs: any plan

-- Some vectors hold one value, and those before them several.
CREATE TABLE steps AS SELECT i / 1200 % 5 AS n, (i / 1200 % 5 / 2.0)::numeric(3, 1) AS d FROM generate_series(0, 7999) i;
SELECT count(*) FILTER (WHERE n = 3), count(*) FILTER (WHERE 3 <> n), count(*) FILTER (WHERE d < 1),
       count(*) FILTER (WHERE n BETWEEN 1 AND 2)
FROM steps;
SELECT count(*) FROM steps WHERE n = 3;
