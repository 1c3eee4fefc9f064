/*
 * Works out which plan nodes are read to their end. Only those may evaluate, a batch at a time,
 * expressions that can throw: elsewhere the error could come from a row that nobody asks for.
 */
#include "exec/hooks.h"
#include "exec/output.h"

#include "nodes/nodeFuncs.h"

typedef struct Demand
{
	PlanState *parent;
	bool drained;
} Demand;

static bool
join_drains(const JoinState *join, const PlanState *child)
{
	/* A merge join stops when either side ends, and a nested loop may stop at the first match. */
	if (IsA(join, MergeJoinState))
		return false;
	return child == outerPlanState(join) || !(join->single_match || join->jointype == JOIN_ANTI);
}

static bool
is_drained(PlanState *parent, bool parent_drained, PlanState *child)
{
	switch (nodeTag(parent))
	{
		case T_SortState:
		case T_HashState:
			return true;
		case T_AggState:
			return parent_drained || ((AggState *) parent)->aggstrategy == AGG_PLAIN ||
			       ((AggState *) parent)->aggstrategy == AGG_HASHED;
		case T_NestLoopState:
		case T_MergeJoinState:
		case T_HashJoinState:
			return parent_drained && join_drains((JoinState *) parent, child);
		case T_ModifyTableState:
		case T_AppendState:
		case T_MergeAppendState:
		case T_ResultState:
		case T_ProjectSetState:
		case T_SubqueryScanState:
		case T_MaterialState:
		case T_MemoizeState:
		case T_IncrementalSortState:
		case T_GroupState:
		case T_UniqueState:
		case T_LockRowsState:
		case T_GatherState:
		case T_GatherMergeState:
			return parent_drained;
		case T_WindowAggState:
			return parent_drained && ((WindowAgg *) parent->plan)->runCondition == NIL;
		default:
			return false;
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

static bool
visit_child(PlanState *child, void *arg)
{
	const Demand *demand = arg;
	PlanState *parent = demand->parent;
	SubPlanState *sub = find_subplan(parent->initPlan, child);

	if (sub == NULL)
		sub = find_subplan(parent->subPlan, child);
	if (sub != NULL)
		demand_propagate(child,
		                 sub->subplan->useHashTable || sub->subplan->subLinkType == ARRAY_SUBLINK);
	else if (!node_is_vectorized(parent))
		demand_propagate(child, is_drained(parent, demand->drained, child));
	return false;
}

void
demand_propagate(PlanState *state, bool drained)
{
	Demand demand = {state, drained};

	if (node_is_vectorized(state))
	{
		BatchNode *node = (BatchNode *) state;
		ListCell *cell;

		node->drained = node->output->drained = drained;
		foreach(cell, node->inputs)
			demand_propagate(input_state(lfirst(cell)), input_set_drained(lfirst(cell), drained));
	}
	planstate_tree_walker(state, visit_child, &demand);
}
