/*
 * Plans ORDER BY ... LIMIT over batches as ColumnarTopN.
 */
#include "plan/topn_path.h"

#include "exec/sort/topn.h"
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
#include "utils/lsyscache.h"

#include <math.h>

/* What a limit is taken to be if it is not known until the plan runs. */
#define UNKNOWN_LIMIT 100

/* Fetching fewer columns than this late saves nothing. */
#define MIN_LATE_COLUMNS 2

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

static create_upper_paths_hook_type next_upper_hook;

/* The path's custom_private is the plan's, then the limits, then the columns to fetch late. */
static Plan *
create_topn_plan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist, List *clauses,
                 List *children)
{
	CustomScan *plan = makeNode(CustomScan);
	List *columns = ((Path *) linitial(path->custom_paths))->pathtarget->exprs;
	ListCell *cell;

	plan->methods = &topn_plan_methods;
	plan->flags = path->flags;
	plan->scan.plan.targetlist = tlist;
	plan->custom_plans = children;
	plan->custom_private = linitial(path->custom_private);
	plan->custom_exprs = lsecond(path->custom_private);
	foreach(cell, list_concat_copy(columns, lthird(path->custom_private)))
		plan->custom_scan_tlist =
			lappend(plan->custom_scan_tlist,
		            makeTargetEntry(copyObjectImpl(lfirst(cell)),
		                            (AttrNumber) (foreach_current_index(cell) + 1), NULL, false));
	return &plan->scan.plan;
}

static const CustomPathMethods topn_path_methods = {
	.CustomName = "ColumnarTopN",
	.PlanCustomPath = create_topn_plan,
};

/* The plan's custom_private, or NIL if a key is not among the columns. */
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
 * If it pays to fetch some columns only for the winners, sets them and returns the scan without
 * them. Otherwise returns the input.
 */
static Path *
defer_columns(const Topn *topn, Path *input, List **late)
{
	Path *scan = IsA(input, ProjectionPath) ? ((ProjectionPath *) input)->subpath : input;
	List *columns = NIL;
	ListCell *cell;

	/* A one-time filter would come between the nodes. */
	if (!scan_path_is_scan(scan) || topn->root->hasPseudoConstantQuals ||
	    contain_volatile_functions((Node *) input->pathtarget->exprs))
		return input;

	List *others = list_difference(input->pathtarget->exprs, topn->keys);

	foreach(cell, pull_var_clause((Node *) others, PVC_INCLUDE_PLACEHOLDERS))
	{
		if (!IsA(lfirst(cell), Var) || lfirst_node(Var, cell)->varattno <= 0)
			return input;
		if (!list_member(topn->keys, lfirst(cell)))
			columns = list_append_unique(columns, lfirst(cell));
	}
	if (list_length(columns) < MIN_LATE_COLUMNS)
		return input;

	RelOptInfo narrow = *scan->parent;

	narrow.reltarget = create_empty_pathtarget();
	add_new_columns_to_pathtarget(narrow.reltarget, topn->keys);
	add_column_to_pathtarget(narrow.reltarget,
	                         (Expr *) makeVar((int) narrow.relid, SelfItemPointerAttributeNumber,
	                                          TIDOID, -1, InvalidOid, 0),
	                         0);
	set_pathtarget_cost_width(topn->root, narrow.reltarget);

	Path *path = scan_path_create(topn->root, &narrow, scan->parallel_workers);

	if (path == NULL)
		return input;
	path->parent = scan->parent;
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
	if (fabs(topn->correlation) > 0.9)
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
	double row_bytes = MAXALIGN(target->width) + MAXALIGN(SizeofHeapTupleHeader);
	double rows = clamp_row_est(Min(topn->rows, input->rows));
	List *late = NIL;

	if (!plan_delivers_batches(input) || input->param_info != NULL ||
	    rows * row_bytes > work_mem * 1024.0)
		return NULL;
	input = defer_columns(topn, input, &late);

	List *keys = describe_keys(topn, input->pathtarget->exprs);

	/* A limit that is also a column would be read from the scan tuple, before there is one. */
	if (keys == NIL || has_part_among((Node *) topn->limits, input->pathtarget->exprs))
		return NULL;

	CustomPath *custom = makeNode(CustomPath);
	Path *path = &custom->path;

	custom->methods = &topn_path_methods;
	custom->flags = CUSTOMPATH_SUPPORT_PROJECTION | CUSTOMPATH_SUPPORT_BACKWARD_SCAN;
	custom->custom_paths = list_make1(input);
	custom->custom_private = list_make3(keys, topn->limits, late);
	path->pathtype = T_CustomScan;
	path->parent = topn->rel;
	path->pathtarget = target;
	path->parallel_safe =
		input->parallel_safe && is_parallel_safe(topn->root, (Node *) topn->limits);
	path->parallel_workers = input->parallel_workers;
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
	Path *gather = IsA(path, ProjectionPath) ? ((ProjectionPath *) path)->subpath : path;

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

	if (query->limitCount == NULL || query->limitOption == LIMIT_OPTION_WITH_TIES ||
	    query->rowMarks != NIL || query->hasTargetSRFs || query->setOperations != NULL ||
	    root->sort_pathkeys == NIL || repeats_volatile(root->processed_tlist))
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
		Path *path = lfirst(cell);

		if (IsA(path, ProjectionPath))
			path = ((ProjectionPath *) path)->subpath;
		if (IsA(path, SortPath))
			paths = lappend(paths, ((SortPath *) path)->subpath);
	}
	return paths;
}

static void
add_topn_paths(PlannerInfo *root, RelOptInfo *input, RelOptInfo *ordered)
{
	Topn topn = {.root = root, .rel = ordered};
	ListCell *cell;

	if (!plan_query_reads_columnar(root) || !describe_query(root, &topn))
		return;
	foreach(cell, unsorted_paths(root, input, ordered))
	{
		Path *path = create_topn_path(&topn, lfirst(cell));
		Path *partial = gathered_path(root, lfirst(cell));

		if (path != NULL)
			add_finished_path(&topn, path);
		if (partial != NULL)
			add_parallel_path(&topn, partial);
	}
	foreach(cell, input->partial_pathlist)
		add_parallel_path(&topn, lfirst(cell));
}

static void
add_upper_paths(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input, RelOptInfo *output,
                void *extra)
{
	if (next_upper_hook != NULL)
		next_upper_hook(root, stage, input, output, extra);
	if (stage == UPPERREL_ORDERED && plan_enable_custom_scan)
		add_topn_paths(root, input, output);
}

void
topn_path_init(void)
{
	RegisterCustomScanMethods(&topn_plan_methods);
	next_upper_hook = create_upper_paths_hook;
	create_upper_paths_hook = add_upper_paths;
}
