/*
 * Puts ColumnarCteScan in the place of core's scans of a CTE over columnar data.
 */
#include "plan/cte_path.h"

#include "exec/cte/node.h"
#include "exec/expr/effects.h"
#include "plan/cost.h"
#include "plan/cte_narrow.h"
#include "plan/join_plan.h"
#include "plan/membership.h"
#include "plan/nodes.h"
#include "plan/query_parts.h"
#include "plan/relations.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"

/* The mark of a chosen CTE: its query's ID, which only a whole statement has any other use for. */
#define CHOSEN 1

/* Finds what a CTE's scan may have to do only for core: to return whole rows, or recheck them. */
static bool
needs_whole_rows(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, Var))
		return ((Var *) node)->vartype == RECORDOID || ((Var *) node)->vartype == RECORDARRAYOID;
	if (!IsA(node, Query))
		return expression_tree_walker(node, needs_whole_rows, context);

	Query *query = (Query *) node;

	return query->rowMarks != NIL || query->hasModifyingCTE ||
	       (query->commandType != CMD_SELECT && query->commandType != CMD_INSERT) ||
	       query_tree_walker(query, needs_whole_rows, context, 0);
}

/* Finds a reference to something above the `*depth` queries around the node. */
static bool
refers_outside(Node *node, void *context)
{
	Index *depth = context;

	if (node == NULL)
		return false;
	if (IsA(node, RangeTblEntry))
		return ((RangeTblEntry *) node)->ctelevelsup >= *depth;
	if ((IsA(node, Var) && ((Var *) node)->varlevelsup >= *depth) ||
	    (IsA(node, Aggref) && ((Aggref *) node)->agglevelsup >= *depth))
		return true;
	if (!IsA(node, Query))
		return expression_tree_walker(node, refers_outside, depth);
	++*depth;

	bool found = query_tree_walker((Query *) node, refers_outside, depth, QTW_EXAMINE_RTES_BEFORE);

	--*depth;
	return found;
}

/* `statement` is the whole one. The rows of a chosen CTE are the same for as long as that runs. */
static bool
choose_in(Node *node, void *statement)
{

	if (node == NULL)
		return false;
	if (!IsA(node, Query))
		return expression_tree_walker(node, choose_in, statement);

	Query *query = (Query *) node;
	bool fit = query->cteList != NIL && !refers_outside(node, &(Index){0}) &&
	           !contain_volatile_functions((Node *) query->cteList) &&
	           !needs_whole_rows(statement, NULL);

	for (int i = 0; fit && i < list_length(query->cteList); i++)
	{
		CommonTableExpr *cte = list_nth(query->cteList, i);

		if (cte->cterecursive || cte->ctecoltypes == NIL ||
		    !relations_query_reads_source((Query *) cte->ctequery, list_make1(query)))
			continue;
		if (cte->ctematerialized == CTEMaterializeDefault
		        ? cte->cterefcount > 1
		        : cte->ctematerialized == CTEMaterializeAlways)
			cte_narrow(query, cte);
		((Query *) cte->ctequery)->queryId = CHOSEN;
	}
	return query_tree_walker(query, choose_in, statement, QTW_IGNORE_JOINALIASES);
}

void
cte_choose(Query *statement)
{
	if (plan_enable_custom_scan && cte_kind.enabled)
		choose_in((Node *) statement, statement);
}

/* Finds what makes a CTE's rows dearer to compute again than their estimate can be trusted for. */
static bool
merges_rows(Node *node)
{
	const Query *query = (Query *) node;

	return IsA(node, Query) && (query->hasAggs || query->groupClause || query->distinctClause ||
	                            query->sortClause || query->hasSubLinks);
}

static bool
reads_cte(Node *node)
{
	return IsA(node, RangeTblEntry) && ((RangeTblEntry *) node)->rtekind == RTE_CTE;
}

/* A chain of CTEs that each read the one before twice would double with every link. */
static bool
could_inline(const CommonTableExpr *cte)
{
	return ((Query *) cte->ctequery)->queryId == CHOSEN &&
	       cte->ctematerialized == CTEMaterializeDefault && cte->cterefcount > 1 &&
	       !relations_search(cte->ctequery, NIL, reads_cte) &&
	       !relations_search(cte->ctequery, NIL, merges_rows);
}

bool
cte_may_inline(Query *statement)
{
	ListCell *cell;

	foreach(cell, statement->cteList)
		if (plan_enable_cte_inlining && could_inline(lfirst(cell)))
			return true;
	return false;
}

/* The OFFSET keeps out the readers' conditions, which may fail on a row that the CTE drops. */
bool
cte_inline(Query *statement)
{
	bool found = false;
	ListCell *cell;

	foreach(cell, statement->cteList)
	{
		CommonTableExpr *cte = lfirst(cell);

		if (!could_inline(cte) || !membership_is_repeatable((Query *) cte->ctequery, NIL))
			continue;
		cte->ctematerialized = CTEMaterializeNever;
		((Query *) cte->ctequery)->limitOffset = (Node *) query_make_bigint(0);
		found = true;
	}
	return found;
}

/* The InitPlan of the CTE that a relation reads, and its columns, if that was chosen; else NULL. */
static SubPlan *
chosen_plan(const PlannerInfo *root, const RangeTblEntry *entry, List **columns)
{
	ListCell *cte;
	ListCell *plan_id;
	ListCell *plan;

	if (entry->rtekind != RTE_CTE || entry->self_reference)
		return NULL;
	for (Index level = 0; level < entry->ctelevelsup; level++)
		root = root->parent_root;
	forboth(cte, root->parse->cteList, plan_id, root->cte_plan_ids)
	{
		CommonTableExpr *candidate = lfirst(cte);

		if (strcmp(candidate->ctename, entry->ctename) != 0 ||
		    ((Query *) candidate->ctequery)->queryId != CHOSEN)
			continue;
		*columns = cte_kept_columns(candidate);
		foreach(plan, root->init_plans)
			if (lfirst_node(SubPlan, plan)->plan_id == lfirst_int(plan_id))
				return lfirst(plan);
	}
	return NULL;
}

PlannerInfo *
cte_chosen_root(const PlannerInfo *root, const RangeTblEntry *entry)
{
	const SubPlan *cte = chosen_plan(root, entry, &(List *){NIL});

	return cte != NULL ? list_nth(root->glob->subroots, cte->plan_id - 1) : NULL;
}

static Plan *
create_cte_plan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist, List *clauses,
                List *children)
{
	const RangeTblEntry *entry = root->simple_rte_array[rel->relid];
	List *columns = NIL;
	ListCell *cell;

	foreach(cell, list_nth(path->custom_private, CTE_PRIVATE_COLUMNS))
	{
		int i = lfirst_int(cell);

		columns = lappend(columns, makeVar((int) rel->relid, (AttrNumber) (i + 1),
		                                   list_nth_oid(entry->coltypes, i),
		                                   list_nth_int(entry->coltypmods, i),
		                                   list_nth_oid(entry->colcollations, i), 0));
	}

	CustomScan *plan = plan_node_create(path, tlist, NIL, columns);

	plan->scan.plan.qual = extract_actual_clauses(clauses, false);
	plan->custom_private = path->custom_private;
	return &plan->scan.plan;
}

static Path *
create_path(PlannerInfo *root, RelOptInfo *rel, const SubPlan *cte, List *columns, int workers)
{
	CustomPath *custom = plan_path_create(&cte_kind, sizeof(CustomPath), rel, NIL);
	Path *path = &custom->path;
	double divisor = plan_parallel_divisor(workers);
	Cost reading = list_length(rel->reltarget->exprs) * COST_DECODE_VALUE +
	               plan_exprs_cost(root, rel->baserestrictinfo);

	path->param_info = get_baserel_parampathinfo(root, rel, rel->lateral_relids);
	path->parallel_aware = workers > 0;
	path->parallel_workers = workers;
	path->rows =
		clamp_row_est((path->param_info ? path->param_info->ppi_rows : rel->rows) / divisor);
	path->startup_cost = rel->baserestrictcost.startup + rel->reltarget->cost.startup;

	/* The leader first writes the rows to files. */
	if (workers > 0)
		path->startup_cost +=
			COST_WORKER_START +
			rel->tuples * (COST_FILE_ROW + rel->reltarget->width * COST_FILE_BYTE);
	path->total_cost = path->startup_cost + rel->tuples / divisor * reading +
	                   path->rows * (COST_FORM_ROW + rel->reltarget->cost.per_tuple);
	if (join_changes_with_rescan(root, rel->relids))
		path->total_cost += COST_CTE_RESCAN;
	custom->custom_private = list_make5(
		makeInteger(cte->plan_id), makeInteger(linitial_int(cte->setParam)),
		makeBoolean(workers > 0), makeString(root->simple_rte_array[rel->relid]->ctename), columns);
	return path;
}

static bool
can_throw(const PlannerInfo *root, const SubPlan *cte)
{
	return effects_plan_can_throw(list_nth(root->glob->subplans, cte->plan_id - 1),
	                              root->glob->subplans);
}

Path *
cte_path_for_probe(PlannerInfo *root, RelOptInfo *rel)
{
	List *columns = NIL;
	const SubPlan *cte = chosen_plan(root, root->simple_rte_array[rel->relid], &columns);

	return cte != NULL && !can_throw(root, cte) ? create_path(root, rel, cte, columns, 0) : NULL;
}

/* For workers the CTE is computed whether or not a row is asked for, so it must raise no error. */
static bool
is_fit_for_workers(PlannerInfo *root, const RelOptInfo *rel, const SubPlan *cte)
{
	/* A UNION ALL has been found unfit before its parts get here. */
	return root->glob->parallelModeOK && rel->reloptkind == RELOPT_BASEREL &&
	       is_parallel_safe(root, (Node *) rel->baserestrictinfo) &&
	       is_parallel_safe(root, (Node *) rel->reltarget->exprs) && !can_throw(root, cte);
}

static void
offer_cte_scans(PlannerInfo *root, RelOptInfo *rel)
{
	List *columns = NIL;
	const SubPlan *cte = chosen_plan(root, root->simple_rte_array[rel->relid], &columns);

	if (cte == NULL)
		return;
	rel->consider_parallel = is_fit_for_workers(root, rel, cte);
	rel->pathlist = NIL;
	add_path(rel, create_path(root, rel, cte, columns, 0));

	int workers = compute_parallel_worker(rel, rel->tuples / ROWS_PER_HEAP_PAGE, -1,
	                                      max_parallel_workers_per_gather);

	if (rel->consider_parallel && rel->lateral_relids == NULL && workers > 0)
		add_partial_path(rel, create_path(root, rel, cte, columns, workers));
}

static void
mark_for_workers(Plan *plan, bool in_workers)
{
	ListCell *cell;

	if (plan == NULL)
		return;
	check_stack_depth();
	if (in_workers && IsA(plan, CustomScan) && ((CustomScan *) plan)->methods == &cte_scan_methods)
		plan->parallel_aware = true;
	foreach(cell, effects_plan_children(plan))
		mark_for_workers(lfirst(cell), in_workers || IsA(plan, Gather) || IsA(plan, GatherMerge));
}

/*
 * Only a parallel-aware node is told where the leader's files are. A path that returns all rows
 * cannot be one, because core then insists on a Gather above it.
 */
PlannedStmt *
cte_finish_plan(PlannedStmt *statement)
{
	ListCell *cell;

	if (!statement->parallelModeNeeded)
		return statement;
	mark_for_workers(statement->planTree, false);
	foreach(cell, statement->subplans)
		mark_for_workers(lfirst(cell), lfirst(cell) && ((Plan *) lfirst(cell))->parallel_safe);
	return statement;
}

NodeKind cte_kind = {
	.path_methods = {.CustomName = EFFECTS_CTE_SCAN, .PlanCustomPath = create_cte_plan},
	.plan_methods = &cte_scan_methods,
	.setting = "columnar.enable_cte_scan",
	.offer_for_rel = offer_cte_scans,
};
