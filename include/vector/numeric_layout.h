/*
 * The stored form of a numeric. The server keeps its definition private, but cannot change it
 * without breaking pg_upgrade.
 *
 * After the varlena header come a 16-bit word, in the long form a 16-bit weight, and base-10000
 * digits with no leading or trailing zero. The first digit counts 10000^weight.
 */
#ifndef COLUMNAR_VECTOR_NUMERIC_LAYOUT_H
#define COLUMNAR_VECTOR_NUMERIC_LAYOUT_H

#include "compat.h"

#define NUMERIC_BASE 10000
#define NUMERIC_BASE_DIGITS 4

#define NUMERIC_FORM_MASK 0xC000
#define NUMERIC_FORM_NEGATIVE 0x4000
#define NUMERIC_FORM_SHORT 0x8000
#define NUMERIC_FORM_SPECIAL 0xC000
#define NUMERIC_LONG_SCALE_BITS 0x3FFF

#define NUMERIC_WORD_NAN 0xC000
#define NUMERIC_WORD_INFINITY 0xD000
#define NUMERIC_WORD_MINUS_INFINITY 0xF000

#define NUMERIC_SHORT_NEGATIVE 0x2000
#define NUMERIC_SHORT_SCALE_AT 7
#define NUMERIC_SHORT_SCALE_BITS 0x3F
#define NUMERIC_SHORT_WEIGHT_BITS 0x7F /* two's complement */

typedef struct NumericParts
{
	uint16 word;
	bool negative;
	int scale;
	int weight;
	int ndigits;
	const char *digits; /* not aligned */
} NumericParts;

static inline int
numeric_parts_digit(const NumericParts *parts, int index)
{
	uint16 digit;

	memcpy(&digit, parts->digits + index * sizeof(digit), sizeof(digit));
	return digit;
}

/* Takes apart what follows the varlena header. For NaN and the infinities: false, and the word. */
static inline bool
numeric_parts_split(const char *data, Size size, NumericParts *parts)
{
	memcpy(&parts->word, data, sizeof(uint16));
	parts->digits = data + sizeof(uint16);

	uint16 word = parts->word;

	if (likely((word & NUMERIC_FORM_MASK) == NUMERIC_FORM_SHORT))
	{
		parts->negative = (word & NUMERIC_SHORT_NEGATIVE) != 0;
		parts->scale = (word >> NUMERIC_SHORT_SCALE_AT) & NUMERIC_SHORT_SCALE_BITS;
		parts->weight = (int8) (word << 1) >> 1;
	}
	else if ((word & NUMERIC_FORM_MASK) == NUMERIC_FORM_SPECIAL)
		return false;
	else
	{
		int16 weight;

		memcpy(&weight, parts->digits, sizeof(weight));
		parts->digits += sizeof(weight);
		parts->negative = (word & NUMERIC_FORM_NEGATIVE) != 0;
		parts->scale = word & NUMERIC_LONG_SCALE_BITS;
		parts->weight = weight;
	}
	parts->ndigits = (int) ((Size) (data + size - parts->digits) / sizeof(uint16));
	return true;
}

#endif
