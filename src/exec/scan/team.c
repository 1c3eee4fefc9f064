/*
 * Lets the scans of a table's partitions share their compiled expressions and their decoders, which
 * take longer to set up than a day's rows take to read.
 */
#include "exec/scan/node.h"
#include "executor/executor.h"

static int
team_parameter(const ScanNode *scan)
{
	return intVal(
		list_nth(((CustomScan *) scan->node.css.ss.ps.plan)->custom_private, SCAN_PRIVATE_TEAM));
}

bool
scan_team_join(ScanNode *scan, bool alone)
{
	ScanState *state = &scan->node.css.ss;
	EState *estate = state->ps.state;

	scan->leader = scan->current = scan->last = scan;

	/* A recheck's parameters are copied from those of the plan that it interrupts. */
	if (alone || team_parameter(scan) < 0 || estate->es_epq_active != NULL)
		return false;

	Datum *meeting = &estate->es_param_exec_vals[team_parameter(scan)].value;
	ScanNode *leader = (ScanNode *) DatumGetPointer(*meeting);

	if (leader == NULL)
		*meeting = PointerGetDatum(scan);
	if (leader == NULL || leader->columns.source != source_of(state->ss_currentRelation))
		return false;

	/* WHERE CURRENT OF takes a row in the leader's own slot for one of the leader's table. */
	TupleTableSlot **slot = &leader->node.output->rows.scan_slot;

	if (leader->last == leader)
		*slot = ExecInitExtraTupleSlot(estate, (*slot)->tts_tupleDescriptor, &TTSOpsVirtual);
	leader->last = scan;
	scan->leader = leader;
	scan->node.methods = leader->node.methods;
	scan->node.output = leader->node.output;
	return true;
}

void
scan_team_take_turn(ScanNode *scan)
{
	ScanNode *leader = scan->leader;
	ScanColumns *columns = &leader->columns;

	Assert(leader->current != scan && leader->node.output->rows.current == NULL);
	if (columns->scan != NULL)
		columns->source->count(columns->scan, leader->current->counters);
	scan_columns_move(columns, scan->node.css.ss.ss_currentRelation);
	leader->current = scan;
	leader->started = false;
}
