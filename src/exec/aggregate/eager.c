/*
 * Watches how often keys come back, first in the table and then in a sample of their hashes.
 */
#include "exec/aggregate/eager.h"

#include "miscadmin.h"

#define SMALL_GROUPS (1 << 13)

/* The first table of a process, and those of all processes together. */
#define MIN_FIRST_GROUPS (1 << 15)
#define MAX_FIRST_GROUPS (1 << 17)
#define ALL_FIRST_GROUPS (1 << 18)

/* Any table of a process that does not work alone. */
#define MAX_SHARED_GROUPS MAX_FIRST_GROUPS

/*
 * The wider a group, the more it costs to send it to a partition. A table doubles if its later half
 * saves this many bytes of that for each group that it creates.
 */
#define BYTES_PER_CREATION 4

/* A large table follows small ones once each group has needlessly left with this many bytes. */
#define WASTED_BYTES 24
#define WASTED_BYTES_IN_FILES 4

#define SLOT_BYTES (3 * sizeof(uint64))

/* The groups that have left, and the large table's own at the end, need memory too. */
#define LARGE_TABLE_SHARE 3

#define LOOKUPS_PER_FIND 4
#define BLIND_TABLES 15

#define SAMPLE_STEP 64
#define ESTIMATE_BITS 10
#define ESTIMATE_GROWTH 1.1

void
eagerness_restart(Eagerness *eagerness, MemoryContext context, int processes)
{
	uint32 first = Min(Max(ALL_FIRST_GROUPS / processes, MIN_FIRST_GROUPS), MAX_FIRST_GROUPS);

	if (eagerness->emptied > 0)
		freeHyperLogLog(&eagerness->sample);
	*eagerness = (Eagerness){.context = context, .max_groups = first};
}

/* A small table would serve the newest groups as well, and the hot ones, which come first. */
void
eagerness_observe(Eagerness *eagerness, const GroupTable *table, const uint32 *groups, int count,
                  uint32 created)
{
	uint32 first = table->count / 2;
	uint32 span = first - SMALL_GROUPS;
	int returns = 0;

	if (eagerness->emptied > 0 || table->count < eagerness->max_groups - SMALL_GROUPS)
		return;
	for (int i = 1; i < count; i++)
		returns += (groups[i] - first < span) & (groups[i] != groups[i - 1]);
	eagerness->return_balance +=
		returns * group_table_group_bytes(table) - created * BYTES_PER_CREATION;
}

bool
eagerness_empties(Eagerness *eagerness, const GroupTable *table, bool shared)
{
	uint32 most = shared ? MAX_SHARED_GROUPS : GROUP_TABLE_MAX_GROUPS / 2;

	if (table->count < (shared ? Min(eagerness->max_groups, most) : eagerness->max_groups))
		return false;
	if (eagerness->return_balance <= 0 || eagerness->max_groups >= most)
		return true;
	eagerness->max_groups = Min(2 * eagerness->max_groups, most);
	eagerness->return_balance = 0;
	return false;
}

/* Adds the table's groups to those emptied, and estimates how many of them all are different. */
static void
count_distinct(Eagerness *eagerness, const GroupTable *table)
{
	if (eagerness->emptied == 0)
	{
		MemoryContext caller = MemoryContextSwitchTo(eagerness->context);

		initHyperLogLog(&eagerness->sample, ESTIMATE_BITS);
		MemoryContextSwitchTo(caller);
	}
	for (uint32 group = 0; group < table->count; group++)
	{
		uint32 hash = group_keys_hash((const uint64 *) group_table_row(table, group));

		if (hash % SAMPLE_STEP != 0)
			continue;
		CHECK_FOR_INTERRUPTS();
		addHyperLogLog(&eagerness->sample, hash);
	}
	eagerness->emptied += table->count;
	if ((double) eagerness->emptied < ESTIMATE_GROWTH * (double) eagerness->estimated)
		return;
	eagerness->distinct = Max(estimateHyperLogLog(&eagerness->sample), 1) * SAMPLE_STEP;
	eagerness->estimated = eagerness->emptied;
}

void
eagerness_plan_next(Eagerness *eagerness, const GroupTable *table, Size room, bool spills,
                    bool shared)
{
	if (eagerness->max_groups == GROUP_TABLE_MAX_GROUPS)
		return;
	count_distinct(eagerness, table);

	double distinct = eagerness->distinct;
	double bytes = group_table_group_bytes(table);
	double wasted = ((double) eagerness->estimated / distinct - 1) * bytes;
	bool fits = distinct * (bytes + SLOT_BYTES) < (double) room / LARGE_TABLE_SHARE;
	bool large = spills ? wasted > WASTED_BYTES_IN_FILES : wasted > WASTED_BYTES && fits;

	/* The first table would have doubled, or did so before the other processes came. */
	bool outgrown = eagerness->return_balance > 0 || eagerness->max_groups > MAX_SHARED_GROUPS;

	eagerness->owners_merge = shared && !spills && !eagerness->owner_was_full &&
	                          (eagerness->owners_merge || large || outgrown);
	eagerness->return_balance = 0;
	eagerness->max_groups = SMALL_GROUPS;
	if (large && !eagerness->owners_merge)
	{
		eagerness->max_groups += (uint32) Min(2 * distinct, GROUP_TABLE_MAX_GROUPS / 2.0);
		eagerness->blind_tables = 0;
	}
	else if (eagerness->blind_tables > 0)
		eagerness->blind_tables--;
	else if (table->count >= SMALL_GROUPS && table->count < 2 * SMALL_GROUPS &&
	         (table->lookups - table->count) * LOOKUPS_PER_FIND < table->lookups)
		eagerness->blind_tables = BLIND_TABLES;
}
