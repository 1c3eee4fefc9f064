/*
 * Ordering and hashing of the types that have zone maps.
 */
#include "codec/column_type.h"

#include "codec/bytes.h"
#include "vector/numeric_layout.h"
#include "vector/vector.h"

#include "catalog/pg_type_d.h"

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

ValueOrder
column_type_order(Oid base_type)
{
	switch (base_type)
	{
		case BOOLOID:
		case INT2OID:
		case INT4OID:
		case INT8OID:
		case MONEYOID:
		case DATEOID:
		case TIMEOID:
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
			return ORDER_SIGNED;
		case OIDOID:
			return ORDER_UNSIGNED;
		case FLOAT4OID:
		case FLOAT8OID:
			return ORDER_FLOAT;
		case NUMERICOID:
			return ORDER_NUMERIC;
		case TEXTOID:
		case VARCHAROID:
		case BYTEAOID:
			return ORDER_BYTES;
		case BPCHAROID:
			return ORDER_PADDED_BYTES;
		case UUIDOID:
			return ORDER_FIXED_BYTES;
		default:
			return ORDER_NONE;
	}
}

/* An integer that orders as the by-value Datum does. */
static inline int64
ordinal_of(const ColumnType *type, Datum value)
{
	int64 bits = (int64) vector_normalize_datum(value, type->length);

	if (type->order == ORDER_SIGNED)
		return bits;
	if (type->order == ORDER_UNSIGNED)
		return (uint32) bits;

	bool single = type->length == sizeof(float4);
	int64 magnitude = bits & (single ? PG_INT32_MAX : PG_INT64_MAX);
	int64 infinity = single ? 0x7F800000 : INT64CONST(0x7FF0000000000000);

	if (magnitude > infinity)
		return PG_INT64_MAX;
	return bits < 0 ? -magnitude : magnitude;
}

int64
column_type_ordinal(const ColumnType *type, Datum value)
{
	Assert(type->by_value && type->order != ORDER_NONE);
	return ordinal_of(type, value);
}

/* The bytes that count when strings are compared. */
static inline Bytes
significant_bytes(const ColumnType *type, Datum value)
{
	return type->order == ORDER_PADDED_BYTES ? text_bytes(value, true)
	                                         : bytes_of_datum(type, value);
}

/* Returns -2 for -Infinity, the sign of a finite number, 2 for Infinity and 3 for NaN. */
static int
classify_numeric(const ColumnType *type, Datum value, NumericParts *parts)
{
	Bytes bytes = bytes_of_datum(type, value);

	if (numeric_parts_split(bytes.data, bytes.size, parts))
		return parts->ndigits == 0 ? 0 : parts->negative ? -1 : 1;
	if (parts->word == NUMERIC_WORD_NAN)
		return 3;
	return parts->word == NUMERIC_WORD_INFINITY ? 2 : -2;
}

static int
compare_numerics(const ColumnType *type, Datum a, Datum b)
{
	NumericParts left = {0};
	NumericParts right = {0};
	int sign = classify_numeric(type, a, &left);
	int other = classify_numeric(type, b, &right);

	if (sign != other || abs(sign) != 1)
		return COMPARE(sign, other);
	if (left.weight != right.weight)
		return sign * COMPARE(left.weight, right.weight);
	for (int i = 0; i < Min(left.ndigits, right.ndigits); i++)
	{
		int difference = numeric_parts_digit(&left, i) - numeric_parts_digit(&right, i);

		if (difference != 0)
			return sign * COMPARE(difference, 0);
	}
	return sign * COMPARE(left.ndigits, right.ndigits);
}

int
column_type_compare(const ColumnType *type, Datum a, Datum b)
{
	Assert(type->order != ORDER_NONE);
	if (type->by_value)
		return COMPARE(ordinal_of(type, a), ordinal_of(type, b));
	if (type->order == ORDER_NUMERIC)
		return compare_numerics(type, a, b);

	Bytes left = significant_bytes(type, a);
	Bytes right = significant_bytes(type, b);
	int result = memcmp(left.data, right.data, Min(left.size, right.size));

	return result != 0 ? COMPARE(result, 0) : COMPARE(left.size, right.size);
}

static uint64
hash_numeric(const ColumnType *type, Datum value)
{
	NumericParts parts = {0};
	int64 sign = classify_numeric(type, value, &parts);

	if (sign != 1 && sign != -1)
		return bytes_hash_word(sign);
	return bytes_hash((Bytes){parts.digits, parts.ndigits * sizeof(uint16)}) ^
	       bytes_hash_word((int64) parts.weight * 4 + sign);
}

uint64
column_type_hash(const ColumnType *type, Datum value)
{
	uint64 hash;

	Assert(type->order != ORDER_NONE);
	if (type->by_value)
		hash = bytes_hash_word(ordinal_of(type, value));
	else if (type->order == ORDER_NUMERIC)
		hash = hash_numeric(type, value);
	else
		hash = bytes_hash(significant_bytes(type, value));
	return bytes_hash_word(hash);
}

static bool
numeric_is_well_formed(const char *data, Size size)
{
	NumericParts parts;
	uint16 word;

	if (size < sizeof(word) || size % sizeof(word) != 0)
		return false;
	memcpy(&word, data, sizeof(word));
	if ((word & NUMERIC_FORM_SHORT) == 0 && size < 2 * sizeof(word))
		return false;
	if (!numeric_parts_split(data, size, &parts))
		return word == NUMERIC_WORD_NAN || word == NUMERIC_WORD_INFINITY ||
		       word == NUMERIC_WORD_MINUS_INFINITY;
	for (int i = 0; i < parts.ndigits; i++)
		if (numeric_parts_digit(&parts, i) >= NUMERIC_BASE)
			return false;
	return parts.ndigits == 0 || (numeric_parts_digit(&parts, 0) != 0 &&
	                              numeric_parts_digit(&parts, parts.ndigits - 1) != 0);
}

bool
column_type_accepts(const ColumnType *type, const char *data, Size size)
{
	if (type->length > 0)
		return size == (Size) type->length;
	return type->order != ORDER_NUMERIC || numeric_is_well_formed(data, size);
}
