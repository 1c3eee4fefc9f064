/*
 * The sort keys of the first N rows seen so far, and the filter that they make: no row that sorts
 * after all of them can be among the first N.
 */
#ifndef COLUMNAR_EXEC_SORT_BOUND_H
#define COLUMNAR_EXEC_SORT_BOUND_H

#include "exec/node/node.h"

#include "nodes/plannodes.h"

typedef struct SortBound SortBound;

/* The keys of `sort` name columns of `desc`. Allocates in the current context, now and later. */
extern SortBound *sort_bound_create(const Sort *sort, TupleDesc desc, bool newest_first);

/* Starts over. A limit of 0 lets every row pass. Past `memory` bytes it tightens no more. */
extern void sort_bound_reset(SortBound *bound, int64 limit, Size memory);

/* A filter on the first key. */
extern ColumnFilter *sort_bound_filter(SortBound *bound);

/* Takes in a batch, and narrows it to the rows that may be among the first N. */
extern void sort_bound_admit(SortBound *bound, Batch *batch);

#endif
