-- Index scans decode other columns for the rows that a qual rejects or an OFFSET skips than for
-- those that they return.
CREATE TABLE page AS SELECT g id, md5(g::text) title, g % 7 kind, nullif(g % 5, 0) * 1.5 fee,
       ARRAY[g, g % 3] tags FROM generate_series(1, 3000) g;
INSERT INTO page VALUES (0, 'fresh', 3, 0, '{}');
CREATE INDEX ON page (id);
CREATE TABLE book (LIKE page INCLUDING INDEXES) PARTITION BY RANGE (id);
CREATE TABLE book_1 PARTITION OF book FOR VALUES FROM (0) TO (1500);
CREATE TABLE book_2 PARTITION OF book DEFAULT;
INSERT INTO book TABLE page;
ANALYZE page, book;
SELECT count(*) FROM book;

-- runs: any plan
SET enable_seqscan = off;
SET enable_sort = off;
SELECT * FROM page ORDER BY id LIMIT 3 OFFSET 1200;
SELECT tags, title FROM page ORDER BY id DESC LIMIT 3 OFFSET 2999;
SELECT * FROM page WHERE kind = 3 ORDER BY id LIMIT 3 OFFSET 100;
SELECT title, kind + 1, fee FROM page WHERE tags[2] = 1 ORDER BY id LIMIT 3 OFFSET 100;
SELECT title, id FROM page ORDER BY id OFFSET 7 FETCH FIRST 1 ROW WITH TIES;
SELECT title, fee FROM book ORDER BY id LIMIT 4 OFFSET 1498;
SELECT title, fee FROM book WHERE kind > 4 ORDER BY id DESC LIMIT 4 OFFSET 427;

-- A skipped row's targets are evaluated.
SELECT title, 1 / fee FROM page ORDER BY id LIMIT 1 OFFSET 9; -- fails: division by zero

-- The offset changes with each rescan, and other plans hang from the same nodes.
SELECT n, p.* FROM unnest('{5, 0, 2000, 1}'::int[]) n,
       LATERAL (SELECT title, fee FROM page ORDER BY id LIMIT 1 OFFSET n) p ORDER BY n;
SELECT title, (SELECT tags FROM page i WHERE i.id = o.kind AND fee > 0) FROM page o
ORDER BY id LIMIT 3 OFFSET (SELECT kind FROM page WHERE id = 5 AND title > '');

BEGIN;
DECLARE pages SCROLL CURSOR FOR SELECT title, fee FROM page WHERE kind = 1 ORDER BY id LIMIT 3 OFFSET 50;
FETCH ALL pages;
FETCH BACKWARD ALL pages;
FETCH ALL pages;
COMMIT;

SET enable_indexscan = off;
SELECT md5(string_agg(title || fee, '' ORDER BY title)) FROM page WHERE id > 10 AND tags[2] = 0;
