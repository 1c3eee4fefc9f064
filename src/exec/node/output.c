/*
 * Applies a plan node's qual and target list to batches.
 *
 * What is harmless always runs in vectors. What can throw does so only if the consumer reads every
 * row; otherwise it runs as each row is asked for, like everything volatile, so that errors and
 * side effects are those of a row-by-row plan.
 */
#include "exec/node/output.h"

#include "exec/expr/effects.h"

#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"

/* Each filter learns its own order and keeps its own buffers, so there are not many. */
#define MAX_FILTERS 8

typedef struct EarlyFilter
{
	uint64 proven;        /* harmless quals that it leaves out */
	uint64 promoted;      /* risky quals that it takes in */
	VectorFilter *filter; /* NULL if no qual is left */
} EarlyFilter;

/* When a qual that can throw no longer can, for the rest of a scan. */
typedef enum Promotion
{
	PROMOTE_NEVER,
	PROMOTE_WITH_PARAMS, /* once the InitPlans that it reads have run */
	PROMOTE_WHEN_REACHED /* once a row has got to it, and its operands were computed */
} Promotion;

typedef struct RiskyQual
{
	int index;
	Promotion promotion;
	Bitmapset *params;
	VectorFilter *filter;
	ExprState *by_row; /* made at first use */
} RiskyQual;

static void
carrier_clear(TupleTableSlot *slot)
{
}

const TupleTableSlotOps output_batch_slot_ops = {.clear = carrier_clear};

int
output_movable_quals(const PlanState *state)
{
	List *quals = state->plan->qual;
	int count = 0;

	while (count < list_length(quals) &&
	       !effects_expr_is_volatile(list_nth(quals, count), effects_subplans(state)))
		count++;
	return count;
}

static bool
has_qual(uint64 quals, int qual)
{
	return qual < OUTPUT_MAX_PROVEN && (quals >> qual & 1);
}

static EarlyFilter *
add_filter(NodeOutput *output, uint64 proven, uint64 promoted)
{
	MemoryContext caller = MemoryContextSwitchTo(output->state->state->es_query_cxt);
	EarlyFilter *entry = palloc(sizeof(EarlyFilter));
	List *quals = NIL;
	ListCell *cell;

	foreach(cell, output->state->plan->qual)
		if (!has_qual(proven, foreach_current_index(cell)) &&
		    (has_qual(promoted, foreach_current_index(cell)) ||
		     list_member_ptr(output->nothrow_quals, lfirst(cell))))
			quals = lappend(quals, lfirst(cell));
	*entry = (EarlyFilter){proven, promoted, quals ? filter_compile(output->scope, quals) : NULL};
	output->filters = lappend(output->filters, entry);
	MemoryContextSwitchTo(caller);
	return entry;
}

static uint64
promoted_quals(const NodeOutput *output)
{
	uint64 promoted = 0;
	ListCell *cell;

	foreach(cell, output->risky_quals)
	{
		const RiskyQual *qual = lfirst(cell);

		if (qual->promotion == PROMOTE_WITH_PARAMS
		        ? !effects_params_are_pending(qual->params, output->state->state)
		        : qual->promotion == PROMOTE_WHEN_REACHED && qual->index < output->quals_reached)
			promoted |= UINT64CONST(1) << qual->index;
	}
	return promoted;
}

/* The filter of the quals that cannot throw for the current batch. */
static const EarlyFilter *
early_filter(NodeOutput *output)
{
	uint64 promoted = promoted_quals(output);
	ListCell *cell;

	foreach(cell, output->filters)
	{
		const EarlyFilter *entry = lfirst(cell);

		if (entry->proven == output->proven && entry->promoted == promoted)
			return entry;
	}
	if (list_length(output->filters) < MAX_FILTERS)
		return add_filter(output, output->proven, promoted);
	return linitial(output->filters);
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
		if (!expr_is_nothrow(expr))
			output->risky_targets = lappend_int(output->risky_targets, i);
	}
	output->target_params = effects_expr_params((Node *) tlist, effects_subplans(output->state));
	output->batch.ncolumns = count;
	output->batch.columns = palloc(count * sizeof(Vector *));
	output->batch.load = load_target;
	output->batch.owner = output;
}

static void
compile_quals(NodeOutput *output, List *quals)
{
	int movable = output_movable_quals(output->state);
	ListCell *cell;

	foreach(cell, quals)
	{
		int index = foreach_current_index(cell);
		bool nothrow = index < movable && expr_is_nothrow(lfirst(cell));
		Bitmapset *params = effects_expr_params(lfirst(cell), effects_subplans(output->state));

		if (nothrow && params == NULL)
		{
			output->nothrow_quals = lappend(output->nothrow_quals, lfirst(cell));
			continue;
		}

		RiskyQual *qual = palloc(sizeof(RiskyQual));

		*qual = (RiskyQual){.index = index,
		                    .params = params,
		                    .filter = filter_compile(output->scope, list_make1(lfirst(cell)))};
		if (index < Min(movable, OUTPUT_MAX_PROVEN))
			qual->promotion = nothrow                             ? PROMOTE_WITH_PARAMS
			                  : expr_throws_at_once(lfirst(cell)) ? PROMOTE_WHEN_REACHED
			                                                      : PROMOTE_NEVER;
		output->risky_quals = lappend(output->risky_quals, qual);
	}
	add_filter(output, 0, 0);
}

/* What is evaluated for each row when the node does not run all in vectors. */
static List *
row_exprs(const NodeOutput *output)
{
	Plan *plan = output->state->plan;
	List *exprs = list_difference_ptr(plan->qual, output->nothrow_quals);
	ListCell *cell;

	foreach(cell, plan->targetlist)
		exprs = lappend(exprs, lfirst_node(TargetEntry, cell)->expr);
	return exprs;
}

NodeOutput *
output_create(PlanState *state, TupleTableSlot *scan_slot, Batch *(*next)(void *producer),
              void *producer)
{
	NodeOutput *output = palloc0(sizeof(NodeOutput));
	TupleTableSlot carrier = {.type = T_TupleTableSlot, .tts_ops = &output_batch_slot_ops};
	Plan *plan = state->plan;

	memcpy(&output->carrier, &carrier, sizeof(carrier));
	output->state = state;
	output->scope = expr_scope_create(state);
	output->scan_slot = scan_slot;
	output->next = next;
	output->producer = producer;

	compile_quals(output, plan->qual);

	/* A subquery may be volatile within, and that of SET (a, b) = ... sets other targets. */
	output->always_by_row =
		contain_subplans((Node *) plan->targetlist) ||
		effects_expr_is_volatile((Node *) row_exprs(output), effects_subplans(state));
	if (!output->always_by_row)
		compile_targets(output, plan->targetlist);
	return output;
}

void
output_rescan(NodeOutput *output)
{
	output->rows = NULL;
	output->quals_reached = 0;
	if (output->rest != NULL)
		output->rest->count = 0;
	expr_scope_rescan(output->scope);
}

List *
output_row_exprs(const NodeOutput *output)
{
	List *exprs = NIL;
	ListCell *cell;

	if (!output->always_by_row && output->scan_rows == NULL)
		return NIL;
	foreach(cell, row_exprs(output))
		if (!IsA(lfirst(cell), Var) && !IsA(lfirst(cell), Const))
			exprs = lappend(exprs, lfirst(cell));
	foreach(cell, output->always_by_row ? NIL : output->risky_quals)
	{
		const RiskyQual *qual = lfirst(cell);

		if (qual->promotion != PROMOTE_NEVER)
			exprs = list_delete_ptr(exprs, list_nth(output->state->plan->qual, qual->index));
	}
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

/* Whether something that can throw is left for the current batch. */
static bool
has_risk(const NodeOutput *output)
{
	ListCell *cell;

	foreach(cell, output->risky_quals)
		if (!has_qual(output->decided, ((RiskyQual *) lfirst(cell))->index))
			return true;
	return output->risky_targets != NIL ||
	       effects_params_are_pending(output->target_params, output->state->state);
}

static void
apply_risky_quals(NodeOutput *output)
{
	ListCell *cell;

	foreach(cell, output->risky_quals)
	{
		RiskyQual *qual = lfirst(cell);

		if (output->source->selection.count == 0 || has_qual(output->decided, qual->index))
			continue;
		output->quals_reached = Max(output->quals_reached, qual->index + 1);
		apply_filter(output, qual->filter);
	}
}

/*
 * Makes `source` the producer's next batch that has a row left after the filters. Sets *by_row if
 * its risky quals and its targets must run as each row is asked for.
 */
static bool
next_source(NodeOutput *output, bool *by_row)
{
	while ((output->source = output->next(output->producer)) != NULL)
	{
		const EarlyFilter *early = early_filter(output);

		CHECK_FOR_INTERRUPTS();
		expr_scope_next_batch(output->scope);
		apply_filter(output, early->filter);
		output->decided = output->proven | early->promoted;
		if (output->narrow != NULL)
			output->narrow(output->producer, output->source);
		*by_row = output->always_by_row || output->quals_by_row ||
		          (has_risk(output) && !demand_reads_all(&output->demand));
		if (!*by_row)
			apply_risky_quals(output);
		if (output->source->selection.count > 0)
			return true;
	}
	return false;
}

/* Keeps the source's rows from position `count` on for another batch. */
static void
postpone_rows(NodeOutput *output, int count)
{
	Selection *rows = &output->source->selection;
	ListCell *cell;

	/* A column serves only the rows that are selected when it is loaded. */
	foreach(cell, pull_var_clause((Node *) output->state->plan->targetlist, 0))
		batch_column(output->source, lfirst_node(Var, cell)->varattno - 1);
	if (output->rest == NULL)
		output->rest = MemoryContextAlloc(output->state->state->es_query_cxt, sizeof(Selection));
	selection_split(rows, count, output->rest);
	output->batch.selection.count = count;
}

/* Turns to the rows that postpone_rows() has kept, if any. */
static bool
resume_source(NodeOutput *output)
{
	if (output->rest == NULL || output->rest->count == 0)
		return false;
	selection_copy(&output->source->selection, output->rest);
	output->rest->count = 0;
	expr_scope_next_batch(output->scope);
	return true;
}

static void
project_source(NodeOutput *output)
{
	Batch *batch = &output->batch;
	ListCell *cell;

	batch_mirror(batch, output->source);
	if (output->risky_targets == NIL)
		return;

	/* These raise their errors whether or not the consumer looks at them. */
	expr_scope_limit_memory(output->scope);
	foreach(cell, output->risky_targets)
		batch_column(batch, lfirst_int(cell));

	int done = expr_scope_rows_done(output->scope, &batch->selection);

	if (done < batch->selection.count)
		postpone_rows(output, done);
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
		output->quals_by_row |= contain_subplans((Node *) expr);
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

		if (has_qual(output->decided, qual->index))
			continue;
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
			if (!output->demand.reads_all && output->stop_at != NULL)
				output->stop_at(output->producer, row_former_current(rows));

			TupleTableSlot *slot = rows == output->result_rows ? rows->slot : evaluate_row(output);

			if (slot != NULL)
				return slot;
		}
		output->rows = NULL;

		bool by_row = false;

		if (!resume_source(output) && !next_source(output, &by_row))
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
