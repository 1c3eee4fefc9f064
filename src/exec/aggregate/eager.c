/*
 * Watches how often keys come back, first in the table and then in a sample of their hashes.
 */
#include "exec/aggregate/eager.h"

#define FIRST_GROUPS (1 << 17)
#define LATER_GROUPS (1 << 14)
#define ROWS_PER_RETURN 20
#define SAMPLE_MASK 15
#define MAX_REPEATS 1.15
#define ESTIMATE_BITS 12

void
eagerness_restart(Eagerness *eagerness, MemoryContext context, bool shared)
{
	if (eagerness->sampled > 0)
		freeHyperLogLog(&eagerness->distinct_sampled);
	*eagerness = (Eagerness){.context = context, .shared = shared, .max_groups = FIRST_GROUPS};
}

/* Weighs the rows that speak for a large table, shortly before the first one is emptied. */
void
eagerness_observe(Eagerness *eagerness, const GroupTable *table, const uint32 *groups, int count,
                  uint32 created)
{
	int64 returns = 0;

	if (eagerness->max_groups != FIRST_GROUPS || table->count < FIRST_GROUPS - LATER_GROUPS)
		return;
	if (eagerness->shared)
		returns = count - (int64) created;
	else
		for (int i = 0; i < count; i++)
			returns += groups[i] < table->count - LATER_GROUPS;
	eagerness->return_balance += returns * ROWS_PER_RETURN - (count - returns);
}

/* Whether the groups that were emptied so far, and the table's, are nearly all different. */
static bool
groups_seldom_repeat(Eagerness *eagerness, const GroupTable *table)
{
	for (uint32 group = 0; group < table->count; group++)
	{
		uint32 hash = group_keys_hash((const uint64 *) group_table_row(table, group));

		if ((hash & SAMPLE_MASK) != 0)
			continue;
		if (eagerness->sampled++ == 0)
		{
			MemoryContext caller = MemoryContextSwitchTo(eagerness->context);

			initHyperLogLog(&eagerness->distinct_sampled, ESTIMATE_BITS);
			MemoryContextSwitchTo(caller);
		}
		addHyperLogLog(&eagerness->distinct_sampled, hash);
	}
	return eagerness->sampled > 0 &&
	       (double) eagerness->sampled <
	           MAX_REPEATS * estimateHyperLogLog(&eagerness->distinct_sampled);
}

bool
eagerness_empties(Eagerness *eagerness, const GroupTable *table, bool *reuse)
{
	*reuse = eagerness->max_groups == LATER_GROUPS;
	if (table->count < eagerness->max_groups)
		return false;
	if (eagerness->max_groups == GROUP_TABLE_MAX_GROUPS)
		return true;
	if (eagerness->return_balance > 0 || !groups_seldom_repeat(eagerness, table))
	{
		eagerness_end(eagerness);
		return false;
	}
	eagerness->max_groups = LATER_GROUPS;
	return true;
}
