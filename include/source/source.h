/*
 * A source of batches: what the scan and top-N know of a relation's storage. It gives the rows that
 * a snapshot sees, shows zone maps before it reads them, and divides the work among processes.
 */
#ifndef COLUMNAR_SOURCE_SOURCE_H
#define COLUMNAR_SOURCE_SOURCE_H

#include "storage/zone_view.h"
#include "vector/vector.h"

#include "executor/tuptable.h"
#include "utils/rel.h"
#include "utils/snapshot.h"

typedef enum SourceCounter
{
	SOURCE_STRIPES_READ,
	SOURCE_STRIPES_SKIPPED,
	SOURCE_GROUPS_READ,
	SOURCE_GROUPS_SKIPPED,
	SOURCE_DELTA_ROWS,
	SOURCE_PAGES_FETCHED,
	SOURCE_PAGES_ADVISED,

	/* Only a source on heap has these. */
	SOURCE_BLOCKS_BY_MAP,
	SOURCE_BLOCKS_BY_LSN,
	SOURCE_BLOCKS_BY_TUPLE,
	SOURCE_BLOCKS_NOT_COVERED,
	SOURCE_HEAP_ROWS,
	SOURCE_COUNTERS
} SourceCounter;

typedef enum SourceOrder
{
	SOURCE_ANY_ORDER,
	SOURCE_NEWEST_FIRST, /* a hint */
	SOURCE_TID_ORDER     /* that of the table's own scan; not for a source on heap */
} SourceOrder;

/* One scan's state, which each kind of source defines for itself. */
typedef void SourceScan;

typedef struct Source
{
	/* The table is heap: core's scans cost what core thinks, and give the rows in another order. */
	bool on_heap;

	/* Whether the relation, which need not be open, has a source of this kind. */
	bool (*serves)(Oid relid);

	/*
	 * On heap: the index through which a locked table's columns would be read, if any. Sets of
	 * columns are as pull_varattnos() makes them.
	 */
	Oid (*index_for)(Oid relid, const Bitmapset *columns);

	/* For costs: about how many rows of a locked relation zone maps cannot answer for. */
	double (*unsettled_rows)(Oid relid);

	/* What the processes of a parallel scan share. The leader initializes it before each scan. */
	Size shared_size;
	void (*init_shared)(Relation rel, void *shared);

	/*
	 * Allocates in the current context. No other column will be loaded than these, a set that must
	 * outlive the scan. The visitor decides which zones are read.
	 */
	SourceScan *(*begin)(Relation rel, Snapshot snapshot, const Bitmapset *columns,
	                     ZoneVisitor visitor, void *arg);
	void (*end)(SourceScan *scan);

	/* Turns to another relation and zeroes the figures, or returns false if it cannot. */
	bool (*move)(SourceScan *scan, Relation rel);

	/* Starts from the beginning, alone if `shared` is NULL. */
	void (*start)(SourceScan *scan, void *shared, SourceOrder order);

	/* The next batch with a visible row, or NULL at the end. Column i is attribute i + 1. */
	Batch *(*next)(SourceScan *scan);

	/* The TID of a row of that batch. */
	void (*tid)(SourceScan *scan, int row, ItemPointer tid);

	/* At the end: frees buffers, unless they are worth keeping for more scans. True if it did. */
	bool (*release)(SourceScan *scan, bool rescanned);

	/* Adds this scan's figures to an array that SourceCounter indexes. */
	void (*count)(const SourceScan *scan, uint64 *counters);

	/* A slot for fetch() that need hold only these attributes. The set must outlive it. */
	TupleTableSlot *(*create_slot)(Relation rel, const Bitmapset *attnos);

	/* Stores a row that a scan has returned, under a snapshot that is still in use. */
	void (*fetch)(Relation rel, ItemPointer tid, TupleTableSlot *slot);
} Source;

/* The source of the relation's own rows, or NULL. A table that Citus has sharded has none. */
extern const Source *source_find(Oid relid);

/* The source that the planner found. A heap table keeps it, even if its index has gone since. */
extern const Source *source_of(Relation rel);

/* Whether the relation has a source or, with `inherit`, any of its partitions or children has. */
extern bool source_exists(Oid relid, bool inherit);

/* table.c: a columnar table. */
extern const Source table_source;

/* index.c: a heap table with a column index. */
extern const Source index_source;

#endif
