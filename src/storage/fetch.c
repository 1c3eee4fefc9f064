/*
 * Fetching single rows.
 */
#include "storage/fetch.h"

#include "storage/delta.h"
#include "storage/directory.h"
#include "storage/load.h"
#include "storage/stripe_cache.h"
#include "storage/stripe_pick.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/memutils.h"

/* Decoding a vector costs about as much as fetching this many of its values one by one. */
#define CLUSTERED_FETCHES 16

typedef struct FetcherColumn
{
	StripeColumn state;
	ColumnType type;
	const Vector *vector;
	uint64 visit; /* during which the vector was decoded */
} FetcherColumn;

struct Fetcher
{
	MemoryContext context;
	MemoryContext stripe_context;
	int natts;
	FetcherColumn *columns; /* NULL until fetches first cluster */
	Stripe stripe;          /* its own copy, since the cache's may go at any time */

	/* A visit is a series of fetches from one vector. */
	uint64 visit;
	uint64 blob_id;
	uint32 vector;
	uint32 position;
	int fetches;
	bool clustered;
};

static bool
place_in_delta(Relation rel, RowPlace *place, bool *found)
{
	Buffer buffer = delta_lock(rel, &place->entry, BUFFER_LOCK_SHARE);

	if (buffer == InvalidBuffer)
		return false;

	const DeltaPage *delta = buffer_body(buffer);
	uint64 slot = place->row - place->entry.first;

	*found = slot < delta->count;
	if (*found)
	{
		place->origin = delta_row_origin(&delta->slots[slot]);
		place->plain = (delta->slots[slot].flags & DELTA_TOASTED) == 0;
		if (delta->slots[slot].flags & DELTA_SPECULATIVE)
			place->token =
				delta_row_token(rel, place->entry.block, BufferGetPage(buffer), (int) slot);
	}
	UnlockReleaseBuffer(buffer);
	return true;
}

static bool
place_in_stripe(Relation rel, RowPlace *place, bool *found)
{
	const Stripe *stripe = stripe_cache_get(rel, &place->entry);

	if (stripe == NULL)
		return false;
	place->plain = (stripe->header.flags & STRIPE_HAS_TOASTED) == 0;
	*found = row_set_contains(&stripe->rows, place->row);
	if (*found)
		place->origin = stripe_origin(stripe, row_set_rank(&stripe->rows, place->row));
	return true;
}

bool
fetch_place(Relation rel, RowNumber row, RowPlace *place)
{
	for (;;)
	{
		bool found = false;

		place->row = row;
		place->token = 0;
		place->plain = false;
		if (!directory_next(rel, row, &place->entry) || place->entry.first > row)
			return false;
		if (place->entry.kind == ENTRY_RESERVATION)
		{
			/* Only its owner knows which numbers are in use. Others go by the owner's XID. */
			place->origin = place->entry.origin;
			return !TransactionIdIsCurrentTransactionId(place->origin.xid) ||
			       load_has_row(rel, row);
		}
		if (place->entry.kind == ENTRY_DELTA ? place_in_delta(rel, place, &found)
		                                     : place_in_stripe(rel, place, &found))
			return found;
	}
}

Fetcher *
fetcher_create(MemoryContext parent, TupleDesc desc)
{
	MemoryContext context =
		AllocSetContextCreate(parent, "columnar fetcher", ALLOCSET_DEFAULT_SIZES);
	Fetcher *fetcher = MemoryContextAllocZero(context, sizeof(Fetcher));

	fetcher->context = context;
	fetcher->natts = desc->natts;
	return fetcher;
}

void
fetcher_destroy(Fetcher *fetcher)
{
	MemoryContextDelete(fetcher->context);
}

/* Counts a fetch, and tells whether its vector is worth decoding. */
static bool
fetcher_note(Fetcher *fetcher, const Stripe *stripe, uint32 position)
{
	uint32 vector = position / stripe->header.shape.vector_rows;

	if (fetcher->blob_id != stripe->blob.id || fetcher->vector != vector)
	{
		fetcher->clustered = fetcher->fetches >= CLUSTERED_FETCHES;
		fetcher->blob_id = stripe->blob.id;
		fetcher->vector = vector;
		fetcher->fetches = 0;
		fetcher->visit++;
	}
	fetcher->fetches += fetcher->position != position;
	fetcher->position = position;
	return fetcher->clustered || fetcher->fetches >= CLUSTERED_FETCHES;
}

static bool
fetcher_open(Fetcher *fetcher, Relation rel, TupleDesc desc, const RangeEntry *entry, PageIo *io)
{
	if (fetcher->columns == NULL)
	{
		fetcher->stripe_context =
			AllocSetContextCreate(fetcher->context, "stripe", ALLOCSET_DEFAULT_SIZES);
		fetcher->columns =
			MemoryContextAllocZero(fetcher->context, fetcher->natts * sizeof(FetcherColumn));
		for (int i = 0; i < fetcher->natts; i++)
			fetcher->columns[i].type = row_column_type(desc, i);
	}
	if (fetcher->stripe.blob.id != entry->blob_id)
	{
		MemoryContext caller = MemoryContextSwitchTo(fetcher->stripe_context);
		Stripe stripe;

		fetcher->stripe.blob.id = 0;
		MemoryContextReset(fetcher->stripe_context);
		if (stripe_open(&stripe, rel, entry))
			fetcher->stripe = stripe;
		MemoryContextSwitchTo(caller);
	}
	fetcher->stripe.blob.rel = rel;
	fetcher->stripe.blob.io = io;
	return fetcher->stripe.blob.id == entry->blob_id;
}

static bool
fetcher_value(Fetcher *fetcher, int column, Datum *value, bool *isnull)
{
	const SegmentShape *shape = &fetcher->stripe.header.shape;
	FetcherColumn *state = &fetcher->columns[column];
	uint32 start = fetcher->vector * shape->vector_rows;
	int row = (int) (fetcher->position - start);

	if (state->visit != fetcher->visit || state->vector == NULL)
	{
		SegmentReader *reader = stripe_column_open(&state->state, &fetcher->stripe, column,
		                                           &state->type, fetcher->context);
		Selection all;

		selection_fill(&all, (int) Min(shape->vector_rows, shape->rows - start));
		state->vector = NULL;
		state->vector = segment_decode(reader, fetcher->vector, &all);
		state->visit = fetcher->visit;
		if (state->vector == NULL)
			return false;
	}
	*isnull = vector_is_null(state->vector, row);
	*value = *isnull ? 0 : vector_datum(state->vector, row);
	return true;
}

/* Sets a column to NULL, and tells whether its real value is wanted. */
static inline bool
begin_column(const FetchRequest *request, int column)
{
	request->values[column] = 0;
	request->nulls[column] = true;
	return !TupleDescAttr(request->desc, column)->attisdropped &&
	       (request->want_all || bms_is_member(column + 1, request->wanted));
}

static bool
values_from_segments(Stripe *stripe, uint32 position, const FetchRequest *request, bool by_vector)
{
	bool large = stripe->batch_rows < stripe->header.shape.vector_rows;

	for (int i = request->first; i < request->end;)
	{
		int columns[PICK_COLUMNS];
		int count = 0;

		for (; i < request->end && count < PICK_COLUMNS; i++)
		{
			if (!begin_column(request, i))
				continue;
			if (!by_vector || i >= stripe->header.natts ||
			    (large && TupleDescAttr(request->desc, i)->attlen < 0))
				columns[count++] = i;
			else if (!fetcher_value(request->fetcher, i, &request->values[i], &request->nulls[i]))
				return false;
		}
		if (count > 0 && !stripe_pick(stripe, request->desc, columns, count, position,
		                              request->values, request->nulls))
			return false;
	}
	return true;
}

/* Rows with consecutive numbers lie all over a permuted stripe. */
static bool
would_thrash_ring(const Stripe *stripe)
{
	return stripe_is_permuted(stripe) && stripe->blob.header.size / BLCKSZ > PASS_RING_PAGES / 2;
}

static bool
values_from_stripe(Relation rel, const RowPlace *place, const FetchRequest *request)
{
	Stripe *stripe = stripe_cache_get(rel, &place->entry);
	uint32 position;

	if (stripe == NULL)
		return false;
	if (request->in_pass && !would_thrash_ring(stripe))
		stripe->blob.io = page_io_for_passes();
	if (!stripe_cache_position(stripe, row_set_rank(&stripe->rows, place->row), &position))
		return false;

	bool by_vector = request->fetcher != NULL && fetcher_note(request->fetcher, stripe, position);

	if (by_vector &&
	    !fetcher_open(request->fetcher, rel, request->desc, &place->entry, stripe->blob.io))
		return false;
	return values_from_segments(stripe, position, request, by_vector);
}

static void
values_from_row_data(Relation rel, RowCursor *cursor, const FetchRequest *request)
{
	for (int i = 0; i < request->end; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(request->desc, i);
		ColumnType type = {.length = attribute->attlen,
		                   .by_value = attribute->attbyval,
		                   .alignment = attribute->attalign};
		const char *value = row_cursor_step(cursor, rel, i, type.length);

		if (i < request->first || !begin_column(request, i))
			continue;
		if (value != NULL)
		{
			request->values[i] = row_value_read(value, &type);
			request->nulls[i] = false;
		}
		else if (i >= cursor->natts)
			request->values[i] = row_missing_value(request->desc, i, &request->nulls[i]);
	}
}

static bool
values_from_delta(Relation rel, const RowPlace *place, const FetchRequest *request)
{
	const RangeEntry *entry = &place->entry;
	Buffer buffer = delta_lock(rel, entry, BUFFER_LOCK_SHARE);

	if (buffer == InvalidBuffer)
		return false;

	Page page = BufferGetPage(buffer);
	int slot = (int) (place->row - entry->first);
	int flags = ((const DeltaPage *) page_body(page))->slots[slot].flags;

	if (flags & DELTA_OVERFLOW)
	{
		OverflowRow overflow = delta_row_overflow(rel, entry->block, page, slot);

		UnlockReleaseBuffer(buffer);

		Stripe *stripe = stripe_cache_get_overflow(rel, entry, &overflow);

		return stripe != NULL && values_from_segments(stripe, 0, request, false);
	}

	Size size;
	const char *data = delta_row_data(rel, entry->block, page, slot, &size);
	RowCursor cursor;

	data = memcpy(palloc(size), data, size);
	UnlockReleaseBuffer(buffer);
	row_cursor_open(&cursor, rel, entry->block, data, size, flags & DELTA_HAS_NULLS);
	values_from_row_data(rel, &cursor, request);
	return true;
}

static bool
values_from_buffer(Relation rel, const RowPlace *place, const FetchRequest *request)
{
	Row row;

	if (!load_find_row(rel, place->row, &row))
		return false;
	for (int i = request->first; i < request->end; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(request->desc, i);

		if (!begin_column(request, i) || row.nulls[i])
			continue;
		request->values[i] = datumCopy(row.values[i], attribute->attbyval, attribute->attlen);
		request->nulls[i] = false;
	}
	return true;
}

static bool
try_fetch_values(Relation rel, const RowPlace *place, const FetchRequest *request)
{
	switch (place->entry.kind)
	{
		case ENTRY_STRIPE:
			return values_from_stripe(rel, place, request);
		case ENTRY_DELTA:
			return values_from_delta(rel, place, request);
		case ENTRY_RESERVATION:
			return values_from_buffer(rel, place, request);
		default:
			return false;
	}
}

static void
set_all_null(const FetchRequest *request)
{
	for (int i = request->first; i < request->end; i++)
		begin_column(request, i);
}

void
fetch_values(Relation rel, RowPlace *place, const FetchRequest *request)
{
	bool is_current = false;

	/* A row that OFFSET skips need not even be found. */
	if (!request->want_all && bms_is_empty(request->wanted))
	{
		set_all_null(request);
		return;
	}
	while (!try_fetch_values(rel, place, request))
	{
		CHECK_FOR_INTERRUPTS();

		/* A row that is gone was inserted by a transaction that has aborted since. */
		if ((is_current && place->entry.kind == ENTRY_RESERVATION) ||
		    !fetch_place(rel, place->row, place))
		{
			if (!place->provisional)
				page_corrupt(rel, DIRECTORY_ROOT, "a row that is still needed is missing");
			set_all_null(request);
			return;
		}
		is_current = true;
	}
}
