/*
 * A set of 64-bit words that may hold more than was put in: an exact bitmap over their range if
 * that is small enough, else a bloom filter.
 */
#ifndef COLUMNAR_VECTOR_WORD_SET_H
#define COLUMNAR_VECTOR_WORD_SET_H

#include "vector/vector.h"

typedef struct WordSet
{
	int64 min;
	int64 max;
	uint64 count; /* of words measured, with repeats */
	bool exact;
	bool shared;   /* the bits are not its own, and other processes may be adding to them */
	bool examined; /* at its first use, for the next */
	bool is_range; /* it has every word from min to max */
	uint64 *bits;
	uint32 nblocks;
} WordSet;

/* A set is reset, shown all its words, allocated, and then given the same words. */
extern void word_set_reset(WordSet *set);
extern void word_set_measure(WordSet *set, const Vector *words, const Selection *rows);
extern void word_set_allocate(WordSet *set, Size limit, MemoryContext context);
extern void word_set_add(WordSet *set, const int64 *words, const bool *nulls, uint32 count);

/*
 * In place of word_set_allocate(), for processes that fill one set. Each adds the others' measures
 * to its own, and gives the set the same zeroed memory, of the size that word_set_plan() returns.
 */
extern void word_set_add_measures(WordSet *set, const WordSet *other);
extern Size word_set_plan(WordSet *set, Size limit);
extern void word_set_share(WordSet *set, void *memory);

/* Removes the rows where a flat vector is NULL or has a word that is not in the set. */
extern void word_set_select(WordSet *set, const Vector *words, Selection *rows);

/* False if the set has no word from `low` to `high`. */
extern bool word_set_overlaps(const WordSet *set, int64 low, int64 high);

/* Removes the rows where the vector is NULL. */
extern void word_select_not_null(const Vector *words, Selection *rows);

#endif
