/*
 * Putting a permuted stripe's values back in the order of their row numbers.
 */
#include "storage/stripe_gather.h"

#include "storage/row_mask.h"
#include "vector/arena.h"
#include "vector/lanes.h"

#include "utils/memutils.h"

/* Each window takes a pass over the stripe, and holds about this raw size at most. */
#define WINDOW_KILOBYTES (32 * 1024)
#define FIRST_WINDOW_ROWS (4 * VECTOR_SIZE)

typedef struct GatheredColumn
{
	Vector vector;
	Datum *values; /* by rank within the window */
	bool *nulls;
	bool has_nulls;
	Arena arena;
} GatheredColumn;

void
stripe_gather_init(StripeGather *gather, StripeScan *scan, MemoryContext context)
{
	*gather = (StripeGather){.scan = scan, .context = context};
}

void
stripe_gather_begin(StripeGather *gather, const Stripe *stripe, uint32 first, uint32 end,
                    const uint64 *mask)
{
	Assert(stripe_is_permuted(stripe) && first <= end && end <= stripe->rows.count);
	gather->stripe = stripe;
	gather->mask = mask;
	gather->next = gather->window_start = gather->window_end = first;
	gather->end = end;
	gather->replaced = false;
}

/* Where the row of this rank lies in the window. */
static inline uint32
place_of(const StripeGather *gather, uint32 rank)
{
	if (unlikely(rank - gather->window_start >= gather->window_end - gather->window_start))
		blob_corrupt(&gather->stripe->blob, 0, "malformed permutation of rows");
	return rank - gather->window_start;
}

static void
collect_expanded_sizes(StripeGather *gather)
{
	StripeScan *scan = gather->scan;
	Batch batch;

	gather->expanded = MemoryContextAllocZero(
		gather->context, (gather->window_end - gather->window_start) * sizeof(Size));
	stripe_scan_begin(scan, gather->stripe, gather->window_start, gather->window_end, gather->mask);
	while (stripe_scan_next(scan, &batch))
	{
		const Size *sizes = stripe_scan_toasted_sizes(scan);
		const uint32 *ranks = stripe_scan_ranks(scan);

		foreach_row(row, &batch.selection)
			gather->expanded[place_of(gather, ranks[row])] = sizes[row];
	}
	gather->replaced |= scan->replaced;
}

static void
open_window(StripeGather *gather)
{
	const RangeEntry *entry = &gather->stripe->blob.holder;
	uint64 rows = Max((uint64) entry->rows * WINDOW_KILOBYTES / Max(entry->raw_kilobytes, 1), 1);

	gather->reads_on |= gather->window_end > gather->window_start;
	if (!gather->reads_on)
		rows = Min(rows, FIRST_WINDOW_ROWS);
	gather->window_start = gather->next;
	gather->window_end = Min(gather->next + rows, gather->end);
	gather->columns = NULL;
	gather->expanded = NULL;
	MemoryContextReset(gather->context);
	if (gather->stripe->header.flags & STRIPE_HAS_TOASTED)
		collect_expanded_sizes(gather);
}

/* How many of the window's next rows may be decoded, and expanded, at once. */
static uint32
count_batch_rows(const StripeGather *gather)
{
	uint32 rows = Min(gather->stripe->batch_rows, gather->window_end - gather->next);
	uint32 first = gather->next - gather->window_start;
	Size bytes = 0;

	for (uint32 i = 0; gather->expanded != NULL && i < rows; i++)
		if ((bytes += gather->expanded[first + i]) > BATCH_TOASTED_BYTES)
			return i + 1;
	return rows;
}

bool
stripe_gather_next(StripeGather *gather, Batch *batch)
{
	while (gather->next < gather->end && !gather->replaced)
	{
		if (gather->next == gather->window_end)
		{
			open_window(gather);
			continue;
		}
		gather->batch_start = gather->next;
		batch->size = (int) count_batch_rows(gather);
		gather->next += batch->size;
		row_mask_select(gather->mask, gather->batch_start, batch->size, &batch->selection);
		if (batch->selection.count > 0)
			return true;
	}
	return false;
}

static void
collect_batch(StripeGather *gather, GatheredColumn *column, Form_pg_attribute attribute,
              const Vector *vector, const Selection *selection)
{
	const uint32 *ranks = stripe_scan_ranks(gather->scan);
	bool copies = !attribute->attbyval && vector->lanes == LANES_DATUM;
	Datum original = 0;
	Datum copy = 0;

	column->vector.toasted |= vector->toasted;
	for (int i = 0; i < selection->count; i++)
	{
		int row = selection->rows[i];
		uint32 place = place_of(gather, ranks[row]);

		if (vector_is_null(vector, row))
		{
			column->has_nulls = true;
			continue;
		}

		Datum value = vector_datum(vector, row);

		/* Sorted columns and constants repeat one value. */
		if (copies && value != original)
		{
			Size size = vector_value_size(value, attribute->attlen);

			original = value;
			copy = PointerGetDatum(
				memcpy(arena_allocate(&column->arena, size), DatumGetPointer(value), size));
		}
		column->values[place] = copies ? copy : value;
		column->nulls[place] = false;
	}
}

/* NULL if the stripe was replaced. */
static GatheredColumn *
collect_column(StripeGather *gather, int number)
{
	StripeScan *scan = gather->scan;
	uint32 rows = gather->window_end - gather->window_start;
	GatheredColumn *column = palloc0(sizeof(GatheredColumn));
	Batch batch;

	column->values = palloc0(rows * sizeof(Datum));
	column->nulls = memset(palloc(rows * sizeof(bool)), true, rows * sizeof(bool));
	arena_init(&column->arena, gather->context, (Size) WINDOW_KILOBYTES * 1024 / scan->desc->natts);
	stripe_scan_begin(scan, gather->stripe, gather->window_start, gather->window_end, gather->mask);
	while (stripe_scan_next(scan, &batch))
	{
		const Vector *vector = stripe_scan_decode(scan, number, &batch.selection);

		if (vector != NULL)
			collect_batch(gather, column, TupleDescAttr(scan->desc, number), vector,
			              &batch.selection);
	}
	gather->replaced |= scan->replaced;
	return scan->replaced ? NULL : column;
}

const Vector *
stripe_gather_decode(StripeGather *gather, int number)
{
	MemoryContext caller = MemoryContextSwitchTo(gather->context);

	if (gather->columns == NULL)
		gather->columns = palloc0(gather->scan->desc->natts * sizeof(GatheredColumn *));
	if (gather->columns[number] == NULL)
		gather->columns[number] = collect_column(gather, number);
	MemoryContextSwitchTo(caller);

	GatheredColumn *column = gather->columns[number];
	uint32 offset = gather->batch_start - gather->window_start;

	if (column == NULL)
		return NULL;
	column->vector.form = VECTOR_FLAT;
	column->vector.datums = column->values + offset;
	column->vector.nulls = column->has_nulls ? column->nulls + offset : NULL;
	return &column->vector;
}
