/*
 * Offers ColumnarProbe for a table that a correlated subquery or a nested loop searches by
 * equality.
 */
#include "plan/join_plan.h"

#include "exec/expr/effects.h"
#include "exec/expr/expr.h"
#include "index/catalog.h"
#include "plan/cte_path.h"
#include "plan/relations.h"
#include "plan/scan_path.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_index.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"
#include "optimizer/tlist.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

/* Whether an index can find the rows that have a given value in a column. */
static bool
probe_has_index(Oid relid, AttrNumber column)
{
	Relation table = table_open(relid, NoLock);
	bool found = false;
	ListCell *cell;

	foreach(cell, RelationGetIndexList(table))
	{
		HeapTuple tuple = SearchSysCache1(INDEXRELID, ObjectIdGetDatum(lfirst_oid(cell)));

		if (!HeapTupleIsValid(tuple))
			continue;

		Form_pg_index index = (Form_pg_index) GETSTRUCT(tuple);

		found |= index->indisvalid && index->indkey.values[0] == column &&
		         !colindex_is(index->indexrelid) &&
		         heap_attisnull(tuple, Anum_pg_index_indpred, NULL);
		ReleaseSysCache(tuple);
	}
	table_close(table, NoLock);
	return found;
}

static bool
may_change(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, Param))
		return ((Param *) node)->paramkind == PARAM_EXEC;
	return expression_tree_walker(node, may_change, context);
}

/* Whether the clause may be tested once for all lookups, on rows that none of them asks for. */
static bool
is_static(RestrictInfo *clause, RelOptInfo *rel)
{
	return !clause->pseudoconstant && !may_change((Node *) clause->clause, NULL) &&
	       expr_is_nothrow(clause->clause) && restriction_is_securely_promotable(clause, rel);
}

static Var *
probe_column(Node *expr)
{
	while (IsA(expr, RelabelType))
		expr = (Node *) ((RelabelType *) expr)->arg;
	return IsA(expr, Var) && ((Var *) expr)->varattno > 0 ? (Var *) expr : NULL;
}

static bool
tests_subplan(const RelOptInfo *rel)
{
	return contain_subplans((Node *) extract_actual_clauses(rel->baserestrictinfo, false));
}

/* The column that the clause equates with a value from outside the relation, or NULL. */
static Var *
key_column(PlannerInfo *root, RelOptInfo *rel, RestrictInfo *clause, bool *on_right)
{
	OpExpr *op = (OpExpr *) clause->clause;

	if (!IsA(op, OpExpr) || list_length(op->args) != 2)
		return NULL;
	*on_right = bms_overlap(pull_varnos(root, lsecond(op->args)), rel->relids);

	Var *column = probe_column(list_nth(op->args, *on_right));
	Node *value = list_nth(op->args, !*on_right);
	Relids sources = pull_varnos(root, value);

	if (column == NULL || (Index) column->varno != rel->relid ||
	    bms_overlap(sources, rel->relids) || (bms_is_empty(sources) && !may_change(value, NULL)))
		return NULL;
	if (contain_subplans(value) || contain_volatile_functions(value) || !op_strict(op->opno) ||
	    !op_hashjoinable(op->opno, exprType(linitial(op->args))) ||
	    !restriction_is_securely_promotable(clause, rel))
		return NULL;

	/* The node could not find out whether a row gets past the subplan, and so needs the value. */
	return tests_subplan(rel) && !expr_is_nothrow((Expr *) value) ? NULL : column;
}

static Plan *
plan_probe(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist, List *clauses,
           List *children)
{
	CustomScan *plan = plan_node_create(
		path, tlist, children, get_tlist_exprs(((Plan *) linitial(children))->targetlist, true));
	Path *scan = linitial(path->custom_paths);
	ListCell *cell;

	foreach(cell, clauses)
	{
		bool on_right;

		if (key_column(root, rel, lfirst(cell), &on_right) == NULL)
			continue;
		plan->custom_exprs = lappend(plan->custom_exprs, lfirst_node(RestrictInfo, cell)->clause);
		plan->custom_private = lappend_int(plan->custom_private, on_right);
	}
	plan->scan.plan.qual =
		extract_actual_clauses(list_difference_ptr(clauses, scan->parent->baserestrictinfo), false);
	return &plan->scan.plan;
}

/* A scan of all rows that some lookup may return, with the columns that lookups need. */
static Path *
create_static_scan(PlannerInfo *root, RelOptInfo *rel)
{
	RelOptInfo *all = makeNode(RelOptInfo);
	List *needed = list_copy(rel->reltarget->exprs);
	ListCell *cell;

	*all = *rel;
	all->baserestrictinfo = NIL;
	foreach(cell, rel->baserestrictinfo)
		if (is_static(lfirst(cell), rel))
			all->baserestrictinfo = lappend(all->baserestrictinfo, lfirst(cell));
		else
			needed = lappend(needed, lfirst_node(RestrictInfo, cell)->clause);
	all->reltarget = create_empty_pathtarget();
	add_new_columns_to_pathtarget(all->reltarget,
	                              pull_var_clause((Node *) needed, PVC_RECURSE_PLACEHOLDERS));
	set_pathtarget_cost_width(root, all->reltarget);
	cost_qual_eval(&all->baserestrictcost, all->baserestrictinfo, root);
	all->rows = clamp_row_est(
		all->tuples * clauselist_selectivity(root, all->baserestrictinfo, 0, JOIN_INNER, NULL));
	return rel->rtekind == RTE_CTE ? cte_path_for_probe(root, all) : scan_path_create(root, all, 0);
}

/* Whether the clauses have a key, and no index serves any. */
static bool
needs_probe(PlannerInfo *root, RelOptInfo *rel, List *clauses)
{
	bool found = false;
	ListCell *cell;

	foreach(cell, clauses)
	{
		bool on_right;
		Var *column = key_column(root, rel, lfirst(cell), &on_right);

		if (column != NULL && rel->rtekind == RTE_RELATION &&
		    probe_has_index(planner_rt_fetch(rel->relid, root)->relid, column->varattno))
			return false;
		found |= column != NULL;
	}
	return found;
}

/* `outer` names the relations whose nested loop makes the lookups, if any. */
static void
add_probe_path(PlannerInfo *root, RelOptInfo *rel, Relids outer, double lookups)
{
	ParamPathInfo *parameters = get_baserel_parampathinfo(root, rel, outer);
	List *clauses = parameters != NULL ? parameters->ppi_clauses : rel->baserestrictinfo;
	List *all = extract_actual_clauses(list_concat_copy(rel->baserestrictinfo, clauses), false);

	/* A volatile clause is called also for rows that have other keys. */
	if (!needs_probe(root, rel, clauses) ||
	    effects_expr_is_volatile((Node *) all, root->glob->subplans))
		return;

	Path *scan = create_static_scan(root, rel);

	if (scan == NULL)
		return;

	Path *path = &plan_path_create(&probe_kind, sizeof(CustomPath), rel, list_make1(scan))->path;
	path->param_info = parameters;
	path->rows = parameters != NULL ? parameters->ppi_rows : rel->rows;
	path->startup_cost = PROBE_BUILD_COST_IN_SCANS * plan_input_cost(scan) / lookups;
	path->total_cost = path->startup_cost + COST_PROBE_START +
	                   path->rows * (COST_FORM_ROW + plan_exprs_cost(root, clauses));
	add_path(rel, path);
}

/* A hash join does better, unless it has to start over for each outer row or cannot be used. */
static void
add_nested_loop_paths(PlannerInfo *root, RelOptInfo *rel)
{
	bool rescanned = join_changes_with_rescan(root, root->all_baserels);

	if (!rescanned && !root->hasLateralRTEs && enable_hashjoin)
		return;
	for (int other = -1; (other = bms_next_member(root->all_baserels, other)) >= 0;)
		if (!bms_is_member(other, rel->relids) && !bms_is_member(other, rel->top_parent_relids) &&
		    !bms_is_member(other, rel->lateral_referencers))
			add_probe_path(root, rel, bms_make_singleton(other),
			               Max(find_base_rel(root, other)->rows, 1) *
			                   (rescanned ? EXPECTED_RESCANS * PROBE_BUILD_COST_IN_SCANS : 1));
}

static void
offer_probes(PlannerInfo *root, RelOptInfo *rel)
{
	if ((root->query_level == 1 && list_length(root->parse->rtable) == 1) ||
	    !join_needs_no_recheck(root) || !bms_is_empty(rel->lateral_relids) ||
	    (rel->rtekind != RTE_CTE && relations_source(root, rel) == NULL))
		return;
	if (join_changes_with_rescan(root, rel->relids))
		add_probe_path(root, rel, NULL, EXPECTED_RESCANS);
	if (rel->rtekind != RTE_CTE)
		add_nested_loop_paths(root, rel);
}

NodeKind probe_kind = {
	.path_methods = {.CustomName = "ColumnarProbe", .PlanCustomPath = plan_probe},
	.plan_methods = &probe_methods,
	.setting = "columnar.enable_probe",
	.offer_for_rel = offer_probes,
};
