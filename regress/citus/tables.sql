-- Runs in three schemas. :method is the access method, and :shard and :index say what else to do.
CREATE TABLE shop (id int PRIMARY KEY, region text) USING :method;
CREATE TABLE sale (
    id bigint PRIMARY KEY, shop int, day date, amount numeric(10,2), note text, extra jsonb
) USING :method;
CREATE TABLE line (sale bigint, n int, qty int, PRIMARY KEY (sale, n)) USING :method;
CREATE TABLE visit (shop int, day date, pages int, PRIMARY KEY (shop, day)) PARTITION BY RANGE (day);
CREATE TABLE visit_old PARTITION OF visit FOR VALUES FROM (MINVALUE) TO ('2026-06-01') USING :method;
CREATE TABLE target (shop int, amount numeric) USING :method; -- stays on the coordinator

INSERT INTO shop SELECT i, 'region ' || i % 5 FROM generate_series(0, 49) i;
INSERT INTO target SELECT i, i * 3 FROM generate_series(0, 49, 2) i;
INSERT INTO sale
SELECT i, i % 50, date '2026-01-01' + i / 200, i % 997 / 10.0, nullif('note ' || i % 11, 'note 0'),
    jsonb_build_object('kind', i % 4)
FROM generate_series(1, 20000) i;

\if :shard
SELECT create_reference_table('shop');
SELECT create_distributed_table('sale', 'id', shard_count => 4, colocate_with => 'none');
SELECT create_distributed_table('line', 'sale', colocate_with => 'sale');
SELECT create_distributed_table('visit', 'shop', shard_count => 2, colocate_with => 'none');
SELECT truncate_local_data_after_distributing_table('sale');
\endif

CREATE TABLE visit_new PARTITION OF visit DEFAULT USING :method;
INSERT INTO sale
SELECT i, i % 50, date '2026-01-01' + i / 200, i % 997 / 10.0, 'late', '{"kind": 9}'
FROM generate_series(20001, 40000) i;
INSERT INTO line SELECT id, n, (id + n) % 7 FROM sale, generate_series(1, 2) n WHERE id % 3 > 0;
INSERT INTO visit SELECT shop, day, count(*) FROM sale GROUP BY 1, 2;
ALTER TABLE sale ADD FOREIGN KEY (shop) REFERENCES shop;
ALTER TABLE line ADD FOREIGN KEY (sale) REFERENCES sale ON DELETE CASCADE;

\if :index
CREATE INDEX CONCURRENTLY sale_columns ON sale USING columnstore (columnar.all_columns());
CREATE INDEX line_columns ON line USING columnstore (sale, qty) WITH (compression = lz4);
CREATE INDEX visit_columns ON visit USING columnstore (columnar.all_columns());
\endif
ANALYZE shop, sale, line, visit, target;
