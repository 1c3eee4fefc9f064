/*
 * Keeps a store's memory in proportion to the groups and not to the rows: whenever it has grown
 * enough, its partitions are merged and stored again.
 */
#include "exec/aggregate/grouper_state.h"

#include "miscadmin.h"
#include "utils/memutils.h"

/* Merges the records that were taken back, and stores the groups again. False if few merged. */
static bool
compact_partition(Grouper *grouper, GroupStore *store)
{
	MemoryContext caller = MemoryContextSwitchTo(grouper->merge_garbage);
	GroupTable *table = grouper->table;
	char *records;
	Size size;

	while ((records = group_store_next_records(store, &size)) != NULL)
		for (const char *end = records + size; records < end;)
		{
			CHECK_FOR_INTERRUPTS();
			if (grouper_table_bytes(grouper) > grouper->spec.limit / TABLE_SHARE)
			{
				grouper_store_groups(grouper);
				grouper_empty_table(grouper, false);
			}
			records = group_record_merge(&grouper->format, table, records, end);
			MemoryContextReset(grouper->merge_garbage);
		}
	MemoryContextSwitchTo(caller);

	bool paid = table->lookups >= table->count + table->count / 4;

	grouper_store_groups(grouper);
	grouper_empty_table(grouper, true);
	return paid;
}

static void
merge_partitions_of(Grouper *grouper, GroupStore *store, int owner, PartitionMerger merge)
{
	int step = group_store_share(store)->nparticipants;

	for (int partition = owner; partition < group_store_partitions(store); partition += step)
		if (group_store_take_back(store, partition) && !merge(grouper, store))
			return;
}

void
grouper_take_back(Grouper *grouper, GroupStore *store, Size lagging, PartitionMerger merge)
{
	const StoreShare *share = group_store_share(store);

	merge_partitions_of(grouper, store, share->participant, merge);
	if (group_store_record_bytes(store) >= lagging)
		for (int owner = 0; owner < share->nparticipants; owner++)
			if (owner != share->participant)
				merge_partitions_of(grouper, store, owner, merge);
}

void
grouper_compact_store(Grouper *grouper)
{
	GroupStore *store = grouper->overflow->store;
	Size bytes = group_store_record_bytes(store);
	Size allowance = grouper_store_allowance(grouper);

	/* Records in files cannot be taken back, so the first time comes well before there are any. */
	Size first = Min(grouper->spec.limit / group_store_processes(store) / 2, allowance / 4 * 3);

	Assert(grouper->table->count == 0);
	if (group_store_file_bytes(store) > 0 || bytes <= Max(grouper->compact_at, first))
		return;
	grouper_take_back(grouper, store, first / 2, compact_partition);
	bytes = group_store_record_bytes(store);
	grouper->compact_at = Max(Min(3 * bytes, allowance / 8 * 7), bytes + bytes / 4);
}
