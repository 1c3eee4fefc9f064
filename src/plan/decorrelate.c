/*
 * Chooses which of a statement's correlated subqueries become joins. A join computes the result for
 * every key, asked for or not, so the statement is planned both ways and the cheaper plan wins.
 */
#include "plan/decorrelate.h"

#include "exec/expr/effects.h"
#include "exec/join/plan.h"
#include "plan/constants.h"
#include "plan/decorrelate_query.h"
#include "plan/nodes.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"

/* The statement that is being planned for a comparison. Only its address is used. */
static const Query *on_trial;

static bool
visit_queries(Node *node, void *context)
{
	Rewrite *rewrite = context;

	if (node == NULL)
		return false;
	if (!IsA(node, Query))
		return expression_tree_walker(node, visit_queries, rewrite);

	Query *query = (Query *) node;

	/* A join would lock the grouped rows too, and could not recheck them. */
	if (query->rowMarks != NIL)
		return false;
	rewrite->levels = lcons(query, rewrite->levels);
	query_tree_walker(query, visit_queries, rewrite, QTW_IGNORE_JOINALIASES);
	if (query->commandType == CMD_SELECT)
		decorrelate_query(rewrite);
	rewrite->levels = list_delete_first(rewrite->levels);
	return false;
}

/* Converts the chosen subqueries in place, and returns how many there are to choose from. */
static int
convert(Query *query, uint32 chosen)
{
	Rewrite rewrite = {.chosen = chosen};

	visit_queries((Node *) query, &rewrite);
	return rewrite.candidates;
}

bool
decorrelate_is_comparing(const PlannerInfo *root)
{
	while (root->parent_root != NULL)
		root = root->parent_root;
	return root->parse == on_trial;
}

static PlannedStmt *
plan_trial(const PlannerCall *call, const Query *query, uint32 chosen)
{
	Query *copy = copyObjectImpl(query);

	convert(copy, chosen);
	on_trial = copy;
	return call->plan(copy, call->text, call->options, call->parameters);
}

static Cost
probed_scans_cost(const Plan *plan, bool in_loop)
{
	Cost cost = 0;
	ListCell *cell;

	if (plan == NULL)
		return 0;
	check_stack_depth();

	bool probes =
		in_loop && IsA(plan, CustomScan) && ((CustomScan *) plan)->methods == &probe_methods;

	foreach(cell, effects_plan_children(plan))
		cost += probes ? ((Plan *) lfirst(cell))->total_cost
		               : probed_scans_cost(lfirst(cell), in_loop || IsA(plan, NestLoop));
	return cost;
}

/*
 * A probe spreads the cost of its table over many calls of a subplan. One in a nested loop builds
 * it in the first call, however few follow.
 */
static Cost
trial_cost(const PlannedStmt *statement)
{
	Cost cost = statement->planTree->total_cost;
	ListCell *cell;

	foreach(cell, statement->subplans)
		cost += probed_scans_cost(lfirst(cell), false);
	return cost;
}

PlannedStmt *
decorrelate_plan(const PlannerCall *call, Query *query)
{
	/* A cursor may never be read further than its first row. */
	bool applies = plan_enable_custom_scan && !(call->options & CURSOR_OPT_FAST_PLAN) &&
	               plan_enable_decorrelation && enable_hashjoin &&
	               (query->commandType == CMD_SELECT || query->commandType == CMD_INSERT);
	int candidates = applies ? convert(query, 0) : 0;

	/* An earlier trial's memory may be this statement's by now. */
	if (on_trial == query)
		on_trial = NULL;

	/* A join would change for which rows, and in which order, volatile functions are called. */
	if (candidates == 0 || contain_volatile_functions((Node *) query))
		return call->plan(query, call->text, call->options, call->parameters);

	PlannedStmt *plain = plan_trial(call, query, 0);

	if (trial_cost(plain) < COST_SECOND_PLAN)
		return plain;

	uint32 chosen = (1U << candidates) - 1;
	PlannedStmt *best = plan_trial(call, query, chosen);

	/* One subquery that is left can hide what the others gain, so they are taken out one by one. */
	for (int candidate = 0; candidate < candidates; candidate++)
	{
		uint32 others = chosen & ~(1U << candidate);
		PlannedStmt *trial = others != 0 ? plan_trial(call, query, others) : plain;

		if (trial_cost(best) > DECORRELATION_MARGIN * trial_cost(trial))
		{
			best = trial;
			chosen = others;
		}
	}
	return best;
}
