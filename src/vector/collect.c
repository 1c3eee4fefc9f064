/*
 * Packs lanes together, in SIMD registers if they are next to each other and have no NULLs.
 */
#include "vector/collect.h"

#include "vector/simd.h"

SIMD_INLINE LaneRange
copy_lanes_body(const int64 *restrict lanes, int count, int64 *restrict out)
{
	int64 min = PG_INT64_MAX;
	int64 max = PG_INT64_MIN;

	for (int i = 0; i < count; i++)
	{
		out[i] = lanes[i];
		min = Min(min, lanes[i]);
		max = Max(max, lanes[i]);
	}
	return (LaneRange){min, max};
}

static SIMD_KERNEL(LaneRange, copy_lanes, (const int64 *lanes, int count, int64 *out),
                   (lanes, count, out));

LaneRange
lanes_collect(const Vector *vector, const uint16 *rows, int count, int64 *out)
{
	const Vector source = *vector;
	int64 min = PG_INT64_MAX;
	int64 max = PG_INT64_MIN;

	if (source.form == VECTOR_FLAT && source.nulls == NULL && count > 0 &&
	    rows[count - 1] - rows[0] == count - 1)
		return copy_lanes(source.integers + rows[0], count, out);
	for (int i = 0; i < count; i++)
	{
		int64 lane = source.integers[vector_lane(&source, rows[i])];
		bool is_null = vector_is_null(&source, rows[i]);

		out[i] = lane;
		min = Min(min, is_null ? PG_INT64_MAX : lane);
		max = Max(max, is_null ? PG_INT64_MIN : lane);
	}
	return (LaneRange){min, max};
}
