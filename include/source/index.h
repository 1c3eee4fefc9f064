/*
 * What the files of the column index's source share.
 *
 * A scan claims a span of heap blocks, goes through them to find out which of the stripe's rows its
 * snapshot sees and which tuples the stripe lacks, and then reads the stripe under that mask. No
 * answer depends on which index or which ranges it finds, so processes need not agree on them.
 */
#ifndef COLUMNAR_SOURCE_INDEX_H
#define COLUMNAR_SOURCE_INDEX_H

#include "index/proof.h"
#include "source/source.h"
#include "storage/read_ahead.h"

typedef struct SharedClaims
{
	pg_atomic_uint32 taken; /* blocks from the start or, reading the newest first, from the end */
	BlockNumber blocks;
} SharedClaims;

typedef enum ClaimStage
{
	CLAIM_DONE,
	CLAIM_BLOCKS,
	CLAIM_STRIPE,
	CLAIM_RESCUE, /* the stripe was replaced, and the rest of its rows come from the heap */
	CLAIM_LAST_TUPLES
} ClaimStage;

typedef struct Claim
{
	ClaimStage stage;
	BlockNumber first;
	BlockNumber end;
	BlockNumber next;
	bool covered; /* by the open range */

	/* The rest is for covered blocks. */
	uint32 first_row;
	uint32 end_row;
	uint64 *mask;               /* NULL to leave out no row */
	const OffsetNumber *extras; /* the ledger's for the next block */
	uint32 outdated;            /* blocks that a refresh would make cheaper */
	StringInfoData from_heap;   /* the TIDs of the tuples that the stripe does not give */
	ItemPointerData *tids;      /* by position, once the stripe is found replaced */
	uint32 batch_start;
	uint32 next_row; /* to rescue */
} Claim;

typedef struct ColumnScan
{
	MemoryContext context;
	MemoryContext decoder_context;
	MemoryContext claim_context;
	MemoryContext batch_context;
	Snapshot snapshot;
	ZoneVisitor visitor;
	void *visitor_arg;
	uint64 counters[SOURCE_COUNTERS];
	HeapAccess heap;
	BlockRange *range; /* NULL without an index, which may have gone since planning */
	bool serializable;
	bool asked_for_refresh;

	SharedClaims *shared;
	SharedClaims alone;
	bool newest_first;
	Claim claim;
	StripeScan stripe;
	ReadAhead ahead; /* unless there is no index */
	Batch stripe_batch;

	const Bitmapset *columns;
	struct HeapRows *rows; /* made at first use */
	bool gave_heap_rows;   /* in the current batch */
} ColumnScan;

/* index_blocks.c: sets up a claim of the blocks [first, end), which `entry` has unless NULL. */
extern void index_claim_begin(ColumnScan *scan, BlockNumber first, BlockNumber end,
                              const RangeEntry *entry);

/* Goes on through the claim's blocks. True if it stopped because a batch of tuples is full. */
extern bool index_claim_read_blocks(ColumnScan *scan);

/* The TID of a visible row of the claim, also if its stripe has been replaced. */
extern ItemPointerData index_claim_tid(ColumnScan *scan, uint32 position);

/* index_rows.c: queues tuples of a pinned block, and takes over the pin. The queue is empty. */
extern void index_rows_queue(ColumnScan *scan, Buffer buffer, const PageTuples *tuples);

/* Moves the queued tuples into the batch. True if that is full, and then some may be left. */
extern bool index_rows_collect(ColumnScan *scan);

/* The batch, or NULL if it is empty. The next call of index_rows_collect() starts another. */
extern Batch *index_rows_batch(ColumnScan *scan);
extern ItemPointerData index_rows_tid(const ColumnScan *scan, int row);

/* Empties the queue and the batch. */
extern void index_rows_reset(ColumnScan *scan);

/* Fetches a column of the stripe batch's selected rows from the heap, into the batch's context. */
extern const Vector *index_rows_rescue(ColumnScan *scan, int column);

#endif
