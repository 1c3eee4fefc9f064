/*
 * The modifying nodes as plan nodes, and how they divide rows between themselves and core.
 */
#include "exec/modify/state.h"

#include "exec/modify/versions.h"
#include "maintain/upkeep.h"
#include "maintain/worker.h"

#include "commands/explain.h"
#include "executor/executor.h"
#include "executor/nodeModifyTable.h"
#include "nodes/makefuncs.h"
#include "pgstat.h"
#include "storage/predicate.h"

bool
modify_read(ModifyNode *node)
{
	if (node->source == NULL || node->taken == node->source->selection.count)
	{
		node->source = NULL;
		node->taken = 0;
		node->source = input_next(node->input);
	}
	return node->source != NULL;
}

void
modify_view_source(const ModifyNode *node, Batch *batch, int count)
{
	Assert(count > 0 && node->taken + count <= node->source->selection.count);
	batch_restart(batch, node->source->size);
	batch->selection.count = count;
	memcpy(batch->selection.rows, node->source->selection.rows + node->taken,
	       count * sizeof(uint16));
}

/* The source's selection stays whole, since its other rows are still to come. */
static const Vector *
load_rest(Batch *batch, int column)
{
	return batch_column_stored(((ModifyNode *) batch->owner)->source, column);
}

Batch *
modify_hand_over(ModifyNode *node, int count)
{
	modify_view_source(node, &node->rest, count);
	node->taken += count;
	return &node->rest;
}

int
modify_back_off(ModifyNode *node, uint32 available)
{
	node->backoff =
		node->streak >= MODIFY_MIN_ROWS ? 1 : Min(Max(2 * node->backoff, 1), VECTOR_SIZE);
	node->streak = 0;
	return (int) Min(available, (uint32) node->backoff);
}

Target *
modify_target(ModifyNode *node, Oid relid, ResultRelInfo *info)
{
	bool known;

	if (node->target != NULL && node->target->relid == relid)
		return node->target;
	node->target = hash_search(node->targets, &relid, HASH_ENTER, &known);
	if (known)
		return node->target;

	PlanState *state = &node->node.css.ss.ps;
	MemoryContext caller = MemoryContextSwitchTo(state->state->es_query_cxt);

	if (info == NULL && node->table != NULL)
		info = ExecLookupResultRelByOid(node->table, relid, false, false);
	*node->target =
		(Target){.relid = relid,
	             .rel = info != NULL ? info->ri_RelationDesc : node->receiver->rel,
	             .info = info,
	             .command = node->command,
	             .frozen = info == NULL && node->receiver->base.mydest == DestTransientRel};
	target_init(node->target, state, node->table);
	MemoryContextSwitchTo(caller);
	return node->target;
}

/* Core counts one updated or deleted row at a time. The first call sets the counters up. */
static void
count_for_statistics(const Target *target, uint32 rows)
{
	Relation rel = target->rel;
	CmdType command = target->command;

	if (command == CMD_INSERT)
		pgstat_count_heap_insert(rel, rows);
	else if (command == CMD_DELETE && pgstat_should_count_relation(rel))
	{
		pgstat_count_heap_delete(rel);
		rel->pgstat_info->trans->tuples_deleted += rows - 1;
	}
	else if (pgstat_should_count_relation(rel))
	{
		compat_count_update(rel, false);
		rel->pgstat_info->trans->tuples_updated += rows - 1;
	}
}

void
modify_count(ModifyNode *node, const Target *target, uint32 rows, RowNumber last)
{
	if (rows == 0)
		return;
	node->rows += rows;
	node->streak += rows;
	if (node->table == NULL || node->table->canSetTag)
		target->estate->es_processed += rows;
	count_for_statistics(target, rows);
	worker_note_writes(target->rel, last, rows);

	/* A reader locks the table and then reads, so looking for readers afterwards misses none. */
	if (node->command == CMD_INSERT)
		CheckForSerializableConflictIn(target->rel, NULL, InvalidBlockNumber);
	else
		upkeep_note_ended(target->rel, rows);
}

/* The rest of the set-up needs the child, and is in modify_create(). */
static void
modify_begin(CustomScanState *state, EState *estate, int eflags)
{
}

static void
modify_end(CustomScanState *state)
{
	ModifyNode *node = (ModifyNode *) state;

	if (node->versions != NULL)
		versions_end(node->versions);
	input_end(node->input);
}

static void
modify_rescan(CustomScanState *state)
{
	elog(ERROR, "%s cannot be rescanned", state->methods->CustomName);
}

static void
modify_explain(CustomScanState *state, List *ancestors, ExplainState *es)
{
	const ModifyNode *node = (ModifyNode *) state;

	if (!es->analyze)
		return;
	ExplainPropertyUInteger("Rows Changed in Batches", NULL, node->rows, es);
	if (node->whole_rows > 0 || es->format != EXPLAIN_FORMAT_TEXT)
		ExplainPropertyUInteger("Rows Not Decoded", NULL, node->whole_rows, es);
}

static Node *
modify_create_state(CustomScan *plan)
{
	ModifyNode *node = (ModifyNode *) newNode(sizeof(ModifyNode), T_CustomScanState);
	CustomExecMethods *methods = palloc(sizeof(CustomExecMethods));

	*methods = (CustomExecMethods){.CustomName = plan->methods->CustomName,
	                               .BeginCustomScan = modify_begin,
	                               .ExecCustomScan = node_exec,
	                               .EndCustomScan = modify_end,
	                               .ReScanCustomScan = modify_rescan,
	                               .ExplainCustomScan = modify_explain};
	node->node.css.methods = methods;
	return (Node *) node;
}

typedef struct ModifyKind
{
	CustomScanMethods plan_methods;
	BatchNodeMethods batch_methods;
	void (*begin)(ModifyNode *node);
} ModifyKind;

static const ModifyKind kinds[] = {
	[CMD_INSERT] = {{"ColumnarInsert", modify_create_state}, {.next = insert_next}, insert_begin},
	[CMD_UPDATE] = {{"ColumnarUpdate", modify_create_state}, {.next = update_next}, update_begin},
	[CMD_DELETE] = {{"ColumnarDelete", modify_create_state}, {.next = delete_next}, delete_begin},
};

static List *
repeat_columns(const Plan *child, int varno)
{
	List *tlist = NIL;
	ListCell *cell;

	foreach(cell, child->targetlist)
	{
		TargetEntry *entry = flatCopyTargetEntry(lfirst(cell));

		entry->expr = (Expr *) makeVarFromTargetEntry(varno, entry);
		tlist = lappend(tlist, entry);
	}
	return tlist;
}

static Plan *
create_plan_node(const ModifyKind *kind, Plan *child)
{
	CustomScan *plan = makeNode(CustomScan);

	plan->methods = &kind->plan_methods;
	plan->custom_scan_tlist = repeat_columns(child, OUTER_VAR);
	plan->scan.plan.targetlist = repeat_columns(child, INDEX_VAR);
	plan->scan.plan.lefttree = child;
	plan->scan.plan.startup_cost = child->startup_cost;
	plan->scan.plan.total_cost = child->total_cost;
	plan->scan.plan.plan_rows = child->plan_rows;
	plan->scan.plan.plan_width = child->plan_width;
	return &plan->scan.plan;
}

PlanState *
modify_create(PlanState *child, ModifyTableState *table, DestReceiver *receiver)
{
	EState *estate = child->state;
	CmdType command = table != NULL ? table->operation : CMD_INSERT;
	const ModifyKind *kind = &kinds[command];
	PlanState *state = ExecInitNode(create_plan_node(kind, child->plan), estate, 0);
	ModifyNode *node = (ModifyNode *) state;
	HASHCTL control = {
		.keysize = sizeof(Oid), .entrysize = sizeof(Target), .hcxt = CurrentMemoryContext};

	/* A recheck runs the child's plan alone, and core projects from that plan's slot too. */
	state->resultopsfixed = false;
	node->command = command;
	node->table = table;
	node->receiver = table == NULL ? (const TableReceiver *) receiver : NULL;
	node->targets =
		hash_create("columnar targets", 1, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	node_begin(&node->node, &kind->batch_methods);
	node->input = input_adopt(&node->node, child);
	batch_init(&node->rest, list_length(child->plan->targetlist), load_rest, node);
	kind->begin(node);
	return state;
}
