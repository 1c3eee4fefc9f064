/*
 * Comparisons of everything but strings. Values become integer keys, and a comparison with a
 * constant becomes a range of keys, so that one kernel serves all types and their mixtures.
 */
#include "exec/kernel/kernel.h"

#include "vector/arithmetic.h"
#include "vector/scaled.h"

#include "catalog/pg_type.h"
#include "utils/date.h"

static const Selection first_row = {.count = 1};

const Vector *
compare_keys(Oid type, const Vector *vector, const Selection *rows, LaneBuffer *buffer)
{
	if (type == NUMERICOID && (vector = decimals_load_values(vector, rows, buffer)) == NULL)
		return NULL;
	vector = lanes_flatten(vector, rows, buffer);
	if (type == FLOAT4OID)
		vector = floats_from_float4(vector, rows, buffer);
	if (type == FLOAT4OID || type == FLOAT8OID)
		return floats_order_keys(vector, rows, buffer);
	if (type == OIDOID)
	{
		const int64 *values = vector->integers;

		foreach_row(row, rows)
			buffer->integers[row] = (Oid) values[row];
		return lanes_publish(buffer);
	}
	return vector;
}

static bool
locate_numeric(int128 value, int value_scale, int scale, LaneRange *equal)
{
	return decimals_rescale_value(value, value_scale, scale, ROUNDING_UP, &equal->min) &&
	       decimals_rescale_value(value, value_scale, scale, ROUNDING_DOWN, &equal->max);
}

/* No time zone is this many days from UTC. */
#define ZONE_REACH_DAYS 9

static bool
locate_among_dates(Timestamp timestamp, bool zoned, LaneRange *equal)
{
	if (TIMESTAMP_NOT_FINITE(timestamp))
	{
		equal->min = equal->max = timestamp < 0 ? DATEVAL_NOBEGIN : DATEVAL_NOEND;
		return true;
	}
	if (!IS_VALID_TIMESTAMP(timestamp - 2 * USECS_PER_DAY * ZONE_REACH_DAYS) ||
	    !IS_VALID_TIMESTAMP(timestamp + 2 * USECS_PER_DAY * ZONE_REACH_DAYS))
		return false;

	DateADT day = (DateADT) (timestamp / USECS_PER_DAY);
	int32 (*order)(DateADT, int64) =
		zoned ? date_cmp_timestamptz_internal : date_cmp_timestamp_internal;

	while (order(day, timestamp) >= 0)
		day--;
	while (order(day, timestamp) < 0)
		day++;
	equal->min = day;
	while (order(day, timestamp) == 0)
		day++;
	equal->max = day - 1;
	return true;
}

bool
compare_locate(Oid type, int scale, Oid constant_type, const Vector *constant, LaneRange *equal)
{
	LaneBuffer buffer;
	const Vector *keys = compare_keys(constant_type, constant, &first_row, &buffer);
	int overflow = 0;

	if (keys == NULL)
		return false;

	int128 key = decimals_at(keys, 0);

	if (type == NUMERICOID)
		return locate_numeric(key, keys->scale, scale, equal);
	if (type == DATEOID && constant_type != DATEOID)
		return locate_among_dates((Timestamp) key, constant_type == TIMESTAMPTZOID, equal);
	if (type == TIMESTAMPOID && constant_type == DATEOID)
		key = date2timestamp_opt_overflow((DateADT) key, &overflow);
	else if (type == TIMESTAMPTZOID && constant_type == DATEOID)
		key = date2timestamptz_opt_overflow((DateADT) key, &overflow);
	*equal = (LaneRange){key, key};
	return overflow == 0;
}

static bool
mixes_dates(const Call *call)
{
	return (call->types[0] == DATEOID) != (call->types[1] == DATEOID);
}

bool
compare_bounds(Call *call, int subject, int scale, LaneRange *range)
{
	int outcomes = call->kernel->operation;
	int below = subject == 0 ? COMPARE_LESS : COMPARE_GREATER;
	int above = subject == 0 ? COMPARE_GREATER : COMPARE_LESS;
	LaneRange equal;

	/* A column whose batch has one value trades places with the constant. */
	bool lasting = call->constant_args == 1 << (1 - subject);

	if (lasting && call->has_bounds && call->bounds_scale == scale)
	{
		*range = call->bounds;
		return true;
	}
	if (!compare_locate(call->types[subject], scale, call->types[1 - subject],
	                    call->values[1 - subject], &equal))
		return false;
	if (outcomes == COMPARE_UNEQUAL)
		outcomes = COMPARE_EQUAL;
	*range = outcomes & COMPARE_EQUAL ? equal : (LaneRange){equal.max + 1, equal.min - 1};
	if (outcomes & below)
		range->min = PG_INT64_MIN;
	if (outcomes & above)
		range->max = PG_INT64_MAX;

	/* The time zone may change between two batches. */
	bool zoned = call->types[0] == TIMESTAMPTZOID || call->types[1] == TIMESTAMPTZOID;

	call->has_bounds = lasting && !(zoned && mixes_dates(call));
	call->bounds_scale = scale;
	call->bounds = *range;
	return true;
}

static bool
select_numerics(const Call *call, const Vector *left, const Vector *right, const Selection *rows,
                Selection *out)
{
	LaneBuffer aligned;
	int kept = 0;

	if (!decimals_align(&left, &right, rows, &aligned))
		return false;
	if (left->lanes == LANES_SCALED && right->lanes == LANES_SCALED)
	{
		select_compared(left->integers, call->kernel->operation, right->integers, rows, out);
		return true;
	}
	foreach_row(row, rows)
	{
		int128 a = decimals_at(left, row);
		int128 b = decimals_at(right, row);

		out->rows[kept] = row;
		kept += comparison_holds(call->kernel->operation, (a > b) - (a < b));
	}
	out->count = kept;
	return true;
}

static bool
compare_select(Call *call, const Selection *rows, Selection *out)
{
	int subject = call->values[0]->form == VECTOR_CONSTANT;
	LaneBuffer buffers[2];
	const Vector *keys[2];
	LaneRange range;

	keys[subject] = compare_keys(call->types[subject], call->values[subject], rows, &buffers[0]);
	if (keys[subject] == NULL)
		return false;
	if (call->values[1 - subject]->form == VECTOR_CONSTANT &&
	    keys[subject]->lanes != LANES_SCALED_WIDE)
	{
		if (!compare_bounds(call, subject, keys[subject]->scale, &range))
			return false;
		select_range(keys[subject], range, call->kernel->operation != COMPARE_UNEQUAL, rows, out);
		return true;
	}
	keys[1 - subject] =
		compare_keys(call->types[1 - subject], call->values[1 - subject], rows, &buffers[1]);
	if (keys[1 - subject] == NULL || mixes_dates(call))
		return false;
	if (call->types[0] == NUMERICOID)
		return select_numerics(call, keys[0], keys[1], rows, out);
	select_compared(keys[0]->integers, call->kernel->operation, keys[1]->integers, rows, out);
	return true;
}

static bool
compare_accepts(const Call *call)
{
	return !mixes_dates(call) || call->invariant_args != 0;
}

const KernelFamily kernels_compare = {
	.nothrow = true, .accepts = compare_accepts, .select = compare_select};
