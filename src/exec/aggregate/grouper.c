/*
 * Decides when groups leave the hash table, and keeps the memory within its limit.
 */
#include "exec/aggregate/grouper_state.h"

#include "vector/select.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "utils/memutils.h"

#define MIN_LIMIT ((Size) 384 * 1024)
#define MIN_PARTITIONS 4
#define MAX_SUBPARTITIONS 32

/* A partition that is being written has two buffers. All of them get an eighth of the memory. */
#define PARTITION_BYTES (2 * BLCKSZ)
#define BUFFER_SHARE 8

/* Records that take this share of the memory fit in a table, whatever the outer passes hold. */
#define RECORD_SHARE 8

/* Groups that are still together at this depth share their hash, and no split will part them. */
#define MAX_DEPTH 16

Grouper *
grouper_create(const GrouperSpec *spec)
{
	Grouper *grouper = palloc0(sizeof(Grouper));
	ListCell *cell;

	grouper->spec = *spec;
	grouper->spec.limit = Max(spec->limit, MIN_LIMIT);
	grouper->context = CurrentMemoryContext;
	grouper->garbage =
		AllocSetContextCreate(CurrentMemoryContext, "columnar grouper", ALLOCSET_DEFAULT_SIZES);
	grouper->merge_garbage =
		AllocSetContextCreate(CurrentMemoryContext, "columnar merges", ALLOCSET_DEFAULT_SIZES);
	group_record_format_init(&grouper->format, spec->keys, spec->accumulators);
	grouper->mergeable = true;
	foreach(cell, spec->accumulators)
		grouper->mergeable &= ((Accumulator *) lfirst(cell))->kernel->merge != NULL;
	grouper->table = group_table_create(spec->keys, grouper->format.row_size, grouper->spec.limit);
	grouper_restart(grouper, NULL);
	return grouper;
}

/* Each costs a file, so a partition that is only a little too large is split into few. */
static Size
subpartitions_needed(const Grouper *grouper)
{
	const GroupStore *store = grouper->backlog != NULL ? grouper->backlog->store : NULL;

	if (store == NULL)
		return MAX_SUBPARTITIONS;
	return Min(pg_nextpower2_64(
				   group_store_partition_bytes(store) * RECORD_SHARE / grouper->spec.limit + 1),
	           MAX_SUBPARTITIONS);
}

int
grouper_partitions(const Grouper *grouper)
{
	Size affordable = grouper->spec.limit / BUFFER_SHARE / PARTITION_BYTES;
	Size most = grouper->depth == 0 ? SPILL_MAX_PARTITIONS : subpartitions_needed(grouper);

	if (grouper->spec.keys->nkeys == 0)
		return 1;
	return (int) pg_prevpower2_32(Max(Min(affordable, most), MIN_PARTITIONS));
}

static Size
bytes_of(const GroupTable *table, const ExprContext *states)
{
	return group_table_bytes(table) +
	       (states != NULL ? MemoryContextMemAllocated(states->ecxt_per_tuple_memory, true) : 0);
}

Size
grouper_table_bytes(const Grouper *grouper)
{
	return bytes_of(grouper->table, grouper->spec.states);
}

static Size
both_tables_bytes(const Grouper *grouper)
{
	return grouper_table_bytes(grouper) +
	       (grouper->mail != NULL ? bytes_of(grouper->aside, grouper->aside_states) : 0);
}

Size
grouper_count_memory(Grouper *grouper)
{
	AggStats *stats = grouper->spec.stats;
	Size bytes = both_tables_bytes(grouper);

	if (grouper->mail != NULL)
		bytes += group_store_memory_bytes(grouper->mail);
	for (Backlog *backlog = grouper->overflow != NULL ? grouper->overflow : grouper->backlog;
	     backlog != NULL; backlog = backlog->parent)
		bytes += backlog->store != NULL
		             ? group_store_memory_bytes(backlog->store)
		             : list_length(backlog->spills) * spill_buffer_bytes(linitial(backlog->spills));
	stats->memory_bytes += bytes - grouper->counted_bytes;
	stats->peak_bytes = Max(stats->peak_bytes, stats->memory_bytes);
	grouper->counted_bytes = bytes;
	return bytes;
}

void
grouper_empty_table(Grouper *grouper, bool reuse)
{
	if (grouper->spec.states != NULL)
		ReScanExprContext(grouper->spec.states);
	group_table_reset(grouper->table, reuse);
	grouper->next_group = grouper->nhidden = 0;
}

/* Closes up those of the groups that are not hidden, and returns their number. */
static int
drop_hidden(const Grouper *grouper, char **groups, int count)
{
	int npartitions = grouper->nhidden;
	Selection shown;

	selection_fill(&shown, count);
	SELECT_WHERE(
		i, &shown, &shown,
		!grouper->hidden[group_record_partition((const uint64 *) groups[i], 0, npartitions)]);
	for (int i = 0; i < shown.count; i++)
		groups[i] = groups[shown.rows[i]];
	return shown.count;
}

int
grouper_list_groups(const Grouper *grouper, uint32 *next, char **groups)
{
	const GroupTable table = *grouper->table;
	int listed = 0;

	while (listed == 0 && *next < table.count)
	{
		uint32 first = *next;
		int count = (int) Min(table.count - first, VECTOR_SIZE);

		for (int i = 0; i < count; i++)
			groups[i] = group_table_row(&table, first + i);
		*next += count;
		listed = grouper->nhidden > 0 ? drop_hidden(grouper, groups, count) : count;
	}
	return listed;
}

void
grouper_hide_groups(Grouper *grouper, const GroupStore *store, bool owned)
{
	grouper->nhidden = group_store_partitions(store);
	group_store_flag_partitions(store, owned, grouper->hidden);
}

static void
begin_overflow(Grouper *grouper, const StoreShare *share)
{
	MemoryContext caller = MemoryContextSwitchTo(grouper->context);
	Backlog *backlog = palloc(sizeof(Backlog));
	ListCell *cell;

	*backlog = (Backlog){.parent = grouper->backlog,
	                     .depth = grouper->depth,
	                     .npartitions = grouper_partitions(grouper)};
	if (share != NULL)
		backlog->store = group_store_attach(share, grouper->spec.limit);
	else if (grouper->mergeable)
		backlog->store = group_store_create(backlog->npartitions, grouper->spec.limit);
	else
		foreach(cell, grouper->spec.feeds)
		{
			const AggFeed *feed = lfirst(cell);
			Spill *spill =
				spill_create(feed->batch_width, feed->batch_columns, backlog->npartitions);

			spill_limit_buffers(spill, grouper->spec.limit / BUFFER_SHARE / 2 /
			                               list_length(grouper->spec.feeds));
			backlog->spills = lappend(backlog->spills, spill);
		}
	grouper->overflow = backlog;
	grouper->whole = false;
	MemoryContextSwitchTo(caller);
}

void
grouper_pop_backlog(Grouper *grouper)
{
	Backlog *backlog = grouper->backlog;
	ListCell *cell;

	grouper->backlog = backlog->parent;
	if (backlog->store != NULL)
		group_store_destroy(backlog->store);
	foreach(cell, backlog->spills)
		spill_destroy(lfirst(cell));
	list_free(backlog->spills);
	pfree(backlog);
}

static void
drop_backlogs(Grouper *grouper)
{
	if (grouper->overflow != NULL)
		grouper->backlog = grouper->overflow;
	grouper->overflow = NULL;
	while (grouper->backlog != NULL)
		grouper_pop_backlog(grouper);
}

void
grouper_restart(Grouper *grouper, const StoreShare *share)
{
	drop_backlogs(grouper);
	if (grouper->mail != NULL)
		grouper_bring_back(grouper);
	grouper_empty_table(grouper, grouper->whole && !group_table_is_large(grouper->table));
	grouper->depth = 0;
	grouper->whole = true;
	grouper->passes_on = grouper->spec.pass_on != NULL;
	grouper->compact_at = 0;
	eagerness_restart(&grouper->eagerness, grouper->context,
	                  share != NULL ? share->nparticipants : 1);
	if (!grouper->mergeable || grouper->will_rewind)
		eagerness_end(&grouper->eagerness);
	if (share != NULL)
		begin_overflow(grouper, share);
}

/* Only the first pass's store gets any memory, and leaves enough for merging. */
Size
grouper_store_allowance(const Grouper *grouper)
{
	Size limit = grouper->spec.limit;
	Size buffers = (Size) grouper->overflow->npartitions * PARTITION_BYTES;
	Size taken = Max(both_tables_bytes(grouper), limit / TABLE_SHARE) + 2 * buffers;

	return grouper->depth == 0 && taken < limit ? limit - taken : 0;
}

void
grouper_store_groups(Grouper *grouper)
{
	GroupStore *store = grouper->overflow->store;
	char *groups[VECTOR_SIZE];
	uint32 next = 0;
	int count;

	group_store_allow_memory(store, grouper_store_allowance(grouper));
	while ((count = grouper_list_groups(grouper, &next, groups)) > 0)
		group_record_store(&grouper->format, groups, count, grouper->depth, store);
	grouper_count_memory(grouper);
}

bool
grouper_is_full(Grouper *grouper)
{
	Size limit = grouper->spec.limit;
	Size needed = grouper_count_memory(grouper) + group_table_growth(grouper->table);

	/* With the mail, it has one of each partition's buffers already. */
	Size buffers = limit / BUFFER_SHARE / (grouper->mail != NULL ? 2 : 1);

	/* The buffers of outer passes must not starve a deep one. */
	return needed > limit - buffers && grouper_table_bytes(grouper) > limit / TABLE_SHARE &&
	       grouper->table->count > 1 && grouper->depth < MAX_DEPTH;
}

static void
pass_on(Grouper *grouper)
{
	if (grouper->passes_on)
		grouper->spec.pass_on(grouper->spec.pass_on_arg, grouper->table);
}

void
grouper_store_table(Grouper *grouper, bool reuse)
{
	pass_on(grouper);
	grouper_store_groups(grouper);
	grouper_empty_table(grouper, reuse);
}

static void
replace_table(Grouper *grouper, bool full, bool shared)
{
	Backlog *overflow = grouper->overflow;
	Eagerness *eagerness = &grouper->eagerness;
	GroupTable *table = grouper->table;
	bool spills = group_store_file_bytes(overflow->store) > 0;

	eagerness_plan_next(eagerness, table, grouper->spec.limit, spills, shared);

	/* A store that still grows in memory needs what a full table gives up. */
	bool reuse = (spills || !full) && table->count < 2 * eagerness->max_groups;

	if (grouper->mail != NULL && eagerness->owners_merge)
	{
		grouper_hand_over(grouper);
		grouper_empty_table(grouper, reuse);
	}
	else if (eagerness->owners_merge && !full)
	{
		/* The first table has no key twice, so it can be set aside as it is. */
		if (overflow->used)
			grouper_store_table(grouper, false);
		grouper_set_aside(grouper);
	}
	else
	{
		grouper_stop_handing_over(grouper);
		grouper_store_table(grouper, reuse && grouper->table == table);
		grouper_compact_store(grouper);
	}
	overflow->used = true;
	grouper->table->blind = eagerness->blind_tables > 0;
}

bool
grouper_make_room(Grouper *grouper)
{
	bool full = grouper_is_full(grouper);

	if (grouper->overflow != NULL && !grouper->mergeable)
		return false;

	bool shared = grouper->overflow != NULL && group_store_processes(grouper->overflow->store) > 1;

	if (!eagerness_empties(&grouper->eagerness, grouper->table, shared) && !full)
		return true;
	if (grouper->overflow == NULL)
		begin_overflow(grouper, NULL);
	if (!grouper->mergeable)
		return false;
	replace_table(grouper, full, shared);
	return true;
}

void
grouper_pass_on_rest(Grouper *grouper)
{
	grouper_stop_handing_over(grouper);
	pass_on(grouper);
	grouper->passes_on = false;
}
