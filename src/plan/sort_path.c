/*
 * Offers ColumnarSort for ORDER BY and for DISTINCT ON.
 */
#include "plan/ordering.h"

#include "exec/sort/node.h"
#include "plan/cost.h"
#include "plan/relations.h"

#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/tlist.h"

typedef struct Sorting
{
	PlannerInfo *root;
	RelOptInfo *rel;
	List *clauses;
	int distinct_keys;
} Sorting;

static Plan *
create_sort_plan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist, List *clauses,
                 List *children)
{
	CustomScan *plan = plan_node_create(path, tlist, children,
	                                    ((Path *) linitial(path->custom_paths))->pathtarget->exprs);

	plan->custom_private = path->custom_private;
	return &plan->scan.plan;
}

static Path *
create_path(void *arg, Path *input)
{
	const Sorting *sorting = arg;
	PlannerInfo *root = sorting->root;
	List *keys = ordering_describe_keys(root, sorting->clauses, input->pathtarget->exprs);

	if (keys == NIL || input->param_info != NULL ||
	    ordering_repeats_volatile(root->processed_tlist))
		return NULL;

	CustomPath *custom =
		plan_path_create(&sort_kind, sizeof(CustomPath), sorting->rel, list_make1(input));
	Path *path = &custom->path;

	custom->custom_private = list_make3(keys, makeInteger(sorting->distinct_keys), makeInteger(0));
	path->pathtarget = input->pathtarget;
	path->pathkeys = make_pathkeys_for_sortclauses(root, sorting->clauses, root->processed_tlist);
	path->rows = input->rows;
	if (sorting->distinct_keys > 0)
		path->rows = plan_estimate_groups(
			root, get_sortgrouplist_exprs(root->parse->distinctClause, root->processed_tlist),
			input->rows);
	else
		custom->flags |= CUSTOMPATH_SUPPORT_BACKWARD_SCAN;
	path->startup_cost =
		plan_input_cost(input) + COST_SORT_STARTUP +
		ordering_sort_cost(root, input, ordering_candidates(input->rows, path->rows),
	                       sorting->clauses);
	path->total_cost = path->startup_cost + path->rows * COST_FORM_ROW;
	return path;
}

Path *
sort_path_create(PlannerInfo *root, RelOptInfo *rel, Path *input, List *clauses)
{
	return sort_kind.enabled ? create_path(&(Sorting){root, rel, clauses, 0}, input) : NULL;
}

/* Each process keeps its own first row of a group, and core's Unique the first of those. */
static void
add_parallel_distinct_path(Sorting *sorting, Path *input, double groups)
{
	PlannerInfo *root = sorting->root;
	Path *path = input != NULL ? create_path(sorting, input) : NULL;

	if (path == NULL || !path->parallel_safe)
		return;

	double rows = path->rows * plan_parallel_divisor(path->parallel_workers);

	path = (Path *) create_gather_merge_path(root, sorting->rel, path, path->pathtarget,
	                                         path->pathkeys, NULL, &rows);
	add_path(sorting->rel,
	         (Path *) create_upper_unique_path(root, sorting->rel, path,
	                                           list_length(root->distinct_pathkeys), groups));
}

/* The parser has seen to it that one of the two lists of keys starts with the other. */
static void
add_distinct_paths(PlannerInfo *root, const UpperRequest *request)
{
	Query *query = root->parse;
	Sorting sorting = {root, request->rel, query->distinctClause,
	                   list_length(query->distinctClause)};
	Path *input = plan_cheapest_input(request->input->pathlist, false);

	if (list_length(query->sortClause) > sorting.distinct_keys)
		sorting.clauses = query->sortClause;

	Path *path =
		input != NULL && root->distinct_pathkeys != NIL ? create_path(&sorting, input) : NULL;

	if (path == NULL)
		return;

	double groups = path->rows;

	add_path(request->rel, path);
	add_parallel_distinct_path(&sorting,
	                           plan_cheapest_input(request->input->partial_pathlist, true), groups);
}

static void
offer_sorts(PlannerInfo *root, const UpperRequest *request)
{
	Query *query = root->parse;
	bool orders = request->stage == UPPERREL_ORDERED && root->sort_pathkeys != NIL;
	bool distinct = request->stage == UPPERREL_DISTINCT && query->hasDistinctOn;

	if (!(distinct || orders) || !enable_sort || query->rowMarks != NIL || query->hasTargetSRFs ||
	    query->setOperations != NULL || !relations_read_source(root, root->all_baserels))
		return;
	if (distinct)
		add_distinct_paths(root, request);
	else
		ordering_add_paths(root, request, create_path,
		                   &(Sorting){root, request->rel, query->sortClause, 0});
}

NodeKind sort_kind = {
	.path_methods = {.CustomName = "ColumnarSort", .PlanCustomPath = create_sort_plan},
	.plan_methods = &sort_plan_methods,
	.setting = "columnar.enable_sort",
	.offer_for_upper = offer_sorts,
};
