-- A full mark page splits whatever form its bitmap of dead rows was stored in. The tables' dead
-- rows take fewer, as many or more bytes as runs than they do as an array.
SELECT format(step, 't' || runs || '_' || singles, runs * 10, singles * 2)
FROM generate_series(1, 5) runs, generate_series(0, 5) singles, unnest(ARRAY[
    'CREATE TABLE %I AS SELECT generate_series(0, 2999) AS n',
    'VACUUM FULL %I',
    'DELETE FROM %I WHERE n >= 20 AND n < 20 + %s AND n %% 10 < 3',
    'DELETE FROM %I WHERE n < %3$s AND n %% 2 = 0',
    'VACUUM %I',
    'DELETE FROM %I WHERE n > 60 AND n %% 2 = 1',
    'SELECT count(*), sum(n) FROM %I'
]) WITH ORDINALITY AS steps (step, place)
ORDER BY runs, singles, place \gexec
SELECT array_agg(n ORDER BY n) FROM t2_2 WHERE n < 70;
