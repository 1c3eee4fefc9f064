/*
 * Packing and unpacking of integers. Numbers lie back to back, least significant bit first.
 */
#include "codec/bitpack.h"

#include "vector/simd.h"
#include "vector/vector.h"

#ifdef SIMD_HAVE_AVX2
#include <immintrin.h>
#endif

/* Divides multiples of a number, and recognises them, by one multiplication. */
typedef struct ExactDivisor
{
	uint64 inverse; /* of its odd part, modulo 2^64 */
	int zeros;
} ExactDivisor;

static ExactDivisor
divisor_prepare(uint64 divisor)
{
	int zeros = __builtin_ctzll(divisor);
	uint64 odd = divisor >> zeros;
	uint64 inverse = odd;

	/* Each step of Newton's method doubles the correct bits, of which there are three. */
	for (int i = 0; i < 5; i++)
		inverse *= 2 - odd * inverse;
	return (ExactDivisor){inverse, zeros};
}

/* For what is not a multiple, the result is larger than any quotient. */
static inline uint64
divisor_apply(ExactDivisor divisor, uint64 dividend)
{
	uint64 product = dividend * divisor.inverse;

	return product >> divisor.zeros | product << (-divisor.zeros & 63);
}

static uint64
greatest_common_divisor(uint64 a, uint64 b)
{
	while (b != 0)
	{
		uint64 rest = a % b;

		a = b;
		b = rest;
	}
	return a;
}

Packing
bitpack_choose(const int64 *values, int count, int64 min, int64 max)
{
	uint64 spread = (uint64) max - min;
	uint64 step = Max(spread, 1);

	for (int i = 0; step > 1 && i < count;)
	{
		ExactDivisor divisor = divisor_prepare(step);
		uint64 largest = spread / step;

		while (i < count && divisor_apply(divisor, (uint64) values[i] - min) <= largest)
			i++;
		if (i < count)
			step = greatest_common_divisor(step, (uint64) values[i] - min);
	}
	return (Packing){min, step, bitpack_width(spread / step)};
}

SIMD_INLINE void
pack_numbers_body(Packing packing, const int64 *values, int count, char *out)
{
	uint64 buffers[2][VECTOR_SIZE + 1];
	uint64 *numbers = buffers[0];
	ExactDivisor divisor = divisor_prepare(packing.step);
	uint32 width = packing.width;
	uint64 pending = 0;
	uint32 bits = 0;

	if (packing.step == 1)
		for (int i = 0; i < count; i++)
			numbers[i] = (uint64) values[i] - packing.base;
	else
		for (int i = 0; i < count; i++)
			numbers[i] = divisor_apply(divisor, (uint64) values[i] - packing.base);

	/* Joining neighbours vectorizes, and halves the work of the last loop, which does not. */
	for (int round = 1; count > 1 && 2 * width <= BITPACK_MAX_NARROW_WIDTH; round++, width *= 2)
	{
		uint64 *restrict joined = buffers[round % 2];

		numbers[count] = 0;
		count = (count + 1) / 2;
		for (Size i = 0; i < (Size) count; i++)
			joined[i] = numbers[2 * i] | numbers[2 * i + 1] << width;
		numbers = joined;
	}
	for (int i = 0; i < count; i++)
	{
		pending |= numbers[i] << bits;
		bytes_store64(out, pending);
		bits += width;
		out += bits / 8;
		pending = width == 64 ? 0 : pending >> (bits & 56);
		bits %= 8;
	}
}

static SIMD_KERNEL(void, pack_numbers, (Packing packing, const int64 *values, int count, char *out),
                   (packing, values, count, out));

void
bitpack_pack(const Packing *packing, const int64 *values, int count, StringInfo out)
{
	pack_numbers(*packing, values, count,
	             bytes_extend(out, bytes_for_bits(count * packing->width)));
}

#ifdef SIMD_HAVE_AVX2

/* The most bits that each of four numbers may have to lie within 8 bytes, and within 16. */
#define WORD_QUAD_WIDTH 16
#define LINE_QUAD_WIDTH 30

/*
 * Eight numbers take `width` whole bytes, so every eight lie alike. They are unpacked as two quads,
 * each from the `reach` bytes that hold it: 8, 16, or 16 for each pair.
 */
typedef struct QuadLayout
{
	int offsets[2];
	__m256i shuffle;
	__m256i shifts;
} QuadLayout;

SIMD_INLINE SIMD_TARGET_AVX2 QuadLayout
quad_layout(int width, int first, int reach)
{
	QuadLayout layout = {
		.offsets = {first * width / 8, (first + (reach > 16 ? 2 : 0)) * width / 8}};
	int front = first * width - 8 * layout.offsets[0];
	int back = (first + 2) * width - 8 * layout.offsets[1];
	__m256i bits = _mm256_setr_epi64x(front, front + width, back, back + width);
	__m256i bytes = _mm256_shuffle_epi8(
		_mm256_srli_epi64(bits, 3),
		_mm256_setr_epi64x(0, INT64CONST(0x0808080808080808), 0, INT64CONST(0x0808080808080808)));

	layout.shuffle = _mm256_add_epi8(bytes, _mm256_set1_epi64x(INT64CONST(0x0706050403020100)));
	layout.shifts = reach == 8 ? bits : _mm256_and_si256(bits, _mm256_set1_epi64x(7));
	return layout;
}

SIMD_INLINE SIMD_TARGET_AVX2 __m256i
load_quad(const QuadLayout *quad, const char *bytes, int reach)
{
	const __m128i *front = (const __m128i *) (bytes + quad->offsets[0]);
	const __m128i *back = (const __m128i *) (bytes + quad->offsets[1]);

	if (reach == 8)
		return _mm256_set1_epi64x((int64) bytes_load64((const char *) front));
	return _mm256_shuffle_epi8(reach == 16 ? _mm256_broadcastsi128_si256(_mm_loadu_si128(front))
	                                       : _mm256_loadu2_m128i(back, front),
	                           quad->shuffle);
}

/* AVX2 multiplies only 32-bit halves: 0, 1 or 3 such products are needed. */
SIMD_INLINE SIMD_TARGET_AVX2 __m256i
multiply_lanes(__m256i numbers, __m256i step, int products)
{
	if (products == 0)
		return numbers;

	__m256i low = _mm256_mul_epu32(numbers, step);

	if (products == 1)
		return low;

	__m256i cross = _mm256_add_epi64(_mm256_mul_epu32(_mm256_srli_epi64(numbers, 32), step),
	                                 _mm256_mul_epu32(numbers, _mm256_srli_epi64(step, 32)));

	return _mm256_add_epi64(low, _mm256_slli_epi64(cross, 32));
}

SIMD_INLINE SIMD_TARGET_AVX2 void
unpack_quads(Packing packing, const char *bytes, int count, int64 *out, int products, int reach)
{
	const QuadLayout quads[2] = {quad_layout(packing.width, 0, reach),
	                             quad_layout(packing.width, 4, reach)};
	const __m256i mask = _mm256_set1_epi64x((int64) bitpack_mask(packing.width));
	const __m256i base = _mm256_set1_epi64x(packing.base);
	const __m256i step = _mm256_set1_epi64x((int64) packing.step);

#pragma GCC unroll 2
	for (const int64 *end = out + count; out < end; bytes += packing.width)
		for (int i = 0; i < 2; i++, out += 4)
		{
			__m256i lanes = load_quad(&quads[i], bytes, reach);

			lanes = _mm256_and_si256(_mm256_srlv_epi64(lanes, quads[i].shifts), mask);
			lanes = _mm256_add_epi64(multiply_lanes(lanes, step, products), base);
			_mm256_storeu_si256((__m256i *) out, lanes);
		}
}

static SIMD_TARGET_AVX2 void
unpack_avx2(Packing packing, const char *bytes, int count, int64 *out)
{
	if (packing.step == 1 && packing.width <= WORD_QUAD_WIDTH)
		unpack_quads(packing, bytes, count, out, 0, 8);
	else if (packing.step == 1 && packing.width <= LINE_QUAD_WIDTH)
		unpack_quads(packing, bytes, count, out, 0, 16);
	else if (packing.step == 1)
		unpack_quads(packing, bytes, count, out, 0, 32);
	else if (packing.step <= PG_UINT32_MAX && packing.width <= WORD_QUAD_WIDTH)
		unpack_quads(packing, bytes, count, out, 1, 8);
	else if (packing.step <= PG_UINT32_MAX && packing.width <= 32)
		unpack_quads(packing, bytes, count, out, 1, 32);
	else
		unpack_quads(packing, bytes, count, out, 3, 32);
}

/* Eight numbers of up to 16 bits lie within 16 bytes. Returns the largest value. */
static SIMD_TARGET_AVX2 uint32
unpack_codes_avx2(Packing packing, const char *bytes, int count, uint32 *out)
{
	const __m256i bits = _mm256_mullo_epi32(_mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7),
	                                        _mm256_set1_epi32(packing.width));
	const __m256i shuffle = _mm256_add_epi32(
		_mm256_mullo_epi32(_mm256_srli_epi32(bits, 3), _mm256_set1_epi32(0x01010101)),
		_mm256_set1_epi32(0x03020100));
	const __m256i shifts = _mm256_and_si256(bits, _mm256_set1_epi32(7));
	const __m256i mask = _mm256_set1_epi32((int) bitpack_mask(packing.width));
	const __m256i base = _mm256_set1_epi32((int) packing.base);
	__m256i largest = _mm256_setzero_si256();

#pragma GCC unroll 2
	for (const uint32 *end = out + count; out < end; bytes += packing.width, out += 8)
	{
		__m256i lanes = _mm256_shuffle_epi8(
			_mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *) bytes)), shuffle);

		lanes = _mm256_add_epi32(_mm256_and_si256(_mm256_srlv_epi32(lanes, shifts), mask), base);
		largest = _mm256_max_epu32(largest, lanes);
		_mm256_storeu_si256((__m256i *) out, lanes);
	}

	__m128i four =
		_mm_max_epu32(_mm256_castsi256_si128(largest), _mm256_extracti128_si256(largest, 1));
	__m128i two = _mm_max_epu32(four, _mm_srli_si128(four, 8));

	return _mm_cvtsi128_si32(_mm_max_epu32(two, _mm_srli_si128(two, 4)));
}

#else
#define unpack_codes_avx2(packing, bytes, count, out) 0
#endif

bool
bitpack_unpack_codes(const Packing *packing, const char *bytes, int count, uint32 *out,
                     uint32 *largest)
{
	if (!simd_use_avx2 || packing->step != 1 || packing->width > 16 || count % 8 != 0)
		return false;
	*largest = unpack_codes_avx2(*packing, bytes, count, out);
	return true;
}

void
bitpack_unpack(const Packing *packing, const char *bytes, int count, int64 *out)
{
	const Packing local = *packing;

#ifdef SIMD_HAVE_AVX2
	if (simd_use_avx2)
	{
		unpack_avx2(local, bytes, count, out);
		return;
	}
#endif
	for (uint32 i = 0, bit = 0; i < (uint32) count; i++, bit += local.width)
		out[i] = bitpack_extract(&local, bytes + bit / 8, (int) (bit % 8));
}

void
bitpack_pack_flags(const bool *flags, int count, StringInfo out)
{
	char *bitmap = bytes_extend(out, bytes_for_bits(count));

	for (int i = 0; i < count; i += 8)
	{
		Bytes rest = {(const char *) flags + i, count - i};
		uint64 eight = rest.size >= 8 ? bytes_load64(rest.data) : bytes_load_short(rest);

		/* The product gathers the low bit of each byte in its top byte. */
		*bitmap++ = (char) (eight * UINT64CONST(0x0102040810204080) >> 56);
	}
}

#ifdef SIMD_HAVE_AVX2
/* Returns how many it has done. */
static SIMD_TARGET_AVX2 int
unpack_flags_avx2(const char *bytes, int count, bool *flags)
{
	const int64 ones = INT64CONST(0x0101010101010101);

	for (int i = 0; i + 32 <= count; i += 32)
	{
		__m256i copies = _mm256_shuffle_epi8(_mm256_set1_epi32((int) bytes_load32(bytes + i / 8)),
		                                     _mm256_setr_epi64x(0, ones, 2 * ones, 3 * ones));
		__m256i bits =
			_mm256_and_si256(copies, _mm256_set1_epi64x((int64) UINT64CONST(0x8040201008040201)));

		_mm256_storeu_si256((__m256i *) (flags + i), _mm256_min_epu8(bits, _mm256_set1_epi8(1)));
	}
	return count & ~31;
}
#else
#define unpack_flags_avx2(bytes, count, flags) 0
#endif

void
bitpack_unpack_flags(const char *bytes, int count, bool *flags)
{
	const uint64 ones = UINT64CONST(0x0101010101010101);

	for (int i = simd_use_avx2 ? unpack_flags_avx2(bytes, count, flags) : 0; i < count; i += 8)
	{
		/* Byte k keeps bit k of its copy; the sum carries that bit to the byte's top. */
		uint64 spread = ((uint8) bytes[i / 8] * ones) & UINT64CONST(0x8040201008040201);

		bytes_store64((char *) flags + i, ((spread + 0x7F * ones) >> 7) & ones);
	}
}

/* Counts the bits of each significance, in as many numbers as a word holds at any shift. */
SIMD_INLINE uint64
sum_numbers(const char *bytes, int count, int width)
{
	const int stride = BITPACK_MAX_NARROW_WIDTH / width * width;
	const uint64 lowest = bitpack_mask(stride) / bitpack_mask(width);
	uint64 sum = 0;

	for (int bit = 0, end = count * width; bit < end; bit += stride)
	{
		uint64 word = (bytes_load64(bytes + bit / 8) >> bit % 8) &
		              ((UINT64CONST(1) << Min(end - bit, stride)) - 1);

		for (int place = 0; place < width; place++)
			sum += (uint64) __builtin_popcountll(word & lowest << place) << place;
	}
	return sum;
}

SIMD_INLINE uint64
bitpack_sum_body(const Packing *packing, const char *bytes, int count)
{
	uint64 sum = 0;

	Assert(packing->width <= BITPACK_MAX_SUM_WIDTH);

	/* Each width gets a loop with constants in it. */
#pragma GCC unroll 8
	for (int width = 1; width <= BITPACK_MAX_SUM_WIDTH; width++)
		if (packing->width == width)
			sum = sum_numbers(bytes, count, width);
	return (uint64) packing->base * count + packing->step * sum;
}

SIMD_KERNEL(uint64, bitpack_sum, (const Packing *packing, const char *bytes, int count),
            (packing, bytes, count));
