/*
 * The rewrites that do not always pay. Each is tried once, on the best form so far.
 */
#include "plan/forms.h"
#include "exec/expr/effects.h"

#include "plan/constants.h"
#include "plan/cte_path.h"
#include "plan/membership.h"
#include "plan/nodes.h"

#include "miscadmin.h"

typedef struct Rewrite
{
	bool (*may_apply)(Query *statement);
	bool (*rewrite)(Query *statement); /* in place; false if it finds nothing to change */
} Rewrite;

static const Rewrite rewrites[] = {
	{membership_may_apply, membership_rewrite},
	{cte_may_inline, cte_inline},
};

static Bitmapset *
add_init_plans(Bitmapset *numbers, const Plan *plan)
{
	ListCell *cell;

	if (plan == NULL)
		return numbers;
	check_stack_depth();
	foreach(cell, plan->initPlan)
		numbers = bms_add_member(numbers, lfirst_node(SubPlan, cell)->plan_id);
	foreach(cell, effects_plan_children(plan))
		numbers = add_init_plans(numbers, lfirst(cell));
	return numbers;
}

/* Takes all subplans but InitPlans to be hashed: the others have few rows, or cost far more. */
static Cost
statement_cost(const PlannedStmt *statement)
{
	Cost cost = statement->planTree->total_cost;
	Bitmapset *initial = add_init_plans(NULL, statement->planTree);
	ListCell *cell;

	foreach(cell, statement->subplans)
		initial = add_init_plans(initial, lfirst(cell));
	foreach(cell, statement->subplans)
		if (lfirst(cell) != NULL && !bms_is_member(foreach_current_index(cell) + 1, initial))
			cost += ((Plan *) lfirst(cell))->plan_rows * COST_HASH_SUBPLAN_ROW;
	return cost;
}

static bool
has_other_forms(const PlannerCall *call, Query *query)
{
	/* A cursor may never be read further than its first row. */
	if (!plan_enable_custom_scan || (call->options & CURSOR_OPT_FAST_PLAN) ||
	    (query->commandType != CMD_SELECT && query->commandType != CMD_INSERT))
		return false;
	for (Size i = 0; i < lengthof(rewrites); i++)
		if (rewrites[i].may_apply(query))
			return !contain_volatile_functions((Node *) query);
	return false;
}

PlannedStmt *
forms_plan(const PlannerCall *call, Query *query)
{
	if (!has_other_forms(call, query))
		return decorrelate_plan(call, query);

	PlannedStmt *best = decorrelate_plan(call, copyObjectImpl(query));

	for (Size i = 0; i < lengthof(rewrites) && statement_cost(best) >= COST_SECOND_PLAN; i++)
	{
		Query *form = rewrites[i].may_apply(query) ? copyObjectImpl(query) : NULL;

		if (form == NULL || !rewrites[i].rewrite(form))
			continue;

		PlannedStmt *plan = decorrelate_plan(call, copyObjectImpl(form));

		if (statement_cost(plan) < statement_cost(best))
		{
			best = plan;
			query = form;
		}
	}
	return best;
}
