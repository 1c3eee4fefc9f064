/*
 * Ends a pass, returns its groups, and makes further passes of the partitions that it left.
 */
#include "exec/aggregate/grouper_state.h"

#include "miscadmin.h"
#include "utils/memutils.h"

void
grouper_merge_records(Grouper *grouper, GroupStore *store, void (*make_room)(Grouper *grouper))
{
	MemoryContext caller = MemoryContextSwitchTo(grouper->merge_garbage);
	char *records;
	Size size;

	while ((records = group_store_next_records(store, &size)) != NULL)
		for (const char *end = records + size; records < end;)
		{
			CHECK_FOR_INTERRUPTS();
			make_room(grouper);
			records = group_record_merge(&grouper->format, grouper->table, records, end);
			MemoryContextReset(grouper->merge_garbage);
		}
	MemoryContextSwitchTo(caller);
}

/*
 * A table that was set aside, or never emptied, keeps the groups that this process owns. It takes
 * in the rest of them later.
 */
static void
seal_store(Grouper *grouper, Backlog *overflow)
{
	GroupStore *store = overflow->store;

	grouper_stop_handing_over(grouper);
	overflow->withheld = !overflow->used && grouper->table->count > 0;
	if (overflow->withheld)
		grouper_hide_groups(grouper, store, true);
	grouper_store_groups(grouper);
	group_store_finish_writing(store, overflow->withheld);
	grouper->spec.stats->file_bytes += group_store_file_bytes(store);
	if (overflow->withheld)
		grouper_hide_groups(grouper, store, false);
	else
		grouper_empty_table(grouper, false);
	grouper->next_group = grouper->table->count;

	/* Records are merged by their hashes. */
	group_codes_release(&grouper->table->codes);
}

void
grouper_seal(Grouper *grouper)
{
	Backlog *overflow = grouper->overflow;
	ListCell *cell;

	grouper_count_memory(grouper);
	eagerness_end(&grouper->eagerness);
	if (overflow == NULL)
		return;
	if (overflow->store != NULL)
		seal_store(grouper, overflow);
	foreach(cell, overflow->spills)
		for (int partition = 0; partition < overflow->npartitions; partition++)
			grouper->spec.stats->file_bytes += spill_bytes(lfirst(cell), partition);
	grouper->backlog = overflow;
	grouper->overflow = NULL;
}

/* Groups that are in a store can be merged, so the table always takes more. */
static void
make_room_in_pass(Grouper *grouper)
{
	grouper_make_room(grouper);
}

static bool
merge_partition(Grouper *grouper, GroupStore *store)
{
	if (!group_store_claim_partition(store))
		return false;
	grouper_merge_records(grouper, store, make_room_in_pass);
	return true;
}

static bool
replay_partition(Grouper *grouper, Backlog *backlog)
{
	int partition = backlog->next_partition;
	ListCell *feed;
	ListCell *spill;

	if (partition == backlog->npartitions)
		return false;
	backlog->next_partition++;
	forboth(feed, grouper->spec.feeds, spill, backlog->spills)
	{
		spill_open(lfirst(spill), partition);
		for (Batch *batch; (batch = spill_next(lfirst(spill))) != NULL;)
			grouper_add(grouper, lfirst(feed), batch);
		spill_discard(lfirst(spill), partition);
	}
	return true;
}

static void
complete_withheld(Grouper *grouper, Backlog *backlog)
{
	backlog->withheld = false;
	grouper->next_group = 0;
	grouper->depth = backlog->depth + 1;
	while (group_store_has_reserved(backlog->store))
		merge_partition(grouper, backlog->store);
	grouper_seal(grouper);
}

/* Refills the table from the innermost backlog, with enough partitions for a fair batch. */
static void
run_pass(Grouper *grouper)
{
	Backlog *backlog = grouper->backlog;
	bool more = true;

	grouper_empty_table(grouper, grouper_table_bytes(grouper) < grouper->spec.limit / TABLE_SHARE);
	grouper->depth = backlog->depth + 1;
	while (more && grouper->overflow == NULL && grouper->table->count < VECTOR_SIZE / 2 &&
	       (grouper->table->count == 0 ||
	        grouper_table_bytes(grouper) < grouper->spec.limit / TABLE_SHARE))
		more = backlog->store != NULL ? merge_partition(grouper, backlog->store)
		                              : replay_partition(grouper, backlog);
	if (!more)
		grouper_pop_backlog(grouper);
	grouper_seal(grouper);
}

int
grouper_next(Grouper *grouper, char **groups)
{
	int count;

	CHECK_FOR_INTERRUPTS();
	while ((count = grouper_list_groups(grouper, &grouper->next_group, groups)) == 0 &&
	       grouper->backlog != NULL)
		if (grouper->backlog->withheld)
			complete_withheld(grouper, grouper->backlog);
		else
			run_pass(grouper);
	return count;
}

bool
grouper_rewind(Grouper *grouper)
{
	grouper->will_rewind = true;
	if (grouper->whole)
		grouper->next_group = 0;
	return grouper->whole;
}
