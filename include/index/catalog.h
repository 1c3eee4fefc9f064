/*
 * What the catalogs say about column indexes: which there are, their columns and their options.
 *
 * Sets of columns are as pull_varattnos() makes them.
 */
#ifndef COLUMNAR_INDEX_CATALOG_H
#define COLUMNAR_INDEX_CATALOG_H

#include "storage/options.h"

#include "access/sysattr.h"
#include "utils/rel.h"

#define COLINDEX_AM_NAME "columnstore"

#define COLUMN_MEMBER(attno) ((attno) -FirstLowInvalidHeapAttributeNumber)

extern void colindex_catalog_init(void);

/* Whether the relation is a column index, partitioned or not. */
extern bool colindex_is(Oid relid);

/* Whether a table, which need not be locked, has a valid column index. Cached. */
extern bool colindex_exists_on(Oid table);

/* A valid column index of a locked table that holds these columns, opened and locked, or NULL. */
extern Relation colindex_choose(Relation heap, const Bitmapset *columns);

/* Whether the index holds an attribute. Only an index of all columns holds 0, the whole row. */
extern bool colindex_holds(Relation index, AttrNumber attno);

/* Raises an error if the index asks for something that a column index cannot do. */
extern void colindex_check_definition(Relation heap, Relation index);

/* The access method's amoptions. */
extern bytea *colindex_parse_options(Datum reloptions, bool validate);

/* What the index does not set takes the current default. `warn` tells of unknown bloom columns. */
extern TableOptions colindex_options(Relation heap, Relation index, bool warn);

#endif
