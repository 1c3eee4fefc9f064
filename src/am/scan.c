/*
 * Sequential and TID range scans, forward and backward.
 */
#include "am/scan.h"

#include "am/slot.h"
#include "mvcc/visibility.h"
#include "storage/meta.h"

#include "access/skey.h"
#include "storage/predicate.h"
#include "utils/memutils.h"

typedef struct SharedRowScan
{
	ParallelTableScanDescData base;
	SharedReader reader;
} SharedRowScan;

static void
rewind_scan(RowScan *scan)
{
	scan->batch = NULL;
	scan->on_row = false;
	scan->backward = false;
	scan->block = InvalidBlockNumber;
	scan->next = scan->offset_count = 0;
	if (scan->reader != NULL)
		reader_restart(scan->reader);
}

static TableScanDesc
scan_begin(Relation rel, Snapshot snapshot, int nkeys, ScanKey keys, ParallelTableScanDesc shared,
           uint32 flags)
{
	if (nkeys > 0)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		        errmsg("scans of columnar tables take no scan keys"),
		        errhint("Filter the rows that the scan returns, or query the table through SPI."));

	RowScan *scan = palloc0(sizeof(RowScan));

	RelationIncrementReferenceCount(rel);
	scan->base.rs_rd = rel;
	scan->base.rs_snapshot = snapshot;
	scan->base.rs_flags = flags;
	scan->base.rs_parallel = shared;
	scan->context = CurrentMemoryContext;
	scan->end = ROW_NUMBER_END;
	rewind_scan(scan);
	if (flags & (SO_TYPE_SEQSCAN | SO_TYPE_SAMPLESCAN))
		PredicateLockRelation(rel, snapshot);
	return &scan->base;
}

static void
scan_end(TableScanDesc base)
{
	RowScan *scan = (RowScan *) base;

	if (scan->reader != NULL)
		reader_end(scan->reader);
	if (scan->row_context != NULL)
		MemoryContextDelete(scan->row_context);
	if (base->rs_flags & SO_TEMP_SNAPSHOT)
		UnregisterSnapshot(base->rs_snapshot);
	RelationDecrementReferenceCount(base->rs_rd);
	pfree(scan);
}

static void
scan_rescan(TableScanDesc base, ScanKey keys, bool set_params, bool allow_strategy, bool allow_sync,
            bool allow_pagemode)
{
	RowScan *scan = (RowScan *) base;

	scan->rescanned |= scan->reader != NULL;
	rewind_scan(scan);
}

static void
open_reader(RowScan *scan, TupleTableSlot *slot)
{
	MemoryContext caller = MemoryContextSwitchTo(scan->context);
	TupleDesc desc = slot->tts_tupleDescriptor;

	scan->row_context =
		AllocSetContextCreate(scan->context, "columnar row", ALLOCSET_DEFAULT_SIZES);
	scan->reader = reader_begin_as(scan->base.rs_rd, scan->base.rs_snapshot, desc, true);
	if (scan->base.rs_parallel != NULL)
		reader_attach_shared(scan->reader, &((SharedRowScan *) scan->base.rs_parallel)->reader);
	scan->columns = palloc(desc->natts * sizeof(int));
	for (int i = 0; i < desc->natts; i++)
		if (slot_wants_column(slot, i))
			scan->columns[scan->column_count++] = i;
	MemoryContextSwitchTo(caller);
}

static void
store_batch_row(RowScan *scan, int row, TupleTableSlot *slot)
{
	MemoryContext caller = MemoryContextSwitchTo(scan->row_context);

	ExecClearTuple(slot);
	MemoryContextReset(scan->row_context);
	if (scan->column_count < slot->tts_tupleDescriptor->natts)
		memset(slot->tts_isnull, true, slot->tts_tupleDescriptor->natts);
	for (int i = 0; i < scan->column_count; i++)
	{
		int column = scan->columns[i];
		const Vector *vector = batch_column_stored(scan->batch, column);
		bool isnull = vector_is_null(vector, row);

		slot->tts_isnull[column] = isnull;
		slot->tts_values[column] = isnull ? 0 : vector_datum(vector, row);
	}
	ExecStoreVirtualTuple(slot);
	slot_identify(slot, scan->base.rs_rd, scan->row);
	MemoryContextSwitchTo(caller);
}

static bool
next_forward(RowScan *scan, TupleTableSlot *slot)
{
	if (scan->batch == NULL && scan->base.rs_parallel == NULL)
	{
		reader_restart(scan->reader);
		reader_set_range(scan->reader, scan->on_row ? scan->row + 1 : scan->first, scan->end);
	}
	if (scan->batch == NULL || scan->next == scan->batch->selection.count)
	{
		scan->batch = reader_next(scan->reader);
		scan->next = 0;
		if (scan->batch == NULL)
		{
			reader_release(scan->reader, scan->rescanned);
			return false;
		}
	}

	int row = scan->batch->selection.rows[scan->next++];

	Assert(!scan->on_row || reader_row_number(scan->reader, row) > scan->row);
	scan->row = reader_row_number(scan->reader, row);
	store_batch_row(scan, row, slot);
	return true;
}

/* Finds the last visible rows in [first, end), at most a batch of them. */
static void
find_last_rows(RowScan *scan, RowNumber first, RowNumber end)
{
	Batch *batch;

	reader_restart(scan->reader);
	reader_set_range(scan->reader, first, end);
	while ((batch = reader_next(scan->reader)) != NULL)
	{
		scan->earlier_count = batch->selection.count;
		for (int i = 0; i < scan->earlier_count; i++)
			scan->earlier[i] = reader_row_number(scan->reader, batch->selection.rows[i]);
	}
}

/* The reader only goes forward, so this looks back in steps that double until they find a row. */
static bool
next_backward(RowScan *scan, TupleTableSlot *slot)
{
	Relation rel = scan->base.rs_rd;
	RowNumber end = scan->on_row ? scan->row : Min(scan->end, meta_read(rel).next_row);

	if (scan->earlier == NULL)
		scan->earlier = MemoryContextAlloc(scan->context, VECTOR_SIZE * sizeof(RowNumber));
	if (!scan->backward)
		scan->earlier_count = 0;
	scan->batch = NULL;
	for (uint64 step = VECTOR_SIZE; scan->earlier_count == 0 && end > scan->first; step *= 2)
	{
		RowNumber first = end - Min(step, end - scan->first);

		find_last_rows(scan, first, end);
		end = first;
	}
	if (scan->earlier_count == 0)
		return false;
	scan->row = scan->earlier[--scan->earlier_count];
	slot_store_place(slot, rel, &(RowPlace){.row = scan->row});
	return true;
}

/* A dirty snapshot reports, row by row, which transactions to wait for. */
static bool
passes_dirty_check(RowScan *scan)
{
	RowVersion version;

	return scan->base.rs_snapshot->snapshot_type != SNAPSHOT_DIRTY ||
	       version_fetch(&version, scan->base.rs_rd, scan->row, scan->base.rs_snapshot, NULL);
}

static bool
scan_next(TableScanDesc base, ScanDirection direction, TupleTableSlot *slot)
{
	RowScan *scan = (RowScan *) base;
	bool backward = ScanDirectionIsBackward(direction);

	if (scan->reader == NULL)
		open_reader(scan, slot);
	do
	{
		scan->on_row = backward ? next_backward(scan, slot) : next_forward(scan, slot);
		scan->backward = backward;
	} while (scan->on_row && !passes_dirty_check(scan));
	if (!scan->on_row)
		ExecClearTuple(slot);
	return scan->on_row;
}

/* The first row number whose TID is at least (block, offset). */
static RowNumber
first_row_from(BlockNumber block, uint32 offset)
{
	RowNumber row = (RowNumber) block * ROWS_PER_TID_BLOCK;

	return Min(row + Min(Max(offset, 1) - 1, ROWS_PER_TID_BLOCK), ROW_NUMBER_END);
}

static void
scan_set_tid_range(TableScanDesc base, ItemPointer min, ItemPointer max)
{
	RowScan *scan = (RowScan *) base;

	scan->first = first_row_from(ItemPointerGetBlockNumberNoCheck(min),
	                             ItemPointerGetOffsetNumberNoCheck(min));
	scan->end = first_row_from(ItemPointerGetBlockNumberNoCheck(max),
	                           ItemPointerGetOffsetNumberNoCheck(max) + 1);
}

static Size
shared_estimate(Relation rel)
{
	return sizeof(SharedRowScan);
}

static void
shared_reinitialize(Relation rel, ParallelTableScanDesc base)
{
	reader_init_shared(rel, &((SharedRowScan *) base)->reader);
}

static Size
shared_initialize(Relation rel, ParallelTableScanDesc base)
{
#if PG_VERSION_NUM >= 180000
	base->phs_locator = rel->rd_locator;
#else
	base->phs_relid = RelationGetRelid(rel);
#endif
	base->phs_syncscan = false;
	shared_reinitialize(rel, base);
	return sizeof(SharedRowScan);
}

void
scan_register(TableAmRoutine *routine)
{
	routine->scan_begin = scan_begin;
	routine->scan_end = scan_end;
	routine->scan_rescan = scan_rescan;
	routine->scan_getnextslot = scan_next;
	routine->scan_set_tidrange = scan_set_tid_range;
	routine->scan_getnextslot_tidrange = scan_next;
	routine->parallelscan_estimate = shared_estimate;
	routine->parallelscan_initialize = shared_initialize;
	routine->parallelscan_reinitialize = shared_reinitialize;
}
