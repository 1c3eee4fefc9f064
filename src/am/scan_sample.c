/*
 * TABLESAMPLE. The sampling method sees the TID blocks from the table's first row to its last.
 */
#include "am/scan.h"

#include "am/slot.h"
#include "storage/directory.h"
#include "storage/meta.h"

#include "access/tsmapi.h"
#include "miscadmin.h"
#include "nodes/execnodes.h"
#include "pgstat.h"

static void
start_sampling(RowScan *scan, SampleScanState *state)
{
	Relation rel = scan->base.rs_rd;
	RowNumber end = meta_read(rel).next_row;
	RangeEntry entry;

	pgstat_count_heap_scan(rel);
	if (state->use_bulkread && RelationGetNumberOfBlocks(rel) > LARGE_SCAN_PAGES)
		slot_begin_pass(state->ss.ss_ScanTupleSlot);
	scan->block_count = 0;
	if (!directory_next(rel, 0, &entry) || entry.first >= end)
		return;
	scan->first_block = entry.first / ROWS_PER_TID_BLOCK;
	scan->block_count = (end - 1) / ROWS_PER_TID_BLOCK + 1 - scan->first_block;
}

static RowNumber
block_start(const RowScan *scan, BlockNumber block)
{
	return ((RowNumber) scan->first_block + block) * ROWS_PER_TID_BLOCK;
}

/* The first block from this one on that can have rows. */
static BlockNumber
skip_gap(const RowScan *scan, BlockNumber block)
{
	RangeEntry entry;

	if (!directory_next(scan->base.rs_rd, block_start(scan, block), &entry))
		return InvalidBlockNumber;
	return Max(entry.first, block_start(scan, block)) / ROWS_PER_TID_BLOCK - scan->first_block;
}

static bool
sample_next_block(TableScanDesc base, SampleScanState *state)
{
	RowScan *scan = (RowScan *) base;
	NextSampleBlock_function choose = state->tsmroutine->NextSampleBlock;
	BlockNumber block = scan->block;

	if (block == InvalidBlockNumber)
		start_sampling(scan, state);
	if (scan->block_count == 0)
		return false;
	if (choose == NULL)
		block = skip_gap(scan, block == InvalidBlockNumber ? 0 : block + 1);
	else
	{
		do
		{
			CHECK_FOR_INTERRUPTS();
			block = choose(state, scan->block_count);
		} while (block != InvalidBlockNumber && skip_gap(scan, block) != block);
	}
	scan->block = block < scan->block_count ? block : InvalidBlockNumber;
	return scan->block != InvalidBlockNumber;
}

static bool
sample_next_tuple(TableScanDesc base, SampleScanState *state, TupleTableSlot *slot)
{
	RowScan *scan = (RowScan *) base;
	OffsetNumber offset;

	CHECK_FOR_INTERRUPTS();
	while ((offset = state->tsmroutine->NextSampleTuple(state, scan->block, ROWS_PER_TID_BLOCK)) !=
	       InvalidOffsetNumber)
	{
		if (lookup_row(base->rs_rd, block_start(scan, scan->block) + offset - 1, base->rs_snapshot,
		               slot))
		{
			pgstat_count_heap_getnext(base->rs_rd);
			return true;
		}
	}
	ExecClearTuple(slot);
	return false;
}

void
scan_sample_register(TableAmRoutine *routine)
{
	routine->scan_sample_next_block = sample_next_block;
	routine->scan_sample_next_tuple = sample_next_tuple;
}
