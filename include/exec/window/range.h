/*
 * One end of a RANGE frame that lies at an offset from the current row's key.
 */
#ifndef COLUMNAR_EXEC_WINDOW_RANGE_H
#define COLUMNAR_EXEC_WINDOW_RANGE_H

#include "exec/window/frame.h"

typedef struct RangeEdge RangeEdge;

/* `column` of the sorter is the key. */
extern RangeEdge *range_edge_create(const WindowClause *clause, bool is_end, Sorter *sorter,
                                    int column);

/* The value must last as long as the scan. */
extern void range_edge_set_offset(RangeEdge *edge, Datum offset);

/*
 * The edge for a row of the slice: the first position in `search` that is in the frame, or for the
 * end, past it. Leaves garbage in the current context.
 */
extern int64 range_edge_find(RangeEdge *edge, const WindowSlice *slice, int row, Span search);

#endif
