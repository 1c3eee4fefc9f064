/*
 * Sets of words for filtering rows.
 */
#include "vector/word_set.h"

#include "vector/hash.h"
#include "vector/simd.h"

#include "utils/memutils.h"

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

void
word_set_select(const WordSet *set, const Vector *words, Selection *rows)
{
	rows->count = select_members(set, words->integers, rows->rows, rows->count);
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
