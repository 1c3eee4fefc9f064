/*
 * ANALYZE's sample. It picks physical blocks; block i of n stands here for the i-th of n equal
 * slices of the stored rows, so that the sample is uniform however well each stripe compresses.
 */
#include "am/scan.h"

#include "am/am.h"
#include "am/sample_budget.h"
#include "am/slot.h"
#include "storage/directory.h"
#include "storage/meta.h"

#include "miscadmin.h"
#include "utils/snapmgr.h"

/* A directory entry, and how many rows those before it hold. */
typedef struct Stretch
{
	RowNumber first;
	double span;
	double rows;
	double rows_before;
} Stretch;

typedef struct AnalyzeScan
{
	List *stretches;
	int current; /* blocks are picked in ascending order */
	double rows;
	BlockNumber blocks;
	double dropped_per_block;
	BlockNumber slices; /* read so far */
	SampleBudget *budget;
} AnalyzeScan;

static void
begin_analyze(RowScan *scan)
{
	Relation rel = scan->base.rs_rd;
	MemoryContext caller = MemoryContextSwitchTo(scan->context);
	AnalyzeScan *analyze = palloc0(sizeof(AnalyzeScan));
	RangeEntry entry;

	for (RowNumber row = 0; directory_next(rel, row, &entry); row = entry.last + 1)
	{
		Stretch *stretch = palloc(sizeof(Stretch));

		CHECK_FOR_INTERRUPTS();
		stretch->first = Max(row, entry.first);
		stretch->span = (double) (entry.last + 1 - stretch->first);
		stretch->rows = entry.kind == ENTRY_STRIPE ? entry.rows : stretch->span;
		stretch->rows_before = analyze->rows;
		analyze->rows += stretch->rows;
		analyze->stretches = lappend(analyze->stretches, stretch);
	}
	analyze->blocks = RelationGetNumberOfBlocks(rel);

	/* Indexes still point to the rows that compaction dropped, which autovacuum has to learn. */
	int64 dropped = meta_read(rel).dropped_rows;

	analyze->dropped_per_block =
		(double) (rel->rd_rel->relhasindex ? dropped : Min(dropped, 0)) / analyze->blocks;
	scan->analyze = analyze;
	scan->reader = reader_begin_as(rel, SnapshotSelf, RelationGetDescr(rel), false);
	MemoryContextSwitchTo(caller);
}

static RowNumber
slice_start(AnalyzeScan *analyze, BlockNumber block)
{
	double rows = analyze->rows * block / analyze->blocks;

	for (; analyze->current < list_length(analyze->stretches); analyze->current++)
	{
		const Stretch *stretch = list_nth(analyze->stretches, analyze->current);
		double within = rows - stretch->rows_before;

		if (within < stretch->rows)
			return stretch->first + (RowNumber) (within / stretch->rows * stretch->span);
	}
	return ROW_NUMBER_END;
}

static bool
enter_slice(RowScan *scan, BlockNumber block)
{
	if (scan->analyze == NULL)
		begin_analyze(scan);

	Assert(block >= scan->analyze->slices);

	RowNumber first = slice_start(scan->analyze, block);

	reader_restart(scan->reader);
	reader_set_range(scan->reader, first, slice_start(scan->analyze, block + 1));
	scan->batch = NULL;
	return true;
}

#if PG_VERSION_NUM >= 170000
static bool
analyze_next_block(TableScanDesc base, ReadStream *stream)
{
	BufferAccessStrategy strategy;
	BlockNumber block = read_stream_next_block(stream, &strategy);

	return block != InvalidBlockNumber && enter_slice((RowScan *) base, block);
}
#else
static bool
analyze_next_block(TableScanDesc base, BlockNumber block, BufferAccessStrategy strategy)
{
	return enter_slice((RowScan *) base, block);
}
#endif

static bool
next_in_slice(RowScan *scan, RowNumber *row)
{
	if (scan->batch == NULL || scan->next == scan->batch->selection.count)
	{
		scan->batch = reader_next(scan->reader);
		scan->next = 0;
	}
	if (scan->batch == NULL)
		return false;
	*row = reader_row_number(scan->reader, scan->batch->selection.rows[scan->next++]);
	return true;
}

/* Rows are left undecoded, since ANALYZE keeps few of those that it counts. */
static bool
analyze_next_tuple(TableScanDesc base, TransactionId oldest_xmin, double *live, double *dead,
                   TupleTableSlot *slot)
{
	RowScan *scan = (RowScan *) base;
	AnalyzeScan *analyze = scan->analyze;
	RowNumber row;

	if (analyze->budget == NULL)
	{
		analyze->budget = sample_budget_join(base->rs_rd, slot);
		slot_begin_pass(slot);
	}
	if (scan->batch == NULL)
		sample_budget_add_slice(analyze->budget);
	while (next_in_slice(scan, &row))
	{
		*live += 1;
		if (sample_budget_has_room(analyze->budget))
		{
			slot_store_place(slot, base->rs_rd, &(RowPlace){.row = row});
			return true;
		}
	}

	uint64 hidden = reader_stats(scan->reader)->hidden_rows;

	analyze->slices++;
	*dead = Max(0, (double) hidden + analyze->slices * analyze->dropped_per_block);
	ExecClearTuple(slot);
	return false;
}

void
analyze_register(TableAmRoutine *routine)
{
	routine->scan_analyze_next_block = analyze_next_block;
	routine->scan_analyze_next_tuple = analyze_next_tuple;
}
