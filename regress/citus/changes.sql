UPDATE sale SET amount = amount + 1 WHERE shop < 10;
UPDATE sale SET note = (SELECT string_agg(md5(i::text), '') FROM generate_series(1, 500) i) WHERE id = 7;
DELETE FROM sale WHERE id % 101 = 0;
INSERT INTO sale (id, shop, amount) VALUES (5, 1, 1), (101, 2, 2), (50000, 3, 3)
ON CONFLICT (id) DO UPDATE SET amount = sale.amount + excluded.amount;
INSERT INTO line SELECT id, 2, shop FROM sale WHERE id % 5 = 0
ON CONFLICT (sale, n) DO UPDATE SET qty = line.qty + excluded.qty;
MERGE INTO line USING sale ON line.sale = sale.id AND line.n = 1 AND sale.shop = 4
WHEN MATCHED AND qty = 0 THEN DELETE
WHEN MATCHED THEN UPDATE SET qty = qty + 1;
UPDATE visit SET day = day + 1000 WHERE day = '2026-02-01';
UPDATE shop SET region = 'moved' WHERE id = 3;
COPY line FROM STDIN (FORMAT csv);
1,7,70
2,7,71
3,7,72
\.

BEGIN;
INSERT INTO line SELECT id, 8, 1 FROM sale;
SELECT count(*) FROM line WHERE n = 8;
SAVEPOINT kept;
DELETE FROM line;
ROLLBACK TO kept;
DELETE FROM line WHERE n = 8 AND sale > 3000;
COMMIT;

BEGIN;
UPDATE sale SET amount = 0;
ROLLBACK;
SELECT id, amount FROM sale WHERE id = 5 FOR UPDATE;
