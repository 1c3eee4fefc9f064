/*
 * Keeps a store's memory in proportion to the groups and not to the rows: whenever it has grown
 * enough, its partitions are merged and stored again.
 */
#include "exec/aggregate/grouper_state.h"

static void
keep_table_small(Grouper *grouper)
{
	if (grouper_table_bytes(grouper) <= grouper->spec.limit / TABLE_SHARE)
		return;
	grouper_store_groups(grouper);
	grouper_empty_table(grouper, false);
}

/* Merges the records that were taken back, and stores the groups again. False if few merged. */
static bool
compact_partition(Grouper *grouper, GroupStore *store)
{
	const GroupTable *table = grouper->table;

	grouper_merge_records(grouper, store, keep_table_small);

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
