/*
 * Finds the rows that have a given 64-bit word. Rows are numbered from 1; 0 means none.
 */
#ifndef COLUMNAR_VECTOR_WORD_INDEX_H
#define COLUMNAR_VECTOR_WORD_INDEX_H

#include "vector/vector.h"

/* About the most that an index takes. */
#define WORD_INDEX_ROW_BYTES 32
#define WORD_INDEX_MAX_ROWS (1 << 30)

typedef enum WordIndexKind
{
	WORDS_DIRECT, /* a slot for every word of the range */
	WORDS_RANKED, /* a bit for every word of the range, and a slot for every set bit */
	WORDS_HASHED
} WordIndexKind;

typedef struct WordIndex
{
	WordIndexKind kind;
	int64 min;
	uint64 span;   /* the largest word less the smallest */
	uint32 *heads; /* by slot, the first row */
	struct RankedBits *ranks;
	struct HashedWord *buckets;
	uint32 nbuckets;
	uint32 *next; /* by row, the next with the same word; NULL if no word repeats */
} WordIndex;

/* The order of the rows in a chain. */
typedef enum ChainOrder
{
	CHAINS_FORWARD,
	CHAINS_BACKWARD,
	CHAINS_FROM_BOTH_ENDS /* the last row, the first, the last but one, and so on */
} ChainOrder;

/* Indexes words[1 .. count], leaving out NULLs. Allocates in the current context. */
extern void word_index_build(WordIndex *index, const int64 *words, const bool *nulls, uint32 count,
                             ChainOrder order);

/*
 * The steps of word_index_build(), for processes that each have some rows of one index. All must
 * finish a step before one takes the next. The caller provides the memory, zeroed.
 */
typedef struct IndexedRows
{
	const int64 *words; /* from 1 */
	const bool *nulls;  /* or NULL */
	uint32 count;
	uint32 before;   /* what is added to their numbers in the index */
	bool concurrent; /* other processes have rows too */
} IndexedRows;

/* Widens a range so that it holds the rows' words. */
extern void word_index_measure(const IndexedRows *rows, int64 *min, int64 *max);

/* Chooses the kind for all rows. Returns the size of the memory for word_index_place(). */
extern Size word_index_plan(WordIndex *index, int64 min, int64 max, uint32 count);
extern void word_index_place(WordIndex *index, void *memory);

/* For WORDS_RANKED only. One process takes the second step, which returns the size of `heads`. */
extern void word_index_mark(const WordIndex *index, const IndexedRows *rows);
extern Size word_index_rank(const WordIndex *index);

/*
 * Adds the rows after the first `done`, and returns how many are done then. Without `next` it stops
 * at a word that repeats.
 */
extern uint32 word_index_link(const WordIndex *index, const IndexedRows *rows, uint32 done,
                              ChainOrder order);

/* One process gives the chains of all `count` rows their final order. */
extern void word_index_order(const WordIndex *index, uint32 count, ChainOrder order);

/* Sets heads[row] to the first row with the word that a flat vector has there. */
extern void word_index_find(const WordIndex *index, const Vector *words, const Selection *rows,
                            uint32 *heads);

#endif
