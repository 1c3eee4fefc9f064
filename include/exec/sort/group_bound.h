/*
 * Drops rows on their way to a sorter that cannot be among the first of their group. It looks at
 * the first key after the group's alone, and only if that is a number, a date or a time.
 */
#ifndef COLUMNAR_EXEC_SORT_GROUP_BOUND_H
#define COLUMNAR_EXEC_SORT_GROUP_BOUND_H

#include "exec/sort/sorter.h"

typedef struct GroupBound GroupBound;

/* The first `nkeys` keys make the groups. Allocates in the current context, now and later. */
extern GroupBound *group_bound_create(const Sort *keys, TupleDesc desc, int nkeys);

/* Starts over. */
extern void group_bound_reset(GroupBound *bound, GroupLimit limit);

/* Takes in a batch, and narrows it. Loads only the keys that it reads. */
extern void group_bound_admit(GroupBound *bound, Batch *batch);

#endif
