\echo Use "CREATE EXTENSION columnar" to load this file. \quit

GRANT USAGE ON SCHEMA columnar TO PUBLIC;

CREATE FUNCTION handler(internal) RETURNS table_am_handler
    LANGUAGE c AS 'MODULE_PATHNAME', 'columnar_handler';
COMMENT ON FUNCTION handler(internal) IS 'handler of the columnar table access method';

CREATE ACCESS METHOD columnar TYPE TABLE HANDLER handler;
COMMENT ON ACCESS METHOD columnar IS 'compressed column storage for analytics on changing data';
