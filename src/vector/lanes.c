/*
 * Lays vectors out flat and finds the range of their lanes.
 */
#include "vector/lanes.h"

#include "vector/simd.h"

SIMD_INLINE void
fill_lanes_body(int64 value, const Selection *rows, int64 *restrict out)
{
	LANES_COVER(rows, out[row] = value);
}
static SIMD_KERNEL(void, fill_lanes, (int64 value, const Selection *rows, int64 *out),
                   (value, rows, out));

const Vector *
lanes_flatten(const Vector *vector, const Selection *rows, LaneBuffer *buffer)
{
	if (vector->form == VECTOR_FLAT)
		return vector;

	Vector source = *vector;
	Vector *flat = &buffer->vector;

	*flat = source;
	flat->form = VECTOR_FLAT;
	flat->integers = buffer->integers;
	flat->bytes = NULL;
	if (source.lanes == LANES_SCALED_WIDE)
		LANES_EACH(rows, buffer->wide[row] = source.wide[vector_lane(&source, row)]);
	else if (source.form == VECTOR_DICTIONARY)
		LANES_EACH(rows, buffer->integers[row] = source.integers[source.codes[row]]);
	else
	{
		lanes_set_range(flat, lanes_range(&source, rows));
		fill_lanes(source.integers[0], rows, buffer->integers);
	}
	return flat;
}

SIMD_INLINE LaneRange
measure_range_body(const int64 *values, const Selection *rows)
{
	int64 min = PG_INT64_MAX;
	int64 max = PG_INT64_MIN;

	LANES_EACH(rows, (min = Min(min, values[row]), max = Max(max, values[row])));
	return (LaneRange){min, max};
}
static SIMD_KERNEL(LaneRange, measure_range, (const int64 *values, const Selection *rows),
                   (values, rows));

LaneRange
lanes_range(const Vector *vector, const Selection *rows)
{
	if (vector->form == VECTOR_CONSTANT)
		return (LaneRange){vector->integers[0], vector->integers[0]};
	if (vector->has_range)
		return (LaneRange){vector->min, vector->max};
	return measure_range(vector->integers, rows);
}

bool
lanes_fit(const Vector *vector, const Selection *rows, LaneRange limits, LaneRange *range)
{
	*range = lanes_range(vector, rows);
	if (vector->has_range && !range_covers(limits, *range))
		*range = measure_range(vector->integers, rows);
	return range_covers(limits, *range);
}

void
lanes_repeat_row(const Vector *vector, int row, Vector *out)
{
	Vector source = *vector;
	uint32 lane = vector_lane(&source, row);

	vector_set_constant(out, source.datums + lane, vector_is_null(&source, row));
	out->lanes = source.lanes;
	out->scale = source.scale;
	if (source.lanes == LANES_SCALED_WIDE)
		out->wide = source.wide + lane;
}

bool
selection_includes(const Selection *outer, const Selection *inner)
{
	if (outer->count <= inner->count)
		return outer->count == inner->count &&
		       memcmp(outer->rows, inner->rows, inner->count * sizeof(uint16)) == 0;
	if (selection_is_contiguous(outer))
		return outer->rows[0] <= inner->rows[0] &&
		       outer->rows[outer->count - 1] >= inner->rows[inner->count - 1];

	int found = 0;

	for (int i = 0; i < outer->count && found < inner->count; i++)
		found += outer->rows[i] == inner->rows[found];
	return found == inner->count;
}
