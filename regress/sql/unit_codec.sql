-- Segments in memory. The C functions raise an error at the first wrong value; what they return
-- shows that the intended encoding was chosen.
CREATE SCHEMA unit_codec;
SET search_path = unit_codec;
SET jit = off;
\pset format unaligned

-- compression: 0 is none, 1 lz4, 2 zstd
CREATE FUNCTION round_trip(anyarray, compression int = 2, level int = 3, vector_rows int = 1024)
  RETURNS text STRICT LANGUAGE c AS '$libdir/columnar_unit', 'codec_round_trip';
CREATE FUNCTION segment(anyarray)
  RETURNS bytea STRICT LANGUAGE c AS '$libdir/columnar_unit', 'codec_encode';
CREATE FUNCTION stored_hash(anyelement)
  RETURNS int8 STRICT LANGUAGE c AS '$libdir/columnar_unit', 'codec_hash';
CREATE FUNCTION bounded_as(anyarray, regtype)
  RETURNS bool STRICT LANGUAGE c AS '$libdir/columnar_unit', 'codec_read_as';
CREATE FUNCTION damage(anyarray, times int)
  RETURNS int STRICT LANGUAGE c AS '$libdir/columnar_unit', 'codec_damage';
CREATE FUNCTION zone(anyarray, OUT nulls int, OUT min anyelement, OUT max anyelement,
                     OUT exact bool, OUT sum numeric)
  STRICT LANGUAGE c AS '$libdir/columnar_unit', 'codec_zone';
CREATE FUNCTION hits(anyarray, probes anyarray, chunk_group int = -1, bloom bool = true)
  RETURNS int STRICT LANGUAGE c AS '$libdir/columnar_unit', 'codec_hits';
CREATE FUNCTION access(anyarray, wanted int, OUT form text, OUT lanes text, OUT has_range bool,
                       OUT has_bytes bool, OUT bytes_read int8, OUT fetch_reads int8,
                       OUT pick_reads int8)
  STRICT LANGUAGE c AS '$libdir/columnar_unit', 'codec_access';
CREATE FUNCTION bitpack(seed int)
  RETURNS int STRICT LANGUAGE c AS '$libdir/columnar_unit', 'codec_bitpack';
CREATE FUNCTION stream(seed int)
  RETURNS cstring STRICT LANGUAGE c AS '$libdir/columnar_unit', 'codec_stream';
CREATE FUNCTION scaled_bits(numeric)
  RETURNS int STRICT LANGUAGE c AS '$libdir/columnar_unit', 'codec_scaled';

-- A number below n that looks random, and is the same on every server.
CREATE FUNCTION r(seed int8, n int8) RETURNS int8 IMMUTABLE LANGUAGE sql
  RETURN (hashint8extended(seed, n) & 9223372036854775807) % n;
CREATE FUNCTION words(seed int8, n int8) RETURNS text IMMUTABLE LANGUAGE sql
  RETURN (SELECT string_agg(('{amber,bridge,candle,of,the,harbour,über,lantern,meadow,north,
            orchard,pebble,quiet,river,saddle,timber}'::text[])[1 + r(seed * 1000 + w, 16)], ' ')
          FROM generate_series(1, n) w);

-- Columns as expressions of the row number i.
CREATE TABLE columns (name text, expression text, number serial);
INSERT INTO columns VALUES
  ('constant', '42'),
  ('all null', 'NULL::int'),
  ('bool', 'r(i, 2) = 0'),
  ('char', '(r(i, 256) - 128)::int::"char"'),
  ('int2', '(r(i, 65536) - 32768)::int2'),
  ('int4', 'hashint4(i)'),
  ('int8', 'hashint8extended(i, 0)'),
  ('oid', 'hashint4(i)::oid'),
  ('int8 extremes', '(''{-9223372036854775808,9223372036854775807,0}''::int8[])[1 + r(i, 3)]'),
  ('runs', 'r(i / 50, 1000000)'),
  ('short runs', 'r(i / 3, 256)'),
  ('serial', 'i'),
  ('falling', '-i * 1000 - r(i, 10)'),
  ('skewed', 'CASE WHEN r(i, 30) = 0 THEN r(i, 1000000000) ELSE r(i, 100) END'),
  ('mostly zero', 'CASE WHEN r(i, 8) = 0 THEN r(i, 1000) ELSE 0 END'),
  ('sparse integers', 'hashint8extended(r(i, 600), 0)'),
  ('seconds', 'timestamp ''2020-01-01'' + r(i, 1000000) * interval ''1 s'''),
  ('seconds and infinity', $$CASE WHEN r(i, 100) = 0 THEN '-infinity'
                             ELSE timestamp '2020-01-01' + r(i, 1000000) * interval '1 s' END$$),
  ('decimal float8', '(r(i, 1000000) - 5000)::float8 / 100'),
  ('decimal float4', '(r(i, 100000)::float8 / 10)::float4'),
  ('computed floats', 'r(i, 100000)::float8 * 0.01::float8'),
  ('float exceptions', $$coalesce(('{NaN,-0,Infinity,-Infinity,1e300,5e-324}'::float8[])[r(i, 200)],
                                  r(i, 1000000)::float8 / 1000)$$),
  ('irrational floats', 'sqrt(r(i, 1000000000)::float8)'),
  ('sparse floats', 'sqrt(r(i, 40)::float8)'),
  ('numeric', '((r(i, 10000000) - 500) * 0.01)::numeric(15, 2)'),
  ('sparse numeric', '(r(r(i, 20), 1000000000) * 0.01)::numeric(15, 2)'),
  ('scale by vector', 'round(r(i, 1000000) * 0.001, i / 1024)'),
  ('mixed scales', 'round(r(i, 3000) * 0.001, r(i, 30)::int % 5)'),
  ('numeric specials', $$coalesce(('{NaN,Infinity,-Infinity}'::numeric[])[r(i, 50)], i * 0.5)$$),
  ('wide numeric', '(hashint8extended(i, 0) * 123456.789)::numeric(38, 10)'),
  ('huge numeric', 'round(hashint8extended(i, 0) * 1e60, r(i, 100)::int)'),
  ('constant text', '''same''::text'),
  ('short codes', '(''{AIR,"",RAIL,"REGULAR AIR"}''::text[])[1 + r(i, 4)]'),
  ('padded', 'rpad(chr(30 + r(i, 5)::int), 1 + r(i, 3)::int)::bpchar'),
  ('many entries', 'words(r(i, 1500), 8)'),
  ('scattered entries', '''item-'' || r(i, 1500) * 7919'),
  ('clustered entries', '''item-'' || i / 3 * 7919'),
  ('sentences', 'words(i, 1 + r(i, 12))'),
  ('long sentences', 'words(i, 10 + r(i, 40))'),
  ('rare letters', 'words(i, 5) || CASE WHEN r(i, 9) = 0 THEN chr(1 + r(i, 2000)::int) ELSE '''' END'),
  ('urls', '''https://example.org/'' || r(i, 50) || ''/item?id='' || r(i, 100000000)'),
  ('long prefix', 'repeat(''x'', 63) || chr(31) || md5(i::text)'),
  ('random bytes', 'substr(sha512(int4send(i)), 1, r(i, 65)::int) || int4send(hashint4(i))'),
  ('uuid', 'md5(i::text)::uuid'),
  ('repeated uuid', 'md5(r(i, 100)::text)::uuid'),
  ('name', 'words(i, 4)::name'),
  ('interval', 'make_interval(r(i, 12)::int, secs => r(i, 100000))'),
  ('tid', 'format(''(%s,%s)'', hashint4(i)::oid, r(i, 60000))::tid'),
  ('cstring', 'textout(words(i, 1 + r(i, 9)))'),
  ('jsonb', 'jsonb_build_object(''id'', i, ''tags'', words(i, 3))'),
  ('jsonb of all kinds', $$CASE r(i, 20) WHEN 0 THEN to_jsonb(i) WHEN 1 THEN '[1.0]' ELSE
     jsonb_build_object('', i % 2 = 0, 'n', round(i * 0.001, i % 4), 'price', i * 0.25, 'k' || i, 1.0,
       'wide', i * 1e25, 'mixed', ('["x", 1, null, {"a": 2.50}, true, "", "y"]'::jsonb) -> (i % 8),
       'o', jsonb_build_object('s', words(i % 9, 1), 'o', jsonb_build_object('z', -i), 'a', ARRAY[i]))
     END$$),
  ('jsonb with many keys', $$(SELECT jsonb_object_agg('k' || k, CASE k % 3 WHEN 0 THEN to_jsonb(i)
     ELSE to_jsonb(repeat('x', i % 4)) END) FROM generate_series(i % 5, 70) k)$$),
  ('double-aligned varlena', 'path(polygon(box(point(i, 0), point(0, r(i, 1000)))))'),
  ('plain varlena', 'format(''a%s & b'', i)::tsquery');

-- Evaluates `call`, in which vals is the array of a column's first `size` rows.
CREATE FUNCTION try(column_name text, call text, size int = 5000, keep text = 'true')
RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  result text;
BEGIN
  EXECUTE format('SELECT (%s)::text FROM (SELECT ARRAY(SELECT CASE WHEN %s THEN %s END
                  FROM generate_series(0, %s) i) OFFSET 0) s(vals)', call, keep,
                 (SELECT expression FROM columns WHERE name = column_name), size - 1)
    INTO result;
  RETURN result;
END $$;

-- Kernels against their portable twins, and nested streams.
SELECT bitpack(1);
SELECT DISTINCT stream(seed)::text COLLATE "C" FROM generate_series(1, 3000) seed ORDER BY 1;

-- Numerics of every length and scale come back byte for byte, and only those too long are refused.
SELECT bits, count(*), bool_and(bits = CASE WHEN digits <= 18 THEN 64
                                            WHEN digits <= 38 THEN 128 ELSE 0 END) AS expected
FROM generate_series(0, 40) length, generate_series(0, 40) scale, unnest('{"",-}'::text[]) sign,
     unnest(ARRAY[repeat('9', 40), rpad('1', 40, '0'), repeat('70001234', 5)]) pattern,
     LATERAL (SELECT scaled_bits(format('%s0%se-%s', sign, left(pattern, length), scale)::numeric),
                     greatest(length, scale)) s(bits, digits)
GROUP BY 1 ORDER BY 1;
SELECT scaled_bits('NaN'), scaled_bits('Infinity'), scaled_bits('-Infinity');

-- Each encoding is chosen for the data that it suits.
SELECT name, try(name, 'round_trip(vals)') AS encodings FROM columns ORDER BY number;

-- Every column again: with NULLs, in odd shapes, and compressed wherever that saves anything.
SELECT count(try(name, 'round_trip(vals)', 2100, 'r(i, 5) > 0')) AS some_nulls,
       count(try(name, 'round_trip(vals, 1)', 3073, 'i / 1024 <> 1 AND r(i, 40) = 0')) AS most_nulls,
       count(try(name, 'round_trip(vals, 0, vector_rows => 77)', 1000)) AS short_vectors,
       count(try(name, 'round_trip(vals, vector_rows => 1)', 9)) AS one_row_vectors,
       count(try(name, 'round_trip(vals)', 1)) AS one_row,
       count(try(name, 'round_trip(vals, 2, 4)', 1100, 'i % 9 > 0')) AS compressed
FROM columns;

-- Compression is used where it pays, and more readily above zstd's default level.
INSERT INTO columns VALUES
  ('periodic', 'r(i % 100, 1000) + i / 1024 * 1000'),
  ('repetitive', 'repeat(md5(i::text), 12)'),
  ('documents', 'repeat(md5(i::text) || words(i, 5), 1 + r(i, 400)::int)');
SELECT name, try(name, 'round_trip(vals, 0)', size) AS none,
       try(name, 'round_trip(vals, 1)', size) AS lz4, try(name, 'round_trip(vals, 2)', size) AS zstd,
       try(name, 'round_trip(vals, 2, 5)', size) AS zstd_5
FROM (VALUES ('int8', 1024), ('periodic', 1024), ('repetitive', 1100), ('documents', 60))
     s(name, size);
SELECT round_trip(ARRAY['a', repeat('long value ', 110000), NULL, '', repeat('b', 131073)], c)
FROM generate_series(0, 2) c;

-- Bits for each value.
SELECT name, try(name, 'round(length(segment(vals)) * 8.0 / 16384)', 16384) AS bits
FROM unnest('{serial,runs,skewed,seconds,seconds and infinity,decimal float8,float exceptions,
              numeric,sparse integers,short codes,clustered entries}'::text[]) name;
SELECT try('sentences', $$length(segment(vals)) < length(array_to_string(vals, '')) / 3$$);

-- What the executor gets, and how many reads a fetch takes, and a pick unless it declines.
SELECT name, try(name, '(SELECT (form, lanes, has_range, has_bytes, fetch_reads, pick_reads)
                         FROM access(vals, 1024))') AS access
FROM unnest('{constant,int2,serial,skewed,sparse integers,numeric,scale by vector,mixed scales,
              wide numeric,constant text,short codes,many entries,scattered entries,clustered entries,
              sentences}'::text[]) name;

-- A few rows do not pay for a whole dictionary or a whole vector of long strings.
SELECT name, try(name, '(access(vals, 2)).bytes_read < (access(vals, 1024)).bytes_read / 2')
FROM unnest('{many entries,long sentences}'::text[]) name;

-- Zone maps are exact only if no equal value is stored differently.
SELECT * FROM zone('{9223372036854775807,NULL,9223372036854775807,-5}'::int8[]);
SELECT * FROM zone('{NULL}'::int[]);
SELECT * FROM zone('{1,4294967295}'::oid[]);
SELECT * FROM zone('{1.5,NaN,-Infinity}'::float8[]);
SELECT * FROM zone('{0,-0,1}'::float4[]);
SELECT * FROM zone('{1.50,-0.25,NULL}'::numeric[]);
SELECT * FROM zone('{1.5,1.50,0}'::numeric[]);
SELECT * FROM zone(array_fill(1.5, '{4096}') || 1.50);
SELECT * FROM zone('{1,NaN}'::numeric[]);
SELECT * FROM zone('{9e37,9e37}'::numeric[]);
SELECT * FROM zone(ARRAY[0, repeat('7', 200)::numeric]);
SELECT * FROM zone('{"a ","b "}'::bpchar[]);
SELECT * FROM zone('{a,"a ",b}'::bpchar[]);
SELECT * FROM zone(ARRAY[repeat('a', 100), repeat('b', 100)]);
SELECT * FROM zone(ARRAY[decode(repeat('ff', 100), 'hex')]);
SELECT * FROM zone(ARRAY[point(1, 2)]);

-- Dictionaries and bloom filters rule values out, but never one that is equal in another form.
SELECT try('short codes', $$hits(vals, '{AIR,SHIP,air}', bloom => false)$$) AS dictionary,
       try('serial', 'hits(vals, ARRAY(SELECT generate_series(4096, 4999)), 0) < 20') AS other_group,
       try('urls', 'hits(vals, ARRAY(SELECT generate_series(1, 1000)::text)) < 20') AS absent,
       try('serial', 'hits(vals, ''{-1}'', bloom => false)') AS no_filter;
SELECT hits('{0,NaN}', ARRAY['-0', -'NaN'::float8], 0) AS floats,
       hits('{1.50,0.0,100}', '{1.5,0,100.000}'::numeric[], 0) AS numerics,
       hits('{"a  "}', '{a,"a "}'::bpchar[], 0) AS padded;

-- Stored bloom filters depend on these never changing.
SELECT to_hex(unnest(ARRAY[stored_hash(-7), stored_hash(4294967295::oid), stored_hash(-1.5::float4),
  stored_hash('NaN'::float8), stored_hash(-12345.678), stored_hash('Infinity'::numeric),
  stored_hash('abc'::text), stored_hash('a longer string than sixteen'::text)])) AS hash;

-- After a type change without a rewrite, values still read right and foreign bounds are ignored.
SELECT name, type, try(name, format('bounded_as(vals, %L)', type))
FROM (VALUES ('int4', 'oid'), ('int4', 'date'), ('decimal float8', 'int8'), ('sentences', 'bpchar'),
             ('short codes', 'varchar'), ('padded', 'text'), ('sentences', 'tsquery'),
             ('numeric', 'bytea'), ('sparse numeric', 'bytea'), ('wide numeric', 'bytea'),
             ('mixed scales', 'tsquery')) s(name, type);

-- Damage is reported or harmless.
SELECT bool_and(try(name, 'damage(vals, 40) > 0', 1100, 'r(i, 9) > 0')::bool)
FROM columns WHERE name <> 'documents';

SET client_min_messages = warning;
DROP SCHEMA unit_codec CASCADE;
