/*
 * The row numbers that a stripe or a run of delta pages holds, and their positions in it.
 */
#ifndef COLUMNAR_STORAGE_ROW_SET_H
#define COLUMNAR_STORAGE_ROW_SET_H

#include "storage/row_number.h"
#include "vector/bits.h"

typedef struct RowSet
{
	RowNumber first;
	uint32 span;
	uint32 count;
	uint64 *words; /* a bit per number of the span; NULL if it holds them all */
	uint32 *ranks; /* per word, how many bits the earlier words have set */
} RowSet;

static inline RowSet
row_set_range(RowNumber first, uint32 count)
{
	return (RowSet){.first = first, .span = count, .count = count};
}

/* Gives the set the rows of a serialized bitmap of offsets. False if it does not fit the set. */
extern bool row_set_load(RowSet *set, const char *bitmap, Size size);

static inline bool
row_set_contains(const RowSet *set, RowNumber row)
{
	return row - set->first < set->span &&
	       (set->words == NULL || bits_test(set->words, row - set->first));
}

/* How many of its rows come before `row`: the position of `row`, if it holds that. */
static inline uint32
row_set_rank(const RowSet *set, RowNumber row)
{
	if (row <= set->first)
		return 0;

	uint64 offset = row - set->first;

	if (offset >= set->span)
		return set->count;
	if (set->words == NULL)
		return offset;
	return set->ranks[offset / 64] +
	       __builtin_popcountll(set->words[offset / 64] & ~(PG_UINT64_MAX << (offset % 64)));
}

/* The row numbers at `count` consecutive positions. */
extern void row_set_select(const RowSet *set, uint32 position, uint32 count, RowNumber *rows);

#endif
