/*
 * Which of PostgreSQL's functions have a kernel.
 */
#include "exec/kernel/kernel.h"

#include "exec/kernel/array.h"
#include "exec/kernel/json.h"
#include "vector/arithmetic.h"
#include "vector/text.h"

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

#define COMPARISONS_BY(family, prefix, suffix) \
	EQUALITIES(family, prefix, suffix), \
	ORDERINGS(family, prefix, suffix)

#define COMPARISONS(prefix, suffix) COMPARISONS_BY(kernels_compare, prefix, suffix)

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

#define REGEXES(prefix, flags) \
	{F_##prefix##REGEXEQ, flags, &kernels_regex}, \
	{F_##prefix##REGEXNE, (flags) | LIKE_NEGATED, &kernels_regex}

#define TRIMS(prefix, sides) \
	{F_##prefix##TRIM_TEXT, sides, &kernels_trim}, \
	{F_##prefix##TRIM_TEXT_TEXT, sides, &kernels_trim}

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
	{F_TO_CHAR_##type##_TEXT, 0, &kernels_to_char}, \
	{F_##type##_MI, 0, &kernels_difference}, \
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
	{F_WIDTH_BUCKET_NUMERIC_NUMERIC_NUMERIC_INT4, 0, &kernels_bucket},
	{F_WIDTH_BUCKET_FLOAT8_FLOAT8_FLOAT8_INT4, 0, &kernels_bucket},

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
	COMPARISONS_BY(kernels_text_compare, BPCHAR, ),
	COMPARISONS_BY(kernels_text_compare, BYTEA, ),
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
	{F_LOWER_TEXT, CASE_LOWER, &kernels_case},
	{F_UPPER_TEXT, CASE_UPPER, &kernels_case},
	REGEXES(TEXT, 0),
	REGEXES(BPCHAR, 0),
	REGEXES(TEXTIC, LIKE_FOLDED),
	REGEXES(BPCHARIC, LIKE_FOLDED),
	{F_REGEXP_LIKE_TEXT_TEXT, 0, &kernels_regex},
	{F_SUBSTRING_TEXT_TEXT, 0, &kernels_regex_substring},
	{F_REGEXP_REPLACE_TEXT_TEXT_TEXT, 0, &kernels_regex_replace},
	{F_REGEXP_REPLACE_TEXT_TEXT_TEXT_TEXT, 0, &kernels_regex_replace},
	{F_STARTS_WITH, 0, &kernels_starts_with},
	{F_LEFT, 0, &kernels_left},
	{F_RIGHT, 0, &kernels_right},
	TRIMS(L, TRIM_LEADING),
	TRIMS(R, TRIM_TRAILING),
	TRIMS(B, TRIM_LEADING | TRIM_TRAILING),
	{F_TEXT_BPCHAR, TRIM_TRAILING, &kernels_trim},
	{F_STRPOS, 0, &kernels_position},
	{F_POSITION_TEXT_TEXT, 0, &kernels_position},
	{F_SPLIT_PART, 0, &kernels_split_part},
	{F_REPLACE, 0, &kernels_replace},
	{F_TEXTCAT, 0, &kernels_concatenate},

	{F_TEXTOUT, 0, &kernels_text_out},
	{F_VARCHAROUT, 0, &kernels_text_out},
	{F_BPCHAROUT, 0, &kernels_text_out},
	{F_INT2OUT, 0, &kernels_number_out},
	{F_INT4OUT, 0, &kernels_number_out},
	{F_INT8OUT, 0, &kernels_number_out},
	{F_NUMERIC_OUT, 0, &kernels_number_out},
	{F_UUID_OUT, 0, &kernels_uuid_out},
	{F_TEXTIN, 0, &kernels_text_in},
	{F_VARCHARIN, 0, &kernels_text_in},
	{F_INT2IN, 0, &kernels_integer_in},
	{F_INT4IN, 0, &kernels_integer_in},
	{F_INT8IN, 0, &kernels_integer_in},
	{F_FLOAT8IN, 0, &kernels_float_in},
	{F_NUMERIC_IN, 0, &kernels_numeric_in},

	COMPARISONS_BY(kernels_uuid_compare, UUID_, ),
	COMPARISONS_BY(kernels_interval_compare, INTERVAL_, ),
	{F_EXTRACT_TEXT_INTERVAL, 0, &kernels_interval_epoch},
	{F_DATE_PART_TEXT_INTERVAL, 0, &kernels_interval_epoch},
	COMPARISONS_BY(kernels_inet_compare, NETWORK_, ),
	{F_NETWORK_SUB, COMPARE_LESS, &kernels_subnet},
	{F_NETWORK_SUBEQ, COMPARE_AT_MOST, &kernels_subnet},
	{F_NETWORK_SUP, COMPARE_GREATER, &kernels_subnet},
	{F_NETWORK_SUPEQ, COMPARE_AT_LEAST, &kernels_subnet},
	{F_NETWORK_OVERLAP, COMPARE_AT_MOST | COMPARE_GREATER, &kernels_subnet},
	{F_FAMILY, 0, &kernels_address_family},
	{F_MASKLEN, 0, &kernels_mask_length},
	{F_HOST, 0, &kernels_host},
	{F_NETWORK, true, &kernels_mask},
	{F_SET_MASKLEN_INET_INT4, false, &kernels_mask},
	{F_SET_MASKLEN_CIDR_INT4, true, &kernels_mask},

	{F_JSONB_OBJECT_FIELD, false, &kernels_json_member},
	{F_JSONB_OBJECT_FIELD_TEXT, true, &kernels_json_member},
	{F_JSONB_ARRAY_ELEMENT, false, &kernels_json_member},
	{F_JSONB_ARRAY_ELEMENT_TEXT, true, &kernels_json_member},
	{F_JSONB_EXTRACT_PATH, false, &kernels_json_path},
	{F_JSONB_EXTRACT_PATH_TEXT, true, &kernels_json_path},
	{F_JSONB_EXISTS, EXISTS_ANY, &kernels_json_exists},
	{F_JSONB_EXISTS_ANY, EXISTS_ANY, &kernels_json_exists},
	{F_JSONB_EXISTS_ALL, EXISTS_ALL, &kernels_json_exists},
	{F_JSONB_CONTAINS, 0, &kernels_json_contains},
	{F_JSONB_CONTAINED, 1, &kernels_json_contains},
	{F_JSONB_TYPEOF, 0, &kernels_json_typeof},
	{F_TO_JSONB, 0, &kernels_json_wrap},
	{F_BOOL_JSONB, 0, &kernels_json_cast},
	{F_INT2_JSONB, 0, &kernels_json_cast},
	{F_INT4_JSONB, 0, &kernels_json_cast},
	{F_INT8_JSONB, 0, &kernels_json_cast},
	{F_FLOAT8_JSONB, 0, &kernels_json_cast},
	{F_NUMERIC_JSONB, 0, &kernels_json_cast},
	{F_ARRAYCONTAINS, SEARCH_CONTAINS, &kernels_array_search},
	{F_ARRAYCONTAINED, SEARCH_CONTAINED, &kernels_array_search},
	{F_ARRAYOVERLAP, SEARCH_OVERLAP, &kernels_array_search},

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
