-- The scans of a table's partitions share their expressions and decoders, and a top-N or a join
-- passes over partitions by their bounds.
CREATE TABLE day (id int, at int, kind text, amount int) PARTITION BY RANGE (at);
SELECT format('CREATE TABLE day_%s PARTITION OF day FOR VALUES FROM (%s) TO (%s)', i + 2, i * 100, i * 100 + 100)
FROM generate_series(-2, 5) i \gexec
CREATE TABLE day_first PARTITION OF day FOR VALUES FROM (MINVALUE) TO (-200);
CREATE TABLE day_turned (amount int, kind text, at int, id int);
ALTER TABLE day ATTACH PARTITION day_turned FOR VALUES FROM (600) TO (700);
CREATE TABLE day_split PARTITION OF day FOR VALUES FROM (700) TO (800) PARTITION BY HASH (id);
CREATE TABLE day_even PARTITION OF day_split FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE day_odd PARTITION OF day_split FOR VALUES WITH (MODULUS 2, REMAINDER 1);
CREATE TABLE day_other PARTITION OF day DEFAULT;
INSERT INTO day SELECT g, g / 20 - 300, nullif('k' || g % 7 || g / 6000, 'k30'), g % 11 FROM generate_series(0, 23999) g;
INSERT INTO day VALUES (-1, NULL, 'none', 1), (-2, 150, 'fresh', 0);
DELETE FROM day WHERE at BETWEEN 390 AND 410;

-- Each table has its own value for the rows that are older than a column.
CREATE TABLE day_late (LIKE day);
INSERT INTO day_late SELECT g, 1000 + g % 100, 'late', 1 FROM generate_series(30000, 32000) g;
ALTER TABLE day ADD COLUMN tag int DEFAULT 1;
ALTER TABLE day_late ADD COLUMN tag int DEFAULT 2;
ALTER TABLE day ATTACH PARTITION day_late FOR VALUES FROM (1000) TO (1100);
CREATE TABLE wanted AS SELECT unnest(ARRAY[-200, 99, 100, 650, 799, 800]) AS at;
CREATE FUNCTION today() RETURNS int STABLE LANGUAGE plpgsql AS 'BEGIN RETURN 520; END';
ANALYZE day, wanted;

-- runs: ColumnarAgg
SELECT tableoid::regclass::text, count(*), sum(tag), min(kind), max(at) FROM day GROUP BY 1 ORDER BY 1;
SELECT upper(kind), sum(amount * tag) FROM day WHERE kind LIKE 'k1%' OR kind IS NULL GROUP BY 1 ORDER BY 1;
SELECT count(*), min(id), max(id), sum(amount) FROM day;
SELECT count(*), sum(100 / amount) FROM day WHERE at > today() - 200 AND amount > 0;
SELECT count(DISTINCT tableoid::text || ctid), max(day::text) FROM day WHERE amount = 3;
SELECT count(*) FROM day WHERE at < today() AND CASE WHEN amount < 0 THEN at > 1 / (today() - 520) ELSE true END;
SELECT sum(1 / (at - 550)) FROM day; -- fails: division by zero
SELECT at, count(*) FROM day JOIN wanted USING (at) GROUP BY 1 ORDER BY 1; -- runs: ColumnarHashJoin
SELECT shift, (SELECT count(*) FROM day WHERE at / 100 + shift IN (-3, 0, 7, 8) OR at + 1 IS NULL) FROM generate_series(0, 2) shift;
SELECT shift, (SELECT count(*) FROM day WHERE at + shift BETWEEN 100 AND 700) FROM generate_series(-1, 1) shift;

-- Each run of a generic plan has another partition first.
SET plan_cache_mode = force_generic_plan;
PREPARE since(int) AS SELECT tableoid::regclass::text, sum(id / tag) FROM day WHERE at BETWEEN $1 AND 599 GROUP BY 1 ORDER BY 1;
EXECUTE since(250);
EXECUTE since(-300);
EXECUTE since(550);
RESET plan_cache_mode;

-- One node expands the arrays of all partitions, whatever the order of their columns.
-- runs: ColumnarExpand
CREATE TABLE post (at int, tags text[]) PARTITION BY RANGE (at);
CREATE TABLE post_early PARTITION OF post FOR VALUES FROM (0) TO (400);
CREATE TABLE post_late (tags text[], at int);
ALTER TABLE post ATTACH PARTITION post_late FOR VALUES FROM (400) TO (900);
INSERT INTO post SELECT i % 900, (ARRAY['a', 'b' || i % 3, NULL])[1:i % 4] FROM generate_series(1, 12000) i;
ANALYZE post;
SELECT tag, count(*), sum(at) FROM (SELECT at, unnest(tags) AS tag FROM post) p GROUP BY 1 ORDER BY 1;
SELECT unnest(tags), count(*) FROM post WHERE at > today() GROUP BY 1 ORDER BY 1;
-- runs: ColumnarAgg

-- An enum's bounds are not in the order of their numbers.
CREATE TYPE size AS ENUM ('huge');
ALTER TYPE size ADD VALUE 'small' BEFORE 'huge';
ALTER TYPE size ADD VALUE 'large' BEFORE 'huge';
ALTER TYPE size ADD VALUE 'medium' BEFORE 'large';
CREATE TABLE parcel (size size, id int) PARTITION BY RANGE (size);
CREATE TABLE parcel_light PARTITION OF parcel FOR VALUES FROM ('small') TO ('large');
CREATE TABLE parcel_heavy PARTITION OF parcel FOR VALUES FROM ('large') TO ('huge');
INSERT INTO parcel SELECT ('{small, medium, large}'::size[])[i % 3 + 1], i FROM generate_series(1, 12000) i;
CREATE TABLE chosen AS SELECT 'medium'::size AS size;
ANALYZE parcel, chosen;
SELECT count(*) FROM parcel JOIN chosen USING (size);
SELECT count(*) FROM parcel p JOIN chosen c ON p.size >= c.size;

-- runs: ColumnarTopN
SELECT * FROM parcel ORDER BY size DESC, id LIMIT 2 OFFSET 3999;
SELECT * FROM day ORDER BY at DESC, id LIMIT 4;
SELECT * FROM day ORDER BY at DESC NULLS LAST, id LIMIT 4;
SELECT * FROM day ORDER BY at NULLS FIRST, id DESC LIMIT 4;
SELECT * FROM day WHERE at < 800 ORDER BY at DESC, id LIMIT 3 OFFSET 1999;
SELECT * FROM day WHERE at >= -200 AND amount = 4 ORDER BY at, id LIMIT 3 OFFSET 180;
SELECT * FROM day WHERE at < today() ORDER BY id DESC LIMIT 3;
SELECT w.at, x.* FROM wanted w, LATERAL (SELECT id, at FROM day WHERE at < w.at ORDER BY at DESC, id LIMIT 2) x
ORDER BY 1, 2;

-- Rescans that begin in the middle of a partition, and rows that are evaluated one by one.
-- runs: ColumnarScan
SELECT at, (SELECT count(*) FROM (SELECT FROM day WHERE at > w.at AND 10 / tag > 0 LIMIT 2500) l) FROM wanted w ORDER BY 1;
SELECT count(*) FROM day WHERE amount < random() + 20 AND amount = 1;
SELECT at, (SELECT count(*) FROM day d WHERE d.amount > (SELECT w.at % 10 + d.tag)) FROM wanted w WHERE at > 700 ORDER BY 1;

-- A cursor's row is in its own partition alone.
BEGIN;
DECLARE walk NO SCROLL CURSOR FOR SELECT id FROM day WHERE id % 1000 / tag = 1;
FETCH 7 FROM walk;
UPDATE day SET kind = 'current' WHERE CURRENT OF walk RETURNING id;
DECLARE back SCROLL CURSOR FOR SELECT id FROM day WHERE at BETWEEN 0 AND 299 AND id % 1000 = 2;
FETCH 4 FROM back;
FETCH BACKWARD 3 FROM back;

-- The scan that has the expressions for all is pruned as the plan starts.
DECLARE later SCROLL CURSOR FOR SELECT id + tag FROM day WHERE at BETWEEN today() - 300 AND 499 AND id % 1000 = 2;
FETCH 4 FROM later;
FETCH BACKWARD 3 FROM later;
COMMIT;
UPDATE day SET at = at + 100 WHERE amount = 5;
SELECT tableoid::regclass::text, count(*) FROM day WHERE amount = 5 GROUP BY 1 ORDER BY 1;
