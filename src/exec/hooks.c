/*
 * The executor hooks.
 */
#include "exec/hooks.h"

#include "am/am.h"
#include "exec/node/demand.h"

#include "executor/executor.h"
#include "jit/jit.h"

static ExecutorStart_hook_type next_start_hook;
static ExecutorRun_hook_type next_run_hook;

static bool
reads_columnar(const PlannedStmt *statement)
{
	ListCell *cell;

	foreach(cell, statement->rtable)
	{
		const RangeTblEntry *rte = lfirst(cell);

		if (rte->rtekind == RTE_RELATION && am_oid_is_columnar(rte->relid))
			return true;
	}
	return false;
}

static void
start_plan(QueryDesc *query, int eflags)
{
	/* Core would compile every expression of a vectorized node, and then hardly run it. */
	if (query->plannedstmt->jitFlags != PGJIT_NONE && reads_columnar(query->plannedstmt))
		query->plannedstmt->jitFlags = PGJIT_NONE;
	next_start_hook(query, eflags);
	slot_columns_limit(query->planstate);
}

static void
run_plan(EXECUTOR_RUN_PARAMS)
{
	if (!query->already_executed)
		demand_propagate(query->planstate, count == 0);
	next_run_hook(EXECUTOR_RUN_ARGS);
}

void
exec_hooks_init(void)
{
	next_start_hook = ExecutorStart_hook != NULL ? ExecutorStart_hook : standard_ExecutorStart;
	ExecutorStart_hook = start_plan;
	next_run_hook = ExecutorRun_hook != NULL ? ExecutorRun_hook : standard_ExecutorRun;
	ExecutorRun_hook = run_plan;
}
