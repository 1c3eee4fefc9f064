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
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"

/* Each filter learns its own order and keeps its own buffers, so there are not many. */
#define MAX_FILTERS 8

typedef struct ProvenFilter
{
	uint64 proven;
	VectorFilter *filter; /* NULL if no qual is left */
} ProvenFilter;

typedef struct RiskyQual
{
	int index;
	VectorFilter *filter;
	ExprState *by_row; /* made at first use */
} RiskyQual;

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

int
output_movable_quals(List *quals)
{
	int count = 0;

	while (count < list_length(quals) && !contain_volatile_functions(list_nth(quals, count)))
		count++;
	return count;
}

static bool
is_proven(uint64 proven, int qual)
{
	return qual < OUTPUT_MAX_PROVEN && (proven >> qual & 1);
}

static ProvenFilter *
add_filter(NodeOutput *output, uint64 proven)
{
	MemoryContext caller = MemoryContextSwitchTo(output->state->state->es_query_cxt);
	ProvenFilter *entry = palloc(sizeof(ProvenFilter));
	List *quals = NIL;
	ListCell *cell;

	foreach(cell, output->state->plan->qual)
		if (!is_proven(proven, foreach_current_index(cell)) &&
		    list_member_ptr(output->harmless_quals, lfirst(cell)))
			quals = lappend(quals, lfirst(cell));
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

	selection_follow(selection, &batch->selection);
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

static void
compile_quals(NodeOutput *output, List *quals)
{
	int movable = output_movable_quals(quals);
	ListCell *cell;

	foreach(cell, quals)
	{
		if (foreach_current_index(cell) < movable && expr_is_harmless(lfirst(cell)))
		{
			output->harmless_quals = lappend(output->harmless_quals, lfirst(cell));
			continue;
		}

		RiskyQual *qual = palloc0(sizeof(RiskyQual));

		qual->index = foreach_current_index(cell);
		qual->filter = filter_compile(output->scope, list_make1(lfirst(cell)));
		output->risky_quals = lappend(output->risky_quals, qual);
	}
	add_filter(output, 0);
}

/* What is evaluated for each row when the node does not run all in vectors. */
static List *
row_exprs(const NodeOutput *output)
{
	Plan *plan = output->state->plan;
	List *exprs = list_difference_ptr(plan->qual, output->harmless_quals);
	ListCell *cell;

	foreach(cell, plan->targetlist)
		exprs = lappend(exprs, lfirst_node(TargetEntry, cell)->expr);
	return exprs;
}

static bool
is_risky(const NodeOutput *output)
{
	return output->risky_quals != NIL || output->risky_targets != NIL;
}

NodeOutput *
output_create(PlanState *state, TupleTableSlot *scan_slot, Batch *(*next)(void *producer),
              void *producer)
{
	NodeOutput *output = palloc0(sizeof(NodeOutput));
	TupleTableSlot carrier = {.type = T_TupleTableSlot, .tts_ops = &output_carrier_ops};
	Plan *plan = state->plan;

	memcpy(&output->carrier, &carrier, sizeof(carrier));
	output->state = state;
	output->scope = expr_scope_create(state);
	output->scan_slot = scan_slot;
	output->next = next;
	output->producer = producer;

	compile_quals(output, plan->qual);

	/* A subquery may be volatile within, and that of SET (a, b) = ... sets other targets. */
	output->always_by_row = contain_subplans((Node *) plan->targetlist) ||
	                        contain_volatile_functions((Node *) row_exprs(output));
	if (!output->always_by_row)
		compile_targets(output, plan->targetlist);
	return output;
}

void
output_rescan(NodeOutput *output)
{
	output->rows = NULL;
	output->quals_reached = 0;
	expr_scope_rescan(output->scope);
}

List *
output_row_exprs(const NodeOutput *output)
{
	List *exprs = NIL;
	ListCell *cell;

	if (output->always_by_row || output->scan_rows != NULL)
		foreach(cell, row_exprs(output))
			if (!IsA(lfirst(cell), Var) && !IsA(lfirst(cell), Const))
				exprs = lappend(exprs, lfirst(cell));
	return exprs;
}

int
output_source_column(const NodeOutput *output, int target)
{
	int column = output->always_by_row ? -1 : output->target_columns[target];

	if (column < 0)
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

static void
apply_filter(NodeOutput *output, VectorFilter *filter)
{
	Selection *selection = &output->source->selection;
	int offered = selection->count;

	if (filter != NULL)
		filter_apply(filter, output->source);
	InstrCountFiltered1(output->state, offered - selection->count);
}

/* Makes `source` the producer's next batch that has a row left after the filters. */
static bool
next_source(NodeOutput *output, bool by_row)
{
	while ((output->source = output->next(output->producer)) != NULL)
	{
		Selection *selection = &output->source->selection;
		ListCell *cell;

		CHECK_FOR_INTERRUPTS();
		expr_scope_next_batch(output->scope);
		apply_filter(output, harmless_filter(output));
		if (output->narrow != NULL)
			output->narrow(output->producer, output->source);
		foreach(cell, by_row ? NIL : output->risky_quals)
		{
			RiskyQual *qual = lfirst(cell);

			if (selection->count == 0 || is_proven(output->proven, qual->index))
				continue;
			output->quals_reached = Max(output->quals_reached, qual->index + 1);
			apply_filter(output, qual->filter);
		}
		if (selection->count > 0)
			return true;
	}
	return false;
}

static void
project_source(NodeOutput *output)
{
	Batch *batch = &output->batch;
	ListCell *cell;

	batch_mirror(batch, output->source);

	/* These raise their errors whether or not the consumer looks at them. */
	foreach(cell, output->risky_targets)
		batch_column(batch, lfirst_int(cell));
}

static RowFormer *
create_former(NodeOutput *output, bool by_row)
{
	MemoryContext caller = MemoryContextSwitchTo(output->state->state->es_query_cxt);
	List *columns = NIL;
	ListCell *cell;

	if (by_row)
		foreach(cell, pull_var_clause((Node *) row_exprs(output), 0))
			columns = list_append_unique_int(columns, lfirst_node(Var, cell)->varattno - 1);
	else
		for (int i = 0; i < output->batch.ncolumns; i++)
			columns = lappend_int(columns, i);

	foreach(cell, by_row ? output->risky_quals : NIL)
	{
		RiskyQual *qual = lfirst(cell);
		Expr *expr = list_nth(output->state->plan->qual, qual->index);

		qual->by_row = ExecInitQual(list_make1(expr), output->state);
	}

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
	ListCell *cell;

	ResetExprContext(econtext);
	econtext->ecxt_scantuple = econtext->ecxt_outertuple = output->scan_slot;
	foreach(cell, output->risky_quals)
	{
		RiskyQual *qual = lfirst(cell);

		output->quals_reached = Max(output->quals_reached, qual->index + 1);
		if (!ExecQual(qual->by_row, econtext))
		{
			InstrCountFiltered1(state, 1);
			return NULL;
		}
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

		bool by_row = output->always_by_row || (is_risky(output) && !output->drained);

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
