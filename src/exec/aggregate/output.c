/*
 * Finalizes groups one column at a time.
 */
#include "exec/aggregate/output.h"

#include "miscadmin.h"
#include "utils/memutils.h"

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

	const Vector *vector = vector_builder_finish(column->builder, &batch->selection);

	MemoryContextSwitchTo(caller);
	return vector;
}

AggOutput *
agg_output_create(Grouper *grouper, const GroupKeys *keys, int ncolumns)
{
	AggOutput *output = palloc(sizeof(AggOutput));

	output->grouper = grouper;
	output->keys = keys;
	output->columns = palloc0(ncolumns * sizeof(AggOutputColumn));
	output->values =
		AllocSetContextCreate(CurrentMemoryContext, "columnar groups", ALLOCSET_DEFAULT_SIZES);
	batch_init(&output->batch, ncolumns, load_column, output);
	return output;
}

Batch *
agg_output_next(AggOutput *output)
{
	MemoryContextReset(output->values);
	return batch_restart(&output->batch, grouper_next(output->grouper, output->groups));
}
