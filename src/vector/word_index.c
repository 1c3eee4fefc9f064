/*
 * An index from words to chains of rows. Dense words are addressed by their offset in the range,
 * which keeps lookups of clustered keys sequential; others are hashed.
 */
#include "vector/word_index.h"

#include "vector/arena.h"
#include "vector/hash.h"
#include "vector/simd.h"

#include "miscadmin.h"
#include "storage/s_lock.h"

#define DIRECT_SLOTS_PER_ROW 4
#define DIRECT_SPARE_SLOTS 4096
#define RANKED_BITS_PER_ROW 96
#define PREFETCH_DISTANCE 16
#define ZEROED_AT_ONCE ((Size) 4 << 20)

/* The head of a bucket whose word another process is about to write. */
#define CLAIMED PG_UINT32_MAX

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
	char *memory = arena_allocate_pages(CurrentMemoryContext, size);

	for (Size done = 0; done < size; done += ZEROED_AT_ONCE)
	{
		CHECK_FOR_INTERRUPTS();
		memset(memory + done, 0, Min(size - done, ZEROED_AT_ONCE));
	}
	return memory;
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

void
word_index_measure(const IndexedRows *rows, int64 *min, int64 *max)
{
	int64 least = *min;
	int64 most = *max;

	for (uint32 row = 1; row <= rows->count; row++)
		if (rows->nulls == NULL || !rows->nulls[row])
		{
			least = Min(least, rows->words[row]);
			most = Max(most, rows->words[row]);
		}
	*min = least;
	*max = most;
}

static uint64
ranked_entries(const WordIndex *index)
{
	return (index->span + 1) / 32 + 1;
}

Size
word_index_plan(WordIndex *index, int64 min, int64 max, uint32 count)
{
	*index = (WordIndex){.min = min, .span = min <= max ? (uint64) max - (uint64) min : 0};
	if (index->span < (uint64) count * DIRECT_SLOTS_PER_ROW + DIRECT_SPARE_SLOTS)
	{
		index->kind = WORDS_DIRECT;
		return (index->span + 2) * sizeof(uint32);
	}
	if (index->span < (uint64) count * RANKED_BITS_PER_ROW)
	{
		index->kind = WORDS_RANKED;
		return ranked_entries(index) * sizeof(RankedBits);
	}
	index->kind = WORDS_HASHED;
	index->nbuckets = 2 * count + Min(6 * (uint64) count, DIRECT_SPARE_SLOTS);
	return (Size) index->nbuckets * sizeof(HashedWord);
}

void
word_index_place(WordIndex *index, void *memory)
{
	if (index->kind == WORDS_DIRECT)
		index->heads = memory;
	else if (index->kind == WORDS_RANKED)
		index->ranks = memory;
	else
		index->buckets = memory;
}

/* Atomic writes are slow, so rows in a run that fall into one entry make one. */
void
word_index_mark(const WordIndex *index, const IndexedRows *rows)
{
	const IndexedRows own = *rows;
	RankedBits *ranks = index->ranks;
	uint64 min = index->min;
	uint64 entry = 0;
	uint32 bits = 0;

	for (uint32 row = 1; row <= own.count; row++)
	{
		uint64 offset = (uint64) own.words[row] - min;

		if (own.nulls != NULL && own.nulls[row])
			continue;
		if (!own.concurrent)
		{
			ranks[offset / 32].bits |= 1U << (offset % 32);
			continue;
		}
		if (offset / 32 != entry)
		{
			__atomic_fetch_or(&ranks[entry].bits, bits, __ATOMIC_RELAXED);
			entry = offset / 32;
			bits = 0;
		}
		bits |= 1U << (offset % 32);
	}
	__atomic_fetch_or(&ranks[entry].bits, bits, __ATOMIC_RELAXED);
}

Size
word_index_rank(const WordIndex *index)
{
	uint32 rank = 0;

	for (uint64 i = 0, entries = ranked_entries(index); i < entries; i++)
	{
		index->ranks[i].rank = rank;
		rank += __builtin_popcount(index->ranks[i].bits);
	}
	return ((Size) rank + 1) * sizeof(uint32);
}

/* Makes a row the head of a chain. False if that has rows, and the index has no `next`. */
SIMD_INLINE bool
push_row(const WordIndex *index, uint32 *head, uint32 id, bool concurrent)
{
	uint32 none = 0;

	if (concurrent && index->next == NULL)
		return __atomic_compare_exchange_n(head, &none, id, false, __ATOMIC_RELAXED,
		                                   __ATOMIC_RELAXED);
	if (concurrent)
	{
		index->next[id] = __atomic_exchange_n(head, id, __ATOMIC_RELAXED);
		return true;
	}
	if (index->next != NULL)
		index->next[id] = *head;
	else if (*head != 0)
		return false;
	*head = id;
	return true;
}

/* As find_bucket() and push_row(), while other processes do the same. */
SIMD_INLINE bool
push_hashed_row(const WordIndex *index, int64 word, uint32 id)
{
	for (uint32 place = home_bucket(index, word);;
	     place = place + 1 == index->nbuckets ? 0 : place + 1)
	{
		HashedWord *bucket = &index->buckets[place];
		uint32 head = __atomic_load_n(&bucket->head, __ATOMIC_ACQUIRE);

		if (head == 0 && __atomic_compare_exchange_n(&bucket->head, &head, CLAIMED, false,
		                                             __ATOMIC_ACQUIRE, __ATOMIC_ACQUIRE))
		{
			bucket->word = word;
			__atomic_store_n(&bucket->head, id, __ATOMIC_RELEASE);
			return true;
		}
		for (; head == CLAIMED; head = __atomic_load_n(&bucket->head, __ATOMIC_ACQUIRE))
			SPIN_DELAY();
		if (bucket->word == word)
			return push_row(index, &bucket->head, id, true);
	}
}

SIMD_INLINE bool
link_row(const WordIndex *index, int64 word, uint32 id, bool concurrent)
{
	uint64 offset = (uint64) word - index->min;

	if (index->kind != WORDS_HASHED)
		return push_row(
			index, &index->heads[index->kind == WORDS_DIRECT ? offset : ranked_slot(index, offset)],
			id, concurrent);
	if (concurrent)
		return push_hashed_row(index, word, id);

	HashedWord *bucket = find_bucket(index, home_bucket(index, word), word);

	bucket->word = word;
	return push_row(index, &bucket->head, id, false);
}

/* Each row becomes the head of its chain, so chains run against `step`, which is 1 or -1. */
SIMD_INLINE uint32
link_rows_body(const WordIndex *shared, const IndexedRows *rows, uint32 done, int step)
{
	const WordIndex index = *shared; /* stores to the chains cannot alias a copy */
	const IndexedRows own = *rows;

	for (uint32 row = step > 0 ? done + 1 : own.count - done; done < own.count; done++, row += step)
	{
		if (row % (64 * VECTOR_SIZE) == 0)
			CHECK_FOR_INTERRUPTS();
		if (own.nulls != NULL && own.nulls[row])
			continue;
		if (own.count - done > PREFETCH_DISTANCE)
		{
			int64 later = own.words[row + step * PREFETCH_DISTANCE];

			if (index.kind == WORDS_HASHED)
				__builtin_prefetch(&index.buckets[home_bucket(&index, later)]);
			else if (own.concurrent && index.kind == WORDS_DIRECT)
				__builtin_prefetch(&index.heads[Min((uint64) later - index.min, index.span)], 1);
		}
		if (!link_row(&index, own.words[row], own.before + row, own.concurrent))
			break;
	}
	return done;
}

static SIMD_KERNEL(uint32, link_rows,
                   (const WordIndex *index, const IndexedRows *rows, uint32 done, int step),
                   (index, rows, done, step));

uint32
word_index_link(const WordIndex *index, const IndexedRows *rows, uint32 done, ChainOrder order)
{
	return link_rows(index, rows, done, order == CHAINS_FORWARD ? -1 : 1);
}

/* Reorders chains that run backward. Each keeps its head. */
static void
alternate_ends(uint32 *next, uint32 count)
{
	uint32 *chain = palloc_extended(count * sizeof(uint32), MCXT_ALLOC_HUGE);
	bool *follows = palloc_extended((Size) count + 1, MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);

	for (uint32 row = 1; row <= count; row++)
		follows[next[row]] = true;
	for (uint32 head = count; head > 0; head--)
	{
		uint32 length = 0;

		if (follows[head])
			continue;
		CHECK_FOR_INTERRUPTS();
		for (uint32 row = head; row != 0; row = next[row])
			chain[length++] = row;
		for (uint32 i = 1, row = head; i <= length; i++)
		{
			next[row] = i == length ? 0 : chain[i % 2 ? length - 1 - i / 2 : i / 2];
			row = next[row];
		}
	}
	pfree(chain);
	pfree(follows);
}

void
word_index_order(const WordIndex *index, uint32 count, ChainOrder order)
{
	if (order == CHAINS_FROM_BOTH_ENDS && index->next != NULL)
		alternate_ends(index->next, count);
}

void
word_index_build(WordIndex *index, const int64 *words, const bool *nulls, uint32 count,
                 ChainOrder order)
{
	IndexedRows rows = {.words = words, .nulls = nulls, .count = count};
	int64 min = PG_INT64_MAX;
	int64 max = PG_INT64_MIN;

	word_index_measure(&rows, &min, &max);
	word_index_place(index, allocate_zeroed(word_index_plan(index, min, max, count)));
	if (index->kind == WORDS_RANKED)
	{
		word_index_mark(index, &rows);
		index->heads = allocate_zeroed(word_index_rank(index));
	}

	uint32 done = word_index_link(index, &rows, 0, order);

	if (done < count)
	{
		index->next = allocate_zeroed(((Size) count + 1) * sizeof(uint32));
		word_index_link(index, &rows, done, order);
	}
	word_index_order(index, count, order);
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
