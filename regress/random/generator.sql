-- Turns a grammar into random text. A rule lists choices, separated by " | " or a line break; a
-- line that is indented by eight spaces continues the choice before it. Within a choice:
--
--   <name>        one of that rule's choices, with the same table aliases in scope
--   <name: a b>   the same, with the aliases a and b in scope
--   @             one alias in scope, the same throughout the choice
--   @1, @2        the first and the last alias in scope
--   @new          an alias that is used nowhere else
--   #             the suffix that names a twin, as in facts#
--
-- Repeat a choice to make it likelier. Branches may recurse, and leaves end the recursion.
CREATE TABLE grammar (name text PRIMARY KEY, leaves text NOT NULL, branches text) USING heap;
CREATE SEQUENCE aliases;

CREATE FUNCTION upto(n int) RETURNS int LANGUAGE sql RETURN floor(random() * n);
CREATE FUNCTION pick(choices text[]) RETURNS text LANGUAGE sql
    RETURN choices[1 + upto(cardinality(choices))];

CREATE FUNCTION choices(rule text) RETURNS text[] LANGUAGE sql
    RETURN regexp_split_to_array(regexp_replace(rule, '\n {8,}', ' ', 'g'), ' \| |\n *');

CREATE FUNCTION expand(symbol text, depth int, scope text[]) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    rule grammar;
    result text;
    part text[];
BEGIN
    SELECT * INTO rule FROM grammar WHERE name = symbol;
    IF NOT FOUND THEN
        RAISE 'the grammar has no rule "%"', symbol;
    ELSIF rule.branches IS NOT NULL AND upto(depth + 2) > 0 AND depth > 0 THEN
        result := pick(choices(rule.branches));
        depth := depth - 1;
    ELSE
        result := pick(choices(rule.leaves));
    END IF;
    result := replace(result, '@new', 't' || nextval('aliases') % 1000);
    result := replace(replace(result, '@1', scope[1]), '@2', scope[cardinality(scope)]);
    result := replace(result, '@', pick(scope));
    LOOP
        part := regexp_match(result, '(<([a-z_]+)(?:: ([a-z0-9 ]+))?>)');
        EXIT WHEN part IS NULL;
        result := overlay(result
            PLACING expand(part[2], depth, coalesce(string_to_array(part[3], ' '), scope))
            FROM strpos(result, part[1]) FOR length(part[1]));
    END LOOP;
    RETURN result;
END $$;
