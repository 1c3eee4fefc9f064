-- Stripes are skipped by summaries of their zone maps, in tables and in column indexes.
SET columnar.stripe_row_limit = 1000;
SET max_parallel_workers_per_gather = 0;

CREATE FUNCTION scan_of(query text) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE plan jsonb;
BEGIN
	EXECUTE 'EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) ' || query INTO plan;
	RETURN jsonb_path_query_first(plan, 'strict $.** ? (exists(@."Stripes Read"))') || jsonb_build_object(
		'accesses', (plan->0->'Plan'->'Shared Hit Blocks')::int + (plan->0->'Plan'->'Shared Read Blocks')::int);
END $$;

-- Opening a stripe takes ten page accesses.
CREATE FUNCTION check_scan(rel text, condition text, OUT as_heap bool, OUT read int, OUT skipped int,
	OUT cheap bool) LANGUAGE plpgsql AS $$
DECLARE
	query text := 'SELECT id, word FROM %I WHERE %s';
	scan jsonb := scan_of(format(query, rel, condition));
BEGIN
	EXECUTE format('SELECT array(SELECT q::text FROM (%s) q ORDER BY 1) = array(SELECT q::text FROM (%s) q ORDER BY 1)',
		format(query, rel, condition), format(query, 'h', condition)) INTO as_heap;
	read := scan->'Stripes Read';
	skipped := scan->'Stripes Skipped';
	cheap := (scan->'accesses')::int < 30 * read + 100;
END $$;

CREATE TABLE h USING heap WITH (autovacuum_enabled = off) AS
SELECT id, repeat('long ', CASE WHEN id > 60000 THEN 14 ELSE 0 END) || lpad((id / 500)::text, 3, '0') COLLATE "C" AS word,
	(id / 100.0)::numeric(8, 2) AS amount, nullif(id / 1000, 7) AS gap
FROM generate_series(0, 65255) id;
CREATE TABLE c USING columnar WITH (autovacuum_enabled = off, columnar.auto_compact = off) AS TABLE h;
CREATE TABLE i USING heap WITH (autovacuum_enabled = off) AS TABLE h;
VACUUM (FREEZE) i;
CREATE INDEX i_columns ON i USING columnstore (columnar.all_columns()) WITH (auto_compact = off);

SELECT rel, condition, s.* FROM unnest('{c, i}'::text[]) rel, unnest(ARRAY[
	'id BETWEEN 31950 AND 32049', 'id IN (5, 63999)', 'id < 0', 'word = ''044''', 'amount = 250.25',
	'word = repeat(''long '', 14) || ''125''', 'gap IS NULL', 'gap = 9 OR id = 40000']) condition,
	check_scan(rel, condition) s;

-- The newest rows come first, and their bound rules out the other stripes.
SELECT rel, (scan->'Stripes Skipped')::int > 40 AS skips, (scan->'accesses')::int < 450 AS cheap
FROM unnest('{c, i}'::text[]) rel, scan_of(format('SELECT id FROM %I ORDER BY id DESC LIMIT 5', rel)) scan;

BEGIN;
SET LOCAL max_parallel_workers_per_gather = 1;
SET LOCAL parallel_setup_cost = 0;
SET LOCAL parallel_tuple_cost = 0;
SET LOCAL min_parallel_table_scan_size = 0;
SELECT rel, s.* FROM unnest('{c, i}'::text[]) rel, check_scan(rel, 'id IN (5, 32000)') s;
COMMIT;

BEGIN ISOLATION LEVEL SERIALIZABLE;
SELECT rel, s.* FROM unnest('{c, i}'::text[]) rel, check_scan(rel, 'id = 5') s;
COMMIT;

-- Rows move into the range from stripes that are skipped, and those stripes are then replaced.
SELECT format('UPDATE %I SET id = 5 WHERE id = 20500; DELETE FROM %1$I WHERE id BETWEEN 30000 AND 30700', rel)
FROM unnest('{h, c, i}'::text[]) rel \gexec
SELECT rel, as_heap, read, skipped FROM unnest('{c, i}'::text[]) rel, check_scan(rel, 'id IN (5, 30800)') s;
VACUUM c, i;
SELECT rel, s.* FROM unnest('{c, i}'::text[]) rel, check_scan(rel, 'id IN (5, 30800)') s;

-- A summary is replaced, and its pages are reused, while a scan has it open.
BEGIN;
DECLARE two NO SCROLL CURSOR FOR SELECT id FROM c WHERE id = 1000 OR amount = 600;
FETCH two;
INSERT INTO c (id) SELECT generate_series(100000, 120000);
FETCH ALL two;
ROLLBACK;

-- A summary has seen a column that was rolled back, and then lacks the one in its place.
BEGIN;
ALTER TABLE c ADD extra int;
INSERT INTO c (id, extra) SELECT n, 1 FROM generate_series(1, 17000) n;
ROLLBACK;
SELECT format('ALTER TABLE %I ADD extra text DEFAULT ''x''; ALTER TABLE %1$I ALTER gap TYPE oid', rel)
FROM unnest('{h, c}'::text[]) rel \gexec
SELECT format('INSERT INTO %I (id, extra) SELECT -n, ''y'' FROM generate_series(1, 17000) n', rel)
FROM unnest('{h, c}'::text[]) rel \gexec
SELECT condition, as_heap FROM unnest(ARRAY['extra = ''x'' AND id < 9', 'extra = ''y'' AND id > -9',
	'extra IS NULL', 'gap = 3', 'gap IS NULL AND id > -9']) condition, check_scan('c', condition);
SELECT * FROM columnar.verify('c') UNION ALL SELECT * FROM columnar.verify('i_columns');

-- More stripes than one summary takes. As they go, summaries are merged, moved and removed.
TRUNCATE h;
DROP TABLE c;
CREATE TABLE c (id int, word text) USING columnar WITH (autovacuum_enabled = off, columnar.auto_compact = off);
INSERT INTO c SELECT generate_series(0, 562255);
INSERT INTO h SELECT generate_series(511990, 512009);
SELECT * FROM check_scan('c', 'id BETWEEN 511990 AND 512009');
DELETE FROM c WHERE id < 490000;
VACUUM c;
SELECT * FROM check_scan('c', 'id BETWEEN 511990 AND 512009');
SELECT * FROM columnar.verify('c');
DELETE FROM c;
VACUUM c;
SELECT pg_relation_size('c') / 8192 AS blocks;
