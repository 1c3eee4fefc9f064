/*
 * Decides which statements change rows in batches.
 */
#include "plan/modify_plan.h"

#include "am/am.h"
#include "exec/expr/effects.h"
#include "exec/modify/node.h"
#include "exec/node/adapter.h"
#include "plan/nodes.h"

#include "access/tableam.h"

/*
 * Whether the plan returns batches, and nobody can tell that rows are changed later than they are
 * read. A volatile function or another change in the same statement could.
 */
static bool
feeds_batches(const QueryDesc *query, PlanState *child)
{
	List *subplans = query->plannedstmt->subplans;
	ListCell *cell;

	if (child->plan->plan_rows < MODIFY_MIN_ROWS || !adapter_has_batches(child) ||
	    effects_plan_is_volatile(child->plan, subplans))
		return false;
	foreach(cell, subplans)
		if (effects_plan_is_volatile(lfirst(cell), subplans))
			return false;
	return true;
}

static bool
is_enabled(CmdType command)
{
	return command == CMD_INSERT   ? plan_enable_insert
	       : command == CMD_UPDATE ? plan_enable_update
	                               : command == CMD_DELETE && plan_enable_delete;
}

/* The partitions that an INSERT goes to are not known yet. */
static bool
may_use_batches(const ModifyTableState *table)
{
	const ModifyTable *plan = (ModifyTable *) table->ps.plan;

	if (!is_enabled(table->operation) || plan->returningLists != NIL ||
	    plan->withCheckOptionLists != NIL || plan->onConflictAction != ONCONFLICT_NONE ||
	    table->mt_transition_capture != NULL ||
	    table->ps.state->es_crosscheck_snapshot != InvalidSnapshot)
		return false;
	for (int i = 0; i < table->mt_nrels; i++)
		if (modify_serves(table, &table->resultRelInfo[i]))
			return true;
	return table->operation == CMD_INSERT && table->mt_partition_tuple_routing != NULL;
}

/* The table of CREATE TABLE AS does not exist until the plan runs. */
static bool
fills_columnar_table(const DestReceiver *receiver)
{
	if (receiver->mydest == DestTransientRel)
		return am_oid_is_columnar(((const TableReceiver *) receiver)->relid);
	if (receiver->mydest != DestIntoRel)
		return false;

	const char *method = ((const TableReceiver *) receiver)->into->accessMethod;

	return strcmp(method != NULL ? method : default_table_access_method, AM_NAME) == 0;
}

void
modify_plan_insert_node(QueryDesc *query)
{
	ModifyTableState *table =
		IsA(query->planstate, ModifyTableState) ? (ModifyTableState *) query->planstate : NULL;
	PlanState **child = table != NULL ? &outerPlanState(table) : &query->planstate;

	if (!plan_enable_custom_scan ||
	    (table == NULL && !(plan_enable_insert && fills_columnar_table(query->dest))))
		return;

	MemoryContext caller = MemoryContextSwitchTo(query->estate->es_query_cxt);

	if (feeds_batches(query, *child) && (table == NULL || may_use_batches(table)))
		*child = modify_create(*child, table, query->dest);
	MemoryContextSwitchTo(caller);
}
