-- When the modifying nodes take whole stripes, and what they leave behind. The twin scripts
-- modify-batches and modify-joins compare their answers with heap's.
CREATE EXTENSION amcheck;
SET default_table_access_method = columnar;
SET columnar.stripe_row_limit = 2000;
SET columnar.chunk_group_row_limit = 1000;

-- The tables are temporary, so that neither the worker nor autovacuum changes their stripes.
SET search_path = pg_temp, public;

-- What the node has done, or NULLs if there is none.
CREATE FUNCTION public.run(statement text, OUT node text, OUT batched int, OUT whole int)
LANGUAGE plpgsql AS $$
DECLARE plan jsonb;
BEGIN
	EXECUTE 'EXPLAIN (ANALYZE, VERBOSE, FORMAT JSON) ' || statement INTO plan;
	plan := jsonb_path_query_first(plan, 'strict $.** ? (exists (@."Rows Changed in Batches"))');
	node := plan->>'Custom Plan Provider';
	batched := plan->'Rows Changed in Batches';
	whole := plan->'Rows Not Decoded';
END $$;

CREATE TABLE model USING heap AS
SELECT g id, g * 7919 % 6000 mixed, 'v' || g % 30 AS name, jsonb_build_object('k', g) doc
FROM generate_series(1, 6000) g;
CREATE TABLE seed AS TABLE model;
CREATE TABLE source WITH (columnar.auto_compact = off) AS SELECT * FROM seed WHERE id + 0 > 0;
ANALYZE source;

EXPLAIN (VERBOSE, COSTS OFF) UPDATE source SET mixed = id + 1;

-- A stripe is copied only if it is what the target's options would make.
SELECT what, done.* FROM (VALUES
	('alike', 'WITH (columnar.auto_compact = off) AS TABLE source'),
	('constant', 'AS SELECT name, 1 one FROM source'),
	('range', 'AS SELECT * FROM source WHERE id > 1500'),
	('computed', 'AS SELECT id + 1 FROM source'),
	('compression', 'WITH (columnar.compression = none) AS TABLE source'),
	('bloom', 'WITH (columnar.bloom_columns = name) AS TABLE source'),
	('groups', 'WITH (columnar.chunk_group_row_limit = 2000) AS TABLE source'),
	('ordered', 'WITH (columnar.order_by = mixed) AS TABLE source'),
	('on heap', 'USING heap AS TABLE source')) v (what, statement),
	run(format('CREATE TABLE %I %s', what, statement)) done;

-- Nobody has seen the TIDs of a new table, so its sorted rows need no permutation.
SELECT count(*) < 300 AS by_ctid
FROM (SELECT mixed < lag(mixed) OVER (ORDER BY ctid) falls FROM ordered) s WHERE falls;

-- The first update toasts a stripe's few large values, or its many short ones.
CREATE TABLE outliers WITH (columnar.auto_compact = off) AS
SELECT id, 0 n, repeat('ab', CASE id WHEN 1900 THEN 3000 ELSE 1 END) body,
       jsonb_build_object('k', id, 'v', CASE id WHEN 2100 THEN repeat('ab', 3000) END) doc
FROM source;
SELECT format('CREATE TABLE broad AS SELECT id, %s FROM source',
              string_agg(format('rpad(name, 60) c%s', i), ', '))
FROM generate_series(1, 40) i \gset make_
:make_format;
ANALYZE outliers, broad;
SELECT * FROM run('UPDATE outliers SET n = 1');
SELECT id FROM outliers WHERE coalesce(pg_column_compression(body), pg_column_compression(doc)) > '' ORDER BY 1;
SELECT batched FROM run('UPDATE outliers SET n = 2');
SELECT batched FROM run('UPDATE broad SET id = -id');
SELECT batched FROM run('UPDATE broad SET id = -id');

-- Fixed-width columns count toward the size at which a value moves, unless they are NULL.
SELECT format('CREATE TABLE padded AS SELECT id, rpad(name, 600) body, %s FROM source WHERE id <= 2000',
              string_agg(format('CASE WHEN id %% 500 = 0 THEN 0::int8 END c%s', i), ', '))
FROM generate_series(1, 200) i \gset make_
:make_format;
ANALYZE padded;
SELECT batched FROM run('UPDATE padded SET id = -id');
SELECT id FROM padded WHERE pg_column_compression(body) > '' ORDER BY 1;

-- A row that is wider than a page stays in its batch if it has nothing to move.
SELECT format('CREATE TABLE vast AS SELECT id, md5(name) body, %s FROM source WHERE id <= 100',
              string_agg(format('name::name c%s', i), ', '))
FROM generate_series(1, 130) i \gset make_
:make_format;
SELECT batched FROM run('UPDATE vast SET id = -id');

-- Many narrow columns are no reason to decode any. Each is read once, to be copied.
SELECT format('CREATE TABLE narrow AS SELECT id, rpad(name, 200) body, %s FROM source WHERE id <= 2000',
              string_agg(format('mixed c%s', i), ', '))
FROM generate_series(1, 130) i \gset make_
:make_format;
CREATE TABLE shorter AS TABLE narrow;
ALTER TABLE shorter ALTER body TYPE text USING left(body, 100);
CREATE FUNCTION public.pages_read(statement text) RETURNS int LANGUAGE plpgsql AS $$
DECLARE plan jsonb;
BEGIN
	EXECUTE 'EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) ' || statement INTO plan;
	RETURN (plan #> '{0,Plan,Local Hit Blocks}')::int + (plan #> '{0,Plan,Local Read Blocks}')::int;
END $$;
SELECT pages_read('UPDATE narrow SET id = -id') < pages_read('UPDATE shorter SET id = -id') + 130 AS alike;

-- Only the rows that have a large value leave an insertion's batches.
CREATE TABLE copied (LIKE outliers, CHECK (body <> ''));
SELECT batched FROM run($$INSERT INTO copied SELECT id, n, CASE WHEN id % 500 = 0 THEN repeat(body, 5000) ELSE body END, doc
                          FROM outliers ORDER BY id$$);
SELECT count(*), count(pg_column_compression(body)) AS compressed, sum(length(body)) FROM copied;

-- What a constraint has expanded is freed when a statement turns to another partition.
CREATE TABLE many (id int, body text CHECK (body IS DISTINCT FROM 'a' AND body <> 'b')) PARTITION BY LIST ((id / 40 % 2));
CREATE TABLE many_0 PARTITION OF many FOR VALUES IN (0);
CREATE TABLE many_1 PARTITION OF many FOR VALUES IN (1);
CREATE FUNCTION public.count_expanded() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
	RAISE NOTICE 'few: %', (SELECT count(*) < 4 FROM pg_backend_memory_contexts WHERE name = 'columnar expanded values');
	RETURN NULL;
END $$;
CREATE TRIGGER count_expanded AFTER INSERT ON many EXECUTE FUNCTION count_expanded();
CREATE TABLE packed AS SELECT id, repeat('ab', CASE id % 40 WHEN 39 THEN 5000 ELSE 1 END) body FROM source WHERE id < 800;
ANALYZE packed;
SELECT batched FROM run('INSERT INTO many TABLE packed');

-- Counters, and the settings.
BEGIN;
SELECT * FROM run('UPDATE alike SET mixed = 0 WHERE id % 5 > 0 OR id > 4000');
SELECT * FROM run('UPDATE alike SET mixed = 1 WHERE id % 2 = 0');
SELECT * FROM run('INSERT INTO constant SELECT name, 2 FROM source');
SELECT * FROM run('DELETE FROM range WHERE id > 2500');
SELECT relname, n_tup_upd, n_tup_del FROM pg_stat_xact_user_tables
WHERE relname IN ('alike', 'range') ORDER BY 1;
SET LOCAL columnar.enable_insert = off;
SET LOCAL columnar.enable_update = off;
SET LOCAL columnar.enable_delete = off;
SELECT (run(s)).node FROM unnest(ARRAY['INSERT INTO alike TABLE source', 'UPDATE alike SET id = 0',
                                       'DELETE FROM alike']) s;
ROLLBACK;

-- From version 18, a partition that is pruned as the plan starts is no result relation.
CREATE TABLE parted (id int, a int, b int) PARTITION BY RANGE (id);
CREATE TABLE parted_1 PARTITION OF parted FOR VALUES FROM (0) TO (3000);
CREATE TABLE parted_2 (id int, b int, a int);
ALTER TABLE parted ATTACH PARTITION parted_2 DEFAULT;
INSERT INTO parted SELECT id, 1, 2 FROM source;
SELECT batched FROM run('UPDATE parted SET a = 3 WHERE id >= length(current_date::text) * 300');
SELECT a, b, count(*) FROM parted GROUP BY 1, 2 ORDER BY 1;

-- Successors of sorted stripes with a permutation, which have index-free versions and holes.
CREATE TABLE sorted (LIKE source, PRIMARY KEY (id)) WITH (columnar.order_by = mixed, columnar.auto_compact = off);
CREATE INDEX ON sorted (name);
SELECT * FROM run('INSERT INTO sorted TABLE source');
ANALYZE sorted;
SET enable_indexscan = off;
SET enable_bitmapscan = off;
CREATE FUNCTION public.on_both(statement text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE report text := run(format(statement, 'sorted'));
BEGIN
	EXECUTE format(statement, 'model');
	PERFORM bt_index_check(indexrelid, true) FROM pg_index WHERE indrelid = 'sorted'::regclass;
	ASSERT NOT EXISTS (SELECT FROM columnar.verify('sorted'));
	ASSERT NOT EXISTS ((TABLE sorted EXCEPT ALL TABLE model) UNION ALL (TABLE model EXCEPT ALL TABLE sorted));
	RETURN report;
END $$;
BEGIN;
SELECT on_both($$UPDATE %s SET doc = jsonb_build_object('j', mixed) WHERE id %% 10 > 0$$);
SELECT on_both($$UPDATE %s SET name = 'w' || id %% 7 WHERE id %% 10 > 0$$);
SELECT n_tup_upd, n_tup_hot_upd FROM pg_stat_xact_user_tables WHERE relname = 'sorted';

-- An indexed column that keeps its value needs no entry.
SELECT on_both($$UPDATE %s SET name = CASE WHEN id %% 6 = 0 THEN NULL ELSE name END WHERE id %% 10 > 0$$);
SELECT n_tup_upd - 10800 updated, n_tup_hot_upd - 5400 index_free FROM pg_stat_xact_user_tables WHERE relname = 'sorted';

-- Numerics that are equal but look different are a change.
CREATE TABLE priced AS SELECT id, 1.0 price FROM source;
CREATE INDEX ON priced ((price::text));
ANALYZE priced;
SELECT batched FROM run('UPDATE priced SET price = CASE WHEN id <= 2500 THEN 1.00 ELSE 1.0 END');
SELECT n_tup_hot_upd FROM pg_stat_xact_user_tables WHERE relname = 'priced';
SELECT bt_index_check('priced_price_idx', true);
COMMIT;
SELECT on_both('UPDATE %s SET mixed = -id WHERE id %% 10 > 0');
SELECT on_both('UPDATE %s SET mixed = mixed + 1 WHERE id %% 3 = 0');
SELECT on_both($$UPDATE %s SET name = CASE id %% 12 WHEN 0 THEN 'x' WHEN 4 THEN 'y' ELSE name END WHERE id %% 2 = 0$$) IS NOT NULL AS agrees;
VACUUM sorted;
SELECT on_both('UPDATE %s SET doc = NULL') IS NOT NULL AS agrees;
SELECT on_both('DELETE FROM %s WHERE mixed < -3000') IS NOT NULL AS agrees;
RESET enable_indexscan;
SET enable_seqscan = off;
SELECT count(*) = (SELECT count(*) FROM model) AS all_found
FROM model m WHERE (SELECT s::text FROM sorted s WHERE s.id = m.id) = m::text;
