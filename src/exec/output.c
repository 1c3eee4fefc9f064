/*
 * Applies a plan node's qual and target list to batches.
 *
 * What is harmless always runs in vectors. What can throw does so only if the consumer reads every
 * row; otherwise it runs as each row is asked for, like everything volatile, so that errors and
 * side effects are those of a row-by-row plan.
 */
#include "exec/output.h"

#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"

/* Each filter learns its own order and keeps its own buffers, so there are not many. */
#define MAX_FILTERS 8

typedef struct ProvenFilter
{
	uint64 proven;
	VectorFilter *filter; /* NULL if no qual is left */
} ProvenFilter;

static void
carrier_clear(TupleTableSlot *slot)
{
}

const TupleTableSlotOps output_carrier_ops = {.clear = carrier_clear};

bool
output_all_harmless(List *exprs)
{
	ListCell *cell;

	foreach(cell, exprs)
	{
		Expr *expr = lfirst(cell);

		if (!expr_is_harmless(IsA(expr, TargetEntry) ? ((TargetEntry *) expr)->expr : expr))
			return false;
	}
	return true;
}

static ProvenFilter *
add_filter(NodeOutput *output, uint64 proven)
{
	MemoryContext caller = MemoryContextSwitchTo(output->state->state->es_query_cxt);
	ProvenFilter *entry = palloc(sizeof(ProvenFilter));
	List *quals = NIL;
	ListCell *cell;

	foreach(cell, output->state->plan->qual)
	{
		int index = foreach_current_index(cell);

		if ((index >= OUTPUT_MAX_PROVEN || !(proven >> index & 1)) &&
		    expr_is_harmless(lfirst(cell)))
			quals = lappend(quals, lfirst(cell));
	}
	entry->proven = proven;
	entry->filter = quals != NIL ? filter_compile(output->scope, quals) : NULL;
	output->filters = lappend(output->filters, entry);
	MemoryContextSwitchTo(caller);
	return entry;
}

static VectorFilter *
harmless_filter(NodeOutput *output)
{
	ListCell *cell;

	foreach(cell, output->filters)
		if (((ProvenFilter *) lfirst(cell))->proven == output->proven)
			return ((ProvenFilter *) lfirst(cell))->filter;
	if (list_length(output->filters) < MAX_FILTERS)
		return add_filter(output, output->proven)->filter;
	return ((ProvenFilter *) linitial(output->filters))->filter;
}

static const Vector *
load_target(Batch *batch, int target)
{
	NodeOutput *output = batch->owner;
	Selection *selection = &output->source->selection;

	/* Selections only narrow, so equal counts mean equal rows. */
	if (selection->count != batch->selection.count)
		selection_copy(selection, &batch->selection);
	if (output->targets[target] == NULL)
		return batch_column(output->source, output->target_columns[target]);
	return expr_eval(output->targets[target], output->source, selection);
}

static void
compile_targets(NodeOutput *output, List *tlist)
{
	int count = list_length(tlist);

	output->targets = palloc0(count * sizeof(VectorExpr *));
	output->target_columns = palloc(count * sizeof(int));
	for (int i = 0; i < count; i++)
	{
		Expr *expr = list_nth_node(TargetEntry, tlist, i)->expr;

		while (IsA(expr, RelabelType))
			expr = ((RelabelType *) expr)->arg;
		output->target_columns[i] = IsA(expr, Var) ? ((Var *) expr)->varattno - 1 : -1;
		if (IsA(expr, Var))
			continue;
		output->targets[i] = expr_compile(output->scope, expr);
		if (!expr_is_harmless(expr))
			output->risky_targets = lappend_int(output->risky_targets, i);
	}
	output->batch.ncolumns = count;
	output->batch.columns = palloc(count * sizeof(Vector *));
	output->batch.load = load_target;
	output->batch.owner = output;
}

static List *
risky_quals(const Plan *plan)
{
	List *quals = NIL;
	ListCell *cell;

	foreach(cell, plan->qual)
		if (!expr_is_harmless(lfirst(cell)))
			quals = lappend(quals, lfirst(cell));
	return quals;
}

NodeOutput *
output_create(PlanState *state, TupleTableSlot *scan_slot, Batch *(*next)(void *producer),
              void *producer)
{
	NodeOutput *output = palloc0(sizeof(NodeOutput));
	TupleTableSlot carrier = {.type = T_TupleTableSlot, .tts_ops = &output_carrier_ops};
	Plan *plan = state->plan;
	List *risky = risky_quals(plan);

	memcpy(&output->carrier, &carrier, sizeof(carrier));
	output->state = state;
	output->scope = expr_scope_create(state);
	output->scan_slot = scan_slot;
	output->next = next;
	output->producer = producer;

	add_filter(output, 0);
	if (risky != NIL)
	{
		output->risky_filter = filter_compile(output->scope, risky);
		output->risky_qual = ExecInitQual(risky, state);
	}
	compile_targets(output, plan->targetlist);
	output->is_volatile = (risky != NIL || output->risky_targets != NIL) &&
	                      contain_volatile_functions((Node *) list_make2(risky, plan->targetlist));
	return output;
}

void
output_rescan(NodeOutput *output)
{
	output->rows = NULL;
	expr_scope_rescan(output->scope);
}

int
output_source_column(const NodeOutput *output, int target)
{
	int column = output->target_columns[target];

	if (column < 0 || output->is_volatile)
		return -1;

	TargetEntry *entry = list_nth(output->state->plan->targetlist, target);
	Oid seen = exprType((Node *) entry->expr);
	Oid stored = TupleDescAttr(output->scan_slot->tts_tupleDescriptor, column)->atttypid;

	if (seen != stored)
	{
		seen = getBaseType(seen);
		stored = getBaseType(stored);
	}
	return seen == stored || (seen == TEXTOID && stored == VARCHAROID) ? column : -1;
}

/* Makes `source` the producer's next batch that has a row left after the filters. */
static bool
next_source(NodeOutput *output, bool by_row)
{
	while ((output->source = output->next(output->producer)) != NULL)
	{
		Batch *source = output->source;
		int offered = source->selection.count;
		VectorFilter *filter = harmless_filter(output);

		CHECK_FOR_INTERRUPTS();
		expr_scope_next_batch(output->scope);
		if (filter != NULL)
			filter_apply(filter, source);
		if (!by_row && output->risky_filter != NULL && source->selection.count > 0)
			filter_apply(output->risky_filter, source);
		InstrCountFiltered1(output->state, offered - source->selection.count);
		if (source->selection.count > 0)
			return true;
	}
	return false;
}

static void
project_source(NodeOutput *output)
{
	Batch *batch = &output->batch;
	ListCell *cell;

	batch->size = output->source->size;
	selection_copy(&batch->selection, &output->source->selection);
	memset(batch->columns, 0, batch->ncolumns * sizeof(Vector *));

	/* These raise their errors whether or not the consumer looks at them. */
	foreach(cell, output->risky_targets)
		batch_column(batch, lfirst_int(cell));
}

static RowFormer *
create_former(NodeOutput *output, bool by_row)
{
	MemoryContext caller = MemoryContextSwitchTo(output->state->state->es_query_cxt);
	Plan *plan = output->state->plan;
	List *columns = NIL;
	ListCell *cell;

	if (by_row)
		foreach(cell, pull_var_clause((Node *) list_make2(risky_quals(plan), plan->targetlist), 0))
			columns = list_append_unique_int(columns, lfirst_node(Var, cell)->varattno - 1);
	else
		for (int i = 0; i < output->batch.ncolumns; i++)
			columns = lappend_int(columns, i);

	RowFormer *former =
		row_former_create(by_row ? output->scan_slot : output->state->ps_ResultTupleSlot, columns);

	MemoryContextSwitchTo(caller);
	return former;
}

static void
start_rows(NodeOutput *output, bool by_row)
{
	RowFormer **former = by_row ? &output->scan_rows : &output->result_rows;

	if (*former == NULL)
		*former = create_former(output, by_row);
	output->rows = *former;
	row_former_start(output->rows, by_row ? output->source : &output->batch);
}

/* Runs the risky quals and the target list on the scan tuple. NULL if it does not pass. */
static TupleTableSlot *
evaluate_row(NodeOutput *output)
{
	PlanState *state = output->state;
	ExprContext *econtext = state->ps_ExprContext;

	ResetExprContext(econtext);
	econtext->ecxt_scantuple = econtext->ecxt_outertuple = output->scan_slot;
	if (!ExecQual(output->risky_qual, econtext))
	{
		InstrCountFiltered1(state, 1);
		return NULL;
	}
	return state->ps_ProjInfo != NULL ? ExecProject(state->ps_ProjInfo) : output->scan_slot;
}

TupleTableSlot *
output_next(NodeOutput *output)
{
	for (;;)
	{
		RowFormer *rows = output->rows;

		while (rows != NULL && row_former_next(rows))
		{
			if (!output->drained && output->stop_at != NULL)
				output->stop_at(output->producer, row_former_current(rows));

			TupleTableSlot *slot = rows == output->result_rows ? rows->slot : evaluate_row(output);

			if (slot != NULL)
				return slot;
		}
		output->rows = NULL;

		bool risky = output->risky_filter != NULL || output->risky_targets != NIL;
		bool by_row = output->is_volatile || (risky && !output->drained);

		if (!next_source(output, by_row))
			return NULL;
		if (!by_row)
			project_source(output);
		if (!by_row && output->wants_batches)
		{
			/* The carrier itself counts as one. */
			if (output->state->instrument != NULL)
				output->state->instrument->tuplecount += output->batch.selection.count - 1;
			return &output->carrier;
		}
		start_rows(output, by_row);
	}
}
