/*
 * Reads a stripe: its zone maps, then vector by vector.
 */
#include "storage/stripe_scan.h"

#include "codec/fields.h"
#include "storage/row.h"
#include "storage/row_mask.h"

#include "miscadmin.h"

typedef struct ScanColumn
{
	ColumnType type;
	StripeColumn decoder;

	/* For stripes that were written before the column was added, and for a dropped column. */
	bool has_constant;
	Datum constant_value;
	Vector constant;
} ScanColumn;

void
stripe_scan_init(StripeScan *scan, TupleDesc desc, MemoryContext context, ZoneVisitor visitor,
                 void *visitor_arg)
{
	*scan = (StripeScan){
		.desc = desc, .context = context, .visitor = visitor, .visitor_arg = visitor_arg};
}

void
stripe_scan_move(StripeScan *scan, TupleDesc desc)
{
	scan->desc = desc;
	scan->counts = (StripeScanCounts){0};
	for (int i = 0; scan->columns != NULL && i < desc->natts; i++)
		if (scan->columns[i] != NULL)
		{
			scan->columns[i]->has_constant = false;
			scan->columns[i]->decoder.blob_id = 0;
		}
}

void
stripe_scan_forget_decoders(StripeScan *scan)
{
	scan->columns = NULL;
}

static ScanColumn *
scan_column(StripeScan *scan, int column)
{
	Assert(column >= 0 && column < scan->desc->natts);
	if (unlikely(scan->columns == NULL))
		scan->columns =
			MemoryContextAllocZero(scan->context, scan->desc->natts * sizeof(ScanColumn *));
	if (unlikely(scan->columns[column] == NULL))
	{
		ScanColumn *state = MemoryContextAllocZero(scan->context, sizeof(ScanColumn));

		state->type = row_column_type(scan->desc, column);
		scan->columns[column] = state;
	}
	return scan->columns[column];
}

/* The column's segment reader, or NULL if the stripe has no values for it. */
static SegmentReader *
open_column(StripeScan *scan, int column)
{
	if (column >= scan->stripe.header.natts || TupleDescAttr(scan->desc, column)->attisdropped)
		return NULL;

	ScanColumn *state = scan_column(scan, column);

	return stripe_column_open(&state->decoder, &scan->stripe, column, &state->type, scan->context);
}

static SegmentReader *
view_column(const ZoneView *view, int column)
{
	if (view->field != NULL)
		return view->field;
	return view->scan != NULL ? open_column(view->scan, column) : NULL;
}

bool
zone_view_field(const ZoneView *view, int column, FieldRequest *request, ZoneView *field)
{
	SegmentReader *segment = view_column(view, column);

	*field = *view;
	field->field = segment != NULL ? fields_find(segment, view->group, request) : NULL;
	return field->field != NULL;
}

const Zone *
zone_view_column(const ZoneView *view, int column)
{
	SegmentReader *segment = view_column(view, column);

	return segment != NULL ? segment_zone(segment, view->group) : NULL;
}

bool
zone_view_may_contain(const ZoneView *view, int column, const Datum *values, int count)
{
	SegmentReader *segment = view_column(view, column);

	return segment == NULL || segment_may_contain(segment, view->group, values, count);
}

static const Vector *
absent_column(StripeScan *scan, int column)
{
	ScanColumn *state = scan_column(scan, column);

	if (!state->has_constant)
	{
		MemoryContext caller = MemoryContextSwitchTo(scan->context);
		bool isnull;

		state->constant_value = row_missing_value(scan->desc, column, &isnull);
		vector_set_constant(&state->constant, &state->constant_value, isnull);
		state->has_constant = true;
		MemoryContextSwitchTo(caller);
	}
	return &state->constant;
}

const Vector *
stripe_scan_decode(StripeScan *scan, int column, const Selection *wanted)
{
	SegmentReader *segment = open_column(scan, column);

	if (segment == NULL)
		return absent_column(scan, column);

	const Vector *vector = segment_decode(segment, scan->vector, wanted);

	scan->replaced |= vector == NULL;
	return vector;
}

const Vector *
stripe_scan_decode_field(StripeScan *scan, int column, FieldRequest *request)
{
	SegmentReader *segment = open_column(scan, column);

	return segment != NULL ? fields_decode(segment, scan->vector, request) : NULL;
}

static uint32
group_rows(const StripeScan *scan)
{
	const SegmentShape *shape = &scan->stripe.header.shape;

	return (uint32) shape->vector_rows * shape->group_vectors;
}

/* Whether to read the positions [first, end), which are a chunk group or the whole stripe. */
static bool
visit(StripeScan *scan, int group, uint32 first, uint32 end)
{
	const uint64 *mask = scan->mask;
	uint32 from = Max(first, scan->first);
	uint32 to = Min(end, scan->end);

	if (from >= to || (mask != NULL && bits_find(mask, from, to, false) == to))
		return false;

	ZoneView view = {.scan = scan,
	                 .group = group,
	                 .rows = end - first,
	                 .all_visible = from == first && to == end &&
	                                (mask == NULL || bits_find(mask, from, to, true) == to)};

	return scan->visitor == NULL || scan->visitor(scan->visitor_arg, &view);
}

bool
stripe_scan_begin(StripeScan *scan, const Stripe *stripe, uint32 first, uint32 end,
                  const uint64 *mask)
{
	Assert(first <= end && end <= stripe->rows.count);

	/* Decoders point into the stripe and outlast it, so they are given a copy that stays put. */
	scan->stripe = *stripe;
	scan->mask = mask;
	scan->first = scan->next = first;
	scan->end = end;
	scan->replaced = false;
	if (visit(scan, SEGMENT_WHOLE, 0, stripe->rows.count))
	{
		scan->counts.stripes_read += first == 0;
		return true;
	}

	uint32 size = group_rows(scan);

	scan->counts.stripes_skipped += first == 0;
	scan->counts.groups_skipped += (end + size - 1) / size - (first + size - 1) / size;
	scan->next = end;
	return false;
}

/* Visits the chunk group that the next position starts or, at first, lies in. */
static bool
enter_group(StripeScan *scan)
{
	uint32 size = group_rows(scan);
	uint32 first = scan->next - scan->next % size;
	uint32 end = Min(first + size, scan->stripe.rows.count);
	bool at_start = scan->next == first;

	if (!at_start && scan->next != scan->first)
		return true;
	if (visit(scan, (int) (first / size), first, end))
	{
		scan->counts.groups_read += at_start;
		return true;
	}
	scan->counts.groups_skipped += at_start;
	scan->next = Min(end, scan->end);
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

/* Makes a batch of the vector that the next position lies in. Returns whether it has a row. */
static bool
select_batch(StripeScan *scan, Batch *batch)
{
	const SegmentShape *shape = &scan->stripe.header.shape;
	uint32 first = scan->next;

	scan->vector = first / shape->vector_rows;

	uint32 start = scan->vector * shape->vector_rows;
	uint32 end = Min(start + shape->vector_rows, shape->rows);

	scan->batch_start = start;
	batch->size = (int) (end - start);
	row_mask_select(scan->mask, start, batch->size, &batch->selection);

	/* The range may start or end within a vector, and one of large rows makes several batches. */
	scan->next = Min(first + scan->stripe.batch_rows, Min(end, scan->end));
	if (unlikely(first > start || scan->next < end))
		narrow_selection(&batch->selection, first - start, scan->next - start);
	return batch->selection.count > 0;
}

bool
stripe_scan_next(StripeScan *scan, Batch *batch)
{
	while (scan->next < scan->end && !scan->replaced)
	{
		CHECK_FOR_INTERRUPTS();
		if (enter_group(scan) && select_batch(scan, batch))
			return true;
	}
	return false;
}
