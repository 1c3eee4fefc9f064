-- Results for dictionary entries, and for pairs of them, become a dictionary that outlasts a stripe.
-- Groups on uuids, and extremes of strings, keep what they know in the group.
SET max_parallel_workers_per_gather = 0;
-- A stand-in, which the real collation hides on a server that has ICU.
CREATE COLLATION "en-x-icu" FROM "C";
CREATE TABLE visit (id int, kind text, place varchar, url text, person uuid, amount numeric, wide text);
SELECT format($$
  INSERT INTO visit
  SELECT i, nullif('k' || i %% 5 + i / 5000, 'k3'), CASE WHEN i %% 5 > 0 THEN repeat('é', i %% 7) END,
    format('http://s%%s.org/%%s/%%s', n %% 3, n %% 40 + i / 5000, n),
    CASE WHEN i %% 97 > 0 THEN (lpad((n %% 3)::text, 16, 'f') || left(md5((n %% 300)::text), 16))::uuid END,
    CASE WHEN i %% 3 = 1 THEN round(n %% 50 / 2.0, i %% 4 + 1) END, repeat(chr(97 + i %% 20), 200)
  FROM generate_series(%s, %1$s + 4999) i, LATERAL (SELECT i * 7919 %% 2003 AS n) s$$, first)
FROM generate_series(0, 10000, 5000) first \gexec
INSERT INTO visit VALUES (-1, 'fresh', 'x', 'none', NULL, 'NaN', '');
ANALYZE visit;

CREATE FUNCTION digest(keys text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE result text;
BEGIN
  EXECUTE format('SELECT count(*) || '' '' || sum(hashtext(g::text)) FROM (SELECT %1$s, sum(id) FROM visit GROUP BY %1$s) g', keys)
  INTO result;
  RETURN result;
END$$;

-- runs: ColumnarAgg
SELECT keys, digest(keys) FROM unnest(ARRAY[
  $$split_part(url, '/', 3), split_part(url, '/', 4)$$, $$upper(url)$$, $$substring(url FROM '/(1\d)/')$$,
  $$nullif(left(url, 4), 'http')$$, $$length(url) / 7.0$$, $$string_to_array(kind, '')$$, $$md5(kind)::uuid$$,
  $$coalesce(kind, 'none')$$, $$coalesce(kind, place, url)$$, $$upper(coalesce(place, kind))$$, $$greatest(kind, 'k2'), place$$,
  $$coalesce(nullif(kind, CASE WHEN id % 3000 = 0 THEN kind END), 'rare')$$, $$coalesce(person, md5(kind)::uuid)$$,
  $$CASE WHEN id % 4096 < 1500 THEN kind WHEN id % 4096 < 3000 THEN place WHEN id % 2 = 0 THEN NULL ELSE 'other' END$$,
  $$kind || place$$, $$concat(kind, place, right(url, 1), id % 2)$$, $$url || kind$$, $$format('%s/%L', kind, place)$$,
  $$(kind || '-') || upper(kind || place)$$, $$CASE WHEN id % 2 = 0 THEN kind || place ELSE place || kind END$$,
  $$replace(split_part(url, '/', 4), '1', place)$$, $$right(repeat(wide, 20) || kind, 3)$$,
  $$person$$, $$id / 4000, person, md5(kind)::uuid, url$$]) keys;

-- Only the pairs that rows have can raise an error. The broken patterns meet only NULL at first.
SELECT count(regexp_replace(nullif(kind, 'k1'), place || CASE kind WHEN 'k1' THEN '(' ELSE '' END, '')) FROM visit;
SELECT count(regexp_replace(kind, place || CASE kind WHEN 'k1' THEN '(' ELSE '' END, '')) FROM visit; -- fails: parentheses
SELECT suffix, (SELECT max(kind || suffix || place) FROM visit WHERE id < 3000) FROM unnest('{a,b}'::text[]) suffix;

SELECT kind, person IS NULL, count(DISTINCT person), count(*) FROM visit GROUP BY ROLLUP (kind, person)
HAVING count(*) > 9 ORDER BY 1, 2, 3, 4;
SELECT id / 4000, count(DISTINCT person), count(DISTINCT (person, md5(id::text)::uuid)) FROM visit GROUP BY 1 ORDER BY 1;
SELECT kind, min(url COLLATE "en-x-icu"), max(url), min(amount) = 0, max(amount) + 0.00000, sum(1.5 * amount), sum(amount - 1)
FROM visit GROUP BY 1 ORDER BY 1;
SELECT id % 41, min(url), max(url COLLATE "en-x-icu"), min(place) FROM visit GROUP BY 1 ORDER BY 1;

-- runs: ColumnarTopN
SELECT id, person FROM visit ORDER BY person, id DESC LIMIT 3 OFFSET 40;
SELECT id, person FROM visit ORDER BY person DESC NULLS LAST, id LIMIT 3 OFFSET 40;
SELECT person FROM visit ORDER BY person DESC LIMIT 2 OFFSET 154;
