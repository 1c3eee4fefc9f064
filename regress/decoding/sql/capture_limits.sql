-- The option columnar.capture, and rows at the limits of a WAL record.
\pset tuples_only on
\pset format unaligned
SET default_table_access_method = columnar;
SELECT FROM pg_create_logical_replication_slot('limits', 'test_decoding');
CREATE VIEW changes AS
SELECT regexp_replace(data, '([0-9a-z]{12})[0-9a-z]+', '\1...', 'g')
FROM pg_logical_slot_get_changes('limits', NULL, NULL) WHERE data LIKE 'table %';
CREATE FUNCTION noise(bytes int) RETURNS text
RETURN (SELECT string_agg(md5(i::text), '') FROM generate_series(1, bytes / 32) i);

-- With the option off, not even a large value's chunks reach the decoder, and so the next row.
CREATE TABLE quiet (id int PRIMARY KEY, body text) WITH (columnar.capture = off);
CREATE TABLE plain (id int) USING heap;
BEGIN;
INSERT INTO quiet VALUES (1, noise(100000));
INSERT INTO plain VALUES (1);
INSERT INTO quiet VALUES (1), (2) ON CONFLICT (id) DO UPDATE SET body = quiet.body || '.';
INSERT INTO quiet SELECT 10 + i, body FROM quiet, generate_series(1, 3) i WHERE id = 1;
UPDATE quiet SET body = body || '!' WHERE id > 10;
INSERT INTO plain VALUES (2);
DELETE FROM quiet WHERE id > 1;
ALTER TABLE quiet SET (columnar.capture);
INSERT INTO quiet VALUES (3);
SAVEPOINT before;
ALTER TABLE quiet SET (columnar.capture = off);
ROLLBACK TO before;
INSERT INTO quiet VALUES (4);
COMMIT;
TABLE changes;

-- A dump restores the option as a label.
SECURITY LABEL FOR columnar ON TABLE quiet IS 'capture=0';
INSERT INTO quiet VALUES (5);
SECURITY LABEL FOR columnar ON TABLE quiet IS NULL;
INSERT INTO quiet VALUES (6);
TABLE changes;
ALTER TABLE quiet SET (columnar.capture = sometimes);

-- A cached plan follows the option, which decides whether it changes rows in batches.
CREATE TABLE many WITH (columnar.capture = off) AS SELECT generate_series(1, 2000) AS id;
PREPARE change_all AS UPDATE many SET id = -id;
EXECUTE change_all;
ALTER TABLE many RESET (columnar.capture);
EXECUTE change_all;
ALTER TABLE many SET (columnar.capture = off);
EXECUTE change_all;

-- Decoding resets the caches under a load that is in progress.
CREATE TABLE copied WITH (columnar.capture = off) AS
SELECT data FROM generate_series(1, 2) i, pg_logical_slot_peek_changes('limits', NULL, 10000 * i);
SELECT split_part(data, ' id', 1), count(*) FROM copied WHERE data LIKE 'table %' GROUP BY 1;
SELECT count(*) FROM changes;

-- Partitions follow their ancestors.
CREATE TABLE parent (id int PRIMARY KEY) PARTITION BY RANGE (id);
CREATE TABLE middle PARTITION OF parent DEFAULT PARTITION BY RANGE (id);
CREATE TABLE leaf PARTITION OF middle DEFAULT;
INSERT INTO parent VALUES (1);
ALTER TABLE parent SET (columnar.capture = off);
INSERT INTO parent VALUES (2);
SELECT rel, columnar.capture_enabled(rel) FROM unnest('{parent,leaf,quiet,plain}'::regclass[]) rel;
ALTER TABLE parent DETACH PARTITION middle;
INSERT INTO leaf VALUES (3);
ALTER TABLE parent ATTACH PARTITION middle DEFAULT;
INSERT INTO leaf VALUES (4);
TABLE changes;

-- No publication may miss a write.
\set VERBOSITY terse
CREATE PUBLICATION everything FOR ALL TABLES;
INSERT INTO parent VALUES (5);
INSERT INTO leaf SELECT generate_series(10, 5000);
COPY leaf FROM stdin;
5
\.
UPDATE leaf SET id = -id;
DELETE FROM leaf;
ALTER PUBLICATION everything SET (publish = 'insert');
DELETE FROM leaf WHERE id = 1;
ALTER TABLE parent RESET (columnar.capture);
INSERT INTO parent VALUES (6);
DROP PUBLICATION everything;
TABLE changes;
\set VERBOSITY default

-- Nothing is logged for tables that have no WAL.
CREATE UNLOGGED TABLE unlogged AS SELECT 1 AS id;
CREATE TEMP TABLE temporary AS SELECT noise(100000);
TABLE changes;

-- Release 1.0 gave a table no TOAST table. Its rows are logged if they compress to fit a record.
CREATE TABLE released (id int PRIMARY KEY, body int);
UPDATE pg_attribute SET atttypid = 'bytea'::regtype, attlen = -1, attbyval = false, attstorage = 'x'
WHERE attrelid = 'released'::regclass AND attname = 'body';
INSERT INTO released VALUES (1, noise(60000)::bytea), (2, repeat('abc', 1000000)::bytea);
INSERT INTO released VALUES (3, noise(100000)::bytea);
VACUUM FULL released;
INSERT INTO released VALUES (3, noise(100000)::bytea);
ALTER TABLE released REPLICA IDENTITY FULL;
DELETE FROM released WHERE id = 3;
SELECT left(data, 60), length(data) FROM pg_logical_slot_get_changes('limits', NULL, NULL) WHERE data LIKE 'table %';

-- A key that is out of line is sent as the old key, since the new row only calls it unchanged.
CREATE TABLE long_key (key text, n int);
ALTER TABLE long_key ALTER key SET STORAGE EXTERNAL, ADD PRIMARY KEY (key);
INSERT INTO long_key VALUES (repeat('k', 2300), 1);
UPDATE long_key SET n = 2;
DELETE FROM long_key;
TABLE changes;

-- Heap compresses both values and keeps them in the row, so an update must send both.
CREATE TABLE pair (n int, small text, large text);
INSERT INTO pair VALUES (1, repeat('s', 3000), repeat('l', 90000));
UPDATE pair SET n = 2;
TABLE changes;

-- A row may be wider than heap allows, up to what a record holds.
SELECT format('CREATE TABLE wide (%s)', string_agg(format('c%s name', i), ', ')) AS create_wide,
	format('INSERT INTO wide VALUES (%s)', string_agg(format('%L', i), ', ')) AS fill_all,
	format('INSERT INTO wide VALUES (%s)', string_agg(format('%L', i), ', ') FILTER (WHERE i <= 1000)) AS fill_most
FROM generate_series(1, 1100) i \gset
:create_wide;
:fill_most;
SELECT left(data, 40), strpos(data, 'c1000[name]:''1000'' c1001[name]:null') > 0
FROM pg_logical_slot_get_changes('limits', NULL, NULL) WHERE data LIKE 'table %';
:fill_all;
ALTER TABLE wide SET (columnar.capture = off);
:fill_all;
SELECT count(*) FROM wide;
