-- INSERT ... SELECT, CREATE TABLE AS, UPDATE and DELETE on batches. Row counts are compared too.
SET columnar.stripe_row_limit = 3000;
SET columnar.chunk_group_row_limit = 1000;
CREATE TABLE src AS
SELECT g id, date '2020-01-01' + g / 10 AS day, nullif(g % 7, 0) kind, g % 1000 / 8.0 fee,
       (g % 300)::numeric(8, 2) price, 'name ' || g % 50 AS name, md5(g::text)::uuid token,
       jsonb_build_object('a', g % 5, 'b', 'x' || g) doc, ARRAY[g, NULL] pair
FROM generate_series(1, 10000) g;
INSERT INTO src (id) VALUES (10001), (10002);
ANALYZE src;
CREATE FUNCTION digest(tab regclass, OUT count bigint, OUT hash bigint) LANGUAGE plpgsql AS
$$ BEGIN EXECUTE format('SELECT count(*), sum(hashtext(t::text)) FROM %s t', tab) INTO count, hash; END $$;

CREATE TABLE whole AS TABLE src; -- runs: ColumnarInsert
CREATE TABLE mixed AS SELECT name, id, 7 seven, NULL::text nothing, doc, id again FROM src; -- runs: ColumnarInsert
CREATE TABLE computed AS SELECT id * 2 id, price * fee total, upper(name) FROM src WHERE kind > 2; -- runs: ColumnarInsert
CREATE TABLE sorted AS SELECT name, fee FROM src ORDER BY token, id; -- runs: ColumnarInsert
CREATE TABLE bare AS SELECT FROM src; -- runs: ColumnarInsert
CREATE MATERIALIZED VIEW grouped AS SELECT day, sum(price) FROM src GROUP BY 1; -- runs: ColumnarInsert
REFRESH MATERIALIZED VIEW grouped; -- runs: ColumnarInsert
SELECT t, digest(t::regclass) FROM unnest('{whole,mixed,computed,sorted,bare,grouped}'::text[]) t;

-- Columns that were dropped and added, on either side.
ALTER TABLE whole DROP token, ADD extra text DEFAULT 'added';
ALTER TABLE mixed DROP id, ADD extra varchar;
INSERT INTO mixed (name, doc, extra) SELECT name, doc, extra FROM whole; -- runs: ColumnarInsert
INSERT INTO mixed (again, nothing) SELECT id, name FROM mixed, (VALUES (1)) v (id); -- runs: ColumnarInsert
UPDATE whole SET fee = fee + kind, name = NULL; -- runs: ColumnarUpdate
UPDATE whole SET doc = doc || '{"c": 1}', extra = extra || id WHERE id % 10 > 0; -- runs: ColumnarUpdate
UPDATE whole SET (kind, price) = (id, price / 3) WHERE id % 3 = 0; -- runs: ColumnarUpdate
UPDATE whole SET pair[2] = 5 WHERE id % 200 = 0; -- runs: ColumnarUpdate
UPDATE whole SET (kind, name) = (SELECT whole.id, 'sub') WHERE id > 9000;
SELECT * FROM digest('whole'), digest('mixed') m;
SELECT count(*), sum(fee), min(kind), max(id), count(name) FROM whole;

DELETE FROM whole WHERE day < '2020-06-01'; -- runs: ColumnarDelete
DELETE FROM src WHERE day < '2021-05-01'; -- runs: ColumnarDelete
DELETE FROM src WHERE id % 2 = 0; -- runs: ColumnarDelete
INSERT INTO src TABLE src; -- runs: ColumnarInsert
BEGIN;
UPDATE src SET id = -id; -- runs: ColumnarUpdate
SAVEPOINT s;
DELETE FROM src; -- runs: ColumnarDelete
ROLLBACK TO s;
SELECT count(*) FROM (SELECT FROM src WHERE id % 9 = 0 FOR SHARE) locked; -- runs: any plan
UPDATE src SET id = id * 2; -- runs: ColumnarUpdate
COMMIT;
VACUUM whole, src;
SELECT * FROM digest('whole'), digest('src') s;

-- Constraints and indexes.
CREATE TABLE guarded (id int PRIMARY KEY, kind int NOT NULL, name text, note text,
                      CONSTRAINT a CHECK (kind <> 0), CONSTRAINT b CHECK (100 / kind > 0));
CREATE INDEX ON guarded (lower(name)) WHERE id % 2 = 0;
CREATE TABLE feed AS SELECT g id, g % 7 + 1 kind, 'N' || g % 90 AS name FROM generate_series(1, 7000) g;
INSERT INTO guarded SELECT id, nullif(id, 4321) % 5 + 1 FROM feed; -- fails: null value in column "kind"
INSERT INTO guarded SELECT id, sign(abs(id - 4321)) FROM feed; -- fails: check constraint "a"
INSERT INTO guarded SELECT id % 6000, kind FROM feed; -- fails: duplicate key
INSERT INTO guarded TABLE feed; -- runs: ColumnarInsert
INSERT INTO guarded TABLE feed ON CONFLICT DO NOTHING;
UPDATE guarded SET kind = nullif(id, 5000) % 5 + 1; -- fails: null value in column "kind"
UPDATE guarded SET kind = 1 + 200 * (id = 2999)::int; -- fails: check constraint "b"
UPDATE guarded SET id = id + 1; -- fails: duplicate key
UPDATE guarded SET note = 'first'; -- runs: ColumnarUpdate
UPDATE guarded SET note = note || id WHERE id % 5 > 1; -- runs: ColumnarUpdate
UPDATE guarded SET kind = kind + 1; -- runs: ColumnarUpdate
UPDATE guarded SET name = name || 'x' WHERE id > 500; -- runs: ColumnarUpdate
UPDATE guarded SET kind = kind + 1; -- runs: ColumnarUpdate
DELETE FROM guarded WHERE id + 0 BETWEEN 100 AND 3300; -- runs: ColumnarDelete
INSERT INTO guarded SELECT * FROM feed WHERE id BETWEEN 100 AND 3301; -- fails: duplicate key
ALTER TABLE guarded ADD CHECK (id <> 6000) NOT VALID;
UPDATE guarded SET note = 'last'; -- fails: guarded_id_check
SET enable_seqscan = off;
SELECT count(*), sum(hashtext(g::text)) FROM guarded g WHERE id > 0; -- runs: any plan
VACUUM guarded;
SELECT count(*), sum(hashtext(g::text)) FROM guarded g WHERE lower(name) > 'n3' AND id % 2 = 0; -- runs: any plan
RESET enable_seqscan;

-- Partitions, with other column numbers, other storage and triggers. Rows move between them.
CREATE TABLE parted (LIKE feed) PARTITION BY RANGE (id);
CREATE TABLE parted_1 PARTITION OF parted FOR VALUES FROM (0) TO (3500);
CREATE TABLE parted_2 PARTITION OF parted FOR VALUES FROM (3500) TO (3600) USING heap;
CREATE TABLE parted_3 PARTITION OF parted FOR VALUES FROM (3600) TO (3700);
CREATE TABLE parted_4 (gone int, name text, kind int CHECK (kind < 50), id int);
ALTER TABLE parted_4 DROP gone;
ALTER TABLE parted ATTACH PARTITION parted_4 FOR VALUES FROM (3700) TO (8000);
CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.name := NEW.name || '!'; RETURN NEW; END $$;
CREATE FUNCTION announce() RETURNS trigger LANGUAGE plpgsql AS
$$ BEGIN RAISE NOTICE '% % sees %', TG_WHEN, TG_OP, (SELECT sum(kind) FROM parted); RETURN NULL; END $$;
CREATE TRIGGER stamp BEFORE INSERT OR UPDATE ON parted_3 FOR EACH ROW EXECUTE FUNCTION stamp();
CREATE TRIGGER early BEFORE UPDATE ON parted EXECUTE FUNCTION announce();
CREATE TRIGGER late AFTER INSERT OR UPDATE OR DELETE ON parted EXECUTE FUNCTION announce();
INSERT INTO parted TABLE feed; -- runs: ColumnarInsert
INSERT INTO parted SELECT id * 37 % 7000, kind, name FROM feed WHERE id < 900; -- runs: ColumnarInsert
INSERT INTO parted SELECT id + 2000, kind FROM feed; -- fails: no partition of relation
INSERT INTO parted_1 TABLE feed; -- fails: violates partition constraint
UPDATE parted SET kind = kind + 1; -- runs: ColumnarUpdate
UPDATE parted SET id = id + 150; -- runs: ColumnarUpdate
-- Partitions that are pruned as the plan starts do not count among the result relations.
UPDATE parted SET kind = kind + 1 WHERE id >= length(current_date::text) * 370; -- runs: ColumnarUpdate
UPDATE parted SET id = id + 1 WHERE id >= length(current_date::text) * 370; -- runs: ColumnarUpdate
UPDATE parted SET kind = kind * 7; -- fails: parted_4_kind_check
UPDATE parted p SET name = f.name FROM feed f WHERE f.id * 37 % 7000 = p.id; -- runs: ColumnarUpdate
DELETE FROM parted WHERE id BETWEEN 1000 AND 6500; -- runs: ColumnarDelete
SELECT tableoid::regclass::text, count(*), sum(hashtext(p::text)) FROM parted p GROUP BY 1 ORDER BY 1;

-- What runs for each row, or sees each row, does so.
CREATE TABLE derived (id int, twice int GENERATED ALWAYS AS (id * 2) STORED);
INSERT INTO derived SELECT id FROM feed;
UPDATE derived SET id = id + 1;
CREATE FUNCTION tally() RETURNS trigger LANGUAGE plpgsql AS
$$ BEGIN RAISE NOTICE '%', (SELECT sum(twice) FROM gone); RETURN NULL; END $$;
CREATE TRIGGER tally AFTER DELETE ON derived REFERENCING OLD TABLE gone EXECUTE FUNCTION tally();
DELETE FROM derived WHERE id > 50;
CREATE FUNCTION seen() RETURNS int LANGUAGE sql AS 'SELECT sum(kind)::int % 100 FROM feed WHERE id < 40';
UPDATE feed SET kind = seen() WHERE id < 40;
SELECT * FROM digest('feed');

-- Large values are copied to another table, shared by versions, and deleted with their rows.
CREATE TABLE large (id int, n int, body text);
ALTER TABLE large ALTER body SET STORAGE EXTERNAL;
INSERT INTO large SELECT id, 0, repeat(name, CASE WHEN id % 400 = 0 THEN 5000 ELSE 1 END) FROM feed; -- runs: ColumnarInsert
CREATE TABLE larger AS TABLE large; -- runs: ColumnarInsert
UPDATE large SET n = n + 1; -- runs: ColumnarUpdate
UPDATE large SET n = n + 1 WHERE id % 2 = 0; -- runs: ColumnarUpdate
UPDATE large SET body = left(body, 9) WHERE id < 3500; -- runs: ColumnarUpdate
DELETE FROM large WHERE id > 5000; -- runs: ColumnarDelete
VACUUM large;
SELECT * FROM digest('large');
SELECT format('SELECT count(DISTINCT chunk_id) FROM %s', reltoastrelid::regclass) FROM pg_class
WHERE relname = 'large' \gset chunks_
:chunks_format;
DROP TABLE large;
SELECT * FROM digest('larger');
