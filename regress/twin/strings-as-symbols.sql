-- Strings that are stored as symbols: decoded in sweeps, and searched without being decoded.
SET max_parallel_workers_per_gather = 0;
CREATE TABLE notes (id int, body text, short varchar(40), raw bytea, padded char(50));
SELECT setseed(0.19);
INSERT INTO notes
SELECT i, s, left(s, 40), convert_to(s, 'UTF8'), left(s, 50)
FROM (
  SELECT i, CASE WHEN i % 101 = 0 THEN NULL WHEN i % 103 = 0 THEN '' ELSE (
    SELECT string_agg((ARRAY['kilo ', 'Lima', 'mike/', 'NOVEMBER ', 'oscar-', 'papa', 'québec ', 'ro', 'meo ', 'a', 'aa',
        '50% '])[1 + floor(random() * 12)::int] || CASE
          WHEN random() < 0.004 THEN chr(33 + floor(random() * 90)::int)
          WHEN random() < 0.0005 THEN U&'\212Ailo\0130ke' ELSE '' END, '')
    FROM generate_series(1, CASE WHEN i = 5000 THEN 6000 WHEN i > 3000 AND i % 97 = 0 THEN 20 + i % 60 ELSE 6 + i % 5 END)) END
  FROM generate_series(1, 6000) i) t(i, s);

CREATE FUNCTION digest(condition text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE result text;
BEGIN
  EXECUTE format($q$SELECT count(*) || ' ' || coalesce(sum(hashtext(id || body)), 0) FROM notes WHERE %s$q$, condition)
  INTO result;
  RETURN result;
END$$;

SELECT n, digest(format('id %% %s = 0', n)) FROM unnest(ARRAY[1, 2, 3, 20, 30, 700]) n;
SELECT pattern, digest(format('body LIKE %L', pattern)), digest(format('body ILIKE %L AND id %% 3 > 0', pattern)),
  digest(format('short LIKE %L', pattern)), digest(format('raw LIKE convert_to(%L, ''UTF8'')', pattern))
FROM unnest(ARRAY[
  '%romeo%', '%aaaaa%', '%x%', '%papaL%', 'kilo Lima%', '%romeo ', '%kiloi%', '%ike%', '%r-kilo_L%', '%aquébec k%', '%\% ro%papaa%',
  '%NOVEMBER NOVEMBER NOVEMBER NOVEMBER %', '%november lima%', '%zz%', '%', '']) pattern;
SELECT digest($$body LIKE '%papa%' AND body LIKE '%romeo%'$$), digest($$body NOT LIKE '%romeo%'$$),
  digest($$body LIKE '%romeo%' OR id < 9$$), digest($$length(body) > 40 AND body LIKE '%romeo%'$$);
SELECT digest($$padded LIKE '%papa  %'$$), digest($$padded ILIKE '%LIMA'$$), digest($$padded::text LIKE '%papa'$$);
DELETE FROM notes WHERE id % 7 = 0;
INSERT INTO notes VALUES (0, 'romeo');
SELECT digest($$body LIKE '%romeo%'$$);
