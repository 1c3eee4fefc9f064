/*
 * Decides when a table of groups is emptied although there is memory for more.
 *
 * While keys seldom come back, a large table only costs cache misses: it is cheaper to empty a
 * small one often. That begins if the first table's older groups get few rows, and ends when a
 * sample of the emptied groups shows that too many have come back. A shared store's memory costs
 * more, so there it begins only for keys that do not even repeat in neighbouring rows.
 */
#ifndef COLUMNAR_EXEC_AGGREGATE_EAGER_H
#define COLUMNAR_EXEC_AGGREGATE_EAGER_H

#include "vector/group_table.h"

#include "lib/hyperloglog.h"

/* Starts zeroed. */
typedef struct Eagerness
{
	MemoryContext context;
	bool shared;
	uint32 max_groups;    /* at which the table is emptied */
	int64 return_balance; /* positive if the first table's older groups get many rows */
	uint64 sampled;
	hyperLogLogState distinct_sampled; /* valid if `sampled` */
} Eagerness;

/* For new input, whose groups would go to a `shared` store. Allocates in `context` later. */
extern void eagerness_restart(Eagerness *eagerness, MemoryContext context, bool shared);

/* Notes the groups of a batch's rows, `created` of which are new in the table. */
extern void eagerness_observe(Eagerness *eagerness, const GroupTable *table, const uint32 *groups,
                              int count, uint32 created);

/* Whether the table must be emptied now, with `*reuse` if its next size is the same. */
extern bool eagerness_empties(Eagerness *eagerness, const GroupTable *table, bool *reuse);

static inline void
eagerness_end(Eagerness *eagerness)
{
	eagerness->max_groups = GROUP_TABLE_MAX_GROUPS;
}

#endif
