/*
 * If keys come back often, a process that works alone keeps one large table. Several would each
 * fill theirs with the same groups. So each sets a table aside for the partitions that it owns, and
 * merges into that what all of their small tables hand over.
 *
 * Those groups travel through a store of their own, the mail, because they have not been passed on
 * yet: the large table is, and has far fewer. A process that stops takes in all the mail there is,
 * so none is left in the end.
 */
#include "exec/aggregate/grouper_state.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/memutils.h"

/* Owners take in mail at once. If this much waits, or this share of free memory, one does not. */
#define LAGGING_BYTES ((Size) 32 * 1024 * 1024)
#define LAGGING_SHARE 4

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
	MemoryContext caller = MemoryContextSwitchTo(grouper->context);
	const GrouperSpec *spec = &grouper->spec;
	StoreShare share = *group_store_share(grouper->overflow->store);

	Assert(grouper->mail == NULL && !grouper->table->blind);
	if (grouper->aside == NULL)
	{
		grouper->aside = group_table_create(spec->keys, grouper->format.row_size, spec->limit);
		if (spec->states != NULL)
			grouper->aside_states = CreateWorkExprContext(spec->states->ecxt_estate);
	}
	share.store = share.mail;
	grouper->mail = group_store_attach(&share, spec->limit);
	MemoryContextSwitchTo(caller);

	/* It needs no file: if memory is short, the sender takes it back. */
	group_store_allow_memory(grouper->mail, SIZE_MAX);
	group_codes_release(&grouper->table->codes);
	swap_tables(grouper);
}

void
grouper_bring_back(Grouper *grouper)
{
	grouper_empty_table(grouper, false);
	swap_tables(grouper);
	group_store_destroy(grouper->mail);
	grouper->mail = NULL;
}

static void
make_room_to_merge(Grouper *grouper)
{
	if (!grouper_is_full(grouper))
		return;
	eagerness_owner_is_full(&grouper->eagerness);
	grouper_store_table(grouper, false);
}

static bool
merge_mail(Grouper *grouper, GroupStore *mail)
{
	grouper_merge_records(grouper, mail, make_room_to_merge);
	return true;
}

static void
exchange_groups(Grouper *grouper, Size lagging)
{
	MemoryContext caller = MemoryContextSwitchTo(grouper->merge_garbage);
	GroupStore *store = grouper->mail;
	const GroupTable small = *grouper->table;
	int npartitions = group_store_partitions(store);
	bool owned[SPILL_MAX_PARTITIONS];

	group_store_flag_partitions(store, true, owned);
	grouper->spec.stats->handed_groups += small.count;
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
		CHECK_FOR_INTERRUPTS();
		make_room_to_merge(grouper);
		group_record_merge_rows(&grouper->format, grouper->table, kept, nkept);
		group_record_store(&grouper->format, sent, nsent, 0, store);
		MemoryContextReset(grouper->merge_garbage);
	}
	grouper_take_back(grouper, store, lagging, merge_mail);
	swap_tables(grouper);
	MemoryContextSwitchTo(caller);
}

void
grouper_hand_over(Grouper *grouper)
{
	exchange_groups(grouper, Min(grouper_store_allowance(grouper) / LAGGING_SHARE, LAGGING_BYTES));
}

void
grouper_stop_handing_over(Grouper *grouper)
{
	if (grouper->mail == NULL)
		return;
	exchange_groups(grouper, 0);
	group_store_finish_writing(grouper->mail, false);
	grouper_bring_back(grouper);
	grouper->overflow->used = false;
}
