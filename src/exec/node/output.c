/*
 * Decides, batch by batch, whether a node's quals and targets run on vectors or row by row.
 *
 * What cannot throw always runs on vectors. What can does so only if the consumer reads every row;
 * otherwise it runs as each row is asked for, like everything volatile, so that errors and side
 * effects are those of a row-by-row plan.
 */
#include "exec/node/output.h"

#include "exec/expr/effects.h"

#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/tlist.h"
#include "utils/lsyscache.h"

static void
batch_slot_clear(TupleTableSlot *slot)
{
}

const TupleTableSlotOps output_batch_slot_ops = {.clear = batch_slot_clear};

/* What is evaluated for each row when the node does not run all on vectors. */
static List *
row_exprs(const NodeOutput *output, bool lasting)
{
	return list_concat(quals_row_exprs(&output->quals, lasting),
	                   get_tlist_exprs(output->state->plan->targetlist, true));
}

/*
 * Finds a subplan that cannot run both on batches and by row. That of SET (a, b) = (SELECT ...)
 * sets other targets, and of two hash tables only one would learn that a parameter has changed.
 */
static bool
has_stateful_subplan(Node *node, void *subplans)
{
	if (node == NULL)
		return false;

	const SubPlan *sub = (SubPlan *) node;

	if (IsA(node, SubPlan) &&
	    (sub->subLinkType == MULTIEXPR_SUBLINK ||
	     (sub->useHashTable &&
	      !bms_is_empty(((Plan *) list_nth(subplans, sub->plan_id - 1))->extParam))))
		return true;
	return expression_tree_walker(node, has_stateful_subplan, subplans);
}

NodeOutput *
output_create(PlanState *state, TupleTableSlot *scan_slot, Batch *(*next)(void *producer),
              void *producer)
{
	NodeOutput *output = palloc0(sizeof(NodeOutput));
	TupleTableSlot batch_slot = {.type = T_TupleTableSlot, .tts_ops = &output_batch_slot_ops};

	memcpy(&output->batch_slot, &batch_slot, sizeof(batch_slot));
	output->state = state;
	output->scope = expr_scope_create(state);
	output->rows.scan_slot = scan_slot;
	output->next = next;
	output->producer = producer;
	quals_init(&output->quals, state, output->scope);

	output->always_by_row =
		has_stateful_subplan((Node *) state->plan->targetlist, effects_subplans(state)) ||
		effects_expr_is_volatile((Node *) row_exprs(output, false), effects_subplans(state));
	if (!output->always_by_row)
		targets_init(&output->targets, state, output->scope);
	return output;
}

void
output_rescan(NodeOutput *output)
{
	output->rows.current = NULL;
	output->quals.reached = 0;
	targets_reset(&output->targets);
	expr_scope_rescan(output->scope);
}

List *
output_row_exprs(const NodeOutput *output)
{
	List *exprs = NIL;
	ListCell *cell;

	if (output->always_by_row || output->rows.of_scan != NULL)
		foreach(cell, row_exprs(output, true))
			if (!IsA(lfirst(cell), Var) && !IsA(lfirst(cell), Const))
				exprs = lappend(exprs, lfirst(cell));
	return exprs;
}

int
output_source_column(const NodeOutput *output, int target)
{
	int column = output->always_by_row ? -1 : output->targets.columns[target];

	if (column < 0)
		return -1;

	TargetEntry *entry = list_nth(output->state->plan->targetlist, target);
	Oid seen = exprType((Node *) entry->expr);
	Oid stored = TupleDescAttr(output->rows.scan_slot->tts_tupleDescriptor, column)->atttypid;

	if (seen != stored)
	{
		seen = getBaseType(seen);
		stored = getBaseType(stored);
	}
	return seen == stored || (seen == TEXTOID && stored == VARCHAROID) ? column : -1;
}

/*
 * The producer's next batch that has a row left after the filters, or NULL. Sets *by_row if its
 * remaining quals and its targets must run as each row is asked for.
 */
static Batch *
next_source(NodeOutput *output, bool *by_row)
{
	for (Batch *source; (source = output->next(output->producer)) != NULL;)
	{
		CHECK_FOR_INTERRUPTS();
		expr_scope_next_batch(output->scope);

		bool quals_left = quals_apply_first(&output->quals, source);

		*by_row = output->always_by_row || output->quals.stay_by_row ||
		          ((quals_left || targets_can_throw(&output->targets)) &&
		           !demand_reads_all(&output->demand));
		if (quals_left && !*by_row)
			quals_apply_rest(&output->quals, source);
		if (source->selection.count > 0)
			return source;
	}
	return NULL;
}

static RowFormer *
create_former(const NodeOutput *output, bool by_row)
{
	MemoryContext caller = MemoryContextSwitchTo(output->state->state->es_query_cxt);
	List *columns = NIL;
	ListCell *cell;

	if (by_row)
		foreach(cell, pull_var_clause((Node *) row_exprs(output, false), 0))
			columns = list_append_unique_int(columns, lfirst_node(Var, cell)->varattno - 1);
	else
		for (int i = 0; i < output->targets.batch.ncolumns; i++)
			columns = lappend_int(columns, i);

	RowFormer *former = row_former_create(
		by_row ? output->rows.scan_slot : output->state->ps_ResultTupleSlot, columns);

	MemoryContextSwitchTo(caller);
	return former;
}

static void
start_rows(NodeOutput *output, Batch *batch, bool by_row)
{
	RowFormer **former = by_row ? &output->rows.of_scan : &output->rows.of_targets;

	if (*former == NULL)
		*former = create_former(output, by_row);
	output->rows.current = *former;
	row_former_start(*former, batch);
}

/* Runs the remaining quals and the target list on the scan tuple. NULL if it does not pass. */
static TupleTableSlot *
evaluate_row(NodeOutput *output)
{
	PlanState *state = output->state;
	ExprContext *econtext = state->ps_ExprContext;

	ResetExprContext(econtext);
	econtext->ecxt_scantuple = econtext->ecxt_outertuple = output->rows.scan_slot;
	if (!quals_test_row(&output->quals))
		return NULL;
	return state->ps_ProjInfo != NULL ? ExecProject(state->ps_ProjInfo) : output->rows.scan_slot;
}

/* The next row of the batch at hand, or NULL. */
static inline TupleTableSlot *
next_row(NodeOutput *output)
{
	RowFormer *rows = output->rows.current;

	while (rows != NULL && row_former_next(rows))
	{
		if (!output->demand.reads_all && output->stop_at != NULL)
			output->stop_at(output->producer, row_former_current(rows));

		TupleTableSlot *slot = rows == output->rows.of_targets ? rows->slot : evaluate_row(output);

		if (slot != NULL)
			return slot;
	}
	output->rows.current = NULL;
	return NULL;
}

TupleTableSlot *
output_next(NodeOutput *output)
{
	TupleTableSlot *slot;

	while ((slot = next_row(output)) == NULL)
	{
		Batch *batch = &output->targets.batch;
		bool by_row = false;

		if (!targets_resume(&output->targets))
		{
			Batch *source = next_source(output, &by_row);

			if (source == NULL)
				return NULL;
			if (by_row)
				batch = source;
			else
				targets_project(&output->targets, source);
		}
		if (!by_row && output->wants_batches)
		{
			/* The batch slot itself counts as one. */
			if (output->quals.counted->instrument != NULL)
				output->quals.counted->instrument->tuplecount += batch->selection.count - 1;
			return &output->batch_slot;
		}
		start_rows(output, batch, by_row);
	}
	return slot;
}
