\echo Use "CREATE EXTENSION columnar" to load this file. \quit

GRANT USAGE ON SCHEMA columnar TO PUBLIC;

CREATE FUNCTION handler(internal) RETURNS table_am_handler
    LANGUAGE c AS 'MODULE_PATHNAME', 'columnar_handler';
COMMENT ON FUNCTION handler(internal) IS 'handler of the columnar table access method';

CREATE ACCESS METHOD columnar TYPE TABLE HANDLER handler;
COMMENT ON ACCESS METHOD columnar IS 'compressed column storage for analytics on changing data';

CREATE FUNCTION set_options(
    rel regclass,
    compression text DEFAULT NULL,
    compression_level integer DEFAULT NULL,
    stripe_row_limit integer DEFAULT NULL,
    chunk_group_row_limit integer DEFAULT NULL,
    order_by text[] DEFAULT NULL,
    bloom_columns text[] DEFAULT NULL,
    auto_compact boolean DEFAULT NULL
) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'columnar_set_options';
COMMENT ON FUNCTION set_options IS 'sets the given options of a columnar table, and leaves the others';

CREATE FUNCTION table_options(
    rel regclass,
    OUT compression text,
    OUT compression_level integer,
    OUT stripe_row_limit integer,
    OUT chunk_group_row_limit integer,
    OUT order_by text[],
    OUT bloom_columns text[],
    OUT auto_compact boolean
) RETURNS SETOF record
    LANGUAGE c STABLE STRICT ROWS 1 AS 'MODULE_PATHNAME', 'columnar_table_options';
COMMENT ON FUNCTION table_options IS 'the options in effect for a columnar table; no row for any other';

CREATE VIEW options AS
    SELECT c.oid::pg_catalog.regclass AS rel, o.*
    FROM pg_catalog.pg_class c, table_options(c.oid) o
    WHERE c.relam = (SELECT oid FROM pg_catalog.pg_am WHERE amname = 'columnar');
COMMENT ON VIEW options IS 'the options in effect for each columnar table';
GRANT SELECT ON options TO PUBLIC;

CREATE FUNCTION stats(
    rel regclass,
    OUT live_rows bigint,
    OUT dead_rows bigint,
    OUT delta_rows bigint,
    OUT stripes bigint,
    OUT total_bytes bigint,
    OUT free_bytes bigint,
    OUT ordered_fraction double precision
) RETURNS record
    LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'columnar_stats';
COMMENT ON FUNCTION stats IS 'rows, size and sort order of a columnar table';

CREATE FUNCTION stripes(
    rel regclass,
    OUT first_row bigint,
    OUT last_row bigint,
    OUT rows bigint,
    OUT deleted_rows bigint,
    OUT pending_marks bigint,
    OUT bytes bigint,
    OUT frozen boolean
) RETURNS SETOF record
    LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'columnar_stripes';
COMMENT ON FUNCTION stripes IS 'one row for each stripe of a columnar table';

CREATE FUNCTION column_stats(
    rel regclass,
    OUT column_name name,
    OUT encodings text[],
    OUT raw_bytes bigint,
    OUT stored_bytes bigint
) RETURNS SETOF record
    LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'columnar_column_stats';
COMMENT ON FUNCTION column_stats IS 'encodings and sizes of each column in the stripes of a columnar table';

CREATE FUNCTION compact(rel regclass) RETURNS void
    LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'columnar_compact';
COMMENT ON FUNCTION compact IS 'moves delta rows into stripes, drops dead rows and merges small stripes, online';

CREATE FUNCTION verify(rel regclass, OUT part text, OUT problem text) RETURNS SETOF record
    LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'columnar_verify';
COMMENT ON FUNCTION verify IS 'one row for each problem found in a columnar table; none if it is sound';
