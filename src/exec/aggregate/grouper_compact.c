/*
 * Merges a store's records while the input still runs, which keeps its memory in proportion to the
 * groups and not to the rows.
 *
 * If keys come back seldom, a partition is merged in the cache and stored again. If they come back
 * often, a process that works alone keeps one large table. Several would each fill theirs with the
 * same groups. So each sets a table aside for the partitions that it owns, and merges into that
 * what all of their small tables send. That ends for good once the table is full: its groups may
 * fit as records, and would be taken back and stored again after every small table.
 */
#include "exec/aggregate/grouper_state.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/memutils.h"

/* Owners that keep a table take in records at once. If this many wait, some owner does not. */
#define LAGGING_BYTES ((Size) 32 * 1024 * 1024)

static void
swap_tables(Grouper *grouper)
{
	GroupTable *table = grouper->table;
	ExprContext *states = grouper->spec.states;
	ListCell *cell;

	grouper->table = grouper->aside;
	grouper->spec.states = grouper->aside_states;
	grouper->aside = table;
	grouper->aside_states = states;
	foreach(cell, states != NULL ? grouper->spec.accumulators : NIL)
		((Accumulator *) lfirst(cell))->context = grouper->spec.states->ecxt_per_tuple_memory;
}

void
grouper_set_aside(Grouper *grouper)
{
	const GrouperSpec *spec = &grouper->spec;

	Assert(!grouper->holds && !grouper->table->blind);
	if (grouper->aside == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(grouper->context);

		grouper->aside = group_table_create(spec->keys, grouper->format.row_size, spec->limit);
		if (spec->states != NULL)
			grouper->aside_states = CreateWorkExprContext(spec->states->ecxt_estate);
		MemoryContextSwitchTo(caller);
	}
	group_codes_release(&grouper->table->codes);
	swap_tables(grouper);
	grouper->holds = true;
}

void
grouper_bring_back(Grouper *grouper)
{
	Assert(grouper->holds);
	grouper_empty_table(grouper, false);
	swap_tables(grouper);
	grouper->holds = false;
}

static void
store_and_empty(Grouper *grouper, bool reuse)
{
	grouper_store_groups(grouper);
	grouper_empty_table(grouper, reuse);
}

/* A table that is set aside may take all the memory. Any other leaves most to the records. */
static void
make_room_to_merge(Grouper *grouper)
{
	CHECK_FOR_INTERRUPTS();
	MemoryContextReset(grouper->merge_garbage);
	if (grouper->holds ? !grouper_is_full(grouper)
	                   : grouper_table_bytes(grouper) <= grouper->spec.limit / TABLE_SHARE)
		return;
	if (grouper->holds)
		eagerness_owner_is_full(&grouper->eagerness);
	store_and_empty(grouper, false);
}

void
grouper_send_groups(Grouper *grouper)
{
	MemoryContext caller = MemoryContextSwitchTo(grouper->merge_garbage);
	GroupStore *store = grouper->overflow->store;
	const GroupTable small = *grouper->table;
	int npartitions = group_store_partitions(store);
	bool owned[SPILL_MAX_PARTITIONS];

	for (int partition = 0; partition < npartitions; partition++)
		owned[partition] = group_store_owns(store, partition);
	grouper->spec.stats->handed_groups += small.count;

	/* These records need no file: if memory is short, compaction takes them back. */
	group_store_allow_memory(store, grouper->spec.limit);
	swap_tables(grouper);
	for (uint32 first = 0; first < small.count; first += VECTOR_SIZE)
	{
		char *kept[VECTOR_SIZE];
		char *sent[VECTOR_SIZE];
		int nkept = 0;
		int nsent = 0;

		for (uint32 group = first; group < Min(first + VECTOR_SIZE, small.count); group++)
		{
			char *row = group_table_row(&small, group);
			bool own = owned[group_record_partition((const uint64 *) row, 0, npartitions)];

			kept[nkept] = sent[nsent] = row;
			nkept += own;
			nsent += !own;
		}
		make_room_to_merge(grouper);
		group_record_merge_rows(&grouper->format, grouper->table, kept, nkept);
		group_record_store(&grouper->format, sent, nsent, 0, store);
	}
	swap_tables(grouper);
	MemoryContextSwitchTo(caller);
}

/* Merges the records that were taken back. False if those of other partitions would not pay. */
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
			make_room_to_merge(grouper);
			records = group_record_merge(&grouper->format, table, records, end);
		}
	MemoryContextSwitchTo(caller);
	if (grouper->holds)
		return grouper->eagerness.owners_merge;

	bool paid = table->lookups >= table->count + table->count / 4;

	store_and_empty(grouper, true);
	return paid;
}

static void
compact_partitions_of(Grouper *grouper, GroupStore *store, int owner)
{
	int step = group_store_share(store)->nparticipants;

	for (int partition = owner; partition < group_store_partitions(store); partition += step)
		if (group_store_take_back(store, partition) && !compact_partition(grouper, store))
			return;
}

/* If more than `lagging` bytes are left, other owners are behind or have no rows to read at all. */
static void
compact_partitions(Grouper *grouper, GroupStore *store, Size lagging)
{
	const StoreShare *share = group_store_share(store);

	compact_partitions_of(grouper, store, share->participant);
	if (group_store_record_bytes(store) > lagging)
		for (int owner = 0; owner < share->nparticipants; owner++)
			if (owner != share->participant)
				compact_partitions_of(grouper, store, owner);
}

void
grouper_compact_store(Grouper *grouper)
{
	GroupStore *store = grouper->overflow->store;
	Size bytes = group_store_record_bytes(store);
	Size allowance = grouper_store_allowance(grouper);
	bool spills = group_store_file_bytes(store) > 0;

	/* Records in files cannot be taken back, so the first time comes well before there are any. */
	Size first = Min(grouper->spec.limit / group_store_processes(store) / 2, allowance / 4 * 3);

	Assert(grouper->table->count == 0);
	if (grouper->holds && (spills || !grouper->eagerness.owners_merge))
	{
		grouper_bring_back(grouper);
		store_and_empty(grouper, false);
	}
	else if (grouper->holds)
	{
		swap_tables(grouper);
		compact_partitions(grouper, store, Min(first / 2, LAGGING_BYTES));
		swap_tables(grouper);
	}
	else if (!spills && bytes > Max(grouper->compact_at, first))
	{
		compact_partitions(grouper, store, first / 2);
		bytes = group_store_record_bytes(store);
		grouper->compact_at = Max(Min(3 * bytes, allowance / 8 * 7), bytes + bytes / 4);
	}
}
