/*
 * width_bucket() with rising bounds. Versions of the server round differently at the edge of a
 * bucket, so the real function is asked about the rows that lie there.
 */
#include "exec/kernel/kernel.h"

#include "vector/arithmetic.h"

#include <math.h>

#include "catalog/pg_type.h"

#define MAX_BUCKETS 100000
#define MAX_BOUND 1e15

/* What rounding can move a place by, in buckets, is much smaller. */
#define EDGE_WIDTH 1e-6

/* NULL unless the values are finite, or of type float8. */
static const Vector *
load_floats(const Call *call, int arg, const Selection *rows, LaneBuffer *buffer)
{
	LaneBuffer scaled;
	const Vector *values = call->values[arg];

	if (call->types[arg] == FLOAT8OID)
		return lanes_flatten(values, rows, buffer);
	values = decimals_load_values(values, rows, &scaled);
	if (values == NULL || values->lanes != LANES_SCALED)
		return NULL;
	return floats_from_scaled(lanes_flatten(values, rows, &scaled), values->scale, rows, buffer);
}

static double
load_bound(const Call *call, int arg)
{
	static const Selection first_row = {.count = 1};
	LaneBuffer buffer;
	const Vector *bound = load_floats(call, arg, &first_row, &buffer);

	return bound != NULL ? DatumGetFloat8(bound->datums[0]) : NAN;
}

static const Vector *
bucket_eval(Call *call, const Selection *rows, LaneBuffer *out)
{
	double low = load_bound(call, 1);
	double high = load_bound(call, 2);
	int32 count = DatumGetInt32(call_setting(call, 3));
	double largest = Max(fabs(low), fabs(high));
	double width = (high - low) / count;
	const Vector *values = load_floats(call, 0, rows, out);
	Selection edges = {.count = 0};

	/* Numerics have been rounded too, by a part of their size. A NaN fails these tests. */
	if (values == NULL || count <= 0 ||
	    !(largest <= MAX_BOUND && width >= 1 / MAX_BOUND && width * MAX_BUCKETS >= largest))
		return NULL;
	foreach_row(row, rows)
	{
		double value = DatumGetFloat8(values->datums[row]);
		double place = (value - low) / width + 1;

		if (isnan(value) || isinf(value))
			return NULL;
		place = Min(Max(place, 0.5), count + 1.5);
		out->integers[row] = (int64) place;
		edges.rows[edges.count] = row;
		edges.count += (int64) (place - EDGE_WIDTH) != (int64) (place + EDGE_WIDTH);
	}

	/* This fills in their lanes of the same buffer. */
	call->run_function(call, &edges);
	return lanes_publish(out);
}

const KernelFamily kernels_bucket = {.setting_args = 1 << 1 | 1 << 2 | 1 << 3, .eval = bucket_eval};
