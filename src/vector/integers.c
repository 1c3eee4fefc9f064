/*
 * Integer arithmetic. The operands' ranges usually prove that nothing overflows, and then the
 * loops have no checks.
 */
#include "vector/arithmetic.h"

#include "vector/simd.h"

static const LaneRange int32_range = {-PG_INT32_MAX, PG_INT32_MAX};

/* The arithmetic is unsigned because rows in the gaps may overflow. */
SIMD_INLINE void
combine_unchecked_body(Arithmetic operation, bool narrow, const int64 *left, const int64 *right,
                       const Selection *rows, int64 *restrict out)
{
	const uint64 *a = (const uint64 *) left;
	const uint64 *b = (const uint64 *) right;

	if (operation == ARITHMETIC_ADD)
		LANES_COVER(rows, out[row] = (int64) (a[row] + b[row]));
	else if (operation == ARITHMETIC_SUBTRACT)
		LANES_COVER(rows, out[row] = (int64) (a[row] - b[row]));
	else if (operation == ARITHMETIC_MULTIPLY)
		LANES_COVER(rows, out[row] = (int64) (a[row] * b[row]));
	else if (narrow)
		/* A double holds such a quotient closely enough to truncate it, and divides faster. */
		LANES_EACH(rows, out[row] = (int32) ((double) (int32) left[row] / (int32) right[row]));
	else
		LANES_EACH(rows, out[row] = left[row] / right[row]);
	if (operation == ARITHMETIC_MODULO)
		LANES_COVER(rows, out[row] = (int64) (a[row] - (uint64) out[row] * b[row]));
}
static SIMD_KERNEL(void, combine_unchecked,
                   (Arithmetic operation, bool narrow, const int64 *left, const int64 *right,
                    const Selection *rows, int64 *out),
                   (operation, narrow, left, right, rows, out));

/* Adds, subtracts or multiplies where one side is a constant, as `factor` * lane + `term`. Only 1
 * or -1 has a term. */
SIMD_INLINE void
combine_linear_body(const int64 *lanes, uint64 factor, uint64 term, const Selection *rows,
                    int64 *restrict out)
{
	if (factor == 1)
		LANES_COVER(rows, out[row] = (int64) (term + lanes[row]));
	else if (factor == (uint64) -1)
		LANES_COVER(rows, out[row] = (int64) (term - lanes[row]));
	else
		LANES_COVER(rows, out[row] = (int64) (factor * lanes[row]));
}
static SIMD_KERNEL(void, combine_linear,
                   (const int64 *lanes, uint64 factor, uint64 term, const Selection *rows,
                    int64 *out),
                   (lanes, factor, term, rows, out));

/* Division and remainder of values that are not negative by a power of two. */
SIMD_INLINE void
take_bits_body(const int64 *values, int shift, uint64 mask, const Selection *rows,
               int64 *restrict out)
{
	LANES_COVER(rows, out[row] = (int64) ((uint64) values[row] >> shift & mask));
}
static SIMD_KERNEL(void, take_bits,
                   (const int64 *values, int shift, uint64 mask, const Selection *rows, int64 *out),
                   (values, shift, mask, rows, out));

static bool
combine_checked(Arithmetic operation, const int64 *a, const int64 *b, const Selection *rows,
                int64 *out)
{
	bool overflow = false;

	if (operation == ARITHMETIC_ADD)
		LANES_EACH(rows, overflow |= __builtin_add_overflow(a[row], b[row], &out[row]));
	else if (operation == ARITHMETIC_SUBTRACT)
		LANES_EACH(rows, overflow |= __builtin_sub_overflow(a[row], b[row], &out[row]));
	else
		LANES_EACH(rows, overflow |= __builtin_mul_overflow(a[row], b[row], &out[row]));
	return !overflow;
}

static int128
range_magnitude(LaneRange range)
{
	return Max(-range.min, range.max);
}

static LaneRange
range_of_product(LaneRange a, LaneRange b)
{
	int128 corners[] = {a.min * b.min, a.min * b.max, a.max * b.min, a.max * b.max};

	return (LaneRange){Min(Min(corners[0], corners[1]), Min(corners[2], corners[3])),
	                   Max(Max(corners[0], corners[1]), Max(corners[2], corners[3]))};
}

static LaneRange
range_of_result(Arithmetic operation, LaneRange a, LaneRange b)
{
	int128 remainder = range_magnitude(b) - 1;

	switch (operation)
	{
		case ARITHMETIC_ADD:
			return (LaneRange){a.min + b.min, a.max + b.max};
		case ARITHMETIC_SUBTRACT:
			return (LaneRange){a.min - b.max, a.max - b.min};
		case ARITHMETIC_MULTIPLY:
			return range_of_product(a, b);
		case ARITHMETIC_DIVIDE:
			if (b.min > 0)
				return (LaneRange){a.min / (a.min < 0 ? b.min : b.max),
				                   a.max / (a.max < 0 ? b.max : b.min)};
			return (LaneRange){-range_magnitude(a), range_magnitude(a)};
		default:
			return (LaneRange){a.min < 0 ? -remainder : 0, a.max > 0 ? remainder : 0};
	}
}

static bool
division_traps(const int64 *a, const int64 *b, const Selection *rows)
{
	bool traps = false;

	LANES_EACH(rows, traps |= (b[row] == 0) | ((b[row] == -1) & (a[row] == PG_INT64_MIN)));
	return traps;
}

/* NULL unless one side is a constant and the ranges prove that nothing overflows. */
static Vector *
combine_with_constant(Arithmetic operation, const Vector *left, const Vector *right,
                      LaneRange limits, const Selection *rows, LaneBuffer *out)
{
	const Vector *flat = left->form == VECTOR_FLAT ? left : right;
	const Vector *constant = left->form == VECTOR_FLAT ? right : left;

	if (operation >= ARITHMETIC_DIVIDE || flat->form != VECTOR_FLAT ||
	    constant->form != VECTOR_CONSTANT)
		return NULL;

	LaneRange range = range_of_result(operation, lanes_range(left, rows), lanes_range(right, rows));
	uint64 value = constant->integers[0];

	if (!range_covers(limits, range))
		return NULL;
	if (operation == ARITHMETIC_MULTIPLY)
		combine_linear(flat->integers, value, 0, rows, out->integers);
	else if (operation == ARITHMETIC_SUBTRACT && flat == right)
		combine_linear(flat->integers, -1, value, rows, out->integers);
	else
		combine_linear(flat->integers, 1, operation == ARITHMETIC_ADD ? value : -value, rows,
		               out->integers);
	return lanes_set_range(lanes_publish(out), range);
}

Vector *
integers_combine(Arithmetic operation, const Vector *left, const Vector *right, LaneRange limits,
                 const Selection *rows, LaneBuffer *out)
{
	Vector *result = combine_with_constant(operation, left, right, limits, rows, out);
	LaneBuffer buffers[2];

	if (result != NULL)
		return result;
	left = lanes_flatten(left, rows, &buffers[0]);
	right = lanes_flatten(right, rows, &buffers[1]);

	LaneRange a = lanes_range(left, rows);
	LaneRange b = lanes_range(right, rows);
	bool divides = operation >= ARITHMETIC_DIVIDE;

	if (divides && b.min <= 0 && division_traps(left->integers, right->integers, rows))
		return NULL;

	LaneRange range = range_of_result(operation, a, b);
	bool proven = range_covers(limits, range);
	bool by_bits =
		divides && a.min >= 0 && b.min > 0 && b.min == b.max && (b.min & (b.min - 1)) == 0;

	if (by_bits && operation == ARITHMETIC_MODULO)
		take_bits(left->integers, 0, (uint64) b.min - 1, rows, out->integers);
	else if (by_bits)
		take_bits(left->integers, __builtin_ctzll((uint64) b.min), PG_UINT64_MAX, rows,
		          out->integers);
	else if (proven || divides)
		combine_unchecked(operation, range_covers(int32_range, a) && range_covers(int32_range, b),
		                  left->integers, right->integers, rows, out->integers);
	else if (!combine_checked(operation, left->integers, right->integers, rows, out->integers))
		return NULL;
	result = lanes_publish(out);
	if (!proven && !lanes_fit(result, rows, limits, &range))
		return NULL;
	return lanes_set_range(result, range);
}

Vector *
integers_absolute(const Vector *vector, LaneRange limits, const Selection *rows, LaneBuffer *out)
{
	const Vector *flat = lanes_flatten(vector, rows, out);
	const int64 *values = flat->integers;
	LaneRange range;

	if (!lanes_fit(flat, rows, (LaneRange){-limits.max, limits.max}, &range))
		return NULL;
	LANES_EACH(rows, out->integers[row] = values[row] < 0 ? -values[row] : values[row]);
	return lanes_set_range(lanes_publish(out), (LaneRange){0, range_magnitude(range)});
}
