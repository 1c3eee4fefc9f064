/*
 * Adapts core's scans of a columnar table as a plan starts. Left alone, they would decode columns
 * that nobody reads, and a bitmap scan would prefetch blocks that do not exist.
 */
#include "am/hooks.h"

#include "am/am.h"
#include "am/used_columns.h"
#include "storage/load.h"
#include "storage/meta.h"

#include "executor/executor.h"
#include "nodes/nodeFuncs.h"

/* An upsert reads the row that it meets only for the columns that it keeps or mentions. */
static void
limit_upsert(const ModifyTableState *state)
{
	const ModifyTable *plan = (ModifyTable *) state->ps.plan;
	Relation rel = state->resultRelInfo->ri_RelationDesc;
	Bitmapset *columns = NULL;

	if (plan->onConflictAction != ONCONFLICT_UPDATE || !am_is_columnar(rel) ||
	    plan->withCheckOptionLists != NIL || plan->returningLists != NIL ||
	    used_columns_collect((Node *) plan->onConflictSet, &columns) ||
	    used_columns_collect(plan->onConflictWhere, &columns))
		return;
	for (int attno = 1; attno <= RelationGetNumberOfAttributes(rel); attno++)
		if (!list_member_int(plan->onConflictCols, attno))
			columns = bms_add_member(columns, attno);
	am_slot_limit_columns(state->resultRelInfo->ri_onConflict->oc_Existing, columns);
}

/*
 * A TID's block is not a physical one, and prefetching it fails past the file's last segment.
 * Returns whether the table's row numbers come near that.
 */
static bool
stop_prefetching(BitmapHeapScanState *scan)
{
	Relation rel = scan->ss.ss_currentRelation;

	return am_is_columnar(rel) && compat_stop_prefetching(scan) &&
	       meta_read(rel).next_row / ROWS_PER_TID_BLOCK >= RELSEG_SIZE / 2;
}

typedef struct PlanWalk
{
	List *rechecks; /* EPQState */
	bool prefetch_would_fail;
	const LimitState *limit; /* with an OFFSET, if rows go straight to it from this node */
} PlanWalk;

/* The walk also comes to a node's subplans, whose rows go elsewhere. */
static const LimitState *
limit_of_children(const PlanState *state, const LimitState *own)
{
	if (state->initPlan != NIL || state->subPlan != NIL)
		return NULL;
	if (IsA(state, LimitState) && ((const Limit *) state->plan)->limitOffset != NULL)
		return (const LimitState *) state;
	return IsA(state, AppendState) ? own : NULL;
}

static bool
visit_node(PlanState *state, void *context)
{
	PlanWalk *walk = context;
	Plan *plan = state->plan;
	const LimitState *limit = walk->limit;

	switch (nodeTag(state))
	{
		case T_IndexScanState:
			used_columns_limit((ScanState *) state, ((IndexScan *) plan)->indexqualorig,
			                   ((IndexScan *) plan)->indexorderbyorig, limit);
			break;
		case T_BitmapHeapScanState:
			used_columns_limit((ScanState *) state, ((BitmapHeapScan *) plan)->bitmapqualorig, NIL,
			                   limit);
			walk->prefetch_would_fail |= stop_prefetching((BitmapHeapScanState *) state);
			break;
		case T_SeqScanState:
		case T_SampleScanState:
		case T_TidScanState:
		case T_TidRangeScanState:
			used_columns_limit((ScanState *) state, NIL, NIL, limit);
			break;
		case T_ModifyTableState:
			limit_upsert((ModifyTableState *) state);
			walk->rechecks = lappend(walk->rechecks, &((ModifyTableState *) state)->mt_epqstate);
			break;
		case T_LockRowsState:
			walk->rechecks = lappend(walk->rechecks, &((LockRowsState *) state)->lr_epqstate);
			break;
		default:
			break;
	}
	walk->limit = limit_of_children(state, limit);
	planstate_tree_walker(state, visit_node, context);
	walk->limit = limit;
	return false;
}

/* A READ COMMITTED recheck sets up its subplans out of the hooks' sight, so that is done here. */
static void
prepare_recheck(EPQState *recheck)
{
	ListCell *cell;

	EvalPlanQualBegin(recheck);
	foreach(cell, recheck->recheckestate->es_subplanstates)
		if (lfirst(cell) != NULL)
			visit_node(lfirst(cell), &(PlanWalk){0});
}

/* Only RETURNING can show the TIDs of a plain INSERT's rows. */
static void
note_plain_insert(const QueryDesc *query)
{
	const PlannedStmt *statement = query->plannedstmt;

	if (statement->commandType == CMD_INSERT && !statement->hasReturning &&
	    !statement->hasModifyingCTE)
		load_note_unseen(query->estate->es_output_cid);
}

void
am_on_plan_start(QueryDesc *query, int eflags)
{
	MemoryContext caller = MemoryContextSwitchTo(query->estate->es_query_cxt);
	PlanWalk walk = {0};
	ListCell *cell;

	note_plain_insert(query);
	if (!(eflags & EXEC_FLAG_EXPLAIN_ONLY))
		visit_node(query->planstate, &walk);
	if (walk.prefetch_would_fail && query->plannedstmt->subplans != NIL)
		foreach(cell, walk.rechecks)
			prepare_recheck(lfirst(cell));
	MemoryContextSwitchTo(caller);
}
