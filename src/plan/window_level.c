/*
 * Core has put the windows in an order that saves sorts, and has turned the outer query's
 * conditions on rankings into run conditions. This reads both off its paths.
 */
#include "plan/window_level.h"

#include "exec/expr/expr.h"

#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"

static List *
copy_chain(const WindowAggPath *top)
{
	List *chain = NIL;

	for (const Path *path = &top->path; IsA(path, WindowAggPath);)
	{
		WindowAggPath *copy = makeNode(WindowAggPath);

		*copy = *(const WindowAggPath *) path;
		path = copy->subpath;
		copy->path.total_cost -= path->total_cost;
		copy->subpath = NULL;
		chain = lcons(copy, chain);
		if (IsA(path, SortPath) || IsA(path, IncrementalSortPath))
			path = ((const SortPath *) path)->subpath;
	}
	return chain;
}

static bool
is_prefix(List *keys, List *longer)
{
	for (int k = 0; k < list_length(keys); k++)
		if (k == list_length(longer) || !equal(list_nth(keys, k), list_nth(longer, k)))
			return false;
	return true;
}

static List *
keys_of(const WindowClause *window)
{
	return list_concat_copy(window->partitionClause, window->orderClause);
}

/*
 * Arguments are compiled several times and evaluated out of the rows' order. After a run condition
 * has failed, core evaluates nothing for the rest of the partition, which must make no difference.
 */
static bool
is_supported(const WindowFunc *call, const WindowClause *window, bool has_conditions)
{
	List *exprs = lappend(list_copy(call->args), call->aggfilter);
	ListCell *cell;

	if (!window_function_is_supported(call, window) || contain_subplans((Node *) exprs) ||
	    contain_volatile_functions((Node *) exprs))
		return false;
	if (!has_conditions)
		return true;
	foreach(cell, exprs)
		if (lfirst(cell) != NULL && !IsA(lfirst(cell), Aggref) && !expr_is_nothrow(lfirst(cell)))
			return false;
	return window_function_is_harmless(call, window);
}

static void
add_window(const PlannerInfo *root, WindowLevel *level, WindowAggPath *path, List *functions,
           bool has_conditions)
{
	WindowClause *window = path->winclause;
	Node *offsets = (Node *) list_make2(window->startOffset, window->endOffset);
	ListCell *cell;

	level->paths = lappend(level->paths, path);
	level->windows = lappend(level->windows, window);
	level->partition_keys = Min(level->partition_keys, list_length(window->partitionClause));
	level->is_supported &= !contain_subplans(offsets) && !contain_volatile_functions(offsets);
	foreach(cell, functions)
	{
		level->functions = list_append_unique(level->functions, lfirst(cell));
		level->is_supported &= is_supported(lfirst(cell), window, has_conditions);
		level->only_totals &= !has_conditions && window_function_is_total(lfirst(cell), window) &&
		                      is_supported(lfirst(cell), window, root->tuple_fraction > 0);
	}
}

/* Rows past a limit can be dropped before the sort if no function's value depends on them. */
static bool
only_ranks(const WindowLevel *level)
{
	Ranking ranking;
	ListCell *cell;

	foreach(cell, level->windows)
		if (list_length(lfirst_node(WindowClause, cell)->partitionClause) !=
		        level->partition_keys ||
		    list_length(keys_of(lfirst(cell))) != list_length(level->keys))
			return false;
	foreach(cell, level->functions)
		if (!window_function_is_ranking(lfirst(cell), &ranking))
			return false;
	return true;
}

/* A run condition on a ranking says that it is at most, or less than, the other operand. */
static void
find_limit(WindowLevel *level)
{
	ListCell *cell;

	foreach(cell, only_ranks(level) ? level->quals : NIL)
	{
		List *operands = lfirst_node(OpExpr, cell)->args;
		bool is_left = IsA(linitial(operands), WindowFunc);
		WindowFunc *call = list_nth(operands, !is_left);
		Node *limit = list_nth(operands, is_left);
		Oid type = exprType(limit);

		if (list_member(level->functions, call) &&
		    (IsA(limit, Const) ||
		     (IsA(limit, Param) && ((Param *) limit)->paramkind == PARAM_EXTERN)) &&
		    (type == INT2OID || type == INT4OID || type == INT8OID) &&
		    window_function_is_ranking(call, &level->ranking))
			level->limit = (Expr *) limit;
	}
}

List *
window_levels_of(PlannerInfo *root, const WindowAggPath *top)
{
	List *quals = list_concat_copy(top->qual, WINDOW_RUN_CONDITION(top));
	WindowFuncLists *functions =
		find_window_functions((Node *) list_make2(top->path.pathtarget->exprs, quals),
	                          list_length(root->parse->windowClause));
	List *levels = NIL;
	WindowLevel *level = NULL;
	ListCell *cell;

	foreach(cell, copy_chain(top))
	{
		const WindowClause *window = lfirst_node(WindowAggPath, cell)->winclause;

		if (level == NULL || !is_prefix(keys_of(window), level->keys))
		{
			level = palloc(sizeof(WindowLevel));
			*level = (WindowLevel){.keys = keys_of(window),
			                       .partition_keys = INT_MAX,
			                       .is_supported = true,
			                       .only_totals = true};
			levels = lappend(levels, level);
		}
		add_window(root, level, lfirst(cell), functions->windowFuncs[window->winref], quals != NIL);
	}
	level = llast(levels);
	level->quals = quals;
	find_limit(level);
	return levels;
}

static bool
has_no_sort(const Path *path)
{
	while (IsA(path, WindowAggPath))
		path = ((const WindowAggPath *) path)->subpath;
	return !IsA(path, SortPath);
}

bool
window_paths_stop_early(const PlannerInfo *root, List *paths)
{
	const WindowAggPath *top = linitial(paths);
	ListCell *cell;

	if (root->tuple_fraction <= 0 &&
	    (WINDOW_RUN_CONDITION(top) == NIL || top->winclause->partitionClause != NIL))
		return false;
	foreach(cell, paths)
		if (has_no_sort(lfirst(cell)))
			return true;
	return false;
}

typedef struct Calls
{
	List *parts; /* their arguments and filters */
	bool all_safe;
} Calls;

static Node *
take_out_calls(Node *node, void *arg)
{
	const WindowFunc *call = (const WindowFunc *) node;
	Calls *calls = arg;

	if (node == NULL || !IsA(node, WindowFunc))
		return expression_tree_mutator(node, take_out_calls, calls);
	calls->parts = lappend(list_concat(calls->parts, call->args), call->aggfilter);
	calls->all_safe &= func_parallel(call->winfnoid) == PROPARALLEL_SAFE;
	return (Node *) makeNullConst(call->wintype, -1, call->wincollid);
}

bool
window_levels_are_parallel_safe(PlannerInfo *root, List *levels)
{
	const WindowLevel *top = llast(levels);
	Calls calls = {NIL, true};
	Node *rest = take_out_calls(
		(Node *) list_make2(((Path *) llast(top->paths))->pathtarget->exprs, top->quals), &calls);

	ListCell *cell;

	foreach(cell, root->parse->windowClause)
		calls.parts = lappend(calls.parts, list_make2(lfirst_node(WindowClause, cell)->startOffset,
		                                              lfirst_node(WindowClause, cell)->endOffset));
	return calls.all_safe && !root->parse->hasTargetSRFs &&
	       is_parallel_safe(root, (Node *) lappend(calls.parts, rest));
}
