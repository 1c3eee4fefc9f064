/*
 * Keeps a table of groups for each window, and a store of finished values for each function.
 */
#include "exec/window/totals.h"

#include "exec/aggregate/function.h"
#include "exec/aggregate/update.h"
#include "exec/sort/keys.h"

#include "executor/executor.h"
#include "miscadmin.h"

typedef struct Partitions
{
	const Window *window;
	GroupKeys *keys;
	Size row_size;
	List *updates;
	GroupTable *table;
	uint32 ids[VECTOR_SIZE]; /* in the stores, by row of the batch */
} Partitions;

typedef struct Total
{
	Partitions *partitions;
	AggResult *result;
	RowStore *values;
} Total;

struct WindowTotals
{
	const Sort *keys;
	const Vector **vectors;
	AggState *host;
	ExprScope *scope;
	MemoryContext garbage;
	List *partitions;
	List *totals;
	VectorBuilder builder;
};

static Partitions *
find_partitions(WindowTotals *totals, const Window *window, TupleDesc desc)
{
	ListCell *cell;

	foreach(cell, totals->partitions)
		if (((Partitions *) lfirst(cell))->window == window)
			return lfirst(cell);

	Partitions *partitions = palloc0(sizeof(Partitions));

	partitions->window = window;
	partitions->keys =
		sort_keys_grouping(totals->keys, list_length(window->clause->partitionClause), desc);
	partitions->row_size = partitions->keys->nwords * sizeof(uint64);
	totals->partitions = lappend(totals->partitions, partitions);
	return partitions;
}

static void
add_total(WindowTotals *totals, const WindowFunc *call, Partitions *partitions)
{
	Aggref *aggref = window_aggregate_as_aggref(call);
	Accumulator *accumulator = agg_function_accumulator(aggref, totals->host);
	AggUpdate *update = palloc(sizeof(AggUpdate));
	Total *total = palloc(sizeof(Total));
	int nargs = list_length(call->args);

	accumulator->offset = partitions->row_size;
	partitions->row_size += MAXALIGN(accumulator->kernel->state_size);
	*update = (AggUpdate){.accumulator = accumulator,
	                      .scope = totals->scope,
	                      .nargs = nargs,
	                      .args = palloc(nargs * sizeof(VectorExpr *)),
	                      .column = -1};
	for (int a = 0; a < nargs; a++)
		update->args[a] = expr_compile(totals->scope, list_nth(call->args, a));
	if (call->aggfilter != NULL)
		update->filter = expr_compile(totals->scope, call->aggfilter);
	partitions->updates = lappend(partitions->updates, update);
	total->partitions = partitions;
	total->result = agg_function_result(aggref, accumulator, totals->host);
	total->values = store_create(1, &(SpillColumn){total->result->length, total->result->by_value});
	totals->totals = lappend(totals->totals, total);
}

WindowTotals *
window_totals_create(List *functions, const Sort *keys, TupleDesc desc)
{
	WindowTotals *totals = palloc0(sizeof(WindowTotals));
	WindowFunction *first = linitial(functions);
	ListCell *cell;

	totals->keys = keys;
	totals->vectors = palloc(keys->numCols * sizeof(Vector *));
	totals->host = agg_host_create(first->parent->state);
	totals->scope = expr_scope_create(first->parent);
	totals->garbage = CreateExprContext(first->parent->state)->ecxt_per_tuple_memory;
	first->scopes = lappend(first->scopes, totals->scope);
	foreach(cell, functions)
	{
		const WindowFunction *function = lfirst(cell);

		add_total(totals, function->call, find_partitions(totals, function->window, desc));
	}
	return totals;
}

static inline MemoryContext
groups_context(const WindowTotals *totals)
{
	return totals->host->curaggcontext->ecxt_per_tuple_memory;
}

void
window_totals_reset(WindowTotals *totals)
{
	ListCell *cell;

	ReScanExprContext(totals->host->curaggcontext);
	foreach(cell, totals->partitions)
		((Partitions *) lfirst(cell))->table = NULL;
	foreach(cell, totals->totals)
		store_reset(((Total *) lfirst(cell))->values);
}

Size
window_totals_bytes(const WindowTotals *totals)
{
	return MemoryContextMemAllocated(groups_context(totals), true);
}

/* Sets groups[i] for each selected row. */
static void
find_groups(WindowTotals *totals, Partitions *partitions, Batch *batch, bool create, uint32 *groups)
{
	int nkeys = partitions->keys->nkeys;
	MemoryContext caller = MemoryContextSwitchTo(groups_context(totals));

	if (partitions->table == NULL)
		partitions->table =
			group_table_create(partitions->keys, partitions->row_size, get_hash_memory_limit());
	MemoryContextSwitchTo(caller);
	for (int k = 0; k < nkeys; k++)
		totals->vectors[k] = batch_column(batch, totals->keys->sortColIdx[k] - 1);
	MemoryContextReset(totals->garbage);
	MemoryContextSwitchTo(totals->garbage);
	memset(groups, 0, batch->selection.count * sizeof(uint32));
	group_table_find_rows(partitions->table, totals->vectors,
	                      nkeys > 0 ? &batch->selection : &(Selection){.count = 1}, create, groups);
	MemoryContextSwitchTo(caller);
}

bool
window_totals_add(WindowTotals *totals, Batch *batch)
{
	uint32 groups[VECTOR_SIZE];
	bool fits = true;
	ListCell *cell;

	expr_scope_next_batch(totals->scope);
	foreach(cell, totals->partitions)
	{
		Partitions *partitions = lfirst(cell);

		find_groups(totals, partitions, batch, true, groups);

		MemoryContext caller = MemoryContextSwitchTo(totals->garbage);

		agg_update_groups(partitions->updates, batch, &batch->selection, partitions->table, groups);
		MemoryContextSwitchTo(caller);
		fits &= partitions->table->count == 1 ||
		        (partitions->table->count < GROUP_TABLE_MAX_GROUPS / 2 &&
		         window_totals_bytes(totals) <= get_hash_memory_limit());
	}
	return fits;
}

static void
finish_total(WindowTotals *totals, const Total *total)
{
	const GroupTable *table = total->partitions->table;
	const AggResult *result = total->result;
	Selection rows;

	for (uint32 first = 0; table != NULL && first < table->count; first += VECTOR_SIZE)
	{
		CHECK_FOR_INTERRUPTS();
		MemoryContextReset(totals->garbage);
		selection_fill(&rows, (int) Min(table->count - first, VECTOR_SIZE));
		vector_builder_begin(&totals->builder);
		for (int row = 0; row < rows.count; row++)
			result->final(result, group_table_row(table, first + row) + result->accumulator->offset,
			              &totals->builder, row);

		const Vector *values = vector_builder_finish(&totals->builder, &rows);

		store_append(total->values, &values, &rows);
	}
}

void
window_totals_finish(WindowTotals *totals)
{
	MemoryContext caller = MemoryContextSwitchTo(totals->garbage);
	ListCell *cell;

	foreach(cell, totals->totals)
		finish_total(totals, lfirst(cell));
	MemoryContextSwitchTo(caller);
}

void
window_totals_look_up(WindowTotals *totals, Batch *batch)
{
	const Selection *rows = &batch->selection;
	uint32 groups[VECTOR_SIZE];
	ListCell *cell;

	foreach(cell, totals->partitions)
	{
		Partitions *partitions = lfirst(cell);

		find_groups(totals, partitions, batch, false, groups);
		for (int i = 0; i < rows->count; i++)
		{
			/* Only a function that is wrongly marked as stable can do this. */
			if (unlikely(groups[i] == GROUP_ABSENT))
				ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
				        errmsg("a window's rows changed between two scans of one snapshot"),
				        errhint("Mark functions whose results vary as VOLATILE."));
			partitions->ids[rows->rows[i]] = groups[i] + 1;
		}
	}
}

const Vector *
window_totals_values(WindowTotals *totals, int function, const Selection *rows)
{
	const Total *total = list_nth(totals->totals, function);

	return store_gather(total->values, 0, total->partitions->ids, rows);
}
