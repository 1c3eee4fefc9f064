/*
 * Lets batches through those of core's nodes that only filter and project.
 */
#include "exec/node/adapter.h"

#include "exec/node/route.h"

#include "executor/executor.h"
#include "optimizer/optimizer.h"

typedef struct Adapter
{
	PlanState *state;
	BatchInput *input;
} Adapter;

bool
adapter_has_batches(PlanState *state)
{
	const BatchRoute *route = route_of_state(state);
	ListCell *cell;

	foreach(cell, route != NULL ? route->children(state) : NIL)
		if (adapter_has_batches(lfirst(cell)))
			return true;
	return node_is_vectorized(state);
}

static bool
reads_only_columns(const Plan *plan)
{
	ListCell *cell;

	foreach(cell, pull_var_clause((Node *) list_make2(plan->qual, plan->targetlist), 0))
		if (lfirst_node(Var, cell)->varattno <= 0)
			return false;
	return true;
}

static Batch *
adapter_next(void *producer)
{
	Adapter *adapter = producer;

	if (IsA(adapter->state, ResultState))
	{
		ResultState *result = (ResultState *) adapter->state;

		if (result->rs_checkqual)
			result->rs_done = !ExecQual(result->resconstantqual, result->ps.ps_ExprContext);
		result->rs_checkqual = false;
		if (result->rs_done)
			return NULL;
	}
	return input_next(adapter->input);
}

static TupleTableSlot *
adapter_exec(PlanState *state)
{
	return output_next(output_of(state));
}

NodeOutput *
adapter_install(PlanState *state)
{
	if (!adapter_has_batches(state) || !reads_only_columns(state->plan))
		return NULL;

	Adapter *adapter = palloc(sizeof(Adapter));
	PlanState *child = linitial(route_of_state(state)->children(state));
	TupleTableSlot *slot =
		ExecInitExtraTupleSlot(state->state, ExecGetResultType(child), &TTSOpsVirtual);

	adapter->state = state;
	adapter->input = input_create(child);
	input_set_streamed(adapter->input);

	NodeOutput *output = output_create(state, slot, adapter_next, adapter);

	output->inputs = list_make1(adapter->input);

	/* The node's projection remembers the real result slot. */
	state->ps_ResultTupleSlot = &output->batch_slot;
	ExecSetExecProcNode(state, adapter_exec);
	return output;
}

BatchInput *
adapter_input(const NodeOutput *output)
{
	return output->next == adapter_next ? ((Adapter *) output->producer)->input : NULL;
}

NodeOutput *
output_of(PlanState *state)
{
	if (state->ExecProcNodeReal == adapter_exec)
		return (NodeOutput *) state->ps_ResultTupleSlot;
	return node_is_vectorized(state) ? ((BatchNode *) state)->output : NULL;
}
