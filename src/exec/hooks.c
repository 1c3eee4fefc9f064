/*
 * The executor hooks.
 */
#include "exec/hooks.h"

#include "executor/executor.h"

static ExecutorRun_hook_type next_run_hook;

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
	next_run_hook = ExecutorRun_hook != NULL ? ExecutorRun_hook : standard_ExecutorRun;
	ExecutorRun_hook = run_plan;
}
