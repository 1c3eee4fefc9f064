/*
 * Sorts the rows that one group has collected, as an aggregate's ORDER BY or DISTINCT asks.
 */
#ifndef COLUMNAR_EXEC_AGGREGATE_GROUP_SORT_H
#define COLUMNAR_EXEC_AGGREGATE_GROUP_SORT_H

#include "exec/aggregate/collect.h"

#include "nodes/plannodes.h"

typedef struct GroupSort GroupSort;

/* Takes the next rows, which unlike a kernel's are listed in sorted order, and last for the call.
 */
typedef void (*SortedVisitor)(void *arg, const AggInput *sorted);

/* The call's sort keys. They name its arguments. */
extern Sort *group_sort_keys(const Aggref *aggref);

/* Allocates in the current context, now and later. */
extern GroupSort *group_sort_create(const Aggref *aggref, const Accumulator *accumulator);

/* Whether there are rows, and so few that group_sort_small() can return them. */
static inline bool
group_sort_is_small(const Collection *collection)
{
	return collection->count > 0 && collection->count <= VECTOR_SIZE &&
	       collection->extents.size == 0;
}

/* With DISTINCT, both leave out repeated rows. They leave garbage in the current context. */
extern AggInput group_sort_small(GroupSort *sort, const Collection *collection);
extern void group_sort_visit(GroupSort *sort, const Collection *collection, SortedVisitor visit,
                             void *arg);

#endif
