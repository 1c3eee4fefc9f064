/*
 * Collects rows in a store, and writes it out as a sorted run whenever it is full.
 */
#include "exec/sort/sorter.h"

#include "exec/sort/cursor.h"

#include "commands/explain.h"
#include "miscadmin.h"

#define MIN_MEMORY ((Size) 512 * 1024)
#define MAX_ROWS (1U << 30)

/* A group limit is first applied to this many rows, which sort within the processor's cache. */
#define FIRST_LIMIT_ROWS 32768

Sorter *
sorter_create(const Sort *keys, TupleDesc desc)
{
	Sorter *sorter = palloc0(sizeof(Sorter));

	sorter->context = CurrentMemoryContext;
	sorter->ncolumns = desc->natts;
	sorter->types = palloc((desc->natts + 1) * sizeof(SpillColumn));
	for (int c = 0; c < desc->natts; c++)
		sorter->types[c] = spill_column_of(desc, c);
	sorter->types[desc->natts] = (SpillColumn){sizeof(int64), true};
	sorter->memory = Max((Size) work_mem * 1024, MIN_MEMORY);
	sorter->orderer = orderer_create(keys, desc);
	sorter->nkeys = keys->numCols;
	sorter->key_columns = keys->sortColIdx;

	sorter->limit_at = FIRST_LIMIT_ROWS;
	sorter->store = store_create(desc->natts, sorter->types);
	sorter->spare = store_create(desc->natts, sorter->types);
	return sorter;
}

void
sorter_reset(Sorter *sorter)
{
	ListCell *cell;

	foreach(cell, sorter->cursors)
		sort_cursor_rewind(lfirst(cell));
	if (sorter->file != NULL)
		spill_destroy(sorter->file);
	list_free_deep(sorter->run_ends);
	list_free_deep(sorter->marks);
	sorter->file = NULL;
	sorter->marks = NIL;
	sorter->run_ends = NIL;
	sorter->rows = sorter->row_bytes = 0;
	sorter->limit_at = FIRST_LIMIT_ROWS;
	store_clear(sorter->store);
	orderer_reset(sorter->orderer);
}

/* Drops the rows past their group's limit from an order. The changes of the others stay true. */
static void
apply_limit(const GroupLimit *limit, int nkeys, RowOrder *order)
{
	uint32 kept = 0;
	int64 number = 0;
	int64 rank = 0;

	for (uint32 i = 0; i < order->count; i++)
	{
		if (i == 0 || order->changes[i] < limit->nkeys)
			number = rank = 0;
		number++;
		if (number == 1 || order->changes[i] < nkeys || limit->ranking == RANKING_ROW_NUMBER)
			rank = limit->ranking == RANKING_DENSE_RANK ? rank + 1 : number;
		order->ids[kept] = order->ids[i];
		order->changes[kept] = order->changes[i];
		kept += rank <= limit->most;
	}
	order->count = kept;
}

static Size
used_bytes(const Sorter *sorter)
{
	return sorter->store->bytes + (Size) sorter->store->count * ORDER_ROW_BYTES;
}

static void
sort_store(Sorter *sorter)
{
	sorter->figures.peak_bytes = Max(sorter->figures.peak_bytes, used_bytes(sorter));
	sorter->order = orderer_sort(sorter->orderer, sorter->store, NULL);
	if (sorter->limit.most > 0)
		apply_limit(&sorter->limit, sorter->nkeys, &sorter->order);
}

static void
write_run(Sorter *sorter)
{
	if (sorter->file == NULL)
		sorter->file = spill_create(sorter->ncolumns + 1, sorter->types, 1);
	sorter_write(sorter, sorter->file, &sorter->order, 0, sorter->order.count);
	sorter->run_ends = sorter_end_run(sorter->run_ends, sorter->file);
	store_clear(sorter->store);
}

/* Goes on with the rows that the limit has left. The more they are, the later it is tried again. */
static void
keep_limited_rows(Sorter *sorter)
{
	RowStore *all = sorter->store;

	sorter->store = sorter->spare;
	sorter->spare = all;
	store_append_rows(sorter->store, all, sorter->order.ids, sorter->order.count);
	store_reset(all);
	sorter->limit_at =
		(uint32) Min(Max((uint64) sorter->order.count * 8, FIRST_LIMIT_ROWS), MAX_ROWS);
}

void
sorter_add(Sorter *sorter, Batch *batch)
{
	for (int c = 0; c < sorter->ncolumns; c++)
		batch_column_stored(batch, c);
	for (int k = 0; k < sorter->nkeys; k++)
		batch_column(batch, sorter->key_columns[k] - 1);

	MemoryContext caller = MemoryContextSwitchTo(sorter->context);

	store_append(sorter->store, batch->columns, &batch->selection);

	bool full = used_bytes(sorter) > sorter->memory || sorter->store->count > MAX_ROWS;

	if (full || (sorter->limit.most > 0 && sorter->store->count >= sorter->limit_at &&
	             sorter->store->count / 8 >= sorter->limit.most))
	{
		sort_store(sorter);
		if (full && sorter->order.count > sorter->store->count / 4)
			write_run(sorter);
		else
			keep_limited_rows(sorter);
		orderer_reset(sorter->orderer);
	}
	MemoryContextSwitchTo(caller);
}

void
sorter_finish(Sorter *sorter)
{
	MemoryContext caller = MemoryContextSwitchTo(sorter->context);

	sort_store(sorter);
	sorter->rows = sorter->order.count;
	if (sorter->file != NULL)
	{
		if (sorter->order.count > 0)
			write_run(sorter);
		if (sorter->nkeys > 0)
			sorter_merge(sorter);
		sorter->rows = spill_rows(sorter->file, 0);
	}
	MemoryContextSwitchTo(caller);
}

void
sorter_explain(const SortFigures *figures, ExplainState *es)
{
	if (!es->analyze)
		return;
	ExplainPropertyUInteger("Memory Usage", "kB", (figures->peak_bytes + 1023) / 1024, es);
	if (figures->file_bytes > 0 || es->format != EXPLAIN_FORMAT_TEXT)
		ExplainPropertyUInteger("Disk Usage", "kB", (figures->file_bytes + 1023) / 1024, es);
}
