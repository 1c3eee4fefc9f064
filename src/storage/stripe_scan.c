/*
 * Reads a stripe: its zone maps, then vector by vector.
 */
#include "storage/stripe_scan.h"

#include "codec/fields.h"
#include "codec/toasted.h"
#include "storage/permuted_scan.h"
#include "storage/read_ahead.h"
#include "storage/row.h"
#include "storage/row_mask.h"

#include "miscadmin.h"

#define NO_GROUP PG_UINT32_MAX

typedef struct ScanColumn
{
	ColumnType type;
	StripeColumn decoder;

	/* For stripes that were written before the column was added, and for a dropped column. */
	bool has_constant;
	Datum constant_value;
	Vector constant;
} ScanColumn;

/* What the toasted values in each row of one vector expand to. */
typedef struct ToastedSizes
{
	uint64 blob_id;
	uint32 vector;
	Size bytes[VECTOR_SIZE];
} ToastedSizes;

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
	scan->permuted = NULL;
	scan->toasted = NULL;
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

SegmentReader *
stripe_scan_segment(StripeScan *scan, int column)
{
	if (column >= scan->stripe.header.natts || TupleDescAttr(scan->desc, column)->attisdropped)
		return NULL;

	ScanColumn *state = scan_column(scan, column);

	/* A preview does not know which rows are left out, and may meet a load that was rolled back. */
	if (unlikely(scan->previews) && state->decoder.blob_id != scan->stripe.blob.id &&
	    !stripe_column_fits(&scan->stripe, column, &state->type))
		return NULL;
	return stripe_column_open(&state->decoder, &scan->stripe, column, &state->type, scan->context);
}

const SegmentReader *
stripe_scan_last_segment(StripeScan *scan, int column)
{
	return scan_column(scan, column)->decoder.reader;
}

/* NULL unless the scan is reading ahead. */
static inline ColumnUse *
column_use(const StripeScan *scan, int column)
{
	return scan->ahead != NULL && scan->ahead->uses != NULL ? &scan->ahead->uses[column] : NULL;
}

static SegmentReader *
open_to_decode(StripeScan *scan, int column)
{
	ColumnUse *use = column_use(scan, column);

	if (use != NULL)
		use->decoded[0]++;
	return stripe_scan_segment(scan, column);
}

static SegmentReader *
view_column(const ZoneView *view, int column)
{
	if (view->field != NULL)
		return view->field;
	if (view->scan == NULL)
		return NULL;

	ColumnUse *use = column_use(view->scan, column);

	if (use != NULL)
		use->judged[0] = true;
	return stripe_scan_segment(view->scan, column);
}

bool
zone_view_field(const ZoneView *view, int column, FieldRequest *request, ZoneView *field)
{
	SegmentReader *segment = view_column(view, column);

	*field = *view;
	field->field = segment != NULL ? fields_find(segment, view->group, request) : NULL;
	return field->field != NULL;
}

static bool
is_sort_column(const ZoneView *view, int column)
{
	return view->scan != NULL && view->field == NULL && view->scan->stripe.header.key_count > 0 &&
	       abs(view->scan->stripe.keys[0]) == column + 1;
}

const Zone *
zone_view_column(const ZoneView *view, int column)
{
	if (view->summaries != NULL)
		return summaries_zone(view->summaries, view->entry, column);

	SegmentReader *segment = view_column(view, column);
	const Zone *zone = segment != NULL ? segment_zone(segment, view->group) : NULL;

	if (zone == NULL || !is_sort_column(view, column) || !segment_has_vector_zones(segment))
		return zone;
	view->scan->by_vector = true;
	return view->of_vector ? segment_vector_zone(segment, view->scan->vector) : zone;
}

void
zone_view_prefer(const ZoneView *view, int column, bool largest)
{
	if (view->group == SEGMENT_WHOLE && is_sort_column(view, column))
		view->scan->backward = largest != (view->scan->stripe.keys[0] < 0);
}

bool
zone_view_take(const ZoneView *view)
{
	StripeScan *scan = view->scan;

	Assert(!view->of_vector);
	if (scan == NULL || view->group == SEGMENT_WHOLE || !stripe_is_permuted(&scan->stripe))
		return true;

	const SegmentShape *shape = &scan->stripe.header.shape;
	uint32 first = (uint32) view->group * shape->group_vectors;

	return permutation_hold(scan->permuted->permutation, first,
	                        first + (view->rows + shape->vector_rows - 1) / shape->vector_rows);
}

bool
zone_view_may_contain(const ZoneView *view, int column, const Datum *values, int count)
{
	SegmentReader *segment = view_column(view, column);

	/* For a vector, its chunk group has said yes already. */
	return segment == NULL || view->of_vector ||
	       segment_may_contain(segment, view->group, values, count);
}

/* The reader of a column that may have toasted values, or NULL. */
static SegmentReader *
open_varlena(StripeScan *scan, int column)
{
	return TupleDescAttr(scan->desc, column)->attlen == -1 ? stripe_scan_segment(scan, column)
	                                                       : NULL;
}

bool
zone_view_has_toasted(const ZoneView *view)
{
	StripeScan *scan = view->scan;

	if (scan == NULL)
		return true;
	for (int i = 0; (scan->stripe.header.flags & STRIPE_HAS_TOASTED) && i < scan->desc->natts; i++)
	{
		SegmentReader *segment = open_varlena(scan, i);

		if (segment != NULL && toasted_in_group(segment, view->group))
			return true;
	}
	return false;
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
	SegmentReader *segment = open_to_decode(scan, column);

	if (segment == NULL)
		return absent_column(scan, column);

	const Vector *vector = segment_decode(segment, scan->vector, wanted);

	scan->replaced |= vector == NULL;
	return vector;
}

const Vector *
stripe_scan_decode_field(StripeScan *scan, int column, FieldRequest *request)
{
	SegmentReader *segment = open_to_decode(scan, column);

	return segment != NULL ? fields_decode(segment, scan->vector, request) : NULL;
}

bool
stripe_scan_sift(StripeScan *scan, int column, const Selection *rows, struct Sieve *sieve,
                 RowBits *passing)
{
	SegmentReader *segment = open_to_decode(scan, column);

	return segment != NULL && segment_sift(segment, scan->vector, rows, sieve, passing);
}

static uint32
group_rows(const StripeScan *scan)
{
	const SegmentShape *shape = &scan->stripe.header.shape;

	return (uint32) shape->vector_rows * shape->group_vectors;
}

bool
zone_view_is_range(const ZoneView *view, RowNumber *first)
{
	const Stripe *stripe = view->scan != NULL ? &view->scan->stripe : NULL;
	RowNumber last;

	if (stripe == NULL || (view->group != SEGMENT_WHOLE && stripe_is_permuted(stripe)))
		return false;

	uint32 rank = view->group == SEGMENT_WHOLE ? 0 : view->group * group_rows(view->scan);

	row_set_select(&stripe->rows, rank, 1, first);
	row_set_select(&stripe->rows, rank + view->rows - 1, 1, &last);
	return last - *first + 1 == view->rows;
}

/* Whether the mask is known for every position. Until it is, it leaves out too few. */
static bool
mask_is_whole(const StripeScan *scan)
{
	return !stripe_is_permuted(&scan->stripe) || scan->permuted->by_rank == NULL;
}

/* Whether to read the positions [first, end), which are a chunk group or the whole stripe. */
static bool
visit(StripeScan *scan, int group, uint32 first, uint32 end)
{
	const uint64 *mask = scan->mask;
	uint32 from = Max(first, scan->next);
	uint32 to = Min(end, scan->end);

	if (from >= to || (mask != NULL && bits_find(mask, from, to, false) == to))
		return false;

	ZoneView view = {.scan = scan,
	                 .group = group,
	                 .rows = end - first,
	                 .preview = scan->previews,
	                 .all_visible = !scan->previews && from == first && to == end &&
	                                mask_is_whole(scan) &&
	                                (mask == NULL || bits_find(mask, from, to, true) == to)};

	scan->by_vector = false;
	return scan->visitor == NULL || scan->visitor(scan->visitor_arg, &view);
}

static bool
visit_vector(StripeScan *scan)
{
	ZoneView view = {.scan = scan,
	                 .group = (int) scan->group,
	                 .rows = stripe_vector_rows(&scan->stripe, scan->vector),
	                 .of_vector = true,
	                 .preview = scan->previews};

	return !scan->by_vector || scan->visitor(scan->visitor_arg, &view);
}

bool
stripe_scan_begin(StripeScan *scan, const Stripe *stripe, uint32 first, uint32 end,
                  const uint64 *mask)
{
	Assert(first <= end && end <= stripe->rows.count);

	/* Decoders point into the stripe and outlast it, so they are given a copy that stays put. */
	scan->stripe = *stripe;
	if (stripe_is_permuted(stripe))
	{
		if (scan->permuted == NULL)
			scan->permuted = permuted_scan_create(scan->context);
		mask = permuted_scan_begin(scan->permuted, &scan->stripe, first, end, mask);
		first = 0;
		end = stripe->rows.count;
	}
	scan->mask = mask;
	scan->first = scan->next = first;
	scan->end = end;
	scan->group = NO_GROUP;
	scan->replaced = scan->backward = false;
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

bool
stripe_scan_preview(StripeScan *scan, const Stripe *stripe, uint32 first, uint32 end,
                    const uint64 *mask)
{
	scan->stripe = *stripe;
	scan->previews = true;
	scan->mask = mask;
	scan->next = first;
	scan->end = end;
	scan->backward = false;
	return visit(scan, SEGMENT_WHOLE, 0, stripe->rows.count) && !scan->backward;
}

void
stripe_scan_preview_vectors(StripeScan *scan, uint64 *vectors)
{
	uint32 vector_rows = scan->stripe.header.shape.vector_rows;
	uint32 size = group_rows(scan);

	for (scan->group = scan->next / size; scan->group * size < scan->end; scan->group++)
	{
		uint32 first = scan->group * size;

		CHECK_FOR_INTERRUPTS();
		if (!visit(scan, (int) scan->group, first, Min(first + size, scan->stripe.rows.count)))
			continue;
		for (scan->vector = Max(first, scan->next) / vector_rows;
		     scan->vector * vector_rows < Min(first + size, scan->end); scan->vector++)
			if (visit_vector(scan))
				bits_set(vectors, scan->vector);
	}
}

static uint32
upcoming_position(const StripeScan *scan)
{
	return scan->backward ? scan->end - 1 : scan->next;
}

/* Moves past the positions [first, end), among which is the upcoming one. */
static void
pass_over(StripeScan *scan, uint32 first, uint32 end)
{
	if (scan->backward)
		scan->end = Max(first, scan->next);
	else
		scan->next = Min(end, scan->end);
}

/* Visits the chunk group of the upcoming position, unless the scan is within it already. */
static bool
enter_group(StripeScan *scan)
{
	uint32 size = group_rows(scan);
	uint32 group = upcoming_position(scan) / size;
	uint32 first = group * size;
	uint32 end = Min(first + size, scan->stripe.rows.count);

	if (group == scan->group)
		return true;
	scan->group = group;
	if (!mask_is_whole(scan) && !permuted_scan_catch_up(scan->permuted))
	{
		scan->replaced = true;
		return false;
	}
	if (scan->ahead != NULL)
		read_ahead_enter_group(scan->ahead);
	if (visit(scan, (int) group, first, end))
	{
		scan->counts.groups_read += first >= scan->first;
		return true;
	}
	scan->counts.groups_skipped += first >= scan->first;
	pass_over(scan, first, end);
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

const Size *
stripe_scan_toasted_sizes(StripeScan *scan)
{
	if (scan->toasted == NULL)
		scan->toasted = MemoryContextAllocZero(scan->context, sizeof(ToastedSizes));

	ToastedSizes *sizes = scan->toasted;

	if (sizes->blob_id == scan->stripe.blob.id && sizes->vector == scan->vector)
		return sizes->bytes;
	memset(sizes, 0, sizeof(ToastedSizes));
	for (int i = 0; i < scan->desc->natts; i++)
	{
		SegmentReader *segment = open_varlena(scan, i);

		if (segment != NULL)
			toasted_add_sizes(segment, scan->vector, sizes->bytes);
	}
	sizes->blob_id = scan->stripe.blob.id;
	sizes->vector = scan->vector;
	return sizes->bytes;
}

/* How many of the upcoming `rows` may be expanded at once. */
static uint32
limit_toasted(StripeScan *scan, uint32 rows)
{
	const Size *sizes = stripe_scan_toasted_sizes(scan);
	uint32 row = upcoming_position(scan) - scan->batch_start;
	Size bytes = 0;

	for (uint32 i = 0; i < rows; i++)
		if ((bytes += sizes[scan->backward ? row - i : row + i]) > BATCH_TOASTED_BYTES)
			return i + 1;
	return rows;
}

/* Makes a batch of the vector of the upcoming position. Returns whether it has a row. */
static bool
select_batch(StripeScan *scan, Batch *batch)
{
	scan->vector = upcoming_position(scan) / scan->stripe.header.shape.vector_rows;

	uint32 start = scan->vector * scan->stripe.header.shape.vector_rows;
	uint32 end = start + stripe_vector_rows(&scan->stripe, scan->vector);

	if (!visit_vector(scan))
	{
		pass_over(scan, start, end);
		return false;
	}
	if (stripe_is_permuted(&scan->stripe) && !permuted_scan_enter(scan->permuted, scan->vector))
	{
		scan->replaced = true;
		return false;
	}
	scan->batch_start = start;
	batch->size = (int) (end - start);
	row_mask_select(scan->mask, start, batch->size, &batch->selection);

	/* The range may start or end within a vector, and one of large rows makes several batches. */
	uint32 from = Max(start, scan->next);
	uint32 to = Min(end, scan->end);
	uint32 rows = Min(to - from, scan->stripe.batch_rows);

	if (unlikely(scan->stripe.header.flags & STRIPE_HAS_TOASTED))
		rows = limit_toasted(scan, rows);
	from = scan->backward ? to - rows : from;
	pass_over(scan, from, from + rows);
	if (unlikely(rows < end - start))
		narrow_selection(&batch->selection, from - start, from + rows - start);
	return batch->selection.count > 0;
}

bool
stripe_scan_next(StripeScan *scan, Batch *batch)
{
	while (scan->next < scan->end && !scan->replaced)
	{
		CHECK_FOR_INTERRUPTS();
		if (!enter_group(scan) || !select_batch(scan, batch))
			continue;
		if (scan->ahead != NULL)
			scan->ahead->batches[0]++;
		return true;
	}
	return false;
}

const uint32 *
stripe_scan_ranks(StripeScan *scan)
{
	Assert(stripe_is_permuted(&scan->stripe));
	return permutation_ranks(scan->permuted->permutation, scan->vector);
}

void
stripe_scan_visit_passed(StripeScan *scan, void (*visit)(void *arg, uint32 rank), void *arg)
{
	uint32 vector_rows = scan->stripe.header.shape.vector_rows;
	uint32 first = scan->backward ? scan->end : 0;
	uint32 end = scan->backward ? scan->stripe.rows.count : scan->next;

	for (uint32 position = first; position < end; position++)
	{
		uint32 vector = position / vector_rows;

		if (!stripe_is_permuted(&scan->stripe))
			visit(arg, position);
		else if (permutation_holds(scan->permuted->permutation, vector))
			visit(arg,
			      permutation_ranks(scan->permuted->permutation, vector)[position % vector_rows]);
	}
}
