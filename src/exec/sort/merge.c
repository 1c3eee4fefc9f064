/*
 * Merges sorted runs with the in-memory sort, so that no row is compared on its own.
 *
 * A round loads the next rows of every run and sorts them. The result is final up to the earliest
 * row that is the last loaded one of a run with more to come. The rest stays for the next round.
 * Of rows with equal keys, those of earlier runs come first.
 */
#include "exec/sort/sorter.h"

#include "exec/buffer/temp_file.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#define MIN_FAN_IN 4
#define MAX_FAN_IN 256

/* What a reader holds besides its batch, for each column. */
#define READER_COLUMN_BYTES ((Size) 16 * 1024)

/* Larger rounds would only leave the processor's cache. */
#define ROUND_ROWS_PER_RUN 8192

typedef struct Run
{
	Spill *reader; /* NULL at its end */
	uint32 loaded; /* of its rows that are in the store */
	uint32 taken;  /* by the last round */
} Run;

typedef struct Merge
{
	Sorter *sorter;
	int nruns;
	Run *runs;
	uint16 *run_of; /* by row number */
	uint32 capacity;

	/* The store's first row was the last to be written. It tells how the next one differs. */
	bool has_previous;
} Merge;

void
sorter_write(Sorter *sorter, Spill *file, const RowOrder *order, uint32 first, uint32 end)
{
	const Vector **vectors = palloc((sorter->ncolumns + 1) * sizeof(Vector *));
	int64 changes[VECTOR_SIZE];
	Selection rows;

	vectors[sorter->ncolumns] = &(Vector){.integers = changes};
	for (uint32 position = first; position < end; position += rows.count)
	{
		CHECK_FOR_INTERRUPTS();
		selection_fill(&rows, (int) Min(end - position, VECTOR_SIZE));
		for (int row = 0; row < rows.count; row++)
			changes[row] = order->changes[position + row];
		for (int c = 0; c < sorter->ncolumns; c++)
			vectors[c] = store_gather(sorter->store, c, order->ids + position, &rows);
		uint64 before = spill_bytes(file, 0);

		spill_write(file, vectors, &rows, NULL);
		sorter->figures.file_bytes += spill_bytes(file, 0) - before;
		sorter->row_bytes = Max(sorter->row_bytes, (spill_bytes(file, 0) - before) / rows.count);
	}
	pfree(vectors);
}

List *
sorter_end_run(List *run_ends, const Spill *file)
{
	uint64 *end = palloc(sizeof(uint64));

	*end = spill_bytes(file, 0);
	return lappend(run_ends, end);
}

static void
load_batch(Merge *merge, int number)
{
	RowStore *store = merge->sorter->store;
	Run *run = &merge->runs[number];
	Batch *batch = spill_next(run->reader);

	if (batch == NULL)
	{
		spill_destroy(run->reader);
		run->reader = NULL;
		return;
	}
	if (store->count + batch->size >= merge->capacity)
	{
		merge->capacity = 2 * (store->count + batch->size);
		merge->run_of = repalloc_huge(merge->run_of, merge->capacity * sizeof(uint16));
	}
	for (int row = 1; row <= batch->size; row++)
		merge->run_of[store->count + row] = number;
	store_append(store, batch->columns, &batch->selection);
	run->loaded += batch->size;
}

/* Every run needs a row. Beyond that, those that gave most rows get most, a batch each in turn. */
static void
load_runs(Merge *merge)
{
	const Sorter *sorter = merge->sorter;
	const RowStore *store = sorter->store;

	for (bool more = true; more;)
	{
		more = false;
		for (int r = 0; r < merge->nruns; r++)
		{
			const Run *run = &merge->runs[r];
			bool room = store->bytes + (Size) store->count * ORDER_ROW_BYTES < sorter->memory / 2 &&
			            store->count < (uint32) merge->nruns * ROUND_ROWS_PER_RUN;

			if (run->reader != NULL && (run->loaded == 0 || (room && run->loaded < 2 * run->taken)))
			{
				load_batch(merge, r);
				more = true;
			}
		}
	}
}

/* Counts off the rows whose place is final, and returns the position after them. */
static uint32
take_final_rows(Merge *merge, const RowOrder *order)
{
	uint32 position = merge->has_previous;

	for (int r = 0; r < merge->nruns; r++)
		merge->runs[r].taken = 0;
	while (position < order->count)
	{
		Run *run = &merge->runs[merge->run_of[order->ids[position++]]];

		run->taken++;
		if (--run->loaded == 0 && run->reader != NULL)
			break;
	}
	return position;
}

/* Leaves the store with the rows from `first` on. */
static void
keep_rest(Merge *merge, const RowOrder *order, uint32 first)
{
	Sorter *sorter = merge->sorter;
	RowStore *all = sorter->store;
	uint16 *run_of = palloc_extended(merge->capacity * sizeof(uint16), MCXT_ALLOC_HUGE);

	for (uint32 position = first; position < order->count; position++)
		run_of[position - first + 1] = merge->run_of[order->ids[position]];
	pfree(merge->run_of);
	merge->run_of = run_of;
	sorter->store = sorter->spare;
	sorter->spare = all;
	store_append_rows(sorter->store, all, order->ids + first, order->count - first);
	store_clear(all);
}

static void
merge_runs(Sorter *sorter, int first, int count, Spill *output)
{
	Merge merge = {sorter, count, palloc0(count * sizeof(Run)), palloc(sizeof(uint16)), 0, false};

	for (int r = 0; r < count; r++)
	{
		uint64 start = first + r > 0 ? *(uint64 *) list_nth(sorter->run_ends, first + r - 1) : 0;

		merge.runs[r].reader = spill_create_reader(sorter->file);
		spill_open_range(merge.runs[r].reader, 0, start,
		                 *(uint64 *) list_nth(sorter->run_ends, first + r));
	}
	store_reset(sorter->store);
	for (load_runs(&merge); sorter->store->count > merge.has_previous; load_runs(&merge))
	{
		RowOrder order = orderer_sort(sorter->orderer, sorter->store, merge.run_of);
		uint32 end = take_final_rows(&merge, &order);

		sorter_write(sorter, output, &order, merge.has_previous, end);
		keep_rest(&merge, &order, end - 1);
		merge.has_previous = true;
	}
	store_reset(sorter->store);
	store_reset(sorter->spare);
	orderer_reset(sorter->orderer);
	pfree(merge.runs);
	pfree(merge.run_of);
}

/* Each run has a batch in its reader, and about one in the store. */
static int
choose_fan_in(const Sorter *sorter)
{
	uint64 row_bytes = spill_bytes(sorter->file, 0) / spill_rows(sorter->file, 0) + ORDER_ROW_BYTES;
	uint64 batch_bytes = Min(row_bytes * VECTOR_SIZE, SPILL_BATCH_BYTES + row_bytes);
	uint64 reader_bytes = TEMP_FILE_READ_BYTES + sorter->ncolumns * READER_COLUMN_BYTES;
	uint64 affordable = sorter->memory / (2 * batch_bytes + reader_bytes);

	return (int) Min(Max(affordable, MIN_FAN_IN), MAX_FAN_IN);
}

void
sorter_merge(Sorter *sorter)
{
	int fan_in = choose_fan_in(sorter);

	while (list_length(sorter->run_ends) > 1)
	{
		Spill *output = spill_create(sorter->ncolumns + 1, sorter->types, 1);
		int nruns = list_length(sorter->run_ends);
		List *run_ends = NIL;

		for (int first = 0; first < nruns; first += fan_in)
		{
			merge_runs(sorter, first, Min(fan_in, nruns - first), output);
			run_ends = sorter_end_run(run_ends, output);
		}
		spill_destroy(sorter->file);
		list_free_deep(sorter->run_ends);
		sorter->file = output;
		sorter->run_ends = run_ends;
	}
}
