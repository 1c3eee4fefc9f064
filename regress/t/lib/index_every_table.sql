-- Lets tests that were written for plain tables run with a fresh column index on each of them.
CREATE SCHEMA column_indexes;
GRANT USAGE ON SCHEMA column_indexes TO PUBLIC;
CREATE PROCEDURE column_indexes.refresh() LANGUAGE plpgsql SECURITY DEFINER
SET client_min_messages = warning AS $$
DECLARE
  rel regclass;
BEGIN
  FOR rel IN
    SELECT c.oid FROM pg_class c JOIN pg_am am ON am.oid = relam
    WHERE amname = 'heap' AND relkind IN ('r', 'm') AND c.oid >= 16384
      AND NOT pg_is_other_temp_schema(relnamespace)
      AND c.oid NOT IN (SELECT i.rel FROM columnar.indexes i)
  LOOP
    BEGIN
      EXECUTE format('CREATE INDEX ON %s USING columnstore (columnar.all_columns())'
                     ' WITH (auto_compact = off)', rel);
    EXCEPTION WHEN object_in_use THEN -- it has an open cursor or pending triggers
    END;
  END LOOP;
  PERFORM columnar.compact(index) FROM columnar.indexes;
END $$;
