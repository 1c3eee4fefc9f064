/*
 * Offers ColumnarExpand in the place of a nested loop over a lateral set
 * function, and of a ProjectSet.
 */
#include "plan/nodes.h"

#include "exec/expand/members.h"
#include "exec/expand/node.h"
#include "exec/expr/expr.h"
#include "plan/cost.h"
#include "plan/join_columns.h"
#include "plan/join_plan.h"
#include "plan/partitions.h"

#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/pathnode.h"
#include "optimizer/restrictinfo.h"
#include "optimizer/tlist.h"
#include "parser/parsetree.h"

typedef struct ExpandShape
{
	FuncExpr *call;
	List *columns; /* Vars of the function's relation */
	bool is_left;
	List *conditions; /* of a left join */
	List *quals;
} ExpandShape;

typedef struct ExpandPath
{
	CustomPath custom;
	ExpandShape shape;
} ExpandPath;

static Plan *
create_expand_plan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist, List *clauses,
                   List *children)
{
	const ExpandShape *shape = &((ExpandPath *) path)->shape;
	List *columns = get_tlist_exprs(((Plan *) linitial(children))->targetlist, true);
	CustomScan *plan = plan_node_create(path, tlist, children,
	                                    list_concat(lappend(columns, shape->call), shape->columns));

	join_columns_adopt(plan, path->path.pathtarget);
	plan->custom_exprs =
		join_columns_match(plan, list_make2(llast(shape->call->args), shape->conditions));
	plan->custom_private = list_make1(makeBoolean(shape->is_left));
	plan->scan.plan.qual = join_columns_match(plan, shape->quals);
	return &plan->scan.plan;
}

/* The argument is computed ahead, for whole batches. */
static bool
is_expandable(Expr *call)
{
	return set_function_find(call) != NULL && expr_all_nothrow(((FuncExpr *) call)->args);
}

static Path *
create_path(PlannerInfo *root, RelOptInfo *rel, const ExpandShape *shape, Path *child, double rows)
{
	ExpandPath *expand =
		(ExpandPath *) plan_path_create(&expand_kind, sizeof(ExpandPath), rel, list_make1(child));
	Path *path = &expand->custom.path;
	List *tests = list_concat_copy(shape->conditions, shape->quals);
	double members = child->rows * expression_returns_set_rows(root, (Node *) shape->call);

	expand->shape = *shape;
	path->rows = clamp_row_est(rows);
	path->startup_cost = child->startup_cost;
	path->total_cost =
		plan_input_cost(child) + child->rows * plan_exprs_cost(root, shape->call->args) +
		members * (COST_EXPAND_MEMBER + plan_exprs_cost(root, tests)) + path->rows * COST_FORM_ROW;
	return path;
}

/*
 * Core's scan of the function tests the clauses that it can, which may guard a cast in the others,
 * and its nested loop the rest.
 */
static void
divide_clauses(PlannerInfo *root, const JoinRequest *request, ExpandShape *shape)
{
	const RelOptInfo *inner = request->inner;
	Relids visible = bms_union(inner->relids, inner->lateral_relids);
	List *early = list_copy(inner->baserestrictinfo);
	List *late = NIL;
	ListCell *cell;

	foreach(cell, request->extra->restrictlist)
	{
		RestrictInfo *clause = lfirst(cell);

		if (shape->is_left ? !RINFO_IS_PUSHED_DOWN(clause, request->rel->relids)
		                   : bms_is_subset(clause->clause_relids, visible))
			early = lappend(early, clause);
		else
			late = lappend(late, clause);
	}
	early = extract_actual_clauses(join_order_clauses(root, early), false);
	late = extract_actual_clauses(join_order_clauses(root, late), false);
	shape->conditions = shape->is_left ? early : NIL;
	shape->quals = shape->is_left ? late : list_concat(early, late);
}

static bool
describe_join(PlannerInfo *root, const JoinRequest *request, ExpandShape *shape)
{
	const RelOptInfo *inner = request->inner;
	List *functions = planner_rt_fetch(inner->relid, root)->functions;
	List *clauses = list_concat_copy(inner->baserestrictinfo, request->extra->restrictlist);
	ListCell *cell;

	*shape =
		(ExpandShape){.call = (FuncExpr *) linitial_node(RangeTblFunction, functions)->funcexpr,
	                  .is_left = request->type == JOIN_LEFT};
	if (list_length(functions) > 1 || !is_expandable(&shape->call->xpr) ||
	    extract_actual_clauses(clauses, true) != NIL)
		return false;
	divide_clauses(root, request, shape);
	if (!expr_all_nothrow(shape->conditions))
		return false;

	List *exprs = list_make3(inner->reltarget->exprs, shape->conditions, shape->quals);

	foreach(cell, pull_var_clause((Node *) exprs, 0))
	{
		Var *var = lfirst(cell);

		if ((Index) var->varno != inner->relid)
			continue;
		if (var->varattno <= 0)
			return false;
		shape->columns = list_append_unique(shape->columns, var);
	}
	return true;
}

static void
offer_for_lateral(PlannerInfo *root, const JoinRequest *request)
{
	RelOptInfo *rel = request->rel;
	const RelOptInfo *inner = request->inner;
	ExpandShape shape;

	if ((request->type != JOIN_INNER && request->type != JOIN_LEFT) ||
	    IS_DUMMY_REL(request->inner) || inner->reloptkind != RELOPT_BASEREL ||
	    inner->rtekind != RTE_FUNCTION || bms_is_empty(inner->lateral_relids) ||
	    !bms_is_empty(rel->lateral_relids) || !join_needs_no_recheck(root) ||
	    root->placeholder_list != NIL)
		return;

	Path *whole = plan_cheapest_input(request->outer->pathlist, false);
	Path *partial = plan_cheapest_input(request->outer->partial_pathlist, true);

	if (whole == NULL || !plan_delivers_batches(whole) || !describe_join(root, request, &shape))
		return;
	add_path(rel, create_path(root, rel, &shape, whole, rel->rows));
	if (partial != NULL && rel->consider_parallel)
		add_partial_path(rel,
		                 create_path(root, rel, &shape, partial,
		                             rel->rows / plan_parallel_divisor(partial->parallel_workers)));
}

/* The path itself, unless it is a ProjectSet of one set function over batches, or projects one. */
static Path *
replace_project_set(PlannerInfo *root, Path *path)
{
	ExpandShape shape = {0};
	Path *hoisted = partitions_hoist_project_set(root, path);
	ListCell *cell;

	if (hoisted != NULL)
	{
		Path *replaced = replace_project_set(root, hoisted);

		return replaced != hoisted ? replaced : path;
	}
	if (IsA(path, ProjectionPath))
	{
		Path *below = ((ProjectionPath *) path)->subpath;
		Path *replaced = replace_project_set(root, below);

		if (replaced != below)
			return (Path *) create_projection_path(root, path->parent, replaced, path->pathtarget);
	}
	if (!IsA(path, ProjectSetPath) || !plan_delivers_batches(((ProjectSetPath *) path)->subpath))
		return path;
	foreach(cell, path->pathtarget->exprs)
		if (shape.call == NULL && is_expandable(lfirst(cell)))
			shape.call = lfirst(cell);
		else if (!equal(lfirst(cell), shape.call) && !expr_is_nothrow(lfirst(cell)))
			return path;
	if (shape.call == NULL || set_function_columns(set_function_find(&shape.call->xpr)) > 1)
		return path;

	Path *expand =
		create_path(root, path->parent, &shape, ((ProjectSetPath *) path)->subpath, path->rows);

	expand->pathtarget = path->pathtarget;
	expand->pathkeys = path->pathkeys;
	expand->parallel_safe = path->parallel_safe;
	return expand;
}

/*
 * Core has no hook between adding a ProjectSet and the next stage. Its paths
 * for that stage point at the ProjectSet already, so the lists are changed in
 * place and nothing is freed.
 */
static void
offer_for_targets(PlannerInfo *root, const UpperRequest *request)
{
	const Query *query = root->parse;
	bool is_grouped = query->hasAggs || query->hasWindowFuncs || query->groupingSets != NIL;
	RelOptInfo *rel = request->stage == UPPERREL_FINAL ? request->rel : request->input;
	ListCell *cell;

	if (!query->hasTargetSRFs || !join_needs_no_recheck(root) ||
	    (request->stage != UPPERREL_GROUP_AGG &&
	     (is_grouped || (request->stage != UPPERREL_DISTINCT && request->stage != UPPERREL_FINAL))))
		return;
	foreach(cell, rel->pathlist)
		lfirst(cell) = replace_project_set(root, lfirst(cell));
	foreach(cell, rel->partial_pathlist)
		lfirst(cell) = replace_project_set(root, lfirst(cell));
	set_cheapest(rel);
}

NodeKind expand_kind = {
	.path_methods = {.CustomName = "ColumnarExpand", .PlanCustomPath = create_expand_plan},
	.plan_methods = &expand_plan_methods,
	.setting = "columnar.enable_expand",
	.offer_for_join = offer_for_lateral,
	.offer_for_upper = offer_for_targets,
};
