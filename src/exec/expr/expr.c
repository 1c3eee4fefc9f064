/*
 * Scopes, and what all expression nodes do alike: own their buffers, select rows, and share
 * results with equal expressions.
 */
#include "exec/expr/tree.h"

#include "vector/simd.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

/* Each new node is compared with these. */
#define MAX_SHARABLE 256

/* The latest result of any of some equal expressions. */
typedef struct Memo
{
	uint64 number;
	const Batch *batch;
	const Vector *result;
	Selection rows;
} Memo;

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
	scope->buffer_memory =
		AllocSetContextCreate(scope->memory, "columnar buffers", ALLOCSET_SMALL_SIZES);
	scope->row_context = CreateExprContext(parent->state);
	scope->row_end = VECTOR_SIZE;
	scope->scan_number = 1;
	scope->batch_number = 1;
	scope->memo_number = 1;
	return scope;
}

void
expr_scope_next_batch(ExprScope *scope)
{
	scope->batch_number++;
	scope->memo_number++;
	MemoryContextReset(scope->batch_memory);
}

void
expr_scope_rescan(ExprScope *scope)
{
	expr_scope_next_batch(scope);
	scope->scan_number++;
	scope->entry_bytes = 0;
	MemoryContextReset(scope->scan_memory);
	ReScanExprContext(scope->row_context);
}

void
expr_scope_release(ExprScope *scope)
{
	ListCell *cell;

	expr_scope_rescan(scope);
	foreach(cell, scope->buffers)
		memset(lfirst(cell), 0, sizeof(void *));
	scope->buffers = NIL;
	MemoryContextReset(scope->buffer_memory);
}

List *
expr_scope_fallbacks(const ExprScope *scope)
{
	List *distinct = NIL;

	return list_concat_unique(distinct, scope->fallbacks);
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

void *
expr_allocate_buffer(ExprScope *scope, void *pointer, Size size)
{
	MemoryContext caller = MemoryContextSwitchTo(scope->buffer_memory);
	void *buffer = palloc(size);

	memcpy(pointer, (void *) &buffer, sizeof(void *));
	scope->buffers = lappend(scope->buffers, pointer);
	MemoryContextSwitchTo(caller);
	return buffer;
}

LaneBuffer *
expr_buffer(VectorExpr *node)
{
	if (node->buffer != NULL)
		return node->buffer;

	/* The lanes begin with a cache line, so that no store to them straddles two. */
	char *room =
		expr_allocate_buffer(node->scope, (void *) &node->buffer, CACHE_LINE + sizeof(LaneBuffer));
	Size lanes = offsetof(LaneBuffer, integers);

	node->buffer = (LaneBuffer *) (TYPEALIGN(CACHE_LINE, room + lanes) - lanes);
	return node->buffer;
}

bool *
expr_nulls(VectorExpr *node)
{
	if (node->nulls == NULL)
		memset(expr_allocate_buffer(node->scope, (void *) &node->nulls, VECTOR_SIZE), 0,
		       VECTOR_SIZE);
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

/* A copy would double the memory, which malloc() then returns to the system after every row. */
static void
keep_row_memory(ExprScope *scope)
{
	ExprContext *context = scope->row_context;

	MemoryContextSetParent(context->ecxt_per_tuple_memory, scope->batch_memory);
	context->ecxt_per_tuple_memory = AllocSetContextCreate(context->ecxt_per_query_memory,
	                                                       "ExprContext", ALLOCSET_DEFAULT_SIZES);
}

Datum
expr_keep_result(const VectorExpr *node, Datum value, int row, Size *bytes)
{
	ExprScope *scope = node->scope;

	if (node->by_value)
		return vector_normalize_datum(value, node->type_length);

	/* Such a value ends the slice, so its function is not called again while it is in use. */
	if (scope->limited && node->type_length == -1 && VARATT_IS_4B_U(DatumGetPointer(value)) &&
	    VARSIZE(DatumGetPointer(value)) > KERNEL_MAX_RESULT_BYTES)
		keep_row_memory(scope);
	else
		value = expr_keep_datum(node, value, scope->batch_memory);
	*bytes += vector_value_size(value, node->type_length);
	if (scope->limited && *bytes > KERNEL_MAX_RESULT_BYTES)
		scope->row_end = row + 1;
	return value;
}

const Vector *
expr_all_null(void)
{
	static const Datum nothing = 0;
	static Vector vector;

	vector_set_constant(&vector, &nothing, true);
	return &vector;
}

void
expr_share(VectorExpr *node)
{
	ExprScope *scope = node->scope;
	ListCell *cell;

	foreach(cell, scope->sharable)
	{
		VectorExpr *earlier = lfirst(cell);

		if (!equal(earlier->source, node->source))
			continue;
		if (earlier->memo == NULL)
			earlier->memo = palloc0(sizeof(Memo));
		node->memo = earlier->memo;
		return;
	}
	if (list_length(scope->sharable) < MAX_SHARABLE)
		scope->sharable = lappend(scope->sharable, node);
}

static const Vector *
eval_shared(VectorExpr *node, Batch *batch, const Selection *rows)
{
	ExprScope *scope = node->scope;
	Memo *memo = node->memo;

	if (memo->number == scope->memo_number && memo->batch == batch &&
	    selection_includes(&memo->rows, rows))
		return memo->result;

	/* Other memos may point into the buffers that a second evaluation overwrites. */
	if (node->batch_number == scope->batch_number)
		scope->memo_number++;
	node->batch_number = scope->batch_number;
	memo->result = node->eval(node, batch, rows);
	memo->number = scope->memo_number;
	memo->batch = batch;
	selection_assign(&memo->rows, rows);
	return memo->result;
}

const Vector *
expr_eval(VectorExpr *expr, Batch *batch, const Selection *rows)
{
	if (rows->count == 0 || rows->rows[0] >= expr->scope->row_end)
		return expr_all_null();
	check_stack_depth();
	return expr->memo != NULL ? eval_shared(expr, batch, rows) : expr->eval(expr, batch, rows);
}

void
expr_select_value(const Vector *verdicts, const Selection *rows, bool want, Selection *out)
{
	LaneBuffer buffer;

	rows = select_not_null(verdicts, rows, out);
	if (rows->count > 0)
		select_range(lanes_flatten(verdicts, rows, &buffer), (LaneRange){0, 0}, !want, rows, out);
	else
		out->count = 0;
}

void
expr_select(VectorExpr *node, Batch *batch, const Selection *rows, bool want, Selection *out)
{
	check_stack_depth();
	if (rows->count == 0 || rows->rows[0] >= node->scope->row_end)
		out->count = 0;
	else if (node->select != NULL)
		node->select(node, batch, rows, want, out);
	else
		expr_select_value(expr_eval(node, batch, rows), rows, want, out);
}

Vector *
expr_set_verdicts(VectorExpr *node, const Batch *batch, const Selection *chosen, bool value)
{
	LaneBuffer *buffer = expr_buffer(node);

	memset(buffer->integers, 0, batch->size * sizeof(int64));
	foreach_row(row, chosen)
		buffer->integers[row] = 1;
	if (!value)
		for (int row = 0; row < batch->size; row++)
			buffer->integers[row] ^= 1;
	return lanes_set_range(lanes_publish(buffer), (LaneRange){0, 1});
}
