-- UPDATE ... FROM, DELETE ... USING and MERGE on the vectorized joins.
CREATE TABLE stock AS SELECT g id, g % 40 shop, g qty, 'n' || g % 9 note FROM generate_series(1, 12000) g;
CREATE TABLE sale AS SELECT g * 2 id, g % 11 qty FROM generate_series(1, 9000) g;
CREATE TABLE shop USING heap AS SELECT g shop, 'shop ' || g AS name FROM generate_series(0, 39, 3) g;
CREATE TABLE parted (LIKE stock) PARTITION BY RANGE (id);
CREATE TABLE parted_1 PARTITION OF parted FOR VALUES FROM (0) TO (5000);
CREATE TABLE parted_2 PARTITION OF parted FOR VALUES FROM (5000) TO (6000) USING heap;
CREATE TABLE parted_3 (note text, qty int, shop int, id int);
ALTER TABLE parted ATTACH PARTITION parted_3 DEFAULT;
INSERT INTO parted TABLE stock;
ANALYZE;
CREATE VIEW totals AS
SELECT 'stock' tab, count(*), sum(hashtext(s::text)) FROM stock s UNION ALL
SELECT tableoid::regclass::text, count(*), sum(hashtext(p::text)) FROM parted p GROUP BY 1 ORDER BY 1;

UPDATE stock s SET qty = s.qty - x.qty FROM sale x WHERE x.id = s.id; -- runs: ColumnarHashJoin
UPDATE parted s SET qty = s.qty - x.qty FROM sale x WHERE x.id = s.id; -- runs: ColumnarHashJoin
UPDATE stock s SET note = h.name FROM shop h WHERE h.shop = s.shop; -- runs: ColumnarHashJoin
UPDATE parted s SET note = h.name, id = s.id + 700 FROM shop h, sale x
WHERE h.shop = s.shop AND x.id = s.id; -- runs: ColumnarHashJoin
TABLE totals;

-- A row that matches twice changes once.
UPDATE stock s SET qty = 0 FROM (SELECT id / 4 id FROM sale WHERE qty < 9) x WHERE x.id = s.id; -- runs: ColumnarHashJoin
DELETE FROM stock s USING sale x WHERE x.id / 6 = s.id AND s.shop < 30; -- runs: ColumnarHashJoin
DELETE FROM parted s WHERE NOT EXISTS (SELECT FROM sale x WHERE x.id = s.id) AND shop < 9; -- runs: ColumnarHashJoin
WITH gone AS (DELETE FROM parted s USING sale x WHERE x.id = s.id AND x.qty = 3
              RETURNING s.tableoid::regclass::text tab, s.id, x)
SELECT tab, sum(id), max(x::text) FROM gone GROUP BY 1 ORDER BY 1; -- runs: ColumnarHashJoin
TABLE totals;

MERGE INTO stock s USING sale x ON x.id = s.id
WHEN MATCHED AND x.qty = 0 THEN DELETE
WHEN MATCHED THEN UPDATE SET qty = s.qty + x.qty
WHEN NOT MATCHED THEN INSERT VALUES (x.id, 0, x.qty, 'new'); -- runs: ColumnarHashJoin
MERGE INTO parted s USING (SELECT id + 1 id, qty FROM sale) x ON x.id = s.id
WHEN MATCHED AND x.qty = 0 THEN DELETE
WHEN MATCHED THEN UPDATE SET qty = s.qty + x.qty
WHEN NOT MATCHED THEN INSERT VALUES (x.id, 0, x.qty, 'new'); -- runs: ColumnarHashJoin
MERGE INTO stock s USING sale x ON x.id / 4 = s.id
WHEN MATCHED THEN UPDATE SET qty = 1; -- fails: cannot affect row a second time
TABLE totals;
