/*
 * Evaluates a target list. A target that cannot throw is computed only when a consumer loads it.
 */
#include "exec/node/targets.h"

#include "exec/expr/effects.h"
#include "vector/json_field.h"

#include "optimizer/optimizer.h"

static const Vector *
load_target(Batch *batch, int target)
{
	NodeTargets *targets = batch->owner;
	Selection *selection = &targets->source->selection;

	selection_follow(selection, &batch->selection);
	if (targets->exprs[target] == NULL)
		return batch_column_stored(targets->source, targets->columns[target]);
	return expr_eval(targets->exprs[target], targets->source, selection);
}

static const Vector *
load_field(Batch *batch, int target, FieldRequest *request)
{
	const NodeTargets *targets = batch->owner;

	if (targets->exprs[target] != NULL)
		return NULL;
	return batch_field(targets->source, targets->columns[target], request);
}

void
targets_init(NodeTargets *targets, PlanState *state, ExprScope *scope)
{
	List *tlist = state->plan->targetlist;
	int count = list_length(tlist);

	targets->state = state;
	targets->scope = scope;
	targets->exprs = palloc0(count * sizeof(VectorExpr *));
	targets->columns = palloc(count * sizeof(int));
	for (int i = 0; i < count; i++)
	{
		Expr *expr = list_nth_node(TargetEntry, tlist, i)->expr;

		while (IsA(expr, RelabelType))
			expr = ((RelabelType *) expr)->arg;
		targets->columns[i] = IsA(expr, Var) ? ((Var *) expr)->varattno - 1 : -1;
		if (IsA(expr, Var))
			continue;
		targets->exprs[i] = expr_compile(scope, expr);
		if (!expr_is_nothrow(expr))
			targets->throwing = lappend_int(targets->throwing, i);
	}
	targets->params = effects_expr_params((Node *) tlist, effects_subplans(state));
	batch_init(&targets->batch, count, load_target, targets);
	targets->batch.load_field = load_field;
}

bool
targets_can_throw(const NodeTargets *targets)
{
	return targets->throwing != NIL ||
	       effects_params_are_pending(targets->params, targets->state->state);
}

/* Before the source's selection is narrowed to the first of several slices. */
static void
keep_all_rows(NodeTargets *targets)
{
	MemoryContext caller = MemoryContextSwitchTo(targets->state->state->es_query_cxt);
	List *vars = pull_var_clause((Node *) targets->state->plan->targetlist, 0);
	ListCell *cell;

	/* A column serves only the rows that are selected when it is loaded. */
	foreach(cell, vars)
		batch_column(targets->source, lfirst_node(Var, cell)->varattno - 1);
	list_free(vars);
	if (targets->all == NULL)
		targets->all = palloc(sizeof(Selection));
	selection_copy(targets->all, &targets->source->selection);
	targets->slices.all = targets->all;
	MemoryContextSwitchTo(caller);
}

/* The targets that can throw do so whether or not the consumer looks at them. */
static void
project_slice(NodeTargets *targets)
{
	Selection *selection = &targets->source->selection;
	ListCell *cell;

	if (targets->slices.rows != selection)
		selection_copy(selection, targets->slices.rows);
	batch_mirror(&targets->batch, targets->source);
	foreach(cell, targets->throwing)
		batch_column(&targets->batch, lfirst_int(cell));
	expr_slices_trim(&targets->slices);
	if (targets->slices.all == selection && targets->slices.done < selection->count)
		keep_all_rows(targets);
	targets->batch.selection.count = selection->count = targets->slices.rows->count;
}

void
targets_project(NodeTargets *targets, Batch *source)
{
	targets->source = source;
	if (targets->throwing == NIL)
	{
		batch_mirror(&targets->batch, source);
		return;
	}
	expr_slices_begin(&targets->slices, targets->scope, &source->selection);
	if (expr_slices_next(&targets->slices))
		project_slice(targets);
}

bool
targets_resume(NodeTargets *targets)
{
	if (targets->all == NULL || targets->slices.all != targets->all ||
	    !expr_slices_next(&targets->slices))
		return false;
	project_slice(targets);
	return true;
}

void
targets_reset(NodeTargets *targets)
{
	targets->slices.all = NULL;
}
