-- unnest() and jsonb's set functions, in FROM and in the select list.
\set VERBOSITY terse
CREATE TYPE pair AS (a int, b int);
CREATE TABLE post (id int, price numeric(8,2), tags text[], scores int2[], amounts numeric[],
                   pairs pair[], props jsonb);
INSERT INTO post
SELECT i, i / 4.0,
       CASE i % 50 WHEN 0 THEN NULL WHEN 1 THEN '{}' WHEN 2 THEN '{{a,NULL},{"",b}}'
                   ELSE ARRAY['t' || i % 7, 'u' || i % 300] END,
       CASE WHEN i = 77 THEN ARRAY(SELECT generate_series(-1500, 1500)::int2)
            ELSE ARRAY[-(i % 9)::int2] END,
       ARRAY[i * 0.5, NULL, i % 3], ARRAY[(i % 2, 1)::pair],
       jsonb_build_object('kind', 'k' || i % 3, 'n', i, 'none', NULL, 'o', '{"x": [1.50]}'::jsonb,
           'list', CASE i WHEN 11000 THEN '7' WHEN 5 THEN '[]'
                          ELSE jsonb_build_array(i % 4, 'x', NULL, jsonb_build_object('a', i % 2)) END)
FROM generate_series(1, 12000) i;
DELETE FROM post WHERE id % 11 = 3;
INSERT INTO post (id, tags) VALUES (12001, '{fresh}');
ANALYZE post;

-- runs: ColumnarExpand
SELECT tag, count(*), sum(price) FROM post, unnest(tags) tag WHERE tag NOT LIKE 'u%' GROUP BY 1 ORDER BY 1;
SELECT props ->> 'kind', n, count(tag), min(tag COLLATE "C")
FROM post, unnest(tags) WITH ORDINALITY t(tag, n) GROUP BY 1, 2 ORDER BY 1, 2;
SELECT count(*), sum(score), min(score), sum(n) FROM post, unnest(scores) WITH ORDINALITY s(score, n)
WHERE score < id - 70;
SELECT count(*), sum(amount), count(DISTINCT tag) FROM post, unnest(amounts) amount, unnest(tags) tag;
SELECT count(*) FROM post, unnest(tags);
SELECT key, count(value), count(DISTINCT value) FROM post, jsonb_each_text(props) GROUP BY 1 ORDER BY 1;
SELECT key, value, n FROM post, jsonb_each(props) WITH ORDINALITY e(key, value, n)
WHERE id IN (5, 6) ORDER BY id, n;
SELECT e, e ->> 'a', count(*) FROM post, jsonb_array_elements(props -> 'list') e
WHERE id <> 11000 GROUP BY 1 ORDER BY 1;
SELECT count(*) FROM post, jsonb_array_elements_text(props -> 'list') e
WHERE id < 9000 AND e::int > 1 AND e ~ '^\d$';
-- A test of the member guards a cheaper one that reads a third table.
SET join_collapse_limit = 1;
SELECT count(*) FROM post p JOIN post q USING (id) JOIN jsonb_array_elements_text(p.props -> 'list') e
ON (e = '0' OR e = '1' OR e = '2' OR e = '3' OR e = '4' OR e = '5')
    AND e::int < length(q.tags[1]) WHERE p.id < 9000;
RESET join_collapse_limit;

SELECT unnest(amounts) > 2, count(*) FROM post GROUP BY 1 ORDER BY 1;
SELECT jsonb_object_keys(props), id % 2, count(*) FROM post GROUP BY 1, 2 ORDER BY 1, 2; -- runs: any plan
SELECT jsonb_object_keys(props), count(*) FROM post GROUP BY 1 ORDER BY 1;
SELECT DISTINCT jsonb_array_elements_text(props -> 'list') FROM post WHERE id < 10000 ORDER BY 1;
SELECT count(tag), sum(id) FROM (SELECT id, unnest(tags) AS tag FROM post) s WHERE tag > 't3';

-- Few distinct containers are expanded by their dictionary's entries.
CREATE TABLE few (id int, ranks int2[], blanks text[], doc jsonb);
INSERT INTO few
SELECT i, CASE i % 6 WHEN 0 THEN NULL WHEN 1 THEN '{}' WHEN 2 THEN '{-1,NULL}'
                     ELSE ARRAY(SELECT generate_series(1, CASE WHEN i % 1000 = 5 THEN 1024 ELSE i % 7 END)::int2) END,
       array_fill(NULL::text, ARRAY[i % 3]),
       (ARRAY['{}', '{"a": null, "b": [1, 2.50]}', '{"a": "x", "b": []}', '7'])[CASE i WHEN 9 THEN 4 ELSE i % 3 + 1 END]::jsonb
FROM generate_series(1, 9000) i;
ANALYZE few;
SELECT n % 9, count(*), count(r), sum(r * id) FROM few, unnest(ranks) WITH ORDINALITY u(r, n) GROUP BY 1 ORDER BY 1;
SELECT count(*), count(b) FROM few, unnest(blanks) b;
SELECT key, value, n, sum(id) FROM few, jsonb_each_text(doc) WITH ORDINALITY e(key, value, n)
WHERE id > 9 GROUP BY 1, 2, 3 ORDER BY 1, 2, 3;
SELECT key, value, sum(id) FROM few, jsonb_each(doc) WHERE id <> 9 GROUP BY 1, 2 ORDER BY 1, 2;
SELECT count(*) FROM few, jsonb_each(doc); -- fails: cannot call jsonb_each on a non-object

-- Left joins keep the rows of which no member passes.
SELECT props ->> 'kind', count(*), count(tag), sum(n)
FROM post LEFT JOIN unnest(tags) WITH ORDINALITY t(tag, n) ON true GROUP BY 1 ORDER BY 1;
SELECT count(*), count(score), sum(id) FROM post LEFT JOIN unnest(scores) score ON score > 1400 OR score = -8;
SELECT id, key, value FROM post LEFT JOIN jsonb_each_text(props) ON key = 'none' AND id < 3
WHERE id < 6 AND value IS NULL ORDER BY 1;
SELECT count(*), count(e) FROM post LEFT JOIN LATERAL jsonb_array_elements(
    CASE WHEN jsonb_typeof(props -> 'list') = 'array' THEN props -> 'list' END) e ON e ->> 'a' = '1';

-- An error comes only if its row is reached.
SELECT count(*) FROM post, jsonb_array_elements(props -> 'list'); -- fails: cannot extract elements from a scalar
SELECT count(*) FROM post, jsonb_array_elements_text(props); -- fails: cannot extract elements from an object
SELECT count(*) FROM post, jsonb_each(props -> 'list'); -- fails: cannot call jsonb_each on a non-object
SELECT count(*) FROM post, jsonb_object_keys(props -> 'n'); -- fails: cannot call jsonb_object_keys on a scalar
SELECT count(*) FROM post LEFT JOIN jsonb_each(props -> 'o' -> 'x') ON id < 0; -- fails: cannot call jsonb_each on a non-object
SET max_parallel_workers_per_gather = 0;
SELECT count(*) FROM (SELECT e FROM post, jsonb_array_elements(props -> 'list') e
                      WHERE id > 10990 LIMIT 20) s; -- runs: any plan
RESET max_parallel_workers_per_gather;

-- Rescans, one of which stops within a row.
SELECT k, (SELECT count(*) FROM post, unnest(scores) s WHERE s = -k),
       EXISTS (SELECT FROM post, unnest(scores) s WHERE s < -1000 - k OFFSET 0),
       (SELECT count(*) FROM post LEFT JOIN unnest(scores) s ON s > k * 400 WHERE id < 100)
FROM generate_series(1, 3) k;

-- What is left to core's nodes.
-- runs: any plan
SELECT a, count(*) FROM post, unnest(pairs) GROUP BY 1 ORDER BY 1;
SELECT count(*), count(tag) FROM post LEFT JOIN unnest(tags) tag ON 1 / length(tag || 'x') = 0;
SELECT count(tag), sum(score) FROM post, unnest(tags, scores) t(tag, score);
SELECT count(*) FROM (SELECT unnest(tags), unnest(scores) FROM post) s;
SELECT count(e) FROM post, jsonb_each(props) e;
SELECT unnest(max(scores)) FROM post;
