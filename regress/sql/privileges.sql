-- What roles other than superusers may see and set.
CREATE ROLE regress_keeper;
CREATE ROLE regress_tenant;
CREATE ROLE regress_watcher IN ROLE pg_monitor;
CREATE ROLE regress_auditor BYPASSRLS;
CREATE TABLE ledger (tenant name, amount int) USING columnar;
INSERT INTO ledger SELECT CASE WHEN i <= 10 THEN 'regress_tenant' ELSE 'other' END, i
FROM generate_series(1, 2000) i;
ALTER TABLE ledger OWNER TO regress_keeper;
GRANT SELECT ON ledger TO regress_tenant, regress_auditor;
CREATE POLICY own ON ledger USING (tenant = current_user);
ALTER TABLE ledger ENABLE ROW LEVEL SECURITY;

-- Statistics are withheld from whoever row security applies to.
SET ROLE regress_tenant;
SELECT count(*) FROM ledger;
SELECT live_rows FROM columnar.stats('ledger');
\set VERBOSITY sqlstate
SELECT rows FROM columnar.stripes('ledger');
SELECT raw_bytes FROM columnar.column_stats('ledger');
SET row_security = off;
SELECT live_rows FROM columnar.stats('ledger');
RESET row_security;
SET ROLE regress_auditor;
SELECT live_rows FROM columnar.stats('ledger');
SET ROLE regress_keeper;
SELECT live_rows FROM columnar.stats('ledger');
ALTER TABLE ledger FORCE ROW LEVEL SECURITY;
SELECT live_rows FROM columnar.stats('ledger');

-- pg_monitor sees them for every table, but neither reads nor maintains any.
SET ROLE regress_watcher;
SELECT o.rel, s.live_rows FROM columnar.options o, columnar.stats(o.rel) s;
SELECT rows FROM columnar.stripes('ledger');
SELECT column_name FROM columnar.column_stats('ledger');
SELECT count(*) FROM ledger;
SELECT columnar.compact('ledger');
\set VERBOSITY default

-- System columns take no options. Labels that are there already do nothing, and can be removed.
SET ROLE regress_keeper;
SECURITY LABEL FOR columnar ON COLUMN ledger.ctid IS 'bloom=1';
SECURITY LABEL FOR columnar ON COLUMN ledger.xmin IS 'order_by=1';
RESET ROLE;
INSERT INTO pg_seclabel VALUES ('ledger'::regclass, 'pg_class'::regclass, -1, 'columnar', 'bloom=1'),
    ('ledger'::regclass, 'pg_class'::regclass, -2, 'columnar', 'order_by=1');
VACUUM ledger;
VACUUM FULL ledger;
SELECT order_by, bloom_columns, live_rows, ordered_fraction FROM columnar.options, columnar.stats(rel);
SECURITY LABEL FOR columnar ON COLUMN ledger.ctid IS NULL;
SELECT objsubid FROM pg_seclabel WHERE objoid = 'ledger'::regclass;

DROP TABLE ledger;
DROP ROLE regress_keeper, regress_tenant, regress_watcher, regress_auditor;
