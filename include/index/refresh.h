/*
 * Building a column index and bringing it up to date. Neither takes an XID or a snapshot, and
 * neither makes a reader or a writer of the table wait.
 */
#ifndef COLUMNAR_INDEX_REFRESH_H
#define COLUMNAR_INDEX_REFRESH_H

#include "index/proof.h"
#include "storage/options.h"

typedef enum RefreshEffort
{
	REFRESH_BUILD,    /* the file is new, and is lost unless the transaction commits */
	REFRESH_WHEN_DUE, /* the worker: only what has passed a threshold */
	REFRESH_VACUUM,   /* every proof, and the stripes that are due */
	REFRESH_ALL       /* every stripe with a stale row too */
} RefreshEffort;

typedef struct Refresh
{
	Relation table;
	Relation index;
	RefreshEffort effort;

	/* Optional. Called often, and with `wrote` after each stripe. False stops the refresh. */
	bool (*proceed)(struct Refresh *refresh, bool wrote);

	bool stopped;
	bool wrote;
	double live_tuples; /* in the ranges that were gone through */

	/* Private. */
	TableOptions options;
	HeapAccess heap;
	BlockRange *range;
} Refresh;

/* The caller sets the first fields, and holds the locks that layout.h names. */
extern void refresh_index(Refresh *refresh);

/* The rest is shared with copy.c. */

/* Asks `proceed`, and remembers a no. */
extern bool refresh_proceed(Refresh *refresh, bool wrote);

/* Copies these blocks into new ranges, which take the place of any that have one of them. */
extern void copy_blocks(Refresh *refresh, BlockNumber first, BlockNumber end);

/* The memory that a stripe's rows may take while it is built. */
extern Size copy_byte_limit(void);

#endif
