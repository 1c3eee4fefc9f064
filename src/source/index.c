/*
 * A heap table with a column index as a source of batches.
 */
#include "source/index.h"

#include "index/catalog.h"
#include "index/review.h"
#include "maintain/worker.h"
#include "storage/directory.h"
#include "storage/row_mask.h"

#include "access/genam.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xlog.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/predicate.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

/* Claims shrink toward the table's end, so that the processes finish together. */
#define CLAIM_SHARE 4
#define MIN_CLAIM_BLOCKS 256

static bool
serves(Oid relid)
{
	return !compat_prunes_seen_rows() && colindex_exists_on(relid);
}

static Oid
index_for(Oid relid, const Bitmapset *columns)
{
	Relation heap = table_open(relid, NoLock);
	Relation index = colindex_choose(heap, columns);
	Oid chosen = index != NULL ? RelationGetRelid(index) : InvalidOid;

	if (index != NULL)
		index_close(index, NoLock);
	table_close(heap, NoLock);
	return chosen;
}

static double
count_unsettled_rows(Oid relid)
{
	Relation heap = table_open(relid, NoLock);
	const FormData_pg_class *class = heap->rd_rel;
	double rows = class->reltuples * (1 - (double) class->relallvisible / Max(class->relpages, 1));

	table_close(heap, NoLock);
	return Max(rows, 0);
}

static void
init_shared(Relation rel, void *memory)
{
	SharedClaims *shared = memory;

	/* A serializable writer must meet the lock if it adds a block that the scan will not read. */
	PredicateLockRelation(rel, GetActiveSnapshot());
	pg_atomic_init_u32(&shared->taken, 0);
	shared->blocks = RelationGetNumberOfBlocks(rel);
}

static const Vector *
load_column(Batch *batch, int column)
{
	ColumnScan *scan = batch->owner;
	const Vector *vector = scan->claim.stage == CLAIM_STRIPE
	                           ? stripe_scan_decode(&scan->stripe, column, &batch->selection)
	                           : NULL;

	return likely(vector != NULL) ? vector : index_rows_rescue(scan, column);
}

static const Vector *
load_field(Batch *batch, int column, struct FieldRequest *request)
{
	ColumnScan *scan = batch->owner;

	if (scan->claim.stage != CLAIM_STRIPE)
		return NULL;
	return stripe_scan_decode_field(&scan->stripe, column, request);
}

static bool
sift_column(Batch *batch, int column, struct Sieve *sieve, RowBits *passing)
{
	ColumnScan *scan = batch->owner;

	return scan->claim.stage == CLAIM_STRIPE &&
	       stripe_scan_sift(&scan->stripe, column, &batch->selection, sieve, passing);
}

/* Its memory is that of the decoders. */
static void
start_reading_ahead(ColumnScan *scan)
{
	if (scan->range == NULL)
		return;

	StripeSet stripes = block_range_stripes(scan->range->index, RelationGetDescr(scan->heap.rel));

	scan->range->io = &scan->ahead.io;
	read_ahead_start(&scan->ahead, &stripes);
}

static SourceScan *
begin_scan(Relation rel, Snapshot snapshot, const Bitmapset *columns, ZoneVisitor visitor,
           void *arg)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "column index scan", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	ColumnScan *scan = palloc0(sizeof(ColumnScan));
	Relation index =
		snapshot->snapshot_type == SNAPSHOT_MVCC ? colindex_choose(rel, columns) : NULL;

	scan->context = context;
	scan->decoder_context = AllocSetContextCreate(context, "decoders", ALLOCSET_DEFAULT_SIZES);
	scan->claim_context = AllocSetContextCreate(context, "claim", ALLOCSET_DEFAULT_SIZES);
	scan->batch_context = AllocSetContextCreate(context, "batch", ALLOCSET_DEFAULT_SIZES);
	scan->snapshot = snapshot;
	scan->columns = columns;
	scan->visitor = visitor;
	scan->visitor_arg = arg;
	scan->heap.rel = rel;
	scan->range = index != NULL ? block_range_create(index) : NULL;
	stripe_scan_init(&scan->stripe, RelationGetDescr(rel), scan->decoder_context, visitor, arg);
	read_ahead_init(&scan->ahead, &scan->stripe, rel, context, scan->decoder_context);
	start_reading_ahead(scan);
	batch_init(&scan->stripe_batch, RelationGetNumberOfAttributes(rel), load_column, scan);
	scan->stripe_batch.load_field = load_field;
	scan->stripe_batch.sift = sift_column;
	MemoryContextSwitchTo(caller);
	PredicateLockRelation(rel, snapshot);
	return scan;
}

static void
end_scan(SourceScan *state)
{
	ColumnScan *scan = state;

	index_rows_reset(scan);
	if (scan->range != NULL)
		index_close(scan->range->index, NoLock);
	MemoryContextDelete(scan->context);
}

/* Each table has an index of its own to look for. */
static bool
move_scan(SourceScan *scan, Relation rel)
{
	return false;
}

static void
start_scan(SourceScan *state, void *shared, SourceOrder order)
{
	ColumnScan *scan = state;
	MemoryContext caller = MemoryContextSwitchTo(scan->context);

	heap_access_start(&scan->heap, scan->heap.rel);
	MemoryContextSwitchTo(caller);
	index_rows_reset(scan);
	page_io_restart(&scan->ahead.io, shared != NULL);
	scan->serializable = CheckForSerializableConflictOutNeeded(scan->heap.rel, scan->snapshot);
	scan->claim.stage = CLAIM_DONE;
	scan->newest_first = order == SOURCE_NEWEST_FIRST;
	scan->shared = shared != NULL ? shared : &scan->alone;
	if (shared == NULL)
	{
		pg_atomic_init_u32(&scan->shared->taken, 0);
		scan->shared->blocks = scan->heap.blocks;
	}
	if (scan->range != NULL)
		pgstat_count_index_scan(scan->range->index);
}

/* Narrows [*first, *end) to the range that has `block`, or to the gap that does. */
static bool
find_range(const ColumnScan *scan, BlockNumber block, BlockNumber *first, BlockNumber *end,
           RangeEntry *entry)
{
	Relation index = scan->range != NULL ? scan->range->index : NULL;
	bool found = index != NULL && directory_next(index, block, entry);

	if (found && entry->first <= block)
	{
		*first = Max(*first, entry->first);
		if (PROOF_CHECK(CHECK_HEAP_END, entry->last < *end))
			*end = entry->last + 1;
		return true;
	}
	if (found)
		*end = Min(*end, entry->first);
	while (index != NULL && *first < block && directory_next(index, *first, entry) &&
	       entry->last < block)
		*first = entry->last + 1;
	return false;
}

/* The range that comes next, if no process has taken a part of it and the heap has all of it. */
static const RangeEntry *
next_whole_range(ColumnScan *scan, uint32 taken)
{
	BlockNumber blocks = scan->shared->blocks;
	BlockNumber block = scan->newest_first ? blocks - taken - 1 : taken;
	const RangeEntry *entry = taken < blocks ? outlook_entry(&scan->ahead.outlook, block) : NULL;

	if (entry == NULL || entry->first > entry->last || entry->last >= blocks)
		return NULL;
	return block == (scan->newest_first ? entry->last : entry->first) ? entry : NULL;
}

/* Claims and skips the ranges that a summary rules out and the visibility map proves unchanged. */
static void
pass_excluded(ColumnScan *scan)
{
	Outlook *outlook = &scan->ahead.outlook;
	uint32 taken = pg_atomic_read_u32(&scan->shared->taken);
	BlockNumber mapped = InvalidBlockNumber; /* the first block of the map's page in hand */
	const RangeEntry *entry;
	const SummaryItem *item;

	if (scan->range == NULL || scan->serializable || !summaries_exist(&outlook->summaries))
		return;
	while ((entry = next_whole_range(scan, taken)) != NULL &&
	       (item = outlook_exclude(outlook, entry)) != NULL)
	{
		BlockNumber blocks = entry->last - entry->first + 1;
		BlockNumber start = entry->first - entry->first % MAP_PAGE_BLOCKS;

		if (start != mapped)
			heap_access_read_map(&scan->heap, start,
			                     start + Min(MAP_PAGE_BLOCKS, scan->shared->blocks - start));
		mapped = start;
		if (!proof_by_summary(&scan->heap, entry, item))
			return;
		if (!pg_atomic_compare_exchange_u32(&scan->shared->taken, &taken, taken + blocks))
			continue;
		taken += blocks;
		scan->counters[SOURCE_BLOCKS_BY_MAP] += blocks;
		scan->counters[SOURCE_STRIPES_SKIPPED]++;
		scan->counters[SOURCE_GROUPS_SKIPPED] += item->groups;
	}
}

static bool
take_claim(ColumnScan *scan)
{
	pass_excluded(scan);

	SharedClaims *shared = scan->shared;
	uint32 taken = pg_atomic_read_u32(&shared->taken);
	BlockNumber first;
	BlockNumber end;
	RangeEntry entry;
	bool covered;

	do
	{
		if (taken >= shared->blocks)
			return false;

		BlockNumber left = shared->blocks - taken;
		BlockNumber most =
			shared != &scan->alone ? Min(left, left / CLAIM_SHARE + MIN_CLAIM_BLOCKS) : left;

		first = scan->newest_first ? left - most : taken;
		end = first + most;
		covered = find_range(scan, scan->newest_first ? end - 1 : first, &first, &end, &entry);
	} while (!pg_atomic_compare_exchange_u32(&shared->taken, &taken, taken + (end - first)));
	if (covered)
		read_ahead_enter_stripe(&scan->ahead, &entry, scan->newest_first ? end : shared->blocks,
		                        shared != &scan->alone);
	index_claim_begin(scan, first, end, covered ? &entry : NULL);
	return true;
}

/* Writers do nothing for the index, so it is readers who find out that it needs a refresh. */
static void
consider_refresh(ColumnScan *scan)
{
	const Claim *claim = &scan->claim;
	Relation heap = scan->heap.rel;

	if (scan->asked_for_refresh || scan->range == NULL ||
	    claim->outdated <= (claim->end - claim->first) / OUTDATED_SHARE)
		return;
	scan->asked_for_refresh = true;

	MemoryContext caller = MemoryContextSwitchTo(scan->claim_context);

	if (!RelationUsesLocalBuffers(heap) && !RecoveryInProgress() &&
	    colindex_options(heap, scan->range->index, false).auto_compact)
		worker_request();
	MemoryContextSwitchTo(caller);
}

static void
enter_stripe(ColumnScan *scan)
{
	Claim *claim = &scan->claim;

	claim->stage = CLAIM_LAST_TUPLES;
	if (claim->first_row == claim->end_row)
		return;

	/* To the stripe scan the keys would look like columns that were added later. */
	Stripe stripe = scan->range->stripe;

	stripe.header.natts = block_range_columns(scan->range);
	if (stripe_scan_begin(&scan->stripe, &stripe, claim->first_row, claim->end_row, claim->mask))
		claim->stage = CLAIM_STRIPE;
}

static bool
visit_rows(const ColumnScan *scan, const Batch *batch)
{
	return batch != NULL && batch->selection.count > 0 &&
	       scan->visitor(scan->visitor_arg, &(ZoneView){.rows = batch->selection.count});
}

static Batch *
take_heap_rows(ColumnScan *scan)
{
	Batch *batch = index_rows_batch(scan);

	scan->counters[SOURCE_HEAP_ROWS] += batch != NULL ? batch->size : 0;
	scan->gave_heap_rows = true;
	return visit_rows(scan, batch) ? batch : NULL;
}

static Batch *
next_in_stripe(ColumnScan *scan)
{
	Claim *claim = &scan->claim;

	if (stripe_scan_next(&scan->stripe, &scan->stripe_batch))
	{
		claim->batch_start = scan->stripe.batch_start;
		return &scan->stripe_batch;
	}
	claim->next_row = scan->stripe.next;
	claim->stage = CLAIM_RESCUE;
	return NULL;
}

static Batch *
next_rescued(ColumnScan *scan)
{
	Claim *claim = &scan->claim;
	Batch *batch = &scan->stripe_batch;

	if (claim->next_row == claim->end_row)
	{
		claim->stage = CLAIM_LAST_TUPLES;
		return NULL;
	}
	claim->batch_start = claim->next_row;
	batch->size = (int) Min(claim->end_row - claim->next_row, scan->range->stripe.batch_rows);
	claim->next_row += batch->size;
	row_mask_select(claim->mask, claim->batch_start, batch->size, &batch->selection);
	scan->counters[SOURCE_HEAP_ROWS] += batch->selection.count;
	return visit_rows(scan, batch) ? batch : NULL;
}

/* Moves the claim on by one step, which may give a batch. */
static Batch *
step(ColumnScan *scan)
{
	switch (scan->claim.stage)
	{
		case CLAIM_BLOCKS:
			if (index_claim_read_blocks(scan))
				return take_heap_rows(scan);
			consider_refresh(scan);
			enter_stripe(scan);
			return NULL;
		case CLAIM_STRIPE:
			return next_in_stripe(scan);
		case CLAIM_RESCUE:
			return next_rescued(scan);
		default:
			scan->claim.stage = CLAIM_DONE;
			return take_heap_rows(scan);
	}
}

static Batch *
next_batch(SourceScan *state)
{
	ColumnScan *scan = state;
	Batch *batch = NULL;

	while (batch == NULL)
	{
		CHECK_FOR_INTERRUPTS();
		MemoryContextReset(scan->batch_context);
		if (scan->claim.stage == CLAIM_DONE && !take_claim(scan))
		{
			index_rows_reset(scan);
			return NULL;
		}
		scan->gave_heap_rows = false;
		batch = step(scan);
	}
	memset(batch->columns, 0, batch->ncolumns * sizeof(Vector *));
	if (scan->range != NULL)
		pgstat_count_index_tuples(scan->range->index, batch->selection.count);
	return batch;
}

static void
row_tid(SourceScan *state, int row, ItemPointer tid)
{
	ColumnScan *scan = state;

	*tid = scan->gave_heap_rows ? index_rows_tid(scan, row)
	                            : index_claim_tid(scan, scan->claim.batch_start + row);
}

static bool
release_buffers(SourceScan *state, bool rescanned)
{
	ColumnScan *scan = state;

	if (rescanned && !scan->heap.rel->rd_rel->relispartition)
		return false;
	MemoryContextReset(scan->decoder_context);
	stripe_scan_forget_decoders(&scan->stripe);
	start_reading_ahead(scan);
	return true;
}

static void
add_counters(const SourceScan *state, uint64 *counters)
{
	const ColumnScan *scan = state;

	for (int i = 0; i < SOURCE_COUNTERS; i++)
		counters[i] += scan->counters[i];
	counters[SOURCE_STRIPES_READ] += scan->stripe.counts.stripes_read;
	counters[SOURCE_STRIPES_SKIPPED] += scan->stripe.counts.stripes_skipped;
	counters[SOURCE_GROUPS_READ] += scan->stripe.counts.groups_read;
	counters[SOURCE_GROUPS_SKIPPED] += scan->stripe.counts.groups_skipped;
	counters[SOURCE_PAGES_FETCHED] += scan->ahead.io.fetched;
	counters[SOURCE_PAGES_ADVISED] += scan->ahead.io.advised;
}

static TupleTableSlot *
create_slot(Relation rel, const Bitmapset *attnos)
{
	return table_slot_create(rel, NULL);
}

static void
fetch_row(Relation rel, ItemPointer tid, TupleTableSlot *slot)
{
	if (!table_tuple_fetch_row_version(rel, tid, SnapshotAny, slot))
		elog(ERROR, "a visible tuple of \"%s\" is gone", RelationGetRelationName(rel));
}

const Source index_source = {
	.on_heap = true,
	.serves = serves,
	.index_for = index_for,
	.unsettled_rows = count_unsettled_rows,
	.shared_size = sizeof(SharedClaims),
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
