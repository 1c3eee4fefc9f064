-- Which expressions run in kernels, and that EXPLAIN names exactly the parts that do not.
CREATE TEMP TABLE sales (id int8, quantity int2, price numeric(15, 2), weight float4, paid bool,
    note text, mode char(5), day date, moment timestamptz) USING columnar;
INSERT INTO sales
SELECT i, i % 50, i / 7.0, i, i % 2 = 0, 'note ' || i, 'AIR', date '2020-01-01' + i % 900,
    timestamptz '2020-01-01 00:00+00' + i * interval '1 hour'
FROM generate_series(1, 5000) AS i;
ANALYZE sales;

CREATE FUNCTION pg_temp.row_by_row(condition text) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    plan jsonb;
BEGIN
    EXECUTE 'EXPLAIN (FORMAT JSON) SELECT id FROM sales WHERE ' || condition INTO plan;
    plan := plan -> 0 -> 'Plan';
    ASSERT plan ->> 'Custom Plan Provider' = 'ColumnarScan';
    RETURN coalesce(plan -> 'Row-by-Row', '[]');
END $$;

\pset format unaligned
SELECT condition, pg_temp.row_by_row(condition) FROM unnest(ARRAY[
    $$id * quantity - 3 > id % 7 / 2$$,
    $$round(price * (1 - price), 1) BETWEEN 1 AND 2.5$$,
    $$floor(id / 100.0) < ceil(price * id)$$,
    $$weight * 2 < price::float8 OR NOT paid OR note IS NULL$$,
    $$CASE quantity WHEN 1 THEN price ELSE 0 END > coalesce(nullif(id, 3), least(id, quantity))$$,
    $$id IN (1, 5, 9) OR mode NOT IN ('AIR', 'SHIP') OR id IS DISTINCT FROM quantity$$,
    $$note LIKE '%a%b_' OR note ILIKE ANY ('{x%,%y}') OR note < 'z' COLLATE "C"$$,
    $$length(substring(note FROM 2 FOR 3)) = octet_length(mode)$$,
    $$day + 3 < date '2020-01-01' + interval '1 year' AND moment > now() - interval '1 day'$$,
    $$extract(year FROM day) = date_part('hour', moment AT TIME ZONE 'Europe/Paris')$$,
    $$date_trunc('week', moment) = date_bin('1 day', moment, '2020-01-01')$$,
    $$sqrt(weight * 2) + 1 > 3$$,
    $$(price + 1) / 3 > 2 AND id NOT IN (SELECT generate_series(1, 9))$$,
    $$(price + 1) % 3 > 2 AND id > 5$$,
    $$note LIKE mode$$,
    $$extract(julian FROM day) > 5$$,
    $$(id + 1)::text = note OR note::numeric > 1 OR concat(id, note) || mode = upper(note)$$,
    $$weight::text = note$$,
    $$note ~* '^no.e [0-9]+' AND substring(note FROM '(e.)1') = regexp_replace(note, 'o+', '', 'g')$$,
    $$note ~ '(.)\1'$$,
    $$split_part(trim(note), ' ', 2) = replace(right(note, 3), 'e', '') AND strpos(note, 'e') > 1$$,
    $$to_char(moment, 'YYYY-MM') = '2020-02' OR to_char(moment, 'SS TZ') = to_char(moment, 'SSSS')$$,
    $$(day, id) > ('2020-03-01', 5) AND moment - day::timestamptz > '1 day'$$,
    $$random() < weight$$]) AS condition;

-- The selective condition comes last, so the filter reorders itself on the way.
SELECT count(*) FROM sales WHERE note LIKE '%e%' AND id > 0 AND paid AND quantity = 8;

-- Members of repeating arrays and the results of CASE and COALESCE come as dictionaries, so a
-- function of them is called for each entry and not for each row.
CREATE TEMP TABLE post USING columnar AS
SELECT i AS id, nullif('k' || i % 3, 'k0') AS kind, 'p' || i % 4 AS place, ARRAY['a' || i % 2, 'b' || i % 3] AS tags
FROM generate_series(1, 4000) AS i;
VACUUM (FULL, ANALYZE) post;
CREATE TEMP SEQUENCE calls;
CREATE FUNCTION pg_temp.counted(value text) RETURNS text IMMUTABLE LANGUAGE plpgsql AS
$$ BEGIN PERFORM nextval('calls'); RETURN value; END $$;
CREATE FUNCTION pg_temp.calls(query text) RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
    PERFORM setval('calls', 1, false);
    EXECUTE format('SELECT count(pg_temp.counted(v)) FROM (%s OFFSET 0) s (v)', query);
    RETURN currval('calls');
END $$;
SELECT query, pg_temp.calls(query) FROM unnest(ARRAY[
    $$SELECT tag FROM post, unnest(tags) tag$$,
    $$SELECT coalesce(kind, place) FROM post$$,
    $$SELECT CASE id % 4 WHEN 0 THEN kind WHEN 1 THEN 'none' ELSE place END FROM post$$]) AS query;
