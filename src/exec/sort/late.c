/*
 * Forms each row, fetches the rest of it by TID, and collects the rows into a batch again.
 */
#include "exec/sort/late.h"

#include "exec/node/row_former.h"
#include "exec/scan/late_fetch.h"
#include "vector/row_collector.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "optimizer/tlist.h"

struct LateColumns
{
	BatchNode *node;
	List *entries; /* of the scan tuple's target list */
	int first;
	bool has_tableoid;
	LateFetch *fetch;
	RowFormer *former;
	RowCollector *collector;
};

LateColumns *
late_columns_create(BatchNode *node, int first, bool has_tableoid)
{
	LateColumns *late = palloc(sizeof(LateColumns));
	ScanState *state = &node->css.ss;
	TupleDesc desc = state->ss_ScanTupleSlot->tts_tupleDescriptor;
	List *carried = NIL;

	for (int column = 0; column < first; column++)
		carried = lappend_int(carried, column);
	late->node = node;
	late->entries = list_copy_tail(((CustomScan *) state->ps.plan)->custom_scan_tlist, first);
	late->first = first;
	late->has_tableoid = has_tableoid;
	late->fetch = late_fetch_create(state->ps.state, get_tlist_exprs(late->entries, true));
	late->former =
		row_former_create(ExecInitExtraTupleSlot(state->ps.state, desc, &TTSOpsVirtual), carried);
	late->collector = row_collector_create(desc, false);
	return late;
}

Batch *
late_columns_complete(LateColumns *late, Batch *batch)
{
	TupleTableSlot *row = late->former->slot;

	row_collector_reset(late->collector);
	row_former_start(late->former, batch);
	for (bool room = true; room && row_former_next(late->former);)
	{
		Datum *values = row->tts_values + late->first;

		CHECK_FOR_INTERRUPTS();
		late_fetch_row(late->fetch, late->has_tableoid ? DatumGetObjectId(values[-2]) : InvalidOid,
		               (ItemPointer) DatumGetPointer(values[-1]), values,
		               row->tts_isnull + late->first);
		room = row_collector_add(late->collector, row);
	}
	return row_collector_batch(late->collector);
}

void
late_columns_explain(const LateColumns *late, List *ancestors, struct ExplainState *es)
{
	List *columns = NIL;
	ListCell *cell;

	foreach(cell, late->entries)
		columns = lappend(columns, makeVarFromTargetEntry(INDEX_VAR, lfirst(cell)));
	node_explain_exprs(late->node, "Columns Fetched Late", columns, ancestors, es);
}

void
late_columns_end(LateColumns *late)
{
	late_fetch_end(late->fetch);
}
