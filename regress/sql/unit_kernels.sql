-- The expression kernels and their portable twins, against plain definitions.
CREATE FUNCTION pg_temp.kernels_agree(trials int, avx2 bool) RETURNS bool
    AS '$libdir/columnar_unit', 'unit_kernels' LANGUAGE c;
SELECT avx2, pg_temp.kernels_agree(400, avx2) FROM unnest(ARRAY[true, false]) AS avx2;
