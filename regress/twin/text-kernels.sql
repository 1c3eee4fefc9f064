-- Regular expressions, text functions and casts through text, on strings that are stored flat and
-- as a dictionary, under a libc collation, the C collation and two of ICU's.
\set VERBOSITY terse
SET max_parallel_workers_per_gather = 0;
-- Stand-ins, which the real collations hide on a server that has ICU.
CREATE COLLATION "en-x-icu" FROM "C";
CREATE COLLATION "el-x-icu" FROM "C";
CREATE COLLATION "tr-x-icu" FROM "C";
CREATE TABLE words (id int, flat text, repeated text, padded char(9), at timestamp, number int8, amount numeric, key uuid);
INSERT INTO words
SELECT i, a || b || c, c || a, left(c, 9), timestamp '1999-12-25' + i * interval '127 min', (i - 900) * 10 ^ (i % 16),
  round((i - 900) / 70.0, i % 5), md5(i::text)::uuid
FROM (SELECT row_number() OVER (ORDER BY j, k, l)::int, a, b, c FROM
  unnest(ARRAY['', ' a', 'http://', 'Straße ', 'ab', 'ǆİı', E'b\n', '12', '/', 'x,,', 'É']) WITH ORDINALITY x(a, j),
  unnest(ARRAY['', 'aab', 'www.x.org', ',', '日本', 'foo_bar', 'AB', 'ſK', '٣', repeat('ab', 30), '//', 'aaa']) WITH ORDINALITY y(b, k),
  unnest(ARRAY['', 'b  ', '/p?q=1', 'éa', NULL, ',z', '3.5', 'ΐάις', 'foo', 'ba', '😀', '%', E'\n']) WITH ORDINALITY z(c, l)) s(i, a, b, c);

CREATE FUNCTION digest(expression text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE result text;
BEGIN
  -- The second list leaves out the strings for which some kernels give their batch back.
  EXECUTE format($q$
    SELECT count(nullif(r, 'false')) || ' ' || sum(hashtext(id || coalesce(r, '?'))) FROM (
      SELECT id, (%1$s)::text AS r FROM words
      UNION ALL SELECT id, (%1$s)::text FROM words WHERE id %% 13 <> 8 AND id > 936) s$q$, expression) INTO result;
  RETURN result;
EXCEPTION WHEN data_exception THEN
  RETURN SQLERRM;
END$$;

SELECT pattern, digest(format('flat ~ %L', pattern)), digest(format('flat !~* %L COLLATE "en-x-icu"', pattern))
FROM unnest(ARRAY[
  '', 'foo', '^ab', 'ba$', '^$', '.', '^.{3,5}$', 'a.*foo', '(aab|org)[/é]', '^https?://(?:www\.)?([^/]+)/.*$', 'x\.org|日本',
  '\d', '^\D+$', '\w+_\w+', '[[:upper:]]{2}', '\mfoo\M', 'a\yb', '\Bb', '(?n)^ba$', '(?n)b$', '\Aab|a\Z', 'strasse', 'sk', 'i',
  '[^a-z]$', '[😀-😎]', '本.', 'a(?=b)', '(?<!a)ab', '(a)\1', '***=.x.', '(?x) f o o', '(?i)É', 'a+?b', '(ab){30}(foo)?$',
  'a[ab]{12}b.$', 'a^b', '(foo)*', '(foo)?_bar', '(', 'a{2,1}',
  '(?:(?=a.)|(?=.b)){40}a']) pattern;
SELECT e, digest(e) FROM unnest(ARRAY[
  $$repeated ~* 'é|FOO' COLLATE "C"$$, $$padded ~ 'a +$'$$, $$flat SIMILAR TO '%(a|b){3}_'$$, $$regexp_like(flat, 'b,')$$,
  $$flat ~* 'i' COLLATE "tr-x-icu"$$, $$flat ~ (SELECT 'g/')$$, $$CASE WHEN id < 0 THEN flat ~ '(' END$$,
  $$flat LIKE '%o_b%'$$, $$flat NOT ILIKE '%A_%_'$$, $$flat LIKE 'ab%\__a%'$$, $$flat ~ ANY ('{^a,z$}')$$]) e;

SELECT e, digest(e) FROM unnest(ARRAY['flat', 'repeated']) subject, unnest(ARRAY[
  $$upper(%s)$$, $$upper(%s COLLATE "C")$$, $$upper(%s COLLATE "en-x-icu")$$, $$upper(%s COLLATE "el-x-icu")$$,
  $$upper(%s COLLATE "tr-x-icu")$$, $$%s || '-' || flat$$, $$concat(%s, NULL, padded, id, '!', id > 5, amount, at)$$,
  $$split_part(%s, '/', 3)$$, $$split_part(%s, ',', 1)$$, $$split_part(%s, ',', -2)$$, $$split_part(%s, 'aa', -1)$$,
  $$split_part(%s, 'ab', 2)$$, $$split_part(%s, '', 1)$$, $$split_part(%s, ',', 0)$$, $$split_part(%s, 'é', -2147483648)$$,
  $$trim(%s)$$, $$ltrim(%s, 'ab ')$$, $$rtrim(%s, 'ab ')$$, $$btrim(%s, 'éa')$$, $$btrim(%s, '')$$,
  $$replace(%s, 'aa', 'a')$$, $$replace(%s, 'é', '')$$, $$replace(%s, '', 'x')$$, $$replace(%s, 'b', repeat('x', 300))$$,
  $$position('a' IN %s)$$, $$strpos(%s, 'foo')$$, $$strpos(%s, '')$$, $$starts_with(%s, 'ab')$$, $$%s ^@ ''$$,
  $$left(%s, 3)$$, $$left(%s, -3)$$, $$left(%s, 0)$$, $$left(%s, -2147483648)$$, $$right(%s, 2)$$, $$right(%s, -2)$$,
  $$right(%s, 0)$$, $$right(%s, 2147483647)$$]) f, format(f, subject) e;

SET timezone = 'America/St_Johns';
SELECT e, digest(e) FROM unnest(ARRAY['at', '(at AT TIME ZONE ''UTC'')']) subject, unnest(ARRAY[
  'YYYY-MM', 'IYYY-"W"IW Dy', 'FMMonth DDth, YYYY', 'YYYY-MM-DD HH24:00', 'a.m.', 'HH12:MI', 'SSSS', 'DD OF', 'tz', '']) f,
  format('to_char(%s, %L)', subject, f) e;

-- Seconds are filled in. In these hours the clocks went back, and a zone changed only its name.
SELECT e, digest(e) FROM unnest(ARRAY[
  '(at + id * interval ''1.234567 s'')', '(timestamptz ''2006-10-28 22:00+00'' + id * interval ''17.0101 s'')']) subject,
  unnest(ARRAY['YYYY-MM-DD"T"HH24:MI:SS.USOF', 'FMMonth FMHH12:MI:SS am TZ', '"1234é" MS FF1 FF4 SS', 'HH24:MI TZH:TZM', 'Dy TZ',
  'FMSS', 'SSth', 'FF2TH MI', '"us"']) f, format('to_char(%s, %L)', subject, f) e;
SET timezone = 'America/New_York';
SELECT digest($$to_char(timestamptz '1945-08-13 00:00+00' + id * interval '3 min', 'DD TZ')$$);

SELECT e, digest(e) FROM unnest(ARRAY[
  'number::text', 'id::varchar', 'amount::text', 'round(amount, 18)::text', '(amount / 1e9)::numeric(12, 11)::text', 'key::text', 'at::text',
  'number::text::int8', 'number::text::int4', 'id::text::int2', 'amount::text::numeric', 'amount::text::float8',
  '(''-'' || id / 9)::float8', 'number::text::float8', 'amount::text::int', '(id || ''.'')::numeric', '('' '' || id)::int',
  '(''0'' || id || ''.50'')::numeric', 'amount::text::numeric(6, 1)', 'key::text::uuid', 'flat::int',
  'ARRAY[id, number]::text::int8[]', 'CASE WHEN flat ~ ''^[0-9]+$'' THEN flat::int END']) e;

-- Where a pattern matches, and what its group captures.
SELECT pattern, digest(format('substring(flat FROM %L)', pattern)),
  digest(format($$regexp_replace(flat COLLATE "en-x-icu", %L, '<\&\\\1>', 'gi')$$, pattern)),
  digest(format($$regexp_replace(flat, %L, '')$$, pattern))
FROM unnest(ARRAY[
  '://([^/]+)', '^https?://(?:www\.)?([^/]+)/.*$', '\?.*$', '[^/]+$', '\d+', 'a*', '', '()', 'a*(ab)b*', 'a?(ab|b|)a*b',
  '(?:a|aab)(a*b*)', '(a|aa|aab)(?:ab|b)?', '\m(\w)', '(.)\M', '^(.)', '[]()[:space:]|]+(.)', '\((a)|b', '(a)|b', '(ab)+', '(a)(b)',
  '(?:(a)b)', '(a+?)b*', 'a{1,2}?(.*)', '(?i)(A.)', '(.)(?=b)', '(.*)\.(?:org|5)', '.*(a.*)b', 'é(.)|日', '[\\[:alpha:](](b)']) pattern;
SELECT e, digest(e) FROM unnest(ARRAY[
  $$regexp_replace(repeated, '(a)b', '\2\x\')$$, $$regexp_replace(flat, 'b', 'x\')$$, $$regexp_replace(flat, '^b', '-', 'gn')$$,
  $$regexp_replace(flat, 'b', '-', 'z')$$, $$regexp_replace(flat, '.', repeat('\&', 500), 'g')$$,
  $$regexp_replace(repeat('é-', 1100) || flat, '\m(a)', '<\1>', 'g')$$, $$substring('éé' || flat FROM '\B(a+)')$$,
  $$substring(repeat(flat, 40) FROM '(b.)a')$$, $$substring(flat SIMILAR '%#"a+#"b%' ESCAPE '#')$$]) e;
