/*
 * Turns the selected rows of a batch into virtual tuples.
 */
#ifndef COLUMNAR_EXEC_NODE_ROW_FORMER_H
#define COLUMNAR_EXEC_NODE_ROW_FORMER_H

#include "vector/vector.h"

#include "executor/tuptable.h"

/* Rows are formed a few at a time, column by column, and the slot is pointed at each in turn. */
typedef struct RowFormer
{
	TupleTableSlot *slot;
	int width;
	List *columns;
	int capacity;
	Datum *values;
	bool *nulls;
	MemoryContext context; /* for the numerics of the rows at hand */

	Batch *batch;
	int first; /* position in the selection of the first row at hand */
	int count;
	int next;
} RowFormer;

/* Takes over a virtual slot's arrays. Columns that are not in the list of integers read as NULL. */
extern RowFormer *row_former_create(TupleTableSlot *slot, List *columns);

extern void row_former_start(RowFormer *former, Batch *batch);
extern bool row_former_refill(RowFormer *former);

/* Stores the next row in the slot. False at the end of the batch. */
static inline bool
row_former_next(RowFormer *former)
{
	TupleTableSlot *slot = former->slot;

	if (former->next == former->count && !row_former_refill(former))
		return false;
	if (unlikely(TTS_SHOULDFREE(slot)))
		ExecClearTuple(slot);
	slot->tts_values = former->values + (Size) former->next * former->width;
	slot->tts_isnull = former->nulls + (Size) former->next * former->width;
	slot->tts_flags &= ~TTS_FLAG_EMPTY;
	slot->tts_nvalid = (AttrNumber) former->width;
	former->next++;
	return true;
}

/* Which row of the batch is in the slot. */
static inline int
row_former_current(const RowFormer *former)
{
	return former->batch->selection.rows[former->first + former->next - 1];
}

#endif
