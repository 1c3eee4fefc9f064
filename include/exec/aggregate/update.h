/*
 * Adds the rows of a batch to the aggregate states of their groups.
 */
#ifndef COLUMNAR_EXEC_AGGREGATE_UPDATE_H
#define COLUMNAR_EXEC_AGGREGATE_UPDATE_H

#include "codec/zone.h"
#include "exec/expr/expr.h"
#include "vector/aggregate.h"
#include "vector/group_table.h"

/* What goes into one state. */
typedef struct AggUpdate
{
	const Accumulator *accumulator;
	ExprScope *scope;
	int nargs;
	VectorExpr **args;
	VectorExpr *filter; /* or NULL */
	int column;         /* if the only argument is a column of the batch, and otherwise -1 */
} AggUpdate;

/* Row rows->rows[i] belongs to group groups[i]. `updates` is a list of AggUpdate. */
extern void agg_update_groups(List *updates, Batch *batch, const Selection *rows,
                              const GroupTable *table, const uint32 *groups);

/* The same when all rows belong to one group. */
extern void agg_update_group(List *updates, Batch *batch, const Selection *rows, char *group);

/* Narrows `rows` by a FILTER clause, if any. Returns `rows` or `passed`. */
extern const Selection *agg_filter_rows(VectorExpr *filter, Batch *batch, const Selection *rows,
                                        Selection *passed);

/* Whether zone maps could ever stand in for the rows. */
extern bool agg_kernel_takes_zones(const AggKernel *kernel);
extern bool agg_updates_take_zones(List *updates);

/* For such updates: adds rows from their zone maps if all of them are exact enough. */
extern bool agg_update_from_zones(List *updates, uint32 rows, const Zone *const *zones,
                                  char *group);

#endif
