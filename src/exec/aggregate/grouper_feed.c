/*
 * Adds rows, and other groups' states, to their groups in the table.
 */
#include "exec/aggregate/grouper_state.h"

#include "miscadmin.h"
#include "utils/memutils.h"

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
	bool open = grouper_make_room(grouper);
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
	grouper_make_room(grouper);
	find_groups(grouper, columns, rows, true, groups);
	group_record_merge_states(&grouper->format, grouper->table, groups, from, rows->count);
	MemoryContextSwitchTo(caller);
}
