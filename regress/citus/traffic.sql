-- One round of writes while shards move. Each round has keys of its own.
SELECT max(id) AS last FROM sale \gset
INSERT INTO sale SELECT i, i % 50, '2026-12-01', i % 13, 'traffic' FROM generate_series(:last + 1, :last + 20) i;
INSERT INTO sale (id, shop, amount) SELECT i, 1, 1 FROM generate_series(:last - 5, :last + 5) i
ON CONFLICT (id) DO UPDATE SET amount = sale.amount + 1;
UPDATE sale SET amount = amount + 1 WHERE id IN (7, 77, :last % 30000, :last % 30000 + 1);
DELETE FROM sale WHERE id = :last % 30000 + 2;
UPDATE visit SET pages = pages + 1 WHERE day = date '2026-05-20' + :last % 23;
