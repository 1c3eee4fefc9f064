/*
 * Whether anyone can tell how often, and in which order, an expression or a plan is evaluated.
 * Unlike core's tests of expressions, these look into subplans. `subplans` is the statement's list
 * of them, the planner's or the executor's.
 */
#ifndef COLUMNAR_EXEC_EXPR_EFFECTS_H
#define COLUMNAR_EXEC_EXPR_EFFECTS_H

#include "compat.h"

#include "nodes/execnodes.h"

/* The custom scan that runs a subplan, whose number is the first entry of its custom_private. */
#define EFFECTS_CTE_SCAN "ColumnarCteScan"

/* Whether an expression, or a list of them, may call a volatile function. */
extern bool effects_expr_is_volatile(Node *expr, List *subplans);

/* The same for a plan node's own work, and for that of the node and all below it. */
extern bool effects_node_is_volatile(const Plan *plan, List *subplans);
extern bool effects_plan_is_volatile(const Plan *plan, List *subplans);

/* Whether running the plan may raise an error that depends on the data, or have a side effect. */
extern bool effects_plan_can_throw(const Plan *plan, List *subplans);

/* The PARAM_EXEC parameters that an expression and its subplans read. */
extern Bitmapset *effects_expr_params(Node *expr, List *subplans);

/* Whether reading one of the parameters would run an InitPlan, which may raise an error. */
extern bool effects_params_are_pending(const Bitmapset *params, const EState *estate);

/* The plans directly below one, without its subplans. Some may be NULL. */
extern List *effects_plan_children(const Plan *plan);

static inline List *
effects_subplans(const PlanState *state)
{
	return state->state->es_plannedstmt->subplans;
}

#endif
