/*
 * Arithmetic on numerics as scaled integers: in 64 bits where the results fit, and else in 128.
 */
#include "vector/arithmetic.h"

#include "vector/builder.h"

static const Selection first_row = {.count = 1};

LaneRange
decimals_limits(int digits)
{
	int128 largest = scaled_power_of_ten(digits) - 1;

	return (LaneRange){-largest, largest};
}

/* Work on a constant is done for its one lane. */
static const Selection *
lanes_in_use(const Vector *vector, const Selection *rows)
{
	return vector->form == VECTOR_CONSTANT ? &first_row : rows;
}

static Vector *
publish_scaled(Vector *vector, VectorForm form, VectorLanes lanes, int scale)
{
	vector->form = form;
	vector->lanes = lanes;
	vector->scale = scale;
	return vector;
}

static bool
split_datums(const Vector *vector, const Selection *rows, VectorLanes lanes, LaneBuffer *buffer)
{
	int common_scale = -1;
	int scale;

	foreach_row(row, lanes_in_use(vector, rows))
	{
		Datum value = vector->datums[vector_lane(vector, row)];

		if (lanes == LANES_SCALED ? !scaled_from_numeric(value, &buffer->integers[row], &scale)
		                          : !scaled_wide_from_numeric(value, &buffer->wide[row], &scale))
			return false;
		if (scale != common_scale && common_scale >= 0)
			return false;
		common_scale = scale;
	}
	publish_scaled(lanes_publish(buffer),
	               vector->form == VECTOR_CONSTANT ? VECTOR_CONSTANT : VECTOR_FLAT, lanes,
	               common_scale);
	return true;
}

const Vector *
decimals_load(const Vector *vector, const Selection *rows, LaneBuffer *buffer)
{
	if (vector->lanes != LANES_DATUM)
		return vector->form == VECTOR_CONSTANT ? vector : lanes_flatten(vector, rows, buffer);
	if (split_datums(vector, rows, LANES_SCALED, buffer) ||
	    split_datums(vector, rows, LANES_SCALED_WIDE, buffer))
		return &buffer->vector;
	return NULL;
}

/* False unless the row of any vector of numerics has up to 18 digits. */
static inline bool
read_narrow(const Vector *vector, int row, Scaled *number)
{
	uint32 lane = vector_lane(vector, row);
	int64 value = 0;

	number->scale = vector->scale;
	if (vector->lanes == LANES_SCALED)
		value = vector->integers[lane];
	else if (vector->lanes != LANES_DATUM ||
	         !scaled_from_numeric(vector->datums[lane], &value, &number->scale))
		return false;
	number->value = value;
	return number->scale <= SCALED_MAX_DIGITS;
}

/* Two numbers of 64 bits have a product of 128. */
static inline int128
widen_to_scale(Scaled number, int scale)
{
	return (int128) (int64) number.value * (int64) scaled_power_of_ten(scale - number.scale);
}

const Vector *
decimals_load_values(const Vector *vector, const Selection *rows, LaneBuffer *buffer)
{
	LaneRange limits = decimals_limits(SCALED_MAX_DIGITS);
	int64 values[VECTOR_SIZE];
	int8 scales[VECTOR_SIZE];
	int scale = 0;
	bool narrow = true;

	if (vector->lanes != LANES_DATUM || vector->form == VECTOR_CONSTANT)
		return decimals_load(vector, rows, buffer);
	foreach_row(row, rows)
	{
		Scaled number;

		if (!read_narrow(vector, row, &number))
			return decimals_load(vector, rows, buffer);
		values[row] = (int64) number.value;
		scales[row] = (int8) number.scale;
		scale = Max(scale, number.scale);
	}
	foreach_row(row, rows)
	{
		int128 value = widen_to_scale((Scaled){values[row], scales[row]}, scale);

		narrow &= value >= limits.min && value <= limits.max;
		buffer->integers[row] = (int64) value;
	}
	if (!narrow)
		foreach_row(row, rows)
			buffer->wide[row] = widen_to_scale((Scaled){values[row], scales[row]}, scale);
	return publish_scaled(lanes_publish(buffer), VECTOR_FLAT,
	                      narrow ? LANES_SCALED : LANES_SCALED_WIDE, scale);
}

static Vector *
combine_wide(Arithmetic operation, const Vector *left, const Vector *right, const Selection *rows,
             LaneBuffer *out)
{
	LaneRange limits = decimals_limits(SCALED_WIDE_MAX_DIGITS);
	bool overflow = false;

	foreach_row(row, rows)
	{
		int128 a = decimals_at(left, row);
		int128 b = decimals_at(right, row);
		int128 result;

		if (operation == ARITHMETIC_MULTIPLY)
			overflow |= __builtin_mul_overflow(a, b, &result);
		else
			overflow |= __builtin_add_overflow(a, operation == ARITHMETIC_ADD ? b : -b, &result);
		overflow |= result < limits.min || result > limits.max;
		out->wide[row] = result;
	}
	return overflow ? NULL : lanes_publish(out);
}

/* Combines the lanes as they are, and gives the result `scale`. */
static Vector *
combine_lanes(Arithmetic operation, const Vector *left, const Vector *right, int scale,
              const Selection *rows, LaneBuffer *out)
{
	VectorForm form = VECTOR_FLAT;

	if (left->form == VECTOR_CONSTANT && right->form == VECTOR_CONSTANT)
	{
		form = VECTOR_CONSTANT;
		rows = &first_row;
	}
	if (left->lanes == LANES_SCALED && right->lanes == LANES_SCALED && scale <= SCALED_MAX_DIGITS &&
	    integers_combine(operation, left, right, decimals_limits(SCALED_MAX_DIGITS), rows, out))
		return publish_scaled(&out->vector, form, LANES_SCALED, scale);
	if (scale <= SCALED_WIDE_MAX_DIGITS && combine_wide(operation, left, right, rows, out))
		return publish_scaled(&out->vector, form, LANES_SCALED_WIDE, scale);
	return NULL;
}

static Vector *
add_digits(const Vector *vector, int scale, const Selection *rows, LaneBuffer *out)
{
	int128 wide = scaled_power_of_ten(scale - vector->scale);
	int64 narrow = (int64) wide;
	Vector factor = {.form = VECTOR_CONSTANT, .lanes = LANES_SCALED_WIDE, .wide = &wide};

	if (narrow == wide)
	{
		factor.lanes = LANES_SCALED;
		factor.integers = &narrow;
	}
	return combine_lanes(ARITHMETIC_MULTIPLY, vector, &factor, scale, rows, out);
}

/* The divisor is a power of ten, and at least ten. */
static inline int128
divide_rounding(int128 value, int128 divisor, Rounding rounding)
{
	bool narrow = value == (int64) value && divisor == (int64) divisor;
	int128 quotient = narrow ? (int64) value / (int64) divisor : value / divisor;
	int128 rest = value - quotient * divisor;

	if (rounding == ROUNDING_NEAREST)
		return quotient + (rest >= divisor / 2) - (-rest >= divisor / 2);
	return quotient + (rounding == ROUNDING_UP && rest > 0) -
	       (rounding == ROUNDING_DOWN && rest < 0);
}

bool
decimals_rescale_value(int128 value, int from_scale, int scale, Rounding rounding, int128 *result)
{
	if (from_scale <= scale)
		return !__builtin_mul_overflow(value, scaled_power_of_ten(scale - from_scale), result);
	*result = divide_rounding(value, scaled_power_of_ten(from_scale - scale), rounding);
	return true;
}

static Vector *
drop_digits(const Vector *vector, int scale, Rounding rounding, const Selection *rows,
            LaneBuffer *out)
{
	int128 divisor = scaled_power_of_ten(vector->scale - scale);

	foreach_row(row, lanes_in_use(vector, rows))
	{
		int128 value = divide_rounding(decimals_at(vector, row), divisor, rounding);

		if (vector->lanes == LANES_SCALED)
			out->integers[row] = (int64) value;
		else
			out->wide[row] = value;
	}
	return publish_scaled(lanes_publish(out), vector->form, vector->lanes, scale);
}

/* For numerics that differ in scale, as quotients do. The results must fit in 64 bits. */
static Vector *
rescale_each(const Vector *vector, int scale, Rounding rounding, const Selection *rows,
             LaneBuffer *out)
{
	LaneRange limits = decimals_limits(SCALED_MAX_DIGITS);

	if (scale > SCALED_MAX_DIGITS)
		return NULL;
	foreach_row(row, rows)
	{
		int128 value;
		int own;

		if (!scaled_wide_from_numeric(vector->datums[vector_lane(vector, row)], &value, &own) ||
		    !decimals_rescale_value(value, own, scale, rounding, &value))
			return NULL;
		if (value < limits.min || value > limits.max)
			return NULL;
		out->integers[row] = (int64) value;
	}
	return publish_scaled(lanes_publish(out), VECTOR_FLAT, LANES_SCALED, scale);
}

Vector *
decimals_rescale(const Vector *vector, int scale, Rounding rounding, const Selection *rows,
                 LaneBuffer *out)
{
	if (scale < 0 || scale > SCALED_WIDE_MAX_DIGITS)
		return NULL;

	LaneBuffer buffer;
	const Vector *values = decimals_load(vector, rows, &buffer);

	if (values == NULL)
		return rescale_each(vector, scale, rounding, rows, out);
	if (scale >= values->scale)
		return add_digits(values, scale, rows, out);
	return drop_digits(values, scale, rounding, rows, out);
}

bool
decimals_align(const Vector **left, const Vector **right, const Selection *rows, LaneBuffer *buffer)
{
	if ((*left)->scale < (*right)->scale)
		*left = add_digits(*left, (*right)->scale, rows, buffer);
	else if ((*left)->scale > (*right)->scale)
		*right = add_digits(*right, (*left)->scale, rows, buffer);
	return *left != NULL && *right != NULL;
}

Vector *
decimals_combine(Arithmetic operation, const Vector *left, const Vector *right,
                 const Selection *rows, LaneBuffer *out)
{
	LaneBuffer aligned;

	if (operation == ARITHMETIC_MULTIPLY)
		return combine_lanes(operation, left, right, left->scale + right->scale, rows, out);
	if (!decimals_align(&left, &right, rows, &aligned))
		return NULL;
	return combine_lanes(operation, left, right, left->scale, rows, out);
}

const Vector *
decimals_combine_each(Arithmetic operation, const Vector *left, const Vector *right,
                      const Selection *rows)
{
	VectorBuilder *out = vector_builder_create();
	LaneBuffer constant;
	const Vector **fixed = left->form == VECTOR_CONSTANT ? &left : &right;

	/* A constant is taken apart only once. */
	if ((*fixed)->form == VECTOR_CONSTANT &&
	    (*fixed = decimals_load(*fixed, rows, &constant)) == NULL)
		return NULL;
	foreach_row(row, rows)
	{
		Scaled a;
		Scaled b;

		if (!read_narrow(left, row, &a) || !read_narrow(right, row, &b))
			return NULL;

		Scaled result = {.scale = Max(a.scale, b.scale)};

		if (operation == ARITHMETIC_MULTIPLY)
			result = (Scaled){(int128) (int64) a.value * (int64) b.value, a.scale + b.scale};
		else if (operation == ARITHMETIC_ADD)
			result.value = widen_to_scale(a, result.scale) + widen_to_scale(b, result.scale);
		else if (operation == ARITHMETIC_SUBTRACT)
			result.value = widen_to_scale(a, result.scale) - widen_to_scale(b, result.scale);
		else if (!scaled_divide(a, b, &result))
			return NULL;
		vector_builder_set_scaled(out, row, result.value, result.scale);
	}
	return vector_builder_finish(out, rows);
}
