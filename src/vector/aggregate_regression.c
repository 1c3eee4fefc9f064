/*
 * The one state behind corr, covar_* and regr_*. As with other floats, values enter it in their
 * order and by the server's arithmetic. The server's own final functions read it.
 */
#include "vector/aggregate.h"

#include "catalog/pg_type_d.h"
#include "utils/array.h"
#include "utils/float.h"

typedef struct Axis
{
	double sum;
	double squares; /* of the distances from the mean */
} Axis;

/* In the order of the array that the final functions take. */
typedef struct Regression
{
	double count;
	Axis x;
	Axis y;
	double products; /* of the two distances */
} Regression;

static inline bool
has_pair(const AggInput *input, int row)
{
	return !vector_is_null(input->args[0], row) && !vector_is_null(input->args[1], row);
}

static inline double
float_at(const Vector *values, int row)
{
	return DatumGetFloat8(values->datums[vector_lane(values, row)]);
}

/* An infinity that finite numbers made is an error. Any other leaves the moment undefined. */
static double
settle_moment(double moment, bool sum_overflows, bool from_finite)
{
	if (from_finite && (sum_overflows || isinf(moment)))
		float_overflow_error();
	return isinf(moment) ? get_float8_nan() : moment;
}

static pg_noinline Regression
settle_infinities(Regression state, bool finite_x, bool finite_y)
{
	state.x.squares = settle_moment(state.x.squares, isinf(state.x.sum), finite_x);
	state.y.squares = settle_moment(state.y.squares, isinf(state.y.sum), finite_y);
	state.products = settle_moment(state.products, false, finite_x && finite_y);
	return state;
}

SIMD_INLINE void
add_pair(Regression *state, const AggInput *input, int row)
{
	const Regression earlier = *state;
	double y = float_at(input->args[0], row);
	double x = float_at(input->args[1], row);

	state->count++;
	state->x.sum += x;
	state->y.sum += y;
	if (unlikely(earlier.count == 0))
	{
		state->x.squares = isfinite(x) ? 0 : get_float8_nan();
		state->y.squares = isfinite(y) ? 0 : get_float8_nan();
		state->products = state->x.squares + state->y.squares;
		return;
	}

	double across = x * state->count - state->x.sum;
	double up = y * state->count - state->y.sum;
	double weight = 1 / (state->count * earlier.count);

	state->x.squares += across * across * weight;
	state->y.squares += up * up * weight;
	state->products += across * up * weight;
	if (unlikely(!isfinite(state->x.sum + state->y.sum + state->x.squares + state->y.squares +
	                       state->products)))
		*state = settle_infinities(*state, !isinf(earlier.x.sum) && !isinf(x),
		                           !isinf(earlier.y.sum) && !isinf(y));
}

static void
regression_add(const Accumulator *accumulator, void *state, const AggInput *input)
{
	Regression local = *(Regression *) state;

	for (int i = 0; i < input->count; i++)
		if (has_pair(input, input->rows[i]))
			add_pair(&local, input, input->rows[i]);
	*(Regression *) state = local;
}

static void
regression_scatter(const Accumulator *accumulator, char *const *groups, const AggInput *input)
{
	for (int i = 0; i < input->count; i++)
		if (has_pair(input, input->rows[i]))
			add_pair((Regression *) (groups[input->rows[i]] + accumulator->offset), input,
			         input->rows[i]);
}

static void
regression_merge(const Accumulator *accumulator, void *state, const void *from)
{
	Regression *into = state;
	const Regression *other = from;

	if (into->count == 0 || other->count == 0)
	{
		*into = into->count == 0 ? *other : *into;
		return;
	}

	double across = into->x.sum / into->count - other->x.sum / other->count;
	double up = into->y.sum / into->count - other->y.sum / other->count;
	double weight = into->count * other->count / (into->count + other->count);

	into->count += other->count;
	into->x.sum = float8_pl(into->x.sum, other->x.sum);
	into->y.sum = float8_pl(into->y.sum, other->y.sum);
	into->x.squares += other->x.squares + weight * across * across;
	into->y.squares += other->y.squares + weight * up * up;
	into->products += other->products + weight * across * up;
	if (isinf(into->x.squares) || isinf(into->y.squares) || isinf(into->products))
		float_overflow_error();
}

const AggKernel agg_regression = {
	.state_size = sizeof(Regression), .takes_nulls = true, AGG_LOOPS(regression)};

void
agg_final_regression(const AggResult *result, void *state, VectorBuilder *out, int row)
{
	struct
	{
		ArrayType header;
		int length;
		int lower_bound;
		Regression elements;
	} array = {{.ndim = 1, .elemtype = FLOAT8OID},
	           sizeof(Regression) / sizeof(double),
	           1,
	           *(Regression *) state};
	FunctionCallInfo call = result->call;

	SET_VARSIZE(&array, sizeof(array));
	call->args[0] = (NullableDatum){.value = PointerGetDatum(&array)};
	call->isnull = false;
	vector_builder_set_datum(out, row, FunctionCallInvoke(call));
	if (call->isnull)
		vector_builder_set_null(out, row);
}

static void
pair_count_add(const Accumulator *accumulator, void *state, const AggInput *input)
{
	for (int i = 0; i < input->count; i++)
		*(int64 *) state += has_pair(input, input->rows[i]);
}

static void
pair_count_scatter(const Accumulator *accumulator, char *const *groups, const AggInput *input)
{
	for (int i = 0; i < input->count; i++)
		*(int64 *) (groups[input->rows[i]] + accumulator->offset) +=
			has_pair(input, input->rows[i]);
}

static void
pair_count_merge(const Accumulator *accumulator, void *state, const void *from)
{
	*(int64 *) state += *(const int64 *) from;
}

const AggKernel agg_pair_count = {
	.state_size = sizeof(int64), .takes_nulls = true, AGG_LOOPS(pair_count)};
