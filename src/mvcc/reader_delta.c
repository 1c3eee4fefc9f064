/*
 * Reads delta pages as batches. The visible rows are found first; their columns are picked out
 * of the copied pages as they are asked for.
 */
#include "mvcc/reader_state.h"

#include "mvcc/visibility.h"
#include "storage/bitmap.h"
#include "storage/delta.h"

/* A copy of a page, whose rows [first, end) belong to the batch. */
typedef struct CopiedPage
{
	Page page;
	const RangeEntry *entry;
	RowNumber first;
	RowNumber end;
} CopiedPage;

typedef struct CopiedRows
{
	int rows;
	RowNumber end;
	int count;
	CopiedPage pages[VECTOR_SIZE]; /* none is without rows */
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
	RowNumber first = Max(entry->first, found->end);
	RowNumber end = Min(entry->first + delta->count, reader->end);
	bool full = end >= first + (VECTOR_SIZE - found->rows);
	uint16 flags = 0;

	if (full)
		end = first + (VECTOR_SIZE - found->rows);
	for (RowNumber row = first; row < end; row++)
		flags |= delta->slots[row - entry->first].flags;

	/* A row that overflows can be huge, so a batch takes only one. */
	if (flags & DELTA_OVERFLOW)
	{
		for (end = first + 1; !(delta->slots[end - 1 - entry->first].flags & DELTA_OVERFLOW);)
			end++;
		full = true;
	}
	if (first < end)
	{
		found->pages[found->count++] = (CopiedPage){page, entry, first, end};
		found->rows += (int) (end - first);
	}
	found->end = full ? end : Min(entry->last + 1, reader->end);
	return !full;
}

static void
gather(Reader *reader, CopiedRows *found, const RangeEntry *entries, int count)
{
	found->rows = found->count = 0;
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

/* What is carried from row to row while a batch is filled. */
typedef struct Filling
{
	Origin judged;
	bool seen;
	Size toasted_bytes;
} Filling;

static inline void
add_if_visible(Reader *reader, Filling *filling, const CopiedPage *copied, RowNumber row)
{
	DeltaScan *scan = reader->delta;
	int number = (int) (row - copied->entry->first);
	const DeltaSlot *slot = &((DeltaPage *) page_body(copied->page))->slots[number];
	BlockNumber block = copied->entry->block;
	Origin origin = delta_row_origin(slot);
	int size = reader->batch.size;
	Size bytes;

	if (origin.xid != filling->judged.xid || origin.cid != filling->judged.cid)
		filling->seen = visibility_sees_insert(reader->rel, reader->snapshot, origin);
	filling->judged = origin;
	if (!filling->seen)
		return;

	const char *data = delta_row_data(reader->rel, block, copied->page, number, &bytes);

	Assert(!scan->has_overflow);
	scan->has_overflow = slot->flags & DELTA_OVERFLOW;
	if (!scan->has_overflow)
		row_cursor_open(&scan->cursors[size], reader->rel, block, data, bytes,
		                slot->flags & DELTA_HAS_NULLS);
	if (unlikely(slot->flags & DELTA_TOASTED) && !scan->has_overflow)
	{
		scan->has_toasted = true;
		filling->toasted_bytes +=
			row_cursor_toasted_bytes(scan->cursors[size], reader->rel, reader->desc);
	}
	scan->origins[size] = origin;
	reader->numbers[reader->batch.size++] = row;
}

/*
 * Leaves rows of `found` for the next batch if their toasted values would be too much for this.
 * A snapshot that sees a row's end has seen its insertion, so skipping those misses no conflict.
 */
static void
add_visible(Reader *reader, CopiedRows *found, const uint64 *hidden)
{
	Filling filling = {.judged.xid = InvalidTransactionId};
	RowNumber base = found->pages[0].first;
	int rows = 0;

	for (const CopiedPage *copied = found->pages; copied < found->pages + found->count; copied++)
	{
		Size end = copied->end - base;

		for (Size i = copied->first - base; i < end; i++)
		{
			if (bits_test(hidden, i) && (i = bits_find(hidden, i, end, false)) == end)
				break;
			add_if_visible(reader, &filling, copied, base + i);
			if (filling.toasted_bytes > BATCH_TOASTED_BYTES)
			{
				found->end = base + i + 1;
				found->rows = rows + (int) (found->end - copied->first);
				return;
			}
		}
		rows += (int) (copied->end - copied->first);
	}
}

static void
select_visible(Reader *reader, CopiedRows *found, const HiddenRows *hidden)
{
	DeltaScan *scan = reader->delta;

	scan->stepped = 0;
	scan->has_overflow = scan->has_toasted = false;
	reader->batch.size = 0;
	add_visible(reader, found, hidden->bits);
	reader->batch.load = load_column;
	reader->batch.load_field = NULL;
	reader->batch.sift = NULL;
	selection_fill(&reader->batch.selection, reader->batch.size);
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

	RowNumber first = found.pages[0].first;
	RowNumber end = found.pages[found.count - 1].end;
	RowSet rows = row_set_range(first, end - first);

	hidden_begin(&hidden, rows.count);
	hidden_add_marks(&hidden, reader->rel, reader->snapshot, &rows, first, end);
	if (!reader_confirm_epoch(reader))
		return false;

	select_visible(reader, &found, &hidden);
	reader->position = found.end;
	reader->has_numbers = true;
	reader->settled = !hidden.has_pending;
	reader->stats.delta_rows += reader->batch.size;
	reader->stats.hidden_rows += found.rows - reader->batch.size;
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
