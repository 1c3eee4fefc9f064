/*
 * Offers ColumnarAgg for GROUP BY, aggregates and SELECT DISTINCT.
 */
#include "plan/nodes.h"

#include "exec/aggregate/collect.h"
#include "exec/aggregate/function.h"
#include "exec/aggregate/node.h"
#include "exec/expr/effects.h"
#include "plan/core_paths.h"
#include "plan/join_columns.h"
#include "plan/relations.h"
#include "plan/scan_path.h"

#include "catalog/pg_aggregate.h"
#include "catalog/pg_proc.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/pathnode.h"
#include "optimizer/planner.h"
#include "optimizer/tlist.h"
#include "utils/lsyscache.h"
#include "utils/selfuncs.h"
#include "utils/syscache.h"

/* The entries of a path's custom_private that follow those of its plan. */
typedef enum PathPrivate
{
	PATH_PRIVATE_KEYS = AGG_PRIVATE_COUNT,
	PATH_PRIVATE_AGGREFS,
	PATH_PRIVATE_GROUPINGS,
	PATH_PRIVATE_HAVING
} PathPrivate;

/* What to compute. */
typedef struct Grouping
{
	PlannerInfo *root;
	RelOptInfo *rel;
	PathTarget *target;
	List *having;
	bool grouped;
	List *clauses;        /* SortGroupClause */
	List *keys;           /* their expressions */
	List *sets;           /* for each grouping set, the positions of its keys; the shortest first */
	List *described_sets; /* as AGG_PRIVATE_SETS */
	List *aggrefs;
	List *groupings;    /* GroupingFunc */
	bool small_groups;  /* as AGG_PRIVATE_SMALL_GROUPS */
	bool has_subgroups; /* some aggregate needs a distinct set, unless the groups are small */
	bool mergeable;     /* every aggregate has a kernel */
	bool takes_zones;   /* zone maps can stand in for the rows */
} Grouping;

/*
 * From PostgreSQL 18 on, a key that a grouping set can make NULL is marked so above the grouping,
 * and not below. The scan tuple can have only one of the two forms, and takes the marked one.
 */
typedef struct KeyForms
{
	List *below;
	List *above;
} KeyForms;

static Node *
mark_keys(Node *node, void *context)
{
	const KeyForms *forms = context;
	ListCell *below;
	ListCell *above;

	if (node == NULL || forms->below == NIL)
		return node;
	forboth(below, forms->below, above, forms->above)
		if (equal(node, lfirst(below)))
			return copyObjectImpl(lfirst(above));
	return expression_tree_mutator(node, mark_keys, context);
}

static Plan *
create_agg_plan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist, List *clauses,
                List *children)
{
	List *private = path->custom_private;

	/* A grouping set may make a document NULL, and then its paths too. */
	if (list_nth(private, AGG_PRIVATE_SETS) == NIL)
		join_columns_use_paths(linitial(children),
		                       list_make4(list_nth(private, PATH_PRIVATE_KEYS),
		                                  list_nth(private, PATH_PRIVATE_AGGREFS),
		                                  list_nth(private, PATH_PRIVATE_HAVING),
		                                  path->path.pathtarget->exprs));

	List *columns = get_tlist_exprs(((Plan *) linitial(children))->targetlist, true);
	List *aggrefs = list_nth(private, PATH_PRIVATE_AGGREFS);
	KeyForms forms = {.above = list_nth(private, PATH_PRIVATE_KEYS)};
	ListCell *cell;

	if (list_nth(private, AGG_PRIVATE_SETS) != NIL)
		foreach(cell, (List *) list_nth(private, AGG_PRIVATE_KEY_COLUMNS))
		{
			ListCell *column = list_nth_cell(columns, lfirst_int(cell));

			forms.below = lappend(forms.below, lfirst(column));
			lfirst(column) = list_nth(forms.above, foreach_current_index(cell));
		}
	columns = list_concat(list_concat(columns, aggrefs), list_nth(private, PATH_PRIVATE_GROUPINGS));

	CustomScan *plan = plan_node_create(path, tlist, children, columns);

	foreach(cell, aggrefs)
	{
		Aggref *aggref = lfirst(cell);
		List *inputs =
			list_make3(agg_function_arguments(aggref), aggref->aggfilter, aggref->aggdirectargs);

		plan->custom_exprs = lappend(plan->custom_exprs, mark_keys((Node *) inputs, &forms));
	}
	plan->scan.plan.qual = list_nth(private, PATH_PRIVATE_HAVING);
	plan->custom_private = list_truncate(list_copy(private), AGG_PRIVATE_COUNT);
	return &plan->scan.plan;
}

static bool
takes_zones(const Aggref *aggref)
{
	return aggref->aggfilter == NULL && aggref->aggdistinct == NIL &&
	       (aggref->args == NIL || IsA(linitial_node(TargetEntry, aggref->args)->expr, Var)) &&
	       agg_kernel_takes_zones(agg_function_kernel(aggref));
}

static bool
is_volatile(const Aggref *aggref, AttrNumber role)
{
	Oid function = GetSysCacheOid1(AGGFNOID, role, ObjectIdGetDatum(aggref->aggfnoid));

	return OidIsValid(function) && func_volatile(function) == PROVOLATILE_VOLATILE;
}

static bool
is_supported(const Aggref *aggref)
{
	const AggKernel *kernel = agg_function_kernel(aggref);
	Node *direct = (Node *) aggref->aggdirectargs;

	if (kernel == NULL || list_length(aggref->args) > FUNC_MAX_ARGS ||
	    !grouping_is_hashable(agg_function_distinct(aggref, false)))
		return false;

	/* Direct arguments are evaluated apart from the group and the plan. */
	if (contain_subplans(direct) ||
	    pull_var_clause(direct, PVC_INCLUDE_AGGREGATES | PVC_INCLUDE_PLACEHOLDERS) != NIL)
		return false;

	/* Collected rows reach the transition function only if their result is needed. */
	return !agg_kernel_collects(kernel) || !is_volatile(aggref, Anum_pg_aggregate_aggtransfn);
}

/*
 * The node takes a batch through one aggregate after the other, and core a row through them all.
 * Support functions are often volatile only by default, so one such aggregate is taken where no
 * other call could come between its own, and all groups are wanted.
 */
static bool
depends_on_call_order(const Grouping *grouping)
{
	const PlannerInfo *root = grouping->root;
	int count = 0;
	ListCell *cell;

	foreach(cell, grouping->aggrefs)
		count += is_volatile(lfirst(cell), Anum_pg_aggregate_aggtransfn) ||
		         is_volatile(lfirst(cell), Anum_pg_aggregate_aggfinalfn);
	if (count > 1 || effects_expr_is_volatile((Node *) grouping->aggrefs, root->glob->subplans))
		return true;
	return count == 1 &&
	       (grouping->sets != NIL || root->tuple_fraction > 0 || root->parse->limitCount != NULL ||
	        contain_volatile_functions((Node *) root->parse));
}

/* Finds the aggregates in the target and in HAVING. False if one must stay in core. */
static bool
find_aggrefs(Grouping *grouping)
{
	ListCell *cell;

	grouping->aggrefs = NIL;
	grouping->mergeable = true;
	grouping->takes_zones = !grouping->grouped;
	foreach(cell, pull_var_clause((Node *) list_make2(grouping->target->exprs, grouping->having),
	                              PVC_INCLUDE_AGGREGATES | PVC_INCLUDE_PLACEHOLDERS))
	{
		if (IsA(lfirst(cell), GroupingFunc))
			grouping->groupings = list_append_unique(grouping->groupings, lfirst(cell));
		if (!IsA(lfirst(cell), Aggref))
			continue;
		if (!is_supported(lfirst(cell)))
			return false;
		grouping->aggrefs = list_append_unique(grouping->aggrefs, lfirst(cell));
		grouping->mergeable &= agg_function_kernel(lfirst(cell)) != &agg_generic;
		grouping->has_subgroups |= agg_function_distinct(lfirst(cell), false) != NIL;
		grouping->takes_zones &= takes_zones(lfirst(cell));
	}
	return !depends_on_call_order(grouping) &&
	       (grouping->groupings == NIL || grouping->sets != NIL);
}

/* Columns are found by their expressions, which cannot tell two calls of random() apart. */
static bool
has_ambiguous_columns(const PathTarget *target)
{
	List *seen = NIL;
	ListCell *cell;

	foreach(cell, target->exprs)
	{
		if (!contain_volatile_functions(lfirst(cell)))
			continue;
		if (list_member(seen, lfirst(cell)))
			return true;
		seen = lappend(seen, lfirst(cell));
	}
	return false;
}

static int
key_column(const PathTarget *target, const SortGroupClause *clause)
{
	for (int column = 0; column < list_length(target->exprs); column++)
		if (get_pathtarget_sortgroupref(target, column) == clause->tleSortGroupRef)
			return column;
	elog(ERROR, "grouping key is not among the input's columns");
}

/* Turns sortgrouprefs into positions among the keys. */
static List *
key_positions(const Grouping *grouping, List *refs)
{
	List *positions = NIL;
	ListCell *ref;
	ListCell *clause;

	foreach(ref, refs)
		foreach(clause, grouping->clauses)
			if (lfirst_node(SortGroupClause, clause)->tleSortGroupRef == (Index) lfirst_int(ref))
			{
				positions = lappend_int(positions, foreach_current_index(clause));
				break;
			}
	return positions;
}

static bool
reads_other_column(Node *node, void *columns)
{
	if (node == NULL || list_member(columns, node) || IsA(node, Aggref) || IsA(node, GroupingFunc))
		return false;
	return IsA(node, Var) || IsA(node, PlaceHolderVar) ||
	       expression_tree_walker(node, reads_other_column, columns);
}

/*
 * A grouping set makes a key NULL, so the results must find that very column by its expression.
 * They would not look for a constant, nor tell equal keys apart.
 */
static bool
results_find_keys(const Grouping *grouping, const PathTarget *input)
{
	List *columns = list_copy(input->exprs);
	List *seen = NIL;
	ListCell *clause;
	ListCell *key;

	forboth(clause, grouping->clauses, key, grouping->keys)
	{
		ListCell *column = list_nth_cell(columns, key_column(input, lfirst(clause)));

		if (IsA(lfirst(key), Const) || IsA(lfirst(key), Param) || list_member(seen, lfirst(column)))
			return false;
		seen = lappend(seen, lfirst(column));
		lfirst(column) = lfirst(key);
	}
	return !reads_other_column((Node *) list_make2(grouping->target->exprs, grouping->having),
	                           columns);
}

static List *
path_private(const Grouping *grouping, const Path *input)
{
	List *arguments = NIL;
	List *columns = NIL;
	List *operators = NIL;
	ListCell *cell;

	foreach(cell, grouping->clauses)
	{
		columns = lappend_int(columns, key_column(input->pathtarget, lfirst(cell)));
		operators = lappend_oid(operators, lfirst_node(SortGroupClause, cell)->eqop);
	}
	foreach(cell, grouping->groupings)
		arguments =
			lappend(arguments, key_positions(grouping, lfirst_node(GroupingFunc, cell)->refs));
	List *private = list_make5(makeBoolean(grouping->grouped), columns, operators,
	                           grouping->described_sets, arguments);

	private = lappend(private, makeBoolean(grouping->small_groups));
	return list_concat(private, list_make4(grouping->keys, grouping->aggrefs, grouping->groupings,
	                                       grouping->having));
}

/* The cost in one process of putting its rows into groups of about `width` bytes. */
static Cost
hashing_cost(const Grouping *grouping, List *keys, double rows, double width, bool shared)
{
	double groups = plan_estimate_groups(grouping->root, keys, rows);
	double fitting = (double) get_hash_memory_limit() / (width + GROUP_OVERHEAD_BYTES);
	double spilled = groups > fitting ? rows * (1 - fitting / groups) : 0;

	Cost row =
		COST_CACHE_MISS * Max(1 - CACHE_BYTES / (groups * (width + GROUP_OVERHEAD_BYTES)), 0);
	ListCell *cell;

	foreach(cell, keys)
		row += get_typbyval(exprType(lfirst(cell))) ? COST_HASH_KEY : COST_HASH_LONG_KEY;
	return rows * row + spilled * COST_SPILL_GROUP +
	       groups * (COST_GROUP + (shared ? COST_STORE_GROUP : 0));
}

static Cost
aggregation_cost(const Grouping *grouping, List *keys, double rows, int width, bool shared)
{
	Cost cost = hashing_cost(grouping, keys, rows,
	                         width + STATE_BYTES * list_length(grouping->aggrefs), shared);
	ListCell *cell;

	foreach(cell, grouping->aggrefs)
	{
		Aggref *aggref = lfirst(cell);
		List *args = agg_function_arguments(aggref);
		const AggKernel *kernel = agg_function_kernel(aggref);
		bool generic = kernel == &agg_generic || agg_kernel_collects(kernel);

		if (agg_function_distinct(aggref, grouping->small_groups) != NIL)
			cost += hashing_cost(grouping, list_concat_copy(keys, args), rows, width, shared);
		if (aggref->aggfilter != NULL)
			args = lappend(args, aggref->aggfilter);
		cost += rows * (plan_exprs_cost(grouping->root, args) +
		                (generic ? COST_TRANSITION : COST_VECTOR_OPERATOR));
	}
	return cost;
}

static List *
set_keys(const Grouping *grouping, List *set)
{
	List *keys = NIL;
	ListCell *cell;

	foreach(cell, set)
		keys = lappend(keys, list_nth(grouping->keys, lfirst_int(cell)));
	return keys;
}

static inline int
expected_groups(List *described_sets, int set)
{
	return list_nth_int(list_nth(described_sets, set), SET_PRIVATE_GROUPS);
}

/* Of the shortest sets that have a set's keys and more, the one with the fewest groups, or -1. */
static int
find_parent(const Grouping *grouping, Bitmapset **members, int set)
{
	int parent = -1;

	CHECK_FOR_INTERRUPTS();
	for (int other = set + 1; other < list_length(grouping->sets); other++)
	{
		if (parent >= 0 && list_length(list_nth(grouping->sets, other)) >
		                       list_length(list_nth(grouping->sets, parent)))
			break;
		if (bms_subset_compare(members[set], members[other]) == BMS_SUBSET1 &&
		    (parent < 0 || expected_groups(grouping->described_sets, other) <
		                       expected_groups(grouping->described_sets, parent)))
			parent = other;
	}
	return parent;
}

/* Returns the groups of all sets. */
static double
describe_sets(Grouping *grouping, double rows)
{
	Bitmapset **members = palloc0(list_length(grouping->sets) * sizeof(Bitmapset *));
	double total = 0;
	ListCell *set;
	ListCell *key;

	foreach(set, grouping->sets)
	{
		int number = foreach_current_index(set);
		double groups = plan_estimate_groups(grouping->root, set_keys(grouping, lfirst(set)), rows);

		foreach(key, (List *) lfirst(set))
			members[number] = bms_add_member(members[number], lfirst_int(key));
		grouping->described_sets =
			lappend(grouping->described_sets,
		            list_concat(list_make2_int(-1, (int) Min(groups, PG_INT32_MAX)), lfirst(set)));
		total += groups;
	}
	if (grouping->mergeable || grouping->has_subgroups)
		foreach(set, grouping->described_sets)
			linitial_int((List *) lfirst(set)) =
				find_parent(grouping, members, foreach_current_index(set));
	return total;
}

/* The keys that a grouping set lacks are hashed too, as NULLs, and so is its number. */
static Cost
grouping_cost(const Grouping *grouping, const Path *input, bool shared)
{
	int width = input->pathtarget->width;
	Cost cost = 0;
	ListCell *set;
	ListCell *described;

	if (grouping->sets == NIL)
		return aggregation_cost(grouping, grouping->keys, input->rows, width, shared);
	forboth(set, grouping->sets, described, grouping->described_sets)
	{
		int parent = list_nth_int(lfirst(described), SET_PRIVATE_PARENT);
		double rows = parent < 0 || grouping->has_subgroups
		                  ? input->rows
		                  : Min(input->rows, expected_groups(grouping->described_sets, parent));

		cost += aggregation_cost(grouping, set_keys(grouping, lfirst(set)), rows, width, shared) +
		        rows * COST_VECTOR_OPERATOR *
		            (list_length(grouping->keys) - list_length(lfirst(set)) + 1);
	}
	return cost;
}

/* Core's aggregates pay nothing for taking a row, so this one must not pay for collecting it. */
static Cost
reading_cost(const Path *input)
{
	return Min(plan_input_cost(input), input->total_cost) +
	       (plan_delivers_batches(input) ? 0 : COST_AGGREGATE_STARTUP + core_paths_row_risk(input));
}

/* Each process returns `groups`, before HAVING. With `shared`, they are disjoint. */
static Path *
create_path(const Grouping *grouping, Path *input, double groups, bool shared)
{
	CustomPath *custom =
		plan_path_create(&aggregate_kind, sizeof(CustomPath), grouping->rel, list_make1(input));
	Path *path = &custom->path;
	PlannerInfo *root = grouping->root;
	Cost work = reading_cost(input) + grouping_cost(grouping, input, shared);
	QualCost having;

	if (grouping->takes_zones)
		work *= 1 - scan_cost_summarized_share(root, input) * (1 - ZONE_ANSWER_SHARE);
	cost_qual_eval(&having, grouping->having, root);
	path->pathtarget = grouping->target;
	path->parallel_aware = shared;
	path->rows =
		clamp_row_est(groups * clauselist_selectivity(root, grouping->having, 0, JOIN_INNER, NULL));
	path->startup_cost = work + having.startup + grouping->target->cost.startup;
	path->total_cost =
		path->startup_cost + groups * having.per_tuple * VECTOR_SHARE +
		path->rows * (COST_FORM_ROW + grouping->target->cost.per_tuple * VECTOR_SHARE);
	custom->custom_private = path_private(grouping, input);
	return path;
}

/* The processes merge their groups among themselves, and only finished ones are gathered. */
static void
add_shared_paths(const Grouping *grouping, Path *input, double groups, double rows)
{
	RelOptInfo *rel = grouping->rel;
	Path *path =
		create_path(grouping, input, groups / plan_parallel_divisor(input->parallel_workers), true);

	add_path(rel, plan_gather_create(grouping->root, rel, path, rows));
	core_paths_replace_partial(rel, path);
}

/* States without a kernel are combined by core's Finalize Aggregate. */
static void
add_finalized_path(const Grouping *grouping, Path *input, double groups,
                   const GroupPathExtraData *extra)
{
	PlannerInfo *root = grouping->root;
	Grouping partial = *grouping;

	if (extra == NULL || !extra->partial_costs_set || grouping->grouped != (grouping->keys != NIL))
		return;
	partial.rel = fetch_upper_rel(root, UPPERREL_PARTIAL_GROUP_AGG, grouping->rel->relids);
	partial.target = partial.rel->reltarget;
	partial.having = NIL;
	if (!find_aggrefs(&partial))
		return;

	Path *path = create_path(
		&partial, input, plan_estimate_groups(grouping->root, grouping->keys, input->rows), false);
	double rows = path->rows * path->parallel_workers;

	path = (Path *) create_gather_path(root, partial.rel, path, partial.target, NULL, &rows);
	add_path(grouping->rel,
	         (Path *) create_agg_path(root, grouping->rel, path, grouping->target,
	                                  grouping->grouped ? AGG_HASHED : AGG_PLAIN,
	                                  AGGSPLIT_FINAL_DESERIAL, grouping->clauses, grouping->having,
	                                  &extra->agg_final_costs, groups));
}

static void
add_paths(Grouping *grouping, RelOptInfo *input_rel, List *tlist, const GroupPathExtraData *extra)
{
	Path *input = plan_cheapest_input(input_rel->pathlist, false);
	Path *partial_input = plan_cheapest_input(input_rel->partial_pathlist, true);

	if (input == NULL || (grouping->grouped && !enable_hashagg) ||
	    !grouping_is_hashable(grouping->clauses) || has_ambiguous_columns(input->pathtarget))
		return;
	grouping->keys = get_sortgrouplist_exprs(grouping->clauses, tlist);
	if (grouping->sets != NIL && !results_find_keys(grouping, input->pathtarget))
		return;

	double groups = grouping->sets != NIL
	                    ? describe_sets(grouping, input->rows)
	                    : plan_estimate_groups(grouping->root, grouping->keys, input->rows);

	grouping->small_groups = grouping->sets == NIL && input->rows < groups * SMALL_GROUP_ROWS;

	Path *path = create_path(grouping, input, groups, false);
	double rows = path->rows;

	add_path(grouping->rel, path);
	if (partial_input == NULL || !grouping->rel->consider_parallel)
		return;
	if (grouping->mergeable)
		add_shared_paths(grouping, partial_input, groups, rows);
	else if (grouping->sets == NIL)
		add_finalized_path(grouping, partial_input, groups, extra);
}

static void
add_grouping_paths(PlannerInfo *root, RelOptInfo *input_rel, RelOptInfo *rel,
                   const GroupPathExtraData *extra)
{
	Grouping grouping = {.root = root,
	                     .rel = rel,
	                     .target = rel->reltarget,
	                     .having = (List *) extra->havingQual,
	                     .grouped =
	                         root->parse->groupClause != NIL || root->parse->groupingSets != NIL,
	                     .clauses = PLANNED_GROUP_CLAUSE(root)};
	ListCell *cell;

	if (!relations_read_source(root, input_rel->relids))
		return;
	/* Core has expanded them to lists of sortgrouprefs. */
	foreach(cell, root->parse->groupingSets)
		grouping.sets = lappend(grouping.sets, key_positions(&grouping, lfirst(cell)));
	if (find_aggrefs(&grouping))
		add_paths(&grouping, input_rel, extra->targetList, extra);
}

static void
add_distinct_paths(PlannerInfo *root, RelOptInfo *input_rel, RelOptInfo *rel)
{
	Query *query = root->parse;
	Grouping grouping = {.root = root,
	                     .rel = rel,
	                     .target = input_rel->cheapest_total_path->pathtarget,
	                     .grouped = true,
	                     .clauses = query->distinctClause,
	                     .mergeable = true};

	/* EXPLAIN can name a window only in the node that computes it. */
	if (!query->hasDistinctOn && !query->hasWindowFuncs &&
	    relations_read_source(root, root->all_baserels))
		add_paths(&grouping, input_rel, query->targetList, NULL);
}

static void
offer_aggregates(PlannerInfo *root, const UpperRequest *request)
{
	if (request->stage == UPPERREL_GROUP_AGG && !IS_DUMMY_REL(request->input))
		add_grouping_paths(root, request->input, request->rel, request->extra);
	else if (request->stage == UPPERREL_DISTINCT && !IS_DUMMY_REL(request->input))
		add_distinct_paths(root, request->input, request->rel);
}

NodeKind aggregate_kind = {
	.path_methods = {.CustomName = "ColumnarAgg", .PlanCustomPath = create_agg_plan},
	.plan_methods = &agg_scan_methods,
	.setting = "columnar.enable_agg",
	.offer_for_upper = offer_aggregates,
};
