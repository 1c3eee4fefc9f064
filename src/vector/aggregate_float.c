/*
 * Sums, averages and variances of floats. Values enter a state in their order and by the server's
 * arithmetic, so one process gives its very bits, and its overflow errors.
 */
#include "vector/aggregate.h"

#include "catalog/pg_type_d.h"
#include "utils/float.h"

/* Values below this, whatever their number, cannot make the squares overflow. */
#define TAME_MAGNITUDE 1e100

typedef struct FloatSum
{
	int64 count;
	double sum;
} FloatSum;

typedef struct FloatMoments
{
	int64 count;
	double sum;
	double squares; /* of the distances from the mean, kept by the method of Youngs and Cramer */
} FloatMoments;

SIMD_INLINE double
float_lane(const Accumulator *accumulator, const Vector *values, int row)
{
	Datum value = values->datums[row];

	return accumulator->input_type == FLOAT4OID ? DatumGetFloat4(value) : DatumGetFloat8(value);
}

/* The first value is taken as it is, because 0 + -0 is 0. */
SIMD_INLINE void
add_to_sum(const Accumulator *accumulator, FloatSum *state, int64 count, double value)
{
	if (unlikely(state->count == 0))
		state->sum = value;
	else if (accumulator->input_type == FLOAT4OID)
		state->sum = float4_pl((float) state->sum, (float) value);
	else
		state->sum = float8_pl(state->sum, value);
	state->count += count;
}

SIMD_INLINE void
float_sum_step(const Accumulator *accumulator, FloatSum *state, const Vector *values, int row)
{
	add_to_sum(accumulator, state, 1, float_lane(accumulator, values, row));
}

AGG_DEFINE_LOOPS(float_sum, FloatSum)

static void
float_sum_merge(const Accumulator *accumulator, void *state, const void *from)
{
	const FloatSum *other = from;

	if (other->count > 0)
		add_to_sum(accumulator, state, other->count, other->sum);
}

const AggKernel agg_float_sum = {
	.state_size = sizeof(FloatSum), .counts = true, .wants_flat = true, AGG_LOOPS(float_sum)};

SIMD_INLINE void
float_moments_step(const Accumulator *accumulator, FloatMoments *state, const Vector *values,
                   int row)
{
	double value = float_lane(accumulator, values, row);
	double earlier_sum = state->sum;
	double earlier = (double) state->count++;

	state->sum += value;
	if (unlikely(earlier == 0))
	{
		if (!isfinite(value))
			state->squares = get_float8_nan();
		return;
	}

	double distance = value * (earlier + 1) - state->sum;

	state->squares += distance * distance / ((earlier + 1) * earlier);
	if (unlikely(isinf(state->sum) || isinf(state->squares)))
	{
		if (!isinf(earlier_sum) && !isinf(value))
			float_overflow_error();
		state->squares = get_float8_nan();
	}
}

/* An average needs the squares only for the error that their overflow raises. */
SIMD_INLINE void
float_mean_step(const Accumulator *accumulator, FloatMoments *state, const Vector *values, int row)
{
	double value = float_lane(accumulator, values, row);

	if (likely(fabs(value) < TAME_MAGNITUDE && fabs(state->sum) < TAME_MAGNITUDE))
	{
		state->count++;
		state->sum += value;
	}
	else
		float_moments_step(accumulator, state, values, row);
}

AGG_DEFINE_LOOPS(float_moments, FloatMoments)
AGG_DEFINE_LOOPS(float_mean, FloatMoments)

static void
float_moments_merge(const Accumulator *accumulator, void *state, const void *from)
{
	FloatMoments *into = state;
	const FloatMoments *other = from;

	if (into->count == 0 || other->count == 0)
	{
		*into = into->count == 0 ? *other : *into;
		return;
	}

	double left = (double) into->count;
	double right = (double) other->count;
	double gap = into->sum / left - other->sum / right;

	into->count += other->count;
	into->sum = float8_pl(into->sum, other->sum);
	into->squares += other->squares + left * right * gap * gap / (left + right);
	if (isinf(into->squares))
		float_overflow_error();
}

const AggKernel agg_float_moments = {.state_size = sizeof(FloatMoments),
                                     .counts = true,
                                     .wants_flat = true,
                                     AGG_LOOPS(float_moments)};

const AggKernel agg_float_mean = {.state_size = sizeof(FloatMoments),
                                  .counts = true,
                                  .wants_flat = true,
                                  .add = float_mean_add,
                                  .scatter = float_mean_scatter,
                                  .merge = float_moments_merge};

void
agg_final_float_sum(const AggResult *result, void *state, VectorBuilder *out, int row)
{
	const FloatSum *sum = state;

	if (sum->count == 0)
		vector_builder_set_null(out, row);
	else if (result->accumulator->input_type == FLOAT4OID)
		vector_builder_set_datum(
			out, row, vector_normalize_datum(Float4GetDatum((float) sum->sum), sizeof(float)));
	else
		vector_builder_set_datum(out, row, Float8GetDatum(sum->sum));
}

void
agg_final_float_avg(const AggResult *result, void *state, VectorBuilder *out, int row)
{
	const FloatMoments *moments = state;

	if (moments->count == 0)
		vector_builder_set_null(out, row);
	else
		vector_builder_set_datum(out, row, Float8GetDatum(moments->sum / (double) moments->count));
}

void
agg_final_float_variance(const AggResult *result, void *state, VectorBuilder *out, int row)
{
	const FloatMoments *moments = state;

	if (moments->count <= result->sample)
	{
		vector_builder_set_null(out, row);
		return;
	}

	double variance = moments->squares / (double) (moments->count - result->sample);

	vector_builder_set_datum(out, row, Float8GetDatum(result->root ? sqrt(variance) : variance));
}
