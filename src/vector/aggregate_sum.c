/*
 * Counts, and the sums, averages and variances of integers and numerics, all exact.
 */
#include "vector/aggregate.h"

#include "catalog/pg_type_d.h"
#include "utils/fmgrprotos.h"
#include "utils/numeric.h"

#include <math.h>

/* The squares of a batch of lanes up to this size add up within 128 bits. */
#define MAX_SQUARED_LANE (INT64CONST(1) << 58)

/* Below this, the square of a root in double precision is off by less than 127 bits. */
#define MAX_ESTIMATED_ROOT 0x1p84

typedef struct SmallSum
{
	int64 count;
	uint64 sum; /* wraps around, as the server's does */
} SmallSum;

typedef struct SmallMoments
{
	SmallSum values;
	int64 wraps; /* the true sum is the signed one, and 2^64 times this */
	int128 squares;
} SmallMoments;

/* The sum is sum / 10^scale + rest. */
typedef struct ExactSum
{
	int64 count;
	int128 sum;
	int scale;
	Datum rest; /* 0, or a numeric with whatever did not fit */
} ExactSum;

typedef struct ExactMoments
{
	ExactSum values;
	ExactSum squares;
} ExactMoments;

static void
count_add(const Accumulator *accumulator, void *state, const AggInput *input)
{
	*(int64 *) state += input->count;
}

static void
count_scatter(const Accumulator *accumulator, char *const *groups, const AggInput *input)
{
	const AggInput in = *input;
	Size offset = accumulator->offset;

	for (int i = 0; i < in.count; i++)
		++*(int64 *) (groups[in.rows[i]] + offset);
}

static void
count_merge(const Accumulator *accumulator, void *state, const void *from)
{
	*(int64 *) state += *(const int64 *) from;
}

static void
count_add_total(const Accumulator *accumulator, void *state, int64 count, int128 sum, int scale)
{
	*(int64 *) state += count;
}

const AggKernel agg_count = {
	.state_size = sizeof(int64), .counts = true, AGG_LOOPS(count), .add_total = count_add_total};

void
agg_final_count(const AggResult *result, void *state, VectorBuilder *out, int row)
{
	vector_builder_set_datum(out, row, Int64GetDatum(*(int64 *) state));
}

/* Modulo 2^64, of each value shifted right. The empty asm keeps gathers, which are slow, out. */
SIMD_INLINE uint64
sum_shifted(const int64 *values, const AggInput *input, int shift)
{
	const uint16 *rows = input->rows;
	int count = input->count;
	uint64 sum = 0;
	int i = 0;

	if (agg_input_is_dense(input))
		for (; i < count; i++)
			sum += values[i] >> shift;
	for (; i + 4 <= count; i += 4)
	{
		sum += (uint64) (values[rows[i]] >> shift) + (values[rows[i + 1]] >> shift) +
		       (values[rows[i + 2]] >> shift) + (values[rows[i + 3]] >> shift);
		__asm__("" : "+r"(sum));
	}
	for (; i < count; i++)
		sum += values[rows[i]] >> shift;
	return sum;
}

/* Unless the range rules out a carry, the sum of the high halves says how often it wrapped. */
SIMD_INLINE int128
sum_lanes_body(const AggInput *input, bool may_wrap)
{
	const Vector *values = input->args[0];
	const int64 limit = PG_INT64_MAX / VECTOR_SIZE;
	uint64 wrapped = sum_shifted(values->integers, input, 0);

	if (may_wrap || (values->has_range && values->min >= -limit && values->max <= limit))
		return (int64) wrapped;

	int64 high = (int64) sum_shifted(values->integers, input, 32);

	return (int128) high * ((int64) 1 << 32) + (wrapped - ((uint64) high << 32));
}

static SIMD_KERNEL(int128, sum_lanes, (const AggInput *input, bool may_wrap), (input, may_wrap));

static void
small_sum_add_total(const Accumulator *accumulator, void *state, int64 count, int128 sum, int scale)
{
	((SmallSum *) state)->count += count;
	((SmallSum *) state)->sum += (uint64) sum;
}

SIMD_INLINE void
small_sum_step(const Accumulator *accumulator, SmallSum *state, const Vector *values, int row)
{
	state->count++;
	state->sum += values->datums[row];
}

AGG_DEFINE_SCATTER(small_sum, SmallSum)

static void
small_sum_add(const Accumulator *accumulator, void *state, const AggInput *input)
{
	small_sum_add_total(accumulator, state, input->count, sum_lanes(input, true), 0);
}

static void
small_sum_merge(const Accumulator *accumulator, void *state, const void *from)
{
	const SmallSum *other = from;

	small_sum_add_total(accumulator, state, other->count, other->sum, 0);
}

const AggKernel agg_small_sum = {.state_size = sizeof(SmallSum),
                                 .counts = true,
                                 .wants_flat = true,
                                 AGG_LOOPS(small_sum),
                                 .add_total = small_sum_add_total};

SIMD_INLINE void
add_small_moments(SmallMoments *state, int64 count, int64 sum, int128 squares)
{
	int64 wrapped;

	if (unlikely(__builtin_add_overflow((int64) state->values.sum, sum, &wrapped)))
		state->wraps += sum > 0 ? 1 : -1;
	state->values.count += count;
	state->values.sum = (uint64) wrapped;
	state->squares += squares;
}

SIMD_INLINE void
small_moments_step(const Accumulator *accumulator, SmallMoments *state, const Vector *values,
                   int row)
{
	int64 value = values->integers[row];
	int64 square = value * value;

	add_small_moments(state, 1, value, square);
}

AGG_DEFINE_SCATTER(small_moments, SmallMoments)

/* The values have 32 bits, so a batch's sum fits 64. */
static void
small_moments_add(const Accumulator *accumulator, void *state, const AggInput *input)
{
	const int64 *values = input->args[0]->integers;
	uint128 squares = 0;
	int64 sum = 0;

	for (int i = 0; i < input->count; i++)
	{
		int64 value = values[input->rows[i]];

		sum += value;
		squares += (uint64) (value * value);
	}
	add_small_moments(state, input->count, sum, (int128) squares);
}

static void
small_moments_merge(const Accumulator *accumulator, void *state, const void *from)
{
	const SmallMoments *other = from;

	add_small_moments(state, other->values.count, (int64) other->values.sum, other->squares);
	((SmallMoments *) state)->wraps += other->wraps;
}

const AggKernel agg_small_moments = {.state_size = sizeof(SmallMoments),
                                     .counts = true,
                                     .wants_flat = true,
                                     .sum = &agg_small_sum,
                                     AGG_LOOPS(small_moments)};

static void
add_to_rest(const Accumulator *accumulator, ExactSum *state, Datum numeric)
{
	if (state->rest != 0)
		numeric = DirectFunctionCall2(numeric_add, state->rest, numeric);
	agg_keep_datum(accumulator, &state->rest, numeric);
}

/* The display scale of a sum is the largest among its terms, here as in numeric_add(). */
static pg_noinline void
add_rescaled(const Accumulator *accumulator, ExactSum *state, int128 value, int scale)
{
	int common = Max(scale, state->scale);
	int128 sum;
	int128 term;

	if (common > SCALED_WIDE_MAX_DIGITS ||
	    __builtin_mul_overflow(state->sum, scaled_power_of_ten(common - state->scale), &sum) ||
	    __builtin_mul_overflow(value, scaled_power_of_ten(common - scale), &term) ||
	    __builtin_add_overflow(sum, term, &sum))
	{
		add_to_rest(accumulator, state, scaled_to_numeric(value, scale));
		return;
	}
	state->sum = sum;
	state->scale = common;
}

SIMD_INLINE void
add_scaled(const Accumulator *accumulator, ExactSum *state, int64 count, int128 value, int scale)
{
	int128 sum;

	/* Without a branch, which small groups would mispredict. */
	state->scale ^=
		(state->scale ^ scale) & -((state->count == 0) & (scale <= SCALED_WIDE_MAX_DIGITS));
	state->count += count;
	if (likely(scale == state->scale && !__builtin_add_overflow(state->sum, value, &sum)))
		state->sum = sum;
	else if (value != 0 || scale > state->scale)
		add_rescaled(accumulator, state, value, scale);
}

static pg_noinline void
add_numeric(const Accumulator *accumulator, ExactSum *state, Datum numeric)
{
	int64 narrow;
	int128 value;
	int scale;

	/* With mixed scales, the sum soon has the largest. */
	if (scaled_from_numeric(numeric, &narrow, &scale) && scale <= state->scale &&
	    state->scale <= SCALED_MAX_DIGITS)
		add_scaled(accumulator, state, 1,
		           (int128) narrow * (int64) scaled_power_of_ten(state->scale - scale),
		           state->scale);
	else if (scaled_wide_from_numeric(numeric, &value, &scale))
		add_scaled(accumulator, state, 1, value, scale);
	else
	{
		state->count++;
		add_to_rest(accumulator, state, numeric);
	}
}

/* Integers are summed as scaled numerics with no decimals. */
static inline bool
has_narrow_lanes(const Accumulator *accumulator, const Vector *values)
{
	return values->lanes == LANES_SCALED || accumulator->input_type != NUMERICOID;
}

static inline int
lane_scale(const Vector *values)
{
	return values->lanes == LANES_DATUM ? 0 : values->scale;
}

SIMD_INLINE void
narrow_sum_step(const Accumulator *accumulator, ExactSum *state, const Vector *values, int row)
{
	add_scaled(accumulator, state, 1, values->integers[row], lane_scale(values));
}

SIMD_INLINE void
wide_sum_step(const Accumulator *accumulator, ExactSum *state, const Vector *values, int row)
{
	if (values->lanes == LANES_SCALED_WIDE)
		add_scaled(accumulator, state, 1, values->wide[row], values->scale);
	else
		add_numeric(accumulator, state, values->datums[row]);
}

AGG_DEFINE_SCATTER(narrow_sum, ExactSum)
AGG_DEFINE_LOOPS(wide_sum, ExactSum)

static void
exact_sum_add_total(const Accumulator *accumulator, void *state, int64 count, int128 sum, int scale)
{
	add_scaled(accumulator, state, count, sum, scale);
}

static void
exact_sum_add(const Accumulator *accumulator, void *state, const AggInput *input)
{
	const Vector *values = input->args[0];

	if (has_narrow_lanes(accumulator, values))
		add_scaled(accumulator, state, input->count, sum_lanes(input, false), lane_scale(values));
	else
		wide_sum_add(accumulator, state, input);
}

static void
exact_sum_scatter(const Accumulator *accumulator, char *const *groups, const AggInput *input)
{
	if (has_narrow_lanes(accumulator, input->args[0]))
		narrow_sum_scatter(accumulator, groups, input);
	else
		wide_sum_scatter(accumulator, groups, input);
}

static void
exact_sum_merge(const Accumulator *accumulator, void *state, const void *from)
{
	const ExactSum *other = from;

	add_scaled(accumulator, state, other->count, other->sum, other->scale);
	if (other->rest != 0)
		add_to_rest(accumulator, state, other->rest);
}

const AggKernel agg_exact_sum = {.state_size = sizeof(ExactSum),
                                 .counts = true,
                                 .wants_flat = true,
                                 AGG_LOOPS(exact_sum),
                                 .add_total = exact_sum_add_total,
                                 .nreferences = 1,
                                 .references = {offsetof(ExactSum, rest)}};

SIMD_INLINE void
exact_moments_step(const Accumulator *accumulator, ExactMoments *state, const Vector *values,
                   int row)
{
	int64 value = values->integers[row];
	int scale = lane_scale(values);

	if (!has_narrow_lanes(accumulator, values))
	{
		Datum numeric = vector_datum(values, row);

		if (!scaled_from_numeric(numeric, &value, &scale))
		{
			add_numeric(accumulator, &state->values, numeric);
			add_numeric(accumulator, &state->squares,
			            DirectFunctionCall2(numeric_mul, numeric, numeric));
			return;
		}
	}
	add_scaled(accumulator, &state->values, 1, value, scale);
	add_scaled(accumulator, &state->squares, 1, (int128) value * value, 2 * scale);
}

AGG_DEFINE_SCATTER(exact_moments, ExactMoments)

static void
exact_moments_add(const Accumulator *accumulator, void *state, const AggInput *input)
{
	const Vector *values = input->args[0];
	ExactMoments *moments = state;
	uint128 squares = 0;

	if (!has_narrow_lanes(accumulator, values) || !values->has_range ||
	    values->min < -MAX_SQUARED_LANE || values->max > MAX_SQUARED_LANE)
	{
		for (int i = 0; i < input->count; i++)
			exact_moments_step(accumulator, moments, values, input->rows[i]);
		return;
	}
	for (int i = 0; i < input->count; i++)
		squares += (int128) values->integers[input->rows[i]] * values->integers[input->rows[i]];
	exact_sum_add(accumulator, &moments->values, input);
	add_scaled(accumulator, &moments->squares, input->count, (int128) squares,
	           2 * lane_scale(values));
}

static void
exact_moments_merge(const Accumulator *accumulator, void *state, const void *from)
{
	ExactMoments *moments = state;
	const ExactMoments *other = from;

	exact_sum_merge(accumulator, &moments->values, &other->values);
	exact_sum_merge(accumulator, &moments->squares, &other->squares);
}

const AggKernel agg_exact_moments = {
	.state_size = sizeof(ExactMoments),
	.counts = true,
	.wants_flat = true,
	.sum = &agg_exact_sum,
	AGG_LOOPS(exact_moments),
	.nreferences = 2,
	.references = {offsetof(ExactMoments, values.rest), offsetof(ExactMoments, squares.rest)}};

static Datum
sum_to_numeric(const ExactSum *state)
{
	Datum sum = scaled_to_numeric(state->sum, state->scale);

	return state->rest == 0 ? sum : DirectFunctionCall2(numeric_add, sum, state->rest);
}

void
agg_final_small_sum(const AggResult *result, void *state, VectorBuilder *out, int row)
{
	const SmallSum *sum = state;

	if (sum->count == 0)
		vector_builder_set_null(out, row);
	else
		vector_builder_set_datum(out, row, sum->sum);
}

void
agg_final_exact_sum(const AggResult *result, void *state, VectorBuilder *out, int row)
{
	const ExactSum *sum = state;

	if (sum->count == 0)
		vector_builder_set_null(out, row);
	else if (sum->rest == 0)
		vector_builder_set_scaled(out, row, sum->sum, sum->scale);
	else
		vector_builder_set_datum(out, row, sum_to_numeric(sum));
}

void
agg_final_exact_avg(const AggResult *result, void *state, VectorBuilder *out, int row)
{
	const ExactSum *sum = state;
	Scaled quotient;

	if (sum->count == 0)
		vector_builder_set_null(out, row);
	else if (sum->rest == 0 && sum->sum == (int64) sum->sum &&
	         scaled_divide((Scaled){sum->sum, sum->scale}, (Scaled){sum->count, 0}, &quotient))
		vector_builder_set_scaled(out, row, quotient.value, quotient.scale);
	else
		vector_builder_set_datum(out, row,
		                         DirectFunctionCall2(numeric_div, sum_to_numeric(sum),
		                                             scaled_to_numeric(sum->count, 0)));
}

void
agg_final_small_avg(const AggResult *result, void *state, VectorBuilder *out, int row)
{
	const SmallSum *sum = state;

	agg_final_exact_avg(result, &(ExactSum){.count = sum->count, .sum = (int64) sum->sum}, out,
	                    row);
}

/*
 * The square root to the scale of its argument. Where sqrt() picks another scale, it is given
 * enough decimals that rounding its result again is as good as rounding once.
 */
static Datum
root_at_scale(Datum numeric)
{
	int scale = DatumGetInt32(DirectFunctionCall1(numeric_scale, numeric));
	Datum root = DirectFunctionCall1(numeric_sqrt, numeric);

	if (DatumGetInt32(DirectFunctionCall1(numeric_scale, root)) == scale)
		return root;

	int decimals = Min(2 * scale + SCALED_WIDE_MAX_DIGITS, NUMERIC_MAX_DISPLAY_SCALE);
	Datum padded = DirectFunctionCall2(numeric_round, numeric, Int32GetDatum(decimals));

	return DirectFunctionCall2(numeric_round, DirectFunctionCall1(numeric_sqrt, padded),
	                           Int32GetDatum(scale));
}

/*
 * root_at_scale() for a positive value. The radicand may exceed 128 bits, but its distance from the
 * square of an estimate does not, so that comes out right modulo 2^128.
 */
static bool
take_scaled_root(Scaled *number)
{
	uint128 unit = scaled_power_of_ten(number->scale);
	uint128 radicand = number->value * unit;
	double estimate = sqrt((double) number->value * (double) unit);

	if (estimate >= MAX_ESTIMATED_ROOT)
		return false;

	int128 root = (int128) estimate;

	root += (int64) ((double) (int128) (radicand - (uint128) root * root) / (2 * estimate));
	while ((int128) (radicand - (uint128) root * root) > root)
		root++;
	while ((int128) (radicand - (uint128) root * root) <= -root)
		root--;
	number->value = root;
	return true;
}

/* The result in integers, which is false if they cannot hold it. */
static bool
scaled_variance(const AggResult *result, const ExactMoments *moments, Scaled *variance)
{
	const ExactSum *values = &moments->values;
	const ExactSum *squares = &moments->squares;
	int128 total;
	int64 spread;
	int64 pairs;

	if (values->rest != 0 || squares->rest != 0 || squares->scale != 2 * values->scale ||
	    values->sum != (int64) values->sum ||
	    __builtin_mul_overflow(squares->sum, values->count, &total) ||
	    __builtin_sub_overflow(total, values->sum * values->sum, &spread) ||
	    __builtin_mul_overflow(values->count, values->count - result->sample, &pairs))
		return false;
	*variance = (Scaled){0};
	return spread <= 0 ||
	       (scaled_divide((Scaled){spread, squares->scale}, (Scaled){pairs, 0}, variance) &&
	        (!result->root || take_scaled_root(variance)));
}

void
agg_final_exact_variance(const AggResult *result, void *state, VectorBuilder *out, int row)
{
	const ExactMoments *moments = state;
	int64 count = moments->values.count;
	Scaled scaled;

	if (count <= result->sample)
	{
		vector_builder_set_null(out, row);
		return;
	}
	if (scaled_variance(result, moments, &scaled))
	{
		vector_builder_set_scaled(out, row, scaled.value, scaled.scale);
		return;
	}

	Datum sum = sum_to_numeric(&moments->values);
	Datum zero = scaled_to_numeric(0, 0);
	Datum spread = DirectFunctionCall2(numeric_sub,
	                                   DirectFunctionCall2(numeric_mul, scaled_to_numeric(count, 0),
	                                                       sum_to_numeric(&moments->squares)),
	                                   DirectFunctionCall2(numeric_mul, sum, sum));

	if (numeric_is_nan(DatumGetNumeric(spread)))
		vector_builder_set_datum(out, row, spread);
	else if (DatumGetBool(DirectFunctionCall2(numeric_le, spread, zero)))
		vector_builder_set_datum(out, row, zero);
	else
	{
		Datum variance = DirectFunctionCall2(
			numeric_div, spread, scaled_to_numeric((int128) count * (count - result->sample), 0));

		vector_builder_set_datum(out, row, result->root ? root_at_scale(variance) : variance);
	}
}

void
agg_final_small_variance(const AggResult *result, void *state, VectorBuilder *out, int row)
{
	const SmallMoments *small = state;
	int64 count = small->values.count;
	int128 sum = (int64) small->values.sum + small->wraps * ((int128) 1 << 64);

	agg_final_exact_variance(result,
	                         &(ExactMoments){.values = {.count = count, .sum = sum},
	                                         .squares = {.count = count, .sum = small->squares}},
	                         out, row);
}
