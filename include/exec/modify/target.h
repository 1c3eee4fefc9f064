/*
 * A table that a statement changes, with its constraints and indexes. The batches here hold new
 * row versions: column i is the table's attribute i + 1.
 */
#ifndef COLUMNAR_EXEC_MODIFY_TARGET_H
#define COLUMNAR_EXEC_MODIFY_TARGET_H

#include "exec/expr/expr.h"
#include "mvcc/mark_layout.h"
#include "storage/toast.h"

typedef struct Target
{
	Oid relid;
	Relation rel;
	ResultRelInfo *info; /* NULL for a table that the statement creates */
	CmdType command;

	EState *estate;
	bool batched; /* if false its rows are all core's, and the rest is not set up */
	CommandId cid;
	bool frozen;

	int *sources;        /* for each column, the input's column that has its new value, or -1 */
	Bitmapset *assigned; /* the columns that have one, from 0 */
	Bitmapset *compared; /* those of them that an index reads */

	/* For an update of a table with a TOAST table, what toast_keys() and toast_weigh_fixed()
	 * return. */
	Bitmapset *keys;
	RowWeight fixed;

	ExprScope *scope;
	VectorExpr *bounds; /* of a partition, or NULL */
	List *not_null;     /* columns */
	List *checks;       /* VectorExprs */

	List *indexed; /* the columns that indexes read */
	struct RowFormer *index_rows;
} Target;

/* Sets up a zeroed target, given its first four fields. Allocates in the current context. */
extern void target_init(Target *target, PlanState *node, const ModifyTableState *table);

static inline bool
target_has_indexes(const Target *target)
{
	return target->info != NULL && target->info->ri_NumIndices > 0;
}

/* This command's mark for ending a row. No update here changes a key. */
extern Mark target_mark(const Target *target, MarkAction action);

/* Ends the batch's selection before the first row that does not belong in the table. */
extern void target_keep_valid(const Target *target, Batch *batch);

/* Adds index entries for the selected rows, which were stored with these numbers in turn. */
extern void target_index(Target *target, Batch *batch, const RowNumber *numbers);

#endif
