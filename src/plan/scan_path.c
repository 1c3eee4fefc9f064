/*
 * Puts ColumnarScan in the place of a columnar table's sequential scan.
 */
#include "plan/scan_path.h"

#include "am/am.h"
#include "exec/scan/node.h"

#include "access/sysattr.h"
#include "nodes/makefuncs.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"
#include "optimizer/tlist.h"
#include "parser/parsetree.h"

/* Parallel workers are chosen as for a heap with this many rows on a page. */
#define ROWS_PER_HEAP_PAGE 64

#define ATTRIBUTE_BIT(attno) ((attno) -FirstLowInvalidHeapAttributeNumber)

static set_rel_pathlist_hook_type next_pathlist_hook;

static int
compare_columns(const ListCell *a, const ListCell *b)
{
	return lfirst_node(Var, a)->varattno - lfirst_node(Var, b)->varattno;
}

/* A target list with each column of the relation that the expressions use, in the table's order. */
static List *
scan_tuple(const RelOptInfo *rel, List *exprs)
{
	List *vars = pull_var_clause((Node *) exprs, PVC_RECURSE_PLACEHOLDERS);
	List *tlist = NIL;
	const Var *last = NULL;
	ListCell *cell;

	list_sort(vars, compare_columns);
	foreach(cell, vars)
	{
		Var *var = lfirst(cell);

		if ((Index) var->varno != rel->relid || (last != NULL && last->varattno == var->varattno))
			continue;
		tlist = lappend(tlist, makeTargetEntry((Expr *) copyObjectImpl(var),
		                                       (AttrNumber) (list_length(tlist) + 1), NULL, false));
		last = var;
	}
	return tlist;
}

static Plan *
create_scan_plan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist, List *clauses,
                 List *children)
{
	CustomScan *plan = makeNode(CustomScan);

	plan->methods = &scan_plan_methods;
	plan->flags = path->flags;
	plan->scan.scanrelid = rel->relid;
	plan->scan.plan.targetlist = tlist;
	plan->scan.plan.qual = extract_actual_clauses(clauses, false);

	/* The target list may yet be replaced, by one over the columns of the path's target. */
	plan->custom_scan_tlist =
		scan_tuple(rel, list_make2(path->path.pathtarget->exprs, plan->scan.plan.qual));
	return &plan->scan.plan;
}

static const CustomPathMethods scan_path_methods = {
	.CustomName = "ColumnarScan",
	.PlanCustomPath = create_scan_plan,
};

bool
scan_path_is_scan(const Path *path)
{
	return IsA(path, CustomPath) && ((const CustomPath *) path)->methods == &scan_path_methods;
}

static bool
is_columnar_table(const RangeTblEntry *rte)
{
	return rte->rtekind == RTE_RELATION && !rte->inh && am_oid_is_columnar(rte->relid);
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
needs_core_scan(PlannerInfo *root, const RelOptInfo *rel, const Bitmapset *used)
{
	ListCell *cell;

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
	CustomPath *scan = makeNode(CustomPath);
	Path *path = &scan->path;

	scan->methods = &scan_path_methods;
	scan->flags = CUSTOMPATH_SUPPORT_PROJECTION | CUSTOMPATH_SUPPORT_BACKWARD_SCAN;
	path->pathtype = T_CustomScan;
	path->parent = rel;
	path->pathtarget = rel->reltarget;
	path->param_info = get_baserel_parampathinfo(root, rel, rel->lateral_relids);
	path->parallel_aware = workers > 0;
	path->parallel_safe = rel->consider_parallel;
	path->parallel_workers = workers;
	scan_cost_path(root, path, reading);
	return path;
}

Path *
scan_path_create(PlannerInfo *root, RelOptInfo *rel, int workers)
{
	Bitmapset *filtered;
	Bitmapset *used = used_columns(rel, &filtered);

	if (!is_columnar_table(planner_rt_fetch(rel->relid, root)) || needs_core_scan(root, rel, used))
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

/* Corrects the costs of core's paths, and drops its sequential scan if `replaced`. */
static void
revise_paths(RelOptInfo *rel, List **list, void (*add)(RelOptInfo *, Path *), int columns,
             bool replaced)
{
	List *paths = *list;
	ListCell *cell;

	*list = NIL;
	foreach(cell, paths)
	{
		Path *path = lfirst(cell);

		scan_cost_fetches(path, columns);
		if (path->pathtype != T_SeqScan || !replaced)
			add(rel, path);
	}
}

static void
add_scan_paths(PlannerInfo *root, RelOptInfo *rel)
{
	Bitmapset *filtered;
	Bitmapset *used = used_columns(rel, &filtered);
	bool replaced = !has_cheap_lookup(rel) && !needs_core_scan(root, rel, used);

	revise_paths(rel, &rel->pathlist, add_path, bms_num_members(used), replaced);
	revise_paths(rel, &rel->partial_pathlist, add_partial_path, bms_num_members(used), replaced);
	if (!replaced)
		return;

	Cost reading = scan_cost_reading(root, rel, filtered, used);

	add_path(rel, create_path(root, rel, 0, reading));
	if (!rel->consider_parallel || rel->lateral_relids != NULL)
		return;

	int workers = compute_parallel_worker(rel, Max(rel->pages, rel->tuples / ROWS_PER_HEAP_PAGE),
	                                      -1, max_parallel_workers_per_gather);

	if (workers > 0)
		add_partial_path(rel, create_path(root, rel, workers, reading));
}

/*
 * Where it saves a heap scan a projection, the planner has the scan return every column. It does
 * not if a system column is wanted, and wanting one within the relation has no other effect.
 */
static void
keep_target_list_exact(RelOptInfo *rel)
{
	if (rel->attr_needed[0] == NULL)
		rel->attr_needed[0] = bms_copy(rel->relids);
}

/* The planner state of a CTE's query, or NULL from within that query. */
static const PlannerInfo *
cte_root(const PlannerInfo *root, const RangeTblEntry *rte)
{
	ListCell *cte;
	ListCell *plan_id;

	for (Index level = 0; level < rte->ctelevelsup; level++)
		root = root->parent_root;
	forboth(cte, root->parse->cteList, plan_id, root->cte_plan_ids)
		if (strcmp(lfirst_node(CommonTableExpr, cte)->ctename, rte->ctename) == 0)
			return list_nth(root->glob->subroots, lfirst_int(plan_id) - 1);
	return NULL;
}

static void
set_paths(PlannerInfo *root, RelOptInfo *rel, Index index, RangeTblEntry *rte)
{
	if (next_pathlist_hook != NULL)
		next_pathlist_hook(root, rel, index, rte);

	const PlannerInfo *subroot = rte->rtekind == RTE_CTE ? cte_root(root, rte) : rel->subroot;

	if (subroot != NULL && plan_query_reads_columnar(subroot))
		plan_mark_reads_columnar(root, rel);
	if (!is_columnar_table(rte) || IS_DUMMY_REL(rel))
		return;
	plan_mark_reads_columnar(root, rel);
	keep_target_list_exact(rel);
	if (plan_enable_custom_scan)
		add_scan_paths(root, rel);
}

void
scan_path_init(void)
{
	RegisterCustomScanMethods(&scan_plan_methods);
	next_pathlist_hook = set_rel_pathlist_hook;
	set_rel_pathlist_hook = set_paths;
}
