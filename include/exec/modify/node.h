/*
 * ColumnarInsert, ColumnarUpdate and ColumnarDelete.
 *
 * Such a node stands between core's ModifyTable, or the receiver of CREATE TABLE AS, and the plan
 * that feeds it. It changes the rows for which nothing can go wrong, batch by batch, and returns
 * the others in their turn. So every wait, recheck, trigger and constraint violation is core's.
 */
#ifndef COLUMNAR_EXEC_MODIFY_NODE_H
#define COLUMNAR_EXEC_MODIFY_NODE_H

#include "compat.h"

#include "nodes/extensible.h"
#include "tcop/dest.h"
#include "utils/relcache.h"

/* Fewer rows together than this are left to core. */
#define MODIFY_MIN_ROWS 16

/*
 * How core's receivers for CREATE TABLE AS and REFRESH MATERIALIZED VIEW start, from 15 to 18. It
 * declares them privately, and has no other way to ask for their table. `rel` is set at startup.
 */
typedef struct TableReceiver
{
	DestReceiver base;
	union
	{
		IntoClause *into; /* DestIntoRel */
		Oid relid;        /* DestTransientRel */
	};
	Relation rel;
} TableReceiver;

/* Whether rows of this result relation need nothing done that batches cannot do. */
extern bool modify_serves(const ModifyTableState *table, const ResultRelInfo *info);

/*
 * A node that reads `child`, which is initialized but has not run, and returns the same columns.
 * It works for `table` or, if that is NULL, fills the table of a DestIntoRel or DestTransientRel.
 */
extern PlanState *modify_create(PlanState *child, ModifyTableState *table, DestReceiver *receiver);

#endif
