/*
 * Finds partitions and peers from the sorter's note of the first key in which each row differs from
 * the one before, so that no values are compared.
 */
#include "exec/window/frame.h"

#include "exec/window/range.h"
#include "vector/lanes.h"

#include "executor/executor.h"

/* No result has as many rows, and adding it to a position cannot overflow. */
#define MAX_COUNT (INT64CONST(1) << 60)

/* One of the runs of rows that agree in the first keys. */
typedef struct Run
{
	SortCursor *cursor;
	int nkeys;
	Span span;
	int64 number;
} Run;

typedef struct Edge
{
	bool is_end;
	bool unbounded;
	bool precedes;
	ExprState *offset; /* NULL for CURRENT ROW and UNBOUNDED */
	int64 count;       /* of rows or groups, negative if it precedes */
	Run peers;         /* for GROUPS */
	RangeEdge *range;  /* for RANGE */
	int64 position;
} Edge;

typedef struct WindowWalk
{
	PlanState *parent;
	ExprContext *offsets; /* holds their values */
	Run partition;
	Run peers;
	int64 peers_before; /* the groups of earlier partitions */
	Edge start;
	Edge end;
} WindowWalk;

static inline void
run_step(Run *run)
{
	run->span = (Span){run->span.end, sort_cursor_run_end(run->cursor, run->span.end, run->nkeys)};
	run->number++;
}

static void
run_rewind(Run *run)
{
	run->span = (Span){-1, 0};
	run->number = 0;
}

static void
init_edge(Window *window, Edge *edge, Expr *offset, Sorter *sorter, const Sort *keys)
{
	const WindowWalk *walk = window->walk;
	int options = window->clause->frameOptions;

	if (offset == NULL)
		return;
	edge->offset = ExecInitExpr(offset, walk->parent);
	if (options & FRAMEOPTION_GROUPS)
		edge->peers = (Run){.cursor = sort_cursor_create(sorter), .nkeys = walk->peers.nkeys};
	else if (options & FRAMEOPTION_RANGE)
		edge->range = range_edge_create(window->clause, edge->is_end, sorter,
		                                keys->sortColIdx[walk->partition.nkeys] - 1);
}

Window *
window_create(const WindowClause *clause, List *offsets, Sorter *sorter, const Sort *keys,
              PlanState *parent)
{
	Window *window = palloc(sizeof(Window));
	WindowWalk *walk = palloc0(sizeof(WindowWalk));
	int options = clause->frameOptions;
	int npartition = list_length(clause->partitionClause);

	window->clause = clause;
	window->need = NEED_PARTITION;
	window->walk = walk;
	walk->parent = parent;
	walk->offsets = CreateExprContext(parent->state);
	walk->partition = (Run){.cursor = sort_cursor_create(sorter), .nkeys = npartition};
	walk->peers = (Run){.cursor = sort_cursor_create(sorter),
	                    .nkeys = npartition + list_length(clause->orderClause)};
	walk->start = (Edge){.unbounded = options & FRAMEOPTION_START_UNBOUNDED_PRECEDING,
	                     .precedes = options & FRAMEOPTION_START_OFFSET_PRECEDING};
	walk->end = (Edge){.is_end = true,
	                   .unbounded = options & FRAMEOPTION_END_UNBOUNDED_FOLLOWING,
	                   .precedes = options & FRAMEOPTION_END_OFFSET_PRECEDING};
	init_edge(window, &walk->start, linitial(offsets), sorter, keys);
	init_edge(window, &walk->end, lsecond(offsets), sorter, keys);
	return window;
}

static void
evaluate_offset(WindowWalk *walk, Edge *edge)
{
	const char *which = edge->is_end ? "ending" : "starting";
	bool isnull;

	if (edge->offset == NULL)
		return;

	Datum value = ExecEvalExprSwitchContext(edge->offset, walk->offsets, &isnull);

	if (isnull)
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
		        errmsg("frame %s offset must not be null", which));
	if (edge->range != NULL)
	{
		range_edge_set_offset(edge->range, value);
		return;
	}
	if (DatumGetInt64(value) < 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PRECEDING_OR_FOLLOWING_SIZE),
		        errmsg("frame %s offset must not be negative", which));
	edge->count = Min(DatumGetInt64(value), MAX_COUNT) * (edge->precedes ? -1 : 1);
}

void
window_start(Window *window)
{
	ResetExprContext(window->walk->offsets);
	evaluate_offset(window->walk, &window->walk->start);
	evaluate_offset(window->walk, &window->walk->end);
}

void
window_rewind(Window *window)
{
	WindowWalk *walk = window->walk;

	run_rewind(&walk->partition);
	run_rewind(&walk->peers);
	run_rewind(&walk->start.peers);
	run_rewind(&walk->end.peers);
	walk->start.position = walk->end.position = 0;
}

bool
window_can_throw(const Window *window)
{
	return window->walk->start.range != NULL || window->walk->end.range != NULL;
}

/* Where the group of peers with this number starts, or the nearest end of the partition. */
static int64
find_group(Run *run, int64 number, Span partition)
{
	while (run->number < number || run->span.start < partition.start)
	{
		if (run->span.end >= partition.end)
			return partition.end;
		run_step(run);
	}
	return run->span.start;
}

/* For frames that are the same for all peers. */
static inline int64
find_peers_edge(const Window *window, Edge *edge, const WindowSlice *slice, int row)
{
	const WindowWalk *walk = window->walk;
	Span partition = window->partitions[row];

	if (edge->unbounded)
		return edge->is_end ? partition.end : partition.start;
	if (edge->offset == NULL)
		return edge->is_end ? walk->peers.span.end : walk->peers.span.start;
	if (edge->range == NULL)
		return find_group(&edge->peers, walk->peers.number + edge->count + edge->is_end, partition);
	return range_edge_find(edge->range, slice, row,
	                       (Span){Max(edge->position, partition.start), partition.end});
}

static void
place_peers(Window *window, const WindowSlice *slice, bool with_frames)
{
	WindowWalk *walk = window->walk;

	foreach_row(row, slice->rows)
	{
		if (slice->base + row == walk->peers.span.end)
		{
			if (walk->peers.span.end == window->partitions[row].start)
				walk->peers_before = walk->peers.number;
			run_step(&walk->peers);
			if (with_frames)
			{
				walk->start.position = find_peers_edge(window, &walk->start, slice, row);
				walk->end.position = find_peers_edge(window, &walk->end, slice, row);
			}
		}
		window->peers[row] = walk->peers.span;
		window->peer_groups[row] = walk->peers.number - walk->peers_before;
		window->frames[row] = (Span){walk->start.position, walk->end.position};
	}
}

static void
place_row_frames(Window *window, const WindowSlice *slice)
{
	const WindowWalk *walk = window->walk;
	int64 before = slice->base + (walk->start.unbounded ? -MAX_COUNT : walk->start.count);
	int64 after = slice->base + (walk->end.unbounded ? MAX_COUNT : walk->end.count + 1);

	foreach_row(row, slice->rows)
	{
		Span partition = window->partitions[row];

		window->frames[row] =
			(Span){Max(before + row, partition.start), Min(after + row, partition.end)};
	}
}

void
window_place(Window *window, const WindowSlice *slice)
{
	Run *partition = &window->walk->partition;
	int options = window->clause->frameOptions;
	bool by_rows = (options & FRAMEOPTION_ROWS) != 0;
	bool frames_need_peers =
		!by_rows || (options & (FRAMEOPTION_EXCLUDE_GROUP | FRAMEOPTION_EXCLUDE_TIES));

	foreach_row(row, slice->rows)
	{
		if (slice->base + row == partition->span.end)
			run_step(partition);
		window->partitions[row] = partition->span;
	}
	if ((window->need & NEED_PEERS) || ((window->need & NEED_FRAME) && frames_need_peers))
		place_peers(window, slice, (window->need & NEED_FRAME) && !by_rows);
	if ((window->need & NEED_FRAME) && by_rows)
		place_row_frames(window, slice);
}
