/*
 * Reads delta pages as batches. The visible rows are found first; their columns are picked out
 * of the copied pages as they are asked for.
 */
#include "mvcc/reader_state.h"

#include "mvcc/visibility.h"
#include "storage/bitmap.h"
#include "storage/delta.h"

/* A stored row of the pages that were copied. */
typedef struct CopiedRow
{
	Page page;
	const RangeEntry *entry;
	int slot;
} CopiedRow;

typedef struct CopiedRows
{
	int count;
	RowNumber end;
	CopiedRow rows[VECTOR_SIZE];
} CopiedRows;

/* Notes where each row's values start, for the columns up to this one. */
static void
step_to_column(Reader *reader, int column)
{
	DeltaScan *scan = reader->delta;
	int rows = reader->batch.size - scan->has_overflow;

	for (; scan->stepped <= column; scan->stepped++)
	{
		ReaderColumn *state = reader_own_lanes(reader, scan->stepped);
		int stepped = scan->stepped;
		int length = state->type.length;

		for (int row = 0; row < rows; row++)
			state->values[row] =
				PointerGetDatum(row_cursor_step(&scan->cursors[row], reader->rel, stepped, length));
	}
}

static const Vector *
load_column(Batch *batch, int column)
{
	Reader *reader = batch->owner;
	DeltaScan *scan = reader->delta;
	ReaderColumn *state = &reader->columns[column];
	bool dropped = TupleDescAttr(reader->desc, column)->attisdropped;
	MemoryContext caller = MemoryContextSwitchTo(reader->batch_context);
	bool any_null = false;

	step_to_column(reader, column);
	for (int i = 0; i < batch->selection.count; i++)
	{
		int row = batch->selection.rows[i];
		const char *value = DatumGetPointer(state->values[row]);

		state->nulls[row] = dropped || value == NULL;
		if (scan->has_overflow && row == batch->size - 1)
			reader_fetch_value(reader, column, row);
		else if (!state->nulls[row])
			state->values[row] = row_value_read(value, &state->type);
		else if (column >= scan->cursors[row].natts)
			state->values[row] = row_missing_value(reader->desc, column, &state->nulls[row]);
		any_null |= state->nulls[row];
		if (unlikely(scan->has_toasted) && state->type.length == -1 && !state->nulls[row])
			state->vector.toasted |= datum_is_toasted(state->values[row]);
	}
	if (!any_null)
		state->vector.nulls = NULL;
	MemoryContextSwitchTo(caller);
	return &state->vector;
}

/* Adds a page's rows. Returns whether there is room for those of another. */
static bool
add_page(Reader *reader, CopiedRows *found, const RangeEntry *entry, Page page)
{
	const DeltaPage *delta = page_body(page);
	RowNumber end = Min(entry->first + delta->count, reader->end);

	for (RowNumber row = Max(entry->first, found->end); row < end; row++)
	{
		int slot = (int) (row - entry->first);

		found->rows[found->count++] = (CopiedRow){page, entry, slot};

		/* A row that overflows can be huge, so a batch takes only one. */
		if (found->count == VECTOR_SIZE || (delta->slots[slot].flags & DELTA_OVERFLOW))
		{
			found->end = row + 1;
			return false;
		}
	}
	found->end = Min(entry->last + 1, reader->end);
	return true;
}

static void
gather(Reader *reader, CopiedRows *found, const RangeEntry *entries, int count)
{
	found->count = 0;
	found->end = reader->position;
	for (int i = 0; i < count && entries[i].first < reader->end; i++)
	{
		Page page = palloc(BLCKSZ);

		/* The mask has a bit per row number, so it must not span a wide gap. */
		if (entries[i].first - entries[0].first > CONTAINER_VALUES ||
		    !delta_copy(reader->rel, &entries[i], page, &reader->ahead.io) ||
		    !add_page(reader, found, &entries[i], page))
			break;
	}
}

static RowNumber
copied_number(const CopiedRow *copied)
{
	return copied->entry->first + copied->slot;
}

/* Leaves rows of `found` for the next batch if their toasted values would be too much for this. */
static void
select_visible(Reader *reader, CopiedRows *found, const RowSet *rows, const HiddenRows *hidden)
{
	DeltaScan *scan = reader->delta;
	Origin judged = {InvalidTransactionId, 0};
	bool seen = false;
	Size toasted_bytes = 0;
	int size = 0;

	scan->stepped = 0;
	scan->has_overflow = scan->has_toasted = false;
	for (int i = 0; i < found->count; i++)
	{
		const CopiedRow *copied = &found->rows[i];
		const DeltaSlot *slot = &((DeltaPage *) page_body(copied->page))->slots[copied->slot];
		BlockNumber block = copied->entry->block;
		Origin origin = delta_row_origin(slot);
		Size bytes;

		/* A snapshot that sees a row's end has seen its insertion, so no conflict is missed. */
		if (bits_test(hidden->bits, copied_number(copied) - rows->first))
			continue;
		if (origin.xid != judged.xid || origin.cid != judged.cid)
			seen = visibility_sees_insert(reader->rel, reader->snapshot, origin);
		judged = origin;
		if (!seen)
			continue;

		const char *data = delta_row_data(reader->rel, block, copied->page, copied->slot, &bytes);

		Assert(!scan->has_overflow);
		scan->has_overflow = slot->flags & DELTA_OVERFLOW;
		if (!scan->has_overflow)
			row_cursor_open(&scan->cursors[size], reader->rel, block, data, bytes,
			                slot->flags & DELTA_HAS_NULLS);
		if (unlikely(slot->flags & DELTA_TOASTED) && !scan->has_overflow)
		{
			scan->has_toasted = true;
			toasted_bytes +=
				row_cursor_toasted_bytes(scan->cursors[size], reader->rel, reader->desc);
			if (toasted_bytes > BATCH_TOASTED_BYTES)
			{
				found->count = i + 1;
				found->end = copied_number(copied) + 1;
			}
		}
		scan->origins[size] = origin;
		reader->numbers[size++] = copied_number(copied);
	}
	reader->batch.size = size;
	reader->batch.load = load_column;
	reader->batch.load_field = NULL;
	selection_fill(&reader->batch.selection, size);
}

static bool
read_batch(Reader *reader, const RangeEntry *entries, int count)
{
	CopiedRows found;
	HiddenRows hidden;

	read_ahead_enter_delta(&reader->ahead, entries, count);
	gather(reader, &found, entries, count);
	if (found.count == 0)
	{
		reader->position = found.end;
		return false;
	}

	RowNumber first = copied_number(&found.rows[0]);
	RowNumber end = copied_number(&found.rows[found.count - 1]) + 1;
	RowSet rows = row_set_range(first, end - first);

	hidden_begin(&hidden, rows.count);
	hidden_add_marks(&hidden, reader->rel, reader->snapshot, &rows, first, end);
	if (!reader_confirm_epoch(reader))
		return false;

	select_visible(reader, &found, &rows, &hidden);
	reader->position = found.end;
	reader->has_numbers = true;
	reader->settled = !hidden.has_pending;
	reader->stats.delta_rows += reader->batch.size;
	reader->stats.hidden_rows += found.count - reader->batch.size;
	return reader->batch.size > 0;
}

bool
reader_read_delta(Reader *reader, const RangeEntry *entries, int count)
{
	if (reader->delta == NULL)
		reader->delta = MemoryContextAlloc(reader->buffer_context, sizeof(DeltaScan));

	MemoryContext caller = MemoryContextSwitchTo(reader->batch_context);
	bool found = read_batch(reader, entries, count);

	MemoryContextSwitchTo(caller);
	return found && reader_visit(reader, &(ZoneView){.rows = reader->batch.size});
}
