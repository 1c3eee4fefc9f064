/*
 * Compares a range of a column index with the heap as it is now.
 */
#ifndef COLUMNAR_INDEX_REVIEW_H
#define COLUMNAR_INDEX_REVIEW_H

#include "index/proof.h"

/* A range is due for the worker once this share of its blocks would be read faster after it. */
#define OUTDATED_SHARE 64

/*
 * A stripe is due to be copied anew once this share of its rows is stale. A tuple that it lacks
 * counts several times, since every scan has to fetch it.
 */
#define STALE_SHARE 32
#define EXTRA_ROW_WEIGHT 4

typedef enum ReviewMode
{
	REVIEW_RENEW, /* prunes, so that the new proofs last */
	REVIEW_OBSERVE,
	REVIEW_DISTRUST /* looks at every tuple, and reports a proof that holds but is wrong as damage
	                 */
} ReviewMode;

typedef struct Review
{
	Ledger ledger;   /* as it would be written now */
	uint32 current;  /* blocks for which the old ledger is right */
	uint32 improved; /* blocks for which the new one has a cheaper proof */
} Review;

/* The range is loaded. Blocks past the heap's end are empty. The result lasts as the range does. */
extern Review review_range(HeapAccess *heap, BlockRange *range, ReviewMode mode);

/* Raises ERRCODE_DATA_CORRUPTED unless the entry's range is sound, and agrees with the heap. */
extern void review_verify(Relation index, const RangeEntry *entry);

typedef struct IndexStatus
{
	int64 stripes;
	int64 rows;
	int64 stale_rows; /* rows that are dead, and live tuples that a range lacks */
	int64 heap_blocks;
	int64 current_blocks;
} IndexStatus;

extern IndexStatus review_status(Relation table, Relation index);

#endif
