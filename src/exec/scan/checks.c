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
#include "executor/execParallel.h"
#include "executor/executor.h"
#include "executor/nodeSubplan.h"
#include "nodes/nodeFuncs.h"

/* The parameter is the last. Its type is one of varlenas, which no value in a query can have. */
#define PAGES_TYPE ANYCOMPATIBLERANGEOID

/* Core's functions for a Gather and for a Gather Merge, which it does not export. */
static ExecProcNodeMtd core_exec[2];

List *
checks_add_parameter(const List *types)
{
	return lappend_oid(list_copy(types), PAGES_TYPE);
}

static int
last_parameter(const EState *estate)
{
	return list_length(estate->es_plannedstmt->paramExecTypes) - 1;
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

static bool
collect_relations(PlanState *state, void *context)
{
	List **relations = context;
	Oid relid = checked_relation(state);

	if (OidIsValid(relid))
		*relations = lappend_oid(*relations, relid);
	return planstate_tree_walker(state, collect_relations, context);
}

/* NULL if there are none. */
static struct varlena *
list_pages(PlanState *state)
{
	List *relations = NIL;
	StringInfoData pages;
	ListCell *cell;

	collect_relations(state, (void *) &relations);
	list_sort(relations, list_oid_cmp);
	list_deduplicate_oid(relations);
	initStringInfo(&pages);
	appendStringInfoSpaces(&pages, VARHDRSZ);
	foreach(cell, relations)
	{
		Relation rel = relation_open(lfirst_oid(cell), AccessShareLock);

		page_list_checks(rel, &pages);
		relation_close(rel, NoLock);
	}
	SET_VARSIZE(pages.data, pages.len);
	return pages.len > VARHDRSZ ? (struct varlena *) pages.data : NULL;
}

/*
 * The plan may be cached, and EXPLAIN finds its way about it by address. So the node has a copy
 * that names the parameter, and only during the call that starts the workers.
 */
static pg_noinline TupleTableSlot *
launch(PlanState *state, bool merges)
{
	EState *estate = state->state;
	Plan *planned = state->plan;
	union
	{
		Gather gather;
		GatherMerge merge;
	} copy;
	Bitmapset **sent = merges ? &copy.merge.initParam : &copy.gather.initParam;

	memcpy(&copy, planned, merges ? sizeof(GatherMerge) : sizeof(Gather));

	/* Core is about to run these InitPlans. They may check pages, and have Gathers of their own. */
	ExecSetParamPlanMulti(*sent, GetPerTupleExprContext(estate));

	/* The node resets this once it has sent the parameters. */
	MemoryContext caller = MemoryContextSwitchTo(state->ps_ExprContext->ecxt_per_tuple_memory);
	struct varlena *pages = list_pages(outerPlanState(state));

	if (pages != NULL)
		*sent = bms_add_member(bms_copy(*sent), last_parameter(estate));
	MemoryContextSwitchTo(caller);

	/* Another Gather may be about to send its own: it computes a stored CTE as it prepares. */
	Datum *parameter = &estate->es_param_exec_vals[last_parameter(estate)].value;
	Datum interrupted = *parameter;

	*parameter = PointerGetDatum(pages);
	state->plan = (Plan *) &copy;

	TupleTableSlot *slot = core_exec[merges](state);

	state->plan = planned;
	*parameter = interrupted;
	return slot;
}

static TupleTableSlot *
exec_gather(PlanState *state)
{
	bool merges = IsA(state, GatherMergeState);

	if (merges ? ((GatherMergeState *) state)->initialized : ((GatherState *) state)->initialized)
		return core_exec[merges](state);

	const ParallelExecutorInfo *earlier =
		merges ? ((GatherMergeState *) state)->pei : ((GatherState *) state)->pei;

	/* A rescan would write the parameters even if the first scan got no shared memory. */
	if (!state->state->es_use_parallel_mode || (earlier != NULL && earlier->area == NULL))
		return core_exec[merges](state);
	return launch(state, merges);
}

static bool
wrap_gathers(PlanState *state, void *context)
{
	if (IsA(state, GatherState) || IsA(state, GatherMergeState))
	{
		ExecProcNodeMtd *core = &core_exec[IsA(state, GatherMergeState)];

		if (*core == NULL)
			*core = state->ExecProcNodeReal;

		/* A SubPlan's nodes can be met more than once. */
		if (state->ExecProcNodeReal == *core)
			ExecSetExecProcNode(state, exec_gather);
	}
	return planstate_tree_walker(state, wrap_gathers, context);
}

void
checks_hand_over(QueryDesc *query)
{
	EState *estate = query->estate;
	List *types = estate->es_plannedstmt->paramExecTypes;

	if (types == NIL || llast_oid(types) != PAGES_TYPE)
		return;

	Pointer pages = DatumGetPointer(estate->es_param_exec_vals[last_parameter(estate)].value);

	if (!IsParallelWorker())
		wrap_gathers(query->planstate, NULL);
	else if (pages != NULL)
		page_adopt_checks((KnownPage *) VARDATA(pages),
		                  VARSIZE_ANY_EXHDR(pages) / sizeof(KnownPage));
}
