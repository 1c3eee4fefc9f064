-- A seeded workload runs on heap tables (schema h) and on their columnar twins (schema c). A slot
-- must give the same changes for both, in the same order.
\set ECHO none
\pset tuples_only on
\pset format unaligned
\getenv folder PG_ABS_BUILDDIR
\getenv long COLUMNAR_TEST_LONG
\if :{?long}
	\set steps 1000
\else
	\set steps 60
\endif
SELECT FROM set_config('test.file', :'folder' || '/results/capture_twins.rows', false);
SET client_min_messages = warning;
SET wal_consistency_checking = '';
SET logical_decoding_work_mem = '256kB';
SET columnar.stripe_row_limit = 1000;

CREATE TABLE noise USING heap AS SELECT string_agg(md5(i::text), '') AS text FROM generate_series(1, 4000) i;

CREATE FUNCTION draw(step int, n int, bound int) RETURNS int
RETURN (hashint8extended(step, n) & 2147483647) % bound;

-- Of these, heap keeps the first two kinds in the row, and the last exceeds a WAL record's block data.
CREATE FUNCTION large(n int) RETURNS text STABLE
RETURN CASE draw(n, 0, 5) WHEN 0 THEN 'small ' || n WHEN 1 THEN repeat('ab' || n % 10, 20000)
	ELSE (SELECT substr(text, n % 1000 + 1, (ARRAY[3000, 20000, 100000])[draw(n, 0, 5) - 1]) FROM noise) END;

-- Runs a statement, which names the schema as @, on both twins.
CREATE PROCEDURE on_both(statement text) LANGUAGE plpgsql AS $$
BEGIN
	SET LOCAL default_table_access_method = heap;
	EXECUTE replace(statement, '@', 'h');
	SET LOCAL default_table_access_method = columnar;
	EXECUTE replace(statement, '@', 'c');
END $$;

CALL on_both($$
	CREATE SCHEMA @;
	CREATE TABLE @.keyed (id int PRIMARY KEY, spare int2 DEFAULT 1, code text NOT NULL, amount numeric,
		twice bigint GENERATED ALWAYS AS (2 * id) STORED, big text);
	CREATE TABLE @.whole (LIKE @.keyed INCLUDING ALL);
	CREATE TABLE @.coded (LIKE @.keyed INCLUDING ALL);
	CREATE TABLE @.nameless (LIKE @.keyed INCLUDING ALL);
	CREATE TABLE @.parted (LIKE @.keyed INCLUDING ALL) PARTITION BY HASH (id);
	CREATE TABLE @.parted_0 PARTITION OF @.parted FOR VALUES WITH (MODULUS 2, REMAINDER 0);
	CREATE TABLE @.parted_1 PARTITION OF @.parted FOR VALUES WITH (MODULUS 2, REMAINDER 1);
	CREATE UNIQUE INDEX by_code ON @.coded (code);
	ALTER TABLE @.coded REPLICA IDENTITY USING INDEX by_code;
	ALTER TABLE @.whole REPLICA IDENTITY FULL;
	ALTER TABLE @.parted_1 REPLICA IDENTITY FULL;
	ALTER TABLE @.nameless REPLICA IDENTITY NOTHING$$);
CREATE VIEW twins AS SELECT unnest('{keyed,whole,coded,nameless,parted}'::text[]) AS name;

/*
 * %1$s is the table, %2$s a key, %3$s the end of a range from there, and %4$s the step. $ROW is one
 * row, and $ROWS a query for the range. A plan decides the order of a statement that is not "ordered".
 */
CREATE TABLE statements (kind serial, ordered bool, text text) USING heap;
INSERT INTO statements (ordered, text) VALUES
	(true, $$INSERT INTO %1$s (id, code, big) VALUES (%2$s, 'n' || %2$s, large(%4$s))$$),
	(true, $$INSERT INTO %1$s (id, code, amount, big) $ROWS WHERE i NOT IN (SELECT id FROM %1$s)$$),
	(true, $$COPY ($ROWS WHERE i NOT IN (SELECT id FROM %1$s)) TO $FILE;
		COPY %1$s (id, code, amount, big) FROM $FILE$$),
	(true, $$INSERT INTO %1$s (id, code, amount, big) $ROWS ON CONFLICT DO NOTHING$$),
	(true, $$INSERT INTO %1$s (id, code, amount, big) $ROWS ON CONFLICT (id) DO UPDATE SET amount = %4$s$$),
	(true, $$UPDATE %1$s SET amount = %4$s WHERE $ROW$$),
	(true, $$UPDATE %1$s SET id = id, code = code || '' WHERE $ROW$$),
	(true, $$UPDATE %1$s SET id = -%4$s WHERE $ROW$$),
	(true, $$UPDATE %1$s SET code = 'c' || %4$s WHERE $ROW$$),
	(true, $$UPDATE %1$s SET big = large(%4$s) WHERE $ROW; UPDATE %1$s SET amount = NULL WHERE $ROW$$),
	(true, $$DELETE FROM %1$s WHERE $ROW$$),
	(false, $$UPDATE %1$s SET amount = amount + 1 WHERE id BETWEEN %2$s AND %3$s$$),
	(false, $$UPDATE %1$s SET id = id + 2000 * %4$s WHERE id BETWEEN %2$s AND %3$s AND id %% 4 = 0$$),
	(false, $$UPDATE %1$s SET amount = 0 WHERE big IS NOT NULL$$),
	(false, $$INSERT INTO %1$s (id, code, big) SELECT id + 2000 * %4$s, code || %4$s, big FROM %1$s
		WHERE id BETWEEN %2$s AND %3$s$$),
	(false, $$DELETE FROM %1$s WHERE id BETWEEN %2$s AND %3$s$$),
	(false, $$MERGE INTO %1$s t USING ($ROWS) s (i, code, amount, big) ON id = i
		WHEN MATCHED AND i %% 3 = 0 THEN DELETE WHEN MATCHED THEN UPDATE SET big = s.big
		WHEN NOT MATCHED THEN INSERT (id, code, big) VALUES (i, s.code, s.big)$$),
	(true, $$SELECT columnar.compact('c.' || name) FROM twins$$);
UPDATE statements SET text = replace(replace(replace(text,
	'$ROWS', $$SELECT i, 'n' || i, nullif(i %% 7, 0) / 4.0, CASE WHEN i %% 64 = 0 THEN large(i + %4$s) END
		FROM generate_series(%2$s, %3$s) i$$),
	'$ROW', 'id = (SELECT min(id) FROM %1$s WHERE id >= %2$s)'),
	'$FILE', quote_literal(current_setting('test.file')));

-- Each step is a subtransaction. Some are rolled back, and some meet a duplicate key.
CREATE SEQUENCE step;
CREATE PROCEDURE work(steps int) LANGUAGE plpgsql AS $$
DECLARE
	step int;
	key int;
	twin text;
	chosen statements;
BEGIN
	FOR i IN 1..steps LOOP
		step := nextval('step');
		key := draw(step, 1, 600);
		twin := (SELECT name FROM twins OFFSET draw(step, 3, 5) LIMIT 1);
		SELECT * INTO chosen FROM statements WHERE kind = draw(step, 2, (SELECT max(kind) FROM statements)) + 1;
		BEGIN
			PERFORM pg_logical_emit_message(true, CASE WHEN chosen.ordered THEN 'ordered' ELSE 'any order' END, '');
			CALL on_both(format(chosen.text, '@.' || twin, key,
				key + CASE draw(step, 4, 6) WHEN 0 THEN 400 ELSE draw(step, 5, 30) END, step));
			ASSERT draw(step, 6, 8) > 0;
		EXCEPTION WHEN unique_violation OR assert_failure THEN
		END;
	END LOOP;
END $$;

CREATE TEMP TABLE decoded (n bigint, data text) USING heap;
CREATE TEMP VIEW changes AS
WITH marked AS (
	SELECT *, max(n) FILTER (WHERE data LIKE 'message:%') OVER (ORDER BY n) AS step FROM decoded
), lines AS (
	SELECT substr(m.data, 7, 1) AS twin, m.n, step, d.data LIKE '%any order%' AS any_order,
		replace(m.data, ' ' || substr(m.data, 7, 2), ' ') AS line
	FROM marked m LEFT JOIN decoded d ON d.n = step WHERE m.data LIKE 'table %'
)
SELECT twin, line, row_number() OVER (PARTITION BY twin
	ORDER BY step NULLS FIRST, CASE WHEN any_order THEN line END COLLATE "C", n) AS place
FROM lines;

-- Columnar may send a value that heap only calls unchanged, but not the other way round.
CREATE FUNCTION agree(heap text, columnar text) RETURNS bool
RETURN CASE WHEN heap = columnar THEN true ELSE
	strpos(heap, 'unchanged-toast-datum') > 0 AND starts_with(columnar, split_part(heap, 'unchanged-toast-datum', 1) || '''')
	AND starts_with(reverse(columnar), reverse('''' || split_part(heap, 'unchanged-toast-datum', 2))) END;

-- Reads the slot, and reports the kinds of change that the twins had and the first that differ.
CREATE FUNCTION compare(VARIADIC options text[] DEFAULT '{}') RETURNS SETOF text LANGUAGE sql AS $$
	DELETE FROM decoded;
	INSERT INTO decoded SELECT n, data
	FROM pg_logical_slot_get_changes('twins', NULL, NULL, VARIADIC options) WITH ORDINALITY s (lsn, xid, data, n);
	WITH lines AS MATERIALIZED (SELECT * FROM changes)
	SELECT coalesce(string_agg(DISTINCT split_part(line, ': ', 2), ' '), 'no changes') FROM lines WHERE twin = 'c'
	UNION ALL
	(SELECT format(E'heap:     %s\ncolumnar: %s', left(h.line, 300), left(c.line, 300))
	 FROM (SELECT * FROM lines WHERE twin = 'h') h FULL JOIN (SELECT * FROM lines WHERE twin = 'c') c USING (place)
	 WHERE agree(h.line, c.line) IS NOT TRUE ORDER BY place LIMIT 5)
$$;

SELECT format($$CALL on_both('INSERT INTO @.%s (id, code, amount)
	SELECT i, ''n'' || i, i FROM generate_series(1, 600, 2) i')$$, name) FROM twins \gexec
\set ECHO all
SELECT FROM pg_create_logical_replication_slot('twins', 'test_decoding', twophase => true);
CALL work(3 * :steps);
SELECT compare();
SELECT count(DISTINCT split_part(line, ':', 1)) AS tables, bool_or(line LIKE '%old-key%') AS old_keys,
	max(length(line)) > 100000 AS large FROM changes WHERE twin = 'c';

-- Crash recovery checks these records against the pages that they leave.
SET wal_consistency_checking = 'all';
CALL work(20);
SET wal_consistency_checking = '';
SELECT compare();

BEGIN;
CALL work(:steps / 3);
ROLLBACK;
SELECT compare();

-- A prepared transaction is decoded at once.
BEGIN;
CALL work(:steps);
PREPARE TRANSACTION 'twins';
SELECT compare();
COMMIT PREPARED 'twins';
SELECT compare();

-- Moving rows changes none.
SELECT count(columnar.compact('c.' || name)) FROM twins;
VACUUM (FULL) c.keyed, c.whole;
CLUSTER c.coded USING by_code;
ALTER TABLE c.nameless SET ACCESS METHOD heap;
ALTER TABLE c.nameless SET ACCESS METHOD columnar;
VACUUM (FREEZE) c.parted;
SELECT compare();

-- Old rows have a dropped column and lack an added one. A rewrite's values stay out of the next row.
BEGIN;
CALL work(:steps / 3);
SELECT format('CALL on_both(''ALTER TABLE @.%s DROP spare, ADD added text DEFAULT ''''filled'''''')', name) FROM twins \gexec
CALL work(:steps);
CALL on_both('ALTER TABLE @.keyed ALTER amount TYPE numeric(12, 1)');
CALL work(:steps / 3);
COMMIT;
SELECT compare();

-- Changes carry their origin.
SELECT FROM pg_replication_origin_create('elsewhere');
SELECT FROM pg_replication_origin_session_setup('elsewhere');
CALL work(:steps / 2);
SELECT FROM pg_replication_origin_session_reset();
SELECT count(*) > 0 FROM pg_logical_slot_peek_changes('twins', NULL, NULL) WHERE data LIKE 'table c.%';
SELECT compare('only-local', 'on');
SELECT FROM pg_replication_origin_drop('elsewhere');

BEGIN;
SELECT FROM pg_logical_emit_message(true, 'ordered', '');
CALL on_both('TRUNCATE @.whole, @.parted');
CALL on_both($$COPY (SELECT i, 'n' || i FROM generate_series(1, 1500) i) TO $$ || quote_literal(current_setting('test.file')));
CALL on_both(format('COPY @.whole (id, code) FROM %L (FREEZE)', current_setting('test.file')));
CALL on_both('CREATE TABLE @.made AS SELECT i, large(i) FROM generate_series(1, 10) i');
CALL on_both('CREATE TABLE @.bare (); INSERT INTO @.bare DEFAULT VALUES; DELETE FROM @.bare');
CALL work(:steps);
COMMIT;
SELECT compare();

-- Defaults, triggers and foreign keys write other tables between a statement's rows and their chunks.
SELECT FROM pg_logical_emit_message(true, 'ordered', '');
CALL on_both($$
	CREATE TABLE @.log (note text);
	CREATE FUNCTION @.note() RETURNS text LANGUAGE sql AS 'INSERT INTO @.log VALUES (large(3)) RETURNING note';
	CREATE FUNCTION @.audit() RETURNS trigger LANGUAGE plpgsql
	AS 'BEGIN PERFORM @.note(); RETURN coalesce(NEW, OLD); END';
	CREATE TABLE @.parent (id int PRIMARY KEY, note text DEFAULT @.note());
	COPY @.parent (id) FROM PROGRAM 'seq 3';
	CREATE TRIGGER before BEFORE INSERT OR DELETE ON @.parent FOR EACH ROW EXECUTE FUNCTION @.audit();
	CREATE TRIGGER after AFTER INSERT OR DELETE ON @.parent FOR EACH ROW EXECUTE FUNCTION @.audit();
	COPY @.parent (id) FROM PROGRAM 'seq 4 6';
	CREATE TABLE @.child (id int REFERENCES @.parent ON DELETE CASCADE, note text);
	ALTER TABLE @.child REPLICA IDENTITY FULL;
	INSERT INTO @.child SELECT i, large(i) FROM generate_series(1, 6) i;
	CREATE MATERIALIZED VIEW @.view AS SELECT * FROM @.child ORDER BY id;
	CREATE UNIQUE INDEX ON @.view (id);
	DELETE FROM @.parent WHERE id = 1;
	REFRESH MATERIALIZED VIEW @.view;
	DELETE FROM @.parent WHERE id = 2;
	REFRESH MATERIALIZED VIEW CONCURRENTLY @.view$$);
SELECT compare();

-- A large statement decodes its old rows by vectors, here of sorted stripes that lack a column.
CALL on_both($$
	CREATE TABLE @.sorted (id int PRIMARY KEY, spare text, rank int, doc jsonb, big text);
	ALTER TABLE @.sorted REPLICA IDENTITY FULL$$);
ALTER TABLE c.sorted SET (columnar.order_by = rank);
BEGIN;
SELECT FROM pg_logical_emit_message(true, 'any order', '');
CALL on_both($$
	INSERT INTO @.sorted SELECT i, 's' || i, nullif(draw(i, 0, 50), 0), jsonb_build_object('n', i / 4.0),
		CASE WHEN i % 300 = 0 THEN large(i) END FROM generate_series(1, 2500) i;
	ALTER TABLE @.sorted DROP spare, ADD added text DEFAULT 'filled';
	DELETE FROM @.sorted WHERE rank < 10;
	UPDATE @.sorted SET added = NULL, big = big || '.' WHERE rank < 20;
	ALTER TABLE @.sorted ADD later int DEFAULT 1, REPLICA IDENTITY DEFAULT;
	UPDATE @.sorted SET id = -id, big = big || '.' WHERE rank > 40;
	DELETE FROM @.sorted$$);
COMMIT;
SELECT compare();

-- pgoutput streams a running transaction. After the XID and the table's OID, the bytes are heap's.
CREATE PUBLICATION twins FOR TABLE h.keyed, c.keyed;
SELECT FROM pg_create_logical_replication_slot('streamed', 'pgoutput');
SET logical_decoding_work_mem = '64kB';
CALL on_both($$
	INSERT INTO @.keyed (id, code, big) SELECT -i, 's' || i, CASE WHEN i % 50 = 0 THEN large(i) END
	FROM generate_series(100001, 101000) i ON CONFLICT DO NOTHING;
	UPDATE @.keyed SET id = -100000 WHERE id = -100001;
	DELETE FROM @.keyed WHERE id = -100002$$);
WITH messages AS (
	SELECT chr(get_byte(data, 0)) AS kind, data, n
	FROM pg_logical_slot_get_binary_changes('streamed', NULL, NULL, 'proto_version', '2',
		'publication_names', 'twins', 'streaming', 'on') WITH ORDINALITY s (lsn, xid, data, n)
), tables AS (
	SELECT count(*), string_agg(substr(data, 10), '' ORDER BY n) AS bytes
	FROM messages WHERE kind IN ('I', 'U', 'D') GROUP BY substr(data, 6, 4)
)
SELECT array_agg(count), count(DISTINCT bytes), (SELECT count(*) > 2 FROM messages WHERE kind = 'S') FROM tables;

SELECT count(*) FROM twins, columnar.verify('c.' || name);
