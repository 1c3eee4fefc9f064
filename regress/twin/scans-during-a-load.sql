-- Scans that try every TID run while a load has reserved more row numbers than it has used.
CREATE TABLE loaded (id int, seen text);
CREATE FUNCTION look() RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT count(*) FROM loaded TABLESAMPLE bernoulli (100)) || ' ' ||
        (SELECT sum(id) FROM loaded TABLESAMPLE system (100)) || ' ' ||
        (SELECT count(*) FROM loaded WHERE ctid = ANY (ARRAY(
            SELECT format('(%s,%s)', block, item)::tid
            FROM generate_series(0, 30) block, generate_series(1, 291) item)));
END $$;
INSERT INTO loaded SELECT i, CASE WHEN i IN (260, 700, 1500) THEN look() END
FROM generate_series(1, 1500) i;
SELECT * FROM loaded WHERE seen IS NOT NULL ORDER BY id;

-- So does a bitmap that has become lossy.
CREATE TABLE indexed (id int, seen bigint);
CREATE INDEX ON indexed (id);
CREATE FUNCTION total() RETURNS bigint LANGUAGE plpgsql
    SET work_mem = '64kB' SET enable_seqscan = off SET enable_indexscan = off
    SET enable_indexonlyscan = off
    AS $$ BEGIN RETURN (SELECT sum(id) FROM indexed WHERE id < 0); END $$;
INSERT INTO indexed SELECT -i, CASE WHEN i = 400100 THEN total() END
FROM generate_series(1, 400100) i;
SELECT seen FROM indexed WHERE seen IS NOT NULL;
