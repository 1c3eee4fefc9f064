/*
 * Installs each of the server's hooks that the library uses, once, and calls the modules from it.
 *
 * The library loads when a table is first opened, which can be in the middle of a statement. No
 * hook may therefore rely on an earlier one having run.
 */
#include "hooks.h"

#include "am/hooks.h"
#include "am/option_ddl.h"
#include "citus.h"
#include "exec/node/demand.h"
#include "maintain/upkeep.h"
#include "plan/column_values.h"
#include "plan/cte_path.h"
#include "plan/forms.h"
#include "plan/jit.h"
#include "plan/modify_plan.h"
#include "plan/nodes.h"
#include "plan/partitions.h"
#include "plan/set_operations.h"
#include "plan/workers.h"
#include "storage/load.h"

#include "access/xact.h"
#include "executor/executor.h"
#include "optimizer/paths.h"
#include "tcop/utility.h"
#include "utils/memutils.h"

static planner_hook_type next_planner;
static set_rel_pathlist_hook_type next_rel_paths;
static set_join_pathlist_hook_type next_join_paths;
static create_upper_paths_hook_type next_upper_paths;
static get_relation_stats_hook_type next_statistics;
static ExecutorStart_hook_type next_start;
static ExecutorRun_hook_type next_run;
static ExecutorFinish_hook_type next_finish;
static ProcessUtility_hook_type next_utility;
static object_access_hook_type next_object_access;

/*
 * It is the planner that opens partitions, so the library can load too late for on_planner(). That
 * happens once, so it does not matter that an error leaves the depth too high.
 */
static int planner_depth;
static bool missed_planner; /* for the plan that the executor starts next */

static PlannedStmt *
plan_statement(Query *query, const char *text, int options, ParamListInfo parameters)
{
	/* Citus turns the query back into SQL for its shards, whose planning comes here again. */
	if (citus_plans(query))
		return next_planner(query, text, options, parameters);
	set_operations_rewrite(query);
	cte_choose(query);

	PlannedStmt *statement =
		forms_plan(&(PlannerCall){next_planner, text, options, parameters}, query);

	return partitions_form_teams(workers_follow_work(cte_finish_plan(statement)));
}

static PlannedStmt *
on_planner(Query *query, const char *text, int options, ParamListInfo parameters)
{
	missed_planner = false;
	planner_depth++;

	PlannedStmt *statement = plan_statement(query, text, options, parameters);

	planner_depth--;
	return statement;
}

static void
on_rel_paths(PlannerInfo *root, RelOptInfo *rel, Index relid, RangeTblEntry *entry)
{
	if (next_rel_paths != NULL)
		next_rel_paths(root, rel, relid, entry);
	plan_add_rel_paths(root, rel);
}

static void
on_join_paths(PlannerInfo *root, RelOptInfo *rel, RelOptInfo *outer, RelOptInfo *inner,
              JoinType type, JoinPathExtraData *extra)
{
	if (next_join_paths != NULL)
		next_join_paths(root, rel, outer, inner, type, extra);
	plan_add_join_paths(root, &(JoinRequest){rel, outer, inner, type, extra});
}

static void
on_upper_paths(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input, RelOptInfo *rel,
               void *extra)
{
	if (next_upper_paths != NULL)
		next_upper_paths(root, stage, input, rel, extra);
	plan_add_upper_paths(root, &(UpperRequest){stage, input, rel, extra});
	missed_planner = planner_depth == 0 && stage == UPPERREL_FINAL && root->parent_root == NULL;
}

static bool
on_statistics(PlannerInfo *root, RangeTblEntry *entry, AttrNumber column, VariableStatData *data)
{
	return column_values_estimate(root, entry, column, data) ||
	       (next_statistics != NULL && next_statistics(root, entry, column, data));
}

/*
 * The statement may belong to a cached plan, so the executor gets a copy. That ends with the
 * executor's own memory: a SQL function keeps the memory of its QueryDescs from call to call.
 */
static void
start_adjusted(QueryDesc *query, int eflags, int jit_flags)
{
	PlannedStmt *planned = query->plannedstmt;
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "columnar statement", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);

	query->plannedstmt = memcpy(palloc(sizeof(PlannedStmt)), planned, sizeof(PlannedStmt));
	query->plannedstmt->jitFlags = jit_flags;
	MemoryContextSwitchTo(caller);
	next_start(query, eflags);
	query->plannedstmt = planned;
	MemoryContextSetParent(context, query->estate->es_query_cxt);
}

static void
on_executor_start(QueryDesc *query, int eflags)
{
	const PlannedStmt *statement = query->plannedstmt;
	int jit_flags = jit_reconsider(statement);

	/* Such a plan runs once, because loading has reset the plan cache. */
	if (missed_planner)
		workers_follow_work(query->plannedstmt);
	missed_planner = false;

	/* Workers cannot read this backend's buffers. */
	if (statement->parallelModeNeeded)
		load_flush_from(FirstCommandId);
	if (jit_flags != statement->jitFlags)
		start_adjusted(query, eflags, jit_flags);
	else
		next_start(query, eflags);
	am_on_plan_start(query, eflags);
	modify_plan_insert_node(query);
}

/* Only now is it known whether the client wants all rows. */
static void
on_executor_run(EXECUTOR_RUN_PARAMS)
{
	if (!query->already_executed)
		demand_propagate(query->planstate, count == 0);
	next_run(EXECUTOR_RUN_ARGS);
}

/* A bulk load ends with its statement. */
static void
on_executor_finish(QueryDesc *query)
{
	next_finish(query);
	if (query->operation == CMD_SELECT && !query->plannedstmt->hasModifyingCTE)
		return;
	load_flush_from(query->estate->es_output_cid);
	upkeep_run();
}

static void
flush_loads(void)
{
	if (IsTransactionState())
		load_flush_from(FirstCommandId);
}

static void
on_utility(PlannedStmt *statement, const char *text, bool read_only_tree,
           ProcessUtilityContext context, ParamListInfo params, QueryEnvironment *environment,
           DestReceiver *receiver, QueryCompletion *completion)
{
	DdlScope scope;

	flush_loads();

	PlannedStmt *prepared = option_ddl_enter(&scope, statement, &read_only_tree);

	PG_TRY();
	{
		next_utility(prepared, text, read_only_tree, context, params, environment, receiver,
		             completion);
	}
	PG_FINALLY();
	{
		option_ddl_leave(&scope);
	}
	PG_END_TRY();
	flush_loads();
}

static void
on_object_access(ObjectAccessType access, Oid class, Oid object, int attnum, void *arg)
{
	if (next_object_access != NULL)
		next_object_access(access, class, object, attnum, arg);
	am_on_object_access(access, class, object, attnum);
}

/* `otherwise` is what the server calls when the hook is not set. */
#define INSTALL(hook, ours, next, otherwise)                                                       \
	((next) = (hook) != NULL ? (hook) : (otherwise), (hook) = (ours))

void
hooks_install(void)
{
	INSTALL(planner_hook, on_planner, next_planner, standard_planner);
	INSTALL(set_rel_pathlist_hook, on_rel_paths, next_rel_paths, NULL);
	INSTALL(set_join_pathlist_hook, on_join_paths, next_join_paths, NULL);
	INSTALL(create_upper_paths_hook, on_upper_paths, next_upper_paths, NULL);
	INSTALL(get_relation_stats_hook, on_statistics, next_statistics, NULL);
	INSTALL(ExecutorStart_hook, on_executor_start, next_start, standard_ExecutorStart);
	INSTALL(ExecutorRun_hook, on_executor_run, next_run, standard_ExecutorRun);
	INSTALL(ExecutorFinish_hook, on_executor_finish, next_finish, standard_ExecutorFinish);
	INSTALL(ProcessUtility_hook, on_utility, next_utility, standard_ProcessUtility);
	INSTALL(object_access_hook, on_object_access, next_object_access, NULL);
}
