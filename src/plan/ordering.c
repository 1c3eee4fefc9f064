/*
 * Sort keys, the cost of sorting, and the inputs that a query's ORDER BY can be put on.
 */
#include "plan/ordering.h"

#include "exec/sort/order.h"
#include "plan/cost.h"
#include "plan/narrow_path.h"
#include "plan/partitions.h"
#include "plan/scan_path.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/pathnode.h"
#include "utils/lsyscache.h"
#include "utils/pg_locale.h"

static int
find_column(List *columns, const Node *expr)
{
	ListCell *cell;

	foreach(cell, columns)
		if (equal(lfirst(cell), expr))
			return foreach_current_index(cell);
	return -1;
}

static bool
has_part_among(Node *node, void *columns)
{
	if (node == NULL || IsA(node, Const))
		return false;
	return list_member(columns, node) || expression_tree_walker(node, has_part_among, columns);
}

bool
ordering_has_part_among(Node *expr, List *columns)
{
	return has_part_among(expr, columns);
}

bool
ordering_repeats_volatile(List *columns)
{
	int count = 0;
	ListCell *cell;

	foreach(cell, columns)
		count += contain_volatile_functions(lfirst(cell));
	return count > 1;
}

List *
ordering_describe_keys(PlannerInfo *root, List *clauses, List *columns)
{
	List *positions = NIL;
	List *operators = NIL;
	List *collations = NIL;
	List *nulls_first = NIL;
	ListCell *cell;

	foreach(cell, clauses)
	{
		SortGroupClause *clause = lfirst(cell);
		Node *key = get_sortgroupclause_expr(clause, root->processed_tlist);
		int position = find_column(columns, key);

		if (position < 0 || !OidIsValid(clause->sortop))
			return NIL;
		positions = lappend_int(positions, position + 1);
		operators = lappend_oid(operators, clause->sortop);
		collations = lappend_oid(collations, exprCollation(key));
		nulls_first = lappend_int(nulls_first, clause->nulls_first);
	}
	return list_make4(positions, operators, collations, nulls_first);
}

static Cost
key_cost(const Node *key)
{
	Oid collation = exprCollation(key);

	if (OidIsValid(collation) && !COLLATION_IS_C(collation))
		return COST_SORT_COLLATED_KEY;
	return get_typbyval(exprType(key)) ? COST_SORT_KEY : COST_SORT_LONG_KEY;
}

Cost
ordering_sort_cost(PlannerInfo *root, const Path *input, double rows, List *clauses)
{
	double bytes = plan_row_bytes(input);
	Cost row = COST_SORT_ROW + bytes * COST_SORT_BYTE;
	ListCell *cell;

	foreach(cell, clauses)
		row += ldexp(key_cost(get_sortgroupclause_expr(lfirst(cell), root->processed_tlist)),
		             -foreach_current_index(cell));

	/* Runs are written, merged by sorting them again, and written once more. */
	if (rows * (bytes + ORDER_ROW_BYTES) > work_mem * 1024.0)
		row = 2 * (row + COST_FILE_ROW + bytes * COST_FILE_BYTE);
	return rows * row;
}

double
ordering_candidates(double rows, double kept)
{
	return Min(rows, kept * (1 + log(Max(rows / kept, 1))));
}

void
ordering_add_path(PlannerInfo *root, RelOptInfo *rel, Path *path)
{
	if (path != NULL)
		add_path(rel, (Path *) create_projection_path(root, rel, path,
		                                              root->upper_targets[UPPERREL_ORDERED]));
}

/* Each process orders its own rows, and the leader merges them. */
static void
add_merged_path(PlannerInfo *root, RelOptInfo *rel, Path *path)
{
	if (path == NULL || !path->parallel_safe)
		return;

	double rows = path->rows * plan_parallel_divisor(path->parallel_workers);

	ordering_add_path(root, rel,
	                  (Path *) create_gather_merge_path(root, rel, path, path->pathtarget,
	                                                    path->pathkeys, NULL, &rows));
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

/*
 * They are taken from under core's sorts, because the input's own list may by now hold freed paths:
 * those that were in order already, and lost. A small table is thus sorted only where heap would
 * be.
 */
static List *
unsorted_paths(PlannerInfo *root, RelOptInfo *input, const RelOptInfo *ordered)
{
	bool large = IS_SIMPLE_REL(input) && partitions_total_tuples(root, input) > ROWS_PER_GROUP;
	Path *scan = large ? scan_path_create(root, input, 0) : NULL;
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

void
ordering_add_paths(PlannerInfo *root, const UpperRequest *request, OrderingMaker make, void *arg)
{
	ListCell *cell;

	foreach(cell, unsorted_paths(root, request->input, request->rel))
	{
		Path *partial = gathered_path(root, lfirst(cell));

		ordering_add_path(root, request->rel, make(arg, lfirst(cell)));
		if (partial != NULL)
			add_merged_path(root, request->rel, make(arg, partial));
	}
	foreach(cell, request->input->partial_pathlist)
		add_merged_path(root, request->rel, make(arg, lfirst(cell)));
}
