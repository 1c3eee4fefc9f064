/*
 * Sets of words for filtering rows.
 */
#include "vector/word_set.h"

#include "vector/hash.h"
#include "vector/select.h"
#include "vector/simd.h"

#include "utils/memutils.h"

#define BITMAP_BITS_PER_WORD 1024
#define BITMAP_SPARE_BITS (1 << 21)
#define BLOOM_WORDS_PER_BLOCK 4
#define BLOOM_SPARE_BLOCKS 256
#define ATOMIC_WRITES 32

void
word_set_reset(WordSet *set)
{
	if (set->bits != NULL && !set->shared)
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
word_set_add_measures(WordSet *set, const WordSet *other)
{
	set->min = Min(set->min, other->min);
	set->max = Max(set->max, other->max);
	set->count += other->count;
}

Size
word_set_plan(WordSet *set, Size limit)
{
	uint64 span = set->min <= set->max ? (uint64) set->max - (uint64) set->min : 0;

	limit = Min(limit, MaxAllocSize / 2);
	set->exact = span < set->count * BITMAP_BITS_PER_WORD + BITMAP_SPARE_BITS && span / 8 < limit;
	if (set->exact)
		set->nblocks = (span + 1) / 64 + 1 + SELECT_BITMAP_SLACK;
	else
		set->nblocks = Min(set->count / BLOOM_WORDS_PER_BLOCK, limit / 8) + BLOOM_SPARE_BLOCKS;
	return set->nblocks * sizeof(uint64);
}

void
word_set_allocate(WordSet *set, Size limit, MemoryContext context)
{
	set->bits = MemoryContextAllocZero(context, word_set_plan(set, limit));
}

void
word_set_share(WordSet *set, void *memory)
{
	set->bits = memory;
	set->shared = true;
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

/* The block that a word falls into, and its bits there. */
SIMD_INLINE uint64 *
locate_word(const WordSet *set, int64 word, uint64 *bits)
{
	uint64 offset = (uint64) word - set->min;

	if (set->exact)
	{
		*bits = UINT64CONST(1) << (offset % 64);
		return &set->bits[offset / 64];
	}

	uint64 hash = key_hash_word(word);

	*bits = bloom_bits(hash);
	return &set->bits[bloom_block(hash, set->nblocks)];
}

/* An atomic write is slow and waits for its cache line, so neighbouring words make one. */
static void
add_shared(const WordSet *set, const int64 *words, const bool *nulls, uint32 count)
{
	for (uint32 i = 0; i < count;)
	{
		uint64 *blocks[ATOMIC_WRITES + 1] = {NULL};
		uint64 bits[ATOMIC_WRITES + 1] = {0};
		int writes = 0;

		for (; i < count && writes < ATOMIC_WRITES; i++)
		{
			uint64 more;

			if (nulls != NULL && nulls[i])
				continue;

			uint64 *block = locate_word(set, words[i], &more);

			if (block != blocks[writes])
			{
				__builtin_prefetch(block, 1);
				blocks[++writes] = block;
			}
			bits[writes] |= more;
		}
		for (int w = 1; w <= writes; w++)
			if ((bits[w] & ~__atomic_load_n(blocks[w], __ATOMIC_RELAXED)) != 0)
				__atomic_fetch_or(blocks[w], bits[w], __ATOMIC_RELAXED);
	}
}

void
word_set_add(WordSet *set, const int64 *words, const bool *nulls, uint32 count)
{
	const WordSet fixed = *set; /* stores to the bits cannot alias a copy */

	if (set->shared)
	{
		add_shared(&fixed, words, nulls, count);
		return;
	}
	for (uint32 i = 0; i < count; i++)
		if (nulls == NULL || !nulls[i])
		{
			uint64 bits;
			uint64 *block = locate_word(&fixed, words[i], &bits);

			*block |= bits;
		}
}

SIMD_INLINE bool
bloom_has(const uint64 *bits, uint32 nblocks, uint64 hash)
{
	return (bloom_bits(hash) & ~bits[bloom_block(hash, nblocks)]) == 0;
}

SIMD_INLINE void
select_by_bloom_body(const WordSet *set, const int64 *words, Selection *rows)
{
	const uint64 *bits = set->bits;
	uint32 nblocks = set->nblocks;

	SELECT_WHERE(row, rows, rows, bloom_has(bits, nblocks, key_hash_word(words[row])));
}

static SIMD_KERNEL(void, select_by_bloom, (const WordSet *set, const int64 *words, Selection *rows),
                   (set, words, rows));

static bool
has_gaps(const WordSet *set)
{
	uint64 length = (uint64) set->max - set->min + 1;

	if (!set->exact || set->min > set->max)
		return true;
	for (uint64 block = 0; block < length / 64; block++)
		if (set->bits[block] != PG_UINT64_MAX)
			return true;
	return set->bits[length / 64] != (UINT64CONST(1) << length % 64) - 1;
}

void
word_set_select(WordSet *set, const Vector *words, Selection *rows)
{
	if (!set->examined)
		set->is_range = !has_gaps(set);
	set->examined = true;
	if (set->is_range)
		select_range(words, (LaneRange){set->min, set->max}, true, rows, rows);
	else if (set->exact)
		select_in_bitmap(words->integers, set->min, set->bits,
		                 set->min <= set->max ? (uint32) (set->max - set->min + 1) : 0, rows, rows);
	else
		select_by_bloom(set, words->integers, rows);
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
	if (words->nulls != NULL)
		select_flagged(words->nulls, false, rows, rows);
}
