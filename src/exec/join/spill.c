/*
 * Joins what does not fit in memory. Both sides are partitioned by hash and joined a partition at
 * a time. One that is still too large is partitioned again, unless it holds most of its parent's
 * rows: then a few keys dominate it, and its build rows are joined a memory load at a time.
 *
 * Processes that work together all write to the outermost partitions, and then each joins some of
 * them on its own.
 */
#include "exec/join/state.h"

#include "exec/buffer/partition.h"

#include "port/pg_bitutils.h"

/* The lower half of the hash; the table takes the upper. */
#define PARTITION_BITS 32

typedef struct Level
{
	struct Level *parent;
	Spill *build;
	Spill *probe; /* NULL until the probe side is partitioned */
	bool shared[SIDES];
	Partitioning by;
	int current;
} Level;

static int
next_shift(const Level *level)
{
	return level == NULL ? 0 : level->by.shift + pg_leftmost_one_pos32(level->by.count);
}

static uint64
partition_rows(const VectorJoin *join, const Level *level, JoinSide side, int partition)
{
	if (level->shared[side])
		return join_shared_partition_rows(join, side, partition);
	return spill_rows(side == SIDE_BUILD ? level->build : level->probe, partition);
}

int
join_count_partitions(const VectorJoin *join, double fitting)
{
	const Level *parent = join->spill.level;
	double expected = parent != NULL
	                      ? (double) partition_rows(join, parent, SIDE_BUILD, parent->current)
	                      : input_state(join->build.input)->plan->plan_rows;

	return partition_count(expected / fitting, join->memory_limit);
}

/*
 * A loop join has one partition, so each process keeps its own probe rows and meets all build rows,
 * unless it matters which of those matched.
 */
void
join_begin_partitions(VectorJoin *join, int count)
{
	Level *parent = join->spill.level;
	Level *level = palloc(sizeof(Level));
	bool shared = parent == NULL && join->sharing.shared != NULL;

	*level = (Level){.parent = parent,
	                 .build = spill_create(join->build.nstored, join->build.types, count),
	                 .shared[SIDE_BUILD] = shared,
	                 .shared[SIDE_PROBE] =
	                     shared && (join->range == NULL || join->traits->build != LONE_NONE),
	                 .by = {count, next_shift(parent)},
	                 .current = -1};
	join->spill.level = level;
	if (shared)
		join_share_partitions(join, SIDE_BUILD, level->build);
	partition_write_store(&level->by, level->build, join_table_store(join->table),
	                      join->build.word_column);
	join_clear_table(join);
}

void
join_partition_rest(VectorJoin *join, Spill *from)
{
	Level *level = join->spill.level;

	for (Batch *batch; (batch = join_next_build_rows(join, from)) != NULL;)
		partition_write(&level->by, level->build, batch->columns, join->build.word_column,
		                &batch->selection);
}

void
join_end_partitions(VectorJoin *join)
{
	join_end_shared_partitions(join, SIDE_BUILD, join->spill.level->build);
}

void
join_feed_filters_from_partitions(VectorJoin *join, int first, int step)
{
	for (int p = first; p < join->spill.level->by.count; p += step)
	{
		spill_open(join->spill.level->build, p);
		for (Batch *batch; (batch = spill_next(join->spill.level->build)) != NULL;)
			join_feed_filters(join, batch->columns, 0, batch->size);
	}
}

static Batch *
next_probe_rows(VectorJoin *join, const Level *level, const Vector **words)
{
	Batch *batch = level != NULL ? spill_next(level->probe) : join_next_probe_input(join);

	if (batch != NULL)
		*words = level != NULL ? batch->columns[join->probe.ncolumns]
		                       : join_keys_eval(join->probe.keys, batch);
	return batch;
}

Batch *
join_next_probe_partition_rows(VectorJoin *join)
{
	return spill_next(join->spill.level->probe);
}

static void
split_probe(VectorJoin *join, Level *level)
{
	const Vector **columns = palloc((join->probe.ncolumns + 1) * sizeof(Vector *));
	bool late = level->shared[SIDE_PROBE] && !join->sharing.probing;
	Batch *batch;

	level->probe = spill_create(join->probe.ncolumns + 1, join->probe.types, level->by.count);
	if (level->shared[SIDE_PROBE])
		join_share_partitions(join, SIDE_PROBE, level->probe);
	if (level->parent != NULL)
		spill_open(level->parent->probe, level->parent->current);
	while (!late &&
	       (batch = next_probe_rows(join, level->parent, &columns[join->probe.ncolumns])) != NULL)
	{
		if (join->traits->probe != LONE_UNMATCHED)
			word_select_not_null(columns[join->probe.ncolumns], &batch->selection);
		if (batch->selection.count == 0)
			continue;
		for (int c = 0; c < join->probe.ncolumns; c++)
			columns[c] = batch_column_stored(batch, c);
		partition_write(&level->by, level->probe, columns, join->probe.ncolumns, &batch->selection);
	}
	pfree(columns);
	if (level->shared[SIDE_PROBE] && !late)
		join_end_shared_partitions(join, SIDE_PROBE, level->probe);
}

static void
drop_level(VectorJoin *join)
{
	Level *level = join->spill.level;

	spill_destroy(level->build);
	if (level->probe != NULL)
		spill_destroy(level->probe);
	join->spill.level = level->parent;
	pfree(level);
}

static void
forget_history(VectorJoin *join)
{
	if (join->spill.history.bits != NULL)
		pfree(join->spill.history.bits);
	join->spill.history = (ProbeHistory){0};
}

static bool
partition_matters(const VectorJoin *join, const Level *level)
{
	bool has_build = partition_rows(join, level, SIDE_BUILD, level->current) > 0;
	bool has_probe = partition_rows(join, level, SIDE_PROBE, level->current) > 0;

	if (has_build && !has_probe)
		return join->traits->build == LONE_UNMATCHED;
	return has_probe && (has_build || join->traits->probe == LONE_UNMATCHED);
}

/* Turns to the next partition that can yield rows, at whatever level. */
static bool
next_partition(VectorJoin *join)
{
	forget_history(join);
	while (join->spill.level != NULL)
	{
		Level *level = join->spill.level;

		if (level->probe == NULL)
			split_probe(join, level);
		if (level->current >= 0)
		{
			/* Unless partitions are claimed, every process reads a shared one. */
			if (level->shared[SIDE_PROBE] || !level->shared[SIDE_BUILD])
				spill_discard(level->build, level->current);
			spill_discard(level->probe, level->current);
		}
		level->current =
			level->shared[SIDE_PROBE] ? join_claim_partition(join) : level->current + 1;
		if (level->current >= level->by.count)
			drop_level(join);
		else if (partition_matters(join, level))
		{
			spill_open(level->build, level->current);
			return true;
		}
	}
	return false;
}

static bool
worth_splitting(const VectorJoin *join, const Level *level)
{
	uint64 all = 0;

	for (int p = 0; p < level->by.count; p++)
		all += partition_rows(join, level, SIDE_BUILD, p);
	return next_shift(level) < PARTITION_BITS &&
	       partition_rows(join, level, SIDE_BUILD, level->current) < all / 10 * 9;
}

bool
join_next_pass(VectorJoin *join)
{
	ProbeHistory *history = &join->spill.history;
	bool resuming = history->more_passes;

	for (;;)
	{
		if (!resuming && !next_partition(join))
			return false;

		Spill *rows = join->spill.level->build;
		bool complete = join_fill_table(join, rows);

		if (complete || resuming || !worth_splitting(join, join->spill.level))
		{
			history->more_passes = !complete;
			break;
		}
		join_begin_partitions(join, join_count_partitions(join, join_table_rows(join->table)));
		join_partition_rest(join, rows);
	}

	Level *level = join->spill.level;

	if (history->more_passes && history->bits == NULL && join->traits->probe != LONE_NONE)
		history->bits =
			palloc_extended(partition_rows(join, level, SIDE_PROBE, level->current) / 8 + 1,
		                    MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);
	history->position = 0;
	join_index_table(join);
	spill_open(level->probe, level->current);
	join->figures.passes++;
	return true;
}

void
join_drop_partitions(VectorJoin *join)
{
	forget_history(join);
	while (join->spill.level != NULL)
		drop_level(join);
}
