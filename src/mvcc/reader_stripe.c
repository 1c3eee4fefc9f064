/*
 * Decides which rows of a stripe the snapshot sees, and has a stripe scan read those.
 */
#include "mvcc/reader_state.h"

#include "storage/row_mask.h"

#include "utils/memutils.h"

static const Vector *
load_column(Batch *batch, int column)
{
	Reader *reader = batch->owner;
	CurrentStripe *current = &reader->stripe;
	const Vector *vector = current->gathers
	                           ? stripe_gather_decode(&current->gather, column)
	                           : stripe_scan_decode(&current->scan, column, &batch->selection);

	if (likely(vector != NULL))
		return vector;

	/* Compaction has moved the rows. Finish this batch from their new place. */
	ReaderColumn *state = reader_own_lanes(reader, column);

	for (int i = 0; i < batch->selection.count; i++)
		reader_fetch_value(reader, column, batch->selection.rows[i]);
	return &state->vector;
}

static const Vector *
load_field(Batch *batch, int column, struct FieldRequest *request)
{
	return stripe_scan_decode_field(&((Reader *) batch->owner)->stripe.scan, column, request);
}

static bool
sift_column(Batch *batch, int column, struct Sieve *sieve, RowBits *passing)
{
	return stripe_scan_sift(&((Reader *) batch->owner)->stripe.scan, column, &batch->selection,
	                        sieve, passing);
}

static bool
open_stripe(Reader *reader, const RangeEntry *entry)
{
	Stripe *stripe = &reader->stripe.opened;

	if (stripe->blob.id == entry->blob_id && stripe->blob.holder.flags == entry->flags)
		return true;

	MemoryContext caller = MemoryContextSwitchTo(reader->stripe_context);
	Stripe opened;

	stripe->blob.id = 0;
	MemoryContextReset(reader->stripe_context);
	if (stripe_open_with(&opened, reader->rel, entry, &reader->ahead.io))
		*stripe = opened;
	MemoryContextSwitchTo(caller);
	return stripe->blob.id != 0;
}

uint32
reader_rank(Reader *reader, int row)
{
	CurrentStripe *current = &reader->stripe;

	return current->gathers ? current->gather.batch_start + row
	                        : stripe_scan_rank(&current->scan, row);
}

void
reader_forget_passed(Reader *reader)
{
	if (reader->passed.bits != NULL)
		pfree(reader->passed.bits);
	reader->passed.bits = NULL;
}

static void
note_passed(void *arg, uint32 rank)
{
	Reader *reader = arg;
	PassedRows *passed = &reader->passed;
	RowNumber row;

	row_set_select(&reader->stripe.opened.rows, rank, 1, &row);
	if (row >= passed->first && row < passed->end)
		bits_set(passed->bits, row - passed->first);
}

/* A stripe that is replaced in its turn adds to the same range, since none is read past its end. */
static void
remember_passed(Reader *reader)
{
	const RowSet *rows = &reader->stripe.opened.rows;
	PassedRows *passed = &reader->passed;

	if (passed->bits == NULL)
	{
		passed->first = rows->first;
		passed->end = rows->first + rows->span;
		passed->bits =
			MemoryContextAllocZero(reader->context, BITS_WORDS(rows->span) * sizeof(uint64));
	}
	stripe_scan_visit_passed(&reader->stripe.scan, note_passed, reader);
}

static void
hide_passed(HiddenRows *hidden, const RowSet *rows, const PassedRows *passed)
{
	Size count = passed->end - passed->first;

	for (Size bit = 0; (bit = bits_find(passed->bits, bit, count, true)) < count; bit++)
		if (row_set_contains(rows, passed->first + bit))
		{
			bits_set(hidden->bits, row_set_rank(rows, passed->first + bit));
			hidden->any = true;
		}
}

/* The mask lasts until the next call. */
static HiddenRows
find_hidden_rows(Reader *reader)
{
	const Stripe *stripe = &reader->stripe.opened;
	MemoryContext caller = MemoryContextSwitchTo(reader->range_context);
	HiddenRows hidden;

	MemoryContextReset(reader->range_context);
	hidden_begin(&hidden, stripe->rows.count);
	hidden_add_origins(&hidden, reader->rel, reader->snapshot, stripe->runs, stripe->run_count);
	hidden_add_marks(&hidden, reader->rel, reader->snapshot, &stripe->rows,
	                 Max(reader->position, stripe->rows.first), reader->stripe.row_end);
	if (reader->passed.bits != NULL)
		hide_passed(&hidden, &stripe->rows, &reader->passed);
	MemoryContextSwitchTo(caller);
	return hidden;
}

static void
update_stats(Reader *reader)
{
	const StripeScanCounts *counts = &reader->stripe.scan.counts;

	reader->stats.stripes_read = counts->stripes_read;
	reader->stats.stripes_skipped = counts->stripes_skipped;
	reader->stats.groups_read = counts->groups_read;
	reader->stats.groups_skipped = counts->groups_skipped;
	reader->stats.pages_fetched = reader->ahead.io.fetched;
	reader->stats.pages_advised = reader->ahead.io.advised;
}

void
reader_count_skipped(Reader *reader, const SummaryItem *item)
{
	reader->stripe.scan.counts.stripes_skipped++;
	reader->stripe.scan.counts.groups_skipped += item->groups;
	update_stats(reader);
}

/*
 * Has the visitor judge a permuted stripe as it is stored, and returns a mask that also leaves out
 * the rows that it skipped. NULL if the stripe was replaced.
 */
static const uint64 *
leave_out_skipped(Reader *reader, uint32 first, uint32 end, const uint64 *mask)
{
	CurrentStripe *current = &reader->stripe;
	const Selection *rows = &reader->batch.selection;
	MemoryContext caller = MemoryContextSwitchTo(reader->range_context);
	uint64 *wider = row_mask_create(current->opened.rows.count);

	MemoryContextSwitchTo(caller);
	bits_fill(wider, first, end, true);
	stripe_scan_begin(&current->scan, &current->opened, first, end, mask);
	while (stripe_scan_next(&current->scan, &reader->batch))
	{
		const uint32 *ranks = stripe_scan_ranks(&current->scan);

		for (int i = 0; i < rows->count; i++)
			bits_fill(wider, ranks[rows->rows[i]], ranks[rows->rows[i]] + 1, false);
	}
	return current->scan.replaced ? NULL : wider;
}

void
reader_enter_stripe(Reader *reader, const RangeEntry *entry)
{
	CurrentStripe *current = &reader->stripe;
	const SharedReader *shared = reader->shared;

	read_ahead_enter_stripe(&reader->ahead, entry, shared != NULL ? shared->end : reader->end,
	                        shared != NULL);
	if (!open_stripe(reader, entry))
		return;
	current->row_end = Min(entry->last + 1, reader->end);
	if (reader->position >= reader->passed.end)
		reader_forget_passed(reader);
	if (reader->passed.bits != NULL)
		current->row_end = Min(current->row_end, reader->passed.end);

	HiddenRows hidden = find_hidden_rows(reader);

	if (!reader_confirm_epoch(reader))
		return;

	uint32 first = row_set_rank(&current->opened.rows, reader->position);
	uint32 end = row_set_rank(&current->opened.rows, current->row_end);
	const uint64 *mask = hidden.any ? hidden.bits : NULL;

	reader->settled = !hidden.has_pending;
	if (mask != NULL)
		reader->stats.hidden_rows += row_mask_count(mask, first, end);
	current->gathers = !reader->any_order && stripe_is_permuted(&current->opened);
	if (current->gathers && reader->visitor != NULL &&
	    (mask = leave_out_skipped(reader, first, end, mask)) == NULL)
		return;
	if (current->gathers)
		stripe_gather_begin(&current->gather, &current->opened, first, end, mask);
	current->active =
		current->gathers || stripe_scan_begin(&current->scan, &current->opened, first, end, mask);
	if (!current->active)
		reader->position = current->row_end;
	update_stats(reader);
}

/* A scan that stopped early found the stripe replaced, and the rest is looked up again. */
static void
leave_stripe(Reader *reader)
{
	CurrentStripe *current = &reader->stripe;
	uint32 next = current->gathers ? current->gather.next : current->scan.next;
	uint32 end = current->gathers ? current->gather.end : current->scan.end;

	current->active = false;
	if (next == end)
		reader->position = current->row_end;
	else if (current->gathers || !(stripe_is_permuted(&current->opened) || current->scan.backward))
		row_set_select(&current->opened.rows, next, 1, &reader->position);
	else
		remember_passed(reader);
}

bool
reader_next_in_stripe(Reader *reader)
{
	CurrentStripe *current = &reader->stripe;
	bool found = current->gathers ? stripe_gather_next(&current->gather, &reader->batch)
	                              : stripe_scan_next(&current->scan, &reader->batch);

	update_stats(reader);
	reader->batch.load = load_column;
	reader->batch.load_field = current->gathers ? NULL : load_field;
	reader->batch.sift = current->gathers ? NULL : sift_column;
	reader->has_numbers = false;
	if (!found)
		leave_stripe(reader);

	/* What the visitor learned from the last zone map does not hold for gathered rows. */
	return found &&
	       (!current->gathers || reader_visit(reader, &(ZoneView){.rows = reader->batch.size}));
}
