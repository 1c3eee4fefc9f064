/*
 * Chooses a node for each part of an expression. Questions about an expression are answered by
 * compiling it for no plan node, so the answers cannot drift from what runs.
 */
#include "exec/expr_tree.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"

static const Vector *
column_eval(VectorExpr *node, Batch *batch, const Selection *rows)
{
	return batch_column(batch, castNode(Var, node->source)->varattno - 1);
}

/* All but Vars are met only while planning; they become Vars of the node that computes them. */
static bool
is_column(const void *node)
{
	return IsA(node, Var) || IsA(node, Aggref) || IsA(node, GroupingFunc) || IsA(node, WindowFunc);
}

/* A subplan may be volatile inside, so it runs for each row even if it reads no column. */
static bool
depends_on_row(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (is_column(node) || IsA(node, SubPlan) || IsA(node, SubLink) || IsA(node, CurrentOfExpr))
		return true;
	return expression_tree_walker(node, depends_on_row, context);
}

static bool
collect_vars(Node *node, void *vars)
{
	if (node == NULL)
		return false;
	if (IsA(node, Var))
		*(List **) vars = lappend(*(List **) vars, node);
	return expression_tree_walker(node, collect_vars, vars);
}

List *
expr_vars(Expr *expr)
{
	List *vars = NIL;

	collect_vars((Node *) expr, (void *) &vars);
	return vars;
}

static bool
holds_repeater(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, SubPlan) || IsA(node, SubLink) || IsA(node, ScalarArrayOpExpr) ||
	    (IsA(node, CaseExpr) && ((CaseExpr *) node)->arg != NULL))
		return true;
	return expression_tree_walker(node, holds_repeater, context);
}

bool
expr_is_repeatable(Expr *expr)
{
	return !holds_repeater((Node *) expr, NULL);
}

/* The column if the expression reads only one, and is worth computing per entry; else -1. */
static int
entry_column(Expr *expr)
{
	List *vars = expr_vars(expr);
	ListCell *cell;

	if (vars == NIL || IsA(expr, NullTest) || contain_subplans((Node *) expr))
		return -1;

	Var *first = linitial(vars);

	foreach(cell, vars)
		if (lfirst_node(Var, cell)->varattno != first->varattno)
			return -1;

	/* Kernels on numbers are as fast as looking their results up. */
	if ((first->vartype == NUMERICOID || get_typbyval(first->vartype)) && expr_is_vectorized(expr))
		return -1;
	return first->varattno - 1;
}

static VectorExpr *
compile_operation(ExprScope *scope, Expr *expr)
{
	switch (nodeTag(expr))
	{
		case T_FuncExpr:
		case T_OpExpr:
			return call_compile(scope, expr);
		case T_BoolExpr:
			return logic_compile(scope, (BoolExpr *) expr);
		case T_NullTest:
			return null_test_compile(scope, (NullTest *) expr);
		case T_BooleanTest:
			return boolean_test_compile(scope, (BooleanTest *) expr);
		case T_DistinctExpr:
			return distinct_compile(scope, (DistinctExpr *) expr);
		case T_CaseExpr:
			return case_compile(scope, (CaseExpr *) expr);
		case T_CoalesceExpr:
			return coalesce_compile(scope, (CoalesceExpr *) expr);
		case T_MinMaxExpr:
			return extreme_compile(scope, (MinMaxExpr *) expr);
		case T_NullIfExpr:
			return nullif_compile(scope, (NullIfExpr *) expr);
		case T_ScalarArrayOpExpr:
			return in_list_compile(scope, (ScalarArrayOpExpr *) expr);
		case T_SubPlan:
			return in_subquery_compile(scope, (SubPlan *) expr);
		default:
			return NULL;
	}
}

static Expr *
strip_labels(Expr *expr)
{
	for (;;)
	{
		if (IsA(expr, RelabelType))
			expr = ((RelabelType *) expr)->arg;
		else if (IsA(expr, PlaceHolderVar))
			expr = ((PlaceHolderVar *) expr)->phexpr;
		else
			return expr;
	}
}

VectorExpr *
expr_compile(ExprScope *scope, Expr *expr)
{
	check_stack_depth();
	expr = strip_labels(expr);
	if (is_column(expr))
		return expr_create(scope, expr, sizeof(VectorExpr), column_eval);

	/* Its calls must happen in the order that rows and arguments give them. */
	if (contain_volatile_functions((Node *) expr))
		return rowwise_compile(scope, expr);
	if (!depends_on_row((Node *) expr, NULL))
		return invariant_compile(scope, expr);

	bool whole_batches = scope->parent != NULL && !scope->per_entry;
	int column = whole_batches ? entry_column(expr) : -1;
	VectorExpr *node =
		column >= 0 ? entries_compile(scope, expr, column) : compile_operation(scope, expr);

	if (node == NULL)
		node = rowwise_compile(scope, expr);
	if (whole_batches && exprType((Node *) expr) != BOOLOID && !contain_subplans((Node *) expr))
		expr_share(node);
	return node;
}

static ExprScope
examine(Expr *expr)
{
	ExprScope scope = {.memory = CurrentMemoryContext};

	if (!IsA(expr, Var) && !IsA(expr, Const))
		expr_compile(&scope, expr);
	return scope;
}

bool
expr_is_harmless(Expr *expr)
{
	ExprScope scope = examine(expr);
	ListCell *cell;

	foreach(cell, scope.invariants)
	{
		Expr *source = ((VectorExpr *) lfirst(cell))->source;

		if (!IsA(source, Param) && !IsA(source, SQLValueFunction))
			return false;
	}
	return scope.hazards == 0;
}

bool
expr_is_vectorized(Expr *expr)
{
	return examine(expr).fallbacks == NIL;
}
