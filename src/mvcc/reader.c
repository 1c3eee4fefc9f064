/*
 * Walks the directory. The reader's position is a row number, so it stays right when rows move.
 */
#include "mvcc/reader_state.h"

#include "mvcc/visibility.h"
#include "mvcc/xid.h"
#include "storage/directory.h"
#include "storage/load.h"
#include "storage/meta.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/lmgr.h"
#include "storage/predicate.h"
#include "utils/memutils.h"

/* Enough delta pages to fill a batch, unless their rows are wide. */
#define ENTRIES_PER_READ 32

/* Claims shrink toward the table's end, so that the processes finish together. */
#define CLAIM_SHARE 4
#define CLAIM_UNIT 16384

static void
start_reading_ahead(Reader *reader)
{
	StripeSet stripes = stripe_set_of_table(reader->rel, reader->desc);

	MemoryContextReset(reader->ahead_context);
	read_ahead_start(&reader->ahead, &stripes);
}

Reader *
reader_begin_as(Relation rel, Snapshot snapshot, TupleDesc desc, bool counted)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "columnar reader", ALLOCSET_DEFAULT_SIZES);
	Reader *reader = MemoryContextAllocZero(context, sizeof(Reader));

	reader->rel = rel;
	reader->snapshot = snapshot;
	reader->desc = desc;
	reader->counted = counted;
	reader->context = context;
	reader->buffer_context = AllocSetContextCreate(context, "buffers", ALLOCSET_DEFAULT_SIZES);
	reader->stripe_context = AllocSetContextCreate(context, "stripe", ALLOCSET_DEFAULT_SIZES);
	reader->ahead_context = AllocSetContextCreate(context, "read ahead", ALLOCSET_SMALL_SIZES);
	reader->range_context = AllocSetContextCreate(context, "hidden rows", ALLOCSET_DEFAULT_SIZES);
	reader->batch_context = AllocSetContextCreate(context, "batch", ALLOCSET_DEFAULT_SIZES);
	reader->columns = MemoryContextAllocZero(context, desc->natts * sizeof(ReaderColumn));
	reader->batch.ncolumns = desc->natts;
	reader->batch.columns = MemoryContextAllocZero(context, desc->natts * sizeof(Vector *));
	reader->batch.owner = reader;
	stripe_scan_init(&reader->stripe.scan, desc, reader->buffer_context, reader_visit, reader);
	stripe_gather_init(&reader->stripe.gather, &reader->stripe.scan,
	                   AllocSetContextCreate(context, "gathered rows", ALLOCSET_DEFAULT_SIZES));
	read_ahead_init(&reader->ahead, &reader->stripe.scan, rel, context, reader->ahead_context);
	start_reading_ahead(reader);
	reader_restart(reader);
	if (counted)
		PredicateLockRelation(rel, snapshot);
	return reader;
}

Reader *
reader_begin(Relation rel, Snapshot snapshot)
{
	return reader_begin_as(rel, snapshot, RelationGetDescr(rel), true);
}

void
reader_end(Reader *reader)
{
	MemoryContextDelete(reader->context);
}

bool
reader_release(Reader *reader, bool rescanned)
{
	Assert(!reader->stripe.active);
	if (rescanned && !reader->rel->rd_rel->relispartition)
		return false;
	MemoryContextReset(reader->buffer_context);
	MemoryContextReset(reader->stripe_context);
	MemoryContextReset(reader->range_context);
	MemoryContextReset(reader->stripe.gather.context);
	memset(reader->columns, 0, reader->batch.ncolumns * sizeof(ReaderColumn));
	stripe_scan_forget_decoders(&reader->stripe.scan);
	start_reading_ahead(reader);
	reader->stripe.opened.blob.id = 0;
	reader->delta = NULL;
	return true;
}

static bool
stored_alike(TupleDesc one, TupleDesc other)
{
	for (int i = 0; i < Min(one->natts, other->natts); i++)
	{
		const FormData_pg_attribute *a = TupleDescAttr(one, i);
		const FormData_pg_attribute *b = TupleDescAttr(other, i);

		if (a->atttypid != b->atttypid || a->attlen != b->attlen || a->attalign != b->attalign ||
		    a->attbyval != b->attbyval || a->attstorage != b->attstorage)
			return false;
	}
	return one->natts == other->natts;
}

bool
reader_move(Reader *reader, Relation rel)
{
	if (!stored_alike(reader->desc, RelationGetDescr(rel)))
		return false;
	reader->rel = rel;
	reader->desc = RelationGetDescr(rel);
	reader->stats = (ReaderStats){0};
	reader->ahead.io.fetched = reader->ahead.io.advised = 0;
	reader->stripe.opened.blob.id = 0;
	stripe_scan_move(&reader->stripe.scan, reader->desc);
	start_reading_ahead(reader);
	reader_attach_shared(reader, NULL);
	if (reader->counted)
		PredicateLockRelation(rel, reader->snapshot);
	return true;
}

void
reader_restart(Reader *reader)
{
	page_io_restart(&reader->ahead.io, reader->shared != NULL);
	reader->started = false;
	reader->stripe.active = reader->stripe.gather.reads_on = false;
	reader_set_range(reader, 0, reader->shared != NULL ? 0 : ROW_NUMBER_END);
}

void
reader_set_range(Reader *reader, RowNumber first, RowNumber end)
{
	reader->position = first;
	reader->end = end;
	reader_forget_passed(reader);
}

RowNumber
reader_range_start(Relation rel, RowNumber row)
{
	RangeEntry entry;

	return directory_next(rel, row, &entry) && (entry.flags & ENTRY_PERMUTED)
	           ? Min(entry.first, row)
	           : row;
}

void
reader_init_shared(Relation rel, SharedReader *shared)
{
	/* Workers cannot read this backend's buffer. */
	load_flush(rel);
	pg_atomic_init_u64(&shared->next, 0);
	shared->end = meta_read(rel).next_row;
}

void
reader_attach_shared(Reader *reader, SharedReader *shared)
{
	reader->shared = shared;
	reader_restart(reader);
}

void
reader_set_visitor(Reader *reader, ZoneVisitor visitor, void *arg)
{
	reader->visitor = visitor;
	reader->visitor_arg = arg;
}

void
reader_allow_any_order(Reader *reader, bool allowed)
{
	reader->any_order = allowed;
}

static void
count_rows(Reader *reader, uint32 rows)
{
	if (reader->counted && pgstat_should_count_relation(reader->rel))
		compat_table_counter(reader->rel, tuples_returned) += rows;
}

bool
reader_visit(void *arg, const ZoneView *view)
{
	Reader *reader = arg;

	/* The passes that gather a stripe's columns read rows that the visitor has judged already. */
	if (view->scan != NULL && reader->stripe.active && reader->stripe.gathers)
		return true;
	if (reader->visitor == NULL || reader->visitor(reader->visitor_arg, view))
		return true;

	/* Rows that were answered from their zone maps, or ruled out, count as they would on heap. */
	count_rows(reader, view->all_visible ? view->rows : 0);
	return false;
}

bool
reader_confirm_epoch(Reader *reader)
{
	uint64 before = reader->epoch;

	reader->epoch = meta_read(reader->rel).epoch;
	return reader->epoch == before;
}

static int
leading_delta_pages(const RangeEntry *entries, int count)
{
	int pages = 0;

	while (pages < count && entries[pages].kind == ENTRY_DELTA)
		pages++;
	return pages;
}

/*
 * The next entry from `row` on, if that is a stripe within [row, end) which a summary rules out. A
 * serializable scan has to meet the transactions that wrote a stripe, so it opens every one.
 */
static const RangeEntry *
find_excluded(Reader *reader, RowNumber row, RowNumber end, const SummaryItem **item)
{
	Outlook *outlook = &reader->ahead.outlook;

	if (row >= end || reader->visitor == NULL || IsolationIsSerializable() ||
	    !summaries_exist(&outlook->summaries))
		return NULL;

	const RangeEntry *entry = outlook_entry(outlook, row);

	if (entry == NULL || entry->first < row || entry->last >= end)
		return NULL;
	*item = outlook_exclude(outlook, entry);
	return *item != NULL ? entry : NULL;
}

/* Where a claim from `next` ends: with a run of delta pages, a stripe, or a part of one. */
static RowNumber
claim_end(Reader *reader, RowNumber next)
{
	RangeEntry entries[ENTRIES_PER_READ];
	int count = tree_read(reader->rel, DIRECTORY_ROOT, next, entries, ENTRIES_PER_READ);
	int pages = leading_delta_pages(entries, count);
	RowNumber end = reader->shared->end;

	if (count == 0 || entries[0].first >= end)
		return end;
	if (pages > 0)
		return Min(entries[pages - 1].last + 1, end);
	if (entries[0].flags & ENTRY_PERMUTED)
		return Min(entries[0].last + 1, end);

	RowNumber first = Max(next, entries[0].first);
	RowNumber share = TYPEALIGN64(CLAIM_UNIT, (end - first) / CLAIM_SHARE + 1);

	return Min(Min(first + share, entries[0].last + 1), end);
}

static bool
claim_range(Reader *reader)
{
	SharedReader *shared = reader->shared;
	uint64 next = shared != NULL ? pg_atomic_read_u64(&shared->next) : 0;

	while (shared != NULL && next < shared->end)
	{
		const SummaryItem *item;
		const RangeEntry *excluded = find_excluded(reader, next, shared->end, &item);
		RowNumber end = excluded != NULL ? excluded->last + 1 : claim_end(reader, next);

		if (!pg_atomic_compare_exchange_u64(&shared->next, &next, end))
			continue;
		if (excluded == NULL)
		{
			reader_set_range(reader, next, end);
			return true;
		}
		count_rows(reader, excluded->rows);
		reader_count_skipped(reader, item);
		next = end;
	}
	return false;
}

/* Passes a reservation, or else sees to it that its rows get stored. */
static void
pass_reservation(Reader *reader, const RangeEntry *entry)
{
	Relation rel = reader->rel;
	XidState state = xid_state(entry->origin.xid);
	bool seen = visibility_sees_insert(rel, reader->snapshot, entry->origin);

	if (!seen || (state == XID_RUNNING && reader->snapshot->snapshot_type != SNAPSHOT_DIRTY))
		reader->position = entry->last + 1;
	else if (state == XID_RUNNING)
		XactLockTableWait(entry->origin.xid, NULL, NULL, XLTW_None);
	else if (state == XID_COMMITTED)
		directory_confirm_replaced(rel, entry, DIRECTORY_ROOT);
	else if (!load_flush(rel))
		elog(ERROR, "rows of table \"%s\" are buffered by another process of this transaction",
		     RelationGetRelationName(rel));
}

/* Moves past the next stripe if a summary rules it out. */
static bool
pass_excluded(Reader *reader)
{
	const SummaryItem *item;
	const RangeEntry *excluded = find_excluded(reader, reader->position, reader->end, &item);

	if (excluded == NULL)
		return false;
	count_rows(reader, excluded->rows);
	reader_count_skipped(reader, item);
	reader->position = excluded->last + 1;
	return true;
}

/* Moves on by one directory lookup. Returns whether that gave a batch. */
static bool
step(Reader *reader)
{
	RangeEntry entries[ENTRIES_PER_READ];
	int count = tree_read(reader->rel, DIRECTORY_ROOT, reader->position, entries, ENTRIES_PER_READ);

	if (count == 0 || entries[0].first >= reader->end)
		reader->position = reader->end;
	else if (entries[0].kind == ENTRY_DELTA)
		return reader_read_delta(reader, entries, leading_delta_pages(entries, count));
	else if (entries[0].kind == ENTRY_STRIPE)
		reader_enter_stripe(reader, &entries[0]);
	else
		pass_reservation(reader, &entries[0]);
	return false;
}

static void
start(Reader *reader)
{
	Meta meta = meta_read(reader->rel);

	reader->started = true;
	reader->epoch = meta.epoch;
	reader->end = Min(reader->end, meta.next_row);
	if (reader->counted)
		pgstat_count_heap_scan(reader->rel);
}

Batch *
reader_next(Reader *reader)
{
	bool found = false;

	if (!reader->started)
		start(reader);
	while (!found)
	{
		CHECK_FOR_INTERRUPTS();
		MemoryContextReset(reader->batch_context);
		if (reader->stripe.active)
			found = reader_next_in_stripe(reader);
		else if (reader->position < reader->end)
			found = !pass_excluded(reader) && step(reader);
		else if (!claim_range(reader))
			return NULL;
	}
	Assert(reader->batch.selection.count > 0);
	memset(reader->batch.columns, 0, reader->batch.ncolumns * sizeof(Vector *));
	count_rows(reader, reader->batch.selection.count);
	return &reader->batch;
}

bool
reader_batch_is_settled(const Reader *reader)
{
	return reader->settled;
}

const ReaderStats *
reader_stats(const Reader *reader)
{
	return &reader->stats;
}

RowNumber
reader_row_number(Reader *reader, int row)
{
	Assert(row >= 0 && row < reader->batch.size);
	if (reader->has_numbers)
		return reader->numbers[row];

	const Stripe *stripe = &reader->stripe.opened;

	reader->has_numbers = reader->stripe.gathers || !stripe_is_permuted(stripe);
	if (reader->has_numbers)
		row_set_select(&stripe->rows, reader_rank(reader, 0), reader->batch.size, reader->numbers);
	else
		row_set_select(&stripe->rows, reader_rank(reader, row), 1, &reader->numbers[row]);
	return reader->numbers[row];
}

Origin
reader_origin(Reader *reader, int row)
{
	if (!reader->stripe.active)
		return reader->delta->origins[row];
	return stripe_origin(&reader->stripe.opened, reader_rank(reader, row));
}

ReaderColumn *
reader_own_lanes(Reader *reader, int column)
{
	ReaderColumn *state = &reader->columns[column];

	if (state->values == NULL)
	{
		state->type = row_column_type(reader->desc, column);
		state->nulls = MemoryContextAllocZero(reader->buffer_context, VECTOR_SIZE * sizeof(bool));
		state->values = MemoryContextAllocZero(reader->buffer_context, VECTOR_SIZE * sizeof(Datum));
	}
	state->vector = (Vector){.form = VECTOR_FLAT, .datums = state->values, .nulls = state->nulls};
	return state;
}

void
reader_fetch_value(Reader *reader, int column, int row)
{
	Datum values[MaxHeapAttributeNumber];
	bool nulls[MaxHeapAttributeNumber];
	RowPlace place = {.row = reader_row_number(reader, row),
	                  .provisional = reader->snapshot->snapshot_type != SNAPSHOT_MVCC &&
	                                 !xid_has_ended(reader_origin(reader, row).xid)};
	FetchRequest request = {.desc = reader->desc,
	                        .first = column,
	                        .end = column + 1,
	                        .want_all = true,
	                        .values = values,
	                        .nulls = nulls};
	MemoryContext caller = MemoryContextSwitchTo(reader->batch_context);

	fetch_values(reader->rel, &place, &request);
	reader->columns[column].values[row] = values[column];
	reader->columns[column].nulls[row] = nulls[column];
	if (!nulls[column] && reader->columns[column].type.length == -1)
		reader->columns[column].vector.toasted |= datum_is_toasted(values[column]);
	MemoryContextSwitchTo(caller);
}
