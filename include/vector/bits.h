/*
 * Plain arrays of bits.
 */
#ifndef COLUMNAR_VECTOR_BITS_H
#define COLUMNAR_VECTOR_BITS_H

#include "compat.h"

#define BITS_WORDS(bits) (((Size) (bits) + 63) / 64)

static inline bool
bits_test(const uint64 *words, Size bit)
{
	return (words[bit / 64] >> (bit % 64)) & 1;
}

static inline void
bits_set(uint64 *words, Size bit)
{
	words[bit / 64] |= UINT64CONST(1) << (bit % 64);
}

/* The bits of word `word` that lie in [first, end), which must overlap it. */
static inline uint64
bits_mask(Size word, Size first, Size end)
{
	uint64 mask = PG_UINT64_MAX;

	if (first > word * 64)
		mask <<= first % 64;
	if (end < word * 64 + 64)
		mask &= ~(PG_UINT64_MAX << (end % 64));
	return mask;
}

static inline void
bits_fill(uint64 *words, Size first, Size end, bool value)
{
	for (Size word = first / 64; first < end && word * 64 < end; word++)
	{
		uint64 mask = bits_mask(word, first, end);

		words[word] = value ? words[word] | mask : words[word] & ~mask;
	}
}

/* The first bit in [first, end) that has this value, or `end`. */
static inline Size
bits_find(const uint64 *words, Size first, Size end, bool value)
{
	for (Size word = first / 64; first < end && word * 64 < end; word++)
	{
		uint64 found = (value ? words[word] : ~words[word]) & bits_mask(word, first, end);

		if (found != 0)
			return word * 64 + __builtin_ctzll(found);
	}
	return end;
}

static inline Size
bits_count(const uint64 *words, Size first, Size end)
{
	Size count = 0;

	for (Size word = first / 64; first < end && word * 64 < end; word++)
		count += __builtin_popcountll(words[word] & bits_mask(word, first, end));
	return count;
}

#endif
