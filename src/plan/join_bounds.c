/*
 * Decides whether a join without an equality can run on vectors, and which of its conditions the
 * table is searched by. The search passes over pairs, and evaluates an operand once for a row and
 * not for each pair. Neither may add an error to core's nested loop, or hide one.
 */
#include "plan/join_plan.h"

#include "exec/expr/effects.h"
#include "exec/expr/expr.h"
#include "exec/join/range_words.h"

#include "optimizer/clauses.h"
#include "optimizer/restrictinfo.h"

/* A parameter may stand for an InitPlan that has not run yet. */
static bool
can_throw(PlannerInfo *root, Expr *expr)
{
	return !expr_is_nothrow(expr) ||
	       !bms_is_empty(effects_expr_params((Node *) expr, root->glob->subplans));
}

/* Whether the rows of a join of these relations may be wanted only up to some number. */
static bool
may_stop_early(const PlannerInfo *root)
{
	const Query *query = root->parse;

	return root->tuple_fraction > 0 && !query->hasAggs && query->sortClause == NIL;
}

/* A semi or anti join of core's reads its inner side only as far as the first match. */
static bool
may_evaluate_for_all(PlannerInfo *root, const JoinShape *shape, Expr *operand, bool built)
{
	const JoinTraits *traits = &join_traits[shape->kind];
	bool is_inner = (built ? traits->build : traits->probe) == LONE_NONE;

	return !can_throw(root, operand) || !(may_stop_early(root) || (!traits->pairs && is_inner));
}

/* `all_reach` tells that no condition but a bound is tested before the clause. */
static bool
is_bound(PlannerInfo *root, const JoinShape *shape, const RestrictInfo *clause, bool all_reach)
{
	if (!join_clause_spans(clause, shape) || contain_subplans((Node *) clause->clause) ||
	    range_operator_of(clause->clause).domain == DOMAIN_NONE)
		return false;

	bool right_is_built = bms_is_subset(clause->right_relids, shape->build_rel->relids);
	ListCell *cell;

	foreach(cell, ((OpExpr *) clause->clause)->args)
		if (all_reach ? !may_evaluate_for_all(root, shape, lfirst(cell),
		                                      foreach_current_index(cell) == right_is_built)
		              : can_throw(root, lfirst(cell)))
			return false;
	return true;
}

/* The same for a condition that stays one. A comparison that has words raises no error itself. */
static bool
clause_can_throw(PlannerInfo *root, Expr *clause)
{
	if (range_operator_of(clause).domain == DOMAIN_NONE)
		return can_throw(root, clause);
	return can_throw(root, linitial(((OpExpr *) clause)->args)) ||
	       can_throw(root, lsecond(((OpExpr *) clause)->args));
}

bool
join_choose_bounds(PlannerInfo *root, JoinShape *shape)
{
	List **tests = shape->kind == JOIN_KIND_INNER ? &shape->filters : &shape->conditions;
	List *all = extract_actual_clauses(list_concat_copy(shape->conditions, shape->filters), false);
	List *rest = NIL;
	bool throws = false;
	ListCell *cell;

	if (effects_expr_is_volatile((Node *) all, root->glob->subplans))
		return false;
	foreach(cell, join_order_clauses(root, *tests))
	{
		RestrictInfo *clause = lfirst(cell);

		if (!throws && list_length(shape->bounds) < MAX_JOIN_BOUNDS &&
		    is_bound(root, shape, clause, rest == NIL))
			shape->bounds = lappend(shape->bounds, clause);
		else
		{
			throws |= clause_can_throw(root, clause->clause);
			rest = lappend(rest, clause);
		}
	}
	*tests = rest;

	/* Which pairs are tested before the first match or the last wanted row depends on the order. */
	return !throws || (join_traits[shape->kind].pairs && !may_stop_early(root));
}
