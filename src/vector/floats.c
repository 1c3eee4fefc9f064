/*
 * Float arithmetic and conversions. A float4 operation is done as float8 and then narrowed, which
 * rounds to the same value because float8 has more than twice the digits.
 */
#include "vector/arithmetic.h"

#include <math.h>

#include "vector/scaled.h"
#include "vector/simd.h"

#define EXACT_INTEGER_MAX (INT64CONST(1) << 53)
#define EXACT_POWER_OF_TEN_MAX 22

typedef union Float4Bits
{
	int32 bits;
	float value;
} Float4Bits;

typedef union Float8Bits
{
	int64 bits;
	double value;
} Float8Bits;

/* Whether the result overflowed or underflowed, if `inputs` are finite and not zero. */
SIMD_INLINE int64
is_lost(double result, double a, double b)
{
	return ((fabs(result) == INFINITY) & (fabs(a) != INFINITY) & (fabs(b) != INFINITY)) |
	       ((result == 0) & (a != 0) & (b != 0));
}

SIMD_INLINE bool
combine_body(Arithmetic operation, const double *a, const double *b, const Selection *rows,
             double *restrict out)
{
	int64 trouble = 0;

	if (operation == ARITHMETIC_ADD)
		LANES_EACH(rows, out[row] = a[row] + b[row]);
	else if (operation == ARITHMETIC_SUBTRACT)
		LANES_EACH(rows, out[row] = a[row] - b[row]);
	else if (operation == ARITHMETIC_MULTIPLY)
		LANES_EACH(rows, out[row] = a[row] * b[row]);
	else
		LANES_EACH(rows, (out[row] = a[row] / b[row], trouble |= b[row] == 0));

	if (operation >= ARITHMETIC_MULTIPLY)
		LANES_EACH(rows, trouble |= is_lost(out[row], a[row], b[row]));
	else
		LANES_EACH(rows, trouble |= fabs(out[row]) == INFINITY);
	return trouble == 0;
}
static SIMD_KERNEL(bool, combine,
                   (Arithmetic operation, const double *a, const double *b, const Selection *rows,
                    double *out),
                   (operation, a, b, rows, out));

Vector *
floats_combine(Arithmetic operation, const Vector *left, const Vector *right, const Selection *rows,
               LaneBuffer *out)
{
	if (!combine(operation, (const double *) left->integers, (const double *) right->integers, rows,
	             out->floats))
		return NULL;
	return lanes_publish(out);
}

SIMD_INLINE Vector *
floats_from_float4_body(const Vector *vector, const Selection *rows, LaneBuffer *out)
{
	const int64 *values = vector->integers;

	LANES_EACH(rows, out->floats[row] = (Float4Bits){.bits = (int32) values[row]}.value);
	return lanes_publish(out);
}
SIMD_KERNEL(Vector *, floats_from_float4,
            (const Vector *vector, const Selection *rows, LaneBuffer *out), (vector, rows, out));

Vector *
floats_to_float4(const Vector *vector, const Selection *rows, LaneBuffer *out)
{
	const double *values = (const double *) vector->integers;
	int64 trouble = 0;

	foreach_row(row, rows)
	{
		Float4Bits narrow = {.value = (float) values[row]};

		trouble |= is_lost(narrow.value, values[row], 1);
		out->integers[row] = narrow.bits;
	}
	return trouble ? NULL : lanes_publish(out);
}

SIMD_INLINE Vector *
floats_to_integers_body(const Vector *vector, LaneRange limits, const Selection *rows,
                        LaneBuffer *out)
{
	const double *values = (const double *) vector->integers;
	double min = (double) limits.min;

	foreach_row(row, rows)
	{
		double rounded = rint(values[row]);

		if (!(rounded >= min && rounded < -min))
			return NULL;
		out->integers[row] = (int64) rounded;
	}
	return lanes_publish(out);
}
SIMD_KERNEL(Vector *, floats_to_integers,
            (const Vector *vector, LaneRange limits, const Selection *rows, LaneBuffer *out),
            (vector, limits, rows, out));

Vector *
floats_from_scaled(const Vector *vector, int scale, const Selection *rows, LaneBuffer *out)
{
	const int64 *values = vector->integers;
	LaneRange range;

	if (scale == 0)
	{
		LANES_EACH(rows, out->floats[row] = (double) values[row]);
		return lanes_publish(out);
	}

	/* The quotient of two exact floats is correctly rounded. */
	if (scale > EXACT_POWER_OF_TEN_MAX ||
	    !lanes_fit(vector, rows, (LaneRange){-EXACT_INTEGER_MAX, EXACT_INTEGER_MAX}, &range))
		return NULL;

	double divisor = (double) scaled_power_of_ten(scale);

	LANES_EACH(rows, out->floats[row] = (double) values[row] / divisor);
	return lanes_publish(out);
}

SIMD_INLINE int64
order_key(int64 bits)
{
	int64 magnitude = bits & PG_INT64_MAX;
	int64 key = bits < 0 ? -magnitude : magnitude;

	return magnitude > (Float8Bits){.value = INFINITY}.bits ? PG_INT64_MAX : key;
}

SIMD_INLINE Vector *
floats_order_keys_body(const Vector *vector, const Selection *rows, LaneBuffer *out)
{
	const int64 *values = vector->integers;

	LANES_COVER(rows, out->integers[row] = order_key(values[row]));
	return lanes_publish(out);
}
SIMD_KERNEL(Vector *, floats_order_keys,
            (const Vector *vector, const Selection *rows, LaneBuffer *out), (vector, rows, out));
