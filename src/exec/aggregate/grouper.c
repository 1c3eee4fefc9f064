/*
 * Decides when groups leave the hash table, and brings them back one partition at a time.
 */
#include "exec/aggregate/grouper.h"

#include "exec/aggregate/eager.h"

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

/* The table gets this share of the memory whatever the stores hold. */
#define TABLE_SHARE 4

/* Records that take this share of the memory fit in a table, whatever the outer passes hold. */
#define RECORD_SHARE 8

/* Groups that are still together at this depth share their hash, and no split will part them. */
#define MAX_DEPTH 16

/* What one pass left for later: groups in a store, or else rows in a spill for each feed. */
typedef struct Backlog
{
	struct Backlog *parent;
	int depth;
	GroupStore *store;
	List *spills;
	int npartitions;
	int next_partition;
	bool used;     /* a table has been emptied into the store */
	bool withheld; /* the table still has the groups of the partitions that this process owns */
} Backlog;

struct Grouper
{
	GrouperSpec spec;
	MemoryContext context;
	MemoryContext garbage;
	RecordFormat format;
	bool mergeable;
	GroupTable *table;
	uint32 next_group; /* to return */
	Size counted_bytes;

	/* If not 0, the table's groups that fall into some of this many partitions are passed over. */
	int nhidden;
	bool hidden[SPILL_MAX_PARTITIONS];

	int depth;         /* of the pass under way; the input's is 0 */
	Backlog *overflow; /* of that pass, or NULL */
	Backlog *backlog;  /* the innermost that is being read */
	bool whole;        /* no pass has overflowed */
	bool will_rewind;  /* so the groups should stay in the table if they fit */
	bool passes_on;    /* the table's groups are yet to be passed on */

	Eagerness eagerness;
	Size compact_at; /* bytes of this process's records in the first store */
};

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
table_bytes(const Grouper *grouper)
{
	const ExprContext *states = grouper->spec.states;

	return group_table_bytes(grouper->table) +
	       (states != NULL ? MemoryContextMemAllocated(states->ecxt_per_tuple_memory, true) : 0);
}

/* All the memory in use, which this also reports. */
static Size
count_memory(Grouper *grouper)
{
	AggStats *stats = grouper->spec.stats;
	Size bytes = table_bytes(grouper);

	for (Backlog *backlog = grouper->overflow != NULL ? grouper->overflow : grouper->backlog;
	     backlog != NULL; backlog = backlog->parent)
		bytes += backlog->store != NULL
		             ? group_store_memory_bytes(backlog->store)
		             : (Size) list_length(backlog->spills) * backlog->npartitions * BLCKSZ;
	stats->memory_bytes += bytes - grouper->counted_bytes;
	stats->peak_bytes = Max(stats->peak_bytes, stats->memory_bytes);
	grouper->counted_bytes = bytes;
	return bytes;
}

static void
empty_table(Grouper *grouper, bool reuse)
{
	if (grouper->spec.states != NULL)
		ReScanExprContext(grouper->spec.states);
	group_table_reset(grouper->table, reuse);
	grouper->next_group = grouper->nhidden = 0;
}

/* Lists up to VECTOR_SIZE groups from `*next` on. 0 ends the table. */
static int
list_groups(const Grouper *grouper, uint32 *next, char **groups)
{
	const GroupTable table = *grouper->table;
	int npartitions = grouper->nhidden;
	uint32 group = *next;
	int count = 0;

	for (; group < table.count && count < VECTOR_SIZE; group++)
	{
		char *row = group_table_row(&table, group);

		groups[count] = row;
		count += npartitions == 0 ||
		         !grouper->hidden[group_record_partition((const uint64 *) row, 0, npartitions)];
	}
	*next = group;
	return count;
}

static void
hide_groups(Grouper *grouper, const GroupStore *store, bool owned)
{
	grouper->nhidden = group_store_partitions(store);
	for (int partition = 0; partition < grouper->nhidden; partition++)
		grouper->hidden[partition] = group_store_owns(store, partition) == owned;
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

			backlog->spills =
				lappend(backlog->spills,
			            spill_create(feed->batch_width, feed->batch_columns, backlog->npartitions));
		}
	grouper->overflow = backlog;
	grouper->whole = false;
	MemoryContextSwitchTo(caller);
}

static void
pop_backlog(Grouper *grouper)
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
		pop_backlog(grouper);
}

void
grouper_restart(Grouper *grouper, const StoreShare *share)
{
	drop_backlogs(grouper);
	empty_table(grouper, grouper->whole && !group_table_is_large(grouper->table));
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
static Size
store_allowance(const Grouper *grouper)
{
	Size limit = grouper->spec.limit;
	Size buffers = (Size) grouper->overflow->npartitions * PARTITION_BYTES;
	Size taken = Max(table_bytes(grouper), limit / TABLE_SHARE) + 2 * buffers;

	return grouper->depth == 0 && taken < limit ? limit - taken : 0;
}

static void
store_groups(Grouper *grouper)
{
	GroupStore *store = grouper->overflow->store;
	char *groups[VECTOR_SIZE];
	uint32 next = 0;
	int count;

	group_store_allow_memory(store, store_allowance(grouper));
	while ((count = list_groups(grouper, &next, groups)) > 0)
		group_record_store(&grouper->format, groups, count, grouper->depth, store);
	count_memory(grouper);
}

/* What keeps all processes together within the limit of one. */
static Size
fair_share(const Grouper *grouper)
{
	const GroupStore *store = grouper->overflow != NULL ? grouper->overflow->store : NULL;

	return grouper->spec.limit / (store != NULL ? group_store_processes(store) : 1);
}

/* Merges the records that were taken back, and stores the groups again. False if few merged. */
static bool
compact_partition(Grouper *grouper, GroupStore *store)
{
	GroupTable *table = grouper->table;
	MemoryContext garbage =
		AllocSetContextCreate(CurrentMemoryContext, "columnar compaction", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(garbage);
	char *records;
	Size size;

	while ((records = group_store_next_records(store, &size)) != NULL)
		for (const char *end = records + size; records < end;)
		{
			CHECK_FOR_INTERRUPTS();
			if (table_bytes(grouper) > grouper->spec.limit / TABLE_SHARE)
			{
				store_groups(grouper);
				empty_table(grouper, false);
			}
			records = group_record_merge(&grouper->format, table, records, end);
			MemoryContextReset(garbage);
		}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(garbage);

	bool paid = table->lookups >= table->count + table->count / 4;

	store_groups(grouper);
	empty_table(grouper, true);
	return paid;
}

/*
 * Keeps the store's memory in proportion to the groups and not to the rows: whenever it has grown
 * enough, each owner merges what it has received. The table must be empty.
 */
static void
compact_store(Grouper *grouper)
{
	GroupStore *store = grouper->overflow->store;
	Size bytes = group_store_record_bytes(store);

	/* Records in files cannot be taken back, so the first time comes well before there are any. */
	Size first = Min(fair_share(grouper) / 2, store_allowance(grouper) / 4 * 3);

	if (group_store_file_bytes(store) > 0 || bytes <= Max(grouper->compact_at, first))
		return;
	for (int partition = 0; partition < group_store_partitions(store); partition++)
		if (group_store_take_back(store, partition) && !compact_partition(grouper, store))
			break;
	bytes = group_store_record_bytes(store);
	grouper->compact_at = Max(Min(3 * bytes, store_allowance(grouper) / 8 * 7), bytes + bytes / 4);
}

/* Makes room for a batch of new groups. False if the table takes no more in this pass. */
static bool
make_room(Grouper *grouper)
{
	GroupTable *table = grouper->table;
	Size limit = grouper->spec.limit;
	Size needed = count_memory(grouper) + group_table_growth(table);

	if (grouper->overflow != NULL && !grouper->mergeable)
		return false;

	/* The buffers of outer passes must not starve a deep one. */
	bool full = needed > limit - limit / BUFFER_SHARE &&
	            table_bytes(grouper) > limit / TABLE_SHARE && table->count > 1 &&
	            grouper->depth < MAX_DEPTH;

	if (!eagerness_empties(&grouper->eagerness, table, fair_share(grouper)) && !full)
		return true;
	if (grouper->overflow == NULL)
		begin_overflow(grouper, NULL);
	if (!grouper->mergeable)
		return false;

	if (grouper->passes_on)
		grouper->spec.pass_on(grouper->spec.pass_on_arg, table);

	grouper->overflow->used = true;

	bool spills = group_store_file_bytes(grouper->overflow->store) > 0;

	eagerness_plan_next(&grouper->eagerness, table, fair_share(grouper), spills);
	store_groups(grouper);

	/* A store that still grows in memory needs what a full table gives up. */
	empty_table(grouper, (spills || !full) && table->count < 2 * grouper->eagerness.max_groups);
	compact_store(grouper);
	table->blind = grouper->eagerness.blind_tables > 0;
	return true;
}

static void
spill_batch_rows(Grouper *grouper, const AggFeed *feed, Batch *batch, const Vector *const *keys,
                 const Selection *rows)
{
	const Backlog *overflow = grouper->overflow;
	const Vector **columns = palloc(feed->batch_width * sizeof(Vector *));
	const uint64 *probes[VECTOR_SIZE];
	uint8 partitions[VECTOR_SIZE];
	ListCell *known;
	ListCell *spill;

	group_keys_pack(grouper->spec.keys, keys, rows, probes);
	for (int i = 0; i < rows->count; i++)
		partitions[rows->rows[i]] =
			group_record_partition(probes[i], overflow->depth, overflow->npartitions);
	for (int c = 0; c < feed->batch_width; c++)
		columns[c] = batch_column_stored(batch, c);
	forboth(known, grouper->spec.feeds, spill, overflow->spills)
		if (lfirst(known) == feed)
			spill_write(lfirst(spill), columns, rows, partitions);
}

/* Moves the rows without a group to `absent`, and closes up the others and their groups. */
static void
split_rows(const Selection *rows, uint32 *groups, Selection *present, Selection *absent)
{
	present->count = absent->count = 0;
	for (int i = 0; i < rows->count; i++)
		if (groups[i] == GROUP_ABSENT)
			absent->rows[absent->count++] = rows->rows[i];
		else
		{
			groups[present->count] = groups[i];
			present->rows[present->count++] = rows->rows[i];
		}
}

static const Vector *const *
evaluate_columns(Grouper *grouper, const AggFeed *feed, Batch *batch, const Selection *rows)
{
	int ncolumns = grouper->spec.keys->ncolumns;
	const Vector **vectors = palloc(ncolumns * sizeof(Vector *));

	for (int c = 0; c < ncolumns; c++)
		vectors[c] = expr_eval(feed->columns[c], batch, rows);
	return vectors;
}

static void
find_groups(Grouper *grouper, const Vector *const *columns, const Selection *rows, bool create,
            uint32 *groups)
{
	uint32 before = grouper->table->count;

	group_table_find_rows(grouper->table, columns, rows, create, groups);
	eagerness_observe(&grouper->eagerness, grouper->table, groups, rows->count,
	                  grouper->table->count - before);
}

static void
add_keyed_slice(Grouper *grouper, const AggFeed *feed, Batch *batch, ExprSlices *slices)
{
	bool open = make_room(grouper);
	const Vector *const *keys = evaluate_columns(grouper, feed, batch, slices->rows);

	expr_slices_trim(slices);

	const Selection *rows = slices->rows;
	uint32 groups[VECTOR_SIZE];
	Selection present;
	Selection absent;

	find_groups(grouper, keys, rows, open, groups);
	if (!open)
	{
		split_rows(rows, groups, &present, &absent);
		if (absent.count > 0)
			spill_batch_rows(grouper, feed, batch, keys, &absent);
		rows = &present;
	}
	if (rows->count > 0)
		agg_update_groups(feed->updates, batch, rows, grouper->table, groups);
}

char *
grouper_only_group(Grouper *grouper)
{
	uint32 group;

	if (grouper->table->count == 0)
		group_table_find_rows(grouper->table, NULL, &(Selection){.count = 1}, true, &group);
	return group_table_row(grouper->table, 0);
}

/* Without keys there is one group, which takes its carried columns from the first row. */
static void
add_keyless_rows(Grouper *grouper, const AggFeed *feed, Batch *batch, const Selection *rows)
{
	if (grouper->table->count == 0)
	{
		Selection first = {1, {rows->rows[0]}};
		uint32 group;

		group_table_find_rows(grouper->table, evaluate_columns(grouper, feed, batch, &first),
		                      &first, true, &group);
	}
	agg_update_group(feed->updates, batch, rows, group_table_row(grouper->table, 0));
}

void
grouper_add(Grouper *grouper, const AggFeed *feed, Batch *batch)
{
	MemoryContext caller = MemoryContextSwitchTo(grouper->garbage);
	Selection passed;
	ExprSlices slices;

	CHECK_FOR_INTERRUPTS();
	MemoryContextReset(grouper->garbage);
	expr_scope_next_batch(feed->scope);

	const Selection *rows = agg_filter_rows(feed->filter, batch, &batch->selection, &passed);

	if (grouper->spec.keys->nkeys > 0)
		for (expr_slices_begin(&slices, feed->scope, rows); expr_slices_next(&slices);)
			add_keyed_slice(grouper, feed, batch, &slices);
	else if (rows->count > 0)
		add_keyless_rows(grouper, feed, batch, rows);
	MemoryContextSwitchTo(caller);
}

void
grouper_merge(Grouper *grouper, const Vector *const *columns, const Selection *rows,
              char *const *from)
{
	MemoryContext caller = MemoryContextSwitchTo(grouper->garbage);
	uint32 groups[VECTOR_SIZE];

	Assert(grouper->mergeable && rows->rows[rows->count - 1] == rows->count - 1);
	CHECK_FOR_INTERRUPTS();
	check_stack_depth();
	MemoryContextReset(grouper->garbage);
	make_room(grouper);
	find_groups(grouper, columns, rows, true, groups);
	group_record_merge_states(&grouper->format, grouper->table, groups, from, rows->count);
	MemoryContextSwitchTo(caller);
}

void
grouper_pass_on_rest(Grouper *grouper)
{
	if (grouper->passes_on)
		grouper->spec.pass_on(grouper->spec.pass_on_arg, grouper->table);
	grouper->passes_on = false;
}

static void
merge_records(Grouper *grouper, char *records, Size size)
{
	for (const char *end = records + size; records < end;)
	{
		MemoryContext caller = MemoryContextSwitchTo(grouper->garbage);

		CHECK_FOR_INTERRUPTS();
		make_room(grouper);
		records = group_record_merge(&grouper->format, grouper->table, records, end);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(grouper->garbage);
	}
}

/* A table that was never emptied keeps its own groups, and takes in the other processes' later. */
static void
seal_store(Grouper *grouper, Backlog *overflow)
{
	GroupStore *store = overflow->store;

	overflow->withheld = !overflow->used && grouper->table->count > 0;
	if (overflow->withheld)
		hide_groups(grouper, store, true);
	store_groups(grouper);
	group_store_finish_writing(store, overflow->withheld);
	grouper->spec.stats->file_bytes += group_store_file_bytes(store);
	if (overflow->withheld)
		hide_groups(grouper, store, false);
	else
		empty_table(grouper, false);
	grouper->next_group = grouper->table->count;

	/* Records are merged by their hashes. */
	group_codes_release(&grouper->table->codes);
}

void
grouper_seal(Grouper *grouper)
{
	Backlog *overflow = grouper->overflow;
	ListCell *cell;

	count_memory(grouper);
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

static bool
merge_partition(Grouper *grouper, GroupStore *store)
{
	char *records;
	Size size;

	if (!group_store_claim_partition(store))
		return false;
	while ((records = group_store_next_records(store, &size)) != NULL)
		merge_records(grouper, records, size);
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

	empty_table(grouper, table_bytes(grouper) < grouper->spec.limit / TABLE_SHARE);
	grouper->depth = backlog->depth + 1;
	while (more && grouper->overflow == NULL && grouper->table->count < VECTOR_SIZE / 2 &&
	       (grouper->table->count == 0 || table_bytes(grouper) < grouper->spec.limit / TABLE_SHARE))
		more = backlog->store != NULL ? merge_partition(grouper, backlog->store)
		                              : replay_partition(grouper, backlog);
	if (!more)
		pop_backlog(grouper);
	grouper_seal(grouper);
}

int
grouper_next(Grouper *grouper, char **groups)
{
	int count;

	CHECK_FOR_INTERRUPTS();
	while ((count = list_groups(grouper, &grouper->next_group, groups)) == 0 &&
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
