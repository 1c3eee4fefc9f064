/*
 * ColumnarScan one row at a time, for the two things that batches cannot do: recheck a row that
 * another transaction has updated, and move backward. A scrollable cursor reads batches until it
 * first turns around, if they come in the order of the table's own scan.
 */
#include "exec/scan/node.h"

#include "am/am.h"

#include "access/sysattr.h"
#include "access/tableam.h"
#include "executor/executor.h"
#include "funcapi.h"

typedef struct SlotScan
{
	/* A scan of the table's own row type, without qual or projection, for ExecScan(). */
	ScanState table;
	bool in_batches;
	bool moved; /* in batches, since the start */
} SlotScan;

bool
scan_slots_needed(const ScanNode *scan, int eflags)
{
	const PlanState *state = &scan->node.css.ss.ps;
	EState *estate = state->state;
	Index relid = ((Scan *) state->plan)->scanrelid;

	if (estate->es_epq_active == NULL)
		return (eflags & EXEC_FLAG_BACKWARD) != 0 && !state->plan->parallel_aware;
	return ExecRelationIsTargetRelation(estate, relid) || ExecFindRowMark(estate, relid, true);
}

static void
limit_columns(const ScanColumns *columns, TupleTableSlot *slot)
{
	Bitmapset *used = NULL;

	for (int i = 0; i < columns->batch.ncolumns; i++)
		if (columns->attnos[i] == InvalidAttrNumber)
			return;
		else if (columns->attnos[i] > 0)
			used = bms_add_member(used, columns->attnos[i]);
	am_slot_limit_columns(slot, used);
}

static bool
starts_in_batches(const ScanNode *scan)
{
	return scan->node.css.ss.ps.state->es_epq_active == NULL && !scan->columns->source->on_heap;
}

void
scan_slots_begin(ScanNode *scan)
{
	const ScanState *own = &scan->node.css.ss;
	EState *estate = own->ps.state;
	ScanState *table = &(scan->slots = palloc0(sizeof(SlotScan)))->table;

	table->ps.plan = own->ps.plan;
	table->ps.state = estate;
	table->ps.ps_ExprContext = own->ps.ps_ExprContext;
	table->ss_currentRelation = own->ss_currentRelation;
	table->ss_ScanTupleSlot = table_slot_create(own->ss_currentRelation, &estate->es_tupleTable);
	limit_columns(scan->columns, table->ss_ScanTupleSlot);
	scan->slots->in_batches = starts_in_batches(scan);
}

static TupleTableSlot *
read_row(ScanState *table, ScanDirection direction)
{
	if (table->ss_currentScanDesc == NULL)
		table->ss_currentScanDesc = table_beginscan_strat(
			table->ss_currentRelation, table->ps.state->es_snapshot, 0, NULL, true, false);
	if (!table_scan_getnextslot(table->ss_currentScanDesc, direction, table->ss_ScanTupleSlot))
		return NULL;
	return table->ss_ScanTupleSlot;
}

static TupleTableSlot *
next_row(ScanState *table)
{
	return read_row(table, table->ps.state->es_direction);
}

/* The caller evaluates every qual. */
static bool
recheck_row(ScanState *table, TupleTableSlot *slot)
{
	return true;
}

/* Brings the table's scan to the row that the batches have come to, or to the end. */
static void
leave_batches(SlotScan *slots, TupleTableSlot *current)
{
	TupleTableSlot *row;

	slots->in_batches = false;
	while (slots->moved && (row = read_row(&slots->table, ForwardScanDirection)) != NULL)
		if (!TupIsNull(current) && ItemPointerEquals(&row->tts_tid, &current->tts_tid))
			break;
}

static void
fill_scan_tuple(const ScanColumns *columns, TupleTableSlot *row, TupleTableSlot *tuple)
{
	for (int i = 0; i < columns->batch.ncolumns; i++)
	{
		AttrNumber attno = columns->attnos[i];

		tuple->tts_isnull[i] = false;
		if (attno > 0)
			tuple->tts_values[i] = slot_getattr(row, attno, &tuple->tts_isnull[i]);
		else if (attno < 0)
			tuple->tts_values[i] = slot_getsysattr(row, attno, &tuple->tts_isnull[i]);
		else
		{
			slot_getallattrs(row);
			tuple->tts_values[i] = HeapTupleGetDatum(
				heap_form_tuple(RelationGetDescr(columns->rel), row->tts_values, row->tts_isnull));
		}
	}
	ExecStoreVirtualTuple(tuple);
	tuple->tts_tid = row->tts_tid;
}

TupleTableSlot *
scan_slots_exec(CustomScanState *state)
{
	ScanNode *scan = (ScanNode *) state;
	SlotScan *slots = scan->slots;
	PlanState *plan = &state->ss.ps;
	TupleTableSlot *tuple = state->ss.ss_ScanTupleSlot;

	if (slots->in_batches && ScanDirectionIsForward(plan->state->es_direction))
	{
		slots->moved = true;
		return node_exec(state);
	}
	if (slots->in_batches)
		leave_batches(slots, tuple);
	for (;;)
	{
		ExecClearTuple(tuple);

		TupleTableSlot *row = ExecScan(&slots->table, next_row, recheck_row);

		if (TupIsNull(row))
			return NULL;

		MemoryContext caller = MemoryContextSwitchTo(plan->ps_ExprContext->ecxt_per_tuple_memory);

		fill_scan_tuple(scan->columns, row, tuple);
		MemoryContextSwitchTo(caller);
		plan->ps_ExprContext->ecxt_scantuple = tuple;
		if (ExecQual(plan->qual, plan->ps_ExprContext))
			return plan->ps_ProjInfo != NULL ? ExecProject(plan->ps_ProjInfo) : tuple;
		InstrCountFiltered1(plan, 1);
	}
}

void
scan_slots_rescan(ScanNode *scan)
{
	ScanState *table = &scan->slots->table;

	scan->slots->in_batches = starts_in_batches(scan);
	scan->slots->moved = false;
	if (table->ss_currentScanDesc != NULL)
		table_rescan(table->ss_currentScanDesc, NULL);
	ExecScanReScan(table);
}

void
scan_slots_end(ScanNode *scan)
{
	ExecClearTuple(scan->slots->table.ss_ScanTupleSlot);
	if (scan->slots->table.ss_currentScanDesc != NULL)
		table_endscan(scan->slots->table.ss_currentScanDesc);
}
