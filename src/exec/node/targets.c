/*
 * Evaluates a target list. A target that cannot throw is computed only when a consumer loads it.
 */
#include "exec/node/targets.h"

#include "exec/expr/effects.h"

#include "optimizer/optimizer.h"

static const Vector *
load_target(Batch *batch, int target)
{
	NodeTargets *targets = batch->owner;
	Selection *selection = &targets->source->selection;

	selection_follow(selection, &batch->selection);
	if (targets->exprs[target] == NULL)
		return batch_column(targets->source, targets->columns[target]);
	return expr_eval(targets->exprs[target], targets->source, selection);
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
}

bool
targets_can_throw(const NodeTargets *targets)
{
	return targets->throwing != NIL ||
	       effects_params_are_pending(targets->params, targets->state->state);
}

/* Keeps the source's rows from position `count` on for another batch. */
static void
postpone_rows(NodeTargets *targets, int count)
{
	MemoryContext caller = MemoryContextSwitchTo(targets->state->state->es_query_cxt);
	List *vars = pull_var_clause((Node *) targets->state->plan->targetlist, 0);
	ListCell *cell;

	/* A column serves only the rows that are selected when it is loaded. */
	foreach(cell, vars)
		batch_column(targets->source, lfirst_node(Var, cell)->varattno - 1);
	list_free(vars);
	if (targets->rest == NULL)
		targets->rest = palloc(sizeof(Selection));
	selection_split(&targets->source->selection, count, targets->rest);
	targets->batch.selection.count = count;
	MemoryContextSwitchTo(caller);
}

void
targets_project(NodeTargets *targets, Batch *source)
{
	Batch *batch = &targets->batch;
	ListCell *cell;

	targets->source = source;
	batch_mirror(batch, source);
	if (targets->throwing == NIL)
		return;

	/* These raise their errors whether or not the consumer looks at them. */
	expr_scope_limit_memory(targets->scope);
	foreach(cell, targets->throwing)
		batch_column(batch, lfirst_int(cell));

	int done = expr_scope_rows_done(targets->scope, &batch->selection);

	if (done < batch->selection.count)
		postpone_rows(targets, done);
}

bool
targets_resume(NodeTargets *targets)
{
	if (targets->rest == NULL || targets->rest->count == 0)
		return false;
	selection_copy(&targets->source->selection, targets->rest);
	targets_reset(targets);
	expr_scope_next_batch(targets->scope);
	targets_project(targets, targets->source);
	return true;
}

void
targets_reset(NodeTargets *targets)
{
	if (targets->rest != NULL)
		targets->rest->count = 0;
}
