/*
 * Offers hash and loop joins for joins that involve a columnar table, and turns the chosen one into
 * a plan.
 */
#include "plan/join_plan.h"

#include "exec/expr/expr.h"
#include "plan/core_paths.h"
#include "plan/join_columns.h"
#include "plan/relations.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/planmain.h"
#include "optimizer/restrictinfo.h"
#include "optimizer/tlist.h"
#include "utils/lsyscache.h"

static Cost
clause_cost(PlannerInfo *root, RestrictInfo *clause)
{
	QualCost cost;

	cost_qual_eval_node(&cost, (Node *) clause, root);
	return cost.per_tuple;
}

List *
join_order_clauses(PlannerInfo *root, List *clauses)
{
	List *ordered = NIL;
	ListCell *cell;

	foreach(cell, clauses)
	{
		int place = list_length(ordered);

		while (place > 0 &&
		       clause_cost(root, list_nth(ordered, place - 1)) > clause_cost(root, lfirst(cell)))
			place--;
		ordered = list_insert_nth(ordered, place, lfirst(cell));
	}
	return ordered;
}

static List *
bare_clauses(List *clauses, const CustomScan *plan)
{
	return join_columns_match(plan, get_actual_clauses(clauses));
}

/* What is computed from the join's pairs: by the join itself, by later ones, or for the result. */
static List *
later_exprs(const PlannerInfo *root, const RelOptInfo *rel, const JoinShape *shape)
{
	List *clauses = list_concat(list_concat_copy(shape->keys, shape->bounds),
	                            list_concat_copy(shape->conditions, shape->filters));

	return list_make3(extract_actual_clauses(list_concat(clauses, rel->joininfo), false),
	                  root->processed_tlist, root->parse->havingQual);
}

/*
 * A key is evaluated for its hash, and again for each pair with that hash. Two copies of a subplan
 * would miss each other's rescans, so a side computes such keys as columns. Returns all
 * the side's columns.
 */
static List *
compute_subplan_keys(const JoinShape *shape, const RelOptInfo *side, ListCell *child)
{
	Plan *plan = lfirst(child);
	List *tlist = list_copy(plan->targetlist);
	ListCell *cell;

	foreach(cell, shape->keys)
	{
		const RestrictInfo *key = lfirst(cell);
		List *args = ((OpExpr *) key->clause)->args;
		Expr *arg = bms_is_subset(key->left_relids, side->relids) ? linitial(args) : lsecond(args);

		if (contain_subplans((Node *) arg))
			tlist =
				lappend(tlist, makeTargetEntry(copyObjectImpl(arg),
			                                   (AttrNumber) (list_length(tlist) + 1), NULL, false));
	}
	if (list_length(tlist) > list_length(plan->targetlist))
		lfirst(child) = change_plan_targetlist(plan, tlist, plan->parallel_safe);
	return tlist;
}

static Plan *
plan_join(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist, List *clauses,
          List *children)
{
	const JoinShape *shape = &((HashJoinPath *) path)->shape;

	join_columns_add_paths(linitial(children), later_exprs(root, rel, shape), false);
	join_columns_add_paths(lsecond(children), later_exprs(root, rel, shape), true);

	List *inputs =
		list_concat_copy(compute_subplan_keys(shape, shape->probe_rel, list_head(children)),
	                     compute_subplan_keys(shape, shape->build_rel, list_second_cell(children)));
	CustomScan *plan = plan_node_create(path, tlist, children, get_tlist_exprs(inputs, true));
	List *sides = NIL;
	ListCell *cell;

	join_columns_adopt(plan, path->path.pathtarget);
	foreach(cell, shape->keys != NIL ? shape->keys : shape->bounds)
		sides = lappend_int(sides, bms_is_subset(lfirst_node(RestrictInfo, cell)->right_relids,
		                                         shape->build_rel->relids));

	plan->scan.plan.qual = bare_clauses(join_order_clauses(root, shape->filters), plan);
	plan->custom_exprs = list_make3(bare_clauses(shape->keys, plan),
	                                bare_clauses(join_order_clauses(root, shape->conditions), plan),
	                                bare_clauses(shape->bounds, plan));
	plan->custom_private =
		list_make4(makeInteger(shape->kind), sides,
	               makeBoolean(((Path *) lsecond(path->custom_paths))->parallel_workers > 0),
	               makeBoolean(plan_enable_key_filter));
	return &plan->scan.plan;
}

static Path *
create_path(RelOptInfo *joinrel, const JoinShape *shape, Path *probe, Path *build, bool partial,
            bool shared)
{
	const NodeKind *kind = shape->keys != NIL ? &hash_join_kind : &loop_join_kind;
	HashJoinPath *join = (HashJoinPath *) plan_path_create(kind, sizeof(HashJoinPath), joinrel,
	                                                       list_make2(probe, build));
	Path *path = &join->custom.path;

	path->parallel_aware = shared;
	path->parallel_workers = partial ? probe->parallel_workers : 0;
	CUSTOM_PATH_SET_GATES(&join->custom, shape->gates);
	join->shape = *shape;
	join_estimate_path(join);
	return path;
}

/* The paths that may serve as one side. */
typedef struct Side
{
	List *complete;
	List *partial;
} Side;

/* Every probe path is tried, since a costlier one may gain more from the run-time filters. */
static void
add_paths(RelOptInfo *joinrel, const JoinShape *shape, Side probe, Side build)
{
	Path *cheapest = plan_cheapest_input(build.complete, false);
	Path *private = plan_cheapest_input(build.complete, true);
	Path *shared = plan_cheapest_input(build.partial, true);
	bool marks = join_traits[shape->kind].build != LONE_NONE;
	ListCell *cell;

	foreach(cell, probe.complete)
	{
		Path *path = lfirst(cell);

		if (path->param_info != NULL || cheapest == NULL)
			continue;
		add_path(joinrel, create_path(joinrel, shape, path, cheapest, false, false));
		if (private != NULL && private != cheapest && path->parallel_safe)
			add_path(joinrel, create_path(joinrel, shape, path, private, false, false));
	}
	if (!joinrel->consider_parallel)
		return;
	foreach(cell, probe.partial)
	{
		/* Processes can share marks only on rows that they share. */
		if (private != NULL && !marks)
			add_partial_path(joinrel,
			                 create_path(joinrel, shape, lfirst(cell), private, true, false));
		if (private != NULL && enable_parallel_hash)
			add_partial_path(joinrel,
			                 create_path(joinrel, shape, lfirst(cell), private, true, true));
		if (shared != NULL && enable_parallel_hash)
			add_partial_path(joinrel,
			                 create_path(joinrel, shape, lfirst(cell), shared, true, true));
	}
}

bool
join_clause_spans(const RestrictInfo *clause, const JoinShape *shape)
{
	Relids probe = shape->probe_rel->relids;
	Relids build = shape->build_rel->relids;

	if (!clause->can_join)
		return false;
	return (bms_is_subset(clause->left_relids, probe) &&
	        bms_is_subset(clause->right_relids, build)) ||
	       (bms_is_subset(clause->left_relids, build) &&
	        bms_is_subset(clause->right_relids, probe));
}

static bool
is_key(const RestrictInfo *clause, const JoinShape *shape)
{
	return OidIsValid(clause->hashjoinoperator) && op_strict(clause->hashjoinoperator) &&
	       join_clause_spans(clause, shape);
}

static void
classify_clauses(JoinShape *shape, RelOptInfo *joinrel, JoinType type, List *clauses)
{
	ListCell *cell;

	foreach(cell, clauses)
	{
		RestrictInfo *clause = lfirst(cell);
		bool on_result = IS_OUTER_JOIN(type) && RINFO_IS_PUSHED_DOWN(clause, joinrel->relids);

		if (clause->pseudoconstant)
			shape->gates = lappend(shape->gates, clause);
		else if (!on_result && is_key(clause, shape))
			shape->keys = lappend(shape->keys, clause);
		else if (on_result || shape->kind == JOIN_KIND_INNER)
			shape->filters = lappend(shape->filters, clause);
		else
			shape->conditions = lappend(shape->conditions, clause);
	}
}

/* The kind that probes with the outer side. False for types that are offered as their mirror. */
static bool
choose_kind(JoinType type, JoinKind *kind)
{
	static const struct
	{
		JoinType type;
		JoinKind kind;
	} kinds[] = {
		{JOIN_INNER, JOIN_KIND_INNER},        {JOIN_UNIQUE_OUTER, JOIN_KIND_INNER},
		{JOIN_UNIQUE_INNER, JOIN_KIND_INNER}, {JOIN_LEFT, JOIN_KIND_LEFT},
		{JOIN_RIGHT, JOIN_KIND_RIGHT},        {JOIN_FULL, JOIN_KIND_FULL},
		{JOIN_SEMI, JOIN_KIND_SEMI},          {JOIN_ANTI, JOIN_KIND_ANTI},
	};

	for (Size i = 0; i < lengthof(kinds); i++)
		if (kinds[i].type == type)
		{
			*kind = kinds[i].kind;
			return true;
		}
	return false;
}

static bool
has_plain_columns(const RelOptInfo *rel)
{
	ListCell *cell;

	foreach(cell, rel->reltarget->exprs)
		if (IsA(lfirst(cell), Var) ? lfirst_node(Var, cell)->varno == ROWID_VAR
		                           : !IsA(lfirst(cell), PlaceHolderVar))
			return false;
	return true;
}

bool
join_needs_no_recheck(const PlannerInfo *root)
{
	CmdType command = root->parse->commandType;

	return root->rowMarks == NIL && (command == CMD_SELECT || command == CMD_INSERT);
}

/*
 * A recheck runs the join again over scans that each give one row. FOR UPDATE stays with core's
 * joins: it locks row by row anyway, and is often cut short by a LIMIT.
 */
static bool
may_join(PlannerInfo *root, RelOptInfo *joinrel, RelOptInfo *outer, RelOptInfo *inner)
{
	return root->parse->rowMarks == NIL && bms_is_empty(joinrel->lateral_relids) &&
	       has_plain_columns(outer) && has_plain_columns(inner) &&
	       relations_read_source(root, joinrel->relids);
}

static Side
side_of(PlannerInfo *root, RelOptInfo *rel, bool unique, SpecialJoinInfo *info)
{
	if (!unique)
		return (Side){rel->pathlist, rel->partial_pathlist};

	UniquePath *path = create_unique_path(root, rel, rel->cheapest_total_path, info);

	if (path == NULL)
		return (Side){NIL, NIL};
	if (path->umethod == UNIQUE_PATH_NOOP)
		return (Side){rel->pathlist, rel->partial_pathlist};
	return (Side){list_make1(path), NIL};
}

/* The shape that probes with the outer side. False if no join of ours can serve the request. */
static bool
describe_request(PlannerInfo *root, const JoinRequest *request, JoinShape *shape)
{
	*shape =
		(JoinShape){.probe_rel = request->outer,
	                .build_rel = request->inner,
	                .unique = request->extra->inner_unique && request->type != JOIN_UNIQUE_INNER};
	if (!choose_kind(request->type, &shape->kind) ||
	    !may_join(root, request->rel, request->outer, request->inner))
		return false;
	classify_clauses(shape, request->rel, request->type, request->extra->restrictlist);
	return shape->gates == NIL || CUSTOM_JOINS_HAVE_GATES;
}

/* Makes a semi or anti join build its outer side. False for any other. */
static bool
swap_sides(JoinShape *shape)
{
	RelOptInfo *outer = shape->probe_rel;

	if (shape->kind != JOIN_KIND_SEMI && shape->kind != JOIN_KIND_ANTI)
		return false;
	shape->kind = shape->kind == JOIN_KIND_SEMI ? JOIN_KIND_RIGHT_SEMI : JOIN_KIND_RIGHT_ANTI;
	shape->probe_rel = shape->build_rel;
	shape->build_rel = outer;
	shape->unique = false;
	return true;
}

static void
offer_hash_joins(PlannerInfo *root, const JoinRequest *request)
{
	RelOptInfo *joinrel = request->rel;
	RelOptInfo *outer = request->outer;
	RelOptInfo *inner = request->inner;
	JoinType type = request->type;
	JoinShape shape;

	if (!enable_hashjoin || !describe_request(root, request, &shape) || shape.keys == NIL)
		return;

	Side outer_side = side_of(root, outer, type == JOIN_UNIQUE_OUTER, request->extra->sjinfo);
	Side inner_side = side_of(root, inner, type == JOIN_UNIQUE_INNER, request->extra->sjinfo);

	join_estimate_shape(root, &shape);
	if (type == JOIN_INNER && join_rows_need_raising(root, &shape))
		core_paths_raise_join_rows(joinrel, join_estimate_rows(root, &shape));
	if (plan_cheapest_input(outer_side.complete, false) != NULL &&
	    plan_cheapest_input(inner_side.complete, false) != NULL)
		joinrel->pathlist = core_paths_drop_unbounded_loops(joinrel->pathlist, outer, inner);
	joinrel->partial_pathlist =
		core_paths_drop_unbounded_loops(joinrel->partial_pathlist, outer, inner);
	core_paths_charge_join_risk(joinrel, outer, inner, request->type);
	add_paths(joinrel, &shape, outer_side, inner_side);
	/* With the sides swapped, pairs would be tested that core never gets to. */
	if (!swap_sides(&shape) || !expr_all_nothrow(extract_actual_clauses(shape.conditions, false)))
		return;
	join_estimate_shape(root, &shape);
	add_paths(joinrel, &shape, inner_side, outer_side);
}

static void
add_loop_paths(PlannerInfo *root, RelOptInfo *joinrel, JoinShape shape, Side probe, Side build)
{
	if (!join_choose_bounds(root, &shape))
		return;
	join_estimate_shape(root, &shape);
	add_paths(joinrel, &shape, probe, build);
}

/* Spares most requests their second description. */
static bool
has_evident_key(const JoinRequest *request)
{
	List *equalities = request->extra->mergeclause_list;

	return equalities != NIL &&
	       OidIsValid(linitial_node(RestrictInfo, equalities)->hashjoinoperator) &&
	       linitial_node(RestrictInfo, equalities)->parent_ec != NULL;
}

/* Core refuses a full join without an equality, and so must a columnar table. */
static void
offer_loop_joins(PlannerInfo *root, const JoinRequest *request)
{
	JoinType type = request->type;
	JoinShape shape;

	if (!enable_nestloop || type == JOIN_FULL || has_evident_key(request) ||
	    !describe_request(root, request, &shape) || shape.keys != NIL)
		return;

	Side outer = side_of(root, request->outer, type == JOIN_UNIQUE_OUTER, request->extra->sjinfo);
	Side inner = side_of(root, request->inner, type == JOIN_UNIQUE_INNER, request->extra->sjinfo);

	add_loop_paths(root, request->rel, shape, outer, inner);
	if (swap_sides(&shape))
		add_loop_paths(root, request->rel, shape, inner, outer);
}

NodeKind hash_join_kind = {
	.path_methods = {.CustomName = "ColumnarHashJoin", .PlanCustomPath = plan_join},
	.plan_methods = &hash_join_methods,
	.setting = "columnar.enable_hashjoin",
	.offer_for_join = offer_hash_joins,
};

NodeKind loop_join_kind = {
	.path_methods = {.CustomName = "ColumnarLoopJoin", .PlanCustomPath = plan_join},
	.plan_methods = &loop_join_methods,
	.setting = "columnar.enable_loopjoin",
	.offer_for_join = offer_loop_joins,
};
