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
	return join->exchange.shared != NULL && join->traits->build != LONE_NONE;
}

static int
filter_column(const VectorJoin *join, int key)
{
	int count = join->build.keys->count;

	return count == 1 ? join->build.word_column : join->build.word_column - count + key;
}

static const Vector *
number_rows(VectorJoin *join, const Selection *rows)
{
	int64 first = join->exchange.shared
	                  ? (int64) pg_atomic_fetch_add_u64(&join->exchange.shared->rows, rows->count)
	                  : 0;

	for (int i = 0; i < rows->count; i++)
		join->build.ordinals.lanes[rows->rows[i]] = first + i;
	join->build.ordinals.vector = (Vector){.integers = join->build.ordinals.lanes};
	return &join->build.ordinals.vector;
}

static Batch *
next_input_rows(VectorJoin *join)
{
	Batch *stored = &join->build.batch;
	JoinKeys *keys = join->build.keys;
	Batch *batch;

	do
	{
		if ((batch = input_next(join->build.input)) == NULL)
			return NULL;
		stored->columns[join->build.word_column] = join_keys_eval(keys, batch);
		if (join->traits->build != LONE_UNMATCHED)
			word_select_not_null(stored->columns[join->build.word_column], &batch->selection);
	} while (batch->selection.count == 0);

	for (int c = 0; c < join->build.ncolumns; c++)
		if (join->build.stored_as[c] >= 0)
			stored->columns[join->build.stored_as[c]] = batch_column_stored(batch, c);
	for (int k = 0; k < keys->count; k++)
		stored->columns[filter_column(join, k)] = keys->keys[k].words;
	if (join->build.nstored > join->build.word_column + 1)
		stored->columns[join->build.word_column + 1] = number_rows(join, &batch->selection);
	selection_copy(&stored->selection, &batch->selection);
	return stored;
}

Batch *
join_next_build_rows(VectorJoin *join, Spill *from)
{
	Batch *batch = from != NULL ? spill_next(from) : next_input_rows(join);

	if (batch == NULL || join->phase != PHASE_BUILD)
		return batch;
	join->figures.build_rows += batch->selection.count;
	for (int k = 0; k < join->build.keys->count; k++)
		if (join->probe.filters[k] != NULL)
			word_set_measure(&join->probe.filters[k]->set, batch->columns[filter_column(join, k)],
			                 &batch->selection);
	return batch;
}

void
join_clear_table(VectorJoin *join)
{
	join_table_clear(join->table);
	if (join->range != NULL)
		range_reset(join->range);
	join->table_complete = false;
}

bool
join_fill_table(VectorJoin *join, Spill *from)
{
	Size limit = join->memory_limit - join->memory_limit / FILTER_MEMORY_DIVISOR;
	Batch *batch;

	join_clear_table(join);
	while ((batch = join_next_build_rows(join, from)) != NULL)
	{
		bool fits = join_table_append(join->table, batch->columns, &batch->selection, limit);

		join->figures.peak_memory = Max(join->figures.peak_memory, join_table_bytes(join->table));
		if (!fits)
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
	if (join_stops_at_first_match(join->traits) && join->conditions.filter != NULL &&
	    !join->conditions.can_throw)
		return CHAINS_FROM_BOTH_ENDS;
	return CHAINS_BACKWARD;
}

/* Makes the marks those of the table's rows. Private ones start cleared. */
static void
attach_marks(VectorJoin *join)
{
	JoinMarks *marks = &join->marks;
	uint32 count = join_table_rows(join->table);

	if (shares_marks(join))
		marks->ordinals = join_table_lanes(join->table, join->build.word_column + 1).integers;
	else if (join->traits->build != LONE_NONE)
	{
		if (marks->bits != NULL)
			pfree(marks->bits);
		*marks = (JoinMarks){MemoryContextAlloc(join->context, marks_size(count)), NULL};
		marks_clear(marks->bits, count);
	}
	matcher_reset(join->matcher);
}

void
join_index_table(VectorJoin *join)
{
	if (join->range != NULL)
		range_reset(join->range);
	else
		join_table_index(join->table, chain_order(join));
	attach_marks(join);
}

void
join_feed_filters(VectorJoin *join, const Vector *const *columns, uint32 first, uint32 count)
{
	for (int k = 0; k < join->build.keys->count && count > 0; k++)
	{
		if (join->probe.filters[k] == NULL)
			continue;

		int column = filter_column(join, k);
		Vector words = columns ? *columns[column] : join_table_lanes(join->table, column);

		word_set_add(&join->probe.filters[k]->set, words.integers + first,
		             words.nulls ? words.nulls + first : NULL, count);
	}
}

static void
complete_filters(VectorJoin *join)
{
	int nkeys = join->build.keys->count;
	bool any = false;

	for (int k = 0; k < nkeys; k++)
		if (join->probe.filters[k] != NULL)
		{
			word_set_allocate(&join->probe.filters[k]->set,
			                  join->memory_limit / FILTER_MEMORY_DIVISOR / nkeys, join->context);
			any = true;
		}
	if (join->spill.level == NULL)
		join_feed_filters(join, NULL, 1, join_table_rows(join->table));
	else if (any)
		join_feed_filters_from_partitions(join);
}

static void
allocate_shared_marks(VectorJoin *join)
{
	dsa_area *area = join->node.css.ss.ps.state->es_query_dsa;
	uint64 rows = pg_atomic_read_u64(&join->exchange.shared->rows);

	join->exchange.shared->marks = dsa_allocate_extended(area, marks_size(rows), DSA_ALLOC_HUGE);
	marks_clear(dsa_get_address(area, join->exchange.shared->marks), rows);
}

/* Takes part in what is left of the exchange. False if the others have finished the join. */
static bool
exchange_rows(VectorJoin *join)
{
	SharedJoin *shared = join->exchange.shared;
	int phase = BarrierAttach(&shared->barrier);
	bool elected = false;

	if (phase == SHARED_DONE)
	{
		BarrierDetach(&shared->barrier);
		return false;
	}
	join->exchange.rows = spill_create(join->build.nstored, join->build.types, 1);
	spill_share(join->exchange.rows, &shared->files, "build", ParallelWorkerNumber + 1,
	            shared->nparticipants);
	if (phase == SHARED_WRITING)
	{
		bool reads = join->exchange.build_is_partial || pg_atomic_test_set_flag(&shared->claimed);

		for (Batch *batch; reads && (batch = next_input_rows(join)) != NULL;)
			spill_write(join->exchange.rows, batch->columns, &batch->selection, NULL);
		spill_finish(join->exchange.rows);
		elected = BarrierArriveAndWait(&shared->barrier, PG_WAIT_EXTENSION);
	}
	spill_open(join->exchange.rows, 0);
	if (!shares_marks(join))
		return true;
	if (elected)
		allocate_shared_marks(join);
	if (phase <= SHARED_ALLOCATING)
		BarrierArriveAndWait(&shared->barrier, PG_WAIT_EXTENSION);
	join->marks.bits = dsa_get_address(join->node.css.ss.ps.state->es_query_dsa, shared->marks);
	return true;
}

bool
join_build(VectorJoin *join)
{
	join->figures.builds++;
	join->figures.build_rows = 0;
	if (join->exchange.shared != NULL && !exchange_rows(join))
		return false;
	join->spill.spilled = !join_fill_table(join, join->exchange.rows);
	if (!join->spill.spilled)
	{
		join_index_table(join);
		join->table_complete = join->exchange.shared == NULL;
	}
	else
		join_split_build(join, join->exchange.rows);
	complete_filters(join);
	return true;
}

bool
join_next_shared_rows(VectorJoin *join, bool first)
{
	if (!join->spill.spilled)
		return first;
	if (first)
		spill_open(join->exchange.rows, 0);
	join_fill_table(join, join->exchange.rows);
	attach_marks(join);
	return join_table_rows(join->table) > 0;
}
