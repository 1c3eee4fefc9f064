-- Processes build a join's table together, though each has seen other NULLs, scales, dictionaries
-- and toasted values. They spill together, and may come late, stop early or fail.
-- no column indexes: it needs the small stripes
SET columnar.stripe_row_limit = 1000;
CREATE TABLE part (id int, ranked int, sparse bigint, repeated int, amount numeric, price numeric(9, 2),
  kind text, name text, seldom text, note text);
INSERT INTO part SELECT i, i * 20, i * 1000000007::bigint, nullif(i % 50, 7), round(i / 3.0, i / 2000), i / 4.0,
  'kind ' || i / 700, 'name ' || i, CASE WHEN i > 5000 THEN 'late' END,
  CASE WHEN i IN (1500, 1501) THEN repeat(md5(i::text), 2000) WHEN i < 3000 THEN 'short' END
FROM generate_series(1, 6000) i;
CREATE TABLE line (id int, part int);
INSERT INTO line SELECT i, nullif(i * 7 % 7000, 14) FROM generate_series(1, 30000) i WHERE i % 1000 > 20;
ANALYZE part, line;

-- Holds up whoever reads one of some rows, so that other processes get to read others.
CREATE FUNCTION dawdle(id int) RETURNS bool LANGUAGE plpgsql STABLE PARALLEL SAFE COST 1 AS $$
BEGIN
  PERFORM pg_sleep(0.01);
  RETURN true;
END $$;
CREATE VIEW slow_part AS SELECT * FROM part WHERE id % 1000 <> 1 OR dawdle(id);

SET max_parallel_workers_per_gather = 2;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;

CREATE VIEW queries AS
SELECT format('SELECT count(*), count(l.id), sum(hashtext(concat_ws(''|'', l.id, p.id, sparse, repeated, amount, price,
  kind, name, seldom, md5(note)))) FROM line l %s JOIN slow_part p ON %s', kind, condition) AS query, n
FROM (VALUES (1, 'RIGHT', 'p.id = l.part'), (2, 'FULL', 'p.ranked = l.part'),
  (3, 'RIGHT', 'p.sparse = l.part * 1000000007::bigint'), (4, 'RIGHT', 'p.name = ''name '' || l.part'),
  (5, 'RIGHT', 'p.id / 2 = l.part AND p.id % 3 = l.id % 3'), (6, 'RIGHT', 'p.id / 3 * 30 = l.part')
) v(n, kind, condition)
UNION ALL VALUES
  ('SELECT count(*), sum(id) FROM slow_part p WHERE EXISTS (SELECT FROM line l WHERE l.part = p.repeated AND l.id > p.id * 5)', 7),
  ('SELECT count(*), max(name) FROM slow_part p WHERE NOT EXISTS (SELECT FROM line l WHERE l.part = p.id)', 8);

-- runs: Parallel ColumnarHashJoin
SELECT query FROM queries ORDER BY n \gexec
SELECT kind, count(l.id), sum(price) FROM line l RIGHT JOIN slow_part p ON p.id = l.part GROUP BY 1 ORDER BY 1;

-- Nothing is written while the rows fit.
SET work_mem = '4MB';
SET temp_file_limit = 0;
SELECT count(*), max(name) FROM line l RIGHT JOIN slow_part p ON p.id = l.part;
RESET temp_file_limit;

-- The leader stops reading, or a process fails, while others are at any stage.
SELECT count(*) FROM (SELECT name FROM line l RIGHT JOIN slow_part p ON p.id = l.part LIMIT 20000) s; -- runs: any plan
SELECT count(*) FROM line l RIGHT JOIN slow_part p ON p.id = l.part WHERE 1 / (p.id - 4500) < 1; -- fails: division by zero

-- No worker starts, and then only workers do.
SET max_parallel_workers = 0;
SELECT query FROM queries WHERE n = 2 \gexec
RESET max_parallel_workers;
SET parallel_leader_participation = off;
SELECT query FROM queries WHERE n = 2 \gexec
RESET parallel_leader_participation;

-- A rescan of the Gather builds afresh.
SET enable_material = off;
SET columnar.enable_loopjoin = off;
\set rescans 'SELECT * FROM (VALUES (1), (2)) v LEFT JOIN (SELECT count(*), max(name) FROM line l RIGHT JOIN slow_part p ON p.id = l.part) s ON true ORDER BY 1'
:rescans;

SET work_mem = '64kB';
SET hash_mem_multiplier = 1;
:rescans;
RESET columnar.enable_loopjoin;
RESET enable_material;
SELECT query FROM queries WHERE n IN (1, 2, 5, 7) ORDER BY n \gexec
SELECT count(*) FROM (SELECT name FROM line l RIGHT JOIN slow_part p ON p.id = l.part LIMIT 20000) s; -- runs: any plan

-- runs: Parallel ColumnarLoopJoin
\set bands 'SELECT count(*), count(l.id), max(name) FROM slow_part p LEFT JOIN line l ON l.part BETWEEN p.id AND p.id + 1 AND l.id < 4000 WHERE p.id < 2100'
:bands;
RESET work_mem;
:bands;

-- Workers may start with another work_mem than their leader did, as after a SET between Bind and
-- Execute. Here the pruning of partitions changes it, while the leader's executor starts.
CREATE FUNCTION shrink_memory() RETURNS int LANGUAGE plpgsql STABLE PARALLEL SAFE COST 1 AS $$
BEGIN
  IF current_setting('work_mem') <> '64kB' THEN
    PERFORM set_config('work_mem', '64kB', true);
  END IF;
  RETURN 0;
END $$;
CREATE TABLE sale (id int, code int) PARTITION BY RANGE (id);
CREATE TABLE sale_void PARTITION OF sale FOR VALUES FROM (MINVALUE) TO (0);
CREATE TABLE sale_rest PARTITION OF sale FOR VALUES FROM (0) TO (MAXVALUE);
INSERT INTO sale SELECT id, id * 40 FROM line;
ANALYZE sale;
-- runs: Parallel ColumnarHashJoin
PREPARE shrinking AS SELECT count(*), count(s.id) FROM slow_part p
LEFT JOIN sale s ON s.code = p.id * 40 AND s.id = p.id AND s.id >= shrink_memory();
EXECUTE shrinking;
EXECUTE shrinking;
