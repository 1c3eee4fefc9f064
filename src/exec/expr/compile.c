/*
 * Chooses a node for each part of an expression. Questions about an expression are answered by
 * compiling it for no plan node, so the answers cannot drift from what runs.
 */
#include "exec/expr/tree.h"

#include "exec/expr/container.h"
#include "exec/expr/field.h"
#include "exec/expr/rewrite.h"

#include "catalog/pg_namespace.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

/* Compiling and evaluating recurse with large frames, and look at each part once for each level. */
#define MAX_DEPTH 200

/* Every part has some kilobytes of buffers. */
#define MAX_PARTS 5000

static const Vector *
column_eval(VectorExpr *node, Batch *batch, const Selection *rows)
{
	return batch_column(batch, castNode(Var, node->source)->varattno - 1);
}

bool
expr_is_column(const VectorExpr *expr)
{
	return expr->eval == column_eval;
}

const Vector *
expr_eval_stored(VectorExpr *expr, Batch *batch, const Selection *rows)
{
	if (!expr_is_column(expr) || rows->count == 0 || rows->rows[0] >= expr->scope->row_end)
		return expr_eval(expr, batch, rows);
	return batch_column_stored(batch, castNode(Var, expr->source)->varattno - 1);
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

typedef struct Extent
{
	int depth;
	int parts;
} Extent;

static bool
is_too_large(Node *node, void *context)
{
	Extent *extent = context;

	if (node == NULL || IsA(node, Var) || IsA(node, Const))
		return false;
	/* What a simple CASE tests is compiled for each WHEN. */
	for (int i = 1; IsA(node, CaseExpr) && i < list_length(((CaseExpr *) node)->args); i++)
		if (is_too_large((Node *) ((CaseExpr *) node)->arg, extent))
			return true;
	if (++extent->parts > MAX_PARTS || ++extent->depth > MAX_DEPTH ||
	    expression_tree_walker(node, is_too_large, extent))
		return true;
	extent->depth--;
	return false;
}

/* Stops at a subplan, or at a Var that differs from the first, which it notes. */
static bool
reads_other_column(Node *node, void *context)
{
	const Var **first = context;

	if (node == NULL)
		return false;
	if (!IsA(node, Var))
		return IsA(node, SubPlan) || expression_tree_walker(node, reads_other_column, context);
	if (*first == NULL)
		*first = (Var *) node;
	return ((Var *) node)->varattno != (*first)->varattno;
}

static bool
holds_repeater(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, SubPlan) || IsA(node, SubLink) || IsA(node, ScalarArrayOpExpr) ||
	    IsA(node, RowCompareExpr) || (IsA(node, CaseExpr) && ((CaseExpr *) node)->arg != NULL))
		return true;
	return expression_tree_walker(node, holds_repeater, context);
}

bool
expr_is_repeatable(Expr *expr)
{
	return !holds_repeater((Node *) expr, NULL);
}

/* The column if the expression reads only one, and could be computed for its entries; else NULL. */
static const Var *
only_column(Expr *expr)
{
	const Var *first = NULL;

	return IsA(expr, NullTest) || reads_other_column((Node *) expr, (void *) &first) ? NULL : first;
}

static VectorExpr *
compile_rewritten(ExprScope *scope, Expr *rewritten)
{
	return rewritten != NULL ? expr_compile(scope, rewritten) : NULL;
}

static VectorExpr *
compile_operation(ExprScope *scope, Expr *expr)
{
	switch (nodeTag(expr))
	{
		case T_FuncExpr:
		case T_OpExpr:
			return call_compile(scope, expr);
		case T_CoerceViaIO:
			return cast_compile(scope, (CoerceViaIO *) expr);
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
			if (expr_vars(lsecond(((ScalarArrayOpExpr *) expr)->args)) != NIL)
				return any_element_compile(scope, (ScalarArrayOpExpr *) expr);
			return in_list_compile(scope, (ScalarArrayOpExpr *) expr);
		case T_RowCompareExpr:
			return compile_rewritten(scope, rewrite_row_comparison((RowCompareExpr *) expr));
		case T_SubscriptingRef:
			return subscript_compile(scope, (SubscriptingRef *) expr);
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

/* NULL unless the part reads paths of jsonb columns, which need not be loaded whole. */
static VectorExpr *
compile_fields(ExprScope *scope, Expr *expr, bool one_column)
{
	VectorExpr *keyed = one_column ? field_key_compile(scope, expr) : NULL;

	if (keyed != NULL)
		return keyed;

	bool reads_fields;
	FieldUse *use = field_use_find(expr, &reads_fields);

	if (use != NULL)
		return field_compile(scope, use);
	if (!reads_fields)
		return NULL;

	BoolExpr *split = field_split_containment(expr);

	return compile_operation(scope, split != NULL ? &split->xpr : expr);
}

/* Compiles a part that reads columns. */
static VectorExpr *
compile_part(ExprScope *scope, Expr *expr)
{
	bool whole_batches = scope->parent != NULL && !scope->per_entry;
	bool all_kernels = scope->all_kernels;
	const Var *column = whole_batches ? only_column(expr) : NULL;

	/* Kernels on numbers are as fast as looking their results up. */
	if (column != NULL && (column->vartype == NUMERICOID || get_typbyval(column->vartype)) &&
	    (all_kernels || expr_is_vectorized(expr)))
	{
		scope->all_kernels = true;
		column = NULL;
	}

	VectorExpr *node =
		whole_batches && !scope->in_field ? compile_fields(scope, expr, column != NULL) : NULL;

	if (node == NULL)
		node = column != NULL ? entries_compile(scope, expr, column->varattno - 1)
		                      : compile_operation(scope, expr);

	scope->all_kernels = all_kernels;
	if (node == NULL)
		node = rowwise_compile(scope, expr);
	if (whole_batches && exprType((Node *) expr) != BOOLOID && !contain_subplans((Node *) expr))
		expr_share(node);
	return node;
}

bool
expr_aggregate_is_nothrow(const Aggref *aggref)
{
	if (get_func_namespace(aggref->aggfnoid) != PG_CATALOG_NAMESPACE)
		return false;

	const char *name = get_func_name(aggref->aggfnoid);
	Oid type = aggref->aggargtypes != NIL ? linitial_oid(aggref->aggargtypes) : InvalidOid;

	if (strcmp(name, "sum") == 0 || strcmp(name, "avg") == 0)
		return type == INT2OID || type == INT4OID || type == INT8OID || type == NUMERICOID;
	return strcmp(name, "count") == 0 || strcmp(name, "min") == 0 || strcmp(name, "max") == 0;
}

VectorExpr *
expr_compile(ExprScope *scope, Expr *expr)
{
	bool nested = scope->nested;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	expr = strip_labels(expr);
	if (IsA(expr, Aggref))
		scope->hazards +=
			!expr_aggregate_is_nothrow((Aggref *) expr) ||
			!expr_all_nothrow(list_make2(((Aggref *) expr)->args, ((Aggref *) expr)->aggfilter));
	if (is_column(expr))
		return expr_create(scope, expr, sizeof(VectorExpr), column_eval);

	/* Volatile calls must happen in the order that rows and arguments give them. */
	if (!nested && contain_volatile_functions((Node *) expr))
		return rowwise_compile(scope, expr);
	if (!depends_on_row((Node *) expr, NULL))
		return invariant_compile(scope, expr);
	if (!nested && is_too_large((Node *) expr, &(Extent){0}))
		return rowwise_compile(scope, expr);
	scope->nested = true;

	VectorExpr *node = compile_part(scope, expr);

	scope->nested = nested;
	return node;
}

/* What compiling an expression shows. */
typedef struct Findings
{
	bool throws_for_rows;
	bool has_invariants;
	bool invariants_throw;
	bool has_fallbacks;
} Findings;

static Findings
examine(Expr *expr)
{
	if (IsA(expr, Var) || IsA(expr, Const))
		return (Findings){0};

	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "columnar examination", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	ExprScope scope = {.memory = memory};
	ListCell *cell;

	expr_compile(&scope, expr);

	Findings findings = {scope.hazards > 0, scope.invariants != NIL, false, scope.fallbacks != NIL};

	foreach(cell, scope.invariants)
	{
		Expr *source = ((VectorExpr *) lfirst(cell))->source;

		findings.invariants_throw |= !IsA(source, Param) && !IsA(source, SQLValueFunction);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(memory);
	return findings;
}

bool
expr_is_nothrow(Expr *expr)
{
	Findings findings = examine(expr);

	return !findings.throws_for_rows && !findings.invariants_throw;
}

bool
expr_all_nothrow(List *exprs)
{
	ListCell *cell;

	foreach(cell, exprs)
	{
		Expr *expr = lfirst(cell);

		if (expr != NULL && IsA(expr, TargetEntry))
			expr = ((TargetEntry *) expr)->expr;
		if (expr != NULL &&
		    !(IsA(expr, List) ? expr_all_nothrow((List *) expr) : expr_is_nothrow(expr)))
			return false;
	}
	return true;
}

bool
expr_throws_at_once(Expr *expr)
{
	List *args = IsA(expr, OpExpr)              ? ((OpExpr *) expr)->args
	             : IsA(expr, ScalarArrayOpExpr) ? ((ScalarArrayOpExpr *) expr)->args
	                                            : NIL;
	ListCell *cell;

	/* All arguments are evaluated for every row, but not all parts of an argument. */
	foreach(cell, args)
		if (depends_on_row(lfirst(cell), NULL) && examine(lfirst(cell)).has_invariants)
			return false;
	return args != NIL && !examine(expr).throws_for_rows;
}

bool
expr_is_vectorized(Expr *expr)
{
	return !examine(expr).has_fallbacks;
}
