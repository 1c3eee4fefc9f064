/*
 * Reads a sorter's result by position, whether that is in memory or in a file. After the sorter's
 * columns a batch has one more: each row's change, as in RowOrder.
 */
#ifndef COLUMNAR_EXEC_SORT_CURSOR_H
#define COLUMNAR_EXEC_SORT_CURSOR_H

#include "exec/sort/sorter.h"
#include "vector/builder.h"

typedef struct SortCursor
{
	Sorter *sorter;
	Batch batch;
	int64 start; /* the positions of its rows */
	int64 end;

	Spill *reader;
	Batch *read; /* the reader's batch */
	Gathered **buffers;
	VectorBuilder **fetched;
	struct CursorChanges *changes;
} SortCursor;

/* The sorter starts it over whenever it is reset. */
extern SortCursor *sort_cursor_create(Sorter *sorter);
extern void sort_cursor_rewind(SortCursor *cursor);

/* For sort_cursor_seek(). */
extern void sort_cursor_move(SortCursor *cursor, int64 position);

/* Moves to a batch that has the position, with all rows selected. Returns its row there. */
static inline int
sort_cursor_seek(SortCursor *cursor, int64 position)
{
	if (unlikely(position >= cursor->end || position < cursor->start))
		sort_cursor_move(cursor, position);
	return (int) (position - cursor->start);
}

/* A batch in which at least one and at most `most` rows are selected, from `position` on. */
extern Batch *sort_cursor_slice(SortCursor *cursor, int64 position, int64 most);

/* The position after the rows that agree with the one at `position` in the first keys. */
extern int64 sort_cursor_run_end(SortCursor *cursor, int64 position, int nkeys);

/*
 * A vector with a column's value at positions[row] for each of `rows`. Copies values to the current
 * context if the result is in a file.
 */
extern const Vector *sort_cursor_fetch(SortCursor *cursor, int column, const int64 *positions,
                                       const Selection *rows);

#endif
