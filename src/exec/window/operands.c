/*
 * Evaluates an aggregate's FILTER and arguments over a cursor's batches.
 */
#include "exec/window/operands.h"

#include "vector/select.h"

Operands *
operands_create(WindowFunction *function, const Accumulator *accumulator)
{
	Operands *operands = palloc0(sizeof(Operands));
	const WindowFunc *call = function->call;

	operands->accumulator = accumulator;
	operands->cursor = sort_cursor_create(function->sorter);
	operands->scope = expr_scope_create(function->parent);
	operands->nargs = list_length(call->args);
	operands->exprs = palloc(operands->nargs * sizeof(VectorExpr *));
	operands->args = palloc(operands->nargs * sizeof(Vector *));
	operands->buffers = palloc(operands->nargs * sizeof(LaneBuffer));
	if (call->aggfilter != NULL)
		operands->filter = expr_compile(operands->scope, call->aggfilter);
	for (int a = 0; a < operands->nargs; a++)
		operands->exprs[a] = expr_compile(operands->scope, list_nth(call->args, a));
	function->scopes = lappend(function->scopes, operands->scope);
	return operands;
}

static void
evaluate_arguments(Operands *operands, Batch *batch)
{
	const AggKernel *kernel = operands->accumulator->kernel;
	Selection *taken = &operands->taken;

	if (operands->filter != NULL)
		expr_filter(operands->filter, batch, taken, taken);
	for (int a = 0; a < operands->nargs && taken->count > 0; a++)
		operands->args[a] = expr_eval(operands->exprs[a], batch, taken);
	for (int a = 0; a < operands->nargs && taken->count > 0 && !kernel->takes_nulls; a++)
		selection_assign(taken, select_not_null(operands->args[a], taken, taken));
	for (int a = 0; a < operands->nargs && taken->count > 0 && kernel->wants_flat; a++)
		operands->args[a] = lanes_flatten(operands->args[a], taken, &operands->buffers[a]);
}

void
operands_evaluate(Operands *operands, Span rows)
{
	SortCursor *cursor = operands->cursor;
	int first = sort_cursor_seek(cursor, rows.start);
	Selection *taken = &operands->taken;

	if (operands->ahead)
	{
		rows = (Span){cursor->start, cursor->end};
		first = 0;
	}
	operands->ready = (Span){rows.start, Min(rows.end, cursor->end)};

	int end = (int) (operands->ready.end - cursor->start);

	taken->count = end - first;
	for (int i = 0; i < taken->count; i++)
		taken->rows[i] = first + i;
	expr_scope_next_batch(operands->scope);
	evaluate_arguments(operands, &cursor->batch);
	for (int row = first, before = 0; row <= end; row++)
	{
		operands->taken_before[row] = before;
		before += before < taken->count && taken->rows[before] == row;
	}
}
