/*
 * Taking stock of a table's parts.
 */
#include "maintain/census.h"

#include "mvcc/xid.h"
#include "storage/delta.h"
#include "storage/directory.h"
#include "storage/meta.h"

#include "miscadmin.h"
#include "utils/memutils.h"

void
census_begin(Census *census, Relation rel, Snapshot snapshot)
{
	Meta meta = meta_read(rel);

	*census = (Census){.rel = rel, .snapshot = snapshot, .end = meta.next_row, .epoch = meta.epoch};
	census->context =
		AllocSetContextCreate(CurrentMemoryContext, "columnar census", ALLOCSET_DEFAULT_SIZES);
}

void
census_end(Census *census)
{
	MemoryContextDelete(census->context);
}

static void
count_rows(Census *census, Part *part, const OriginRun *runs, uint32 run_count)
{
	HiddenRows *hidden = &census->hidden;
	uint32 start = row_set_rank(&census->rows, part->first);

	for (uint32 i = 0; i < run_count; i++)
	{
		XidState state = xid_state(runs[i].origin.xid);

		part->has_aborted |= state == XID_ABORTED;
		part->has_unfinished |= state < XID_COMMITTED;
		if (state == XID_RUNNING)
			part->running += runs[i].end - (i > 0 ? runs[i - 1].end : 0);
		xid_keep_oldest(&part->oldest_xid, runs[i].origin.xid);
		xid_keep_newest(&part->newest_xid, runs[i].origin.xid);
	}
	hidden_begin(hidden, census->rows.count);
	hidden_add_origins(hidden, census->rel, census->snapshot, runs, run_count);
	hidden_add_marks(hidden, census->rel, census->snapshot, &census->rows, part->first,
	                 part->entry.last + 1);
	part->rows = census->rows.count - start;
	part->hidden = hidden->any ? bits_count(hidden->bits, start, census->rows.count) : 0;
	part->marks = hidden->marks;
	part->stale_bits = hidden->stale_bits;
}

static void
count_blocks(void *arg, BlockNumber start, uint32 count)
{
	Part *part = arg;

	part->bytes += (uint64) count * BLCKSZ;
}

static bool
read_stripe(Census *census, Part *part)
{
	Stripe *stripe = &census->stripe;

	if (!stripe_open(stripe, census->rel, &part->entry))
		return false;
	census->rows = stripe->rows;
	part->sorted = stripe_is_sorted_by(stripe, census->keys);
	part->raw_bytes = (Size) part->entry.raw_kilobytes * 1024;
	blob_visit_blocks(&stripe->blob, count_blocks, part);
	count_rows(census, part, stripe->runs, stripe->run_count);
	return true;
}

static bool
read_delta_page(Census *census, Part *part)
{
	Relation rel = census->rel;
	OriginRun runs[DELTA_PAGE_ROWS];

	census->page = palloc(BLCKSZ);
	if (!delta_copy(rel, &part->entry, census->page, NULL))
		return false;

	const DeltaPage *delta = page_body(census->page);

	census->rows = row_set_range(part->entry.first, delta->count);
	part->pinned = delta->count < delta->capacity;
	part->raw_bytes =
		BLCKSZ + (Size) delta->count * RelationGetDescr(rel)->natts * (sizeof(Datum) + 1);
	for (int i = 0; i < delta->count; i++)
	{
		const DeltaSlot *slot = &delta->slots[i];

		runs[i] = (OriginRun){i + 1, delta_row_origin(slot)};
		part->pinned |= (slot->flags & DELTA_SPECULATIVE) && !xid_has_ended(slot->origin.xid);
		if (slot->flags & DELTA_OVERFLOW)
			part->raw_bytes +=
				(Size) delta_row_overflow(rel, part->entry.block, census->page, i).raw_kilobytes *
				1024;
	}
	count_blocks(part, part->entry.block, 1);
	count_rows(census, part, runs, delta->count);
	return true;
}

static bool
read_reservation(Census *census, Part *part)
{
	XidState state = xid_state(part->entry.origin.xid);

	/* A load stores its rows before it commits. */
	if (state == XID_COMMITTED)
	{
		directory_confirm_replaced(census->rel, &part->entry, DIRECTORY_ROOT);
		return false;
	}
	census->rows = row_set_range(part->first, 0);
	part->has_aborted = state == XID_ABORTED;
	part->has_unfinished = part->pinned = !part->has_aborted;
	part->oldest_xid = part->newest_xid = part->entry.origin.xid;
	return true;
}

/* Whether what was read of a part still goes with its entry. */
static bool
confirm(Census *census, Part *part)
{
	Meta meta = meta_read(census->rel);
	bool same_epoch = meta.epoch == census->epoch;

	census->epoch = meta.epoch;
	census->end = Min(census->end, meta.next_row);
	part->pinned |= part->entry.kind == ENTRY_DELTA && part->entry.block == meta.tail;
	return same_epoch && directory_is_current(census->rel, &part->entry);
}

bool
census_next(Census *census, Part *part)
{
	bool found = false;

	while (!found)
	{
		CHECK_FOR_INTERRUPTS();
		MemoryContextReset(census->context);
		*part = (Part){0};
		if (!directory_next(census->rel, census->next, &part->entry) ||
		    Max(census->next, part->entry.first) >= census->end)
			return false;
		part->first = Max(census->next, part->entry.first);

		MemoryContext caller = MemoryContextSwitchTo(census->context);

		found = part->entry.kind == ENTRY_STRIPE  ? read_stripe(census, part)
		        : part->entry.kind == ENTRY_DELTA ? read_delta_page(census, part)
		                                          : read_reservation(census, part);
		found = found && confirm(census, part);
		MemoryContextSwitchTo(caller);
	}
	Assert(part->hidden <= part->rows);
	census->next = part->entry.last + 1;
	return true;
}

void
census_visit_overflow(Census *census, const Part *part, void (*visit)(void *arg, Stripe *row),
                      void *arg)
{
	const DeltaPage *delta = page_body(census->page);

	for (int i = 0; i < delta->count; i++)
	{
		if (!(delta->slots[i].flags & DELTA_OVERFLOW))
			continue;

		OverflowRow overflow = delta_row_overflow(census->rel, part->entry.block, census->page, i);
		MemoryContext caller = MemoryContextSwitchTo(census->context);
		Stripe row;
		bool opened = stripe_open_overflow(&row, census->rel, &part->entry, &overflow);

		MemoryContextSwitchTo(caller);
		if (opened)
			visit(arg, &row);
	}
}

typedef struct BlockVisit
{
	BlockVisitor visit;
	void *arg;
} BlockVisit;

static void
visit_row_blocks(void *arg, Stripe *row)
{
	const BlockVisit *blocks = arg;

	blob_visit_blocks(&row->blob, blocks->visit, blocks->arg);
}

void
census_visit_blocks(Census *census, const Part *part, BlockVisitor visit, void *arg)
{
	if (part->entry.kind == ENTRY_STRIPE)
		blob_visit_blocks(&census->stripe.blob, visit, arg);
	else if (part->entry.kind == ENTRY_DELTA)
	{
		visit(arg, part->entry.block, 1);
		census_visit_overflow(census, part, visit_row_blocks, &(BlockVisit){visit, arg});
	}
}
