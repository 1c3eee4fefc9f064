/*
 * Takes a hash join through its phases, a batch at a time.
 */
#include "exec/join/state.h"

#include "exec/expr/effects.h"

static const Vector *
load_step_column(Batch *step, int column)
{
	return batch_column(step->owner, column);
}

/* Narrows the view to the next row of the batch behind it. False if there is none. */
static bool
next_step(VectorJoin *join)
{
	Batch *source = join->step.owner;

	if (source == NULL || join->steps_done == source->selection.count)
		return false;
	join->step.selection.count = 1;
	join->step.selection.rows[0] = source->selection.rows[join->steps_done++];
	return true;
}

Batch *
join_next_probe_input(VectorJoin *join)
{
	Batch *batch = join->peeked;

	join->peeked = NULL;
	return batch != NULL ? batch : input_next(join->probe_input);
}

static Batch *
next_probe_rows(VectorJoin *join)
{
	if (next_step(join))
		return &join->step;

	Batch *batch =
		join->spilled ? join_next_probe_partition_rows(join) : join_next_probe_input(join);

	join->step.owner = NULL;
	join->stepwise = join->is_volatile || (join->can_throw && !node_is_read_in_full(&join->node));

	/* Passes over one partition keep their history by whole batches. */
	if (batch == NULL || !join->stepwise || join->history.bits != NULL)
		return batch;
	join->step.size = batch->size;
	join->step.ncolumns = batch->ncolumns;
	join->step.columns = batch->columns;
	join->step.load = load_step_column;
	join->step.owner = batch;
	join->steps_done = 0;
	next_step(join);
	return &join->step;
}

/* The phase that follows when this process has no probe rows left at all. */
static JoinPhase
finish_probing(VectorJoin *join)
{
	if (join->shared != NULL && join->traits->build == LONE_UNMATCHED &&
	    BarrierArriveAndDetach(&join->shared->barrier) && join_next_shared_rows(join, true))
		return PHASE_LAST_UNMATCHED;
	return PHASE_DONE;
}

static JoinPhase
finish_pass(VectorJoin *join)
{
	return join->spilled && join_next_pass(join) ? PHASE_PROBE : finish_probing(join);
}

/* False if the probe side turns out to be empty, so that nothing needs the table. */
static bool
needs_table(VectorJoin *join)
{
	if (join->traits->build == LONE_UNMATCHED ||
	    !(join->build_can_throw ||
	      effects_params_are_pending(join->table_params, join->node.css.ss.ps.state)))
		return true;
	join->node.peeking = true;
	join->peeked = input_next(join->probe_input);
	join->node.peeking = false;
	return join->peeked != NULL;
}

static bool
prepare_table(VectorJoin *join)
{
	if (join->table_complete)
		return true;
	for (int k = 0; k < join->build_keys->count; k++)
		if (join->filters[k] != NULL)
			key_filter_reset(join->filters[k]);
	return needs_table(join) && join_build(join);
}

static void
start(VectorJoin *join)
{
	bool built = prepare_table(join);

	join->phase = PHASE_PROBE;
	if (!built || (join->build_rows == 0 && join->traits->probe != LONE_UNMATCHED))
		join->phase = PHASE_DONE;
	else if (join->spilled)
		join->phase = finish_pass(join);
}

static Batch *
probe(VectorJoin *join)
{
	Batch *batch;

	while ((batch = matcher_next(join->matcher)) == NULL)
	{
		if ((batch = next_probe_rows(join)) == NULL)
			return NULL;
		matcher_start(join->matcher, batch,
		              join->spilled ? batch->columns[join->nprobe]
		                            : join_keys_eval(join->probe_keys, batch));
	}
	return batch;
}

Batch *
join_next_batch(BatchNode *node)
{
	VectorJoin *join = (VectorJoin *) node;
	Batch *batch = NULL;

	if (join->phase == PHASE_BUILD)
		start(join);
	while (batch == NULL && join->phase != PHASE_DONE)
	{
		batch = join->phase == PHASE_PROBE ? probe(join) : matcher_next_unmatched(join->matcher);
		if (batch != NULL)
			break;
		if (join->phase == PHASE_LAST_UNMATCHED)
			join->phase = join_next_shared_rows(join, false) ? PHASE_LAST_UNMATCHED : PHASE_DONE;
		else if (join->phase == PHASE_PROBE && join->traits->build == LONE_UNMATCHED &&
		         join->shared == NULL)
			join->phase = PHASE_UNMATCHED;
		else
			join->phase = finish_pass(join);
	}
	return batch;
}
