/*
 * Frame of reference with bit-packing: value = base + step * number, each number in `width` bits.
 */
#ifndef COLUMNAR_CODEC_BITPACK_H
#define COLUMNAR_CODEC_BITPACK_H

#include "codec/bytes.h"
#include "vector/vector.h"

/* Arrays that decoders fill have this many spare elements, which they may overwrite. */
#define LANES_SLACK 8

/* Wider numbers take 64 bits, so that one 8-byte load always holds a whole number. */
#define BITPACK_MAX_NARROW_WIDTH 56

typedef struct Packing
{
	int64 base;
	uint64 step;
	int width;
} Packing;

static inline int
bitpack_width(uint64 largest)
{
	int width = largest == 0 ? 0 : 64 - __builtin_clzll(largest);

	return width > BITPACK_MAX_NARROW_WIDTH ? 64 : width;
}

static inline uint64
bitpack_mask(int width)
{
	return width == 64 ? PG_UINT64_MAX : (UINT64CONST(1) << width) - 1;
}

/* The value whose number starts at bit `shift` of the first byte. */
static inline int64
bitpack_extract(const Packing *packing, const char *bytes, int shift)
{
	uint64 number = (bytes_load64(bytes) >> shift) & bitpack_mask(packing->width);

	return (int64) (packing->base + packing->step * number);
}

#define BITPACK_MAX_SUM_WIDTH 8

/* Adds up the first `count` values without unpacking them. `bytes` has slack behind it. */
extern uint64 bitpack_sum(const Packing *packing, const char *bytes, int count);

/* At any shift, such a number lies within four bytes. */
#define BITPACK_MAX_SIFT_WIDTH 25

/* Finds the numbers from `low` to `high` without unpacking them. `bytes` has slack behind it. */
extern void bitpack_sift(int width, const char *bytes, int count, uint32 low, uint32 high,
                         RowBits *within);

/* The narrowest packing for values with these bounds. Its step is their common divisor. */
extern Packing bitpack_choose(const int64 *values, int count, int64 min, int64 max);

/* At most VECTOR_SIZE values. */
extern void bitpack_pack(const Packing *packing, const int64 *values, int count, StringInfo out);
extern void bitpack_unpack(const Packing *packing, const char *bytes, int count, int64 *out);

/* Unpacks the low 32 bits of each value and finds their maximum, if it has a fast way to. */
extern bool bitpack_unpack_codes(const Packing *packing, const char *bytes, int count, uint32 *out,
                                 uint32 *largest);

/* A bitmap with a bit for each flag, and back. The flags need room for a multiple of 8. */
extern void bitpack_pack_flags(const bool *flags, int count, StringInfo out);
extern void bitpack_unpack_flags(const char *bytes, int count, bool *flags);

#endif
