/*
 * A group of up to one batch is sorted where it lies, since preparing normalized keys would take
 * longer than that. A larger one goes through a sorter, which may spill.
 */
#include "exec/aggregate/group_sort.h"

#include "exec/sort/cursor.h"
#include "exec/sort/keys.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"

struct GroupSort
{
	const Accumulator *accumulator;
	bool distinct;
	Sort *keys;
	SortSupport supports;
	const Vector *const *columns; /* of the small group at hand */

	MemoryContext context;
	SortCursor *cursor; /* NULL until a large group comes */
};

static inline int
compare_rows(int a, int b, const GroupSort *sort)
{
	for (int k = 0; k < sort->keys->numCols; k++)
	{
		SortSupport support = &sort->supports[k];
		const Vector *column = sort->columns[support->ssup_attno - 1];
		int sign = column->form == VECTOR_CONSTANT
		               ? 0
		               : ApplySortComparator(column->datums[a], column->nulls[a], column->datums[b],
		                                     column->nulls[b], support);

		if (sign != 0)
			return sign;
	}
	return 0;
}

#define ST_SORT sort_rows
#define ST_ELEMENT_TYPE uint16
#define ST_COMPARE(a, b, sort) compare_rows(*(a), *(b), sort)
#define ST_COMPARE_ARG_TYPE const GroupSort
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

Sort *
group_sort_keys(const Aggref *aggref)
{
	List *columns = NIL;
	List *operators = NIL;
	List *collations = NIL;
	List *nulls_first = NIL;
	ListCell *cell;

	/* DISTINCT's clauses begin with those of ORDER BY. */
	foreach(cell, aggref->aggdistinct != NIL ? aggref->aggdistinct : aggref->aggorder)
	{
		SortGroupClause *clause = lfirst(cell);
		const TargetEntry *entry = get_sortgroupclause_tle(clause, aggref->args);

		columns = lappend_int(columns, entry->resno);
		operators = lappend_oid(operators, clause->sortop);
		collations = lappend_oid(collations, exprCollation((Node *) entry->expr));
		nulls_first = lappend_int(nulls_first, clause->nulls_first);
	}
	return sort_keys_read(list_make4(columns, operators, collations, nulls_first));
}

GroupSort *
group_sort_create(const Aggref *aggref, const Accumulator *accumulator)
{
	GroupSort *sort = palloc(sizeof(GroupSort));
	Sort *keys = group_sort_keys(aggref);

	*sort = (GroupSort){.accumulator = accumulator,
	                    .distinct = aggref->aggdistinct != NIL,
	                    .keys = keys,
	                    .supports = palloc(keys->numCols * sizeof(SortSupportData)),
	                    .context = CurrentMemoryContext};
	for (int k = 0; k < keys->numCols; k++)
		sort_keys_prepare(keys, k, false, &sort->supports[k]);
	return sort;
}

AggInput
group_sort_small(GroupSort *sort, const Collection *collection)
{
	Batch *batch = collect_next_batch(
		&(CollectionReader){.accumulator = sort->accumulator, .collection = collection});
	uint16 *rows = batch->selection.rows;
	int count = sort->distinct ? 1 : batch->size;

	Assert(group_sort_is_small(collection) && batch->size == collection->count);
	sort->columns = batch->columns;
	sort_rows(rows, batch->size, sort);
	for (int i = count; i < batch->size; i++)
		if (compare_rows(rows[count - 1], rows[i], sort) != 0)
			rows[count++] = rows[i];
	return (AggInput){batch->columns, rows, count};
}

static void
prepare_sorter(GroupSort *sort)
{
	MemoryContext caller = MemoryContextSwitchTo(sort->context);

	sort->cursor =
		sort_cursor_create(sorter_create(sort->keys, collect_row_type(sort->accumulator)));

	MemoryContextSwitchTo(caller);
}

static void
visit_batch(const GroupSort *sort, Batch *batch, SortedVisitor visit, void *arg)
{
	int ncolumns = sort->cursor->sorter->ncolumns;
	Selection *rows = &batch->selection;

	if (sort->distinct)
	{
		const Vector *changes = batch_column(batch, ncolumns);

		rows->count = 0;
		for (int row = 0; row < batch->size; row++)
			if (changes->integers[row] < sort->keys->numCols)
				rows->rows[rows->count++] = (uint16) row;
	}
	if (rows->count == 0)
		return;
	for (int c = 0; c < ncolumns; c++)
		batch_column(batch, c);
	visit(arg, &(AggInput){batch->columns, rows->rows, rows->count});
}

static void
visit_large(GroupSort *sort, const Collection *collection, SortedVisitor visit, void *arg)
{
	CollectionReader reader = {.accumulator = sort->accumulator, .collection = collection};

	if (sort->cursor == NULL)
		prepare_sorter(sort);

	Sorter *sorter = sort->cursor->sorter;
	uint64 written = sorter->figures.file_bytes;

	for (Batch *batch; (batch = collect_next_batch(&reader)) != NULL;)
	{
		CHECK_FOR_INTERRUPTS();
		sorter_add(sorter, batch);
	}
	sorter_finish(sorter);
	collect_count_file_bytes(sort->accumulator, sorter->figures.file_bytes - written);
	for (int64 position = 0; position < collection->count; position = sort->cursor->end)
		visit_batch(sort, sort_cursor_slice(sort->cursor, position, VECTOR_SIZE), visit, arg);
	sorter_reset(sorter);
}

void
group_sort_visit(GroupSort *sort, const Collection *collection, SortedVisitor visit, void *arg)
{
	if (group_sort_is_small(collection))
	{
		AggInput sorted = group_sort_small(sort, collection);

		visit(arg, &sorted);
	}
	else if (collection->count > 0)
		visit_large(sort, collection, visit, arg);
}
