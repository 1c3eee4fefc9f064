/*
 * Reads a stripe: its zone maps, then vector by vector.
 */
#include "mvcc/reader_state.h"

#include "utils/memutils.h"

static uint32
group_rows(const SegmentShape *shape)
{
	return (uint32) shape->vector_rows * shape->group_vectors;
}

/* The column's segment reader, or NULL if the stripe has no values for it. */
static SegmentReader *
open_column(Reader *reader, int column)
{
	const Stripe *stripe = &reader->stripe.stripe;

	if (!reader->stripe.active || column >= stripe->header.natts ||
	    TupleDescAttr(reader->desc, column)->attisdropped)
		return NULL;

	ReaderColumn *state = reader_column(reader, column);

	return stripe_column_open(&state->stripe, stripe, column, &state->type, reader->buffer_context);
}

const Zone *
zone_view_column(const ZoneView *view, int column)
{
	SegmentReader *segment = open_column(view->owner, column);

	return segment != NULL ? segment_zone(segment, view->group) : NULL;
}

bool
zone_view_may_contain(const ZoneView *view, int column, const Datum *values, int count)
{
	SegmentReader *segment = open_column(view->owner, column);

	return segment == NULL || segment_may_contain(segment, view->group, values, count);
}

/* A column that was added after the stripe was written, or dropped. */
static const Vector *
load_absent_column(Reader *reader, int column)
{
	ReaderColumn *state = reader_own_lanes(reader, column);
	MemoryContext caller = MemoryContextSwitchTo(reader->batch_context);
	bool isnull;

	state->values[0] = row_missing_value(reader->desc, column, &isnull);
	vector_set_constant(&state->vector, state->values, isnull);
	MemoryContextSwitchTo(caller);
	return &state->vector;
}

static const Vector *
load_column(Batch *batch, int column)
{
	Reader *reader = batch->owner;
	SegmentReader *segment = open_column(reader, column);

	if (segment == NULL)
		return load_absent_column(reader, column);

	const Vector *vector = segment_decode(segment, reader->stripe.vector, &batch->selection);

	if (likely(vector != NULL))
		return vector;

	/* Compaction has moved the rows. Finish this batch from their new place. */
	ReaderColumn *state = reader_own_lanes(reader, column);

	reader->stripe.replaced = true;
	for (int i = 0; i < batch->selection.count; i++)
		reader_fetch_value(reader, column, batch->selection.rows[i]);
	return &state->vector;
}

static bool
open_stripe(Reader *reader, const RangeEntry *entry)
{
	Stripe *stripe = &reader->stripe.stripe;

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

static void
find_hidden_rows(Reader *reader)
{
	StripeScan *scan = &reader->stripe;
	const Stripe *stripe = &scan->stripe;
	MemoryContext caller = MemoryContextSwitchTo(reader->range_context);

	MemoryContextReset(reader->range_context);
	hidden_begin(&scan->hidden, stripe->rows.count);
	hidden_add_origins(&scan->hidden, reader->rel, reader->snapshot, stripe->runs,
	                   stripe->run_count);
	hidden_add_marks(&scan->hidden, reader->rel, reader->snapshot, &stripe->rows,
	                 Max(reader->position, stripe->rows.first), scan->row_end);
	MemoryContextSwitchTo(caller);

	/* Rows outside the range are someone else's to read. */
	bits_fill(scan->hidden.bits, 0, scan->first, true);
	bits_fill(scan->hidden.bits, scan->end, stripe->rows.count, true);
	scan->hidden.any |= scan->first > 0 || scan->end < stripe->rows.count;
}

/* Whether to read the positions [first, end), which are a chunk group or the whole stripe. */
static bool
visit(Reader *reader, int group, uint32 first, uint32 end)
{
	const HiddenRows *hidden = &reader->stripe.hidden;
	bool all_visible = !hidden->any || bits_find(hidden->bits, first, end, true) == end;

	if (!all_visible && bits_find(hidden->bits, first, end, false) == end)
		return false;
	return reader_visit(reader, group, end - first, all_visible);
}

static void
leave_stripe(Reader *reader, RowNumber position)
{
	reader->stripe.active = false;
	reader->position = position;
}

void
reader_enter_stripe(Reader *reader, const RangeEntry *entry)
{
	StripeScan *scan = &reader->stripe;
	const RowSet *rows = &scan->stripe.rows;

	if (!open_stripe(reader, entry))
		return;
	scan->row_end = Min(entry->last + 1, reader->end);
	scan->first = scan->next = row_set_rank(rows, reader->position);
	scan->end = row_set_rank(rows, scan->row_end);
	find_hidden_rows(reader);
	if (!reader_confirm_epoch(reader))
		return;

	/* In a parallel scan, a stripe or a group counts for the process that reads its first row. */
	uint32 size = group_rows(&scan->stripe.header.shape);
	bool counts = scan->first == 0;

	scan->active = true;
	scan->replaced = false;
	reader->settled = !scan->hidden.has_pending;
	if (scan->hidden.any)
		reader->stats.hidden_rows += bits_count(scan->hidden.bits, scan->first, scan->end);
	if (visit(reader, SEGMENT_WHOLE, 0, rows->count))
	{
		reader->stats.stripes_read += counts;
		return;
	}
	reader->stats.stripes_skipped += counts;
	reader->stats.groups_skipped += (scan->end + size - 1) / size - (scan->first + size - 1) / size;
	leave_stripe(reader, scan->row_end);
}

/* Visits the chunk group that the next position starts or, at first, lies in. */
static bool
enter_group(Reader *reader)
{
	StripeScan *scan = &reader->stripe;
	uint32 size = group_rows(&scan->stripe.header.shape);
	uint32 first = scan->next - scan->next % size;
	uint32 end = Min(first + size, scan->stripe.rows.count);
	bool counts = scan->next == first;

	if (!counts && scan->next != scan->first)
		return true;
	if (visit(reader, (int) (first / size), first, end))
	{
		reader->stats.groups_read += counts;
		return true;
	}
	reader->stats.groups_skipped += counts;
	scan->next = end;
	return false;
}

/* Leaves only the rows [first, end) of a batch selected. */
static void
narrow_selection(Selection *selection, uint32 first, uint32 end)
{
	int kept = 0;

	for (int i = 0; i < selection->count; i++)
		if (selection->rows[i] >= first && selection->rows[i] < end)
			selection->rows[kept++] = selection->rows[i];
	selection->count = kept;
}

bool
reader_next_in_stripe(Reader *reader)
{
	StripeScan *scan = &reader->stripe;
	const SegmentShape *shape = &scan->stripe.header.shape;
	Batch *batch = &reader->batch;

	if (scan->next >= scan->end || scan->replaced)
	{
		RowNumber position = scan->row_end;

		if (scan->next < scan->end)
			row_set_select(&scan->stripe.rows, scan->next, 1, &position);
		leave_stripe(reader, position);
		return false;
	}
	if (!enter_group(reader))
		return false;

	scan->vector = scan->next / shape->vector_rows;

	uint32 start = scan->vector * shape->vector_rows;
	uint32 end = Min(start + shape->vector_rows, shape->rows);
	uint32 first = scan->next;

	batch->size = (int) (end - start);
	batch->load = load_column;
	reader->has_numbers = false;
	hidden_select(&scan->hidden, start, batch->size, &batch->selection);

	/* A vector of large rows makes several batches, each of which selects a part of it. */
	scan->next = Min(first + scan->stripe.batch_rows, end);
	if (unlikely(scan->stripe.batch_rows < shape->vector_rows))
		narrow_selection(&batch->selection, first - start, scan->next - start);
	return batch->selection.count > 0;
}
