/*
 * The table of window functions.
 */
#include "exec/aggregate/function.h"
#include "exec/window/function.h"

#include "exec/window/plan.h"

#include "catalog/objectaccess.h"
#include "catalog/pg_proc.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "utils/acl.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

static const struct
{
	Oid function;
	const WindowMethods *methods;
} functions[] = {
	{F_ROW_NUMBER, &window_row_number},
	{F_RANK_, &window_rank},
	{F_DENSE_RANK_, &window_dense_rank},
	{F_PERCENT_RANK_, &window_percent_rank},
	{F_CUME_DIST_, &window_cume_dist},
	{F_NTILE, &window_ntile},
	{F_LAG_ANYELEMENT, &window_lag},
	{F_LAG_ANYELEMENT_INT4, &window_lag},
	{F_LAG_ANYCOMPATIBLE_INT4_ANYCOMPATIBLE, &window_lag},
	{F_LEAD_ANYELEMENT, &window_lead},
	{F_LEAD_ANYELEMENT_INT4, &window_lead},
	{F_LEAD_ANYCOMPATIBLE_INT4_ANYCOMPATIBLE, &window_lead},
	{F_FIRST_VALUE, &window_first_value},
	{F_LAST_VALUE, &window_last_value},
	{F_NTH_VALUE, &window_nth_value},
};

static const WindowMethods *
find_methods(const WindowFunc *call)
{
	for (Size i = 0; i < lengthof(functions); i++)
		if (functions[i].function == call->winfnoid)
			return functions[i].methods;
	return call->winagg ? &window_aggregate : NULL;
}

bool
window_function_is_supported(const WindowFunc *call, const WindowClause *clause)
{
	const WindowMethods *methods = find_methods(call);

	if (methods == &window_aggregate)
		return window_aggregate_is_supported(call, clause);

	/* Core reads the argument of ntile() from some of a partition's rows only. */
	if (methods == &window_ntile)
		return pull_var_clause((Node *) call->args,
		                       PVC_INCLUDE_AGGREGATES | PVC_INCLUDE_PLACEHOLDERS) == NIL;
	return methods != NULL;
}

bool
window_function_is_harmless(const WindowFunc *call, const WindowClause *clause)
{
	const WindowMethods *methods = find_methods(call);

	if (methods->need == NEED_FRAME &&
	    (OidIsValid(clause->startInRangeFunc) || OidIsValid(clause->endInRangeFunc)))
		return false;
	return methods == &window_aggregate
	           ? expr_aggregate_is_nothrow(window_aggregate_as_aggref(call))
	           : methods != &window_nth_value;
}

bool
window_function_is_total(const WindowFunc *call, const WindowClause *clause)
{
	int options = clause->frameOptions;
	bool all_are_peers = clause->orderClause == NIL && !(options & FRAMEOPTION_ROWS) &&
	                     clause->startOffset == NULL && clause->endOffset == NULL;
	bool unbounded = (options & FRAMEOPTION_START_UNBOUNDED_PRECEDING) &&
	                 (options & FRAMEOPTION_END_UNBOUNDED_FOLLOWING);

	/* An order could decide a float's rounding, or which of two equal values is the least. */
	return call->winagg && (all_are_peers || (unbounded && clause->orderClause == NIL)) &&
	       !(options & FRAMEOPTION_EXCLUSION) &&
	       agg_function_kernel(window_aggregate_as_aggref(call))->merge != NULL;
}

bool
window_function_is_ranking(const WindowFunc *call, Ranking *ranking)
{
	const WindowMethods *methods = find_methods(call);

	*ranking = methods == &window_rank         ? RANKING_RANK
	           : methods == &window_dense_rank ? RANKING_DENSE_RANK
	                                           : RANKING_ROW_NUMBER;
	return *ranking != RANKING_ROW_NUMBER || methods == &window_row_number;
}

WindowFunction *
window_function_create(const WindowFunc *call, Window *window, Sorter *sorter, PlanState *parent)
{
	WindowFunction *function = palloc0(sizeof(WindowFunction));
	AclResult permission = FUNCTION_ACLCHECK(call->winfnoid);

	if (permission != ACLCHECK_OK)
		aclcheck_error(permission, OBJECT_FUNCTION, get_func_name(call->winfnoid));
	InvokeFunctionExecuteHook(call->winfnoid);
	function->methods = find_methods(call);
	function->call = call;
	function->window = window;
	function->sorter = sorter;
	function->parent = parent;
	function->can_throw = !expr_all_nothrow(list_make2(call->args, call->aggfilter));
	function->scope = expr_scope_create(parent);
	function->scopes = list_make1(function->scope);
	window->need |= (int) function->methods->need;
	if (function->methods->begin != NULL)
		function->methods->begin(function);
	return function;
}

VectorExpr *
window_function_argument(WindowFunction *function, int number)
{
	List *args = function->call->args;

	return number < list_length(args) ? expr_compile(function->scope, list_nth(args, number))
	                                  : NULL;
}
