-- Options: their values, their errors, who may set them, and what they survive.
CREATE TABLE t (id int, gone int, "Odd name" text, shape point) USING columnar;
TABLE columnar.options;
SELECT columnar.set_options('t', compression => 'lz4', stripe_row_limit => 2000,
    chunk_group_row_limit => 500, order_by => '{"Odd name",gone,id}', bloom_columns => '{id}');
SELECT columnar.set_options('t', auto_compact => false);
SET columnar.compression_level = 7;
TABLE columnar.options;
RESET columnar.compression_level;

SELECT columnar.set_options('t', compression => 'brotli');
SELECT columnar.set_options('t', compression_level => 0);
SELECT columnar.set_options('t', stripe_row_limit => 10);
SELECT columnar.set_options('t', chunk_group_row_limit => -1);
SELECT columnar.set_options('t', order_by => '{nope}');
SELECT columnar.set_options('t', order_by => '{id,id}');
SELECT columnar.set_options('t', order_by => '{NULL}');
SELECT columnar.set_options('t', order_by => '{shape}');
SELECT columnar.set_options('t', bloom_columns => '{shape}');
SELECT columnar.set_options(NULL);
SECURITY LABEL FOR columnar ON TABLE t IS 'colour=red';
CREATE TABLE plain () USING heap;
SELECT columnar.set_options('plain');
SELECT * FROM columnar.stats(0);

-- They are transactional, and follow renames and rewrites.
BEGIN;
SELECT columnar.set_options('t', compression => 'none', order_by => '{}');
ROLLBACK;
ALTER TABLE t RENAME "Odd name" TO label;
ALTER TABLE t DROP gone, ALTER id TYPE bigint;
TRUNCATE t;
TABLE columnar.options;
INSERT INTO t SELECT i, 'l' || i % 7 FROM generate_series(1, 5000) i;
VACUUM FULL t;
SELECT rows FROM columnar.stripes('t');

CREATE ROLE regress_options_user;
SET ROLE regress_options_user;
SELECT columnar.set_options('t', compression => 'none');
SELECT columnar.compact('t');
SELECT * FROM columnar.verify('t');
SELECT * FROM columnar.stats('t');
SELECT * FROM columnar.stripes('t');
SELECT * FROM columnar.column_stats('t');
RESET ROLE;
GRANT SELECT ON t TO regress_options_user;
SET ROLE regress_options_user;
SELECT live_rows FROM columnar.stats('t');
SELECT columnar.set_options('t', compression => 'none');
RESET ROLE;

-- A heap table keeps no label, so its dump restores without the extension.
ALTER TABLE t SET ACCESS METHOD heap;
SELECT count(*) FROM pg_seclabel;
DROP TABLE t;
DROP ROLE regress_options_user;

-- A sort column that gets a type with no ordering does not stop VACUUM FULL.
CREATE TABLE documents (id int, body text) USING columnar;
SELECT columnar.set_options('documents', order_by => '{body,id}');
INSERT INTO documents VALUES (2, '{}'), (1, '[]');
ALTER TABLE documents ALTER body TYPE json USING body::json;
VACUUM FULL documents;
SELECT * FROM documents;
DROP TABLE documents;

-- Every object of the extension has a comment.
SELECT pg_describe_object(classid, objid, 0) FROM pg_depend
WHERE refobjid = (SELECT oid FROM pg_extension WHERE extname = 'columnar') AND deptype = 'e'
  AND classid <> 'pg_type'::regclass
  AND NOT EXISTS (SELECT FROM pg_description WHERE objoid = objid AND classoid = classid);
