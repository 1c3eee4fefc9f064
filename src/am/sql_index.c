/*
 * The SQL functions' way to a column index, and its row of columnar.indexes.
 */
#include "am/sql.h"

#include "index/catalog.h"
#include "index/review.h"

#include "access/relation.h"
#include "catalog/index.h"
#include "catalog/pg_inherits.h"
#include "funcapi.h"
#include "utils/lsyscache.h"

/* Locks the table first, as everyone does. Does nothing if either has been dropped. */
static void
visit_index(Oid relid, LOCKMODE mode, void (*visit)(Relation index, void *arg), void *arg)
{
	Oid table_id = IndexGetRelation(relid, true);
	Relation table = OidIsValid(table_id) ? try_relation_open(table_id, mode) : NULL;
	Relation index = table != NULL ? try_relation_open(relid, mode) : NULL;

	if (index != NULL && index->rd_rel->relkind == RELKIND_INDEX)
	{
		sql_check_reach(table);
		if (!index->rd_index->indisvalid)
			ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			        errmsg("index \"%s\" is not valid", RelationGetRelationName(index)),
			        errhint("Please REINDEX it."));
		visit(index, arg);
	}
	if (index != NULL)
		relation_close(index, mode);
	if (table != NULL)
		relation_close(table, mode);
}

void
sql_visit_indexes(Oid relid, LOCKMODE mode, void (*visit)(Relation index, void *arg), void *arg)
{
	ListCell *cell;

	foreach(cell, find_all_inheritors(relid, NoLock, NULL))
		visit_index(lfirst_oid(cell), mode, visit, arg);
}

static void
return_status(Relation index, void *fcinfo)
{
	Relation table = relation_open(index->rd_index->indrelid, NoLock);
	IndexStatus status = review_status(table, index);
	Datum values[] = {Int64GetDatum((int64) RelationGetNumberOfBlocks(index) * BLCKSZ),
	                  Int64GetDatum(status.stripes),
	                  Int64GetDatum(status.rows),
	                  Int64GetDatum(status.stale_rows),
	                  Int64GetDatum(status.heap_blocks),
	                  Int64GetDatum(status.current_blocks),
	                  Float8GetDatum(status.heap_blocks > 0 ? (double) status.current_blocks /
	                                                              (double) status.heap_blocks
	                                                        : 1)};

	sql_return_row(fcinfo, values, (bool[lengthof(values)]){false});
	relation_close(table, NoLock);
}

SQL_FUNCTION(columnar_index_status)
{
	Oid relid = PG_GETARG_OID(0);
	Oid table = IndexGetRelation(relid, true);

	InitMaterializedSRF(fcinfo, 0);
	if (colindex_is(relid) && !sql_is_out_of_reach(table) && sql_has_right(table, SQL_MAY_READ) &&
	    get_index_isvalid(relid))
		visit_index(relid, AccessShareLock, return_status, fcinfo);
	return (Datum) 0;
}
