-- Operators on jsonb and arrays, over documents of every shape.
CREATE TABLE doc (id int, j jsonb, key text);
INSERT INTO doc
SELECT row_number() OVER (), j::jsonb, key FROM unnest(ARRAY[
    NULL, 'null', 'true', '1.50', '"a"', '[]', '{}', '["a", 1, null, ["b"], {"a": 1}]',
    '{"a": null}', '{"a": "x", "b": 2}', '{"a": 1.0, "0": false, "": 7}', '{"a": [1, 2, [3]]}',
    '{"a": {"b": {"c": 1e20}, "0": "é"}, "bb": "y"}', '{"a": {}, "b": -0.000}',
    (SELECT jsonb_object_agg('k' || i, i) || '{"a": 1}' FROM generate_series(1, 200) i)::text,
    (SELECT jsonb_agg(i) FROM generate_series(1, 100) i)::text]) j,
    unnest(ARRAY['a', 'k177', NULL]) key;

SELECT id, j -> 'a', j ->> 'a', j ->> '', j ->> 'k99', j -> key, j ->> key FROM doc ORDER BY id;
SELECT id, j -> 0, j ->> -1, j -> 70, j ->> -101, j -> (id % 5), j -> 'a' -> 2 ->> 0
FROM doc ORDER BY id;
SELECT id, j #> '{a,b}', j #>> '{a,b,c}', j #>> '{a,0}', j #> '{a,-1,0}', j #> '{0}',
       j #> '{a,NULL}', j #>> '{" 1"}', md5(j #>> '{}'), j #> '{}' = j
FROM doc ORDER BY id;
SELECT id, j['a'], j['a'][0], j[-1], j['a']['b']['c'], j[key] FROM doc ORDER BY id;
SELECT id, j ? 'a', j ? key, j ?| '{b,k200,NULL}', j ?& '{a,b,NULL}', j ?& '{}', j ?| '{}'
FROM doc ORDER BY id;
SELECT a.id, array_agg(b.id ORDER BY b.id) FILTER (WHERE a.j @> b.j),
       count(*) FILTER (WHERE a.j <@ b.j)
FROM doc a, doc b WHERE a.key = 'a' AND b.key = 'a' GROUP BY 1 ORDER BY 1;
SELECT id, j @> '{"a": 1}', j @> '1.5', j @> '[1]', j @> '[[]]', j @> '{"a": 1, "": 7.0}',
       j @> '{"a": [[3], 1]}', j @> '{"a": {"b": {}}, "bb": "y"}', j @> '{"a": null}'
FROM doc ORDER BY id;

SELECT id, (j -> 'b')::int2, (j -> 'b')::int8, (j -> 'b')::numeric, (j -> 'b')::float8,
       (j -> '0')::bool, (j -> 'k7')::int
FROM doc ORDER BY id;
SELECT id, j::int, j::float8, j::numeric FROM doc WHERE j = '1.5' ORDER BY id;
SELECT (j -> 'bb')::int FROM doc; -- fails: cannot cast jsonb string to type integer
SELECT (j #> '{a,b,c}')::int8 FROM doc; -- fails: bigint out of range

CREATE TABLE tagged (id int, tag text, tags text[], numbers int8[], ids uuid[], reals float8[]);
INSERT INTO tagged
SELECT row_number() OVER (), tag, tags::text[], translate(tags, 'abc', '123')::int8[],
       CASE WHEN tag = 'a' THEN ARRAY[md5(tags)::uuid] END, '{-0}'
FROM unnest(ARRAY[NULL, '{}', '{a}', '{NULL}', '{b,NULL,a}', '{{a,bb},{ccccc,b}}', '[0:1]={b,b}']) tags,
     unnest(ARRAY['a', 'b', NULL]) tag;
INSERT INTO tagged VALUES (100, 'a', array_fill('filler'::text, '{50}') || '{a}');

SELECT id, 'a' = ANY (tags), tag = ANY (tags), tag <> ALL (tags), tag <> ANY (tags),
       2::int8 = ANY (numbers), 2 = ANY (numbers), md5('{a}')::uuid = ANY (ids), 0 = ANY (reals)
FROM tagged ORDER BY id;
SELECT id, tags @> '{a,b}', tags @> '{}', tags @> '{NULL}', tags <@ '{a,b,NULL}', tags && '{b,NULL}',
       tags && '{}', numbers @> '{22}', numbers && '{33333,1}', reals @> '{0}'
FROM tagged ORDER BY id;
SELECT id, tags[1], tags[0], tags[id % 4], numbers[2], ids[1], tags[NULL], tags[1:1]
FROM tagged ORDER BY id;
SELECT count(*) FROM tagged WHERE NOT tag = ANY (tags);
