\echo Use "ALTER EXTENSION columnar UPDATE" to load this file. \quit

CREATE FUNCTION ddl_start() RETURNS event_trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'columnar_ddl_start';
COMMENT ON FUNCTION ddl_start IS 'handles the columnar options of a statement that began before the library was loaded';

CREATE EVENT TRIGGER columnar_ddl_start ON ddl_command_start
    WHEN TAG IN ('CREATE TABLE', 'CREATE TABLE AS', 'CREATE MATERIALIZED VIEW', 'CREATE SCHEMA',
        'ALTER TABLE', 'ALTER MATERIALIZED VIEW', 'DROP EXTENSION')
    EXECUTE FUNCTION ddl_start();
ALTER EVENT TRIGGER columnar_ddl_start ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER columnar_ddl_start IS 'loads the library for statements that can concern columnar options';

CREATE OR REPLACE VIEW options AS
    SELECT c.oid::pg_catalog.regclass AS rel, o.*
    FROM pg_catalog.pg_class c, table_options(c.oid) o
    WHERE c.relam = (SELECT oid FROM pg_catalog.pg_am WHERE amname = 'columnar') OR c.relkind = 'p';
COMMENT ON VIEW options IS 'the options in effect for each columnar table, and for partitioned tables that have any';
COMMENT ON FUNCTION table_options IS 'the options in effect for a table of columnar.options; no row for any other';

CREATE FUNCTION table_status(
    rel regclass,
    OUT live_rows bigint,
    OUT dead_rows bigint,
    OUT delta_rows bigint,
    OUT stripes bigint,
    OUT total_bytes bigint,
    OUT free_bytes bigint,
    OUT last_compaction timestamptz,
    OUT sorted_fraction double precision
) RETURNS SETOF record
    LANGUAGE c STRICT ROWS 1 AS 'MODULE_PATHNAME', 'columnar_table_status';
COMMENT ON FUNCTION table_status IS 'the row of columnar.tables for one table';

CREATE VIEW tables AS
    SELECT c.oid::pg_catalog.regclass AS rel, s.*
    FROM pg_catalog.pg_class c, table_status(c.oid) s
    WHERE c.relam = (SELECT oid FROM pg_catalog.pg_am WHERE amname = 'columnar');
COMMENT ON VIEW tables IS 'size, backlog and last compaction of each columnar table whose statistics the user may see';
GRANT SELECT ON tables TO PUBLIC;

CREATE FUNCTION capture_enabled(rel regclass) RETURNS boolean
    LANGUAGE c STRICT STABLE AS 'MODULE_PATHNAME', 'columnar_capture_enabled';
COMMENT ON FUNCTION capture_enabled IS 'the option capture in effect for a columnar or partitioned table; NULL for any other';

CREATE FUNCTION index_handler(internal) RETURNS index_am_handler
    LANGUAGE c AS 'MODULE_PATHNAME', 'columnar_index_handler';
COMMENT ON FUNCTION index_handler IS 'handler of the columnstore index access method';

CREATE ACCESS METHOD columnstore TYPE INDEX HANDLER index_handler;
COMMENT ON ACCESS METHOD columnstore IS 'a copy by column of a heap table, for vectorized scans';

CREATE OPERATOR CLASS any_ops DEFAULT FOR TYPE "any" USING columnstore AS STORAGE "any";
COMMENT ON OPERATOR CLASS any_ops USING columnstore IS 'lets a column index hold a column of any type';
COMMENT ON OPERATOR FAMILY any_ops USING columnstore IS 'has no operators: a column index is read, never searched';

CREATE FUNCTION all_columns() RETURNS boolean
    LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN true;
COMMENT ON FUNCTION all_columns IS 'the key of a column index that holds every column, present and future';

CREATE FUNCTION index_status(
    index regclass,
    OUT total_bytes bigint,
    OUT stripes bigint,
    OUT stored_rows bigint,
    OUT stale_rows bigint,
    OUT heap_blocks bigint,
    OUT current_blocks bigint,
    OUT current_fraction double precision
) RETURNS SETOF record
    LANGUAGE c STRICT ROWS 1 AS 'MODULE_PATHNAME', 'columnar_index_status';
COMMENT ON FUNCTION index_status IS 'the row of columnar.indexes for one column index';

CREATE VIEW indexes AS
    SELECT c.oid::pg_catalog.regclass AS index, i.indrelid::pg_catalog.regclass AS rel, s.*
    FROM pg_catalog.pg_class c JOIN pg_catalog.pg_index i ON i.indexrelid = c.oid, index_status(c.oid) s
    WHERE c.relam = (SELECT oid FROM pg_catalog.pg_am WHERE amname = 'columnstore');
COMMENT ON VIEW indexes IS 'size and freshness of each column index whose table''s statistics the user may see';
GRANT SELECT ON indexes TO PUBLIC;
