/*
 * Sets of words for filtering rows.
 */
#include "vector/word_set.h"

#include "vector/hash.h"
#include "vector/simd.h"

#include "utils/memutils.h"

#ifdef SIMD_HAVE_AVX2
#include <immintrin.h>
#endif

#define BITMAP_BITS_PER_WORD 512
#define BITMAP_SPARE_BITS (1 << 18)
#define BLOOM_WORDS_PER_BLOCK 4
#define BLOOM_SPARE_BLOCKS 256

void
word_set_reset(WordSet *set)
{
	if (set->bits != NULL)
		pfree(set->bits);
	*set = (WordSet){.min = PG_INT64_MAX, .max = PG_INT64_MIN};
}

void
word_set_measure(WordSet *set, const Vector *words, const Selection *rows)
{
	int64 min = set->min;
	int64 max = set->max;

	for (int i = 0; i < rows->count; i++)
		if (!vector_is_null(words, rows->rows[i]))
		{
			min = Min(min, words->integers[rows->rows[i]]);
			max = Max(max, words->integers[rows->rows[i]]);
		}
	set->min = min;
	set->max = max;
	set->count += rows->count;
}

void
word_set_allocate(WordSet *set, Size limit, MemoryContext context)
{
	uint64 span = set->min <= set->max ? (uint64) set->max - (uint64) set->min : 0;

	limit = Min(limit, MaxAllocSize / 2);
	set->exact = span < set->count * BITMAP_BITS_PER_WORD + BITMAP_SPARE_BITS && span / 8 < limit;
	if (set->exact)
		set->nblocks = (span + 1) / 64 + 1;
	else
		set->nblocks = Min(set->count / BLOOM_WORDS_PER_BLOCK, limit / 8) + BLOOM_SPARE_BLOCKS;
	set->bits = MemoryContextAllocZero(context, set->nblocks * sizeof(uint64));
}

/* A word's bits all lie in one block, so that a test costs one memory access. */
SIMD_INLINE uint32
bloom_block(uint64 hash, uint32 nblocks)
{
	return ((hash >> 32) * nblocks) >> 32;
}

SIMD_INLINE uint64
bloom_bits(uint64 hash)
{
	const uint64 one = 1;

	return one << (hash & 63) | one << (hash >> 6 & 63) | one << (hash >> 12 & 63);
}

void
word_set_add(WordSet *set, const int64 *words, const bool *nulls, uint32 count)
{
	for (uint32 i = 0; i < count; i++)
	{
		if (nulls != NULL && nulls[i])
			continue;
		if (set->exact)
		{
			uint64 offset = (uint64) words[i] - set->min;

			set->bits[offset / 64] |= UINT64CONST(1) << (offset % 64);
		}
		else
		{
			uint64 hash = key_hash_word(words[i]);

			set->bits[bloom_block(hash, set->nblocks)] |= bloom_bits(hash);
		}
	}
}

SIMD_INLINE int
select_members_body(const WordSet *set, const int64 *words, uint16 *rows, int count)
{
	const uint64 *bits = set->bits;
	uint64 min = set->min;
	uint64 beyond = set->min <= set->max ? (uint64) set->max - min + 1 : 0;
	uint32 nblocks = set->nblocks;
	Size kept = 0;

	if (set->exact)
		for (int i = 0; i < count; i++)
		{
			uint16 row = rows[i];
			uint64 offset = Min((uint64) words[row] - min, beyond);

			rows[kept] = row;
			kept += bits[offset / 64] >> (offset % 64) & 1;
		}
	else
		for (int i = 0; i < count; i++)
		{
			uint16 row = rows[i];
			uint64 hash = key_hash_word(words[row]);

			rows[kept] = row;
			kept += (bloom_bits(hash) & ~bits[bloom_block(hash, nblocks)]) == 0;
		}
	return (int) kept;
}

static SIMD_KERNEL(int, select_members,
                   (const WordSet *set, const int64 *words, uint16 *rows, int count),
                   (set, words, rows, count));

#ifdef SIMD_HAVE_AVX2
/* Tests rows 0 to count - 1, a multiple of 64, against an exact set. */
static SIMD_TARGET_AVX2 int
select_leading_members(const WordSet *set, const int64 *words, uint16 *rows, int count)
{
	const __m256i min = _mm256_set1_epi64x(set->min);
	const __m256i max = _mm256_set1_epi64x(set->max);
	const __m256i low_bits = _mm256_set1_epi64x(63);
	int kept = 0;

	for (int first = 0; first < count; first += 64)
	{
		uint64 members = 0;

#pragma GCC unroll 16
		for (int i = 0; i < 64; i += 4)
		{
			__m256i word = _mm256_loadu_si256((const __m256i *) (words + first + i));
			__m256i outside =
				_mm256_or_si256(_mm256_cmpgt_epi64(min, word), _mm256_cmpgt_epi64(word, max));
			__m256i offset = _mm256_andnot_si256(outside, _mm256_sub_epi64(word, min));
			__m256i block = _mm256_i64gather_epi64((const long long *) set->bits,
			                                       _mm256_srli_epi64(offset, 6), 8);
			__m256i on_top = _mm256_sllv_epi64(block, _mm256_andnot_si256(offset, low_bits));

			members |= (uint64) _mm256_movemask_pd((__m256d) _mm256_andnot_si256(outside, on_top))
			           << i;
		}
		for (; members != 0; members &= members - 1)
			rows[kept++] = first + __builtin_ctzll(members);
	}
	return kept;
}
#endif

static int
select_rows(const WordSet *set, const int64 *words, uint16 *rows, int count)
{
#ifdef SIMD_HAVE_AVX2
	if (simd_use_avx2 && set->exact && count > 0 && count % 64 == 0 && rows[count - 1] == count - 1)
		return select_leading_members(set, words, rows, count);
#endif
	return select_members(set, words, rows, count);
}

void
word_set_select(const WordSet *set, const Vector *words, Selection *rows)
{
	rows->count = select_rows(set, words->integers, rows->rows, rows->count);
	word_select_not_null(words, rows);
}

bool
word_set_overlaps(const WordSet *set, int64 low, int64 high)
{
	low = Max(low, set->min);
	high = Min(high, set->max);
	if (low > high || !set->exact)
		return low <= high;

	uint64 first = (uint64) low - set->min;
	uint64 last = (uint64) high - set->min;

	for (uint64 block = first / 64; block <= last / 64; block++)
	{
		uint64 bits = set->bits[block];

		if (block == first / 64)
			bits &= PG_UINT64_MAX << (first % 64);
		if (block == last / 64)
			bits &= PG_UINT64_MAX >> (63 - last % 64);
		if (bits != 0)
			return true;
	}
	return false;
}

void
word_select_not_null(const Vector *words, Selection *rows)
{
	int kept = 0;

	if (words->nulls == NULL)
		return;
	for (int i = 0; i < rows->count; i++)
	{
		rows->rows[kept] = rows->rows[i];
		kept += !words->nulls[rows->rows[i]];
	}
	rows->count = kept;
}
