-- Large values are compressed and moved as their columns say, and their chunks come and go with
-- their rows.

-- lz4, unless the server was built without it.
SELECT min(method) AS fast FROM pg_settings, unnest(enumvals) method WHERE name = 'default_toast_compression' \gset

CREATE FUNCTION noise(seed int, n int) RETURNS text LANGUAGE sql IMMUTABLE
    AS $$ SELECT string_agg(md5((seed * 1000 + i)::text), '' ORDER BY i) FROM generate_series(1, n) i $$;
CREATE FUNCTION moved(rel regclass, OUT moved_values bigint, OUT chunks bigint) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('SELECT count(DISTINCT chunk_id), count(*) FROM %s',
        (SELECT reltoastrelid::regclass FROM pg_class WHERE oid = rel)) INTO moved_values, chunks;
END $$;

CREATE TABLE kinds (id int, packed text COMPRESSION pglz, fast text COMPRESSION :fast, loose text,
    main text, plain text);
ALTER TABLE kinds ALTER loose SET STORAGE EXTERNAL, ALTER main SET STORAGE MAIN, ALTER plain SET STORAGE PLAIN;
INSERT INTO kinds (id, packed) VALUES (1, repeat('a', 1000)), (2, repeat('a', 3000)), (3, repeat('ab', 200000));
INSERT INTO kinds (id, fast) VALUES (4, repeat('a', 3000)), (5, repeat(noise(1, 100), 9));
INSERT INTO kinds (id, loose) VALUES (6, repeat('a', 1000)), (7, repeat('a', 3000));
INSERT INTO kinds (id, main) VALUES (8, repeat('a', 500000)), (9, noise(1, 400));
INSERT INTO kinds (id, plain) VALUES (10, repeat('a', 5000));
CREATE VIEW stored AS
SELECT id, concat(pg_column_compression(packed), pg_column_compression(fast), pg_column_compression(loose),
        pg_column_compression(main), pg_column_compression(plain)) AS compression,
    coalesce(pg_column_size(packed), pg_column_size(fast), pg_column_size(loose), pg_column_size(main),
        pg_column_size(plain)) AS size, md5(kinds::text)
FROM kinds;
-- runs: any plan
SELECT * FROM stored ORDER BY id;
SELECT * FROM moved('kinds');
VACUUM FULL kinds;
SELECT * FROM stored ORDER BY id;
SELECT * FROM moved('kinds');

CREATE TABLE doc (id int PRIMARY KEY, rev int DEFAULT 0, body text, amount numeric, props jsonb);
INSERT INTO doc
SELECT i, 0,
    CASE WHEN i % 100 = 0 THEN noise(i, 300) WHEN i % 150 = 1 THEN repeat('z' || i, 9000)
        WHEN i % 7 > 0 THEN 'small ' || i % 10 END,
    CASE WHEN i = 1234 THEN 10::numeric ^ 20000 - 1 ELSE i / 4.0 END,
    jsonb_build_object('n', i, 'tag', 't' || i % 5) ||
        CASE WHEN i = 1234 THEN NULL WHEN i % 1200 = 3 THEN jsonb_build_object('text', noise(i, 400)) ELSE '{}' END
FROM generate_series(1, 3000) i;
CREATE TABLE other USING heap AS SELECT id, body FROM doc WHERE id % 50 < 2;
ANALYZE doc, other;
SELECT * FROM moved('doc');

-- Zone maps, dictionaries and fields do not know these values.
-- runs: ColumnarScan
SELECT count(*), count(body), md5(min(body COLLATE "C")), md5(max(body COLLATE "C")), md5(max(amount)::text),
    md5(sum(amount)::text) FROM doc;
SELECT id FROM doc WHERE body = noise(1100, 300);
SELECT id FROM doc WHERE body IN (noise(200, 300), repeat('z151', 9000), 'none') ORDER BY id;
SELECT count(*) FROM doc WHERE body COLLATE "C" > 'y';
SELECT count(*) FROM doc WHERE body IS NULL;
SELECT id FROM doc WHERE amount > 1e100;
SELECT sum(length(body)), sum(hashtext(substr(body, 3, 9))), count(*) FILTER (WHERE body LIKE '%1%'),
    sum(hashtext(coalesce(body, '') || id)), count(nullif(body, 'small 1')) FROM doc;
SELECT props ->> 'tag', sum((props ->> 'n')::int), count(props -> 'text') FROM doc GROUP BY 1 ORDER BY 1;
SELECT id FROM doc WHERE (props ->> 'n')::int = 1203;
SELECT md5(body), count(*) FROM doc GROUP BY body ORDER BY 2, 1 LIMIT 20;
SELECT id, md5(body) FROM doc ORDER BY body COLLATE "C" DESC NULLS LAST, id LIMIT 3;
SELECT sum(hashtext(body) * n) FROM (SELECT body, row_number() OVER (ORDER BY id % 9, id) n FROM doc) s;
SELECT sum(hashtext(before)) FROM (SELECT lag(body) OVER (ORDER BY id DESC) AS before FROM doc) s;
SELECT count(*), sum(hashtext(d.body)), sum(hashtext(o.body)) FROM doc d JOIN other o ON o.id = d.id / 2;
SELECT count(*) FROM doc d JOIN other o USING (body) WHERE d.id % 50 < 2;
WITH w AS MATERIALIZED (SELECT id, body FROM doc)
SELECT count(*), sum(hashtext(a.body || b.body)) FROM w a JOIN w b ON a.id = b.id + 100;

-- More than a batch may expand at once.
CREATE TABLE huge (id int, body text COMPRESSION :fast);
INSERT INTO huge SELECT i, CASE WHEN i % 50 = 0 THEN repeat(md5(i::text), 20000) ELSE 's' END FROM generate_series(1, 1200) i;
ANALYZE huge;
SELECT count(*), sum(hashtext(coalesce(body, ''))) FROM huge;
SELECT count(*), count(d.id), sum(length(coalesce(h.body, ''))) FROM doc d FULL JOIN huge h ON h.id = d.id % 700;
SELECT count(*) FROM doc d JOIN huge h ON h.id % 600 = d.id % 700 AND coalesce(h.body, '') < d.body COLLATE "C";
SELECT sum(length(coalesce(body, '')) * id) FROM (SELECT * FROM huge ORDER BY id % 50, id OFFSET 0) s;

-- runs: any plan
UPDATE doc SET rev = 1 WHERE id % 200 = 0;
UPDATE doc SET rev = 2, body = body WHERE id % 300 = 0;
SELECT * FROM moved('doc');
UPDATE doc SET body = CASE id WHEN 100 THEN NULL WHEN 200 THEN 'small' ELSE noise(-id, 500) END WHERE id IN (100, 200, 300, 5);
UPDATE doc SET body = (SELECT body FROM doc WHERE id = 400) WHERE id = 6;
DELETE FROM doc WHERE id = 400 RETURNING md5(body);
SELECT * FROM moved('doc');
BEGIN;
DELETE FROM doc WHERE id < 1000;
INSERT INTO doc (id, body) SELECT -i, noise(i, 300) FROM generate_series(1, 8) i;
SELECT * FROM moved('doc');
ROLLBACK;
INSERT INTO doc (id, body) VALUES (500, noise(1, 600)), (4000, noise(2, 600)) ON CONFLICT DO NOTHING;
INSERT INTO doc (id, body) VALUES (600, noise(3, 600)) ON CONFLICT (id) DO UPDATE SET body = excluded.body;
DELETE FROM doc WHERE id BETWEEN 2000 AND 3000;
SELECT * FROM moved('doc');

-- Dead rows whose chunks are gone must not be read by anything that sorts or indexes.
SELECT reltoastrelid::regclass AS chunks FROM pg_class WHERE oid = 'doc'::regclass \gset

VACUUM :chunks;
CREATE INDEX digests ON doc (md5(body));
SET enable_indexscan = off;
CLUSTER doc USING digests;
RESET enable_indexscan;
SELECT * FROM moved('doc');
SELECT count(*), sum(hashtext(doc::text)) FROM doc;

-- Copies have chunks of their own.
CREATE TABLE copied AS TABLE doc;
INSERT INTO copied TABLE copied;
TRUNCATE doc;
SELECT * FROM moved('doc');
SELECT * FROM moved('copied');
ALTER TABLE copied SET ACCESS METHOD heap;
SELECT current_setting('default_table_access_method') AS method \gset

ALTER TABLE copied SET ACCESS METHOD :method;
ALTER TABLE copied ALTER rev TYPE bigint;
SELECT count(*), sum(hashtext(copied::text)) FROM copied;
DELETE FROM copied;
SELECT * FROM moved('copied');

CREATE TABLE parted (part int, body text) PARTITION BY LIST (part);
CREATE TABLE part1 PARTITION OF parted FOR VALUES IN (1);
CREATE TABLE part2 PARTITION OF parted FOR VALUES IN (2);
INSERT INTO parted VALUES (1, noise(1, 300));
UPDATE parted SET part = 2;
SELECT *, (SELECT md5(body) FROM parted) FROM moved('part1') a, moved('part2') b;
