/*
 * Reads the rows that a snapshot sees as batches, in row number order, from stripes and the delta
 * store alike. Compaction may move rows at any time; callers never notice.
 */
#ifndef COLUMNAR_MVCC_READER_H
#define COLUMNAR_MVCC_READER_H

#include "storage/layout.h"
#include "storage/zone_view.h"
#include "vector/vector.h"

#include "port/atomics.h"
#include "utils/rel.h"
#include "utils/snapshot.h"

typedef struct Reader Reader;

/* The part of a parallel scan that lives in shared memory. */
typedef struct SharedReader
{
	pg_atomic_uint64 next; /* first row number that no process has claimed */
	RowNumber end;
} SharedReader;

typedef struct ReaderStats
{
	uint64 stripes_read;
	uint64 stripes_skipped;
	uint64 groups_read;
	uint64 groups_skipped; /* those of skipped stripes too */
	uint64 delta_rows;
	uint64 pages_fetched;
	uint64 pages_advised;
	uint64 hidden_rows; /* passed over in the groups and delta pages that were read */
} ReaderStats;

/* Allocates in a child of the current context. Takes the predicate lock of a sequential scan. */
extern Reader *reader_begin(Relation rel, Snapshot snapshot);
extern void reader_end(Reader *reader);

/*
 * The same with the rows read as `desc` describes them: ALTER TABLE scans the old file after it
 * has changed the table's own descriptor. Maintenance is not `counted` in the table's statistics.
 */
extern Reader *reader_begin_as(Relation rel, Snapshot snapshot, TupleDesc desc, bool counted);

/*
 * For a scan that has come to its end: frees the reader's buffers, since a query may read any
 * number of tables in turn. One that is `rescanned` keeps them, unless its table is a partition.
 * Returns whether it freed them.
 */
extern bool reader_release(Reader *reader, bool rescanned);

/*
 * Turns to the start of another table and zeroes the figures, keeping the decoders and buffers.
 * Returns false, and changes nothing, if that table's columns are stored differently.
 */
extern bool reader_move(Reader *reader, Relation rel);

/* Starts over. The leader of a parallel scan also calls reader_init_shared() again. */
extern void reader_restart(Reader *reader);

/* Limits a reader that has just begun or restarted to the row numbers in [first, end). */
extern void reader_set_range(Reader *reader, RowNumber first, RowNumber end);

/* Where a range that holds `row` should start, so as not to cut a stripe that is read whole. */
extern RowNumber reader_range_start(Relation rel, RowNumber row);

extern void reader_init_shared(Relation rel, SharedReader *shared);
extern void reader_attach_shared(Reader *reader, SharedReader *shared);

extern void reader_set_visitor(Reader *reader, ZoneVisitor visitor, void *arg);

/* Lets a sorted stripe's rows come as they are stored, or last vector first, which is faster. */
extern void reader_allow_any_order(Reader *reader, bool allowed);

/*
 * The next batch with a visible row, or NULL at the end. Its column i is the table's attribute
 * i + 1. Checks for interrupts.
 */
extern Batch *reader_next(Reader *reader);

/* The row number of a row of the current batch. */
extern RowNumber reader_row_number(Reader *reader, int row);

/* Who inserted a row of the current batch. A frozen row has the frozen XID. */
extern Origin reader_origin(Reader *reader, int row);

/* Whether every row of the current batch is known to have no mark that ends it. */
extern bool reader_batch_is_settled(const Reader *reader);

extern const ReaderStats *reader_stats(const Reader *reader);

#endif
