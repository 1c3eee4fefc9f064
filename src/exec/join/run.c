/*
 * Takes a hash join through its phases, a batch at a time.
 */
#include "exec/join/state.h"

#include "exec/expr/effects.h"

static const Vector *
load_step_column(Batch *step, int column)
{
	return batch_column_stored(step->owner, column);
}

/* Narrows the view to the next row of the batch behind it. False if there is none. */
static bool
next_step(VectorJoin *join)
{
	Batch *source = join->probe.step.owner;

	if (source == NULL || join->probe.steps_done == source->selection.count)
		return false;
	memset(join->probe.step.columns, 0, join->probe.step.ncolumns * sizeof(Vector *));
	join->probe.step.selection.count = 1;
	join->probe.step.selection.rows[0] = source->selection.rows[join->probe.steps_done++];
	return true;
}

Batch *
join_next_probe_input(VectorJoin *join)
{
	Batch *batch = join->probe.peeked;

	join->probe.peeked = NULL;
	return batch != NULL ? batch : input_next(join->probe.input);
}

static bool
goes_stepwise(const VectorJoin *join)
{
	const JoinConditions *conditions = &join->conditions;
	bool can_throw = conditions->can_throw || join->probe.keys->can_throw ||
	                 effects_params_are_pending(conditions->params, join->node.css.ss.ps.state);

	return conditions->is_volatile || (can_throw && !node_is_read_in_full(&join->node));
}

static Batch *
next_probe_rows(VectorJoin *join)
{
	if (next_step(join))
		return &join->probe.step;

	Batch *batch =
		join->spill.spilled ? join_next_probe_partition_rows(join) : join_next_probe_input(join);

	join->probe.step.owner = NULL;

	/* Passes over one partition keep their history by whole batches. */
	if (batch == NULL || !goes_stepwise(join) || join->spill.history.bits != NULL)
		return batch;
	if (join->probe.step.columns == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(join->node.css.ss.ps.state->es_query_cxt);

		/* A spilled batch has one more column, its words. */
		batch_init(&join->probe.step, join->probe.ncolumns + 1, load_step_column, NULL);
		MemoryContextSwitchTo(caller);
	}
	join->probe.step.size = batch->size;
	join->probe.step.owner = batch;
	join->probe.steps_done = 0;
	next_step(join);
	return &join->probe.step;
}

static JoinPhase
finish_pass(VectorJoin *join)
{
	return join->spill.spilled && join_next_pass(join) ? PHASE_PROBE : PHASE_DONE;
}

/* Of a shared table, the last process to finish probing emits them. */
static bool
emits_unmatched(VectorJoin *join)
{
	return join->traits->build == LONE_UNMATCHED &&
	       (!join->marks.shared || join_is_last_to_finish(join));
}

bool
join_needs_table(VectorJoin *join)
{
	if (join->traits->build == LONE_UNMATCHED ||
	    !(join->build.can_throw ||
	      effects_params_are_pending(join->build.params, join->node.css.ss.ps.state)))
		return true;
	join->node.peeking = true;
	join->probe.peeked = input_next(join->probe.input);
	join->node.peeking = false;
	return join->probe.peeked != NULL;
}

static bool
prepare_table(VectorJoin *join)
{
	if (join->table_complete)
		return true;
	join_reset_filters(join);
	if (join->sharing.shared != NULL)
		return join_build_together(join);
	if (!join_needs_table(join))
		return false;
	join_build(join);
	return true;
}

static void
start(VectorJoin *join)
{
	bool built = prepare_table(join);

	join->phase = PHASE_PROBE;
	if (!built || (join->figures.build_rows == 0 && join->traits->probe != LONE_UNMATCHED))
		join->phase = PHASE_DONE;
	else if (join->spill.spilled)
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
		              join->spill.spilled ? batch_column(batch, join->probe.ncolumns)
		                                  : join_keys_eval(join->probe.keys, batch),
		              goes_stepwise(join));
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
		if (join->phase == PHASE_PROBE && emits_unmatched(join))
			join->phase = PHASE_UNMATCHED;
		else
			join->phase = finish_pass(join);
	}
	return batch;
}
