/*
 * Row numbers and the TIDs that stand for them. A row version keeps its number until the table
 * is rewritten, and no number is used twice.
 */
#ifndef COLUMNAR_STORAGE_ROW_NUMBER_H
#define COLUMNAR_STORAGE_ROW_NUMBER_H

#include "compat.h"

#include "storage/itemptr.h"

typedef uint64 RowNumber;

/* Bitmap scans and GIN accept no more offsets than a heap page can have. */
#define ROWS_PER_TID_BLOCK 256

/* One past the last row number: the next would need the invalid block number. */
#define ROW_NUMBER_END ((RowNumber) InvalidBlockNumber * ROWS_PER_TID_BLOCK)

static inline void
row_number_to_tid(RowNumber row, ItemPointer tid)
{
	ItemPointerSet(tid, row / ROWS_PER_TID_BLOCK, row % ROWS_PER_TID_BLOCK + 1);
}

/* ROW_NUMBER_END for a TID that no row can have. */
static inline RowNumber
row_number_from_tid(const ItemPointerData *tid)
{
	BlockNumber block = ItemPointerGetBlockNumberNoCheck(tid);
	OffsetNumber offset = ItemPointerGetOffsetNumberNoCheck(tid);

	if (block == InvalidBlockNumber || offset < 1 || offset > ROWS_PER_TID_BLOCK)
		return ROW_NUMBER_END;
	return (RowNumber) block * ROWS_PER_TID_BLOCK + offset - 1;
}

#endif
