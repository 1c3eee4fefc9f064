CREATE EXTENSION amcheck;
SET columnar.stripe_row_limit = 8000;
SET columnar.chunk_group_row_limit = 2000;
SET max_parallel_workers_per_gather = 0;

CREATE FUNCTION counter(name text, query text) RETURNS int LANGUAGE plpgsql AS $$
DECLARE
    plan jsonb;
BEGIN
    EXECUTE 'EXPLAIN (ANALYZE, FORMAT JSON) ' || query INTO plan;
    RETURN jsonb_path_query_first(plan, format('$.**."%s"', name)::jsonpath);
END $$;

-- Runs a query on c and on its heap twin h. Returns how many rows both give, or else NULL.
CREATE FUNCTION agreed(query text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    ours text[];
    theirs text[];
BEGIN
    query := format('SELECT array_agg(q::text ORDER BY q::text) FROM (%s) q', query);
    EXECUTE replace(query, '@', 'c') INTO ours;
    EXECUTE replace(query, '@', 'h') INTO theirs;
    RETURN CASE WHEN ours = theirs THEN cardinality(ours) END;
END $$;
CREATE PROCEDURE on_both(statement text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE replace(statement, '@', 'c');
    EXECUTE replace(statement, '@', 'h');
END $$;

-- Each kind of key sorts as ORDER BY does, and equal rows keep their order.
CREATE TYPE mood AS ENUM ('low', 'fair', 'high');
CREATE TABLE kinds USING heap AS
SELECT id, nullif(r % 50 - 25, 3)::int2 AS small, r::oid AS unsigned, r % 3 = 0 AS flag,
       CASE r % 40 WHEN 0 THEN 'NaN' WHEN 1 THEN '-0' WHEN 2 THEN '-Infinity' ELSE r % 9 / 2.0 - 2 END::float4 AS real,
       (r % 500 / 7.0 - 30)::numeric(8, 2) AS money, trim_scale(r % 50 / 4.0) AS mixed,
       nullif(repeat('prefix.', r % 13) || r % 7, '0') COLLATE "C" AS word,
       (r % 20 || repeat(' ', r % 3))::bpchar COLLATE "C" AS padded,
       decode(repeat('00', r % 17), 'hex') AS zeroes, md5((r % 300)::text)::uuid AS token,
       (enum_range(NULL::mood))[r % 4] AS mood, r % 60 * interval '1 day' - r % 3 * interval '1 month' AS span
FROM generate_series(1, 2500) id, abs(hashint4(id)) r;
CREATE FUNCTION sorts_by(keys text) RETURNS bool LANGUAGE plpgsql AS $$
DECLARE
    wanted int[];
BEGIN
    EXECUTE format('CREATE TEMP TABLE k USING columnar WITH (columnar.order_by = %L) AS TABLE kinds', keys);
    EXECUTE format('SELECT array_agg(id ORDER BY %s, id) FROM kinds', keys) INTO wanted;
    ASSERT NOT EXISTS (SELECT FROM columnar.verify('k'));
    ASSERT NOT EXISTS (TABLE kinds EXCEPT TABLE k);
    PERFORM columnar.compact('k');
    ASSERT ARRAY(SELECT id FROM k) = wanted, keys;
    DROP TABLE k;
    RETURN true;
END $$;
SELECT count(*) FILTER (WHERE sorts_by(keys))
FROM (SELECT attname || direction FROM pg_attribute, unnest('{"", " DESC"}'::text[]) direction
      WHERE attrelid = 'kinds'::regclass AND attnum > 0
      UNION ALL VALUES ('mood DESC, word, real DESC'), ('flag, mixed DESC, small, span')) k (keys);

-- Toasted keys are not read: they follow the others, in the order in which they came.
CREATE TEMP TABLE long (id int PRIMARY KEY, body text) USING columnar WITH (columnar.order_by = body);
INSERT INTO long SELECT i, repeat(md5(i::text), CASE WHEN i % 100 = 0 THEN 1000 ELSE 1 END) FROM generate_series(1, 1500) i;
SELECT columnar.compact('long');
SELECT id, length(body) FROM long OFFSET 1498;
SET columnar.enable_custom_scan = off;
SELECT count(*), sum(length(body)) FROM long WHERE starts_with(body, md5(id::text));
RESET columnar.enable_custom_scan;
SELECT * FROM columnar.verify('long');

-- Rows that are read by number go in batches there too, and take their chunks with them.
ALTER TABLE long ADD n int, ALTER body SET STORAGE EXTERNAL;
UPDATE long SET body = body || '' WHERE id % 100 = 0;
SELECT columnar.compact('long');
ANALYZE long;
UPDATE long SET n = id WHERE id % 2 = 0;
SELECT columnar.compact('long');
DELETE FROM long WHERE id % 200 < 50;
DELETE FROM long WHERE id % 50 = 0 AND id + 0 > 700;
SELECT count(*), sum(n), count(*) FILTER (WHERE length(body) = 32000) AS large FROM long;
SELECT format('SELECT count(DISTINCT chunk_id) FROM %s', reltoastrelid::regclass) FROM pg_class
WHERE oid = 'long'::regclass \gset chunks_
:chunks_format;

-- A TID that was seen stays its row's: through RETURNING, a trigger, or a guess during the load.
CREATE TEMP TABLE seen (tid tid, n int) USING heap;
CREATE TEMP TABLE s (n int) USING columnar WITH (columnar.order_by = 'n DESC');
WITH new AS (INSERT INTO s SELECT generate_series(1, 2000) RETURNING ctid, n) INSERT INTO seen TABLE new;
CREATE FUNCTION peek(i int) RETURNS int LANGUAGE sql AS $$
    INSERT INTO seen SELECT ctid, n FROM s
    WHERE i = 3900 AND ctid = ANY (ARRAY(SELECT format('(%s,1)', b)::tid FROM generate_series(12, 15) b));
    SELECT i $$;
SET enable_seqscan = off;
INSERT INTO s SELECT peek(i) FROM generate_series(2001, 4000) i;
RESET enable_seqscan;
CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO seen VALUES (NEW.ctid, NEW.n);
    RETURN NULL;
END $$;
CREATE TRIGGER note AFTER INSERT ON s FOR EACH ROW EXECUTE FUNCTION note();
INSERT INTO s SELECT generate_series(4001, 6000);
SELECT count(*) > 4000 AS guessed, count(*) = count(s.n) AS kept
FROM seen LEFT JOIN s ON s.ctid = seen.tid AND s.n = seen.n;

-- Otherwise a load needs no permutation: its rows get their numbers in their order.
DROP TRIGGER note ON s;
TRUNCATE s;
INSERT INTO s SELECT generate_series(1, 2000);
SELECT n FROM s ORDER BY ctid DESC LIMIT 1;

-- Setting the order of a filled table changes no TID and no index.
SET columnar.stripe_row_limit = 4000;
CREATE TEMP TABLE c (id int PRIMARY KEY, k int, body text, price numeric(8, 2)) USING columnar;
CREATE TEMP TABLE h (LIKE c) USING heap;
CALL on_both($$INSERT INTO @ SELECT i, nullif(i * 7919 % 200, 13), md5(i::text), i % 977 / 3.0
               FROM generate_series(1, 14000) i$$);
CALL on_both('DELETE FROM @ WHERE id % 11 = 0');
CREATE TEMP TABLE tids USING heap AS SELECT ctid AS tid, id, pg_relation_size('c_pkey') AS bytes FROM c;
CREATE TEMP VIEW state AS
SELECT round(sorted_fraction::numeric, 2) AS sorted, (SELECT count(*) FROM columnar.verify('c')) AS problems,
       bt_index_check('c_pkey', heapallindexed => true)::text AS amcheck
FROM columnar.table_status('c');
TABLE state;
ALTER TABLE c SET (columnar.order_by = 'k, price DESC');
TABLE state;
VACUUM c;
TABLE state;
SELECT count(*), bool_and(bytes = pg_relation_size('c_pkey')) AS same_index
FROM c JOIN tids ON c.ctid = tid AND c.id = tids.id;
SELECT ordered_fraction < 0.5 AS stripes_overlap FROM columnar.stats('c');

-- A scan reads one vector of each stripe for a value, a top-N or a join's keys.
SELECT counter('Rows Removed by Filter', 'SELECT * FROM c WHERE k = 7') < 4000 AS by_value,
       counter('Chunk Groups Read', 'SELECT * FROM c WHERE k = 7') AS groups,
       counter('Chunk Groups Read', 'SELECT * FROM c ORDER BY k LIMIT 5') AS first,
       counter('Chunk Groups Read', 'SELECT * FROM c ORDER BY k DESC LIMIT 5') AS last,
       counter('Chunk Groups Read', 'SELECT * FROM c WHERE k IN (SELECT id FROM h WHERE id < 3)') AS joined;

-- Every way of reading agrees with heap, with marks pending, in sorted stripes old and new.
ALTER TABLE c ADD late text DEFAULT 'added';
ALTER TABLE h ADD late text DEFAULT 'added';
CALL on_both('UPDATE @ SET k = 199 - k WHERE id % 7 = 0');
CALL on_both('DELETE FROM @ WHERE k BETWEEN 20 AND 22 OR id = 13000 OR id BETWEEN 100 AND 3000');
CALL on_both($$INSERT INTO @ VALUES (0, 7, 'alone', 1)$$);
CREATE TEMP VIEW answers AS
SELECT agreed('TABLE @') AS whole,
       agreed('SELECT * FROM @ WHERE k = 7') AS one,
       agreed('SELECT * FROM @ WHERE k IS NULL OR k IN (1, 150)') AS some,
       agreed('SELECT count(*), sum(id), min(price) FROM @ WHERE k < 150') AS totals,
       agreed('SELECT * FROM @ ORDER BY k DESC, id LIMIT 300') AS top,
       agreed('SELECT * FROM @ ORDER BY id DESC LIMIT 30') AS newest,
       agreed('SELECT * FROM @ WHERE id BETWEEN 3990 AND 4100 OR id = 9') AS keyed,
       agreed('SELECT * FROM @ TABLESAMPLE BERNOULLI (100)') AS sampled;
TABLE answers;
SET columnar.enable_custom_scan = off;
TABLE answers;
SET enable_indexscan = off;
SET enable_seqscan = off;
TABLE answers;
RESET enable_indexscan;
SELECT count(*), array_agg(id) = array_agg(id ORDER BY id) AS by_number
FROM c WHERE ctid > '(14,7)' AND ctid < '(33,100)';
RESET enable_seqscan;
RESET columnar.enable_custom_scan;
SELECT count(*), bool_and(tid = c.ctid) AS same_tids FROM c JOIN tids USING (id) WHERE id % 7 > 0;
ANALYZE c;
SELECT reltuples FROM pg_class WHERE oid = 'c'::regclass;

-- A cursor that scrolls goes by row number, so that sorting again does not disturb it.
CREATE FUNCTION scrolls(condition text, keys text) RETURNS int LANGUAGE plpgsql AS $$
DECLARE
    scrolled refcursor;
    wanted int[];
    found_id int;
    place int;
BEGIN
    EXECUTE 'SELECT array_agg(id ORDER BY ctid) FROM c WHERE ' || condition INTO wanted;
    OPEN scrolled SCROLL FOR EXECUTE 'SELECT id FROM c WHERE ' || condition;
    FOR place IN 1..cardinality(wanted) / 2 LOOP
        FETCH scrolled INTO found_id;
        ASSERT found_id = wanted[place];
    END LOOP;
    PERFORM columnar.set_options('c', order_by => ARRAY[keys]), columnar.compact('c');
    FOREACH place IN ARRAY ARRAY[cardinality(wanted) / 2 - 1, cardinality(wanted), 1, 20, 19] LOOP
        FETCH ABSOLUTE place FROM scrolled INTO found_id;
        ASSERT found_id = wanted[place];
    END LOOP;
    CLOSE scrolled;
    RETURN cardinality(wanted);
END $$;
SELECT scrolls('k = 7', 'k DESC'), scrolls('k < 150', 'price'), scrolls('true', 'body');

-- A scan reads on, with no row lost or repeated, while its stripe is replaced again and again.
CREATE FUNCTION resort(keys text) RETURNS void LANGUAGE sql AS $$
    SELECT columnar.set_options('c', order_by => ARRAY[keys]), columnar.compact('c') $$;
CREATE FUNCTION disturb(id int, every int) RETURNS int LANGUAGE plpgsql AS $$
BEGIN
    IF nextval('calls') % every = 0 THEN
        PERFORM resort(('{k,"id DESC",price,"k DESC"}'::text[])[currval('calls') / every % 4 + 1]);
    END IF;
    RETURN id;
END $$;
CREATE SEQUENCE calls;
CREATE FUNCTION read_while_sorting(query text, every int) RETURNS bool LANGUAGE plpgsql AS $$
DECLARE
    r record;
BEGIN
    CREATE TEMP TABLE got (LIKE h) USING heap;
    FOR r IN EXECUTE query LOOP
        INSERT INTO got VALUES (disturb(r.id, every), r.k, r.body, r.price, r.late);
    END LOOP;
    ASSERT NOT EXISTS ((TABLE got EXCEPT ALL TABLE h) UNION ALL (TABLE h EXCEPT ALL TABLE got));
    DROP TABLE got;
    RETURN true;
END $$;
SELECT read_while_sorting('TABLE c', 900);
SET columnar.stripe_row_limit = 12000;
SET columnar.enable_custom_scan = off;
SELECT resort('body'), read_while_sorting('TABLE c', 1900);
RESET columnar.enable_custom_scan;

-- So does a top-N that reads from the stripe's end. A volatile condition would keep it from that.
ALTER FUNCTION disturb STABLE;
SELECT resort('k');
SELECT (SELECT array_agg(id) FROM (SELECT id FROM c WHERE disturb(id, 1500) >= 0 ORDER BY k DESC, id LIMIT 6000) q) =
       (SELECT array_agg(id) FROM (SELECT id FROM h ORDER BY k DESC, id LIMIT 6000) q) AS backward;
SET columnar.stripe_row_limit = 4000;
TABLE state;

-- Statements that take whole chunk groups or stripes, with and without a permutation.
SELECT resort('k');
CALL on_both('DELETE FROM @ WHERE k < 60');
CALL on_both('UPDATE @ SET price = price + 1');
CALL on_both('UPDATE @ SET k = id % 150');
CALL on_both('INSERT INTO @ SELECT -id - 1, 149 - k, body, price FROM @');
SELECT agreed('TABLE @'), agreed('SELECT * FROM @ WHERE k = 7'), agreed('SELECT * FROM @ WHERE id = 5001');
SELECT problems, amcheck FROM state;
CREATE TEMP TABLE bare USING columnar WITH (columnar.order_by = 'price DESC') AS TABLE c;
UPDATE bare SET price = -price, late = NULL;
SELECT count(*), sum(id) FROM bare WHERE price = -100
UNION SELECT count(*), sum(id) FROM h WHERE price = 100;
VACUUM bare;
SELECT sorted_fraction, (SELECT count(*) FROM columnar.verify('bare')) AS problems FROM columnar.table_status('bare');

-- Parallel scans and index builds.
CREATE TABLE shared (LIKE h) USING columnar WITH (columnar.order_by = 'k DESC', columnar.auto_compact = off);
CREATE UNIQUE INDEX early ON shared (id);
INSERT INTO shared TABLE h;
DELETE FROM shared WHERE id % 100 = 1;
SET max_parallel_workers_per_gather = 2;
SET min_parallel_table_scan_size = 0;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SELECT count(*), sum(id), sum(length(body)) FROM shared WHERE k > 50
UNION SELECT count(*), sum(id), sum(length(body)) FROM h WHERE k > 50 AND id % 100 <> 1;
CREATE INDEX CONCURRENTLY late ON shared (body, price);
SELECT bt_index_check('early', true), bt_index_check('late', true);
CLUSTER shared USING late;
SELECT sorted_fraction, bt_index_check('early', true) FROM columnar.table_status('shared');
SELECT * FROM columnar.verify('shared');
