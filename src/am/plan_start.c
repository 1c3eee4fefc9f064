/*
 * Adapts core's scans of a columnar table as a plan starts. Left alone, they would decode every
 * column up to the last one used, and a bitmap scan would prefetch blocks that do not exist.
 */
#include "am/hooks.h"

#include "am/am.h"
#include "storage/meta.h"

#include "executor/executor.h"
#include "nodes/nodeFuncs.h"

/* Returns true, to stop, at a whole row. */
static bool
collect_columns(Node *node, void *columns)
{
	if (node == NULL)
		return false;
	if (!IsA(node, Var))
		return expression_tree_walker(node, collect_columns, columns);

	/* ON CONFLICT's EXCLUDED is another slot. */
	if (((Var *) node)->varno == INNER_VAR)
		return false;

	AttrNumber attno = ((Var *) node)->varattno;

	if (attno > 0)
		*(Bitmapset **) columns = bms_add_member(*(Bitmapset **) columns, attno);
	return attno == InvalidAttrNumber;
}

/* `rechecks` and `order` are what the scan evaluates besides its qual and target list. */
static void
limit_scan(ScanState *scan, List *rechecks, List *order)
{
	Plan *plan = scan->ps.plan;
	Bitmapset *columns = NULL;

	/* Without a projection the slot itself leaves the node. */
	if (scan->ps.ps_ProjInfo == NULL || !am_is_columnar(scan->ss_currentRelation))
		return;
	if (!collect_columns((Node *) plan->targetlist, &columns) &&
	    !collect_columns((Node *) plan->qual, &columns) &&
	    !collect_columns((Node *) rechecks, &columns) && !collect_columns((Node *) order, &columns))
		am_slot_limit_columns(scan->ss_ScanTupleSlot, columns);
}

/* An upsert reads the row that it meets only for the columns that it keeps or mentions. */
static void
limit_upsert(const ModifyTableState *state)
{
	const ModifyTable *plan = (ModifyTable *) state->ps.plan;
	Relation rel = state->resultRelInfo->ri_RelationDesc;
	Bitmapset *columns = NULL;

	if (plan->onConflictAction != ONCONFLICT_UPDATE || !am_is_columnar(rel) ||
	    plan->withCheckOptionLists != NIL || plan->returningLists != NIL ||
	    collect_columns((Node *) plan->onConflictSet, &columns) ||
	    collect_columns(plan->onConflictWhere, &columns))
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
} PlanWalk;

static bool
visit_node(PlanState *state, void *context)
{
	PlanWalk *walk = context;
	Plan *plan = state->plan;

	switch (nodeTag(state))
	{
		case T_IndexScanState:
			limit_scan((ScanState *) state, ((IndexScan *) plan)->indexqualorig,
			           ((IndexScan *) plan)->indexorderbyorig);
			break;
		case T_BitmapHeapScanState:
			limit_scan((ScanState *) state, ((BitmapHeapScan *) plan)->bitmapqualorig, NIL);
			walk->prefetch_would_fail |= stop_prefetching((BitmapHeapScanState *) state);
			break;
		case T_SeqScanState:
		case T_SampleScanState:
		case T_TidScanState:
		case T_TidRangeScanState:
			limit_scan((ScanState *) state, NIL, NIL);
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
	return planstate_tree_walker(state, visit_node, context);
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

void
am_on_plan_start(QueryDesc *query, int eflags)
{
	MemoryContext caller = MemoryContextSwitchTo(query->estate->es_query_cxt);
	PlanWalk walk = {0};
	ListCell *cell;

	if (!(eflags & EXEC_FLAG_EXPLAIN_ONLY))
		visit_node(query->planstate, &walk);
	if (walk.prefetch_would_fail && query->plannedstmt->subplans != NIL)
		foreach(cell, walk.rechecks)
			prepare_recheck(lfirst(cell));
	MemoryContextSwitchTo(caller);
}
