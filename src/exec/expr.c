/*
 * Compiles expressions into trees of nodes that evaluate a batch at a time.
 */
#include "exec/expr_tree.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

struct VectorFilter
{
	List *quals;
};

ExprScope *
expr_scope_create(PlanState *parent)
{
	ExprScope *scope = palloc0(sizeof(ExprScope));

	scope->parent = parent;
	scope->memory = CurrentMemoryContext;
	scope->scan_memory =
		AllocSetContextCreate(scope->memory, "columnar scan values", ALLOCSET_SMALL_SIZES);
	scope->batch_memory =
		AllocSetContextCreate(scope->memory, "columnar batch values", ALLOCSET_DEFAULT_SIZES);
	scope->row_context = CreateExprContext(parent->state);
	scope->scan_number = 1;
	scope->batch_number = 1;
	return scope;
}

void
expr_scope_next_batch(ExprScope *scope)
{
	scope->batch_number++;
	MemoryContextReset(scope->batch_memory);
}

void
expr_scope_rescan(ExprScope *scope)
{
	expr_scope_next_batch(scope);
	scope->scan_number++;
	MemoryContextReset(scope->scan_memory);
	ReScanExprContext(scope->row_context);
}

List *
expr_scope_fallbacks(const ExprScope *scope)
{
	return scope->fallbacks;
}

void *
expr_create(ExprScope *scope, Expr *source, Size size, EvalMethod eval)
{
	VectorExpr *node = palloc0(size);

	node->eval = eval;
	node->scope = scope;
	node->source = source;
	get_typlenbyval(exprType((Node *) source), &node->type_length, &node->by_value);
	return node;
}

int64 *
expr_lanes(VectorExpr *node)
{
	if (node->lanes == NULL)
		node->lanes = MemoryContextAllocZero(node->scope->memory, VECTOR_SIZE * sizeof(int64));
	return node->lanes;
}

bool *
expr_nulls(VectorExpr *node)
{
	if (node->nulls == NULL)
		node->nulls = MemoryContextAllocZero(node->scope->memory, VECTOR_SIZE * sizeof(bool));
	return node->nulls;
}

Datum
expr_keep_datum(const VectorExpr *node, Datum value, MemoryContext memory)
{
	if (node->by_value)
		return vector_normalize_datum(value, node->type_length);

	MemoryContext caller = MemoryContextSwitchTo(memory);
	Datum copy = node->type_length == -1 ? PointerGetDatum(PG_DETOAST_DATUM_PACKED(value)) : value;

	if (copy == value)
		copy = datumCopy(value, false, node->type_length);
	MemoryContextSwitchTo(caller);
	return copy;
}

static const Vector *
column_eval(VectorExpr *node, Batch *batch, const Selection *rows)
{
	return batch_column(batch, ((Var *) node->source)->varattno - 1);
}

static bool
depends_on_row(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, Var) || IsA(node, SubPlan) || IsA(node, CurrentOfExpr))
		return true;
	return expression_tree_walker(node, depends_on_row, context);
}

VectorExpr *
expr_compile(ExprScope *scope, Expr *expr)
{
	while (IsA(expr, RelabelType))
		expr = ((RelabelType *) expr)->arg;
	if (IsA(expr, Var))
		return expr_create(scope, expr, sizeof(VectorExpr), column_eval);
	if (!depends_on_row((Node *) expr, NULL) && !contain_volatile_functions((Node *) expr))
		return invariant_compile(scope, expr);
	return rowwise_compile(scope, expr);
}

const Vector *
expr_eval(VectorExpr *expr, Batch *batch, const Selection *rows)
{
	static const Datum nothing = 0;
	static Vector no_rows;

	if (rows->count > 0)
		return expr->eval(expr, batch, rows);
	vector_set_constant(&no_rows, &nothing, true);
	return &no_rows;
}

VectorFilter *
filter_compile(ExprScope *scope, List *quals)
{
	VectorFilter *filter = palloc0(sizeof(VectorFilter));
	ListCell *cell;

	foreach(cell, quals)
		filter->quals = lappend(filter->quals, expr_compile(scope, lfirst(cell)));
	return filter;
}

void
filter_apply(VectorFilter *filter, Batch *batch)
{
	Selection *rows = &batch->selection;
	ListCell *cell;

	foreach(cell, filter->quals)
	{
		const Vector *verdict = expr_eval(lfirst(cell), batch, rows);
		int kept = 0;

		for (int i = 0; i < rows->count; i++)
			if (!vector_is_null(verdict, rows->rows[i]) && vector_datum(verdict, rows->rows[i]))
				rows->rows[kept++] = rows->rows[i];
		rows->count = kept;
	}
}

bool
expr_is_harmless(Expr *expr)
{
	return IsA(expr, Var) || IsA(expr, Const);
}

bool
expr_is_vectorized(Expr *expr)
{
	return IsA(expr, Var) || IsA(expr, Const);
}
