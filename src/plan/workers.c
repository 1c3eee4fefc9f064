/*
 * Only a finished plan shows all the work below a Gather, and only the Gather's own number of
 * workers matters to the executor.
 */
#include "plan/workers.h"

#include "exec/expr/effects.h"
#include "exec/scan/node.h"
#include "plan/constants.h"
#include "plan/cost.h"

#include "access/table.h"
#include "miscadmin.h"
#include "parser/parsetree.h"
#include "utils/rel.h"

/* The parallel scans below a Gather. */
typedef struct SharedScans
{
	bool any_columnar;
	bool any_fixed; /* by its table's parallel_workers */
} SharedScans;

static bool
has_fixed_workers(const PlannedStmt *statement, const Scan *scan)
{
	Relation rel = table_open(rt_fetch(scan->scanrelid, statement->rtable)->relid, NoLock);
	bool fixed = RelationGetParallelWorkers(rel, -1) != -1;

	table_close(rel, NoLock);
	return fixed;
}

static void
choose_workers(int *workers, const Plan *child, SharedScans scans)
{
	if (!scans.any_columnar || scans.any_fixed || WORK_PER_PROCESS <= 0)
		return;

	Cost work = (child->total_cost - COST_WORKER_START) * plan_parallel_divisor(*workers);

	*workers = (int) Max(Min(work / WORK_PER_PROCESS - 1, max_parallel_workers_per_gather), 1);
}

static void
visit(const PlannedStmt *statement, Plan *plan, SharedScans *scans)
{
	SharedScans below = {0};
	ListCell *cell;

	if (plan == NULL)
		return;
	check_stack_depth();

	bool gathers = IsA(plan, Gather) || IsA(plan, GatherMerge);
	bool columnar = IsA(plan, CustomScan) && ((CustomScan *) plan)->methods == &scan_plan_methods;

	if (plan->parallel_aware && (columnar || IsA(plan, SeqScan)))
	{
		scans->any_columnar |= columnar;
		scans->any_fixed |= has_fixed_workers(statement, (Scan *) plan);
	}
	foreach(cell, effects_plan_children(plan))
		visit(statement, lfirst(cell), gathers ? &below : scans);
	if (IsA(plan, Gather))
		choose_workers(&((Gather *) plan)->num_workers, outerPlan(plan), below);
	else if (IsA(plan, GatherMerge))
		choose_workers(&((GatherMerge *) plan)->num_workers, outerPlan(plan), below);
}

PlannedStmt *
workers_follow_work(PlannedStmt *statement)
{
	SharedScans outside = {0};
	ListCell *cell;

	if (!statement->parallelModeNeeded)
		return statement;
	visit(statement, statement->planTree, &outside);
	foreach(cell, statement->subplans)
		visit(statement, lfirst(cell), &outside);
	return statement;
}
