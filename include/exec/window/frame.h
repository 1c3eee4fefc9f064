/*
 * Where each row's partition, peers and frame lie in a sorter's result. All are ranges of positions
 * that only move forward from row to row.
 */
#ifndef COLUMNAR_EXEC_WINDOW_FRAME_H
#define COLUMNAR_EXEC_WINDOW_FRAME_H

#include "exec/sort/cursor.h"

#include "nodes/execnodes.h"
#include "nodes/parsenodes.h"

/* Positions from `start` to before `end`. It is empty unless start < end. */
typedef struct Span
{
	int64 start;
	int64 end;
} Span;

/* The rows for which values are wanted. Row r of the batch is at position base + r. */
typedef struct WindowSlice
{
	Batch *batch;
	const Selection *rows;
	int64 base;
	bool all_read; /* so will every later row be */
} WindowSlice;

/* What a window finds out besides the partitions, as bits. */
typedef enum WindowNeed
{
	NEED_PARTITION = 0,
	NEED_PEERS = 1,
	NEED_FRAME = 2
} WindowNeed;

typedef struct Window
{
	const WindowClause *clause;
	int need;
	struct WindowWalk *walk;

	/* By row of the slice. */
	Span partitions[VECTOR_SIZE];
	Span peers[VECTOR_SIZE];
	int64 peer_groups[VECTOR_SIZE]; /* counted from 1 in each partition */
	Span frames[VECTOR_SIZE];       /* before EXCLUDE */
} Window;

/* `offsets` are the expressions of the frame's two. */
extern Window *window_create(const WindowClause *clause, List *offsets, Sorter *sorter,
                             const Sort *keys, PlanState *parent);

/* Evaluates the offsets. Call at the start of each scan. */
extern void window_start(Window *window);

/* Goes back to position 0. */
extern void window_rewind(Window *window);

/* Fills in the slice's rows. Slices must follow each other without gaps. */
extern void window_place(Window *window, const WindowSlice *slice);

/* Whether that may raise an error for some row. */
extern bool window_can_throw(const Window *window);

/* EXCLUDE leaves of a frame the rows before the excluded ones, the row itself, and those after. */
#define FRAME_MAX_PIECES 3

static inline int
window_piece_count(const Window *window)
{
	return window->clause->frameOptions & FRAMEOPTION_EXCLUSION ? FRAME_MAX_PIECES : 1;
}

/* Sets that many pieces of a row's frame. Those that are not empty move forward as frames do. */
static inline void
window_pieces(const Window *window, const WindowSlice *slice, int row, Span *pieces)
{
	int options = window->clause->frameOptions;
	Span frame = pieces[0] = window->frames[row];

	if (!(options & FRAMEOPTION_EXCLUSION))
		return;

	Span own = {slice->base + row, slice->base + row + 1};
	Span excluded = options & FRAMEOPTION_EXCLUDE_CURRENT_ROW ? own : window->peers[row];

	pieces[0].end = Min(frame.end, excluded.start);
	pieces[1] = options & FRAMEOPTION_EXCLUDE_TIES
	                ? (Span){Max(own.start, frame.start), Min(own.end, frame.end)}
	                : (Span){0};
	pieces[2] = (Span){Max(frame.start, excluded.end), frame.end};
}

#endif
