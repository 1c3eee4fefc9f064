/*
 * Runs an expression that reads one path of a jsonb column on whatever each batch has for that
 * path: a field of some kind, a part of the documents, or only the whole column.
 */
#include "exec/expr/field.h"

#include "exec/expr/tree.h"

typedef struct FieldNode
{
	VectorExpr base;
	FieldUse *use;
	int column;
	VectorExpr *variants[FIELD_DOCUMENT + 1]; /* those for fields are compiled on first use */
	VectorExpr *with_rest[FIELD_DOCUMENT];
	Batch answer; /* presents the answer in the column's place */
} FieldNode;

/* A variant may read other values through the same Var. */
VectorExpr *
field_compile_variant(ExprScope *scope, Expr *expr, bool reads_fields)
{
	List *sharable = scope->sharable;

	scope->sharable = NIL;
	scope->in_field = !reads_fields;

	VectorExpr *variant = expr_compile(scope, expr);

	scope->in_field = false;
	scope->sharable = sharable;
	return variant;
}

/* EXPLAIN tells of the expression as it was written, whichever stripes were read. */
VectorExpr *
field_add_variant(ExprScope *scope, Expr *expr, bool reads_fields)
{
	MemoryContext caller = MemoryContextSwitchTo(scope->memory);
	List *fallbacks = scope->fallbacks;

	scope->fallbacks = NIL;

	VectorExpr *variant = field_compile_variant(scope, copyObjectImpl(expr), reads_fields);

	scope->fallbacks = fallbacks;
	MemoryContextSwitchTo(caller);
	return variant;
}

static bool
integers_fit(const FieldUse *use, const Vector *values, const Selection *rows)
{
	Selection scratch;
	LaneRange range;

	rows = select_not_null(values, rows, &scratch);
	if (rows->count == 0 || use->limits.max == PG_INT64_MAX)
		return true;
	if (values->form == VECTOR_CONSTANT)
		return range_covers(use->limits, lanes_range(values, rows));
	return lanes_fit(values, rows, use->limits, &range);
}

/* Most batches are as full as the one before, and need no copy of their selection. */
static Batch *
present_answer(FieldNode *node, const Batch *batch, const Vector *values, const Vector *rest)
{
	Batch *answer = &node->answer;

	if (batch->selection.count < VECTOR_SIZE || answer->selection.count < VECTOR_SIZE)
		selection_copy(&answer->selection, &batch->selection);
	answer->size = batch->size;
	answer->columns[node->column] = values;
	answer->columns[node->column + 1] = rest;
	return answer;
}

/* Returns the variant to run, and points *batch at what it runs on. */
static VectorExpr *
choose_variant(FieldNode *node, Batch **batch, const Selection *rows, bool filtering)
{
	FieldRequest request = node->use->request;

	request.rows = &(*batch)->selection;
	if (node->use->filter_only && !filtering)
		request.kinds = 0;

	const Vector *values = batch_field(*batch, node->column, &request);

	/* The cast as it was written raises the right error. */
	if (values != NULL && request.kind == FIELD_INTEGER && !integers_fit(node->use, values, rows))
	{
		request.kinds = 0;
		request.rest = NULL;
		values = batch_field(*batch, node->column, &request);
	}
	if (values == NULL)
		return node->variants[FIELD_DOCUMENT];

	bool has_rest = request.rest != NULL;
	VectorExpr **variant = &(has_rest ? node->with_rest : node->variants)[request.kind];

	if (*variant == NULL)
		*variant = field_add_variant(node->base.scope,
		                             has_rest ? field_use_rewrite_with_rest(node->use, request.kind)
		                                      : field_use_rewrite(node->use, request.kind),
		                             false);
	*batch = present_answer(node, *batch, values, request.rest);
	return *variant;
}

static const Vector *
field_eval(VectorExpr *base, Batch *batch, const Selection *rows)
{
	VectorExpr *variant = choose_variant((FieldNode *) base, &batch, rows, false);

	return expr_eval(variant, batch, rows);
}

static void
field_select(VectorExpr *base, Batch *batch, const Selection *rows, bool want, Selection *out)
{
	VectorExpr *variant = choose_variant((FieldNode *) base, &batch, rows, want);

	expr_select(variant, batch, rows, want, out);
}

VectorExpr *
field_compile(ExprScope *scope, FieldUse *use)
{
	FieldNode *node = expr_create(scope, use->whole, sizeof(FieldNode), field_eval);

	node->base.select = field_select;
	node->use = use;
	node->column = use->column->varattno - 1;
	node->variants[FIELD_DOCUMENT] = field_compile_variant(scope, use->whole, false);
	batch_init(&node->answer, node->column + 2, NULL, NULL);
	return &node->base;
}
