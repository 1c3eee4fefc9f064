/*
 * Searches plans and expressions for what can raise an error or have a side effect.
 */
#include "exec/expr/effects.h"

#include "exec/expr/expr.h"

#include "miscadmin.h"
#include "nodes/extensible.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"

typedef struct NodeSearch
{
	bool (*test)(const Plan *plan, List *subplans);
	List *subplans;
	Bitmapset *searched;
} NodeSearch;

/* What a node evaluates besides its qual and target list, as far as that may be volatile. */
static Node *
other_exprs(const Plan *plan)
{
	switch (nodeTag(plan))
	{
		case T_NestLoop:
			return (Node *) ((const Join *) plan)->joinqual;
		case T_MergeJoin:
			return (Node *) list_make2(((const Join *) plan)->joinqual,
			                           ((const MergeJoin *) plan)->mergeclauses);
		case T_HashJoin:
			return (Node *) list_make2(((const Join *) plan)->joinqual,
			                           ((const HashJoin *) plan)->hashclauses);
		case T_Result:
			return ((const Result *) plan)->resconstantqual;
		case T_IndexScan:
			return (Node *) ((const IndexScan *) plan)->indexqualorig;
		case T_IndexOnlyScan:
			return (Node *) ((const IndexOnlyScan *) plan)->recheckqual;
		case T_BitmapHeapScan:
			return (Node *) ((const BitmapHeapScan *) plan)->bitmapqualorig;
		case T_FunctionScan:
			return (Node *) ((const FunctionScan *) plan)->functions;
		case T_TableFuncScan:
			return (Node *) ((const TableFuncScan *) plan)->tablefunc;
		case T_ValuesScan:
			return (Node *) ((const ValuesScan *) plan)->values_lists;
		case T_Limit:
			return (Node *) list_make2(((const Limit *) plan)->limitCount,
			                           ((const Limit *) plan)->limitOffset);
		case T_CustomScan:
			return (Node *) list_make2(((const CustomScan *) plan)->custom_exprs,
			                           ((const CustomScan *) plan)->custom_scan_tlist);
		default:
			return NULL;
	}
}

List *
effects_plan_children(const Plan *plan)
{
	switch (nodeTag(plan))
	{
		case T_Append:
			return ((const Append *) plan)->appendplans;
		case T_MergeAppend:
			return ((const MergeAppend *) plan)->mergeplans;
		case T_SubqueryScan:
			return list_make1(((const SubqueryScan *) plan)->subplan);
		case T_CustomScan:
			return ((const CustomScan *) plan)->custom_plans;
		default:
			return list_make2(plan->lefttree, plan->righttree);
	}
}

static bool any_node(const Plan *plan, NodeSearch *search);

/* Each CTE of a chain may read the one before it several times, so none is searched twice. */
static bool
any_subplan_node(int plan_id, NodeSearch *search)
{
	if (bms_is_member(plan_id, search->searched))
		return false;
	search->searched = bms_add_member(search->searched, plan_id);
	return any_node(list_nth(search->subplans, plan_id - 1), search);
}

static bool
any_node(const Plan *plan, NodeSearch *search)
{
	ListCell *cell;

	if (plan == NULL)
		return false;
	check_stack_depth();
	if (search->test(plan, search->subplans))
		return true;
	if (IsA(plan, CteScan))
		return any_subplan_node(((const CteScan *) plan)->ctePlanId, search);
	if (IsA(plan, CustomScan) &&
	    strcmp(((const CustomScan *) plan)->methods->CustomName, EFFECTS_CTE_SCAN) == 0 &&
	    any_subplan_node(intVal(linitial(((const CustomScan *) plan)->custom_private)), search))
		return true;
	foreach(cell, plan->initPlan)
		if (any_subplan_node(lfirst_node(SubPlan, cell)->plan_id, search))
			return true;
	foreach(cell, effects_plan_children(plan))
		if (any_node(lfirst(cell), search))
			return true;
	return false;
}

static bool
has_volatile_subplan(Node *node, void *subplans)
{
	if (node == NULL)
		return false;
	if (IsA(node, SubPlan) &&
	    effects_plan_is_volatile(list_nth(subplans, ((SubPlan *) node)->plan_id - 1), subplans))
		return true;
	return expression_tree_walker(node, has_volatile_subplan, subplans);
}

bool
effects_expr_is_volatile(Node *expr, List *subplans)
{
	return contain_volatile_functions(expr) ||
	       (subplans != NIL && has_volatile_subplan(expr, subplans));
}

bool
effects_node_is_volatile(const Plan *plan, List *subplans)
{
	/* Triggers and constraints are not in the plan. */
	return IsA(plan, ModifyTable) ||
	       effects_expr_is_volatile(
			   (Node *) list_make3(plan->targetlist, plan->qual, other_exprs(plan)), subplans);
}

bool
effects_plan_is_volatile(const Plan *plan, List *subplans)
{
	return any_node(plan, &(NodeSearch){effects_node_is_volatile, subplans, NULL});
}

static bool
node_can_throw(const Plan *plan, List *subplans)
{
	/* These evaluate more than expressions. */
	if (IsA(plan, ModifyTable) || IsA(plan, LockRows) || IsA(plan, ForeignScan) ||
	    IsA(plan, FunctionScan) || IsA(plan, TableFuncScan) || IsA(plan, SampleScan) ||
	    IsA(plan, WindowAgg))
		return true;
	return !expr_all_nothrow(list_make3(plan->targetlist, plan->qual, other_exprs(plan)));
}

bool
effects_plan_can_throw(const Plan *plan, List *subplans)
{
	return any_node(plan, &(NodeSearch){node_can_throw, subplans, NULL});
}

typedef struct ParamSearch
{
	List *subplans;
	Bitmapset *found;
} ParamSearch;

static bool
collect_params(Node *node, void *context)
{
	ParamSearch *search = context;

	if (node == NULL)
		return false;
	if (IsA(node, Param) && ((Param *) node)->paramkind == PARAM_EXEC)
		search->found = bms_add_member(search->found, ((Param *) node)->paramid);
	if (IsA(node, SubPlan))
	{
		const Plan *plan = list_nth(search->subplans, ((SubPlan *) node)->plan_id - 1);

		search->found = bms_add_members(search->found, plan->extParam);
	}
	return expression_tree_walker(node, collect_params, search);
}

Bitmapset *
effects_expr_params(Node *expr, List *subplans)
{
	ParamSearch search = {.subplans = subplans};

	collect_params(expr, &search);
	return search.found;
}

bool
effects_params_are_pending(const Bitmapset *params, const EState *estate)
{
	for (int param = -1; (param = bms_next_member(params, param)) >= 0;)
		if (estate->es_param_exec_vals[param].execPlan != NULL)
			return true;
	return false;
}
