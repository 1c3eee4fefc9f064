/*
 * Conversion between numeric and scaled integers, straight on the stored digits.
 */
#include "vector/scaled.h"

#include "vector/byte_string.h"
#include "vector/numeric_layout.h"

/* The server gives a quotient at least this many significant decimals. */
#define QUOTIENT_DECIMALS 16

/* The digits of a numeric that fit in a word. */
#define SHORT_DIGITS 4

#define TEN_TO_19 UINT64CONST(10000000000000000000)
#define POWERS_OF_FIVE_PLACES(base) (base), (base) *10, (base) *100, (base) *1000, (base) *10000

static const int128 powers_of_ten[SCALED_WIDE_MAX_DIGITS + 1] = {
	POWERS_OF_FIVE_PLACES((int128) 1),
	POWERS_OF_FIVE_PLACES((int128) 100000),
	POWERS_OF_FIVE_PLACES((int128) 10000000000),
	POWERS_OF_FIVE_PLACES((int128) 1000000000000000),
	POWERS_OF_FIVE_PLACES((int128) TEN_TO_19 * 10),
	POWERS_OF_FIVE_PLACES((int128) TEN_TO_19 * 1000000),
	POWERS_OF_FIVE_PLACES((int128) TEN_TO_19 * 100000000000),
	(int128) TEN_TO_19 * 10000000000000000,
	(int128) TEN_TO_19 * 100000000000000000,
	(int128) TEN_TO_19 * 1000000000000000000,
	(int128) TEN_TO_19 *TEN_TO_19};

int128
scaled_power_of_ten(int exponent)
{
	Assert(exponent >= 0 && exponent <= SCALED_WIDE_MAX_DIGITS);
	return powers_of_ten[exponent];
}

/* For up to four digits. Loops whose lengths vary from row to row would be mispredicted. */
static inline uint64
assemble_short(const NumericParts *parts, int first, uint64 tail)
{
	uint64 sum = tail;

	for (int i = 0; i < SHORT_DIGITS - 1; i++)
		sum += (uint64) powers_of_ten[Max(first - i * NUMERIC_BASE_DIGITS, 0)] *
		       (numeric_parts_digit(parts, Min(i, parts->ndigits - 1)) & -(i < parts->ndigits - 1));
	return sum;
}

/* Inlined so that the 64-bit caller pays for no 128-bit arithmetic. */
static pg_attribute_always_inline bool
split_numeric(Datum numeric, int max_digits, int128 *value, int *scale)
{
	/* 2^26 / 10^i, rounded up: exact for dividing one digit. */
	static const uint64 reciprocals[NUMERIC_BASE_DIGITS] = {67108864, 6710887, 671089, 67109};
	const char *pointer = DatumGetPointer(numeric);
	NumericParts parts;

	if (!numeric_parts_split(VARDATA_ANY(pointer), VARSIZE_ANY_EXHDR(pointer), &parts) ||
	    parts.scale > max_digits)
		return false;
	*scale = parts.scale;
	*value = 0;
	if (parts.ndigits == 0)
		return true;

	/* The powers of ten that the first and the last digit count in the result. */
	int first = NUMERIC_BASE_DIGITS * parts.weight + parts.scale;
	int last = first - NUMERIC_BASE_DIGITS * (parts.ndigits - 1);

	if (unlikely(first > max_digits - NUMERIC_BASE_DIGITS) &&
	    (first >= max_digits ||
	     numeric_parts_digit(&parts, 0) >= (int) powers_of_ten[max_digits - first]))
		return false;
	if (unlikely(last <= -NUMERIC_BASE_DIGITS))
		return false;

	int dropped = Max(-last, 0);
	uint64 tail = numeric_parts_digit(&parts, parts.ndigits - 1) * reciprocals[dropped] >> 26;

#define ASSEMBLE(Unsigned, Signed)                                                                 \
	do                                                                                             \
	{                                                                                              \
		Unsigned sum = 0;                                                                          \
                                                                                                   \
		for (int i = 0; i < parts.ndigits - 1; i++)                                                \
			sum = sum * NUMERIC_BASE + numeric_parts_digit(&parts, i);                             \
		sum = sum * (uint64) powers_of_ten[NUMERIC_BASE_DIGITS - dropped] + tail;                  \
		sum *= (Unsigned) powers_of_ten[last + dropped];                                           \
		*value = (Signed) (parts.negative ? -sum : sum);                                           \
	} while (0)

	if (likely(parts.ndigits <= SHORT_DIGITS && first <= SCALED_MAX_DIGITS - NUMERIC_BASE_DIGITS))
	{
		int64 sum =
			(int64) assemble_short(&parts, first, tail * (uint64) powers_of_ten[last + dropped]);

		*value = parts.negative ? -sum : sum;
	}
	else if (max_digits <= SCALED_MAX_DIGITS)
		ASSEMBLE(uint64, int64);
	else
		ASSEMBLE(uint128, int128);
	return true;
}

bool
scaled_from_numeric(Datum numeric, int64 *value, int *scale)
{
	int128 wide;

	if (!split_numeric(numeric, SCALED_MAX_DIGITS, &wide, scale))
		return false;
	*value = (int64) wide;
	return true;
}

bool
scaled_wide_from_numeric(Datum numeric, int128 *value, int *scale)
{
	return split_numeric(numeric, SCALED_WIDE_MAX_DIGITS, value, scale);
}

/* Writes base-10000 digits backwards from `end`, and returns the first. */
static uint16 *
write_digits(uint128 magnitude, uint16 *end)
{
	const uint64 four_digits = UINT64CONST(10000000000000000);

	while (unlikely(magnitude > PG_UINT64_MAX))
	{
		uint64 low = (uint64) (magnitude % four_digits);

		magnitude /= four_digits;
		for (int i = 0; i < 4; i++, low /= NUMERIC_BASE)
			*--end = low % NUMERIC_BASE;
	}
	for (uint64 rest = (uint64) magnitude; rest != 0; rest /= NUMERIC_BASE)
		*--end = rest % NUMERIC_BASE;
	return end;
}

/* Multiplies digits by a factor below the base. There must be room for one more in front. */
static uint16 *
multiply_digits(uint16 *first, uint16 *end, uint32 factor)
{
	uint32 carry = 0;

	while (end > first)
	{
		carry += *--end * factor;
		*end = carry % NUMERIC_BASE;
		carry /= NUMERIC_BASE;
	}
	if (carry != 0)
		*--first = carry;
	return first;
}

static inline uint16
short_header(bool negative, int scale, int weight)
{
	return NUMERIC_FORM_SHORT | (negative ? NUMERIC_SHORT_NEGATIVE : 0) |
	       scale << NUMERIC_SHORT_SCALE_AT | (weight & NUMERIC_SHORT_WEIGHT_BITS);
}

/* For 1 to 12 decimal digits, and a scale that the short form holds. Forms the digits in one word.
 */
static inline Size
write_short_numeric(int64 value, int scale, char *result)
{
	const uint64 two_digits = (uint64) NUMERIC_BASE * NUMERIC_BASE;
	int padding = -scale & (NUMERIC_BASE_DIGITS - 1);
	uint64 magnitude = (uint64) Max(value, -value) * (uint64) powers_of_ten[padding];
	uint32 high = magnitude / two_digits;
	uint32 low = magnitude % two_digits;
	uint64 digits = high / NUMERIC_BASE | (uint64) (high % NUMERIC_BASE) << 16 |
	                (uint64) (low / NUMERIC_BASE) << 32 | (uint64) (low % NUMERIC_BASE) << 48;
	int leading_zeros = __builtin_ctzll(digits) / 16;
	int count = SHORT_DIGITS - leading_zeros - __builtin_clzll(digits) / 16;
	Size size = VARHDRSZ + (1 + count) * sizeof(uint16);

	SET_VARSIZE(result, size);
	*(uint16 *) VARDATA(result) =
		short_header(value < 0, scale,
	                 SHORT_DIGITS - 1 - leading_zeros - (scale + padding) / NUMERIC_BASE_DIGITS);
	bytes_store64(VARDATA(result) + sizeof(uint16), digits >> 16 * leading_zeros);
	return size;
}

static pg_noinline Size
write_any_numeric(int128 value, int scale, char *result)
{
	uint16 buffer[12];
	uint16 *end = buffer + lengthof(buffer);
	uint16 *first;
	uint128 magnitude = value < 0 ? -(uint128) value : (uint128) value;

	/* The decimal point must fall between two digits. */
	int padding = -scale & (NUMERIC_BASE_DIGITS - 1);
	uint32 factor = (uint32) powers_of_ten[padding];

	if (likely(magnitude <= PG_UINT64_MAX))
		first = write_digits(magnitude * factor, end);
	else
		first = multiply_digits(write_digits(magnitude, end), end, factor);

	int weight = value == 0 ? 0 : (int) (end - first) - 1 - (scale + padding) / NUMERIC_BASE_DIGITS;

	while (end > first && end[-1] == 0)
		end--;

	uint16 header[2] = {short_header(value < 0, scale, weight)};
	int nheader = 1;

	if (unlikely(scale > NUMERIC_SHORT_SCALE_BITS))
	{
		header[0] = (value < 0 ? NUMERIC_FORM_NEGATIVE : 0) | scale;
		header[nheader++] = (uint16) weight;
	}

	Size size = VARHDRSZ + (nheader + (end - first)) * sizeof(uint16);
	uint16 *out = (uint16 *) VARDATA(result);

	SET_VARSIZE(result, size);
	for (int i = 0; i < nheader; i++)
		*out++ = header[i];
	while (first < end)
		*out++ = *first++;
	return size;
}

Size
scaled_write_numeric(int128 value, int scale, char *result)
{
	const int64 limit = INT64CONST(1000000000000);

	if (likely(value != 0 && value > -limit && value < limit && scale <= NUMERIC_SHORT_SCALE_BITS))
		return write_short_numeric((int64) value, scale, result);
	return write_any_numeric(value, scale, result);
}

Datum
scaled_to_numeric(int128 value, int scale)
{
	char *result = palloc(SCALED_NUMERIC_SIZE);

	scaled_write_numeric(value, scale, result);
	return PointerGetDatum(result);
}

/* The first of a numeric's digits, and the power of the base that it counts. */
static uint64
leading_digit(uint64 magnitude, int scale, int *weight)
{
	uint64 first_unit = (uint64) scaled_power_of_ten(scale % NUMERIC_BASE_DIGITS);

	*weight = magnitude == 0 ? 0 : -(scale / NUMERIC_BASE_DIGITS);
	if (magnitude > 0 && magnitude < first_unit)
	{
		--*weight;
		return magnitude * (NUMERIC_BASE / first_unit);
	}
	for (magnitude /= first_unit; magnitude >= NUMERIC_BASE; ++*weight)
		magnitude /= NUMERIC_BASE;
	return magnitude;
}

bool
scaled_divide(Scaled dividend, Scaled divisor, Scaled *quotient)
{
	uint64 top = (uint64) (dividend.value < 0 ? -dividend.value : dividend.value);
	uint64 bottom = (uint64) (divisor.value < 0 ? -divisor.value : divisor.value);
	int top_weight;
	int bottom_weight;
	bool smaller = leading_digit(top, dividend.scale, &top_weight) <=
	               leading_digit(bottom, divisor.scale, &bottom_weight);
	int weight = top_weight - bottom_weight - smaller;
	int scale =
		Max(QUOTIENT_DECIMALS - weight * NUMERIC_BASE_DIGITS, Max(dividend.scale, divisor.scale));
	int shift = scale - dividend.scale + divisor.scale;
	int128 shifted;

	if (bottom == 0 || Max(scale, shift) > SCALED_WIDE_MAX_DIGITS ||
	    __builtin_mul_overflow(top, scaled_power_of_ten(shift), &shifted))
		return false;

	int128 magnitude = (int128) (((uint128) shifted + bottom / 2) / bottom);

	*quotient =
		(Scaled){(dividend.value < 0) != (divisor.value < 0) ? -magnitude : magnitude, scale};
	return true;
}
