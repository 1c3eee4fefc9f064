/*
 * An index from words to chains of rows. Dense words are addressed by their offset in the range,
 * which keeps lookups of clustered keys sequential; others are hashed.
 */
#include "vector/word_index.h"

#include "vector/arena.h"
#include "vector/hash.h"
#include "vector/simd.h"

#include "miscadmin.h"

#define DIRECT_SLOTS_PER_ROW 4
#define DIRECT_SPARE_SLOTS 4096
#define RANKED_BITS_PER_ROW 96
#define PREFETCH_DISTANCE 16

typedef struct RankedBits
{
	uint32 bits;
	uint32 rank; /* set bits before these */
} RankedBits;

typedef struct __attribute__((packed, aligned(4))) HashedWord
{
	int64 word;
	uint32 head;
} HashedWord;

static void *
allocate_zeroed(Size size)
{
	return memset(arena_allocate_pages(CurrentMemoryContext, size), 0, size);
}

/* Takes the hash's upper half, because spilling partitions by its lower. */
SIMD_INLINE uint32
home_bucket(const WordIndex *index, int64 word)
{
	return ((key_hash_word(word) >> 32) * index->nbuckets) >> 32;
}

/* The word's bucket, or the empty one that it would get. */
SIMD_INLINE HashedWord *
find_bucket(const WordIndex *index, uint32 bucket, int64 word)
{
	while (index->buckets[bucket].word != word && index->buckets[bucket].head != 0)
		bucket = bucket + 1 == index->nbuckets ? 0 : bucket + 1;
	return &index->buckets[bucket];
}

/* The slot of an offset of at most span + 1. Slot 0 and the one past the range stay empty. */
SIMD_INLINE uint64
ranked_slot(const WordIndex *index, uint64 offset)
{
	RankedBits entry = index->ranks[offset / 32];
	uint32 upto = entry.bits << (31 - offset % 32);

	return (entry.rank + __builtin_popcount(upto)) & -(upto >> 31);
}

static void
measure_words(WordIndex *index, const int64 *words, const bool *nulls, uint32 count)
{
	int64 min = PG_INT64_MAX;
	int64 max = PG_INT64_MIN;

	for (uint32 row = 1; row <= count; row++)
		if (nulls == NULL || !nulls[row])
		{
			min = Min(min, words[row]);
			max = Max(max, words[row]);
		}
	index->min = min;
	index->span = min <= max ? (uint64) max - (uint64) min : 0;
}

static void
rank_words(WordIndex *index, const int64 *words, const bool *nulls, uint32 count)
{
	uint64 entries = (index->span + 1) / 32 + 1;
	uint32 rank = 0;

	index->ranks = allocate_zeroed(entries * sizeof(RankedBits));
	for (uint32 row = 1; row <= count; row++)
		if (nulls == NULL || !nulls[row])
		{
			uint64 offset = (uint64) words[row] - index->min;

			index->ranks[offset / 32].bits |= 1U << (offset % 32);
		}
	for (uint64 i = 0; i < entries; i++)
	{
		index->ranks[i].rank = rank;
		rank += __builtin_popcount(index->ranks[i].bits);
	}
	index->heads = allocate_zeroed(((Size) rank + 1) * sizeof(uint32));
}

/* Each row becomes the head of its chain, so chains run against `step`, which is 1 or -1. */
SIMD_INLINE void
link_rows_body(WordIndex *index, const int64 *words, const bool *nulls, uint32 count, int step)
{
	for (uint32 left = count, row = step > 0 ? 1 : count; left > 0; left--, row += step)
	{
		uint64 offset = (uint64) words[row] - index->min;
		uint32 *head;

		if (row % (64 * VECTOR_SIZE) == 0)
			CHECK_FOR_INTERRUPTS();
		if (nulls != NULL && nulls[row])
			continue;
		if (index->kind == WORDS_HASHED)
		{
			HashedWord *bucket = find_bucket(index, home_bucket(index, words[row]), words[row]);

			if (left > PREFETCH_DISTANCE)
				__builtin_prefetch(
					&index->buckets[home_bucket(index, words[row + step * PREFETCH_DISTANCE])]);
			bucket->word = words[row];
			head = &bucket->head;
		}
		else
			head = &index->heads[index->kind == WORDS_DIRECT ? offset : ranked_slot(index, offset)];
		if (*head != 0 && index->next == NULL)
			index->next = allocate_zeroed(((Size) count + 1) * sizeof(uint32));
		if (index->next != NULL)
			index->next[row] = *head;
		*head = row;
	}
}

static SIMD_KERNEL(void, link_rows,
                   (WordIndex * index, const int64 *words, const bool *nulls, uint32 count,
                    int step),
                   (index, words, nulls, count, step));

/* Reorders chains that run backward. Each keeps its head. */
static void
alternate_ends(uint32 *next, uint32 count)
{
	uint32 *chain = palloc_extended(count * sizeof(uint32), MCXT_ALLOC_HUGE);
	bool *seen = palloc_extended((Size) count + 1, MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);

	for (uint32 head = count; head > 0; head--)
	{
		uint32 length = 0;

		if (seen[head])
			continue;
		CHECK_FOR_INTERRUPTS();
		for (uint32 row = head; row != 0; row = next[row])
		{
			seen[row] = true;
			chain[length++] = row;
		}
		for (uint32 i = 1, row = head; i <= length; i++)
		{
			next[row] = i == length ? 0 : chain[i % 2 ? length - 1 - i / 2 : i / 2];
			row = next[row];
		}
	}
	pfree(chain);
	pfree(seen);
}

void
word_index_build(WordIndex *index, const int64 *words, const bool *nulls, uint32 count,
                 ChainOrder order)
{
	*index = (WordIndex){0};
	measure_words(index, words, nulls, count);
	if (index->span < (uint64) count * DIRECT_SLOTS_PER_ROW + DIRECT_SPARE_SLOTS)
	{
		index->kind = WORDS_DIRECT;
		index->heads = allocate_zeroed((index->span + 2) * sizeof(uint32));
	}
	else if (index->span < (uint64) count * RANKED_BITS_PER_ROW)
	{
		index->kind = WORDS_RANKED;
		rank_words(index, words, nulls, count);
	}
	else
	{
		index->kind = WORDS_HASHED;
		index->nbuckets = 2 * count + Min(6 * (uint64) count, DIRECT_SPARE_SLOTS);
		index->buckets = allocate_zeroed((Size) index->nbuckets * sizeof(HashedWord));
	}
	link_rows(index, words, nulls, count, order == CHAINS_FORWARD ? -1 : 1);
	if (order == CHAINS_FROM_BOTH_ENDS && index->next != NULL)
		alternate_ends(index->next, count);
}

SIMD_INLINE void
find_words_body(const WordIndex *shared, const int64 *words, const Selection *rows, uint32 *heads)
{
	const WordIndex index = *shared; /* stores to heads cannot alias a copy */
	int count = rows->count;

	if (index.kind == WORDS_HASHED)
	{
		for (int i = 0; i < count; i++)
		{
			int row = rows->rows[i];

			heads[row] = home_bucket(&index, words[row]);
			__builtin_prefetch(&index.buckets[heads[row]]);
		}
		for (int i = 0; i < count; i++)
		{
			int row = rows->rows[i];

			heads[row] = find_bucket(&index, heads[row], words[row])->head;
		}
		return;
	}
	for (int i = 0; i < count; i++)
	{
		int row = rows->rows[i];
		uint64 offset = Min((uint64) words[row] - index.min, index.span + 1);

		heads[row] = index.heads[index.kind == WORDS_DIRECT ? offset : ranked_slot(&index, offset)];
	}
}

static SIMD_KERNEL(void, find_words,
                   (const WordIndex *index, const int64 *words, const Selection *rows,
                    uint32 *heads),
                   (index, words, rows, heads));

void
word_index_find(const WordIndex *index, const Vector *words, const Selection *rows, uint32 *heads)
{
	find_words(index, words->integers, rows, heads);
	if (words->nulls != NULL)
		for (int i = 0; i < rows->count; i++)
			heads[rows->rows[i]] *= !words->nulls[rows->rows[i]];
}
