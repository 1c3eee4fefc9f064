/*
 * What this backend remembers about a table, in its relation cache entry. An invalidation drops it,
 * so it holds only what can be found out again, and all zeroes mean that nothing is known.
 */
#ifndef COLUMNAR_STORAGE_TABLE_STATE_H
#define COLUMNAR_STORAGE_TABLE_STATE_H

#include "storage/fetch.h"

#include "access/transam.h"
#include "nodes/lockoptions.h"
#include "utils/memutils.h"

typedef enum FileState
{
	FILE_UNCHECKED,
	FILE_BLANK, /* throughout, when it was checked; it may have been written since */
	FILE_HAS_META
} FileState;

/* The option columnar.capture. */
typedef enum CaptureState
{
	CAPTURE_UNKNOWN,
	CAPTURE_OFF,
	CAPTURE_ON
} CaptureState;

/* A row that a command of some (sub)transaction has acted on. */
typedef struct RecentRow
{
	FullTransactionId xid; /* invalid if there is no such row */
	CommandId cid;
	LockTupleMode mode;
	RowPlace place;
} RecentRow;

/* Rows that this backend has deleted or updated since it last cleared the table's dead rows. */
typedef struct EndedRows
{
	FullTransactionId xid; /* the last transaction to end any */
	uint64 current;        /* by that one */
	uint64 earlier;
	uint64 awaited; /* before it clears them again */
} EndedRows;

/* Core frees it as one chunk, so it must own no other memory. */
typedef struct TableState
{
	FileState file;
	uint32 format; /* the file has at least this version */
	EndedRows ended;
	CaptureState capture;
	bool knows_sort_column;
	AttrNumber sort_column; /* see am_sort_column() */

	/* ON CONFLICT and rechecks update the row that they locked next, and need not ask again. */
	RecentRow last_locked;

	/* A unique index meets the row that was updated next, as it takes in the new version. */
	RecentRow last_ended;
} TableState;

/*
 * Keep the pointer across nothing that may accept invalidations, such as opening a relation or
 * reading a catalog: copy what you need, and ask again to store something.
 */
static inline TableState *
table_state(Relation rel)
{
	if (unlikely(rel->rd_amcache == NULL))
		rel->rd_amcache = MemoryContextAllocZero(CacheMemoryContext, sizeof(TableState));
	return rel->rd_amcache;
}

/* To be called when the table gets another file, or its file was emptied in place. */
static inline void
table_state_forget(Relation rel)
{
	if (rel->rd_amcache != NULL)
		pfree(rel->rd_amcache);
	rel->rd_amcache = NULL;
}

#endif
