/*
 * Compares packed numbers with a range where they lie.
 */
#include "codec/bitpack.h"

#include "vector/simd.h"

#ifdef SIMD_HAVE_AVX2
#include <immintrin.h>

/*
 * Eight numbers take `width` whole bytes, so every eight lie alike. Each is moved to the top of a
 * 32-bit lane, where the bits of its neighbour below it do not change a comparison.
 */
typedef struct Comparer
{
	int back; /* the byte in which the fifth number starts, unless all lie within 16 */
	__m256i shuffle;
	__m256i shifts;
	__m256i low; /* there is no unsigned comparison, so this and the spread have the sign flipped */
	__m256i spread;
} Comparer;

SIMD_INLINE SIMD_TARGET_AVX2 Comparer
comparer_prepare(int width, uint32 low, uint32 high, bool narrow)
{
	const uint32 sign = 1U << 31;
	int back = narrow ? 0 : 4 * width / 8;
	int spare = 32 - width;
	__m256i bits = _mm256_sub_epi32(
		_mm256_mullo_epi32(_mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7), _mm256_set1_epi32(width)),
		_mm256_setr_m128i(_mm_setzero_si128(), _mm_set1_epi32(8 * back)));

	return (Comparer){.back = back,
	                  .shuffle = _mm256_add_epi32(_mm256_mullo_epi32(_mm256_srli_epi32(bits, 3),
	                                                                 _mm256_set1_epi32(0x01010101)),
	                                              _mm256_set1_epi32(0x03020100)),
	                  .shifts = _mm256_sub_epi32(_mm256_set1_epi32(spare),
	                                             _mm256_and_si256(bits, _mm256_set1_epi32(7))),
	                  .low = _mm256_set1_epi32((int) ((low << spare) ^ sign)),
	                  .spread =
	                      _mm256_set1_epi32((int) ((((high - low + 1) << spare) - 1) ^ sign))};
}

/* All ones in the lanes of those that lie outside the range. */
SIMD_INLINE SIMD_TARGET_AVX2 __m256i
compare_eight(const Comparer *comparer, const char *bytes, bool narrow)
{
	const __m128i *front = (const __m128i *) bytes;
	__m256i lanes = narrow ? _mm256_broadcastsi128_si256(_mm_loadu_si128(front))
	                       : _mm256_loadu2_m128i((const __m128i *) (bytes + comparer->back), front);

	lanes = _mm256_sllv_epi32(_mm256_shuffle_epi8(lanes, comparer->shuffle), comparer->shifts);
	return _mm256_cmpgt_epi32(_mm256_sub_epi32(lanes, comparer->low), comparer->spread);
}

SIMD_INLINE SIMD_TARGET_AVX2 int
sift_words(Size width, const char *bytes, int count, uint32 low, uint32 high, char *out,
           bool narrow)
{
	const Comparer comparer = comparer_prepare((int) width, low, high, narrow);
	const __m256i order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);

	for (int left = count / 32; left > 0; left--, bytes += 4 * width, out += sizeof(uint32))
	{
		__m256i front = _mm256_packs_epi32(compare_eight(&comparer, bytes, narrow),
		                                   compare_eight(&comparer, bytes + width, narrow));
		__m256i back = _mm256_packs_epi32(compare_eight(&comparer, bytes + 2 * width, narrow),
		                                  compare_eight(&comparer, bytes + 3 * width, narrow));
		uint32 word = ~_mm256_movemask_epi8(
			_mm256_permutevar8x32_epi32(_mm256_packs_epi16(front, back), order));

		memcpy(out, &word, sizeof(word));
	}
	return count & ~31;
}

/* Returns how many it has done. */
static SIMD_TARGET_AVX2 int
sift_avx2(int width, const char *bytes, int count, uint32 low, uint32 high, RowBits *within)
{
	if (width <= 16)
		return sift_words(width, bytes, count, low, high, (char *) within->words, true);
	return sift_words(width, bytes, count, low, high, (char *) within->words, false);
}

#else
#define sift_avx2(width, bytes, count, low, high, within) 0
#endif

void
bitpack_sift(int width, const char *bytes, int count, uint32 low, uint32 high, RowBits *within)
{
	const uint32 mask = (uint32) bitpack_mask(width);

	Assert(width > 0 && width <= BITPACK_MAX_SIFT_WIDTH && low <= high && high <= mask);
	row_bits_fill(within, false);
	for (int i = simd_use_avx2 ? sift_avx2(width, bytes, count, low, high, within) : 0; i < count;
	     i++)
	{
		uint32 number = bytes_load32(bytes + i * width / 8) >> i * width % 8 & mask;

		within->words[i / 64] |= (uint64) (number - low <= high - low) << i % 64;
	}
}
