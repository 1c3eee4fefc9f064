/*
 * Finding single rows by number, wherever they are at the moment. Knows nothing of visibility.
 */
#ifndef COLUMNAR_STORAGE_FETCH_H
#define COLUMNAR_STORAGE_FETCH_H

#include "storage/page.h"

typedef struct RowPlace
{
	RowNumber row;
	RangeEntry entry; /* where it was last found; kind 0 if it was not looked up yet */
	Origin origin;
	uint32 token;     /* of a speculative insertion, else 0 */
	bool plain;       /* it is known to have no toasted value */
	bool provisional; /* set by the caller: another transaction is still inserting it */
} RowPlace;

/*
 * Whether the row is stored, buffered here or reserved by another transaction, and who inserted
 * it. Decodes nothing and never waits for a transaction, so it may run under an index's page lock.
 */
extern bool fetch_place(Relation rel, RowNumber row, RowPlace *place);

/* Notices when fetches cluster, as in a range scan, and then decodes whole vectors. */
typedef struct Fetcher Fetcher;

extern Fetcher *fetcher_create(MemoryContext parent, TupleDesc desc);
extern void fetcher_destroy(Fetcher *fetcher);

/* Which columns to fetch, and where to. The arrays are indexed by column. */
typedef struct FetchRequest
{
	TupleDesc desc;
	int first;
	int end;
	const Bitmapset *wanted; /* attribute numbers; the others become NULL */
	bool want_all;
	Datum *values;
	bool *nulls;
	Fetcher *fetcher; /* optional */
	bool in_pass;     /* over much of the table, which must not empty shared buffers */
} FetchRequest;

/*
 * Fetches values, which lie in the current context or last until the fetcher's next row, and may be
 * toasted. The row
 * must be one that a snapshot of this backend keeps from being dropped. A provisional row
 * that is not stored reads as NULLs: whoever can meet one waits for its inserter next.
 */
extern void fetch_values(Relation rel, RowPlace *place, const FetchRequest *request);

#endif
