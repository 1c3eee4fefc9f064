-- When values leave their rows, and what reads them there. twin/toast-tables compares with heap.
SET columnar.auto_compact = off;
CREATE FUNCTION noise(seed int, n int) RETURNS text LANGUAGE sql IMMUTABLE
    AS $$ SELECT string_agg(md5((seed * 1000 + i)::text), '' ORDER BY i) FROM generate_series(1, n) i $$;
CREATE FUNCTION toast_of(rel regclass) RETURNS regclass LANGUAGE sql
    AS $$ SELECT nullif(reltoastrelid, 0) FROM pg_class WHERE oid = rel $$;
CREATE FUNCTION moved(rel regclass) RETURNS SETOF oid LANGUAGE plpgsql
    AS $$ BEGIN RETURN QUERY EXECUTE format('SELECT DISTINCT chunk_id FROM %s', toast_of(rel)); END $$;

-- A value of a few kilobytes moves with its row's first update, and then stays where it is.
CREATE TABLE doc (id int, rev int, body text) USING columnar WITH (autovacuum_enabled = off);
INSERT INTO doc SELECT i, 0, noise(i, 100) FROM generate_series(1, 300) i;
SELECT count(*) FROM moved('doc');
UPDATE doc SET rev = 1;
CREATE TABLE chunks AS SELECT moved('doc');
UPDATE doc SET rev = 2;
UPDATE doc SET rev = 3 WHERE id = 7;
VACUUM doc;
SELECT count(*), count(c.moved) AS same FROM moved('doc') m LEFT JOIN chunks c ON c.moved = m;
SELECT 'toast' = ANY (encodings) AS listed FROM columnar.column_stats('doc') WHERE column_name = 'body';
SELECT * FROM columnar.verify('doc');

-- So do many medium ones.
SELECT format('CREATE TABLE wide USING columnar AS SELECT 0 AS rev, %s',
    string_agg(format('noise(%s, %s) AS c%1$s', i, CASE WHEN i <= 20 THEN 20 ELSE 3 END), ', ')) AS create
FROM generate_series(1, 150) i \gset
:create;
SELECT md5((wide.*)::text) AS before, (SELECT count(*) FROM moved('wide')) AS moved FROM wide \gset
SELECT FROM columnar.compact('wide');
UPDATE wide SET rev = 0;
SELECT :moved AS at_first, count(*) AS then_all FROM moved('wide');
SELECT md5((wide.*)::text) = :'before' AS same FROM wide;

-- So does heap's choice of small ones, in an update of one row, of some, or of most of a stripe.
SELECT format('CREATE TABLE small_heap USING heap AS SELECT n AS id, 0 AS rev, n / 4.0 AS price, %s FROM generate_series(1, 1200) n',
    string_agg(format('%L::text AS c%s', noise(i, 1 + i % 3), i), ', ')) AS create
FROM generate_series(1, 60) i \gset
:create;
CREATE TABLE small USING columnar AS TABLE small_heap;
CREATE FUNCTION batched(statement text) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    line text;
BEGIN
    FOR line IN EXECUTE 'EXPLAIN ANALYZE ' || statement LOOP
        RETURN QUERY SELECT trim(line) WHERE line ~ '^ *Rows (Changed|Not)';
    END LOOP;
END $$;
CREATE VIEW moved_rows AS SELECT count(*) * 1200.0::float / (SELECT count(*) FROM moved('small_heap')) AS rows FROM moved('small');
SELECT FROM columnar.compact('small');
UPDATE small SET rev = 1 WHERE id = 1;
TABLE moved_rows;
UPDATE small SET rev = 1 WHERE id <= 300;
TABLE moved_rows;
SELECT FROM columnar.compact('small');
UPDATE small SET rev = 2;
TABLE moved_rows;

-- They then stay where they are, and the rows go by batches again, though they are just below the limit.
CREATE TABLE small_chunks AS SELECT moved('small');
SELECT FROM columnar.compact('small');
SELECT batched('UPDATE small SET rev = 3');
SELECT batched('UPDATE small SET rev = 4 WHERE id <= 600');
UPDATE small SET rev = 0;
SELECT count(*) AS others FROM (SELECT moved('small') EXCEPT TABLE small_chunks) s;
SELECT count(*) AS differing FROM (TABLE small EXCEPT TABLE small_heap) s;

-- Fixed-width columns count toward that limit. What keeps a value in heap's row keeps it in the stripe.
SELECT format('CREATE TABLE features (name text DEFAULT md5(''a''), %s) USING columnar', string_agg(format('f%s float8 DEFAULT 0', i), ', ')) AS create
FROM generate_series(1, 300) i \gset
:create;
INSERT INTO features (f1) SELECT generate_series(1, 1200);
SELECT FROM columnar.compact('features');
ALTER TABLE features ALTER name SET STORAGE MAIN;
SELECT batched('UPDATE features SET f2 = 1');
ALTER TABLE features ALTER name SET STORAGE EXTENDED, SET (toast_tuple_target = 8160);
SELECT batched('UPDATE features SET f2 = 2');
ALTER TABLE features RESET (toast_tuple_target), SET (columnar.bloom_columns = name);
SELECT batched('UPDATE features SET f2 = 3');
SELECT count(*) FROM moved('features');
ALTER TABLE features RESET (columnar.bloom_columns);
UPDATE features SET f2 = 4;
SELECT count(*) FROM moved('features');

-- Other rows of which an update moves just what heap does, and which then go by batches.
CREATE FUNCTION like_heap(first text, storage text, others text, copies int, change text,
    OUT on_heap bigint, OUT here bigint, OUT same_size bool, OUT next text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('CREATE TABLE h (rev int, m %s, %s) USING heap', first,
        (SELECT string_agg(format('c%s %s', i, others), ', ') FROM generate_series(1, copies) i));
    EXECUTE format('ALTER TABLE h ALTER m SET STORAGE %s', storage);
    CREATE TABLE c (LIKE h INCLUDING ALL) USING columnar;
    INSERT INTO h (rev) SELECT generate_series(1, 1200);
    INSERT INTO c TABLE h;
    PERFORM columnar.compact('c');
    EXECUTE format('UPDATE h SET %s; UPDATE c SET %1$s', change);
    SELECT count(*) INTO on_heap FROM moved('h');
    SELECT count(*) INTO here FROM moved('c');
    same_size := (SELECT max(pg_column_size(m)) FROM h) = (SELECT max(pg_column_size(m)) FROM c);
    PERFORM columnar.compact('c');
    next := batched('UPDATE c SET rev = 2') LIMIT 1;
    DROP TABLE h, c;
END $$;
SELECT what, l.* FROM (VALUES
    ('MAIN, beside small values', 'text DEFAULT noise(1, 100)', 'MAIN', 'text DEFAULT noise(2, 3)', 60, 'rev = 1'),
    ('MAIN alone', 'text DEFAULT noise(1, 100)', 'MAIN', 'int', 1, 'rev = 1'),
    ('small values that compress', 'text DEFAULT noise(1, 15)', 'EXTENDED', $$text DEFAULT repeat('a', 100)$$, 30, 'rev = 1'),
    ('long numerics', 'text DEFAULT noise(1, 30)', 'EXTENDED', 'numeric DEFAULT 1234567890123456.12', 90, 'rev = 1'),
    ('longer ones', 'text DEFAULT noise(1, 30)', 'EXTENDED', 'numeric DEFAULT 1234567890123456789012345678.12345678', 55, 'rev = 1'),
    ('values no longer than a pointer', 'text', 'EXTENDED', $$text DEFAULT repeat('a', 22)$$, 100, 'm = left(md5(rev::text), 23)')
) s (what, first, storage, others, copies, change), like_heap(first, storage, others, copies, change) l;

-- Not the keys that scans skip by, though they are among the largest.
ALTER TABLE small SET (columnar.order_by = 'c2 DESC', columnar.bloom_columns = 'c5');
TRUNCATE small;
INSERT INTO small TABLE small_heap;
UPDATE small SET rev = 1;
SELECT FROM columnar.compact('small');
SELECT column_name, 'toast' = ANY (encodings) AS moved FROM columnar.column_stats('small')
WHERE column_name IN ('c2', 'c5', 'c8');

-- The same where values move to get the row onto a page.
SELECT format('CREATE TABLE keyed USING columnar WITH (columnar.order_by = key) AS SELECT 0 AS rev, noise(0, 3) AS key, %s',
    string_agg(format('noise(%s, 2) AS c%1$s', i), ', ')) AS create
FROM generate_series(1, 150) i \gset
:create;
SELECT FROM columnar.compact('keyed');
UPDATE keyed SET rev = 1;
SELECT FROM columnar.compact('keyed');
SELECT column_name, 'toast' = ANY (encodings) AS moved FROM columnar.column_stats('keyed')
WHERE column_name IN ('key', 'c1');

-- Nor any, if the row would not fit a page even then.
SELECT format('CREATE TABLE widest (rev int, %s) USING columnar', string_agg(format('c%s text DEFAULT md5(''a'')', i), ', ')) AS create
FROM generate_series(1, 600) i \gset
:create;
INSERT INTO widest (rev) SELECT generate_series(1, 1200);
SELECT FROM columnar.compact('widest');
SELECT batched('UPDATE widest SET rev = -rev');
UPDATE widest SET rev = 0 WHERE rev = -1;
SELECT count(*) FROM moved('widest');

-- How many values a statement fetches from the TOAST tables.
CREATE TABLE kept USING heap AS TABLE doc;
CREATE TABLE numbers USING columnar AS SELECT generate_series(1, 20000) AS n;
ANALYZE doc, kept, numbers;
CREATE FUNCTION fetches(statement text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    counter text := $q$SELECT sum(pg_stat_get_xact_numscans(indexrelid)) FROM pg_index
        WHERE indrelid IN (toast_of('doc'), toast_of('kept'))$q$;
    before bigint;
    after bigint;
BEGIN
    EXECUTE counter INTO before;
    EXECUTE CASE WHEN statement LIKE 'ANALYZE%' THEN '' ELSE 'EXPLAIN ANALYZE ' END || statement;
    EXECUTE counter INTO after;
    RETURN after - before;
END $$;
SELECT fetches(statement), statement FROM (VALUES
    ('SELECT * FROM doc'),
    ('SELECT count(body) FROM doc WHERE body IS NOT NULL'),
    ('SELECT sum(octet_length(body)) FROM doc'),
    ('SELECT * FROM doc ORDER BY id % 7'),
    ('SELECT body, rank() OVER (ORDER BY id) FROM doc'),
    ('SELECT body FROM doc JOIN numbers ON id = n % 400 ORDER BY n'),
    ('SELECT body FROM kept JOIN numbers ON id = n % 400 ORDER BY n'),
    ('WITH w AS MATERIALIZED (TABLE doc) SELECT * FROM w a JOIN w b USING (id)'),
    ('SELECT md5(body) FROM doc WHERE id % 100 = 0'),
    ('SELECT md5(body) FROM kept JOIN numbers ON id = n WHERE (id + n) % 200 = 0')) s (statement);
UPDATE doc SET rev = 4;
SELECT fetches($$SELECT columnar.compact('doc')$$) AS by_compaction, fetches('ANALYZE doc') AS by_analyze,
    fetches($$SELECT columnar.verify('doc')$$) AS by_verify;
SELECT dead_rows, delta_rows FROM columnar.stats('doc');

-- A table without a TOAST table, as release 1.0 made them, keeps its values whole.
CREATE FUNCTION without_toast(name text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('LOCK %I IN SHARE UPDATE EXCLUSIVE MODE; ALTER TABLE %1$I ADD body text', name);
    EXECUTE format('INSERT INTO %I VALUES (1, noise(1, 400)), (2, repeat(''x'', 50000))', name);
END $$;
CREATE TABLE altered (id int) USING columnar;
CREATE TABLE rewritten (id int) USING columnar;
CREATE TABLE converted (id int) USING columnar;
SELECT without_toast('altered'), without_toast('rewritten'), without_toast('converted');
UPDATE altered SET id = id;
ALTER TABLE altered ALTER body SET STATISTICS 10;
BEGIN;
LOCK altered;
ALTER TABLE altered SET (autovacuum_enabled = off);
COMMIT;
SELECT toast_of('altered') IS NULL AS without, id, pg_column_size(body) FROM altered ORDER BY id;

-- It gains one with an exclusive ALTER TABLE, or a rewrite.
ALTER TABLE altered ADD extra int;
UPDATE altered SET extra = 1;
VACUUM FULL rewritten;
ALTER TABLE converted SET ACCESS METHOD heap;
SELECT rel, (SELECT count(*) FROM moved(rel)) AS moved, id, pg_column_compression(body), length(body)
FROM (SELECT tableoid::regclass, id, body FROM altered UNION ALL SELECT tableoid, id, body FROM rewritten
    UNION ALL SELECT tableoid, id, body FROM converted) s (rel)
ORDER BY rel::text, id;
SELECT * FROM columnar.verify('altered') UNION ALL SELECT * FROM columnar.verify('rewritten');
