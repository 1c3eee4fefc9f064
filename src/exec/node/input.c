/*
 * A child plan's output as batches.
 *
 * The vectorized nodes at the top of the child, or under the nodes of route.c, are told to return
 * batch slots in place of rows. Whatever still arrives as rows is collected.
 */
#include "exec/expr/effects.h"
#include "exec/node/adapter.h"
#include "exec/node/route.h"
#include "vector/row_collector.h"

#include "executor/executor.h"
#include "miscadmin.h"

/* A consumer that may stop early first gets this many collected rows, then twice as many. */
#define FIRST_READ_AHEAD 4

struct BatchInput
{
	PlanState *state;
	PlanState *parent;
	List *outputs; /* that send their batches here */
	bool streamed;
	Demand demand;
	bool examined; /* is_volatile is known */
	bool is_volatile;

	RowCollector *collector;
	bool may_read_ahead;
	int read_ahead;
	Batch *pending; /* arrived behind collected rows */
	bool finished;
};

static void
request_batches(BatchInput *input, PlanState *state)
{
	const BatchRoute *route = route_of_state(state);
	NodeOutput *output = output_of(state);
	ListCell *cell;

	if (route != NULL && route->needs_adapter)
		output = adapter_install(state);
	else if (route != NULL)
		foreach(cell, route->children(state))
			request_batches(input, lfirst(cell));

	/* An output that several children of an Append share is listed for the one that made it. */
	if (output != NULL && output->state == state)
	{
		output->wants_batches = true;
		input->outputs = lappend(input->outputs, output);
	}
}

/* Whether nobody can tell if more rows are read from a plan than are used. */
static bool
may_read_ahead(PlanState *state)
{
	Plan *plan = state->plan;

	if (!expr_all_nothrow(plan->qual) || !expr_all_nothrow(plan->targetlist))
		return false;
	switch (nodeTag(plan))
	{
		case T_SeqScan:
		case T_IndexScan:
		case T_IndexOnlyScan:
		case T_BitmapHeapScan:
		case T_FunctionScan:
		case T_Sort:
			return true;
		case T_Agg:
			return ((Agg *) plan)->aggstrategy == AGG_HASHED;
		case T_CustomScan:
			return node_is_vectorized(state) && output_of(state)->inputs == NIL;
		case T_Append:
			for (int i = 0; i < ((AppendState *) state)->as_nplans; i++)
				if (!may_read_ahead(((AppendState *) state)->appendplans[i]))
					return false;
			return true;
		default:
			return false;
	}
}

BatchInput *
input_create(PlanState *state)
{
	BatchInput *input = palloc0(sizeof(BatchInput));

	input->state = state;
	input->read_ahead = FIRST_READ_AHEAD;
	request_batches(input, state);
	return input;
}

BatchInput *
input_adopt(BatchNode *node, PlanState *state)
{
	BatchInput *input = input_create(state);

	input->parent = &node->css.ss.ps;
	node->css.custom_ps = lappend(node->css.custom_ps, input->state);
	node->output->inputs = lappend(node->output->inputs, input);
	return input;
}

BatchInput *
input_begin(BatchNode *node, Plan *plan, int eflags)
{
	eflags &= ~(EXEC_FLAG_BACKWARD | EXEC_FLAG_MARK);
	return input_adopt(node, ExecInitNode(plan, node->css.ss.ps.state, eflags));
}

void
input_set_streamed(BatchInput *input)
{
	input->streamed = true;
}

bool
input_is_streamed(const BatchInput *input)
{
	return input->streamed;
}

bool
input_is_volatile(BatchInput *input)
{
	if (!input->examined)
		input->is_volatile =
			effects_plan_is_volatile(input->state->plan, effects_subplans(input->state));
	input->examined = true;
	return input->is_volatile;
}

void
input_set_demand(BatchInput *input, Demand demand)
{
	input->demand = demand;
}

/* The batch behind a batch slot, which the Appends on its way have counted as one row. */
static Batch *
receive_batch(BatchInput *input, TupleTableSlot *batch_slot)
{
	Batch *batch = &((NodeOutput *) batch_slot)->targets.batch;
	PlanState *state = input->state;

	while (state->instrument != NULL && IsA(state, AppendState))
	{
		AppendState *append = (AppendState *) state;

		state->instrument->tuplecount += batch->selection.count - 1;
		state = append->appendplans[append->as_whichplan];
	}
	return batch;
}

/* The numerics that workers send were mostly scaled, and are far quicker to work on that way. */
static bool
has_gather(const Plan *plan)
{
	ListCell *cell;

	check_stack_depth();
	if (plan == NULL || IsA(plan, Gather) || IsA(plan, GatherMerge))
		return plan != NULL;
	foreach(cell, effects_plan_children(plan))
		if (has_gather(lfirst(cell)))
			return true;
	return false;
}

/* Starts a batch of collected rows. Returns how many it may have. */
static int
start_collecting(BatchInput *input)
{
	if (input->collector == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(input->state->state->es_query_cxt);

		input->collector =
			row_collector_create(ExecGetResultType(input->state), has_gather(input->state->plan));
		input->may_read_ahead = may_read_ahead(input->state);
		MemoryContextSwitchTo(caller);
	}
	row_collector_reset(input->collector);
	if (input->demand.interleaved)
		return 1;
	if (demand_reads_all(&input->demand))
		return VECTOR_SIZE;
	if (!input->may_read_ahead)
		return 1;
	input->read_ahead = Min(2 * input->read_ahead, VECTOR_SIZE);
	return input->read_ahead / 2;
}

/* The next row. NULL at the end, and if a batch has become pending instead. */
static TupleTableSlot *
next_row(BatchInput *input)
{
	MemoryContext caller = MemoryContextSwitchTo(input->state->state->es_query_cxt);
	TupleTableSlot *slot = ExecProcNode(input->state);

	MemoryContextSwitchTo(caller);
	if (TupIsNull(slot))
		input->finished = true;
	else if (slot->tts_ops == &output_batch_slot_ops)
		input->pending = receive_batch(input, slot);
	else
		return slot;
	return NULL;
}

Batch *
input_next(BatchInput *input)
{
	TupleTableSlot *slot = input->pending != NULL || input->finished ? NULL : next_row(input);

	if (slot == NULL)
	{
		Batch *batch = input->pending;

		input->pending = NULL;
		return batch;
	}

	int room = start_collecting(input);

	while (slot != NULL && row_collector_add(input->collector, slot) && --room > 0)
		slot = next_row(input);
	return row_collector_batch(input->collector);
}

/* Core's rescan of a SubqueryScan or Result knows nothing of its adapter. */
static void
forget_position(BatchInput *input)
{
	ListCell *cell;

	input->pending = NULL;
	input->finished = false;
	input->read_ahead = FIRST_READ_AHEAD;
	foreach(cell, input->outputs)
		if (adapter_input(lfirst(cell)) != NULL)
		{
			output_rescan(lfirst(cell));
			forget_position(adapter_input(lfirst(cell)));
		}
}

void
input_rescan(BatchInput *input)
{
	Bitmapset *changed = input->parent->chgParam;

	forget_position(input);
	if (changed != NULL)
		UpdateChangedParamSet(input->state, changed);

	/* With changed parameters, the next ExecProcNode() does it. */
	if (input->state->chgParam == NULL)
		ExecReScan(input->state);
}

void
input_end(BatchInput *input)
{
	ExecEndNode(input->state);
}

PlanState *
input_state(const BatchInput *input)
{
	return input->state;
}

void
input_push_filter(BatchInput *input, int column, ColumnFilter *filter)
{
	ListCell *cell;

	if (input_is_volatile(input))
		return;
	foreach(cell, input->outputs)
	{
		NodeOutput *output = lfirst(cell);
		BatchNode *node = output->producer;
		int source = output_source_column(output, column);

		if (source >= 0 && adapter_input(output) != NULL)
			input_push_filter(adapter_input(output), source, filter);
		else if (source >= 0 && node->methods->push_filter != NULL)
			node->methods->push_filter(node, source, filter);
	}
}

/* `columns` holds, for each of the consumer's columns, the input's column or -1. */
static void
offer_zones(BatchInput *input, ZoneConsumer consumer, void *arg, List *columns)
{
	ListCell *cell;

	foreach(cell, input->outputs)
	{
		NodeOutput *output = lfirst(cell);
		BatchNode *node = output->producer;
		Plan *plan = output->state->plan;
		List *sources = list_copy(columns);
		ListCell *source;

		if (output->always_by_row || output->targets.throwing != NIL ||
		    output->targets.params != NULL)
			continue;
		foreach(source, sources)
			if (lfirst_int(source) >= 0)
				lfirst_int(source) = output_source_column(output, lfirst_int(source));

		if (adapter_input(output) != NULL && plan->qual == NIL)
			offer_zones(adapter_input(output), consumer, arg, sources);
		else if (adapter_input(output) == NULL && node->methods->offer_zones != NULL)
			node->methods->offer_zones(node, consumer, arg, sources);
	}
}

void
input_offer_zones(BatchInput *input, ZoneConsumer consumer, void *arg)
{
	List *columns = NIL;

	for (int i = 0; i < list_length(input->state->plan->targetlist); i++)
		columns = lappend_int(columns, i);
	offer_zones(input, consumer, arg, columns);
}
