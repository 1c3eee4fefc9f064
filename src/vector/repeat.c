/*
 * Repeats the rows of a vector.
 */
#include "vector/repeat.h"

const Vector *
vector_repeat(const Vector *source, const uint16 *origins, int count, Repeated *out)
{
	out->vector = *source;
	if (source->nulls != NULL)
	{
		out->vector.nulls = out->nulls;
		for (int i = 0; i < count; i++)
			out->nulls[i] = source->nulls[origins[i]];
	}
	if (source->form == VECTOR_DICTIONARY)
	{
		out->vector.codes = out->codes;
		for (int i = 0; i < count; i++)
			out->codes[i] = source->codes[origins[i]];
	}
	if (source->form != VECTOR_FLAT)
		return &out->vector;
	out->vector.bytes = NULL;
	out->vector.integers = out->integers;
	if (source->lanes == LANES_SCALED_WIDE)
		for (int i = 0; i < count; i++)
			out->wide[i] = source->wide[origins[i]];
	else
		for (int i = 0; i < count; i++)
			out->integers[i] = source->integers[origins[i]];
	return &out->vector;
}

const Vector *
vector_repeat_field(Batch *source, int column, FieldRequest *request, const uint16 *origins,
                    int count, MemoryContext memory)
{
	const Selection *rows = request->rows;

	request->rows = &source->selection;
	request->repeated = true;

	const Vector *values = batch_field(source, column, request);

	request->rows = rows;
	if (values == NULL)
		return NULL;
	return vector_repeat(values, origins, count, MemoryContextAlloc(memory, sizeof(Repeated)));
}
