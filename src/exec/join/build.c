/*
 * The build phase of a hash join.
 *
 * With a partial build side, every process writes the rows that it produced to shared files, and
 * then builds a table of its own from all of them. That divides the work of producing the rows,
 * and leaves probing and spilling free of any coordination but the marks on matched rows.
 */
#include "exec/join/state.h"

#include "access/parallel.h"
#include "utils/memutils.h"
#include "utils/wait_event.h"

/* The run-time filters together take at most this share of the join's memory. */
#define FILTER_MEMORY_DIVISOR 4

static bool
shares_marks(const VectorJoin *join)
{
	return join->shared != NULL && join->traits->build != LONE_NONE;
}

static Size
marks_size(uint64 rows)
{
	return (rows / 32 + 1) * sizeof(pg_atomic_uint32);
}

static void
init_marks(pg_atomic_uint32 *marks, uint64 rows)
{
	for (uint64 i = 0; i <= rows / 32; i++)
		pg_atomic_init_u32(&marks[i], 0);
}

static int
filter_column(const VectorJoin *join, int key)
{
	int count = join->build_keys->count;

	return count == 1 ? join->word_column : join->word_column - count + key;
}

static const Vector *
number_rows(VectorJoin *join, const Selection *rows)
{
	int64 first =
		join->shared ? (int64) pg_atomic_fetch_add_u64(&join->shared->rows, rows->count) : 0;

	for (int i = 0; i < rows->count; i++)
		join->ordinals.lanes[rows->rows[i]] = first + i;
	join->ordinals.vector = (Vector){.integers = join->ordinals.lanes};
	return &join->ordinals.vector;
}

static Batch *
next_input_rows(VectorJoin *join)
{
	Batch *stored = &join->build_batch;
	JoinKeys *keys = join->build_keys;
	Batch *batch;

	do
	{
		if ((batch = input_next(join->build_input)) == NULL)
			return NULL;
		stored->columns[join->word_column] = join_keys_eval(keys, batch);
		if (join->traits->build != LONE_UNMATCHED)
			word_select_not_null(stored->columns[join->word_column], &batch->selection);
	} while (batch->selection.count == 0);

	for (int c = 0; c < join->nbuild; c++)
		if (join->stored_as[c] >= 0)
			stored->columns[join->stored_as[c]] = batch_column(batch, c);
	for (int k = 0; k < keys->count; k++)
		stored->columns[filter_column(join, k)] = keys->keys[k].words;
	if (join->nstored > join->word_column + 1)
		stored->columns[join->word_column + 1] = number_rows(join, &batch->selection);
	selection_copy(&stored->selection, &batch->selection);
	return stored;
}

Batch *
join_next_build_rows(VectorJoin *join, Spill *from)
{
	Batch *batch = from != NULL ? spill_next(from) : next_input_rows(join);

	if (batch == NULL || join->phase != PHASE_BUILD)
		return batch;
	join->build_rows += batch->selection.count;
	for (int k = 0; k < join->build_keys->count; k++)
		if (join->filters[k] != NULL)
			word_set_measure(&join->filters[k]->set, batch->columns[filter_column(join, k)],
			                 &batch->selection);
	return batch;
}

void
join_clear_table(VectorJoin *join)
{
	store_reset(join->table.store);
	MemoryContextReset(join->table.index_context);
	join->table_complete = false;
}

bool
join_fill_table(VectorJoin *join, Spill *from)
{
	RowStore *store = join->table.store;
	Size limit = join->memory_limit - join->memory_limit / FILTER_MEMORY_DIVISOR;
	Batch *batch;

	join_clear_table(join);
	while ((batch = join_next_build_rows(join, from)) != NULL)
	{
		store_append(store, batch->columns, &batch->selection);

		Size memory = store->bytes + (Size) store->count * WORD_INDEX_ROW_BYTES;

		join->peak_memory = Max(join->peak_memory, memory);
		if (memory > limit || store->count > WORD_INDEX_MAX_ROWS)
			return false;
	}
	return true;
}

/*
 * Core tries a row's candidates from the last to the first, and so does a join that can tell. If
 * the first match is enough, a condition such as b.id < a.id finds it at one end or the other.
 */
static ChainOrder
chain_order(const VectorJoin *join)
{
	bool settles = !join->traits->pairs && join->traits->probe != LONE_NONE;

	return settles && join->residual != NULL && !join->conditions_can_throw ? CHAINS_FROM_BOTH_ENDS
	                                                                        : CHAINS_BACKWARD;
}

void
join_index_table(VectorJoin *join)
{
	JoinTable *table = &join->table;
	uint32 count = table->store->count;
	Vector words = store_lanes(table->store, join->word_column);

	MemoryContextReset(table->index_context);

	MemoryContext caller = MemoryContextSwitchTo(table->index_context);

	word_index_build(&table->index, words.integers, words.nulls, count, chain_order(join));
	table->ordinals = NULL;
	if (shares_marks(join))
		table->ordinals = store_lanes(table->store, join->word_column + 1).integers;
	else if (join->traits->build != LONE_NONE)
	{
		table->marks = palloc(marks_size(count));
		init_marks(table->marks, count);
	}
	MemoryContextSwitchTo(caller);
	matcher_reset(join->matcher);
}

void
join_feed_filters(VectorJoin *join, const Vector *const *columns, uint32 first, uint32 count)
{
	for (int k = 0; k < join->build_keys->count && count > 0; k++)
	{
		if (join->filters[k] == NULL)
			continue;

		int column = filter_column(join, k);
		Vector words = columns ? *columns[column] : store_lanes(join->table.store, column);

		word_set_add(&join->filters[k]->set, words.integers + first,
		             words.nulls ? words.nulls + first : NULL, count);
	}
}

static void
complete_filters(VectorJoin *join)
{
	int nkeys = join->build_keys->count;
	bool any = false;

	for (int k = 0; k < nkeys; k++)
		if (join->filters[k] != NULL)
		{
			word_set_allocate(&join->filters[k]->set,
			                  join->memory_limit / FILTER_MEMORY_DIVISOR / nkeys, join->context);
			any = true;
		}
	if (join->level == NULL)
		join_feed_filters(join, NULL, 1, join->table.store->count);
	else if (any)
		join_feed_filters_from_partitions(join);
}

static void
allocate_shared_marks(VectorJoin *join)
{
	dsa_area *area = join->node.css.ss.ps.state->es_query_dsa;
	uint64 rows = pg_atomic_read_u64(&join->shared->rows);

	join->shared->marks = dsa_allocate_extended(area, marks_size(rows), DSA_ALLOC_HUGE);
	init_marks(dsa_get_address(area, join->shared->marks), rows);
}

/* Takes part in what is left of the exchange. False if the others have finished the join. */
static bool
exchange_rows(VectorJoin *join)
{
	SharedJoin *shared = join->shared;
	int phase = BarrierAttach(&shared->barrier);
	bool elected = false;

	if (phase == SHARED_DONE)
	{
		BarrierDetach(&shared->barrier);
		return false;
	}
	join->exchange = spill_create(join->nstored, join->stored_types, 1);
	spill_share(join->exchange, &shared->files, "build", ParallelWorkerNumber + 1,
	            shared->nparticipants);
	if (phase == SHARED_WRITING)
	{
		bool reads = join->build_is_partial || pg_atomic_test_set_flag(&shared->claimed);

		for (Batch *batch; reads && (batch = next_input_rows(join)) != NULL;)
			spill_write(join->exchange, batch->columns, &batch->selection, NULL);
		spill_finish(join->exchange);
		elected = BarrierArriveAndWait(&shared->barrier, PG_WAIT_EXTENSION);
	}
	spill_open(join->exchange, 0);
	if (!shares_marks(join))
		return true;
	if (elected)
		allocate_shared_marks(join);
	if (phase <= SHARED_ALLOCATING)
		BarrierArriveAndWait(&shared->barrier, PG_WAIT_EXTENSION);
	join->table.marks = dsa_get_address(join->node.css.ss.ps.state->es_query_dsa, shared->marks);
	return true;
}

bool
join_build(VectorJoin *join)
{
	join->builds++;
	join->build_rows = 0;
	if (join->shared != NULL && !exchange_rows(join))
		return false;
	join->spilled = !join_fill_table(join, join->exchange);
	if (!join->spilled)
	{
		join_index_table(join);
		join->table_complete = join->shared == NULL;
	}
	else
		join_split_build(join, join->exchange);
	complete_filters(join);
	return true;
}

bool
join_next_shared_rows(VectorJoin *join, bool first)
{
	if (!join->spilled)
		return first;
	if (first)
		spill_open(join->exchange, 0);
	join_fill_table(join, join->exchange);
	join->table.ordinals = store_lanes(join->table.store, join->word_column + 1).integers;
	matcher_reset(join->matcher);
	return join->table.store->count > 0;
}
