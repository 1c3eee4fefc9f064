/*
 * Aggregates over whole partitions, without a sort. A first scan of the table computes them for
 * each group of partition keys, and the rows of a second scan look their groups up.
 */
#ifndef COLUMNAR_EXEC_WINDOW_TOTALS_H
#define COLUMNAR_EXEC_WINDOW_TOTALS_H

#include "exec/window/function.h"

typedef struct WindowTotals WindowTotals;

/* For a list of WindowFunctions. The batches' columns begin as those of `desc`. */
extern WindowTotals *window_totals_create(List *functions, const Sort *keys, TupleDesc desc);
extern void window_totals_reset(WindowTotals *totals);

/* Takes in a batch of the first scan. Returns whether the groups still fit in memory. */
extern bool window_totals_add(WindowTotals *totals, Batch *batch);
extern void window_totals_finish(WindowTotals *totals);

/* Finds the groups of a batch's rows, and then a function's values for some of those rows. */
extern void window_totals_look_up(WindowTotals *totals, Batch *batch);
extern const Vector *window_totals_values(WindowTotals *totals, int function,
                                          const Selection *rows);

extern Size window_totals_bytes(const WindowTotals *totals);

#endif
