/*
 * Lets the scans of a table's partitions share their compiled expressions and their decoders, which
 * take longer to set up than a day's rows take to read.
 */
#include "exec/scan/node.h"

#include "exec/expr/effects.h"

#include "access/parallel.h"
#include "executor/executor.h"
#include "miscadmin.h"

static int
team_parameter(const CustomScan *plan)
{
	return intVal(list_nth(plan->custom_private, SCAN_PRIVATE_TEAM));
}

/* The team's one scan that is no stub, if it is in these plans. */
static const CustomScan *
find_model(List *plans, int team)
{
	const CustomScan *model = NULL;
	ListCell *cell;

	check_stack_depth();
	foreach(cell, plans)
	{
		const CustomScan *plan = lfirst(cell);

		if (plan == NULL)
			continue;
		if (IsA(plan, CustomScan) && plan->methods == &scan_plan_methods &&
		    team_parameter(plan) == team)
			return plan;
		if ((model = find_model(effects_plan_children(&plan->scan.plan), team)) != NULL)
			break;
	}
	return model;
}

/* Gives the node the plan that its stub stands for. The first scan may have been pruned. */
static void
complete_plan(PlanState *state, const ScanNode *leader)
{
	const PlannedStmt *statement = state->state->es_plannedstmt;
	CustomScan *plan = memcpy(palloc(sizeof(CustomScan)), state->plan, sizeof(CustomScan));
	const CustomScan *model =
		leader != NULL ? (CustomScan *) leader->node.css.ss.ps.plan
					   : find_model(lcons(statement->planTree, list_copy(statement->subplans)),
	                                team_parameter(plan));
	ListCell *cell;

	plan->scan.scanrelid = bms_singleton_member(plan->custom_relids);
	plan->scan.plan.qual = model->scan.plan.qual;
	plan->scan.plan.targetlist = model->scan.plan.targetlist;
	plan->custom_scan_tlist = copyObject(model->custom_scan_tlist);
	foreach(cell, plan->custom_scan_tlist)
		castNode(Var, lfirst_node(TargetEntry, cell)->expr)->varno = (int) plan->scan.scanrelid;
	state->plan = &plan->scan.plan;
}

/* What core would have set up for the completed plan. */
static void
complete_state(ScanState *state)
{
	const CustomScan *plan = (CustomScan *) state->ps.plan;

	ExecInitScanTupleSlot(state->ps.state, state, ExecTypeFromTL(plan->custom_scan_tlist),
	                      &TTSOpsVirtual);
	ExecInitResultTupleSlotTL(&state->ps, &TTSOpsVirtual);
	ExecAssignScanProjectionInfoWithVarno(state, INDEX_VAR);
	state->ps.qual = ExecInitQual(plan->scan.plan.qual, &state->ps);
}

Relation
scan_table(ScanNode *scan)
{
	ScanState *state = &scan->node.css.ss;
	EState *estate = state->ps.state;

	if (state->ss_currentRelation == NULL)
		state->ss_currentRelation = ExecOpenScanRelation(
			estate, ((Scan *) state->ps.plan)->scanrelid, estate->es_top_eflags);
	state->ss_ScanTupleSlot->tts_tableOid = RelationGetRelid(state->ss_currentRelation);
	return state->ss_currentRelation;
}

static void
follow(ScanNode *scan, ScanNode *leader)
{
	/* WHERE CURRENT OF takes a row in the leader's own slot for one of the leader's table. */
	TupleTableSlot **slot = &leader->node.output->rows.scan_slot;

	if (leader->last == leader)
		*slot = ExecInitExtraTupleSlot(scan->node.css.ss.ps.state, (*slot)->tts_tupleDescriptor,
		                               &TTSOpsVirtual);
	leader->last = scan;
	scan->leader = leader;
	scan->node.methods = leader->node.methods;
	scan->node.output = leader->node.output;

	/* It evaluates nothing, and the next scan can have the memory. */
	FreeExprContext(scan->node.css.ss.ps.ps_ExprContext, true);
	scan->node.css.ss.ps.ps_ExprContext = NULL;

	/* A worker, whose caches are empty, opens only the tables that it comes to read. */
	if (!IsParallelWorker())
		scan_table(scan);
}

bool
scan_team_join(ScanNode *scan, int eflags)
{
	ScanState *state = &scan->node.css.ss;
	EState *estate = state->ps.state;
	int team = team_parameter((CustomScan *) state->ps.plan);
	bool is_stub = state->ss_currentRelation == NULL;

	scan->leader = scan->current = scan->reading = scan->last = scan;
	if (team < 0)
		return false;

	/* A recheck's parameters are copied from those of the plan that it interrupts. */
	bool rechecks = estate->es_epq_active != NULL;
	Datum *meeting = &estate->es_param_exec_vals[team].value;
	ScanNode *leader = (ScanNode *) DatumGetPointer(*meeting);

	if (is_stub)
		complete_plan(&state->ps, leader);
	if (leader != NULL && !rechecks && leader->slots == NULL && !scan_slots_needed(scan, eflags))
	{
		follow(scan, leader);
		return true;
	}
	if (leader == NULL && !rechecks)
		*meeting = PointerGetDatum(scan);
	if (is_stub)
		complete_state(state);
	return false;
}

void
scan_team_take_turn(ScanNode *scan)
{
	ScanNode *leader = scan->leader;

	Assert(leader->current != scan && leader->node.output->rows.current == NULL);
	leader->current = scan;
	leader->started = false;
}

void
scan_team_turn_to_table(ScanNode *leader)
{
	ScanColumns *columns = leader->columns;

	if (leader->reading == leader->current)
		return;
	if (columns->scan != NULL)
		columns->source->count(columns->scan, leader->reading->counters);
	scan_columns_move(columns, scan_table(leader->current));
	leader->reading = leader->current;
}
