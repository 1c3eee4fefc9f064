/*
 * Plans ORDER BY with a LIMIT or an OFFSET as ColumnarTopN.
 */
#include "codec/column_type.h"
#include "exec/expr/expr.h"
#include "exec/sort/node.h"
#include "plan/nodes.h"

#include "plan/relations.h"
#include "plan/scan_path.h"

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
#include "plan/ordering.h"
#include "plan/partitions.h"
#include "utils/lsyscache.h"
#include "utils/selfuncs.h"

#include <math.h>

/* A top-N that expects to read no more of a table's partitions looks for no other way. */
#define FEW_PARTITIONS_SHARE 0.05

/* What all the paths for one query share. */
typedef struct Topn
{
	PlannerInfo *root;
	RelOptInfo *rel;
	List *keys;   /* expressions */
	List *limits; /* the count and the offset */
	double rows;  /* their estimated sum */
	double offset;

	/* How well the first key's direction follows the rows' physical order. */
	double correlation;
	bool newest_first;
	bool key_has_zones; /* it is a column that zone maps bound, with many distinct values */

	bool ignores_offset_rows; /* nobody could tell if the target list saw NULLs in their place */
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
	if (!plan_enable_late_fetch || isinf(topn->rows) ||
	    !IS_SIMPLE_REL(narrow_path_unprojected(input)->parent) ||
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

/* How much of the input is left once zone maps are compared with the best rows so far. */
static double
share_read(const Topn *topn, const Path *input, double kept)
{
	if (kept > SORT_MAX_EXACT_BOUND)
		return 1;

	/* The winners lie together. */
	if (fabs(topn->correlation) > PRUNING_CORRELATION)
		return Min(1, kept / input->rows + 0.02 + sqrt(1 - Min(fabs(topn->correlation), 1)));

	/* Otherwise the nth chunk group has one of the best so far with a chance of kept / n. */
	double groups = input->rows / ROWS_PER_GROUP;

	if (!topn->key_has_zones ||
	    !plan_path_is(narrow_path_unprojected((Path *) input), &scan_kind) || groups <= kept)
		return 1;
	return kept / groups * (1 + log(groups / kept));
}

static void
cost_topn(const Topn *topn, Path *path, const Path *input, double fetched_values)
{
	double kept = path->rows;
	Cost reading = plan_input_cost(input) + input->rows * COST_VECTOR_OPERATOR;

	reading = input->startup_cost + (reading - input->startup_cost) * share_read(topn, input, kept);
	path->startup_cost =
		reading + fetched_values * COST_LATE_VALUE +
		ordering_sort_cost(topn->root, input, ordering_candidates(input->rows, kept),
	                       topn->root->parse->sortClause);
	path->total_cost = path->startup_cost + kept * cpu_operator_cost;
}

/* `input` lacks the `late` columns of `target`. */
static Path *
create_path(const Topn *topn, Path *input, PathTarget *target, List *late)
{
	Query *query = topn->root->parse;
	List *keys = ordering_describe_keys(topn->root, query->sortClause, input->pathtarget->exprs);

	if (keys == NIL || ordering_has_part_among((Node *) topn->limits, input->pathtarget->exprs))
		return NULL;

	CustomPath *custom =
		plan_path_create(&topn_kind, sizeof(CustomPath), topn->rel, list_make1(input));
	Path *path = &custom->path;
	bool blanks = input->parallel_workers == 0 && topn->ignores_offset_rows;
	int flags = (query->limitOption == LIMIT_OPTION_WITH_TIES ? SORT_WITH_TIES : 0) |
	            (topn->newest_first ? SORT_NEWEST_FIRST : 0) |
	            (IsA(input, AppendPath) ? SORT_HAS_TABLEOID : 0) | (blanks ? SORT_BLANK_OFFSET : 0);

	custom->flags |= CUSTOMPATH_SUPPORT_BACKWARD_SCAN;
	custom->custom_private =
		list_make3(list_make3(keys, makeInteger(0), makeInteger(flags)), topn->limits, late);
	path->pathtarget = target;
	path->parallel_safe =
		input->parallel_safe && is_parallel_safe(topn->root, (Node *) topn->limits);
	path->pathkeys = topn->root->sort_pathkeys;
	path->rows = clamp_row_est(Min(topn->rows, input->rows));
	cost_topn(topn, path, input,
	          Max(path->rows - (blanks ? topn->offset : 0), 0) * list_length(late));
	return path;
}

static Path *
create_topn_path(void *arg, Path *input)
{
	List *late = NIL;

	if (!plan_delivers_batches(input) || input->param_info != NULL)
		return NULL;

	Path *narrow = defer_columns(arg, input, &late);
	Path *path = create_path(arg, input, input->pathtarget, NIL);
	Path *late_path = late != NIL ? create_path(arg, narrow, input->pathtarget, late) : NULL;

	return late_path != NULL && (path == NULL || late_path->total_cost < path->total_cost)
	           ? late_path
	           : path;
}

static Node *
limit_or_null(Node *expr)
{
	return expr != NULL ? expr : (Node *) makeNullConst(INT8OID, -1, InvalidOid);
}

static double
estimate_limit(PlannerInfo *root, Node *expr, double if_null, double if_unknown)
{
	Const *value = (Const *) estimate_expression_value(root, expr);

	if (!IsA(value, Const))
		return if_unknown;
	return value->constisnull ? if_null : (double) DatumGetInt64(value->constvalue);
}

/* False if the node cannot serve the query. */
static bool
describe_query(PlannerInfo *root, Topn *topn)
{
	Query *query = root->parse;

	bool descending;

	if (query->rowMarks != NIL || query->hasTargetSRFs || query->setOperations != NULL ||
	    root->sort_pathkeys == NIL || ordering_repeats_volatile(root->processed_tlist))
		return false;
	topn->limits = list_make2(limit_or_null(query->limitCount), limit_or_null(query->limitOffset));
	if (contain_volatile_functions((Node *) topn->limits) ||
	    contain_subplans((Node *) topn->limits))
		return false;

	/* The input's own paths may have been freed by now. */
	double input_rows = ((const Path *) linitial(topn->rel->pathlist))->rows;

	topn->offset =
		estimate_limit(root, lsecond(topn->limits), 0, input_rows * UNKNOWN_OFFSET_SHARE);
	topn->rows =
		estimate_limit(root, linitial(topn->limits), INFINITY, UNKNOWN_LIMIT) + topn->offset;
	topn->ignores_offset_rows =
		query->limitOffset != NULL && expr_all_nothrow(root->processed_tlist);
	topn->keys = get_sortgrouplist_exprs(query->sortClause, root->processed_tlist);

	if (!IsA(linitial(topn->keys), Var) || query->groupClause != NIL ||
	    query->distinctClause != NIL)
		return true;

	/* Without statistics, values are taken to grow as rows are added. */
	double correlation = scan_cost_correlation(root, linitial(topn->keys));

	get_equality_op_for_ordering_op(linitial_node(SortGroupClause, query->sortClause)->sortop,
	                                &descending);
	topn->newest_first = descending ? correlation > -0.5 : correlation < -0.5;
	if (OidIsValid(exprCollation(linitial(topn->keys))))
		return true;
	topn->correlation = correlation;
	topn->key_has_zones =
		column_type_order(getBaseType(exprType(linitial(topn->keys)))) != ORDER_NONE &&
		estimate_num_groups(root, list_make1(linitial(topn->keys)), ROWS_PER_GROUP, NULL, NULL) >
			DEFAULT_NUM_DISTINCT;
	return true;
}

static void
offer_topn(PlannerInfo *root, const UpperRequest *request)
{
	Topn topn = {.root = root, .rel = request->rel};

	if (request->stage != UPPERREL_ORDERED || !limit_needed(root->parse) ||
	    !relations_read_source(root, root->all_baserels) || !describe_query(root, &topn))
		return;

	Path *partitions =
		topn.rows > SORT_MAX_EXACT_BOUND
			? NULL
			: partitions_best_first(root, request->input, topn.rows, topn.newest_first);

	Path *path = partitions != NULL ? create_topn_path(&topn, partitions) : NULL;

	ordering_add_path(root, request->rel, path);

	/* Every other input reads all partitions, and takes as long again to price. */
	if (path == NULL || partitions->rows > request->input->rows * FEW_PARTITIONS_SHARE)
		ordering_add_paths(root, request, create_topn_path, &topn);
}

NodeKind topn_kind = {
	.path_methods = {.CustomName = "ColumnarTopN", .PlanCustomPath = create_topn_plan},
	.plan_methods = &topn_plan_methods,
	.setting = "columnar.enable_topn",
	.offer_for_upper = offer_topn,
};
