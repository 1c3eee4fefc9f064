/*
 * The table of vectorized plan nodes.
 */
#include "plan/nodes.h"

#include "citus.h"
#include "exec/scan/node.h"
#include "plan/core_paths.h"
#include "plan/decorrelate.h"
#include "plan/gather_limit.h"
#include "plan/row_identity.h"

#include "nodes/makefuncs.h"
#include "optimizer/pathnode.h"
#include "utils/guc.h"
#include "utils/memutils.h"

/* They offer their paths in this order. */
static NodeKind *const kinds[] = {&cte_kind,       &scan_kind,      &probe_kind,     &expand_kind,
                                  &hash_join_kind, &loop_join_kind, &aggregate_kind, &topn_kind,
                                  &sort_kind,      &window_kind};

bool plan_enable_custom_scan = true;
bool plan_enable_cte_inlining = true;
bool plan_enable_decorrelation = true;
bool plan_enable_delete = true;
bool plan_enable_insert = true;
bool plan_enable_update = true;
bool plan_enable_key_filter = true;
bool plan_enable_late_fetch = true;
bool plan_enable_membership_joins = true;
bool plan_enable_set_operations = true;

static void
define_switch(const char *name, const char *what, bool *variable)
{
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

	*variable = true;
	DefineCustomBoolVariable(citus_setting_name(name),
	                         psprintf("Enables the planner's use of %s.", what), NULL, variable,
	                         true, PGC_USERSET, GUC_EXPLAIN, NULL, NULL, NULL);
	MemoryContextSwitchTo(caller);
}

void
plan_init(void)
{
	define_switch("columnar.enable_custom_scan", "vectorized plan nodes", &plan_enable_custom_scan);
	define_switch("columnar.enable_cte_inlining", "subqueries in place of CTEs that are read twice",
	              &plan_enable_cte_inlining);
	define_switch("columnar.enable_decorrelation", "joins in place of correlated subqueries",
	              &plan_enable_decorrelation);
	define_switch("columnar.enable_key_filter", "a hash join's keys to filter its other side",
	              &plan_enable_key_filter);
	define_switch("columnar.enable_late_fetch", "fetching columns only for a top-N's result",
	              &plan_enable_late_fetch);
	define_switch("columnar.enable_membership_joins", "joins in place of IN and EXISTS subplans",
	              &plan_enable_membership_joins);
	define_switch("columnar.enable_set_operations", "groupings in place of set operations",
	              &plan_enable_set_operations);
	define_switch("columnar.enable_insert", "ColumnarInsert", &plan_enable_insert);
	define_switch("columnar.enable_update", "ColumnarUpdate", &plan_enable_update);
	define_switch("columnar.enable_delete", "ColumnarDelete", &plan_enable_delete);
	citus_rename_scan(&scan_plan_methods);
	for (Size i = 0; i < lengthof(kinds); i++)
	{
		define_switch(kinds[i]->setting, kinds[i]->plan_methods->CustomName, &kinds[i]->enabled);
		RegisterCustomScanMethods(kinds[i]->plan_methods);
	}
}

void
plan_add_rel_paths(PlannerInfo *root, RelOptInfo *rel)
{
	if (IS_DUMMY_REL(rel))
		return;
	core_paths_keep_columns_exact(root, rel);
	if (decorrelate_is_comparing(root))
		core_paths_refund_subplans(root, rel);
	for (Size i = 0; plan_enable_custom_scan && i < lengthof(kinds); i++)
		if (kinds[i]->enabled && kinds[i]->offer_for_rel != NULL)
			kinds[i]->offer_for_rel(root, rel);
	if (!plan_enable_custom_scan)
		return;
	row_identity_resolve(root, rel);
	core_paths_discount_pruned(root, rel);
	core_paths_charge_partitions(root, rel, NULL);
}

void
plan_add_join_paths(PlannerInfo *root, const JoinRequest *request)
{
	for (Size i = 0; plan_enable_custom_scan && i < lengthof(kinds); i++)
		if (kinds[i]->enabled && kinds[i]->offer_for_join != NULL)
			kinds[i]->offer_for_join(root, request);
}

void
plan_add_upper_paths(PlannerInfo *root, const UpperRequest *request)
{
	UpperRelationKind stage = request->stage;
	bool works_on_rows = stage == UPPERREL_GROUP_AGG || stage == UPPERREL_WINDOW ||
	                     stage == UPPERREL_DISTINCT || stage == UPPERREL_ORDERED;

	/* Core has made the Appends of a query's only table anew, for the final target. */
	if (plan_enable_custom_scan && (works_on_rows || stage == UPPERREL_FINAL))
		core_paths_charge_partitions(root, request->input, request->rel);
	if (plan_enable_custom_scan && works_on_rows)
		core_paths_charge_stage_risk(request->rel);
	for (Size i = 0; plan_enable_custom_scan && i < lengthof(kinds); i++)
		if (kinds[i]->enabled && kinds[i]->offer_for_upper != NULL)
			kinds[i]->offer_for_upper(root, request);
	if (stage == UPPERREL_FINAL)
		gather_limit_withhold(root, request->rel);
}

static const NodeKind *
kind_of_path(const Path *path)
{
	for (Size i = 0; i < lengthof(kinds); i++)
		if (plan_path_is(path, kinds[i]))
			return kinds[i];
	return NULL;
}

bool
plan_path_is_vectorized(const Path *path)
{
	return kind_of_path(path) != NULL;
}

bool
plan_is_vectorized(const Plan *plan)
{
	for (Size i = 0; IsA(plan, CustomScan) && i < lengthof(kinds); i++)
		if (((const CustomScan *) plan)->methods == kinds[i]->plan_methods)
			return true;
	return false;
}

CustomPath *
plan_path_create(const NodeKind *kind, Size size, RelOptInfo *rel, List *children)
{
	CustomPath *custom = palloc0(size);
	Path *path = &custom->path;
	ListCell *cell;

	NodeSetTag(custom, T_CustomPath);
	custom->methods = &kind->path_methods;
	custom->flags = CUSTOMPATH_SUPPORT_PROJECTION;
	custom->custom_paths = children;
	path->pathtype = T_CustomScan;
	path->parent = rel;
	path->pathtarget = rel->reltarget;
	path->parallel_safe = rel->consider_parallel;
	path->parallel_workers = children != NIL ? ((Path *) linitial(children))->parallel_workers : 0;
	foreach(cell, children)
	{
		path->parallel_safe &= ((Path *) lfirst(cell))->parallel_safe;
		PATH_INHERIT_DISABLED(path, (Path *) lfirst(cell));
	}
	return custom;
}

CustomScan *
plan_node_create(const CustomPath *path, List *tlist, List *children, List *columns)
{
	CustomScan *plan = makeNode(CustomScan);
	ListCell *cell;

	plan->methods = kind_of_path(&path->path)->plan_methods;
	plan->flags = path->flags;
	plan->custom_plans = children;
	plan->scan.plan.targetlist = tlist;
	foreach(cell, columns)
		plan->custom_scan_tlist =
			lappend(plan->custom_scan_tlist,
		            makeTargetEntry(copyObjectImpl(lfirst(cell)),
		                            (AttrNumber) (foreach_current_index(cell) + 1), NULL, false));
	return plan;
}
