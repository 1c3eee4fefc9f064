/*
 * Sets up planning, and holds what the planning of all vectorized nodes shares.
 */
#include "plan/plan.h"

#include "exec/expr/expr.h"
#include "exec/hooks.h"
#include "plan/agg_path.h"
#include "plan/join_plan.h"
#include "plan/scan_path.h"
#include "plan/topn_path.h"

#include "optimizer/clauses.h"
#include "optimizer/pathnode.h"
#include "utils/guc.h"

/* Core hands out the bits of RelOptInfo.amflags from the other end. */
#define AMFLAG_READS_COLUMNAR (1U << 31)

bool plan_enable_custom_scan = true;

void
plan_init(void)
{
	DefineCustomBoolVariable(
		"columnar.enable_custom_scan", "Enables the planner's use of vectorized plan nodes.", NULL,
		&plan_enable_custom_scan, true, PGC_USERSET, GUC_EXPLAIN, NULL, NULL, NULL);
	exec_hooks_init();
	join_path_init();
	agg_path_init();
	scan_path_init();
	topn_path_init();
	probe_path_init();
	decorrelate_init();
}

/* The share of a path's rows that arrive in batches. */
static double
batch_share(const Path *path)
{
	switch (nodeTag(path))
	{
		case T_CustomPath:
			return strncmp(((const CustomPath *) path)->methods->CustomName, PLAN_NAME_PREFIX,
			               strlen(PLAN_NAME_PREFIX)) == 0;
		case T_ProjectionPath:
			return batch_share(((const ProjectionPath *) path)->subpath);
		case T_SubqueryScanPath:
			return batch_share(((const SubqueryScanPath *) path)->subpath);
		case T_AppendPath:
		{
			double batched = 0;
			double all = 0;
			ListCell *cell;

			foreach(cell, ((const AppendPath *) path)->subpaths)
			{
				const Path *child = lfirst(cell);

				batched += child->rows * batch_share(child);
				all += child->rows;
			}
			return all > 0 ? batched / all : 0;
		}
		default:
			return 0;
	}
}

bool
plan_delivers_batches(const Path *path)
{
	return batch_share(path) > 0;
}

static bool
is_marked(const RelOptInfo *rel)
{
	/* Outer joins have numbers too, but no relation. */
	return rel != NULL && (rel->amflags & AMFLAG_READS_COLUMNAR) != 0;
}

bool
plan_query_reads_columnar(const PlannerInfo *root)
{
	for (int relid = 1; relid < root->simple_rel_array_size; relid++)
		if (is_marked(root->simple_rel_array[relid]))
			return true;
	return false;
}

bool
plan_rel_reads_columnar(PlannerInfo *root, const RelOptInfo *rel)
{
	for (int relid = -1; (relid = bms_next_member(rel->relids, relid)) >= 0;)
		if (is_marked(root->simple_rel_array[relid]))
			return true;
	return false;
}

void
plan_mark_reads_columnar(PlannerInfo *root, RelOptInfo *rel)
{
	int parent;

	rel->amflags |= AMFLAG_READS_COLUMNAR;
	if (bms_get_singleton_member(rel->top_parent_relids, &parent))
		root->simple_rel_array[parent]->amflags |= AMFLAG_READS_COLUMNAR;
}

/* What core charges for each row that passes through the Appends and projections of a path. */
static Cost
relay_cost(const Path *path)
{
	if (IsA(path, ProjectionPath))
		return relay_cost(((const ProjectionPath *) path)->subpath);
	return IsA(path, AppendPath) ? cpu_tuple_cost * 0.5 : 0;
}

Cost
plan_input_cost(const Path *path)
{
	double share = batch_share(path);
	Cost saved = share * (COST_FORM_ROW + relay_cost(path));
	Cost total = path->total_cost + path->rows * ((1 - share) * COST_COLLECT_ROW - saved);

	return Max(total, path->startup_cost);
}

Cost
plan_exprs_cost(PlannerInfo *root, List *exprs)
{
	Cost total = 0;
	ListCell *cell;

	foreach(cell, exprs)
	{
		Node *node = lfirst(cell);
		Expr *expr = IsA(node, RestrictInfo) ? ((RestrictInfo *) node)->clause : (Expr *) node;
		QualCost cost;

		cost_qual_eval_node(&cost, node, root);
		if (cost.per_tuple > 0)
			total += cost.per_tuple * (expr_is_vectorized(expr) ? COST_VECTOR_SHARE : 1);
	}
	return total;
}

Cost
plan_subplan_excess(PlannerInfo *root, const RelOptInfo *rel)
{
	List *others = NIL;
	Cost subplans = 0;
	ListCell *cell;

	foreach(cell, root->parse->hasSubLinks ? rel->baserestrictinfo : NIL)
	{
		RestrictInfo *clause = lfirst(cell);
		QualCost cost;

		cost_qual_eval_node(&cost, (Node *) clause, root);
		if (contain_subplans((Node *) clause->clause) && !expr_is_vectorized(clause->clause))
			subplans += cost.per_tuple;
		else
			others = lappend(others, clause);
	}
	return subplans > 0 ? subplans * (1 - clauselist_selectivity(root, others, 0, JOIN_INNER, NULL))
	                    : 0;
}

void
plan_refund_subplans(PlannerInfo *root, Path *path)
{
	double divisor = path->parallel_workers > 0 ? plan_parallel_divisor(path->parallel_workers) : 1;

	path->total_cost -= plan_subplan_excess(root, path->parent) * path->parent->tuples / divisor;
}

double
plan_parallel_divisor(int workers)
{
	/* As in core's estimates, each worker takes 30% of the leader's time. */
	double leader = parallel_leader_participation ? 1 - 0.3 * workers : 0;

	return Max(workers + Max(leader, 0), 1);
}
