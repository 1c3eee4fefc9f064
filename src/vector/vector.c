/*
 * Basic operations on vectors and selections.
 */
#include "vector/vector.h"

#include "vector/scaled.h"

static const bool all_null[VECTOR_SIZE] = {[0 ... VECTOR_SIZE - 1] = true};

Datum
vector_datum(const Vector *vector, int row)
{
	uint32 lane = vector_lane(vector, row);

	if (vector->lanes == LANES_DATUM)
		return vector->datums[lane];
	if (vector->lanes == LANES_SCALED)
		return scaled_to_numeric(vector->integers[lane], vector->scale);
	return scaled_to_numeric(vector->wide[lane], vector->scale);
}

void
vector_set_constant(Vector *vector, const Datum *value, bool isnull)
{
	*vector = (Vector){.form = VECTOR_CONSTANT, .datums = value, .nulls = isnull ? all_null : NULL};
}

uint64
vector_new_dictionary_id(void)
{
	static uint64 last_id = 0;

	return ++last_id;
}

/* Every batch starts with this, and copying is several times faster than counting. */
void
selection_fill(Selection *selection, int count)
{
	static uint16 all_rows[VECTOR_SIZE];

	if (unlikely(all_rows[1] == 0))
		for (int row = 0; row < VECTOR_SIZE; row++)
			all_rows[row] = row;
	selection->count = count;
	memcpy(selection->rows, all_rows, count * sizeof(uint16));
}
