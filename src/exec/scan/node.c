/*
 * ColumnarScan: reads a table's batches, and skips the stripes and chunk groups that its quals or
 * its consumers rule out.
 */
#include "exec/scan/node.h"

#include "codec/segment.h"

#include "access/parallel.h"
#include "executor/executor.h"
#include "optimizer/optimizer.h"

static const Zone *
column_zone(const ScanNode *scan, const ZoneView *view, int column)
{
	if (column < 0 || scan->columns->attnos[column] <= 0)
		return NULL;
	return zone_view_column(view, scan->columns->attnos[column] - 1);
}

static bool
filters_exclude(const ScanNode *scan, const ZoneView *view)
{
	ListCell *cell;

	foreach(cell, scan->filters)
	{
		ScanTest *pushed = lfirst(cell);
		const Zone *zone = column_zone(scan, view, pushed->column);

		if (zone != NULL && pushed->filter->excludes(pushed->filter, zone))
			return true;
	}
	return false;
}

/* A partition's bounds serve as its zone map, which can be judged without reading a page. */
static bool
is_partition_excluded(const ScanNode *scan)
{
	const CustomScan *plan = (CustomScan *) scan->current->node.css.ss.ps.plan;
	List *range = list_nth(plan->custom_private, SCAN_PRIVATE_RANGE);
	ListCell *cell;

	if (range == NIL)
		return false;

	int attno = intVal(linitial(range));
	const Const *min = lsecond(range);
	const Const *max = lthird(range);
	Zone zone = {.rows = 1,
	             .has_bounds = true,
	             .min = vector_normalize_datum(min->constvalue, min->constlen),
	             .max = vector_normalize_datum(max->constvalue, max->constlen)};

	foreach(cell, scan->filters)
	{
		ScanTest *pushed = lfirst(cell);

		if (scan->columns->attnos[pushed->column] == attno &&
		    pushed->filter->excludes(pushed->filter, &zone))
			return true;
	}
	return pruner_excludes(scan->pruner, attno - 1, &zone, scan->node.output->quals.reached);
}

static bool
summarize(ScanNode *scan, const ZoneView *view)
{
	ListCell *cell;

	if (!zone_view_take(view))
		return false;
	foreach(cell, scan->consumer_columns)
		scan->consumer_zones[foreach_current_index(cell)] =
			column_zone(scan, view, lfirst_int(cell));
	if (!scan->consumer(scan->consumer_arg, view->rows, scan->consumer_zones,
	                    &(ZoneOrigin){scan->columns->rel, view, scan->consumer_attnos}))
		return false;
	scan->current->counters[COUNTER_SUMMARIZED_ROWS] += view->rows;
	return true;
}

static void
choose_direction(const ScanNode *scan, const ZoneView *view)
{
	ListCell *cell;

	foreach(cell, scan->filters)
	{
		const ScanTest *pushed = lfirst(cell);

		if (pushed->filter->smallest_first || pushed->filter->largest_first)
			zone_view_prefer(view, scan->columns->attnos[pushed->column] - 1,
			                 pushed->filter->largest_first);
	}
}

static bool
visit_zone(void *arg, const ZoneView *view)
{
	ScanNode *scan = arg;
	NodeQuals *quals = &scan->node.output->quals;
	Verdict verdict = pruner_judge(scan->pruner, view, quals->reached, &quals->proven);

	if (verdict == VERDICT_NONE || filters_exclude(scan, view))
		return false;
	choose_direction(scan, view);
	if (verdict != VERDICT_ALL || scan->consumer == NULL || view->of_vector)
		return true;
	if (view->preview)
		return scan->consumer_balance < 0;

	bool taken = view->all_visible && summarize(scan, view);

	/* A stripe that is refused gets offered again, by chunk group. */
	if (taken)
		scan->consumer_balance += view->rows;
	else if (view->scan != NULL && view->group != SEGMENT_WHOLE)
		scan->consumer_balance -= view->rows;
	return !taken;
}

/* A cursor that turns around goes on in the table's own scan, from the row that it has come to. */
static SourceOrder
wanted_order(const ScanNode *scan)
{
	if (scan->slots != NULL)
		return SOURCE_TID_ORDER;
	return scan->newest_first ? SOURCE_NEWEST_FIRST : SOURCE_ANY_ORDER;
}

static void
start_reading(ScanNode *scan)
{
	EState *estate = scan->node.css.ss.ps.state;
	ScanColumns *columns = scan->columns;
	SharedScan *shared = scan->current->shared;

	scan->started = true;
	scan->skipped = is_partition_excluded(scan);
	scan->current->counters[COUNTER_SKIPPED_SCANS] += scan->skipped;
	if (scan->skipped)
		return;
	scan_team_turn_to_table(scan);
	columns->counters = scan->current->counters;
	if (columns->scan == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(estate->es_query_cxt);

		columns->scan = columns->source->begin(columns->rel, estate->es_snapshot, columns->used,
		                                       visit_zone, scan);
		MemoryContextSwitchTo(caller);
	}
	columns->source->start(columns->scan, shared != NULL ? shared->source : NULL,
	                       wanted_order(scan));
}

static Batch *
scan_next(BatchNode *node)
{
	ScanNode *scan = (ScanNode *) node;

	if (!scan->started)
		start_reading(scan);
	for (Batch *batch; !scan->skipped && (batch = scan_columns_next(scan->columns)) != NULL;)
	{
		if (scan->tests != NIL)
			scan_filters_apply_early(scan, batch);
		if (batch->selection.count > 0)
			return batch;
	}
	ExecClearTuple(scan->current->node.css.ss.ss_ScanTupleSlot);
	if (scan->current == scan->last && scan->columns->scan != NULL &&
	    scan->columns->source->release(scan->columns->scan, scan->rescanned))
		expr_scope_release(node->output->scope);
	return NULL;
}

static void
scan_offer_zones(BatchNode *node, ZoneConsumer consumer, void *arg, List *columns)
{
	ScanNode *scan = (ScanNode *) node;

	scan->consumer = consumer;
	scan->consumer_arg = arg;
	scan->consumer_columns = columns;
	scan->consumer_zones = palloc(list_length(columns) * sizeof(Zone *));
	scan->consumer_attnos = palloc0(list_length(columns) * sizeof(AttrNumber));
	for (int i = 0; i < list_length(columns); i++)
		if (list_nth_int(columns, i) >= 0)
			scan->consumer_attnos[i] = scan->columns->attnos[list_nth_int(columns, i)];
}

/* WHERE CURRENT OF looks for a cursor's row in the scan tuple. */
static void
scan_stop_at(BatchNode *node, int row)
{
	const ScanColumns *columns = ((ScanNode *) node)->columns;
	TupleTableSlot *slot = ((ScanNode *) node)->current->node.css.ss.ss_ScanTupleSlot;

	columns->source->tid(columns->scan, row, &slot->tts_tid);
	slot->tts_flags &= ~TTS_FLAG_EMPTY;
}

static void
scan_take_output(BatchNode *node)
{
	scan_team_take_turn((ScanNode *) node);
}

static const BatchNodeMethods scan_node_methods = {
	.next = scan_next,
	.push_filter = scan_filters_push,
	.offer_zones = scan_offer_zones,
	.stop_at = scan_stop_at,
	.take_output = scan_take_output,
};

static const CustomExecMethods scan_slots_methods;

static void
scan_begin(CustomScanState *state, EState *estate, int eflags)
{
	ScanNode *scan = (ScanNode *) state;

	if (scan_team_join(scan, eflags))
		return;

	List *scan_tlist = ((CustomScan *) state->ss.ps.plan)->custom_scan_tlist;

	node_begin(&scan->node, &scan_node_methods);
	scan->columns = scan_columns_create(scan_table(scan), scan_tlist);
	scan->pruner = pruner_create(&state->ss.ps, scan_tlist);
	if (scan_slots_needed(scan, eflags))
	{
		state->methods = &scan_slots_methods;
		scan_slots_begin(scan);
	}
}

static void
scan_rescan(CustomScanState *state)
{
	ScanNode *scan = (ScanNode *) state;

	ScanNode *leader = scan->leader;

	leader->rescanned |= leader->started;
	leader->started = false;
	node_rescan(&scan->node);
	pruner_rescan(leader->pruner);
	ExecClearTuple(state->ss.ss_ScanTupleSlot);
	if (scan->slots != NULL)
		scan_slots_rescan(scan);
}

static void
scan_end(CustomScanState *state)
{
	ScanNode *scan = (ScanNode *) state;

	if (scan->leader == scan && scan->columns->scan != NULL)
		scan->columns->source->end(scan->columns->scan);
	if (scan->slots != NULL)
		scan_slots_end(scan);
}

static Size
scan_estimate_shared(CustomScanState *state, ParallelContext *context)
{
	return sizeof(SharedScan) + ((ScanNode *) state)->leader->columns->source->shared_size;
}

static void
scan_reset_shared(CustomScanState *state, ParallelContext *context, void *memory)
{
	ScanNode *scan = (ScanNode *) state;

	scan->shared = memory;
	scan->leader->columns->source->init_shared(scan_table(scan), scan->shared->source);
}

static void
scan_init_shared(CustomScanState *state, ParallelContext *context, void *memory)
{
	SharedScan *shared = memory;

	for (int i = 0; i < SCAN_COUNTERS; i++)
		pg_atomic_init_u64(&shared->counters[i], 0);
	scan_reset_shared(state, context, memory);
}

static void
scan_attach_shared(CustomScanState *state, shm_toc *toc, void *memory)
{
	((ScanNode *) state)->shared = memory;
}

/* Hands the workers' counters to the leader before the shared memory goes. */
static void
scan_shutdown(CustomScanState *state)
{
	ScanNode *scan = (ScanNode *) state;

	if (scan->shared == NULL)
		return;
	for (int i = 0; i < SCAN_COUNTERS; i++)
		if (IsParallelWorker())
			pg_atomic_fetch_add_u64(&scan->shared->counters[i], (int64) scan_counter(scan, i));
		else
			scan->counters[i] += pg_atomic_exchange_u64(&scan->shared->counters[i], 0);
	scan->shared = NULL;
}

static const CustomExecMethods scan_exec_methods = {
	.CustomName = "ColumnarScan",
	.BeginCustomScan = scan_begin,
	.ExecCustomScan = node_exec,
	.EndCustomScan = scan_end,
	.ReScanCustomScan = scan_rescan,
	.EstimateDSMCustomScan = scan_estimate_shared,
	.InitializeDSMCustomScan = scan_init_shared,
	.ReInitializeDSMCustomScan = scan_reset_shared,
	.InitializeWorkerCustomScan = scan_attach_shared,
	.ShutdownCustomScan = scan_shutdown,
	.ExplainCustomScan = scan_explain,
};

static const CustomExecMethods scan_slots_methods = {
	.CustomName = "ColumnarScan",
	.ExecCustomScan = scan_slots_exec,
	.EndCustomScan = scan_end,
	.ReScanCustomScan = scan_rescan,
	.ExplainCustomScan = scan_explain,
};

static Node *
scan_create_state(CustomScan *plan)
{
	ScanNode *scan = (ScanNode *) newNode(sizeof(ScanNode), T_CustomScanState);

	scan->node.css.methods = &scan_exec_methods;
	return (Node *) scan;
}

CustomScanMethods scan_plan_methods = {
	.CustomName = "ColumnarScan",
	.CreateCustomScanState = scan_create_state,
};
