/*
 * Works out, from the top of a plan down, which nodes are read to their end.
 */
#include "exec/node/demand.h"

#include "exec/expr/effects.h"
#include "exec/node/output.h"
#include "exec/node/route.h"

#include "nodes/nodeFuncs.h"

/*
 * A node, and the chain of those above it that ask for its rows only as they are asked. The chain
 * ends with one that reads its whole input at once, for which reads_all is left false.
 */
typedef struct Consumer
{
	PlanState *state;
	bool reads_all;
	const struct Consumer *above;
} Consumer;

static void visit(const Consumer *node);

/* Whether one of core's nodes reads all of a child before it returns a row. */
static bool
blocks(const PlanState *state)
{
	if (IsA(state, AggState))
		return ((AggState *) state)->aggstrategy == AGG_PLAIN ||
		       ((AggState *) state)->aggstrategy == AGG_HASHED;
	return IsA(state, SortState) || IsA(state, HashState);
}

/* Whether one of core's nodes reads all of a child if it is itself read to its end. */
static bool
passes_demand(const PlanState *state, const PlanState *child)
{
	switch (nodeTag(state))
	{
		case T_NestLoopState:
			return child == outerPlanState(state) ||
			       !(((JoinState *) state)->single_match ||
			         ((JoinState *) state)->jointype == JOIN_ANTI);
		case T_HashJoinState:
		case T_AggState:
		case T_ModifyTableState:
		case T_MergeAppendState:
		case T_ProjectSetState:
		case T_MaterialState:
		case T_MemoizeState:
		case T_IncrementalSortState:
		case T_GroupState:
		case T_UniqueState:
		case T_LockRowsState:
		case T_GatherState:
		case T_GatherMergeState:
			return true;
		case T_WindowAggState:
			return ((WindowAgg *) state->plan)->runCondition == NIL;
		default:
			return route_of_state(state) != NULL;
	}
}

static SubPlanState *
find_subplan(List *subplans, const PlanState *child)
{
	ListCell *cell;

	foreach(cell, subplans)
		if (lfirst_node(SubPlanState, cell)->planstate == child)
			return lfirst(cell);
	return NULL;
}

/* A vectorized node's inputs are visited apart from its subplans. */
static bool
visit_child(PlanState *child, void *arg)
{
	const Consumer *parent = arg;
	SubPlanState *sub = find_subplan(parent->state->initPlan, child);
	Consumer node = {.state = child, .above = parent};
	Consumer alone = {.state = parent->state};

	if (sub == NULL)
		sub = find_subplan(parent->state->subPlan, child);
	if (sub != NULL)
		node.reads_all = sub->subplan->useHashTable || sub->subplan->subLinkType == ARRAY_SUBLINK;
	else if (output_of(parent->state) != NULL)
		return false;
	else
		node.reads_all =
			blocks(parent->state) || (parent->reads_all && passes_demand(parent->state, child));
	if (sub != NULL || blocks(parent->state))
		node.above = sub != NULL ? NULL : &alone;
	visit(&node);
	return false;
}

static Demand
summarize(const Consumer *node)
{
	Demand demand = {.reads_all = node->reads_all};

	for (const Consumer *consumer = node->above; consumer != NULL && consumer->reads_all;
	     consumer = consumer->above)
		if (IsA(consumer->state, HashJoinState) ||
		    (node_is_vectorized(consumer->state) &&
		     ((BatchNode *) consumer->state)->methods->peeks))
			demand.joins = lappend(demand.joins, consumer->state);
	return demand;
}

static bool
any_is_volatile(const Consumer *consumer)
{
	for (; consumer != NULL; consumer = consumer->above)
		if (effects_node_is_volatile(consumer->state->plan, effects_subplans(consumer->state)))
			return true;
	return false;
}

static void
visit_input(const Consumer *parent, BatchInput *input)
{
	bool streamed = input_is_streamed(input);
	Consumer alone = {.state = parent->state};
	Consumer node = {input_state(input), parent->reads_all || !streamed,
	                 streamed ? parent : &alone};
	Demand demand = summarize(&node);

	demand.interleaved = input_is_volatile(input) && any_is_volatile(node.above);
	input_set_demand(input, demand);
	visit(&node);
}

static void
visit(const Consumer *node)
{
	NodeOutput *output = output_of(node->state);
	ListCell *cell;

	if (output != NULL)
	{
		output->demand = summarize(node);
		foreach(cell, output->inputs)
			visit_input(node, lfirst(cell));
	}
	planstate_tree_walker(node->state, visit_child, unconstify(Consumer *, node));
}

void
demand_propagate(PlanState *state, bool reads_all)
{
	MemoryContext caller = MemoryContextSwitchTo(state->state->es_query_cxt);

	visit(&(Consumer){.state = state, .reads_all = reads_all});
	MemoryContextSwitchTo(caller);
}

bool
demand_reads_all(const Demand *demand)
{
	ListCell *cell;

	foreach(cell, demand->joins)
		if (IsA(lfirst(cell), HashJoinState)
		        ? ((HashJoinState *) lfirst(cell))->hj_HashTable == NULL
		        : ((BatchNode *) lfirst(cell))->peeking)
			return false;
	return demand->reads_all;
}
