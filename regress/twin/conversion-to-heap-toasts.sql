-- A table that is converted to heap needs a TOAST table, for the rows that it has and for later ones.
CREATE FUNCTION noise(n int) RETURNS text LANGUAGE sql IMMUTABLE
    AS $$ SELECT string_agg(md5(i::text), '' ORDER BY i) FROM generate_series(1, n) i $$;
CREATE TABLE filled (id int PRIMARY KEY, doc text);
INSERT INTO filled VALUES (1, noise(3000)), (2, 'short'), (3, NULL);
CREATE TABLE vacant (doc bytea);
CREATE TABLE retyped AS SELECT 700 AS doc;
CREATE TABLE narrow AS SELECT 1 AS id;
CREATE UNLOGGED TABLE unlogged AS TABLE filled;
CREATE TEMP TABLE temporary AS TABLE filled;
CREATE MATERIALIZED VIEW viewed AS SELECT noise(2000) AS doc;
SELECT count(*), sum(length(doc)) FROM filled;

-- runs: any plan
BEGIN;
ALTER TABLE filled SET ACCESS METHOD heap;
ROLLBACK;
ALTER TABLE filled SET ACCESS METHOD heap;
ALTER TABLE vacant SET ACCESS METHOD heap;
ALTER TABLE retyped ALTER doc TYPE text USING noise(doc), SET ACCESS METHOD heap;
ALTER TABLE narrow SET ACCESS METHOD heap;
ALTER TABLE unlogged SET ACCESS METHOD heap;
ALTER TABLE temporary SET ACCESS METHOD heap;
ALTER MATERIALIZED VIEW viewed SET ACCESS METHOD heap;

INSERT INTO vacant VALUES (noise(900)::bytea);
UPDATE filled SET doc = noise(500) WHERE id = 2;
REFRESH MATERIALIZED VIEW viewed;
VACUUM FULL filled;
SELECT length(doc), md5(doc)
FROM (SELECT doc FROM filled UNION ALL SELECT encode(doc, 'escape') FROM vacant
    UNION ALL TABLE retyped UNION ALL SELECT doc FROM unlogged
    UNION ALL SELECT doc FROM temporary UNION ALL TABLE viewed) docs
ORDER BY 1;
SELECT c.relname, t.relname = 'pg_toast_' || c.oid AS named, t.relpersistence, t.relrewrite
FROM pg_class c LEFT JOIN pg_class t ON t.oid = c.reltoastrelid
WHERE c.oid = ANY ('{filled,vacant,retyped,narrow,unlogged,temporary,viewed}'::regclass[])
ORDER BY 1;
