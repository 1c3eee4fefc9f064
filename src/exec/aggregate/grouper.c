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
#define OUTBOX_SHARE 16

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

	int depth;         /* of the pass under way; the input's is 0 */
	Backlog *overflow; /* of that pass, or NULL */
	Backlog *backlog;  /* the innermost that is being read */
	bool whole;        /* no pass has overflowed */
	bool will_rewind;  /* so the groups should stay in the table if they fit */
	bool stored;       /* some groups have gone to a store */
	bool passes_on;    /* the table's groups are yet to be passed on */

	Eagerness eagerness;
	GroupExchange exchange;
	Size outbox_bytes;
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
	Size bytes = table_bytes(grouper) + grouper->outbox_bytes;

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
	grouper->next_group = grouper->exchange.offered = 0;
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
	grouper->stored = false;
	grouper->passes_on = grouper->spec.pass_on != NULL;
	grouper->outbox_bytes = 0;
	eagerness_restart(&grouper->eagerness, grouper->context, share != NULL);
	if (!grouper->mergeable || grouper->will_rewind)
		eagerness_end(&grouper->eagerness);
	if (share != NULL)
		begin_overflow(grouper, share);
}

/* Half of the memory stays free for merging, and only the first pass's store gets any. */
static void
store_groups(Grouper *grouper)
{
	GroupStore *store = grouper->overflow->store;
	Size limit = grouper->spec.limit;
	Size taken = Max(table_bytes(grouper) + limit / BUFFER_SHARE, limit / 2);
	int npartitions = group_store_partitions(store);
	char *groups[VECTOR_SIZE];
	uint32 next = 0;
	int count;

	group_store_allow_memory(store, grouper->depth == 0 && taken < limit ? limit - taken : 0);
	while ((count = group_exchange_kept(&grouper->exchange, grouper->table, &next, groups)) > 0)
		for (int i = 0; i < count; i++)
		{
			int partition =
				group_record_partition((const uint64 *) groups[i], grouper->depth, npartitions);
			Size size = group_record_size(&grouper->format, groups[i]);

			CHECK_FOR_INTERRUPTS();
			group_record_write(&grouper->format, groups[i], size,
			                   group_store_add_record(store, partition, size));
		}
	grouper->stored = true;
	count_memory(grouper);
}

/* Makes room for a batch of new groups. False if the table takes no more in this pass. */
static bool
make_room(Grouper *grouper)
{
	GroupTable *table = grouper->table;
	Size limit = grouper->spec.limit;
	Size needed = count_memory(grouper) + group_table_growth(table);
	bool reuse;

	if (grouper->overflow != NULL && !grouper->mergeable)
		return false;

	/* The buffers of outer passes must not starve a deep one. */
	bool full = needed > limit - limit / BUFFER_SHARE && table_bytes(grouper) > limit / 4 &&
	            table->count > 1 && grouper->depth < MAX_DEPTH;

	if (!eagerness_empties(&grouper->eagerness, table, &reuse) && !full)
		return true;
	if (grouper->overflow == NULL)
		begin_overflow(grouper, NULL);
	if (!grouper->mergeable)
		return false;

	if (grouper->passes_on)
		grouper->spec.pass_on(grouper->spec.pass_on_arg, table);

	/* A store that still grows in memory needs what a full table gives up. */
	if (full)
		reuse = group_store_file_bytes(grouper->overflow->store) > 0;
	store_groups(grouper);
	empty_table(grouper, reuse);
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

void
grouper_enlist(Grouper *grouper, SharedExchange *shared, dsa_area *area, int participant)
{
	group_exchange_enlist(&grouper->exchange, shared, area, participant);
}

void
grouper_exchange(Grouper *grouper)
{
	GroupExchange *exchange = &grouper->exchange;
	ExchangeState state;
	char *records;
	Size size;

	eagerness_end(&grouper->eagerness);
	grouper->table->crowded = true;
	grouper->outbox_bytes =
		group_exchange_begin(exchange, grouper->table, grouper->spec.limit / OUTBOX_SHARE);
	do
	{
		state = group_exchange_round(exchange, &grouper->format, grouper->table, grouper->stored);
		while ((records = group_exchange_next_records(exchange, &size)) != NULL)
			merge_records(grouper, records, size);
	} while (state == EXCHANGE_UNDER_WAY);

	/* The shared store has stayed empty. */
	if (state == EXCHANGE_COMPLETE)
		drop_backlogs(grouper);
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
	{
		store_groups(grouper);
		group_store_finish_writing(overflow->store);
		grouper->spec.stats->file_bytes += group_store_file_bytes(overflow->store);
		empty_table(grouper, false);

		/* Records are merged by their hashes. */
		group_codes_release(&grouper->table->codes);
	}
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

/* Refills the table from the innermost backlog, with enough partitions for a fair batch. */
static void
run_pass(Grouper *grouper)
{
	Backlog *backlog = grouper->backlog;
	bool more = true;

	empty_table(grouper, table_bytes(grouper) < grouper->spec.limit / 4);
	grouper->depth = backlog->depth + 1;
	while (more && grouper->overflow == NULL && grouper->table->count < VECTOR_SIZE / 2 &&
	       (grouper->table->count == 0 || table_bytes(grouper) < grouper->spec.limit / 4))
		more = backlog->store != NULL ? merge_partition(grouper, backlog->store)
		                              : replay_partition(grouper, backlog);
	if (!more)
		pop_backlog(grouper);
	grouper_seal(grouper);
}

int
grouper_next(Grouper *grouper, char **groups)
{
	const GroupTable *table = grouper->table;

	CHECK_FOR_INTERRUPTS();
	while (grouper->next_group == table->count && grouper->backlog != NULL)
		run_pass(grouper);
	return group_exchange_kept(&grouper->exchange, table, &grouper->next_group, groups);
}

bool
grouper_rewind(Grouper *grouper)
{
	grouper->will_rewind = true;
	if (grouper->whole)
		grouper->next_group = 0;
	return grouper->whole;
}
