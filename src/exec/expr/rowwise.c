/*
 * Expression nodes that run PostgreSQL's evaluator: for each selected row, or once per scan when
 * the row does not matter.
 */
#include "exec/expr/tree.h"

#include "executor/executor.h"
#include "jit/jit.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"

typedef struct RowwiseNode
{
	VectorExpr base;
	ExprState *state;
	TupleTableSlot *slot; /* holds the columns that are read, each at its Var's position */
	int ncolumns;
	int *columns;
} RowwiseNode;

typedef struct InvariantNode
{
	VectorExpr base;
	ExprState *state;
	uint64 scan_number;
	Datum value;
} InvariantNode;

/* JIT compilation is off: it takes longer than the few steps left to the evaluator save. */
static ExprState *
evaluator_prepare(ExprScope *scope, Expr *expr)
{
	EState *estate = scope->parent->state;
	int jit_flags = estate->es_jit_flags;

	estate->es_jit_flags = PGJIT_NONE;
	ExprState *state = ExecInitExpr(expr, scope->parent);
	estate->es_jit_flags = jit_flags;
	return state;
}

static const Vector *
rowwise_eval(VectorExpr *base, Batch *batch, const Selection *rows)
{
	RowwiseNode *node = (RowwiseNode *) base;
	ExprContext *context = base->scope->row_context;
	TupleTableSlot *slot = node->slot;
	Datum *values = (Datum *) expr_buffer(base)->integers;
	bool *nulls = expr_nulls(base);
	bool any_null = false;
	Size bytes = 0;

	for (int c = 0; c < node->ncolumns; c++)
		batch_column_stored(batch, node->columns[c]);
	context->ecxt_scantuple = context->ecxt_innertuple = context->ecxt_outertuple = slot;

	MemoryContext caller = MemoryContextSwitchTo(context->ecxt_per_tuple_memory);

	for (int i = 0; i < rows->count; i++)
	{
		int row = rows->rows[i];

		if (row >= base->scope->row_end)
		{
			any_null = nulls[row] = true;
			continue;
		}
		CHECK_FOR_INTERRUPTS();
		for (int c = 0; c < node->ncolumns; c++)
		{
			int column = node->columns[c];
			const Vector *vector = batch_column_stored(batch, column);

			slot->tts_isnull[column] = vector_is_null(vector, row);
			slot->tts_values[column] = slot->tts_isnull[column] ? 0 : vector_datum(vector, row);
		}

		Datum value = ExecEvalExpr(node->state, context, &nulls[row]);

		values[row] = nulls[row] ? 0 : expr_keep_result(base, value, row, &bytes);
		any_null |= nulls[row];
		ResetExprContext(context);
	}
	MemoryContextSwitchTo(caller);
	base->result = (Vector){.datums = values, .nulls = any_null ? nulls : NULL};
	return &base->result;
}

/* The Vars keep their numbers, because EXPLAIN prints a SubPlan's arguments from its state. */
static void
rowwise_create_slot(RowwiseNode *node)
{
	List *vars = expr_vars(node->base.source);
	Bitmapset *seen = NULL;
	int width = 0;
	ListCell *cell;

	foreach(cell, vars)
		width = Max(width, lfirst_node(Var, cell)->varattno);

	TupleDesc desc = CreateTemplateTupleDesc(width);

	node->columns = palloc(list_length(vars) * sizeof(int));
	foreach(cell, vars)
	{
		Var *var = lfirst(cell);

		if (bms_is_member(var->varattno, seen))
			continue;
		seen = bms_add_member(seen, var->varattno);
		node->columns[node->ncolumns++] = var->varattno - 1;
		TupleDescInitEntry(desc, var->varattno, NULL, var->vartype, var->vartypmod, 0);
	}
	node->slot = ExecStoreAllNullTuple(MakeSingleTupleTableSlot(desc, &TTSOpsVirtual));
}

VectorExpr *
rowwise_compile_backstop(ExprScope *scope, Expr *expr)
{
	RowwiseNode *node = expr_create(scope, expr, sizeof(RowwiseNode), rowwise_eval);

	if (scope->parent != NULL)
	{
		rowwise_create_slot(node);
		node->state = evaluator_prepare(scope, expr);
	}
	return &node->base;
}

VectorExpr *
rowwise_compile(ExprScope *scope, Expr *expr)
{
	scope->hazards++;
	scope->fallbacks = lappend(scope->fallbacks, expr);
	return rowwise_compile_backstop(scope, expr);
}

static void
invariant_set(InvariantNode *node, Datum value, bool isnull, MemoryContext memory)
{
	node->value = isnull ? 0 : expr_keep_datum(&node->base, value, memory);
	vector_set_constant(&node->base.result, &node->value, isnull);
}

bool
invariant_is_known(const VectorExpr *node)
{
	return IsA(node->source, Const) ||
	       ((const InvariantNode *) node)->scan_number == node->scope->scan_number;
}

static const Vector *
invariant_eval(VectorExpr *base, Batch *batch, const Selection *rows)
{
	InvariantNode *node = (InvariantNode *) base;
	ExprScope *scope = base->scope;

	if (!invariant_is_known(base))
	{
		bool isnull;
		Datum value = ExecEvalExprSwitchContext(node->state, scope->row_context, &isnull);

		invariant_set(node, value, isnull, scope->scan_memory);
		node->scan_number = scope->scan_number;
		ResetExprContext(scope->row_context);
	}
	return &base->result;
}

VectorExpr *
invariant_compile(ExprScope *scope, Expr *expr)
{
	InvariantNode *node = expr_create(scope, expr, sizeof(InvariantNode), invariant_eval);

	node->base.invariant = true;
	if (IsA(expr, Const))
	{
		invariant_set(node, ((Const *) expr)->constvalue, ((Const *) expr)->constisnull,
		              scope->memory);
		return &node->base;
	}
	scope->invariants = lappend(scope->invariants, node);
	if (scope->parent != NULL)
		node->state = evaluator_prepare(scope, expr);
	return &node->base;
}
