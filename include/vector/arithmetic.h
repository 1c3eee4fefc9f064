/*
 * Arithmetic on integers, floats and scaled numerics. No row of `rows` is NULL. A kernel raises
 * no error: it returns NULL, having written only to its buffer, if it cannot do one of the rows.
 */
#ifndef COLUMNAR_VECTOR_ARITHMETIC_H
#define COLUMNAR_VECTOR_ARITHMETIC_H

#include "vector/lanes.h"

typedef enum Arithmetic
{
	ARITHMETIC_ADD,
	ARITHMETIC_SUBTRACT,
	ARITHMETIC_MULTIPLY,
	ARITHMETIC_DIVIDE,
	ARITHMETIC_MODULO
} Arithmetic;

typedef enum Rounding
{
	ROUNDING_NEAREST, /* a half goes away from zero */
	ROUNDING_TOWARD_ZERO,
	ROUNDING_DOWN,
	ROUNDING_UP
} Rounding;

/* integers.c. Results must lie within `limits`. */
extern Vector *integers_combine(Arithmetic operation, const Vector *left, const Vector *right,
                                LaneRange limits, const Selection *rows, LaneBuffer *out);
extern Vector *integers_absolute(const Vector *vector, LaneRange limits, const Selection *rows,
                                 LaneBuffer *out);

/* floats.c. The operands are flat, and float8 unless the name says otherwise. */
extern Vector *floats_combine(Arithmetic operation, const Vector *left, const Vector *right,
                              const Selection *rows, LaneBuffer *out);
extern Vector *floats_from_float4(const Vector *vector, const Selection *rows, LaneBuffer *out);
extern Vector *floats_to_float4(const Vector *vector, const Selection *rows, LaneBuffer *out);
extern Vector *floats_to_integers(const Vector *vector, LaneRange limits, const Selection *rows,
                                  LaneBuffer *out);

/* Each lane / 10^scale, correctly rounded. With a scale of 0 it cannot fail. */
extern Vector *floats_from_scaled(const Vector *vector, int scale, const Selection *rows,
                                  LaneBuffer *out);

/* Integers in the order of the floats: NaN is the largest, and the zeros are one. */
extern Vector *floats_order_keys(const Vector *vector, const Selection *rows, LaneBuffer *out);

/* decimals.c. The values that `digits` digits can hold. */
extern LaneRange decimals_limits(int digits);

/*
 * Any vector of numerics as flat or constant scaled lanes, which the kernels below take. They must
 * be finite and have one display scale.
 */
extern const Vector *decimals_load(const Vector *vector, const Selection *rows, LaneBuffer *buffer);

/* The same for uses that show no scale: values of several scales are brought to the largest. */
extern const Vector *decimals_load_values(const Vector *vector, const Selection *rows,
                                          LaneBuffer *buffer);

/* One value to another scale. False if it overflows. */
extern bool decimals_rescale_value(int128 value, int from_scale, int scale, Rounding rounding,
                                   int128 *result);

/* Any vector of numerics to one scale. They need not share a scale before. */
extern Vector *decimals_rescale(const Vector *vector, int scale, Rounding rounding,
                                const Selection *rows, LaneBuffer *out);

/* Brings two operands to the larger of their scales. */
extern bool decimals_align(const Vector **left, const Vector **right, const Selection *rows,
                           LaneBuffer *buffer);

/* Adds, subtracts or multiplies. */
extern Vector *decimals_combine(Arithmetic operation, const Vector *left, const Vector *right,
                                const Selection *rows, LaneBuffer *out);

/*
 * The four operations on any vectors of numerics of up to 18 digits, each row at its own scale. The
 * results may come as numerics. All is put in the current context.
 */
extern const Vector *decimals_combine_each(Arithmetic operation, const Vector *left,
                                           const Vector *right, const Selection *rows);

static inline int128
decimals_at(const Vector *vector, int row)
{
	int lane = vector->form == VECTOR_CONSTANT ? 0 : row;

	return vector->lanes == LANES_SCALED_WIDE ? vector->wide[lane] : vector->integers[lane];
}

#endif
