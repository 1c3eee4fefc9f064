/*
 * Plans ORDER BY ... LIMIT over batches as ColumnarTopN.
 */
#include "plan/nodes.h"

#include "exec/sort/topn.h"
#include "plan/relations.h"
#include "plan/scan_path.h"

#include "access/htup_details.h"
#include "access/sysattr.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/pathnode.h"
#include "optimizer/planner.h"
#include "optimizer/tlist.h"
#include "plan/narrow_path.h"
#include "plan/partitions.h"
#include "utils/lsyscache.h"

#include <math.h>

/* What all the paths for one query share. */
typedef struct Topn
{
	PlannerInfo *root;
	RelOptInfo *rel;
	List *keys;   /* expressions */
	List *limits; /* the count and the offset */
	double rows;  /* their estimated sum */

	/* How well the first key's direction follows the rows' physical order. */
	double correlation;
	bool newest_first;
} Topn;

/* The path's custom_private is the plan's, then the limits, then the columns to fetch late. */
static Plan *
create_topn_plan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist, List *clauses,
                 List *children)
{
	List *columns = ((Path *) linitial(path->custom_paths))->pathtarget->exprs;
	CustomScan *plan = plan_node_create(path, tlist, children,
	                                    list_concat_copy(columns, lthird(path->custom_private)));

	plan->custom_private = linitial(path->custom_private);
	plan->custom_exprs = lsecond(path->custom_private);
	return &plan->scan.plan;
}

/* The plan's custom_private up to TOPN_NEWEST_FIRST, or NIL if a key is not among the columns. */
static List *
describe_keys(const Topn *topn, List *columns)
{
	List *positions = NIL;
	List *operators = NIL;
	List *collations = NIL;
	List *nulls_first = NIL;
	ListCell *key;
	ListCell *clause;

	forboth(key, topn->keys, clause, topn->root->parse->sortClause)
	{
		int position = 0;

		while (position < list_length(columns) && !equal(list_nth(columns, position), lfirst(key)))
			position++;
		if (position == list_length(columns))
			return NIL;
		positions = lappend_int(positions, position + 1);
		operators = lappend_oid(operators, lfirst_node(SortGroupClause, clause)->sortop);
		collations = lappend_oid(collations, exprCollation(lfirst(key)));
		nulls_first = lappend_int(nulls_first, lfirst_node(SortGroupClause, clause)->nulls_first);
	}
	return list_make5(positions, operators, collations, nulls_first,
	                  makeBoolean(topn->newest_first));
}

/*
 * If it pays to fetch some columns only for the winners, sets them and returns the input without
 * them. Otherwise returns the input.
 */
static Path *
defer_columns(const Topn *topn, Path *input, List **late)
{
	List *others = list_difference(input->pathtarget->exprs, topn->keys);
	List *columns = NIL;
	ListCell *cell;

	/* A one-time filter would come between the nodes. */
	if (!plan_enable_late_fetch || !IS_SIMPLE_REL(narrow_path_unprojected(input)->parent) ||
	    topn->root->hasPseudoConstantQuals ||
	    contain_volatile_functions((Node *) input->pathtarget->exprs))
		return input;
	foreach(cell, pull_var_clause((Node *) others, PVC_INCLUDE_PLACEHOLDERS))
	{
		if (!IsA(lfirst(cell), Var) || lfirst_node(Var, cell)->varattno <= 0)
			return input;
		if (!list_member(topn->keys, lfirst(cell)))
			columns = list_append_unique(columns, lfirst(cell));
	}

	Path *path = list_length(columns) >= MIN_LATE_COLUMNS
	                 ? narrow_path_create(topn->root, narrow_path_unprojected(input), topn->keys)
	                 : NULL;

	if (path == NULL)
		return input;
	path->parallel_safe = input->parallel_safe;
	*late = columns;
	return path;
}

static void
cost_topn(const Topn *topn, Path *path, const Path *input)
{
	double kept = path->rows;
	double candidates = kept * (1 + log(Max(input->rows / kept, 1)));
	Cost reading = plan_input_cost(input) + input->rows * COST_VECTOR_OPERATOR;

	/* Where the winners lie together, zone maps rule out most of the other rows. */
	if (fabs(topn->correlation) > PRUNING_CORRELATION)
		reading = input->startup_cost +
		          (reading - input->startup_cost) *
		              Min(1, kept / input->rows + 0.02 + sqrt(1 - Min(fabs(topn->correlation), 1)));
	path->startup_cost = reading + candidates * cpu_operator_cost * log2(kept + 1);
	path->total_cost = path->startup_cost + kept * cpu_operator_cost;
}

static bool
has_part_among(Node *node, void *columns)
{
	if (node == NULL || IsA(node, Const))
		return false;
	return list_member(columns, node) || expression_tree_walker(node, has_part_among, columns);
}

static Path *
create_topn_path(const Topn *topn, Path *input)
{
	PathTarget *target = input->pathtarget;
	double rows = clamp_row_est(Min(topn->rows, input->rows));
	List *late = NIL;

	if (!plan_delivers_batches(input) || input->param_info != NULL)
		return NULL;
	input = defer_columns(topn, input, &late);

	/* Columns that are fetched late take no room in the sort. */
	double row_bytes = MAXALIGN(input->pathtarget->width) + MAXALIGN(SizeofHeapTupleHeader);

	if (rows * row_bytes > work_mem * 1024.0)
		return NULL;

	List *keys = describe_keys(topn, input->pathtarget->exprs);

	/* A limit that is also a column would be read from the scan tuple, before there is one. */
	if (keys == NIL || has_part_among((Node *) topn->limits, input->pathtarget->exprs))
		return NULL;

	CustomPath *custom =
		plan_path_create(&topn_kind, sizeof(CustomPath), topn->rel, list_make1(input));
	Path *path = &custom->path;

	custom->flags |= CUSTOMPATH_SUPPORT_BACKWARD_SCAN;
	custom->custom_private =
		list_make3(lappend(keys, makeBoolean(IsA(input, AppendPath))), topn->limits, late);
	path->pathtarget = target;
	path->parallel_safe =
		input->parallel_safe && is_parallel_safe(topn->root, (Node *) topn->limits);
	path->pathkeys = topn->root->sort_pathkeys;
	path->rows = rows;
	cost_topn(topn, path, input);
	return path;
}

static void
add_finished_path(const Topn *topn, Path *path)
{
	PathTarget *target = topn->root->upper_targets[UPPERREL_ORDERED];

	add_path(topn->rel, (Path *) create_projection_path(topn->root, topn->rel, path, target));
}

/* Each process finds its own first rows, and the leader merges them. */
static void
add_parallel_path(const Topn *topn, Path *partial)
{
	Path *path = create_topn_path(topn, partial);

	if (path == NULL || !path->parallel_safe)
		return;

	double rows = path->rows * plan_parallel_divisor(path->parallel_workers);

	add_finished_path(topn, (Path *) create_gather_merge_path(topn->root, topn->rel, path,
	                                                          path->pathtarget, path->pathkeys,
	                                                          NULL, &rows));
}

/* The partial path that a Gather collects, computing what the given path does. Or NULL. */
static Path *
gathered_path(PlannerInfo *root, Path *path)
{
	Path *gather = narrow_path_unprojected(path);

	if (!IsA(gather, GatherPath) || ((GatherPath *) gather)->single_copy ||
	    !is_parallel_safe(root, (Node *) path->pathtarget->exprs))
		return NULL;

	Path *partial = ((GatherPath *) gather)->subpath;

	if (equal(partial->pathtarget->exprs, path->pathtarget->exprs))
		return partial;
	return (Path *) create_projection_path(root, partial->parent, partial, path->pathtarget);
}

static double
estimate_limit(PlannerInfo *root, Node *expr, double if_null)
{
	Const *value = (Const *) estimate_expression_value(root, expr);

	if (!IsA(value, Const))
		return UNKNOWN_LIMIT;
	return value->constisnull ? if_null : (double) DatumGetInt64(value->constvalue);
}

/* Columns are matched by their expressions, which does not tell two volatile ones apart. */
static bool
repeats_volatile(List *tlist)
{
	int count = 0;
	ListCell *cell;

	foreach(cell, tlist)
		count += contain_volatile_functions(lfirst(cell));
	return count > 1;
}

/* False if the query is not one that keeps a known number of first rows. */
static bool
describe_query(PlannerInfo *root, Topn *topn)
{
	Query *query = root->parse;
	Node *offset = query->limitOffset;
	bool descending;

	if (query->limitOption == LIMIT_OPTION_WITH_TIES || query->rowMarks != NIL ||
	    query->hasTargetSRFs || query->setOperations != NULL || root->sort_pathkeys == NIL ||
	    repeats_volatile(root->processed_tlist))
		return false;
	if (offset == NULL)
		offset = (Node *) makeNullConst(INT8OID, -1, InvalidOid);
	topn->limits = list_make2(query->limitCount, offset);
	if (contain_volatile_functions((Node *) topn->limits) ||
	    contain_subplans((Node *) topn->limits))
		return false;
	topn->rows =
		estimate_limit(root, query->limitCount, INFINITY) + estimate_limit(root, offset, 0);
	topn->keys = get_sortgrouplist_exprs(query->sortClause, root->processed_tlist);

	if (!IsA(linitial(topn->keys), Var) || query->groupClause != NIL ||
	    query->distinctClause != NIL)
		return !isinf(topn->rows);

	/* Without statistics, values are taken to grow as rows are added. */
	double correlation = scan_cost_correlation(root, linitial(topn->keys));

	get_equality_op_for_ordering_op(linitial_node(SortGroupClause, query->sortClause)->sortop,
	                                &descending);
	topn->newest_first = descending ? correlation > -0.5 : correlation < -0.5;
	if (!OidIsValid(exprCollation(linitial(topn->keys))))
		topn->correlation = correlation;
	return !isinf(topn->rows);
}

/*
 * The paths to put a top-N on. They are taken from under core's sorts, because the input's own
 * list may by now hold freed paths: those that were in order already, and lost.
 */
static List *
unsorted_paths(PlannerInfo *root, RelOptInfo *input, const RelOptInfo *ordered)
{
	Path *scan = IS_SIMPLE_REL(input) ? scan_path_create(root, input, 0) : NULL;
	List *paths = NIL;
	ListCell *cell;

	if (scan != NULL)
		return list_make1(scan);
	foreach(cell, ordered->pathlist)
	{
		Path *path = narrow_path_unprojected(lfirst(cell));
		if (IsA(path, SortPath))
			paths = lappend(paths, ((SortPath *) path)->subpath);
	}
	return paths;
}

static void
offer_topn(PlannerInfo *root, const UpperRequest *request)
{
	Topn topn = {.root = root, .rel = request->rel};
	ListCell *cell;

	if (request->stage != UPPERREL_ORDERED || root->parse->limitCount == NULL ||
	    !relations_read_source(root, root->all_baserels) || !describe_query(root, &topn))
		return;
	Path *partitions = partitions_best_first(root, request->input, topn.rows, topn.newest_first);

	if (partitions != NULL && (partitions = create_topn_path(&topn, partitions)) != NULL)
		add_finished_path(&topn, partitions);
	foreach(cell, unsorted_paths(root, request->input, request->rel))
	{
		Path *path = create_topn_path(&topn, lfirst(cell));
		Path *partial = gathered_path(root, lfirst(cell));

		if (path != NULL)
			add_finished_path(&topn, path);
		if (partial != NULL)
			add_parallel_path(&topn, partial);
	}
	foreach(cell, request->input->partial_pathlist)
		add_parallel_path(&topn, lfirst(cell));
}

NodeKind topn_kind = {
	.path_methods = {.CustomName = "ColumnarTopN", .PlanCustomPath = create_topn_plan},
	.plan_methods = &topn_plan_methods,
	.setting = "columnar.enable_topn",
	.offer_for_upper = offer_topn,
};
