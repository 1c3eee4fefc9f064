-- Word sets and indexes of every kind, also at the ends of the 64-bit range and around them.
CREATE FUNCTION words_check(first bigint, span bigint) RETURNS bool STRICT LANGUAGE c AS '$libdir/columnar_unit';
SELECT count(*) FILTER (WHERE words_check(first, span)) AS agreed, count(*)
FROM unnest(ARRAY[0, -100, -9223372036854775808, 9223372036854775807 - 20000]::bigint[]) first,
  unnest(ARRAY[0, 31, 63, 64, 254, 255, 256, 1000, 20000, 60000, 1e9, -1]::bigint[]) span;
DROP FUNCTION words_check;
