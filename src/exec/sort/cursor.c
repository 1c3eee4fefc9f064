/*
 * In memory a cursor gathers a column when it is asked for. On disk it has a reader of its own.
 */
#include "exec/sort/cursor.h"

#include "vector/lanes.h"
#include "vector/radix.h"

#include "miscadmin.h"
#include "utils/datum.h"

typedef struct CursorChanges
{
	Vector vector;
	int64 lanes[VECTOR_SIZE];
} CursorChanges;

/* Where one of the file's batches starts. */
typedef struct BatchMark
{
	int64 position;
	uint64 offset;
} BatchMark;

static const Vector *
load_changes(SortCursor *cursor)
{
	const uint16 *changes = cursor->sorter->order.changes + cursor->start;

	if (cursor->changes == NULL)
		cursor->changes = MemoryContextAlloc(cursor->sorter->context, sizeof(CursorChanges));
	for (int row = 0; row < cursor->batch.size; row++)
		cursor->changes->lanes[row] = changes[row];
	cursor->changes->vector = (Vector){.integers = cursor->changes->lanes};
	return &cursor->changes->vector;
}

static const Vector *
load_column(Batch *batch, int column)
{
	SortCursor *cursor = batch->owner;
	Sorter *sorter = cursor->sorter;

	if (sorter->file != NULL)
		return cursor->read->columns[column];
	if (column == sorter->ncolumns)
		return load_changes(cursor);
	return store_gather_into(sorter->store, column, sorter->order.ids + cursor->start,
	                         &batch->selection, &cursor->buffers[column]);
}

SortCursor *
sort_cursor_create(Sorter *sorter)
{
	SortCursor *cursor = palloc0(sizeof(SortCursor));

	cursor->sorter = sorter;
	cursor->buffers = palloc0(sorter->ncolumns * sizeof(Gathered *));
	cursor->fetched = palloc0(sorter->ncolumns * sizeof(VectorBuilder *));
	batch_init(&cursor->batch, sorter->ncolumns + 1, load_column, cursor);
	sorter->cursors = lappend(sorter->cursors, cursor);
	return cursor;
}

void
sort_cursor_rewind(SortCursor *cursor)
{
	if (cursor->reader != NULL)
		spill_destroy(cursor->reader);
	cursor->reader = NULL;
	cursor->start = cursor->end = 0;
}

static void
add_mark(Sorter *sorter, int64 position, uint64 offset)
{
	BatchMark *mark = palloc(sizeof(BatchMark));

	*mark = (BatchMark){position, offset};
	sorter->marks = lappend(sorter->marks, mark);
}

/* The last one that is not past the position. */
static const BatchMark *
find_mark(const Sorter *sorter, int64 position)
{
	int low = 0;

	for (int high = list_length(sorter->marks); high - low > 1;)
	{
		int middle = (low + high) / 2;

		if (((BatchMark *) list_nth(sorter->marks, middle))->position <= position)
			low = middle;
		else
			high = middle;
	}
	return list_nth(sorter->marks, low);
}

static void
move_in_file(SortCursor *cursor, int64 position)
{
	Sorter *sorter = cursor->sorter;
	MemoryContext caller = MemoryContextSwitchTo(sorter->context);

	if (cursor->reader == NULL)
		cursor->reader = spill_create_reader(sorter->file);
	if (sorter->marks == NIL)
		add_mark(sorter, 0, 0);

	const BatchMark *mark = find_mark(sorter, position);

	if (cursor->end == 0 || cursor->end != mark->position)
		spill_open_range(cursor->reader, 0, mark->offset, PG_UINT64_MAX);
	for (cursor->end = mark->position; cursor->end <= position;)
	{
		cursor->read = spill_next(cursor->reader);
		cursor->start = cursor->end;
		cursor->end += cursor->read->size;
		if (cursor->end > ((BatchMark *) llast(sorter->marks))->position)
			add_mark(sorter, cursor->end, spill_tell(cursor->reader));
	}
	MemoryContextSwitchTo(caller);
}

void
sort_cursor_move(SortCursor *cursor, int64 position)
{
	int64 rows = (int64) cursor->sorter->rows;

	Assert(position >= 0 && position < rows);
	CHECK_FOR_INTERRUPTS();
	if (cursor->sorter->file != NULL)
		move_in_file(cursor, position);
	else
	{
		cursor->start = position;
		cursor->end =
			position + store_batch_rows(cursor->sorter->store, cursor->sorter->order.ids + position,
		                                NULL, (int) Min(rows - position, VECTOR_SIZE));
	}
	batch_restart(&cursor->batch, (int) (cursor->end - cursor->start));
}

Batch *
sort_cursor_slice(SortCursor *cursor, int64 position, int64 most)
{
	Batch *batch = &cursor->batch;
	int first = sort_cursor_seek(cursor, position);

	batch->selection.count = (int) Min(batch->size - first, most);
	for (int i = 0; i < batch->selection.count; i++)
		batch->selection.rows[i] = first + i;
	memset(batch->columns, 0, batch->ncolumns * sizeof(Vector *));
	return batch;
}

int64
sort_cursor_run_end(SortCursor *cursor, int64 position, int nkeys)
{
	const Sorter *sorter = cursor->sorter;
	int64 rows = (int64) sorter->rows;

	if (nkeys == 0)
		return rows;
	if (sorter->file == NULL)
	{
		while (++position < rows && sorter->order.changes[position] >= nkeys)
			;
		return position;
	}
	while (++position < rows)
	{
		int row = sort_cursor_seek(cursor, position);

		if (cursor->read->columns[sorter->ncolumns]->integers[row] < nkeys)
			break;
	}
	return position;
}

static const Vector *
fetch_from_file(SortCursor *cursor, int column, const int64 *positions, const Selection *rows)
{
	SpillColumn type = cursor->sorter->types[column];
	int64 copied_position = -1;
	Datum copy = 0;
	SortItem items[VECTOR_SIZE];
	SortItem spare[VECTOR_SIZE];

	if (cursor->fetched[column] == NULL)
		cursor->fetched[column] =
			MemoryContextAllocZero(cursor->sorter->context, sizeof(VectorBuilder));

	VectorBuilder *fetched = cursor->fetched[column];

	/* In the order of their positions, so that no batch is read twice. */
	for (int i = 0; i < rows->count; i++)
		items[i] = (SortItem){positions[rows->rows[i]], rows->rows[i]};
	radix_sort(items, spare, rows->count);
	vector_builder_begin(fetched);
	for (int i = 0; i < rows->count; i++)
	{
		int row = (int) items[i].id;
		int from = sort_cursor_seek(cursor, positions[row]);
		const Vector *vector = batch_column(&cursor->batch, column);

		vector_builder_set_from(fetched, row, vector, from);
		if (type.by_value || vector->lanes != LANES_DATUM || vector_is_null(vector, from))
			continue;
		if (positions[row] != copied_position)
			copy = datumCopy(vector->datums[from], false, type.length);
		copied_position = positions[row];
		vector_builder_set_datum(fetched, row, copy);
	}
	return vector_builder_finish(fetched, rows);
}

const Vector *
sort_cursor_fetch(SortCursor *cursor, int column, const int64 *positions, const Selection *rows)
{
	Sorter *sorter = cursor->sorter;
	uint32 ids[VECTOR_SIZE];

	if (sorter->file != NULL)
		return fetch_from_file(cursor, column, positions, rows);
	foreach_row(row, rows)
		ids[row] = sorter->order.ids[positions[row]];
	return store_gather_into(sorter->store, column, ids, rows, &cursor->buffers[column]);
}
