-- A full mark page splits whatever form its bitmap of dead rows was stored in. Each table has dead
-- rows that take about as many bytes as runs as they do as an array.
CREATE TABLE shapes (name text, run int4range, others int[]);
INSERT INTO shapes VALUES
    ('t1', '[10,12]', '{1,5,20,21,22}'), ('t2', '[10,12]', '{1,20,21}'), ('t3', '[30,33]', '{2,4}'),
    ('t4', '[30,33]', '{2,4,6}'), ('t5', '[30,32]', '{2}'), ('t6', '[30,32]', '{2,4}'),
    ('t7', '[40,44]', '{1,3,5,7,8}');
SELECT format(step, name, lower(run), upper(run), others)
FROM shapes, unnest(ARRAY[
    'CREATE TABLE %I AS SELECT generate_series(0, 4999) AS n',
    'DELETE FROM %I WHERE n >= %s AND n < %s',
    'DELETE FROM %I WHERE n = ANY (%4$L)',
    'VACUUM %I',
    'DELETE FROM %I WHERE n > 60 AND n %% 2 = 1',
    'SELECT count(*), sum(n) FROM %I'
]) WITH ORDINALITY AS steps (step, place)
ORDER BY name, place \gexec
