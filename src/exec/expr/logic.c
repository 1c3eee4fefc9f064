/*
 * AND, OR, NOT and the IS tests. An argument is evaluated only for the rows that those before it
 * have left undecided.
 */
#include "exec/expr/call.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"

typedef struct JunctionNode
{
	VectorExpr base;
	bool decisive; /* the value of an argument that settles the result: true for OR */
	List *args;
} JunctionNode;

/* A predicate that is never NULL, defined by the rows in which it finds what it looks for. */
typedef struct TestNode
{
	VectorExpr base;
	VectorExpr *arg;
	void (*find)(struct TestNode *node, Batch *batch, const Selection *rows, Selection *out);
	bool sought;  /* for find_value() */
	bool verdict; /* of the rows found */
} TestNode;

static void
junction_select(VectorExpr *base, Batch *batch, const Selection *rows, bool want, Selection *out)
{
	JunctionNode *node = (JunctionNode *) base;
	Selection open;
	Selection settled;
	ListCell *cell;

	if (want != node->decisive)
	{
		foreach(cell, node->args)
		{
			expr_select(lfirst(cell), batch, rows, want, out);
			rows = out;
		}
		return;
	}
	selection_assign(&open, rows);
	foreach(cell, node->args)
	{
		expr_select(lfirst(cell), batch, &open, want, &settled);
		select_others(&settled, &open, &open);
	}
	select_others(&open, rows, out);
}

static const Vector *
junction_eval(VectorExpr *base, Batch *batch, const Selection *rows)
{
	JunctionNode *node = (JunctionNode *) base;
	bool met_null[VECTOR_SIZE] = {0};
	bool any_null = false;
	Selection open;
	Selection settled;
	ListCell *cell;

	selection_assign(&open, rows);
	foreach(cell, node->args)
	{
		const Vector *verdicts = expr_eval(lfirst(cell), batch, &open);

		expr_select_value(verdicts, &open, node->decisive, &settled);
		select_others(&settled, &open, &open);
		if (verdicts->nulls == NULL)
			continue;
		any_null = true;
		foreach_row(row, &open)
			met_null[row] |= verdicts->nulls[row];
	}

	Vector *result = expr_set_verdicts(base, batch, &open, !node->decisive);

	if (any_null)
	{
		result->nulls = memset(expr_nulls(base), false, batch->size);
		foreach_row(row, &open)
			base->nulls[row] = met_null[row];
	}
	return result;
}

static JunctionNode *
junction_create(ExprScope *scope, Expr *source, bool decisive)
{
	JunctionNode *node = expr_create(scope, source, sizeof(JunctionNode), junction_eval);

	node->base.select = junction_select;
	node->decisive = decisive;
	return node;
}

/* The argument that is a column, if the node orders a column against an invariant; else -1. */
static int
bounded_arg(VectorExpr *node)
{
	CallNode *call = call_from_node(node);
	int subject = call != NULL ? call_compared_column(call) : -1;

	return subject >= 0 && call->call.kernel->operation != COMPARE_UNEQUAL ? subject : -1;
}

static bool
between_try(CallNode *first, CallNode *second, Batch *batch, const Selection *rows, Selection *out)
{
	int subject = bounded_arg(&first->base);
	int second_subject = bounded_arg(&second->base);
	LaneBuffer buffer;
	Selection scratch;
	LaneRange a;
	LaneRange b;

	/* The second bound must not be computed, and perhaps fail, before a row gets to it. */
	if (!invariant_is_known(second->args[1 - second_subject]))
		return false;
	call_load(first, batch, rows);
	call_load(second, batch, rows);
	rows = select_not_null(first->call.values[subject], rows, &scratch);
	if (rows->count == 0 || first->call.values[1 - subject]->nulls != NULL ||
	    second->call.values[1 - second_subject]->nulls != NULL)
		return false;

	const Vector *keys =
		compare_keys(first->call.types[subject], first->call.values[subject], rows, &buffer);

	if (keys == NULL || keys->lanes == LANES_SCALED_WIDE ||
	    !compare_bounds(&first->call, subject, keys->scale, &a) ||
	    !compare_bounds(&second->call, second_subject, keys->scale, &b))
		return false;
	select_range(keys, (LaneRange){Max(a.min, b.min), Min(a.max, b.max)}, true, rows, out);
	return true;
}

static void
between_select(VectorExpr *base, Batch *batch, const Selection *rows, bool want, Selection *out)
{
	List *args = ((JunctionNode *) base)->args;

	if (!want || !between_try(linitial(args), lsecond(args), batch, rows, out))
		junction_select(base, batch, rows, want, out);
}

VectorExpr *
between_fuse(VectorExpr *first, VectorExpr *second)
{
	int a = bounded_arg(first);
	int b = bounded_arg(second);

	if (a < 0 || b < 0 ||
	    ((CallNode *) first)->call.types[a] != ((CallNode *) second)->call.types[b] ||
	    !equal(((CallNode *) first)->args[a]->source, ((CallNode *) second)->args[b]->source))
		return NULL;

	JunctionNode *node = junction_create(
		first->scope, make_andclause(list_make2(first->source, second->source)), false);

	node->base.select = between_select;
	node->args = list_make2(first, second);
	return &node->base;
}

List *
between_bounds(const VectorExpr *node)
{
	return node->select == between_select ? ((const JunctionNode *) node)->args : NIL;
}

static void
not_select(VectorExpr *base, Batch *batch, const Selection *rows, bool want, Selection *out)
{
	expr_select(linitial(((JunctionNode *) base)->args), batch, rows, !want, out);
}

static const Vector *
not_eval(VectorExpr *base, Batch *batch, const Selection *rows)
{
	const Vector *verdicts = expr_eval(linitial(((JunctionNode *) base)->args), batch, rows);
	Selection refuted;

	expr_select_value(verdicts, rows, false, &refuted);

	Vector *result = expr_set_verdicts(base, batch, &refuted, true);

	result->nulls = verdicts->nulls;
	return result;
}

VectorExpr *
logic_compile(ExprScope *scope, BoolExpr *expr)
{
	JunctionNode *node = junction_create(scope, &expr->xpr, expr->boolop == OR_EXPR);
	ListCell *cell;

	foreach(cell, expr->args)
	{
		VectorExpr *arg = expr_compile(scope, lfirst(cell));
		VectorExpr *fused = NULL;

		if (expr->boolop == AND_EXPR && node->args != NIL)
			fused = between_fuse(llast(node->args), arg);
		if (fused != NULL)
			llast(node->args) = fused;
		else
			node->args = lappend(node->args, arg);
	}
	if (expr->boolop == NOT_EXPR)
	{
		node->base.eval = not_eval;
		node->base.select = not_select;
	}
	return &node->base;
}

static void
test_select(VectorExpr *base, Batch *batch, const Selection *rows, bool want, Selection *out)
{
	TestNode *node = (TestNode *) base;
	Selection found;

	node->find(node, batch, rows, want == node->verdict ? out : &found);
	if (want != node->verdict)
		select_others(&found, rows, out);
}

static const Vector *
test_eval(VectorExpr *base, Batch *batch, const Selection *rows)
{
	TestNode *node = (TestNode *) base;
	Selection found;

	node->find(node, batch, rows, &found);
	return expr_set_verdicts(base, batch, &found, node->verdict);
}

static TestNode *
test_create(ExprScope *scope, Expr *source, VectorExpr *arg, bool verdict)
{
	TestNode *node = expr_create(scope, source, sizeof(TestNode), test_eval);

	node->base.select = test_select;
	node->arg = arg;
	node->verdict = verdict;
	return node;
}

static void
find_not_null(TestNode *node, Batch *batch, const Selection *rows, Selection *out)
{
	selection_assign(out, select_not_null(expr_eval_stored(node->arg, batch, rows), rows, out));
}

static void
find_value(TestNode *node, Batch *batch, const Selection *rows, Selection *out)
{
	expr_select(node->arg, batch, rows, node->sought, out);
}

static void
find_alike(TestNode *node, Batch *batch, const Selection *rows, Selection *out)
{
	CallNode *equality = (CallNode *) node->arg;
	bool alike[VECTOR_SIZE];
	Selection equal_rows;

	call_load(equality, batch, rows);
	call_filter(equality, batch, rows, true, &equal_rows);
	foreach_row(row, rows)
		alike[row] = vector_is_null(equality->call.values[0], row) &&
		             vector_is_null(equality->call.values[1], row);
	foreach_row(row, &equal_rows)
		alike[row] = true;
	select_flagged(alike, true, rows, out);
}

VectorExpr *
null_test_compile(ExprScope *scope, NullTest *test)
{
	if (test->argisrow)
		return NULL;

	TestNode *node = test_create(scope, &test->xpr, expr_compile(scope, test->arg),
	                             test->nulltesttype == IS_NOT_NULL);

	node->find = find_not_null;
	return &node->base;
}

VectorExpr *
boolean_test_compile(ExprScope *scope, BooleanTest *test)
{
	BoolTestType type = test->booltesttype;
	TestNode *node = test_create(scope, &test->xpr, expr_compile(scope, test->arg),
	                             type == IS_TRUE || type == IS_FALSE || type == IS_NOT_UNKNOWN);

	node->find = type == IS_UNKNOWN || type == IS_NOT_UNKNOWN ? find_not_null : find_value;
	node->sought = type == IS_TRUE || type == IS_NOT_TRUE;
	return &node->base;
}

VectorExpr *
distinct_compile(ExprScope *scope, DistinctExpr *expr)
{
	set_opfuncid(expr);

	/* Other equalities might be NULL for two values, which makes the result NULL. */
	if (kernel_find(expr->opfuncid) == NULL)
		return NULL;
	call_check_permission(scope, expr->opfuncid);

	CallNode *equality =
		call_create(scope, &expr->xpr, expr->opfuncid, expr->inputcollid, expr->args);
	TestNode *node = test_create(scope, &expr->xpr, &equality->base, false);

	node->find = find_alike;
	return &node->base;
}
