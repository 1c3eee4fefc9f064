/*
 * Finds the rows whose two words are each at most a given limit. Rows are numbered from 1.
 *
 * The rows are sorted by their first word, so those within the first limit are a prefix. A tree of
 * minima over the second words leads from one row within the second limit to the next. A row's
 * place in that order is its position, also counted from 1.
 */
#ifndef COLUMNAR_VECTOR_RANGE_INDEX_H
#define COLUMNAR_VECTOR_RANGE_INDEX_H

#include "vector/vector.h"

#define RANGE_INDEX_LEVELS 9

typedef struct RangeEntry
{
	int64 word;
	uint32 id;
} RangeEntry;

typedef struct RangeIndex
{
	uint32 count;
	uint32 known;        /* positions up to here have their second word */
	RangeEntry *entries; /* by position */
	int64 *least;        /* by position, a bound on the second words up to it */
	int nlevels;
	int64 *levels[RANGE_INDEX_LEVELS]; /* the second words, then the minima of their blocks */
} RangeIndex;

/* Makes room for so many rows, in the current context. Then add them, and sort. */
extern void range_index_init(RangeIndex *index, uint32 capacity);
extern void range_index_sort(RangeIndex *index);

static inline void
range_index_add(RangeIndex *index, uint32 id, int64 word)
{
	index->entries[++index->count] = (RangeEntry){word, id};
}

/* Gives position known + 1 its second word. Until then a row is within any second limit. */
extern void range_index_learn(RangeIndex *index, int64 word);

static inline int64
range_index_second_word(const RangeIndex *index, uint32 position)
{
	return index->levels[0][position];
}

/* Takes a row out of the searches, as far as it can. */
extern void range_index_drop(RangeIndex *index, uint32 position);

/* The last position whose first word is within the limit, or 0. `guess` may be any position. */
static inline uint32
range_index_prefix(const RangeIndex *index, int64 limit, uint32 guess)
{
	const RangeEntry *entries = index->entries;
	uint32 last = 0;

	if (entries[guess].word <= limit && limit < entries[guess + 1].word)
		return guess;
	for (uint32 choices = index->count + 1; choices > 1; choices -= choices / 2)
		last += entries[last + choices / 2].word <= limit ? choices / 2 : 0;
	return last;
}

extern uint32 range_index_climb(const RangeIndex *index, uint32 position, int64 limit);

/* The last position up to this one whose second word is within the limit, or 0. */
static inline uint32
range_index_search(const RangeIndex *index, uint32 position, int64 limit)
{
	if (position > index->known)
		return position;
	if (index->least[position] > limit)
		return 0;
	return index->levels[0][position] <= limit ? position
	                                           : range_index_climb(index, position, limit);
}

#endif
