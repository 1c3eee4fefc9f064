# Rows that are stored and then lose a race must not reach a slot, and the option waits for writers.

setup { SELECT FROM pg_create_logical_replication_slot('races', 'test_decoding'); }
setup
{
	CREATE FUNCTION gate(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$
	BEGIN
		PERFORM pg_advisory_xact_lock_shared(1);
		RETURN $1;
	END $$;
	CREATE FUNCTION noise() RETURNS text
	RETURN (SELECT string_agg(md5(i::text), '') FROM generate_series(1, 1500) i);

	CREATE TABLE t (id int NOT NULL, v int, body text) USING columnar;
	CREATE INDEX ON t (gate(id));
	ALTER TABLE t ADD PRIMARY KEY (id);
	INSERT INTO t VALUES (1, 0);
	CREATE TABLE plain (id int) USING heap;
}

teardown
{
	DROP TABLE t, plain;
	DROP FUNCTION gate, noise;
	SELECT FROM pg_drop_replication_slot('races');
}

session a
setup			{ BEGIN; }
step a_upsert	{ INSERT INTO t VALUES (2, 1, noise()) ON CONFLICT (id) DO UPDATE SET v = t.v + 10; }
step a_ignore	{ INSERT INTO t VALUES (2, 1, noise()) ON CONFLICT DO NOTHING; }
step a_update	{ UPDATE t SET body = noise() WHERE v = 0; }
step a_insert	{ INSERT INTO t VALUES (3); }
step a_commit	{ INSERT INTO plain VALUES (1); COMMIT; }

session b
step b_gate		{ BEGIN; SELECT FROM pg_advisory_xact_lock(1); }
step b_toast
{
	BEGIN;
	DO $$ BEGIN
		EXECUTE (SELECT 'REINDEX TABLE ' || reltoastrelid::regclass FROM pg_class WHERE oid = 't'::regclass);
	END $$;
}
step b_insert	{ INSERT INTO t VALUES (2, 2); COMMIT; }
step b_update	{ UPDATE t SET v = 5; COMMIT; }
step b_off		{ ALTER TABLE t SET (columnar.capture = off); }
step b_changes
{
	SELECT left(data, 80) AS change FROM pg_logical_slot_get_changes('races', NULL, NULL)
	WHERE data LIKE 'table %';
}

# A speculative insertion finds its conflict only after the row is stored.
permutation b_gate a_upsert b_insert a_commit b_changes
permutation b_gate a_ignore b_insert a_commit b_changes

# An update waits for the TOAST table, and finds its row changed after it has stored the chunks.
permutation b_toast a_update b_update a_commit b_changes

permutation a_insert b_off a_upsert a_commit a_update b_changes
