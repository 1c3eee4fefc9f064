/*
 * Compaction moves delta rows into stripes, rewrites stripes that have dead rows or are not sorted,
 * and merges small ones. Rows keep their numbers, so it takes no XID, touches no index and blocks
 * no one.
 */
#ifndef COLUMNAR_MAINTAIN_COMPACT_H
#define COLUMNAR_MAINTAIN_COMPACT_H

#include "storage/options.h"

#include "utils/rel.h"

typedef enum CompactEffort
{
	COMPACT_CLEAR,    /* a writer: only the parts in which nothing lives */
	COMPACT_WHEN_DUE, /* the worker: only what has passed a threshold */
	COMPACT_VACUUM,   /* every delta row, and the stripes that are due */
	COMPACT_ALL       /* every dead row too, and every merge that is possible */
} CompactEffort;

typedef struct Compaction
{
	Relation rel;
	CompactEffort effort;

	/* Optional. Called often, and with `wrote` after each stripe. False stops the compaction. */
	bool (*proceed)(struct Compaction *compaction, bool wrote);

	TableOptions options;
	TransactionId horizon;
	bool stopped;
	bool waiting; /* there is work that older transactions still hold up */
	uint64 delta_rows_moved;
	uint64 rows_dropped;
	uint64 stripes_written;
	uint64 parts_removed;
} Compaction;

extern int compact_delta_rows;

extern void compact_init(void);

/* The caller fills in the first fields, holds ShareUpdateExclusiveLock, and acts as the owner. */
extern void compact_table(Compaction *compaction);

/* The same for a caller who is someone else: it is restricted as VACUUM is. */
extern void compact_table_as_owner(Compaction *compaction);

/* Asks `proceed`, and remembers a no. */
extern bool compact_proceed(Compaction *compaction, bool wrote);

#endif
