/*
 * Decides which rows of a stripe the snapshot sees, and has a stripe scan read those.
 */
#include "mvcc/reader_state.h"

#include "utils/memutils.h"

static const Vector *
load_column(Batch *batch, int column)
{
	Reader *reader = batch->owner;
	const Vector *vector = stripe_scan_decode(&reader->stripe.scan, column, &batch->selection);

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
open_stripe(Reader *reader, const RangeEntry *entry)
{
	Stripe *stripe = &reader->stripe.opened;

	if (stripe->blob.id == entry->blob_id && stripe->blob.holder.flags == entry->flags)
		return true;

	MemoryContext caller = MemoryContextSwitchTo(reader->stripe_context);
	Stripe opened;

	stripe->blob.id = 0;
	MemoryContextReset(reader->stripe_context);
	if (stripe_open(&opened, reader->rel, entry))
		*stripe = opened;
	MemoryContextSwitchTo(caller);
	return stripe->blob.id != 0;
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
}

void
reader_enter_stripe(Reader *reader, const RangeEntry *entry)
{
	CurrentStripe *current = &reader->stripe;

	if (!open_stripe(reader, entry))
		return;
	current->row_end = Min(entry->last + 1, reader->end);

	HiddenRows hidden = find_hidden_rows(reader);

	if (!reader_confirm_epoch(reader))
		return;

	uint32 first = row_set_rank(&current->opened.rows, reader->position);
	uint32 end = row_set_rank(&current->opened.rows, current->row_end);
	const uint64 *mask = hidden.any ? hidden.bits : NULL;

	reader->settled = !hidden.has_pending;
	if (mask != NULL)
		reader->stats.hidden_rows += bits_count(mask, first, end);
	current->active = stripe_scan_begin(&current->scan, &current->opened, first, end, mask);
	if (!current->active)
		reader->position = current->row_end;
	update_stats(reader);
}

/* A scan that stopped early found the stripe replaced, and the rest is looked up again. */
static void
leave_stripe(Reader *reader)
{
	CurrentStripe *current = &reader->stripe;

	current->active = false;
	reader->position = current->row_end;
	if (current->scan.next < current->scan.end)
		row_set_select(&current->opened.rows, current->scan.next, 1, &reader->position);
}

bool
reader_next_in_stripe(Reader *reader)
{
	bool found = stripe_scan_next(&reader->stripe.scan, &reader->batch);

	update_stats(reader);
	reader->batch.load = load_column;
	reader->batch.load_field = load_field;
	reader->has_numbers = false;
	if (!found)
		leave_stripe(reader);
	return found;
}
