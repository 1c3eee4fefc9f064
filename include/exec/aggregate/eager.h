/*
 * Decides when a table of groups is emptied although there is memory for more.
 *
 * A table that has outgrown the cache pays only if its keys come back often. Otherwise it is
 * cheaper to empty a small one into partitions again and again, and to merge each of those in the
 * cache.
 *
 * The first table doubles while its later groups get rows. After that the table is small, unless a
 * sample shows that the groups which left it were mostly the same ones. A small table that finds
 * few of the keys that it looks up stops looking.
 *
 * Where processes share the input, no table grows past a fixed size, since they would all build the
 * same groups. If keys come back, the tables stay small and the owners merge as the groups arrive.
 */
#ifndef COLUMNAR_EXEC_AGGREGATE_EAGER_H
#define COLUMNAR_EXEC_AGGREGATE_EAGER_H

#include "vector/group_table.h"

#include "lib/hyperloglog.h"

/* Starts zeroed. */
typedef struct Eagerness
{
	MemoryContext context;
	uint32 max_groups;     /* at which the table is emptied */
	double return_balance; /* positive if the first table's later groups get many rows */
	int blind_tables;      /* how many more will not look keys up */
	bool owners_merge;
	bool owner_was_full;     /* then its groups will not fit again either */
	uint64 emptied;          /* groups */
	hyperLogLogState sample; /* valid if `emptied` */

	/* An estimate is slow, so this one was made when only `estimated` groups had been emptied. */
	double distinct;
	uint64 estimated;
} Eagerness;

/* For new input, which this many processes share. Allocates in `context` later. */
extern void eagerness_restart(Eagerness *eagerness, MemoryContext context, int processes);

/* Notes the groups of a batch's rows, `created` of which are new in the table. */
extern void eagerness_observe(Eagerness *eagerness, const GroupTable *table, const uint32 *groups,
                              int count, uint32 created);

/* Whether the table must be emptied now. It is `shared` if other processes take part. */
extern bool eagerness_empties(Eagerness *eagerness, const GroupTable *table, bool shared);

/* Plans the table that follows one about to be emptied, into files if `spills`. */
extern void eagerness_plan_next(Eagerness *eagerness, const GroupTable *table, Size room,
                                bool spills, bool shared);

/* The table into which this process merges its own partitions has no room for them all. */
static inline void
eagerness_owner_is_full(Eagerness *eagerness)
{
	eagerness->owners_merge = false;
	eagerness->owner_was_full = true;
}

static inline void
eagerness_end(Eagerness *eagerness)
{
	eagerness->max_groups = GROUP_TABLE_MAX_GROUPS;
	eagerness->blind_tables = 0;
	eagerness->owners_merge = false;
}

#endif
