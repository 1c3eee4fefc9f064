/*
 * Tells workers which pages their leader has checked. Core gives shared memory only to a
 * parallel-aware node, and there may be none of ours, so the list travels as the result of an
 * InitPlan does: in an executor parameter that the Gather sends along.
 */
#include "exec/scan/checks.h"

#include "am/am.h"
#include "exec/scan/node.h"
#include "storage/page.h"

#include "access/parallel.h"
#include "access/relation.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "executor/nodeSubplan.h"
#include "nodes/nodeFuncs.h"

/* The parameter is the last. Its type is one of varlenas, which no value in a query can have. */
#define PAGES_TYPE ANYCOMPATIBLERANGEOID

/* What a Gather's or a Gather Merge's state has in place of its plan, which may be cached. */
typedef struct Launcher
{
	union
	{
		Gather gather;
		GatherMerge merge;
	} plan;
	ExecProcNodeMtd next;
	List *relations; /* the OIDs of the columnar tables and column indexes below it */
} Launcher;

void
checks_add_parameter(QueryDesc *query)
{
	const PlannedStmt *statement = query->plannedstmt;

	if (!statement->parallelModeNeeded)
		return;

	MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(query));

	query->plannedstmt = memcpy(palloc(sizeof(PlannedStmt)), statement, sizeof(PlannedStmt));
	query->plannedstmt->paramExecTypes =
		lappend_oid(list_copy(statement->paramExecTypes), PAGES_TYPE);
	MemoryContextSwitchTo(caller);
}

static int
last_parameter(const EState *estate)
{
	return list_length(estate->es_plannedstmt->paramExecTypes) - 1;
}

static struct varlena *
list_pages(List *relations)
{
	StringInfoData pages;
	ListCell *cell;

	initStringInfo(&pages);
	appendStringInfoSpaces(&pages, VARHDRSZ);
	foreach(cell, relations)
	{
		Relation rel = relation_open(lfirst_oid(cell), AccessShareLock);

		page_list_checks(rel, &pages);
		relation_close(rel, NoLock);
	}
	SET_VARSIZE(pages.data, pages.len);
	return (struct varlena *) pages.data;
}

/* EXPLAIN would show the parameter, so the plan has it only during this call. */
static TupleTableSlot *
launch(PlanState *state, Bitmapset **sent)
{
	const Launcher *launcher = (Launcher *) state->plan;
	EState *estate = state->state;
	Bitmapset *planned = *sent;

	/* Core is about to run these InitPlans. They may check pages, and have Gathers of their own. */
	ExecSetParamPlanMulti(planned, GetPerTupleExprContext(estate));

	struct varlena *pages = list_pages(launcher->relations);
	Bitmapset *more = bms_add_member(bms_copy(planned), last_parameter(estate));

	estate->es_param_exec_vals[last_parameter(estate)].value = PointerGetDatum(pages);
	*sent = more;

	TupleTableSlot *slot = launcher->next(state);

	*sent = planned;
	bms_free(more);
	pfree(pages);
	return slot;
}

static TupleTableSlot *
exec_gather(PlanState *state)
{
	Launcher *launcher = (Launcher *) state->plan;
	bool merges = IsA(state, GatherMergeState);

	if ((merges ? ((GatherMergeState *) state)->initialized
	            : ((GatherState *) state)->initialized) ||
	    !state->state->es_use_parallel_mode)
		return launcher->next(state);
	return launch(state,
	              merges ? &launcher->plan.merge.initParam : &launcher->plan.gather.initParam);
}

static void
install_launcher(PlanState *state, List *relations)
{
	Launcher *launcher = palloc(sizeof(Launcher));

	list_sort(relations, list_oid_cmp);
	list_deduplicate_oid(relations);
	launcher->relations = relations;
	launcher->next = state->ExecProcNodeReal;
	state->plan = memcpy(&launcher->plan, state->plan,
	                     IsA(state, GatherState) ? sizeof(Gather) : sizeof(GatherMerge));
	ExecSetExecProcNode(state, exec_gather);
}

/* The relation whose pages need checks, if the node reads one. On heap, that is a column index. */
static Oid
checked_relation(PlanState *state)
{
	if (IsA(state, CustomScanState) && ((CustomScan *) state->plan)->methods == &scan_plan_methods)
	{
		const ScanColumns *columns = ((ScanNode *) state)->leader->columns;
		Oid table = RelationGetRelid(scan_table((ScanNode *) state));

		return columns->source->on_heap ? columns->source->index_for(table, columns->used) : table;
	}

	bool scans = IsA(state, SeqScanState) || IsA(state, SampleScanState) ||
	             IsA(state, IndexScanState) || IsA(state, IndexOnlyScanState) ||
	             IsA(state, BitmapHeapScanState) || IsA(state, TidScanState) ||
	             IsA(state, TidRangeScanState);
	Relation rel = scans ? ((ScanState *) state)->ss_currentRelation : NULL;

	return rel != NULL && am_is_columnar(rel) ? RelationGetRelid(rel) : InvalidOid;
}

/* `context` is the list of the nearest Gather above, or NULL. */
static bool
visit_node(PlanState *state, void *context)
{
	List **relations = context;
	List *below = NIL;

	if (IsA(state, GatherState) || IsA(state, GatherMergeState))
	{
		/* A SubPlan's nodes can be met more than once. */
		if (state->ExecProcNodeReal != exec_gather)
			planstate_tree_walker(state, visit_node, (void *) &below);
		if (below != NIL)
			install_launcher(state, below);
		return false;
	}

	Oid relid = relations != NULL ? checked_relation(state) : InvalidOid;

	if (OidIsValid(relid))
		*relations = lappend_oid(*relations, relid);
	return planstate_tree_walker(state, visit_node, context);
}

void
checks_hand_over(QueryDesc *query)
{
	EState *estate = query->estate;
	List *types = estate->es_plannedstmt->paramExecTypes;

	if (types == NIL || llast_oid(types) != PAGES_TYPE)
		return;

	MemoryContext caller = MemoryContextSwitchTo(estate->es_query_cxt);
	Pointer pages = DatumGetPointer(estate->es_param_exec_vals[last_parameter(estate)].value);

	if (!IsParallelWorker())
		visit_node(query->planstate, NULL);
	else if (pages != NULL)
		page_adopt_checks((KnownPage *) VARDATA(pages),
		                  VARSIZE_ANY_EXHDR(pages) / sizeof(KnownPage));
	MemoryContextSwitchTo(caller);
}
