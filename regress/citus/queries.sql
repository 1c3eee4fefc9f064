SELECT count(*), sum(hashtext(sale::text)) FROM sale;
SELECT count(*), sum(hashtext(line::text)) FROM line;
SELECT count(*), sum(hashtext(visit::text)) FROM visit;
SELECT shop, count(*), sum(amount), round(avg(amount), 6), min(day), max(note) FROM sale GROUP BY 1 ORDER BY 1;
SELECT extra ->> 'kind', count(DISTINCT shop) FROM sale GROUP BY 1 ORDER BY 1;
SELECT id, amount FROM sale ORDER BY amount DESC, id LIMIT 5;
SELECT region, sum(qty * amount) FROM sale JOIN line ON sale = sale.id JOIN shop ON shop = shop.id
GROUP BY 1 ORDER BY 1;
SELECT sum(r) FROM (SELECT rank() OVER (PARTITION BY sale ORDER BY qty) AS r FROM line) ranks;

-- Forms that are rewritten on one server must reach Citus as they were written.
SELECT count(*) FROM sale WHERE amount > (SELECT sum(qty) FROM line WHERE sale = sale.id);
SELECT count(*) FROM sale WHERE shop = 1 OR EXISTS (SELECT FROM line WHERE sale = sale.id AND qty = 3);
SELECT count(*) FROM sale WHERE id NOT IN (SELECT sale FROM line WHERE qty = 2);
SELECT count(*) FROM (SELECT id FROM sale WHERE shop = 1 UNION SELECT sale FROM line WHERE qty = 1) ids;
SELECT shop FROM sale EXCEPT SELECT shop FROM target ORDER BY 1;
WITH totals AS (SELECT shop, sum(amount) AS amount FROM sale GROUP BY 1)
SELECT shop FROM totals WHERE amount = (SELECT max(amount) FROM totals);

-- A table of the coordinator, and a join that needs rows from other shards.
SELECT count(*) FROM sale JOIN target USING (shop) WHERE sale.amount > target.amount;
SET citus.enable_repartition_joins = on;
SELECT count(*), sum(pages) FROM sale JOIN visit USING (shop, day);

PREPARE by_shop(int) AS SELECT count(*), sum(amount) FROM sale WHERE shop = $1;
SELECT format('EXECUTE by_shop(%s)', i) FROM generate_series(1, 7) i \gexec
