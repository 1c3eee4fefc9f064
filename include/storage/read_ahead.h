/*
 * Reads ahead for a scan that misses shared buffers, and does nothing for one that does not.
 *
 * Columns are decoded on demand, so no plan can tell which will be needed: those that the scan has
 * lately decoded are taken to be. Which chunk groups will be, a second StripeScan finds out by
 * showing their zone maps to the visitor beforehand.
 */
#ifndef COLUMNAR_STORAGE_READ_AHEAD_H
#define COLUMNAR_STORAGE_READ_AHEAD_H

#include "storage/outlook.h"
#include "storage/stripe_scan.h"

/* The counts are of the current stripe, and of the one before. */
typedef struct ColumnUse
{
	uint32 decoded[2];
	bool judged[2]; /* by its zone maps */
	uint32 fetched; /* the current stripe's vectors before this one */
} ColumnUse;

typedef struct ReadAhead
{
	PageIo io;
	Outlook outlook;
	StripeScan *scan;
	MemoryContext context;

	/* These are made at the first miss. */
	ColumnUse *uses;
	StripeScan *scout;
	MemoryContext scratch;

	uint32 batches[2];
	uint64 misses_before[2]; /* those two stripes */
	uint64 blob_id;          /* of the current one */
	uint64 cold_rows;        /* of the stripes that were left after a miss */
	uint64 early_misses;     /* in stripes that the scan had not come to */
	uint32 current_rows;
	RowNumber counted_end; /* of the scan whose rows were counted */
	uint64 counted_rows;
} ReadAhead;

/*
 * Serves a StripeScan that has been initialized. `table` and `lasting` are for allowance_join().
 * The rest will go in `context`, and whoever resets that calls read_ahead_start() again.
 */
extern void read_ahead_init(ReadAhead *ahead, StripeScan *scan, Relation table,
                            MemoryContext lasting, MemoryContext context);

/* Turns to a relation. */
extern void read_ahead_start(ReadAhead *ahead, const StripeSet *set);

/*
 * Call before opening an entry's stripe, with where the whole scan ends and whether other processes
 * take part. This calls the visitor, so no batch may be in use.
 */
extern void read_ahead_enter_stripe(ReadAhead *ahead, const RangeEntry *entry, RowNumber end,
                                    bool parallel);

/* Call before reading these delta pages. */
extern void read_ahead_enter_delta(ReadAhead *ahead, const RangeEntry *entries, int count);

/* The StripeScan calls this before it visits a chunk group. */
extern void read_ahead_enter_group(ReadAhead *ahead);

#endif
