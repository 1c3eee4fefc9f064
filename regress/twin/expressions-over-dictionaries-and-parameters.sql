-- Results that are kept per dictionary entry, per scan, or between equal expressions.
CREATE TABLE visits AS
SELECT i AS id, i % 10 AS digit,
    CASE WHEN i % 13 = 0 THEN NULL WHEN i % 10 = 0 THEN 'bad' ELSE (i % 7)::text END AS small,
    CASE WHEN i % 17 > 0 THEN 'http://site' || i * 7919 % 3001 || '.org/' || repeat('p', i * 7919 % 3001 % 50) END AS url,
    (i % 1000 / 100.0)::numeric(6, 2) AS price
FROM generate_series(1, 30000) AS i;
DELETE FROM visits WHERE id % 101 = 0;
ANALYZE visits;

-- runs: ColumnarAgg, ColumnarScan
-- No entry raises an error unless a selected row uses it.
SELECT sum(small::int) FROM visits WHERE digit <> 0;
SELECT sum(small::int) FROM visits; -- fails: invalid input syntax
SELECT sum(CASE WHEN small <> 'bad' THEN small::int END) FROM visits;
SELECT count(*) FROM visits WHERE digit > 0 AND small::int > 3;
-- Nor does a subquery that no row gets to, unless a Gather runs it for its workers.
SET max_parallel_workers_per_gather = 0;
SELECT count(*) FROM visits WHERE CASE WHEN small = 'none' THEN (SELECT 1 / (min(id) - 1) FROM visits) > 0 END;
SELECT count(*) FROM visits WHERE id >= 40000 AND id <= 1 / (SELECT min(id) - 1 FROM visits);
RESET max_parallel_workers_per_gather;

-- Entries become known batch by batch, and NULL is an entry too.
SELECT md5(string_agg(k || n, '' ORDER BY k)) FROM (
    SELECT coalesce(regexp_replace(url, '^http://(site\d{1,2}).*', '\1'), 'none') AS k, count(*) AS n
    FROM visits GROUP BY 1) AS g;
SELECT nullif(upper(small), 'BAD') AS k, count(*) FROM visits GROUP BY 1 ORDER BY 1;
SELECT count(*) FILTER (WHERE url LIKE '%e12%.org/ppp%'), count(*) FILTER (WHERE url NOT LIKE '%7.o%'),
    sum(length(url)), count(DISTINCT substr(url, 12, 2))
FROM visits;

-- What was computed from a parameter is forgotten when it changes.
SELECT p, (SELECT count(*) FROM visits WHERE url LIKE '%site' || p || '%'),
    (SELECT max(small || p) FROM visits), (SELECT count(*) FROM visits WHERE digit = ANY (ARRAY[p, 9])),
    (SELECT count(*) FROM visits WHERE price BETWEEN p AND p * 1.555)
FROM (VALUES (1), (2), (NULL), (1)) AS v(p);

-- Equal expressions that are evaluated for different rows.
SELECT sum(price * (1 - price)) FILTER (WHERE digit = 1), sum(price * (1 - price) * 2),
    sum(CASE WHEN digit > 0 THEN 100 / digit END), sum(100 / digit) FILTER (WHERE digit > 5),
    sum(price * (1 - price)) FILTER (WHERE digit < 3)
FROM visits;

-- A volatile qual runs once for each row that gets to it, in step with the next.
CREATE SEQUENCE calls;
SELECT count(*) FROM visits WHERE digit = 3 AND nextval('calls') + id > 0 AND currval('calls') % 2 + id * 0 * 1 = 0;
SELECT last_value FROM calls; -- runs: any plan

-- Functions of the user's: strict or not, returning NULL, and not executable.
CREATE FUNCTION blank(t text, n int) RETURNS text LANGUAGE plpgsql IMMUTABLE
    AS $$ BEGIN RETURN CASE WHEN n < 8 THEN coalesce(t, '-') END; END $$;
SELECT blank(small, digit) AS k, count(*) FROM visits GROUP BY 1 ORDER BY 1;
REVOKE EXECUTE ON FUNCTION blank, int4mul FROM PUBLIC;
GRANT SELECT ON visits TO pg_monitor;
SET ROLE pg_monitor;
SELECT count(blank(small, digit)) FROM visits; -- fails: permission denied for function blank
SELECT sum(digit * 2) FROM visits; -- fails: permission denied for function int4mul
RESET ROLE;
