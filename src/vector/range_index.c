/*
 * A sorted array under a tree of minima. Position 0 and the one past the last hold sentinels.
 */
#include "vector/range_index.h"

#include "miscadmin.h"

#define FANOUT 16

/* Searches run backward, and so meet rows with equal words in the order that they came in. */
static inline int
compare_entries(const RangeEntry *a, const RangeEntry *b)
{
	if (a->word != b->word)
		return a->word < b->word ? -1 : 1;
	return (a->id < b->id) - (a->id > b->id);
}

#define ST_SORT sort_entries
#define ST_ELEMENT_TYPE RangeEntry
#define ST_COMPARE(a, b) compare_entries(a, b)
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

static int64 *
allocate_words(Size count)
{
	int64 *words = palloc_extended(count * sizeof(int64), MCXT_ALLOC_HUGE);

	for (Size i = 0; i < count; i++)
		words[i] = PG_INT64_MAX;
	return words;
}

void
range_index_init(RangeIndex *index, uint32 capacity)
{
	*index = (RangeIndex){0};
	index->entries = palloc_extended((capacity + 2) * sizeof(RangeEntry), MCXT_ALLOC_HUGE);
}

void
range_index_sort(RangeIndex *index)
{
	Size size = index->count + 1;

	sort_entries(index->entries + 1, index->count);
	index->entries[0] = (RangeEntry){PG_INT64_MIN, 0};
	index->entries[index->count + 1] = (RangeEntry){PG_INT64_MAX, 0};
	index->least = allocate_words(size);
	do
	{
		size = (size + FANOUT - 1) / FANOUT;
		index->levels[index->nlevels++] = allocate_words(size * FANOUT);
	} while (size > 1);
}

void
range_index_learn(RangeIndex *index, int64 word)
{
	uint32 at = ++index->known;

	Assert(at <= index->count);
	index->least[at] = Min(index->least[at - 1], word);
	for (int level = 0; level < index->nlevels; level++, at /= FANOUT)
		index->levels[level][at] = Min(index->levels[level][at], word);
}

void
range_index_drop(RangeIndex *index, uint32 position)
{
	int64 least = PG_INT64_MAX;

	for (int level = 0; level < index->nlevels; level++, position /= FANOUT)
	{
		const int64 *block = index->levels[level] + (position - position % FANOUT);

		index->levels[level][position] = least;
		for (int i = 0; i < FANOUT; i++)
			least = Min(least, block[i]);
	}
}

uint32
range_index_climb(const RangeIndex *index, uint32 position, int64 limit)
{
	int level = 0;

	while (index->levels[level][position] > limit)
	{
		if (position == 0)
			return 0;
		if (position % FANOUT == 0)
		{
			position /= FANOUT;
			level++;
		}
		position--;
	}
	while (level-- > 0)
		for (position = position * FANOUT + FANOUT - 1; index->levels[level][position] > limit;)
			position--;
	return position;
}
