/*
 * Bitmap scans. A bitmap's blocks are those of TIDs: 256 row numbers each.
 */
#include "am/scan.h"

#include "miscadmin.h"
#include "nodes/tidbitmap.h"
#include "pgstat.h"

/* A lossy block (`offsets` NULL) stands for all its rows that an index can point to. */
static void
enter_block(RowScan *scan, BlockNumber block, const OffsetNumber *offsets, int count)
{
	scan->block = block;
	scan->lossy = offsets == NULL;
	scan->settled.parent = scan->context;
	scan->next = 0;
	scan->offset_count = offsets != NULL ? Min(count, ROWS_PER_TID_BLOCK) : ROWS_PER_TID_BLOCK;
	for (int i = 0; i < scan->offset_count; i++)
		scan->offsets[i] = offsets != NULL ? offsets[i] : i + 1;
}

static bool
next_in_block(RowScan *scan, TupleTableSlot *slot)
{
	Relation rel = scan->base.rs_rd;

	while (scan->next < scan->offset_count)
	{
		RowNumber row =
			(RowNumber) scan->block * ROWS_PER_TID_BLOCK + scan->offsets[scan->next++] - 1;

		/* An index-free version is found from its root, whose block may be in the bitmap too. */
		if (scan->lossy && chain_find_root(&scan->roots, rel, row) != row)
			continue;
		if (lookup_chain(rel, &scan->settled, row, scan->base.rs_snapshot, slot, NULL))
		{
			pgstat_count_heap_fetch(rel);
			return true;
		}
	}
	return false;
}

#if PG_VERSION_NUM >= 180000

static bool
bitmap_next_tuple(TableScanDesc base, TupleTableSlot *slot, bool *recheck, uint64 *lossy_pages,
                  uint64 *exact_pages)
{
	RowScan *scan = (RowScan *) base;

	while (!next_in_block(scan, slot))
	{
		OffsetNumber offsets[ROWS_PER_TID_BLOCK];
		TBMIterateResult page;

		CHECK_FOR_INTERRUPTS();
		if (!tbm_iterate(&base->st.rs_tbmiterator, &page))
			return false;
		if (page.lossy)
			enter_block(scan, page.blockno, NULL, 0);
		else
			enter_block(scan, page.blockno, offsets,
			            tbm_extract_page_tuple(&page, offsets, lengthof(offsets)));
		(*(page.lossy ? lossy_pages : exact_pages))++;
		scan->recheck = page.recheck;
	}
	*recheck = scan->recheck;
	return true;
}

#else

static bool
bitmap_next_block(TableScanDesc base, TBMIterateResult *page)
{
	enter_block((RowScan *) base, page->blockno, page->ntuples >= 0 ? page->offsets : NULL,
	            page->ntuples);
	return true;
}

static bool
bitmap_next_tuple(TableScanDesc base, TBMIterateResult *page, TupleTableSlot *slot)
{
	return next_in_block((RowScan *) base, slot);
}

#endif

void
scan_bitmap_register(TableAmRoutine *routine)
{
#if PG_VERSION_NUM < 180000
	routine->scan_bitmap_next_block = bitmap_next_block;
#endif
	routine->scan_bitmap_next_tuple = bitmap_next_tuple;
}
