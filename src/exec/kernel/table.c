/*
 * Which of PostgreSQL's functions have a kernel.
 */
#include "exec/kernel/kernel.h"

#include "vector/arithmetic.h"

#include "utils/fmgroids.h"

/* clang-format off */
#define EQUALITIES(family, prefix, suffix) \
	{F_##prefix##EQ##suffix, COMPARE_EQUAL, &(family)}, \
	{F_##prefix##NE##suffix, COMPARE_UNEQUAL, &(family)}

#define ORDERINGS(family, prefix, suffix) \
	{F_##prefix##LT##suffix, COMPARE_LESS, &(family)}, \
	{F_##prefix##LE##suffix, COMPARE_AT_MOST, &(family)}, \
	{F_##prefix##GT##suffix, COMPARE_GREATER, &(family)}, \
	{F_##prefix##GE##suffix, COMPARE_AT_LEAST, &(family)}

#define COMPARISONS(prefix, suffix) \
	EQUALITIES(kernels_compare, prefix, suffix), \
	ORDERINGS(kernels_compare, prefix, suffix)

/* The comparisons and the four operators of a pair of number types. */
#define NUMBERS(family, prefix) \
	COMPARISONS(prefix, ), \
	{F_##prefix##PL, ARITHMETIC_ADD, &(family)}, \
	{F_##prefix##MI, ARITHMETIC_SUBTRACT, &(family)}, \
	{F_##prefix##MUL, ARITHMETIC_MULTIPLY, &(family)}, \
	{F_##prefix##DIV, ARITHMETIC_DIVIDE, &(family)}

#define SIGNS(type) \
	{F_##type##UM, 0, &kernels_negate}, \
	{F_##type##ABS, 0, &kernels_absolute}, \
	{F_ABS_##type, 0, &kernels_absolute}

#define REMAINDERS(type) \
	{F_##type##MOD, ARITHMETIC_MODULO, &kernels_integer}, \
	{F_MOD_##type##_##type, ARITHMETIC_MODULO, &kernels_integer}

#define LIKES(prefix, flags) \
	{F_##prefix##LIKE, flags, &kernels_like}, \
	{F_##prefix##NLIKE, (flags) | LIKE_NEGATED, &kernels_like}

#define LENGTHS(type) \
	{F_LENGTH_##type, LENGTH_IN_CHARACTERS, &kernels_length}, \
	{F_CHAR_LENGTH_##type, LENGTH_IN_CHARACTERS, &kernels_length}, \
	{F_CHARACTER_LENGTH_##type, LENGTH_IN_CHARACTERS, &kernels_length}, \
	{F_OCTET_LENGTH_##type, LENGTH_IN_BYTES, &kernels_length}

#define SUBSTRINGS(type) \
	{F_SUBSTR_##type##_INT4, 0, &kernels_substring}, \
	{F_SUBSTR_##type##_INT4_INT4, 0, &kernels_substring}, \
	{F_SUBSTRING_##type##_INT4, 0, &kernels_substring}, \
	{F_SUBSTRING_##type##_INT4_INT4, 0, &kernels_substring}

#define INTERVALS(type) \
	{F_##type##_PL_INTERVAL, ARITHMETIC_ADD, &kernels_add_interval}, \
	{F_##type##_MI_INTERVAL, ARITHMETIC_SUBTRACT, &kernels_add_interval}

#define TIMESTAMPS(type) \
	COMPARISONS(type##_, ), \
	COMPARISONS(type##_, _DATE), \
	COMPARISONS(DATE_, _##type), \
	INTERVALS(type), \
	{F_##type##_DATE, 0, &kernels_datetime_cast}, \
	{F_DATE_##type, 0, &kernels_datetime_cast}, \
	{F_EXTRACT_TEXT_##type, 0, &kernels_extract}, \
	{F_DATE_PART_TEXT_##type, 0, &kernels_extract}, \
	{F_DATE_TRUNC_TEXT_##type, 0, &kernels_truncate}, \
	{F_DATE_BIN_INTERVAL_##type##_##type, 0, &kernels_bin}
/* clang-format on */

static const Kernel kernels[] = {
	NUMBERS(kernels_integer, INT4),
	NUMBERS(kernels_integer, INT8),
	NUMBERS(kernels_integer, INT2),
	NUMBERS(kernels_integer, INT84),
	NUMBERS(kernels_integer, INT48),
	NUMBERS(kernels_integer, INT24),
	NUMBERS(kernels_integer, INT42),
	NUMBERS(kernels_integer, INT28),
	NUMBERS(kernels_integer, INT82),
	REMAINDERS(INT2),
	REMAINDERS(INT4),
	REMAINDERS(INT8),
	SIGNS(INT2),
	SIGNS(INT4),
	SIGNS(INT8),

	NUMBERS(kernels_float, FLOAT8),
	NUMBERS(kernels_float, FLOAT4),
	NUMBERS(kernels_float, FLOAT48),
	NUMBERS(kernels_float, FLOAT84),
	SIGNS(FLOAT4),
	SIGNS(FLOAT8),

	COMPARISONS(NUMERIC_, ),
	{F_NUMERIC_ADD, ARITHMETIC_ADD, &kernels_numeric},
	{F_NUMERIC_SUB, ARITHMETIC_SUBTRACT, &kernels_numeric},
	{F_NUMERIC_MUL, ARITHMETIC_MULTIPLY, &kernels_numeric},
	{F_NUMERIC_DIV, ARITHMETIC_DIVIDE, &kernels_numeric},
	{F_NUMERIC_UMINUS, 0, &kernels_negate},
	{F_NUMERIC_ABS, 0, &kernels_absolute},
	{F_ABS_NUMERIC, 0, &kernels_absolute},
	{F_ROUND_NUMERIC_INT4, ROUNDING_NEAREST, &kernels_numeric_digits},
	{F_TRUNC_NUMERIC_INT4, ROUNDING_TOWARD_ZERO, &kernels_numeric_digits},
	{F_FLOOR_NUMERIC, ROUNDING_DOWN, &kernels_numeric_digits},
	{F_CEIL_NUMERIC, ROUNDING_UP, &kernels_numeric_digits},
	{F_CEILING_NUMERIC, ROUNDING_UP, &kernels_numeric_digits},
	{F_NUMERIC_NUMERIC_INT4, 0, &kernels_numeric_typmod},

	/* A cast is named for its result and then its argument. */
	{F_INT4_BOOL, 0, &kernels_widen},
	{F_INT4_INT2, 0, &kernels_widen},
	{F_INT8_INT2, 0, &kernels_widen},
	{F_INT8_INT4, 0, &kernels_widen},
	{F_NUMERIC_INT2, 0, &kernels_widen},
	{F_NUMERIC_INT4, 0, &kernels_widen},
	{F_NUMERIC_INT8, 0, &kernels_widen},
	{F_FLOAT4_INT2, 0, &kernels_widen},
	{F_FLOAT4_INT4, 0, &kernels_widen},
	{F_FLOAT4_INT8, 0, &kernels_widen},
	{F_FLOAT8_INT2, 0, &kernels_widen},
	{F_FLOAT8_INT4, 0, &kernels_widen},
	{F_FLOAT8_INT8, 0, &kernels_widen},
	{F_FLOAT8_FLOAT4, 0, &kernels_widen},
	{F_INT2_INT4, 0, &kernels_cast},
	{F_INT2_INT8, 0, &kernels_cast},
	{F_INT4_INT8, 0, &kernels_cast},
	{F_INT2_FLOAT4, 0, &kernels_cast},
	{F_INT4_FLOAT4, 0, &kernels_cast},
	{F_INT8_FLOAT4, 0, &kernels_cast},
	{F_INT2_FLOAT8, 0, &kernels_cast},
	{F_INT4_FLOAT8, 0, &kernels_cast},
	{F_INT8_FLOAT8, 0, &kernels_cast},
	{F_INT2_NUMERIC, 0, &kernels_cast},
	{F_INT4_NUMERIC, 0, &kernels_cast},
	{F_INT8_NUMERIC, 0, &kernels_cast},
	{F_FLOAT4_FLOAT8, 0, &kernels_cast},
	{F_FLOAT8_NUMERIC, 0, &kernels_cast},

	COMPARISONS(DATE_, ),
	TIMESTAMPS(TIMESTAMP),
	TIMESTAMPS(TIMESTAMPTZ),
	INTERVALS(DATE),
	{F_DATE_PLI, ARITHMETIC_ADD, &kernels_add_days},
	{F_DATE_MII, ARITHMETIC_SUBTRACT, &kernels_add_days},
	{F_DATE_MI, ARITHMETIC_SUBTRACT, &kernels_add_days},
	{F_EXTRACT_TEXT_DATE, 0, &kernels_extract},
	{F_TIMESTAMP_TIMESTAMPTZ, 0, &kernels_datetime_cast},
	{F_TIMESTAMPTZ_TIMESTAMP, 0, &kernels_datetime_cast},
	{F_TIMEZONE_TEXT_TIMESTAMP, 0, &kernels_at_zone},
	{F_TIMEZONE_TEXT_TIMESTAMPTZ, 0, &kernels_at_zone},
	{F_DATE_TRUNC_TEXT_TIMESTAMPTZ_TEXT, 0, &kernels_truncate_at_zone},

	EQUALITIES(kernels_text_compare, TEXT, ),
	ORDERINGS(kernels_text_compare, TEXT_, ),
	EQUALITIES(kernels_text_compare, BPCHAR, ),
	ORDERINGS(kernels_text_compare, BPCHAR, ),
	EQUALITIES(kernels_text_compare, BYTEA, ),
	ORDERINGS(kernels_text_compare, BYTEA, ),
	LIKES(TEXT, 0),
	LIKES(BPCHAR, 0),
	LIKES(BYTEA, 0),
	LIKES(TEXTIC, LIKE_FOLDED),
	LIKES(BPCHARIC, LIKE_FOLDED),
	LENGTHS(TEXT),
	LENGTHS(BPCHAR),
	{F_LENGTH_BYTEA, LENGTH_IN_BYTES, &kernels_length},
	{F_OCTET_LENGTH_BYTEA, LENGTH_IN_BYTES, &kernels_length},
	SUBSTRINGS(TEXT),
	SUBSTRINGS(BYTEA),
	{F_LOWER_TEXT, 0, &kernels_lower},

	COMPARISONS(BOOL, ),
	COMPARISONS(TIME_, ),
	COMPARISONS(CASH_, ),
	COMPARISONS(OID, ),
	EQUALITIES(kernels_compare, CHAR, ),
	EQUALITIES(kernels_compare, ENUM_, ),
};

const Kernel *
kernel_find(Oid function)
{
	for (Size i = 0; i < lengthof(kernels); i++)
		if (kernels[i].function == function)
			return &kernels[i];
	return NULL;
}
