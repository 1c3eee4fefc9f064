/*
 * A columnar table as a source of batches.
 */
#include "source/source.h"

#include "am/am.h"
#include "am/slot.h"
#include "mvcc/reader.h"
#include "storage/meta.h"

/*
 * Reading the newest rows first, a process takes this many row numbers at a time, or this share
 * of those already taken if that is more.
 */
#define MIN_WINDOW 16384
#define WINDOW_SHARE 4

typedef struct SharedTableScan
{
	SharedReader reader;
	pg_atomic_uint64 taken; /* row numbers before the end, when reading the newest first */
} SharedTableScan;

typedef struct TableScan
{
	Relation rel;
	Reader *reader;
	SharedTableScan *windows; /* NULL unless the newest rows come first */
	SharedTableScan alone;
} TableScan;

static void
init_shared(Relation rel, void *memory)
{
	SharedTableScan *shared = memory;

	reader_init_shared(rel, &shared->reader);
	pg_atomic_init_u64(&shared->taken, 0);
}

static SourceScan *
begin_scan(Relation rel, Snapshot snapshot, const Bitmapset *columns, ZoneVisitor visitor,
           void *arg)
{
	TableScan *scan = palloc0(sizeof(TableScan));

	scan->rel = rel;
	scan->reader = reader_begin(rel, snapshot);
	reader_set_visitor(scan->reader, visitor, arg);
	return scan;
}

static void
end_scan(SourceScan *scan)
{
	reader_end(((TableScan *) scan)->reader);
}

static bool
move_scan(SourceScan *state, Relation rel)
{
	TableScan *scan = state;

	scan->rel = rel;
	return reader_move(scan->reader, rel);
}

static void
start_scan(SourceScan *state, void *memory, SourceOrder order)
{
	TableScan *scan = state;
	SharedTableScan *shared = memory;
	bool newest_first = order == SOURCE_NEWEST_FIRST;

	if (shared != NULL && shared->reader.end > 0)
		meta_assume_exists(scan->rel);
	scan->windows = NULL;
	reader_allow_any_order(scan->reader, order != SOURCE_TID_ORDER);
	reader_attach_shared(scan->reader, shared != NULL && !newest_first ? &shared->reader : NULL);
	if (!newest_first)
		return;
	if (shared == NULL)
		init_shared(scan->rel, &scan->alone);
	scan->windows = shared != NULL ? shared : &scan->alone;
	reader_set_range(scan->reader, 0, 0);
}

/* Turns the reader to the newest row numbers that no process has taken. False if there are none. */
static bool
take_window(TableScan *scan)
{
	RowNumber end = scan->windows->reader.end;
	uint64 taken = pg_atomic_read_u64(&scan->windows->taken);
	RowNumber first;

	do
	{
		if (taken == end)
			return false;
		first = end - Min(end, taken + Max(MIN_WINDOW, taken / WINDOW_SHARE));
		first = reader_range_start(scan->rel, first);
	} while (!pg_atomic_compare_exchange_u64(&scan->windows->taken, &taken, end - first));
	reader_restart(scan->reader);
	reader_set_range(scan->reader, first, end - taken);
	return true;
}

static Batch *
next_batch(SourceScan *state)
{
	TableScan *scan = state;
	Batch *batch;

	do
		batch = reader_next(scan->reader);
	while (batch == NULL && scan->windows != NULL && take_window(scan));
	return batch;
}

static void
row_tid(SourceScan *scan, int row, ItemPointer tid)
{
	row_number_to_tid(reader_row_number(((TableScan *) scan)->reader, row), tid);
}

static bool
release_buffers(SourceScan *scan, bool rescanned)
{
	return reader_release(((TableScan *) scan)->reader, rescanned);
}

static void
add_counters(const SourceScan *scan, uint64 *counters)
{
	const ReaderStats *stats = reader_stats(((const TableScan *) scan)->reader);

	counters[SOURCE_STRIPES_READ] += stats->stripes_read;
	counters[SOURCE_STRIPES_SKIPPED] += stats->stripes_skipped;
	counters[SOURCE_GROUPS_READ] += stats->groups_read;
	counters[SOURCE_GROUPS_SKIPPED] += stats->groups_skipped;
	counters[SOURCE_DELTA_ROWS] += stats->delta_rows;
	counters[SOURCE_PAGES_FETCHED] += stats->pages_fetched;
	counters[SOURCE_PAGES_ADVISED] += stats->pages_advised;
}

static TupleTableSlot *
create_slot(Relation rel, const Bitmapset *attnos)
{
	TupleTableSlot *slot = MakeSingleTupleTableSlot(RelationGetDescr(rel), &RowSlotOps);

	am_slot_limit_columns(slot, attnos);
	return slot;
}

/* The row was visible, so it is still stored, and nothing needs checking. */
static void
fetch_row(Relation rel, ItemPointer tid, TupleTableSlot *slot)
{
	slot_store_place(slot, rel, &(RowPlace){.row = row_number_from_tid(tid)});
}

const Source table_source = {
	.serves = am_oid_is_columnar,
	.unsettled_rows = am_count_marked_rows,
	.shared_size = sizeof(SharedTableScan),
	.init_shared = init_shared,
	.begin = begin_scan,
	.end = end_scan,
	.move = move_scan,
	.start = start_scan,
	.next = next_batch,
	.tid = row_tid,
	.release = release_buffers,
	.count = add_counters,
	.create_slot = create_slot,
	.fetch = fetch_row,
};
