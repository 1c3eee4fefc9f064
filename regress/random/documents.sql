-- The tables and the grammar of queries on jsonb and arrays. generator.sql explains the notation.

-- The notation has taken the characters of these operators.
CREATE OPERATOR %> (FUNCTION = jsonb_contains, LEFTARG = jsonb, RIGHTARG = jsonb);
CREATE OPERATOR %> (FUNCTION = arraycontains, LEFTARG = anyarray, RIGHTARG = anyarray);
CREATE OPERATOR ~> (FUNCTION = jsonb_extract_path, LEFTARG = jsonb, RIGHTARG = text[]);
CREATE OPERATOR ~>> (FUNCTION = jsonb_extract_path_text, LEFTARG = jsonb, RIGHTARG = text[]);

-- Zone 0 is tame, 1 lacks keys and has nulls, 2 has other kinds at the same paths, and 3 anything.
CREATE FUNCTION member(zone int, tame jsonb, other jsonb) RETURNS jsonb LANGUAGE sql RETURN CASE
    WHEN zone = 2 THEN other
    WHEN zone = 1 AND upto(6) = 0 THEN 'null'
    WHEN zone = 3 AND upto(6) = 0 THEN
        '[null, "a", "7", "", 7, 7.0, 3000000000, 1e30, true, [], ["a", 7], {}, {"s": "a", "n": 1.50}]'::jsonb
        -> upto(13)
    ELSE tame END;

CREATE TABLE document_source USING heap AS
SELECT id, zone, upto(21) - 10 AS small, pick('{s,n,o,l,none,NULL}') AS key,
    CASE WHEN zone = 3 AND upto(12) = 0 THEN pick('{NULL,"\"s\"",7,"[\"s\", {\"n\": 7}]","{}"}')::jsonb
    ELSE jsonb_build_object(
        's', member(zone, to_jsonb(pick('{a,b,A,é,"","7"}')), to_jsonb(upto(9))),
        'n', member(zone, to_jsonb(id / 100 + upto(9)), to_jsonb(round(upto(40) / 4.0, upto(3)))),
        'p', member(zone, to_jsonb(upto(900) * 0.01), to_jsonb(upto(50)::text)),
        'b', member(zone, to_jsonb(upto(2) = 0), to_jsonb(pick('{true,f}'))),
        '', member(zone, to_jsonb(phrase(20)), 'false'),
        'l', member(zone, to_jsonb(ARRAY(SELECT upto(9) FROM generate_series(1, id % 3))), '["a", null]'),
        'o', member(zone, jsonb_build_object('s', pick('{a,b}'), '0', upto(3), 'o', jsonb_build_object('n', upto(9))),
                    jsonb_build_object('s', upto(2) = 0, 'o', upto(9))),
        'k' || upto(CASE zone WHEN 0 THEN 1 ELSE 500 END), 1)
        - CASE WHEN zone % 2 = 1 THEN pick('{s,n,p,b,o,l,none,none}') ELSE 'none' END END AS j,
    vary(zone, ARRAY(SELECT pick('{a,b,é,"",special}') FROM generate_series(1, id % 4)),
        '{"{NULL}","{a,NULL}","{{a,b},{b,c}}","[0:1]={b,a}"}') AS tags,
    vary(zone, ARRAY[upto(9), id % 3], '{"{}","{NULL,7}"}') AS numbers
FROM generate_series(0, 5199) AS id, div(id, 1300) AS quarter, int4(quarter) AS zone;

-- Toasted documents have no fields.
UPDATE document_source SET j = j || jsonb_build_object('long', repeat('ab', 6000)) WHERE id IN (2500, 5001);

-- Each zone is a stripe, with fields of its own.
CALL on_both($$
    CREATE TABLE documents# (LIKE document_source);
    INSERT INTO documents# SELECT * FROM document_source WHERE zone = 0;
    INSERT INTO documents# SELECT * FROM document_source WHERE zone = 1 ORDER BY id;
    INSERT INTO documents# SELECT * FROM document_source WHERE zone = 2;
    INSERT INTO documents# SELECT * FROM document_source WHERE zone = 3 ORDER BY id;
    DELETE FROM documents# WHERE id % 11 = 0;
    UPDATE documents# SET small = 1 WHERE id % 97 = 0;
    ANALYZE documents#;
$$);
DO $$ BEGIN
    ASSERT (SELECT 'fields' = ANY (encodings) FROM columnar.column_stats('documents_columnar')
            WHERE column_name = 'j');
END $$;

INSERT INTO kinds VALUES
('document_expression', 1, 'memory', NULL, '{ColumnarScan}'),
('document_query', 1, 'any_plan', NULL, '{ColumnarAgg,ColumnarExpand,ColumnarHashJoin}');

-- These raise no error.
INSERT INTO grammar VALUES
('name', $$'s' | 's' | 'n' | 'n' | 'p' | 'b' | '' | 'l' | 'o' | 'k0' | 'k7' | 'none' | (SELECT 's') | @.key$$, NULL),
('steps', $$'{o,s}' | '{o,o}' | '{o,o,n}' | '{o,0}' | '{l,-1}' | '{n}' | '{s,s}' | '{}' | '{o,NULL}'$$, NULL),
('json', $$(@.j -> <name>) | (@.j -> <name>) | (@.j -> <name>) | (@.j ~> <steps>) | (@.j -> 'o' -> <name>)
    @.j[<name>] | @.j['o']['o'] | (@.j -> <name> -> <position>) | (@.j -> 'l' -> -1) | @.j$$,
 $$<json> | <json> | coalesce(<json>, <json>) | CASE WHEN <json_test> THEN <json> END$$),
('json_text', $$(@.j ->> <name>) | (@.j ->> <name>) | (@.j ~>> <steps>) | (@.j -> 'o' ->> <name>)
    (@.j -> <name> ->> 0) | jsonb_typeof(<json>) | @.tags[<position>]$$, NULL),
('json_scalar', $$'"a"' | '"7"' | '""' | '7' | '7.00' | '2.5' | '20' | 'true' | 'null' | '[]'$$, NULL),
('json_pattern', $$'{"s": "a"}' | '{"n": 7}' | '{"n": 7.0, "b": true}' | '{"s": null}' | '{"l": [3]}' | '{}'
    '{"o": {"s": "a", "o": {}}}' | '{"o": {"o": {"n": 3}}, "s": "b"}' | <json_scalar>
    (SELECT '{"s": "b"}'::jsonb)$$, NULL),
('json_test', $$(<json> <op> <json_scalar>) | (<json> %> <json_pattern>::jsonb) | (@.j %> <json_pattern>::jsonb)
    (@.j %> <json_pattern>::jsonb) | (<json> IS <not> NULL) | (<json_text> IS <not> NULL) | (<json> ? <name>)
    (<json> ?& '{s,o}') | (<json> ?| '{a,k7}') | (<json> <not> IN (<json_scalar>, <json_scalar>))
    (<json> <not> IN ('3', '7', '25')) | (<json> IN ('"a"', '"é"')) | (<json_text> <op> '7')
    (<json_text> <not> IN ('a', 'true', 'number')) | (<json_text> LIKE '<pattern>')
    (<json_text> = ANY (@.tags)) | (@.small <> ALL (@.numbers)) | (@.tags && '{a,NULL}')
    (@.tags %> '{a,b}'::text[]) | (@.numbers %> ARRAY[7]) | (@.zone <op> 1)$$,
 $$<json_test> | (NOT <json_test>) | (<json_test> OR <json_test>) | (<json_test> AND <json_test>)
    (<json_test> IS <not> TRUE)$$),
('json_value', '<json>::text | <json_text> | <json_text> | <json_test>', NULL),
('json_array', $$CASE WHEN jsonb_typeof(@.j -> 'l') = 'array' THEN @.j -> 'l' END$$, NULL),
('members', $$unnest(@.tags) | jsonb_array_elements_text(<json_array>)
    jsonb_object_keys(CASE WHEN jsonb_typeof(@.j -> 'o') = 'object' THEN @.j -> 'o' END)$$, NULL),
('member_test', $$true | true | m.v <op> 'b' | m.n > 1 | m.v = <json_text> | <json_test> | m.v IS NULL$$, NULL),
('document_side', 'JOIN | LEFT JOIN', NULL),
('document_pairs', $$documents# f <side> JOIN documents# g ON f.id = g.id + 700 AND <json_test: f g>
    documents# f JOIN documents# g ON f.small = g.small AND g.id % 400 = 1
    documents# f <side> JOIN documents# g ON f.j ->> '' = g.j ->> '' AND f.id / 9 = g.id / 9
    documents# f LEFT JOIN documents# g ON f.id = g.id * 2 JOIN labels# l ON f.id = l.id$$, NULL);

-- Casts fail for some rows.
INSERT INTO grammar VALUES
('json_type', 'int2 | int4 | int4 | int8 | numeric | numeric | float8 | bool', NULL),
('json_cast', $$<json>::<json_type> | <json_text>::<json_type> | (@.j -> 'n')::<json_type>
    (@.j ->> 'n')::<json_type> | (@.j ->> 'p')::<json_type> | (@.j ->> 'b')::bool$$, NULL),
('document_expression', $$SELECT f.id, <json_value>, <json_value> FROM documents# f
    SELECT f.id, <json_cast> FROM documents# f WHERE f.zone = <position> % 4
    SELECT f.id, <json_cast> FROM documents# f WHERE f.zone = 0
    SELECT f.id, f.j FROM documents# f WHERE <json_test>$$, NULL),
('document_query', $$SELECT <json_value>, count(*), max(<json_text>) FROM documents# f WHERE <json_test> GROUP BY 1
    SELECT f.id FROM documents# f WHERE f.zone < 3 AND (f.j ->> 'n')::numeric <op> 12 AND <json_test>
    SELECT f.id, <json_value> FROM documents# f ORDER BY <json_text> <direction>, 1 LIMIT 20
    SELECT f.id, g.id, <json_value: f g>, <json_value: g> FROM <document_pairs>
    SELECT <json_value: f g>, count(<json: g>), min(<json_text: f g>) FROM <document_pairs> GROUP BY 1
    SELECT f.id, m.*, <json_value> FROM documents# f <document_side> <members> WITH ORDINALITY m(v, n)
        ON <member_test> WHERE <member_test>
    SELECT m.v, count(*), count(m.n), max(<json_text>) FROM documents# f
        <document_side> <members> WITH ORDINALITY m(v, n) ON <member_test> GROUP BY 1
    SELECT <members>, count(*) FROM documents# f WHERE <json_test> GROUP BY 1
    SELECT s.key, (SELECT max(f.j ->> s.key) FROM documents# f WHERE <json_test>)
        FROM document_source s WHERE s.id < 6$$, NULL);
