/*
 * Adds up the costs that JIT compilation could lower.
 */
#include "plan/jit.h"

#include "exec/expr/effects.h"
#include "plan/nodes.h"

#include "access/parallel.h"
#include "jit/jit.h"
#include "miscadmin.h"
#include "optimizer/clauses.h"
#include "utils/memutils.h"

typedef struct CoreWork
{
	Cost cost;
	bool met_vectorized;
} CoreWork;

/* A node's cost without its children's. It is not known where it includes that of subplans. */
static Cost
own_cost(const Plan *plan, List *children)
{
	Cost cost = plan->total_cost;
	ListCell *cell;

	if (contain_subplans((Node *) plan->qual) || contain_subplans((Node *) plan->targetlist))
		return 0;
	foreach(cell, children)
		cost -= lfirst(cell) != NULL ? ((Plan *) lfirst(cell))->total_cost : 0;
	if (IsA(plan, NestLoop) && !IsA(plan->righttree, Material))
		cost -= (plan->lefttree->plan_rows - 1) * plan->righttree->total_cost;
	return Max(cost, 0);
}

static bool
evaluates_expressions(const Plan *plan)
{
	return !IsA(plan, Sort) && !IsA(plan, IncrementalSort) && !IsA(plan, Material) &&
	       !IsA(plan, Gather) && !IsA(plan, GatherMerge) && !IsA(plan, Append) &&
	       !IsA(plan, MergeAppend) && !IsA(plan, CteScan);
}

static void
add_work(const Plan *plan, CoreWork *work)
{
	ListCell *cell;

	if (plan == NULL)
		return;
	check_stack_depth();

	List *children = effects_plan_children(plan);

	if (plan_is_vectorized(plan))
		work->met_vectorized = true;
	else if (evaluates_expressions(plan))
		work->cost += own_cost(plan, children);
	foreach(cell, children)
		add_work(lfirst(cell), work);
}

int
jit_reconsider(const PlannedStmt *statement)
{
	int flags = statement->jitFlags;
	CoreWork work = {0};
	ListCell *cell;

	/* A worker gets the leader's decision. */
	if (flags == PGJIT_NONE || IsParallelWorker())
		return flags;
	add_work(statement->planTree, &work);
	foreach(cell, statement->subplans)
		add_work(lfirst(cell), &work);
	if (work.cost < jit_optimize_above_cost)
		flags &= ~PGJIT_OPT3;
	if (work.cost < jit_inline_above_cost)
		flags &= ~PGJIT_INLINE;
	if (work.cost < jit_above_cost)
		flags = PGJIT_NONE;
	return work.met_vectorized ? flags : statement->jitFlags;
}
