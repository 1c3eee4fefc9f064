-- A columnar table and its heap twin. The columnar one has options, stripes, rows in the delta
-- store, pending marks, toasted values, a dropped column, and one that its stripes do not store.
CREATE TABLE events (id int PRIMARY KEY, gone int, kind text, amount numeric, at timestamptz)
    USING columnar;
SELECT columnar.set_options('events', compression => 'zstd', compression_level => 5,
    stripe_row_limit => 20000, order_by => '{at}', bloom_columns => '{kind}',
    auto_compact => false);
ALTER TABLE events SET (autovacuum_enabled = off);
CREATE TABLE events_heap (LIKE events INCLUDING INDEXES) USING heap;

SELECT format(change, name)
FROM unnest(ARRAY['events', 'events_heap']) AS name, unnest(ARRAY[
    $$INSERT INTO %I SELECT i, i, nullif('kind ' || i %% 50, 'kind 7'), i * 0.25,
        timestamptz '2024-01-01 00:00+00' + i * interval '1 min' FROM generate_series(1, 60000) i$$,
    $$ALTER TABLE %I DROP gone, ADD origin text DEFAULT 'import'$$,
    $$DELETE FROM %I WHERE id %% 97 = 0$$,
    $$UPDATE %I SET amount = -amount WHERE id %% 5000 = 1$$,
    $$UPDATE %I SET kind = (SELECT string_agg(md5(i::text), '') FROM generate_series(1, 300) i)
        WHERE id = 3$$,
    $$INSERT INTO %I VALUES (0, repeat('long ', 10000), 'NaN', 'infinity', NULL)$$
]) WITH ORDINALITY AS changes (change, step)
ORDER BY step \gexec
