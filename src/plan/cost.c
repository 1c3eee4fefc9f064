/*
 * What passing batches and evaluating expressions on them is expected to take.
 */
#include "plan/cost.h"

#include "exec/expr/field.h"
#include "exec/node/route.h"
#include "plan/nodes.h"
#include "plan/notes.h"

#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/pathnode.h"
#include "utils/memutils.h"

/* How a path's rows reach a consumer of batches. Both are averages over all its rows. */
typedef struct Delivery
{
	double share; /* that arrive in batches */
	Cost saved;   /* of what the path was charged for each row */
} Delivery;

static Delivery
find_delivery(const Path *path)
{
	const BatchRoute *route = route_of_path(path);
	Delivery total = {0};
	double rows = 0;
	ListCell *cell;

	if (route == NULL)
		return plan_path_is_vectorized(path) ? (Delivery){1, COST_FORM_ROW} : total;
	foreach(cell, route->subpaths(path))
	{
		const Path *child = lfirst(cell);
		Delivery part = find_delivery(child);
		Cost passing = child->rows * route->row_cost * cpu_tuple_cost;

		/* Core charges nothing for a node that it expects to leave out. */
		if (route->needs_adapter)
			passing = Min(passing, path->total_cost - child->total_cost);
		total.share += child->rows * part.share;
		total.saved += child->rows * part.saved + part.share * passing;
		rows += child->rows;
	}
	if (rows == 0)
		return total;

	/* An adapter saves as much on the rows that it removes. */
	return (Delivery){total.share / rows, total.saved / (route->needs_adapter ? path->rows : rows)};
}

bool
plan_delivers_batches(const Path *path)
{
	return find_delivery(path).share > 0;
}

static bool
is_driven_by_join(const Path *path)
{
	const BatchRoute *route = route_of_path(path);
	List *inputs = route != NULL                   ? route->subpaths(path)
	               : plan_path_is_vectorized(path) ? ((const CustomPath *) path)->custom_paths
	                                               : NIL;

	if (plan_path_is(path, &hash_join_kind) || plan_path_is(path, &loop_join_kind))
		return true;
	return inputs != NIL && is_driven_by_join(linitial(inputs));
}

Cost
plan_worker_start_charged(const Path *path)
{
	return path->parallel_workers > 0 && plan_delivers_batches(path)
	           ? Min(path->startup_cost,
	                 is_driven_by_join(path) ? COST_JOIN_WORKER_START : COST_WORKER_START)
	           : 0;
}

/* The queries of a UNION ALL have each been charged for starting the same workers. */
static Cost
repeated_worker_starts(const Path *path)
{
	Cost all = 0;
	Cost one = 0;
	ListCell *cell;

	if (IsA(path, SubqueryScanPath))
		return repeated_worker_starts(((const SubqueryScanPath *) path)->subpath);
	if (IsA(path, ProjectionPath))
		return repeated_worker_starts(((const ProjectionPath *) path)->subpath);
	if (!IsA(path, AppendPath) || path->parent->rtekind != RTE_SUBQUERY)
		return 0;
	foreach(cell, ((const AppendPath *) path)->subpaths)
		if (IsA(lfirst(cell), SubqueryScanPath))
		{
			all += plan_worker_start_charged(lfirst(cell));
			one = Max(one, plan_worker_start_charged(lfirst(cell)));
		}
	return all - one;
}

Cost
plan_input_cost(const Path *path)
{
	Delivery delivery = find_delivery(path);
	Cost total =
		path->total_cost + path->rows * ((1 - delivery.share) * COST_COLLECT_ROW - delivery.saved);

	return Max(total - repeated_worker_starts(path), path->startup_cost);
}

Path *
plan_cheapest_input(List *paths, bool parallel_safe)
{
	Path *best = NULL;
	ListCell *cell;

	foreach(cell, paths)
	{
		Path *path = lfirst(cell);

		if (path->param_info == NULL && (path->parallel_safe || !parallel_safe) &&
		    (best == NULL || PATH_DISABLED(path) < PATH_DISABLED(best) ||
		     (PATH_DISABLED(path) == PATH_DISABLED(best) &&
		      plan_input_cost(path) < plan_input_cost(best))))
			best = path;
	}
	return best;
}

/* A comparison of jsonb has no kernel, but what stands for it on a field has. */
static bool
is_expected_in_kernels(Expr *expr)
{
	if (expr_is_vectorized(expr))
		return true;

	bool reads_fields;
	const FieldUse *use = field_use_find(expr, &reads_fields);

	for (FieldKind kind = 0; use != NULL && kind < FIELD_DOCUMENT; kind++)
		if (use->values[kind] != NULL && expr_is_vectorized(field_use_rewrite(use, kind)))
			return true;
	return false;
}

/* A join's condition is asked about for each join order, and the answer takes compiling it. */
static bool
is_clause_in_kernels(PlannerInfo *root, RestrictInfo *clause)
{
	if (bms_membership(clause->clause_relids) != BMS_MULTIPLE ||
	    !bms_is_subset(clause->clause_relids, root->all_baserels) ||
	    GetMemoryChunkContext(clause) != root->planner_cxt)
		return is_expected_in_kernels(clause->clause);

	PlanNotes *notes = notes_of(root);

	if (list_member_ptr(notes->clauses_in_kernels, clause))
		return true;
	if (!is_expected_in_kernels(clause->clause))
		return false;

	MemoryContext caller = MemoryContextSwitchTo(notes->memory);

	notes->clauses_in_kernels = lappend(notes->clauses_in_kernels, clause);
	MemoryContextSwitchTo(caller);
	return true;
}

Cost
plan_exprs_cost(PlannerInfo *root, List *exprs)
{
	Cost total = 0;
	ListCell *cell;

	foreach(cell, exprs)
	{
		Node *node = lfirst(cell);
		QualCost cost;

		cost_qual_eval_node(&cost, node, root);
		if (cost.per_tuple == 0)
			continue;

		bool in_kernels = IsA(node, RestrictInfo) ? is_clause_in_kernels(root, lfirst(cell))
		                                          : is_expected_in_kernels(lfirst(cell));

		total += cost.per_tuple * (in_kernels ? VECTOR_SHARE : 1);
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

Path *
plan_gather_create(PlannerInfo *root, RelOptInfo *rel, Path *partial, double rows)
{
	Path *path = &create_gather_path(root, rel, partial, partial->pathtarget, NULL, &rows)->path;

	path->total_cost -= rows * (parallel_tuple_cost - COST_GATHER_ROW);
	return path;
}

double
plan_row_bytes(const Path *path)
{
	return Max(path->pathtarget->width, 8.0 * list_length(path->pathtarget->exprs));
}

double
plan_parallel_divisor(int workers)
{
	/* As in core's estimates, each worker takes 30% of the leader's time. */
	double leader = parallel_leader_participation ? 1 - 0.3 * workers : 0;

	return workers > 0 ? workers + Max(leader, 0) : 1;
}
