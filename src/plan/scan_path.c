/*
 * Offers ColumnarScan for a table that has a source.
 */
#include "plan/scan_path.h"

#include "am/am.h"
#include "exec/scan/node.h"
#include "plan/core_paths.h"
#include "plan/nodes.h"
#include "plan/partitions.h"
#include "plan/relations.h"

#include "access/sysattr.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"
#include "optimizer/tlist.h"
#include "parser/parsetree.h"
#include "utils/fmgroids.h"

#define ATTRIBUTE_BIT(attno) ((attno) -FirstLowInvalidHeapAttributeNumber)

/* The share of a heap table's rows up to which a column index finds whole ones faster. */
#define WHOLE_ROWS_SHARE 0.5

static int
compare_columns(const ListCell *a, const ListCell *b)
{
	return lfirst_node(Var, a)->varattno - lfirst_node(Var, b)->varattno;
}

/* Each column of the relation that the expressions use, in the table's order. */
static List *
scan_tuple(const RelOptInfo *rel, List *exprs)
{
	List *vars = pull_var_clause((Node *) exprs, PVC_RECURSE_PLACEHOLDERS);
	List *columns = NIL;
	const Var *last = NULL;
	ListCell *cell;

	list_sort(vars, compare_columns);
	foreach(cell, vars)
	{
		Var *var = lfirst(cell);

		if ((Index) var->varno != rel->relid || (last != NULL && last->varattno == var->varattno))
			continue;
		columns = lappend(columns, var);
		last = var;
	}
	return columns;
}

static Plan *
create_scan_plan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist, List *clauses,
                 List *children)
{
	List *quals = extract_actual_clauses(clauses, false);

	/* The target list may yet be replaced, by one over the columns of the path's target. */
	CustomScan *plan = plan_node_create(
		path, tlist, NIL, scan_tuple(rel, list_make2(path->path.pathtarget->exprs, quals)));

	Bitmapset *tested = NULL;

	pull_varattnos((Node *) quals, rel->relid, &tested);

	/* The range can be judged by the filter of a join or a top-N, or by a qual on the key. */
	bool filtered = root->parse->limitCount != NULL ||
	                bms_membership(root->all_baserels) == BMS_MULTIPLE ||
	                bms_is_member(ATTRIBUTE_BIT(partitions_range_key(root, rel)), tested);

	plan->custom_private =
		list_make2(makeInteger(-1), filtered ? partitions_range(root, rel) : NIL);
	plan->scan.scanrelid = rel->relid;
	plan->scan.plan.qual = quals;
	return &plan->scan.plan;
}

/* Returns the columns that the relation's target and quals use, and sets those of the quals. */
static Bitmapset *
used_columns(const RelOptInfo *rel, Bitmapset **filtered)
{
	ListCell *cell;

	*filtered = NULL;
	foreach(cell, rel->baserestrictinfo)
		pull_varattnos((Node *) lfirst_node(RestrictInfo, cell)->clause, rel->relid, filtered);

	Bitmapset *used = bms_copy(*filtered);

	pull_varattnos((Node *) rel->reltarget->exprs, rel->relid, &used);
	return used;
}

static bool
calls_storage_function(Node *node, void *context)
{
	if (node == NULL)
		return false;

	Oid function = IsA(node, FuncExpr) ? ((FuncExpr *) node)->funcid : InvalidOid;

	return function == F_PG_COLUMN_SIZE || function == F_PG_COLUMN_COMPRESSION ||
	       expression_tree_walker(node, calls_storage_function, context);
}

/* A column index has the heap's values, but not always in the form in which the heap stores them.
 */
static bool
asks_how_values_are_stored(const PlannerInfo *root)
{
	for (; root != NULL; root = root->parent_root)
		if (calls_storage_function((Node *) root->parse->targetList, NULL) ||
		    calls_storage_function((Node *) root->parse->jointree, NULL) ||
		    calls_storage_function(root->parse->havingQual, NULL))
			return true;
	return false;
}

static bool
needs_core_scan(PlannerInfo *root, const RelOptInfo *rel, const Bitmapset *used)
{
	const Source *source = relations_source(root, rel);
	ListCell *cell;

	if (source->on_heap &&
	    (!OidIsValid(source->index_for(planner_rt_fetch(rel->relid, root)->relid, used)) ||
	     asks_how_values_are_stored(root)))
		return true;
	for (int attno = rel->min_attr; attno < 0; attno++)
		if (attno != SelfItemPointerAttributeNumber && attno != TableOidAttributeNumber &&
		    bms_is_member(ATTRIBUTE_BIT(attno), used))
			return true;
	foreach(cell, rel->baserestrictinfo)
		if (IsA(lfirst_node(RestrictInfo, cell)->clause, CurrentOfExpr))
			return true;
	return planner_rt_fetch(rel->relid, root)->tablesample != NULL;
}

static Path *
create_path(PlannerInfo *root, RelOptInfo *rel, int workers, Cost reading)
{
	CustomPath *scan = plan_path_create(&scan_kind, sizeof(CustomPath), rel, NIL);
	Path *path = &scan->path;

	scan->flags |= CUSTOMPATH_SUPPORT_BACKWARD_SCAN;
	path->param_info = get_baserel_parampathinfo(root, rel, rel->lateral_relids);
	path->parallel_aware = workers > 0;
	path->parallel_workers = workers;
	scan_cost_path(root, path, reading);
	return path;
}

Path *
scan_path_create(PlannerInfo *root, RelOptInfo *rel, int workers)
{
	Bitmapset *filtered;
	Bitmapset *used = used_columns(rel, &filtered);

	if (!scan_kind.enabled || relations_source(root, rel) == NULL ||
	    needs_core_scan(root, rel, used))
		return NULL;
	return create_path(root, rel, workers, scan_cost_reading(root, rel, filtered, used));
}

/* Whether an index finds the rows for less than any ColumnarScan of the table costs. */
static bool
has_cheap_lookup(const RelOptInfo *rel)
{
	const Path *path = linitial(rel->pathlist);

	return path->pathtype != T_SeqScan && path->param_info == NULL &&
	       path->total_cost < COST_SCAN_STARTUP;
}

/* Whether any of our nodes could stand on a scan of the query's table. */
static bool
may_have_batch_consumer(PlannerInfo *root)
{
	const Query *query = root->parse;

	return root->parent_root != NULL || bms_membership(root->all_baserels) != BMS_SINGLETON ||
	       query->hasAggs || query->hasWindowFuncs || query->hasTargetSRFs ||
	       query->groupClause != NIL || query->distinctClause != NIL || query->sortClause != NIL ||
	       (query->resultRelation > 0 &&
	        am_oid_is_columnar(planner_rt_fetch(query->resultRelation, root)->relid));
}

/*
 * Heap hands out a whole row as it lies in the page, which no row that is put together from columns
 * can match. Core's costs do not show that, since they charge nothing for taking a row apart.
 */
static bool
hands_on_heap_rows(PlannerInfo *root, const RelOptInfo *rel)
{
	int columns = 0;
	ListCell *cell;

	if (!relations_source(root, rel)->on_heap || rel->rows <= rel->tuples * WHOLE_ROWS_SHARE ||
	    partitions_total_tuples(root, rel) <= ROWS_PER_GROUP || may_have_batch_consumer(root))
		return false;
	foreach(cell, root->processed_tlist)
	{
		const Var *column = (Var *) lfirst_node(TargetEntry, cell)->expr;

		if (!IsA(column, Var) || column->varattno != ++columns)
			return false;
	}
	return columns == rel->max_attr;
}

static int
count_workers(PlannerInfo *root, RelOptInfo *rel)
{
	if (!rel->consider_parallel || rel->lateral_relids != NULL)
		return 0;

	/* An Append adds up its children's costs, so each must divide by all of its workers. */
	double pages = Max(rel->pages, partitions_total_tuples(root, rel) / ROWS_PER_HEAP_PAGE);

	return compute_parallel_worker(rel, pages, -1, max_parallel_workers_per_gather);
}

static void
offer_scans(PlannerInfo *root, RelOptInfo *rel)
{
	Bitmapset *filtered;
	Path *path = NULL;
	Path *partial = NULL;

	if (relations_source(root, rel) == NULL)
		return;

	Bitmapset *used = used_columns(rel, &filtered);

	if (!has_cheap_lookup(rel) && !hands_on_heap_rows(root, rel) &&
	    !needs_core_scan(root, rel, used))
	{
		Cost reading = scan_cost_reading(root, rel, filtered, used);
		int workers = count_workers(root, rel);

		path = create_path(root, rel, 0, reading);
		if (workers > 0)
			partial = create_path(root, rel, workers, reading);
	}
	core_paths_reprice_scans(root, rel, bms_num_members(used), path, partial);
}

NodeKind scan_kind = {
	.path_methods = {.CustomName = "ColumnarScan", .PlanCustomPath = create_scan_plan},
	.plan_methods = &scan_plan_methods,
	.setting = "columnar.enable_scan",
	.offer_for_rel = offer_scans,
};
