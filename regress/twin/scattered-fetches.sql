-- Rows that are fetched far apart are decoded value by value, a few columns at a time. The first
-- fetch from a stripe takes another path than the later ones.
CREATE TABLE wide (id int PRIMARY KEY, gone text, large text);
ALTER TABLE wide ALTER large SET STORAGE EXTERNAL;
DO $$ BEGIN
  FOR n IN 1..2 LOOP
    EXECUTE replace('ALTER TABLE wide ADD small# int2, ADD big# int8, ADD skewed# int, ADD price# numeric(12, 2),
      ADD ratio# float4, ADD code# text, ADD entry# text, ADD phrase# text, ADD raw# bytea, ADD doc# jsonb,
      ADD key# uuid, ADD nothing# int', '#', n::text);
  END LOOP;
END $$;
INSERT INTO wide
SELECT i, 'gone', CASE WHEN i % 97 < 2 THEN repeat(md5(i::text), 90) WHEN i % 3 = 0 THEN 'small' END, a.*, b.*
FROM generate_series(1, 2600) i
  CROSS JOIN LATERAL (SELECT hashint4(i) % 30000, hashint8extended(i, 0), CASE WHEN i % 29 = 0 THEN hashint4(i) ELSE i % 7 END,
    hashint4(i) * 0.01, hashint4(i % 9) / 7::float4, (ARRAY['AIR', '', 'RAIL'])[1 + i % 3], md5((i % 600)::text),
    repeat('harbour lantern ', i % 10) || i, substr(sha512(int4send(i)), 1, i % 64),
    jsonb_build_object('n', i, 's', i % 5 || 'x'), md5(i::text)::uuid, NULL::int) a(c1, c2, c3, c4, c5, c6, c7, c8, c9, c10, c11, c12)
  LEFT JOIN LATERAL (SELECT a.*) b ON hashint4(i) % 4 <> 0;
ALTER TABLE wide DROP gone, ADD added text DEFAULT 'default';
CREATE TEMP TABLE own (LIKE wide INCLUDING ALL);
INSERT INTO own TABLE wide;
CREATE VIEW keys AS SELECT n, 1 + n * 1067 % 2600 AS id FROM generate_series(0, 199) n;

-- runs: any plan
SET enable_seqscan = off;
SET enable_bitmapscan = off;
SELECT n, (SELECT md5(w::text) FROM wide w WHERE w.id = k.id), (SELECT md5(o::text) FROM own o WHERE o.id = k.id)
FROM keys k ORDER BY n;

-- An update by key fetches the values that it keeps.
ALTER TABLE wide ALTER code1 TYPE varchar, ALTER phrase1 SET STORAGE PLAIN;
DO $$ DECLARE wanted int; BEGIN
  FOR wanted IN SELECT id FROM keys LOOP
    UPDATE wide SET small1 = 0 WHERE id = wanted;
  END LOOP;
END $$;
RESET enable_seqscan;

-- runs: ColumnarScan
SELECT count(*), sum(hashtext(w::text)) FROM wide w;
