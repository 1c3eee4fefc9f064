-- A top-N fetches its winners' other columns from whichever table each came from.
CREATE TABLE log (id int, gone int, score int, note text, size numeric) PARTITION BY RANGE (id);
ALTER TABLE log DROP COLUMN gone;
CREATE TABLE log_old (size numeric, note text, score int, id int);
ALTER TABLE log ATTACH PARTITION log_old FOR VALUES FROM (0) TO (15000);
CREATE TABLE log_new PARTITION OF log DEFAULT PARTITION BY HASH (id);
CREATE TABLE log_even PARTITION OF log_new FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE log_odd PARTITION OF log_new FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO log SELECT g, g * 7919 % 10007, nullif('n' || g % 13, 'n3'), g / 8.0 FROM generate_series(1, 45000) g;
UPDATE log SET note = 'moved', id = id + 45000 WHERE score = 1;
CREATE TABLE parent (id int, score int, note text, size numeric);
CREATE TABLE child (extra text) INHERITS (parent);
INSERT INTO parent SELECT * FROM log WHERE id % 2 = 0;
INSERT INTO child SELECT *, 'x' FROM log WHERE id % 2 = 1;
ANALYZE log, parent, child;

-- runs: ColumnarTopN
SELECT * FROM log ORDER BY score, id LIMIT 12;
SELECT note || size, id FROM log WHERE id > 20000 ORDER BY score % 100 DESC, id LIMIT 5 OFFSET 3;
SELECT * FROM log WHERE id < 9000 ORDER BY score, id LIMIT 3;
SELECT tableoid::regclass, * FROM log ORDER BY score, id LIMIT 4;
SELECT * FROM parent ORDER BY score DESC, id LIMIT 8;
SELECT g, x.* FROM generate_series(10000, 50000, 20000) g, LATERAL (SELECT * FROM log WHERE id > g ORDER BY score, id LIMIT 2) x
ORDER BY g, score, id;
ALTER TABLE log_odd SET ACCESS METHOD heap;
SELECT * FROM log ORDER BY score, id LIMIT 12;
