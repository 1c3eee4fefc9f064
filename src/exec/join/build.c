/*
 * The build phase of a hash join.
 */
#include "exec/join/state.h"

#include "utils/memutils.h"

static int
filter_column(const VectorJoin *join, int key)
{
	int count = join->build.keys->count;

	return count == 1 ? join->build.word_column : join->build.word_column - count + key;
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
join_reset_filters(VectorJoin *join)
{
	for (int k = 0; k < join->build.keys->count; k++)
		if (join->probe.filters[k] != NULL)
			key_filter_reset(join->probe.filters[k]);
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
ChainOrder
join_chain_order(const VectorJoin *join)
{
	if (join_stops_at_first_match(join->traits) && join->conditions.filter != NULL &&
	    !join->conditions.can_throw)
		return CHAINS_FROM_BOTH_ENDS;
	return CHAINS_BACKWARD;
}

void
join_index_table(VectorJoin *join)
{
	uint32 count = join_table_rows(join->table);

	if (join->range != NULL)
		range_reset(join->range);
	else
		join_table_index(join->table, join_chain_order(join));
	if (join->traits->build != LONE_NONE)
	{
		marks_release(&join->marks);
		join->marks.bits = MemoryContextAlloc(join->context, marks_size(count));
		marks_clear(join->marks.bits, count);
	}
	matcher_reset(join->matcher);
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
		join_feed_filters_from_partitions(join, 0, 1);
}

void
join_build(VectorJoin *join)
{
	join->figures.builds++;
	join->figures.build_rows = 0;
	join->table_complete = join_fill_table(join, NULL);
	join->spill.spilled = !join->table_complete;
	if (join->table_complete)
		join_index_table(join);
	else
	{
		join_begin_partitions(join, join_count_partitions(join, join_table_rows(join->table)));
		join_partition_rest(join, NULL);
	}
	complete_filters(join);
}
