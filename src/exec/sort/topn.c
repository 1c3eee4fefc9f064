/*
 * ColumnarTopN. Only the rows that beat the running bound become tuples. They go into a bounded
 * sort, which spills if the limit turns out larger than work_mem.
 */
#include "exec/sort/topn.h"

#include "exec/node/row_collector.h"
#include "exec/node/row_former.h"
#include "exec/scan/late_fetch.h"
#include "exec/sort/bound.h"

#include "commands/explain.h"
#include "common/int.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "optimizer/tlist.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"
#include "utils/tuplesort.h"

typedef struct TopnNode
{
	BatchNode node;
	BatchInput *input;
	Sort keys; /* only its key arrays are set */
	List *limits;
	SortBound *bound;
	RowFormer *candidates;

	Tuplesortstate *sort; /* NULL until the input is read */
	int64 wanted;
	int64 remaining;
	bool rewinds; /* it may be scanned again with the same parameters */
	bool scrolls; /* under a cursor that may move backward */
	TupleTableSlot *sorted;
	RowCollector *winners;

	LateFetch *late; /* NULL unless columns are fetched late */
	bool has_tableoid;
	TupleTableSlot *complete;
} TopnNode;

/* The count plus the offset, or 0 for all rows. The Limit above has rejected negative values. */
static int64
evaluate_limit(TopnNode *topn)
{
	ExprContext *econtext = topn->node.css.ss.ps.ps_ExprContext;
	bool no_count;
	bool no_offset;
	Datum count = ExecEvalExprSwitchContext(linitial(topn->limits), econtext, &no_count);
	Datum offset = ExecEvalExprSwitchContext(lsecond(topn->limits), econtext, &no_offset);
	int64 total;

	if (no_count ||
	    pg_add_s64_overflow(DatumGetInt64(count), no_offset ? 0 : DatumGetInt64(offset), &total))
		return 0;
	return Max(total, 0);
}

static void
sort_input(TopnNode *topn)
{
	MemoryContext caller = MemoryContextSwitchTo(topn->node.css.ss.ps.state->es_query_cxt);
	const Sort *keys = &topn->keys;
	int64 limit = evaluate_limit(topn);
	int options =
		TUPLESORT_ALLOWBOUNDED | (topn->scrolls || topn->rewinds ? TUPLESORT_RANDOMACCESS : 0);
	Batch *batch;

	topn->remaining = topn->wanted = limit > 0 ? limit : PG_INT64_MAX;
	topn->sort = tuplesort_begin_heap(topn->sorted->tts_tupleDescriptor, keys->numCols,
	                                  keys->sortColIdx, keys->sortOperators, keys->collations,
	                                  keys->nullsFirst, work_mem, NULL, options);
	if (limit > 0)
		tuplesort_set_bound(topn->sort, limit);
	sort_bound_reset(topn->bound, limit, (Size) work_mem * 1024);
	while ((batch = input_next(topn->input)) != NULL)
	{
		sort_bound_admit(topn->bound, batch);
		row_former_start(topn->candidates, batch);
		while (row_former_next(topn->candidates))
			tuplesort_puttupleslot(topn->sort, topn->candidates->slot);
	}
	tuplesort_performsort(topn->sort);
	MemoryContextSwitchTo(caller);
}

/* The sorted row with the table's other columns behind it. */
static TupleTableSlot *
fetch_late_columns(TopnNode *topn)
{
	TupleTableSlot *row = ExecClearTuple(topn->complete);
	Datum *values = row->tts_values;
	int sorted = topn->sorted->tts_tupleDescriptor->natts;

	slot_getallattrs(topn->sorted);
	memcpy(values, topn->sorted->tts_values, sorted * sizeof(Datum));
	memcpy(row->tts_isnull, topn->sorted->tts_isnull, sorted);
	late_fetch_row(topn->late,
	               topn->has_tableoid ? DatumGetObjectId(values[sorted - 2]) : InvalidOid,
	               (ItemPointer) DatumGetPointer(values[sorted - 1]), values + sorted,
	               row->tts_isnull + sorted);
	return ExecStoreVirtualTuple(row);
}

/* Collects the next sorted row. Returns whether there was one, and there is room for another. */
static bool
collect_winner(TopnNode *topn, bool forward)
{
	if (!tuplesort_gettupleslot(topn->sort, forward, false, topn->sorted, NULL))
		return false;
	return row_collector_add(topn->winners,
	                         topn->late != NULL ? fetch_late_columns(topn) : topn->sorted);
}

/* A cursor that scrolls gets a row at a time, so that the sort's position is its own. */
static Batch *
topn_next(BatchNode *node)
{
	TopnNode *topn = (TopnNode *) node;

	if (topn->sort == NULL)
		sort_input(topn);
	row_collector_reset(topn->winners);
	if (topn->scrolls)
		collect_winner(topn, ScanDirectionIsForward(node->css.ss.ps.state->es_direction));
	else
		while (topn->remaining-- > 0 && collect_winner(topn, true))
			;
	return row_collector_batch(topn->winners);
}

static const BatchNodeMethods topn_node_methods = {.next = topn_next};

static void
read_keys(Sort *keys, List *private)
{
	keys->numCols = list_length(list_nth(private, TOPN_COLUMNS));
	keys->sortColIdx = palloc(keys->numCols * sizeof(AttrNumber));
	keys->sortOperators = palloc(keys->numCols * sizeof(Oid));
	keys->collations = palloc(keys->numCols * sizeof(Oid));
	keys->nullsFirst = palloc(keys->numCols * sizeof(bool));
	for (int i = 0; i < keys->numCols; i++)
	{
		keys->sortColIdx[i] = (AttrNumber) list_nth_int(list_nth(private, TOPN_COLUMNS), i);
		keys->sortOperators[i] = list_nth_oid(list_nth(private, TOPN_OPERATORS), i);
		keys->collations[i] = list_nth_oid(list_nth(private, TOPN_COLLATIONS), i);
		keys->nullsFirst[i] = list_nth_int(list_nth(private, TOPN_NULLS_FIRST), i);
	}
}

static void
begin_late_columns(TopnNode *topn, const CustomScan *plan, int first)
{
	ScanState *state = &topn->node.css.ss;
	EState *estate = state->ps.state;

	topn->late = late_fetch_create(
		estate, get_tlist_exprs(list_copy_tail(plan->custom_scan_tlist, first), true));
	topn->has_tableoid = boolVal(list_nth(plan->custom_private, TOPN_HAS_TABLEOID));
	topn->complete = ExecInitExtraTupleSlot(estate, state->ss_ScanTupleSlot->tts_tupleDescriptor,
	                                        &TTSOpsVirtual);
}

static void
topn_begin(CustomScanState *state, EState *estate, int eflags)
{
	TopnNode *topn = (TopnNode *) state;
	CustomScan *plan = (CustomScan *) state->ss.ps.plan;
	List *columns = NIL;

	node_begin(&topn->node, &topn_node_methods);
	topn->input =
		input_begin(&topn->node, linitial(plan->custom_plans), eflags & ~EXEC_FLAG_REWIND);
	topn->scrolls = (eflags & EXEC_FLAG_BACKWARD) != 0;
	topn->rewinds = (eflags & EXEC_FLAG_REWIND) != 0;
	topn->limits = ExecInitExprList(plan->custom_exprs, &state->ss.ps);
	read_keys(&topn->keys, plan->custom_private);

	TupleDesc desc = ExecGetResultType(input_state(topn->input));

	topn->bound = sort_bound_create(&topn->keys, desc,
	                                boolVal(list_nth(plan->custom_private, TOPN_NEWEST_FIRST)));
	input_push_filter(topn->input, topn->keys.sortColIdx[0] - 1, sort_bound_filter(topn->bound));
	for (int i = 0; i < desc->natts; i++)
		columns = lappend_int(columns, i);
	topn->candidates =
		row_former_create(ExecInitExtraTupleSlot(estate, desc, &TTSOpsVirtual), columns);
	topn->sorted = ExecInitExtraTupleSlot(estate, desc, &TTSOpsMinimalTuple);
	topn->winners = row_collector_create(state->ss.ss_ScanTupleSlot->tts_tupleDescriptor);
	if (list_length(plan->custom_scan_tlist) > desc->natts)
		begin_late_columns(topn, plan, desc->natts);
}

static void
end_sort(TopnNode *topn)
{
	ExecClearTuple(topn->sorted);
	if (topn->sort != NULL)
		tuplesort_end(topn->sort);
	topn->sort = NULL;
}

static void
topn_rescan(CustomScanState *state)
{
	TopnNode *topn = (TopnNode *) state;

	node_rescan(&topn->node);
	if (topn->sort != NULL && topn->rewinds && state->ss.ps.chgParam == NULL)
	{
		tuplesort_rescan(topn->sort);
		topn->remaining = topn->wanted;
		return;
	}
	end_sort(topn);
	input_rescan(topn->input);
}

static void
topn_end(CustomScanState *state)
{
	TopnNode *topn = (TopnNode *) state;

	end_sort(topn);
	if (topn->late != NULL)
		late_fetch_end(topn->late);
	input_end(topn->input);
}

static Expr *
scan_column(const CustomScan *plan, int attno)
{
	return (Expr *) makeVarFromTargetEntry(INDEX_VAR, list_nth(plan->custom_scan_tlist, attno - 1));
}

static void
topn_explain(CustomScanState *state, List *ancestors, ExplainState *es)
{
	TopnNode *topn = (TopnNode *) state;
	CustomScan *plan = (CustomScan *) state->ss.ps.plan;
	List *context = set_deparse_context_plan(es->deparse_cxt, &plan->scan.plan, ancestors);
	bool prefix = es->verbose || list_length(es->rtable) > 1;
	List *keys = NIL;
	List *late = NIL;

	for (int i = 0; i < topn->keys.numCols; i++)
	{
		Node *key = (Node *) scan_column(plan, topn->keys.sortColIdx[i]);
		bool nulls_first = topn->keys.nullsFirst[i];
		const char *nulls = nulls_first ? " NULLS FIRST" : " NULLS LAST";
		bool descending;

		get_equality_op_for_ordering_op(topn->keys.sortOperators[i], &descending);
		keys = lappend(keys,
		               psprintf("%s%s%s", deparse_expression(key, context, prefix, true),
		                        descending ? " DESC" : "", nulls_first != descending ? nulls : ""));
	}
	ExplainPropertyList("Sort Key", keys, es);
	for (int attno = topn->sorted->tts_tupleDescriptor->natts + 1;
	     attno <= list_length(plan->custom_scan_tlist); attno++)
		late = lappend(late, scan_column(plan, attno));
	node_explain_exprs(&topn->node, "Columns Fetched Late", late, ancestors, es);
	node_explain_fallbacks(&topn->node, NIL, ancestors, es);
}

static const CustomExecMethods topn_exec_methods = {
	.CustomName = "ColumnarTopN",
	.BeginCustomScan = topn_begin,
	.ExecCustomScan = node_exec,
	.EndCustomScan = topn_end,
	.ReScanCustomScan = topn_rescan,
	.ExplainCustomScan = topn_explain,
};

static Node *
topn_create_state(CustomScan *plan)
{
	TopnNode *topn = (TopnNode *) newNode(sizeof(TopnNode), T_CustomScanState);

	topn->node.css.methods = &topn_exec_methods;
	return (Node *) topn;
}

const CustomScanMethods topn_plan_methods = {
	.CustomName = "ColumnarTopN",
	.CreateCustomScanState = topn_create_state,
};
