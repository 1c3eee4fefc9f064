/*
 * Numerics as scaled integers: converting both ways, and dividing.
 */
#ifndef COLUMNAR_VECTOR_SCALED_H
#define COLUMNAR_VECTOR_SCALED_H

#include "compat.h"

#define SCALED_MAX_DIGITS 18
#define SCALED_WIDE_MAX_DIGITS 38

/* 10^exponent, for exponents up to SCALED_WIDE_MAX_DIGITS. */
extern int128 scaled_power_of_ten(int exponent);

/*
 * Splits a numeric (plain or with a short header) into its display scale and value * 10^scale.
 * False for NaN and the infinities, and if value or scale exceed the type's digits.
 */
extern bool scaled_from_numeric(Datum numeric, int64 *value, int *scale);
extern bool scaled_wide_from_numeric(Datum numeric, int128 *value, int *scale);

/* The numeric value / 10^scale with that display scale, byte for byte as the server makes it. */
extern Datum scaled_to_numeric(int128 value, int scale);

/* Writes that numeric to int-aligned memory of SCALED_NUMERIC_SIZE bytes, and returns its size. */
#define SCALED_NUMERIC_SIZE 32
extern Size scaled_write_numeric(int128 value, int scale, char *result);

typedef struct Scaled
{
	int128 value;
	int scale;
} Scaled;

/*
 * Divides values of up to 64 bits, to the scale that numeric division chooses. False if the divisor
 * is zero or the quotient has too many digits.
 */
extern bool scaled_divide(Scaled dividend, Scaled divisor, Scaled *quotient);

#endif
