/*
 * Turns the selected rows of a batch into virtual tuples.
 */
#include "exec/node/row_former.h"

#include "miscadmin.h"
#include "utils/memutils.h"

/* The rows at hand stay in the first-level cache, and a LIMIT wastes few of them. */
#define FORMER_VALUES 1024
#define FORMER_MAX_ROWS 128

RowFormer *
row_former_create(TupleTableSlot *slot, List *columns)
{
	RowFormer *former = palloc0(sizeof(RowFormer));

	Assert(TTS_IS_VIRTUAL(slot) && TTS_FIXED(slot));
	former->slot = slot;
	former->width = slot->tts_tupleDescriptor->natts;
	former->columns = columns;
	former->capacity = Min(FORMER_MAX_ROWS, FORMER_VALUES / (former->width + 1) + 1);

	Size cells = (Size) former->capacity * former->width;

	former->values = palloc0(cells * sizeof(Datum));
	former->nulls = memset(palloc(cells), true, cells);
	former->context =
		AllocSetContextCreate(CurrentMemoryContext, "columnar rows", ALLOCSET_DEFAULT_SIZES);
	return former;
}

void
row_former_start(RowFormer *former, Batch *batch)
{
	former->batch = batch;
	former->first = former->count = former->next = 0;
}

static void
form_column(RowFormer *former, int column, const Vector *vector)
{
	const uint16 *rows = former->batch->selection.rows + former->first;
	Datum *restrict values = former->values + column;
	bool *restrict nulls = former->nulls + column;
	Size width = former->width;
	Size count = former->count;

	for (Size i = 0; i < count; i++)
		nulls[i * width] = vector_is_null(vector, rows[i]);

	if (vector->lanes == LANES_DATUM && vector->form == VECTOR_FLAT)
		for (Size i = 0; i < count; i++)
			values[i * width] = vector->datums[rows[i]];
	else if (vector->lanes == LANES_DATUM && vector->form == VECTOR_DICTIONARY)
		for (Size i = 0; i < count; i++)
			values[i * width] = nulls[i * width] ? 0 : vector->datums[vector->codes[rows[i]]];
	else
	{
		MemoryContext caller = MemoryContextSwitchTo(former->context);

		for (Size i = 0; i < count; i++)
			values[i * width] = nulls[i * width] ? 0 : vector_datum(vector, rows[i]);
		MemoryContextSwitchTo(caller);
	}
}

bool
row_former_refill(RowFormer *former)
{
	ListCell *cell;

	CHECK_FOR_INTERRUPTS();
	former->first += former->count;
	former->count = Min(former->capacity, former->batch->selection.count - former->first);
	former->next = 0;
	if (former->count == 0)
		return false;

	MemoryContextReset(former->context);
	foreach(cell, former->columns)
		form_column(former, lfirst_int(cell), batch_column_stored(former->batch, lfirst_int(cell)));
	return true;
}
