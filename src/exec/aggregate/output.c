/*
 * Finalizes groups one column at a time.
 */
#include "exec/aggregate/output.h"

#include "miscadmin.h"
#include "utils/memutils.h"

/* A final function's results may be of any size. Batches start small, and grow while they are not.
 */
#define FIRST_GROUPS 16
#define MAX_VALUE_BYTES ((Size) 2 * 1024 * 1024)

static void
finalize_groups(const AggResult *result, char *const *groups, const Selection *rows,
                VectorBuilder *out)
{
	Size offset = result->accumulator->offset;
	int count = rows->count;

	/* Counts are what most orderings of many groups go by. */
	if (result->final == agg_final_count)
		for (int i = 0; i < count; i++)
			vector_builder_set_datum(out, rows->rows[i],
			                         *(Datum *) (groups[rows->rows[i]] + offset));
	else
		for (int i = 0; i < count; i++)
		{
			CHECK_FOR_INTERRUPTS();
			result->final(result, groups[rows->rows[i]] + offset, out, rows->rows[i]);
		}
}

static const Vector *
load_column(Batch *batch, int number)
{
	AggOutput *output = batch->owner;
	AggOutputColumn *column = &output->columns[number];
	MemoryContext caller = MemoryContextSwitchTo(output->values);

	if (column->builder == NULL)
		column->builder =
			MemoryContextAllocZero(MemoryContextGetParent(output->values), sizeof(VectorBuilder));
	vector_builder_begin(column->builder);
	if (column->result != NULL)
		finalize_groups(column->result, output->groups, &batch->selection, column->builder);
	else
		group_keys_unpack(output->keys, column->group_column, output->groups, &batch->selection,
		                  column->builder);
	for (int i = 0; column->by_set != NULL && i < batch->selection.count; i++)
	{
		Datum *value = &column->builder->datums[batch->selection.rows[i]];

		*value = Int32GetDatum(column->by_set[DatumGetInt16(*value)]);
	}

	const Vector *vector = vector_builder_finish(column->builder, &batch->selection);

	MemoryContextSwitchTo(caller);
	return vector;
}

AggOutput *
agg_output_create(List *groupers, const GroupKeys *keys, int ncolumns)
{
	AggOutput *output = palloc(sizeof(AggOutput));

	output->groupers = groupers;
	output->keys = keys;
	output->columns = palloc0(ncolumns * sizeof(AggOutputColumn));
	output->values =
		AllocSetContextCreate(CurrentMemoryContext, "columnar groups", ALLOCSET_DEFAULT_SIZES);
	batch_init(&output->batch, ncolumns, load_column, output);
	agg_output_restart(output);
	return output;
}

bool
agg_output_rewind(AggOutput *output)
{
	bool kept = true;
	ListCell *cell;

	foreach(cell, output->groupers)
		kept &= grouper_rewind(lfirst(cell));
	return kept;
}

void
agg_output_restart(AggOutput *output)
{
	output->groups = output->fetched;
	output->nfetched = output->batch.size = 0;
	output->current = 0;
	output->room = FIRST_GROUPS;
}

static int
fetch_groups(AggOutput *output)
{
	for (; output->current < list_length(output->groupers); output->current++)
	{
		int count = grouper_next(list_nth(output->groupers, output->current), output->fetched);

		if (count > 0)
			return count;
	}
	return 0;
}

Batch *
agg_output_next(AggOutput *output)
{
	bool large = MemoryContextMemAllocated(output->values, false) > MAX_VALUE_BYTES;

	output->room = large ? Max(output->room / 2, 1) : Min(2 * output->room, VECTOR_SIZE);
	MemoryContextReset(output->values);
	output->groups += output->batch.size;
	if (output->groups == output->fetched + output->nfetched)
	{
		output->groups = output->fetched;
		output->nfetched = fetch_groups(output);
	}
	return batch_restart(
		&output->batch,
		Min(output->room, (int) (output->fetched + output->nfetched - output->groups)));
}
