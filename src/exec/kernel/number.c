/*
 * Binds arithmetic and casts of integers, floats and numerics to their kernels.
 */
#include "exec/kernel/kernel.h"

#include "vector/arithmetic.h"
#include "vector/scaled.h"

#include "catalog/pg_type.h"

LaneRange
integer_limits(Oid type)
{
	if (type == INT2OID)
		return (LaneRange){PG_INT16_MIN, PG_INT16_MAX};
	if (type == INT4OID)
		return (LaneRange){PG_INT32_MIN, PG_INT32_MAX};
	return (LaneRange){PG_INT64_MIN, PG_INT64_MAX};
}

static bool
is_float(Oid type)
{
	return type == FLOAT4OID || type == FLOAT8OID;
}

static const Vector *
load_float8(const Call *call, int arg, const Selection *rows, LaneBuffer *buffer)
{
	const Vector *flat = lanes_flatten(call->values[arg], rows, buffer);

	return call->types[arg] == FLOAT4OID ? floats_from_float4(flat, rows, buffer) : flat;
}

static const Vector *
store_float(const Call *call, const Vector *float8s, const Selection *rows, LaneBuffer *out)
{
	if (float8s == NULL || call->result_type == FLOAT8OID)
		return float8s;
	return floats_to_float4(float8s, rows, out);
}

static const Vector *
integer_eval(Call *call, const Selection *rows, LaneBuffer *out)
{
	return integers_combine(call->kernel->operation, call->values[0], call->values[1],
	                        integer_limits(call->result_type), rows, out);
}

static const Vector *
float_eval(Call *call, const Selection *rows, LaneBuffer *out)
{
	LaneBuffer buffers[2];
	const Vector *left = load_float8(call, 0, rows, &buffers[0]);
	const Vector *right = load_float8(call, 1, rows, &buffers[1]);

	return store_float(call, floats_combine(call->kernel->operation, left, right, rows, out), rows,
	                   out);
}

static const Vector *
combine_numerics(Arithmetic operation, const Vector *left, const Vector *right,
                 const Selection *rows, LaneBuffer *out)
{
	LaneBuffer buffers[2];
	const Vector *a =
		operation != ARITHMETIC_DIVIDE ? decimals_load(left, rows, &buffers[0]) : NULL;
	const Vector *b = a != NULL ? decimals_load(right, rows, &buffers[1]) : NULL;

	return b != NULL ? decimals_combine(operation, a, b, rows, out)
	                 : decimals_combine_each(operation, left, right, rows);
}

static const Vector *
numeric_eval(Call *call, const Selection *rows, LaneBuffer *out)
{
	return combine_numerics(call->kernel->operation, call->values[0], call->values[1], rows, out);
}

/* Clears the sign bit of floats, or else flips it. */
static const Vector *
change_float_sign(const Call *call, bool clear, const Selection *rows, LaneBuffer *out)
{
	const int64 *values = lanes_flatten(call->values[0], rows, out)->integers;
	int64 sign = call->result_type == FLOAT4OID ? PG_INT32_MIN : PG_INT64_MIN;

	foreach_row(row, rows)
		out->integers[row] = clear ? values[row] & ~sign : values[row] ^ sign;
	return lanes_publish(out);
}

static const Vector *
negate_eval(Call *call, const Selection *rows, LaneBuffer *out)
{
	static const int64 nothing = 0;
	const Vector zero = {.form = VECTOR_CONSTANT, .lanes = LANES_SCALED, .integers = &nothing};

	if (is_float(call->result_type))
		return change_float_sign(call, false, rows, out);
	if (call->result_type != NUMERICOID)
		return integers_combine(ARITHMETIC_SUBTRACT, &zero, call->values[0],
		                        integer_limits(call->result_type), rows, out);
	return combine_numerics(ARITHMETIC_SUBTRACT, &zero, call->values[0], rows, out);
}

static const Vector *
absolute_eval(Call *call, const Selection *rows, LaneBuffer *out)
{
	const Vector *values = call->values[0];
	LaneBuffer buffer;

	if (is_float(call->result_type))
		return change_float_sign(call, true, rows, out);
	if (call->result_type == NUMERICOID)
		values = decimals_load(values, rows, &buffer);
	if (values == NULL || values->lanes == LANES_SCALED_WIDE ||
	    integers_absolute(values, integer_limits(call->result_type), rows, out) == NULL)
		return NULL;
	out->vector.lanes = values->lanes;
	out->vector.scale = values->scale;
	return &out->vector;
}

/* The same lanes in another role, if they are within the limits. */
static const Vector *
relabel(const Vector *vector, VectorLanes lanes, LaneRange limits, const Selection *rows,
        LaneBuffer *out)
{
	const Vector *flat = lanes_flatten(vector, rows, out);
	LaneRange range;

	if (!lanes_fit(flat, rows, limits, &range))
		return NULL;
	out->vector = (Vector){.lanes = lanes, .integers = flat->integers};
	return lanes_set_range(&out->vector, range);
}

static const Vector *
cast_integer(const Call *call, const Selection *rows, LaneBuffer *out)
{
	const Vector *values = call->values[0];

	if (call->result_type == NUMERICOID)
		return relabel(values, LANES_SCALED, decimals_limits(SCALED_MAX_DIGITS), rows, out);
	if (!is_float(call->result_type))
		return relabel(values, LANES_DATUM, integer_limits(call->result_type), rows, out);

	/* Going through float8 would round a large int8 twice. */
	values = call->result_type == FLOAT4OID
	             ? relabel(values, LANES_DATUM, integer_limits(INT4OID), rows, out)
	             : lanes_flatten(values, rows, out);
	if (values == NULL)
		return NULL;
	return store_float(call, floats_from_scaled(values, 0, rows, out), rows, out);
}

static const Vector *
cast_numeric(const Call *call, const Selection *rows, LaneBuffer *out)
{
	LaneBuffer buffer;
	const Vector *values = call->result_type == FLOAT8OID
	                           ? decimals_load_values(call->values[0], rows, &buffer)
	                           : decimals_rescale(call->values[0], 0, ROUNDING_NEAREST, rows, out);

	if (values == NULL || values->lanes == LANES_SCALED_WIDE)
		return NULL;
	if (call->result_type == FLOAT8OID)
		return floats_from_scaled(lanes_flatten(values, rows, &buffer), values->scale, rows, out);
	return relabel(values, LANES_DATUM, integer_limits(call->result_type), rows, out);
}

static const Vector *
cast_eval(Call *call, const Selection *rows, LaneBuffer *out)
{
	if (call->types[0] == NUMERICOID)
		return cast_numeric(call, rows, out);
	if (!is_float(call->types[0]))
		return cast_integer(call, rows, out);

	const Vector *values = load_float8(call, 0, rows, out);

	if (is_float(call->result_type))
		return store_float(call, values, rows, out);
	return floats_to_integers(values, integer_limits(call->result_type), rows, out);
}

static const Vector *
widen_eval(Call *call, const Selection *rows, LaneBuffer *out)
{
	if (call->result_type == INT4OID || call->result_type == INT8OID)
		return call->values[0];
	return cast_eval(call, rows, out);
}

static const Vector *
digits_eval(Call *call, const Selection *rows, LaneBuffer *out)
{
	int scale = call->nargs == 2 ? DatumGetInt32(call_setting(call, 1)) : 0;

	return decimals_rescale(call->values[0], scale, call->kernel->operation, rows, out);
}

static const Vector *
typmod_eval(Call *call, const Selection *rows, LaneBuffer *out)
{
	int32 typmod = DatumGetInt32(call_setting(call, 1));
	LaneRange range;

	if (typmod < VARHDRSZ)
		return call->values[0];

	/* A negative scale reads as one too large to have a kernel. */
	int precision = (typmod - VARHDRSZ) >> 16;
	int scale = (typmod - VARHDRSZ) & 0xffff;
	const Vector *values = decimals_rescale(call->values[0], scale, ROUNDING_NEAREST, rows, out);

	if (values == NULL || precision >= SCALED_WIDE_MAX_DIGITS)
		return values;
	if (values->lanes == LANES_SCALED_WIDE ||
	    !lanes_fit(values, rows, decimals_limits(precision), &range))
		return NULL;
	return values;
}

static bool
sum_keeps_order(const Call *call, int arg)
{
	return call->kernel->operation == ARITHMETIC_ADD ||
	       (call->kernel->operation == ARITHMETIC_SUBTRACT && arg == 0);
}

static bool
integer_keeps_order(const Call *call, int arg)
{
	if (call->kernel->operation == ARITHMETIC_MULTIPLY ||
	    (call->kernel->operation == ARITHMETIC_DIVIDE && arg == 0))
		return (int64) call_setting(call, 1 - arg) > 0;
	return sum_keeps_order(call, arg);
}

/* Casts and rounding. The bounds of floats may be NaN, which their kernels let through. */
static bool
conversion_keeps_order(const Call *call, int arg)
{
	return !is_float(call->types[0]);
}

const KernelFamily kernels_integer = {.eval = integer_eval, .keeps_order = integer_keeps_order};
const KernelFamily kernels_float = {.eval = float_eval};
const KernelFamily kernels_numeric = {.eval = numeric_eval, .keeps_order = sum_keeps_order};
const KernelFamily kernels_negate = {.eval = negate_eval};
const KernelFamily kernels_absolute = {.eval = absolute_eval};
const KernelFamily kernels_widen = {
	.nothrow = true, .eval = widen_eval, .keeps_order = conversion_keeps_order};
const KernelFamily kernels_cast = {.eval = cast_eval, .keeps_order = conversion_keeps_order};
const KernelFamily kernels_numeric_digits = {
	.setting_args = 1 << 1, .eval = digits_eval, .keeps_order = conversion_keeps_order};
const KernelFamily kernels_numeric_typmod = {
	.setting_args = 1 << 1, .eval = typmod_eval, .keeps_order = conversion_keeps_order};
