/*
 * Expands a batch's toasted values for those who read their bytes.
 */
#include "vector/lanes.h"

#include "miscadmin.h"
#include "utils/memutils.h"

Size
vector_toasted_bytes(const Vector *vector, int row)
{
	if (!vector->toasted || vector_is_null(vector, row) || !datum_is_toasted(vector->datums[row]))
		return 0;
	return datum_raw_size(vector->datums[row]);
}

/* It lasts as long as the batch's array of columns. */
static ExpandedColumn *
expanded_column(Batch *batch, int column)
{
	MemoryContext context = GetMemoryChunkContext((void *) batch->columns);

	if (batch->expanded == NULL)
		batch->expanded = MemoryContextAllocZero(context, batch->ncolumns * sizeof(void *));
	if (batch->expanded[column] == NULL)
	{
		ExpandedColumn *expanded = MemoryContextAlloc(context, sizeof(ExpandedColumn));

		expanded->memory =
			AllocSetContextCreate(context, "columnar expanded values", ALLOCSET_DEFAULT_SIZES);
		batch->expanded[column] = expanded;
	}
	return batch->expanded[column];
}

const Vector *
batch_expand(Batch *batch, int column)
{
	const Vector *stored = batch->columns[column];
	ExpandedColumn *out = expanded_column(batch, column);
	MemoryContext caller = MemoryContextSwitchTo(out->memory);
	int previous = -1;

	Assert(stored->toasted && stored->form == VECTOR_FLAT && stored->lanes == LANES_DATUM);
	MemoryContextReset(out->memory);
	foreach_row(row, &batch->selection)
	{
		if (vector_is_null(stored, row))
			continue;
		CHECK_FOR_INTERRUPTS();

		/* A join repeats a row for each of its partners. */
		if (previous >= 0 && stored->datums[row] == stored->datums[previous])
			out->datums[row] = out->datums[previous];
		else
			out->datums[row] = PointerGetDatum(PG_DETOAST_DATUM_PACKED(stored->datums[row]));
		previous = row;
	}
	MemoryContextSwitchTo(caller);
	out->stored = stored;
	out->vector = (Vector){.datums = out->datums, .nulls = stored->nulls};
	return &out->vector;
}
