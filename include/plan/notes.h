/*
 * What has been found out while planning one query level, so that it is not found out again for
 * each join order or partition.
 */
#ifndef COLUMNAR_PLAN_NOTES_H
#define COLUMNAR_PLAN_NOTES_H

#include "compat.h"

#include "nodes/pathnodes.h"

typedef struct PlanNotes
{
	MemoryContext memory; /* for all that is noted: a join search may run in one that is reset */

	/* relations.c: the relations that were searched for a source, and those that read one. */
	Relids searched;
	Relids reading;

	/* The table that was last asked for its source. */
	Oid asked_table;
	const struct Source *asked_source;

	/* partitions.c: the tables whose pruning was estimated, and the partitions that it removes. */
	Relids tried_pruning;
	Relids pruned;

	/* By a range partition's relid, the number of its upper bound. 0 until it has been looked up.
	 */
	int *upper_bounds;

	/* The last table whose partitions' rows were added up. They are planned one after another. */
	Index counted_table;
	double counted_tuples;

	/* scan_cost.c: whether the query needs any jsonb column whole, once that was asked. */
	bool searched_documents;
	bool reads_documents;

	/* What these columns of a row cost in the partitions of the table that was priced last. */
	const RelOptInfo *priced_table;
	Bitmapset *priced_columns;
	struct RowCosts *row_costs;

	List *samples;            /* groups.c */
	List *clauses_in_kernels; /* cost.c */

	/* column_values.c: for each of the query's results. 0 until it has been counted. */
	double *output_values;

	/* join_rows.c: what was found out about pairs of key columns. */
	List **key_pairs;
} PlanNotes;

/* They start zeroed, and last as long as the planner's state. */
extern PlanNotes *notes_of(PlannerInfo *root);

#endif
