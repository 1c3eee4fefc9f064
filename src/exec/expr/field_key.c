/*
 * Runs an expression on a jsonb column whose keys are not constants, but the same for all rows of a
 * scan. It runs as written until rows have reached every key, so computing one raises no new error.
 * Then it is compiled again with the keys' values, and can read fields.
 */
#include "exec/expr/field.h"

#include "exec/expr/tree.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"

/* What is compiled stays until the plan ends, so rescans with yet other keys run as written. */
#define MAX_BINDINGS 32

typedef struct Binding
{
	Expr *expr; /* with constant keys */
	VectorExpr *compiled;
} Binding;

typedef struct KeyNode
{
	VectorExpr base;
	VectorExpr *written;
	List *keys; /* the invariant nodes within that */
	List *bindings;
	VectorExpr *current;
	uint64 scan_number; /* in which `current` was chosen */
} KeyNode;

/* The arguments of a call on jsonb whose second one is such a key, or else NIL. */
static List *
keyed_arguments(Node *node)
{
	List *args = IsA(node, OpExpr)     ? ((OpExpr *) node)->args
	             : IsA(node, FuncExpr) ? ((FuncExpr *) node)->args
	                                   : NIL;

	return list_length(args) == 2 && !IsA(lsecond(args), Const) &&
	               exprType(linitial(args)) == JSONBOID && expr_vars(lsecond(args)) == NIL
	           ? args
	           : NIL;
}

static Expr *
unlabeled(Expr *expr)
{
	while (IsA(expr, RelabelType))
		expr = ((RelabelType *) expr)->arg;
	return expr;
}

static bool
collect_keys(Node *node, void *keys)
{
	if (node == NULL)
		return false;

	List *args = keyed_arguments(node);

	if (args != NIL)
		*(List **) keys = lappend(*(List **) keys, unlabeled(lsecond(args)));
	return expression_tree_walker(node, collect_keys, keys);
}

static Node *
bind_keys(Node *node, void *keys)
{
	if (node == NULL)
		return NULL;

	Node *copy = expression_tree_mutator(node, bind_keys, keys);
	List *args = keyed_arguments(copy);
	ListCell *cell;

	foreach(cell, args != NIL ? (List *) keys : NIL)
	{
		const VectorExpr *key = lfirst(cell);
		Node *arg = lsecond(args);

		if (equal(unlabeled((Expr *) arg), key->source))
			lsecond(args) =
				makeConst(exprType(arg), exprTypmod(arg), exprCollation(arg), key->type_length,
			              key->result.datums[0], vector_is_null(&key->result, 0), key->by_value);
	}
	return copy;
}

static VectorExpr *
find_binding(KeyNode *node)
{
	ExprScope *scope = node->base.scope;
	MemoryContext caller = MemoryContextSwitchTo(scope->scan_memory);
	Expr *expr = (Expr *) bind_keys((Node *) node->base.source, node->keys);
	ListCell *cell;

	MemoryContextSwitchTo(caller);
	foreach(cell, node->bindings)
		if (equal(((Binding *) lfirst(cell))->expr, expr))
			return ((Binding *) lfirst(cell))->compiled;
	if (list_length(node->bindings) == MAX_BINDINGS)
		return node->written;
	MemoryContextSwitchTo(scope->memory);

	Binding *binding = palloc(sizeof(Binding));

	*binding = (Binding){copyObjectImpl(expr), field_add_variant(scope, expr, true)};
	node->bindings = lappend(node->bindings, binding);
	MemoryContextSwitchTo(caller);
	return binding->compiled;
}

static VectorExpr *
choose_form(KeyNode *node)
{
	ListCell *cell;

	if (node->scan_number == node->base.scope->scan_number)
		return node->current;
	foreach(cell, node->keys)
		if (!invariant_is_known(lfirst(cell)))
			return node->written;
	node->current = find_binding(node);
	node->scan_number = node->base.scope->scan_number;
	return node->current;
}

static const Vector *
key_eval(VectorExpr *base, Batch *batch, const Selection *rows)
{
	return expr_eval(choose_form((KeyNode *) base), batch, rows);
}

static void
key_select(VectorExpr *base, Batch *batch, const Selection *rows, bool want, Selection *out)
{
	expr_select(choose_form((KeyNode *) base), batch, rows, want, out);
}

VectorExpr *
field_key_compile(ExprScope *scope, Expr *expr)
{
	int earlier = list_length(scope->invariants);
	List *keys = NIL;
	ListCell *cell;

	collect_keys((Node *) expr, (void *) &keys);
	if (keys == NIL)
		return NULL;

	KeyNode *node = expr_create(scope, expr, sizeof(KeyNode), key_eval);

	node->base.select = key_select;
	node->written = field_compile_variant(scope, expr, false);
	for_each_from(cell, scope->invariants, earlier)
		if (list_member(keys, ((VectorExpr *) lfirst(cell))->source))
			node->keys = lappend(node->keys, lfirst(cell));

	/* What the evaluator runs row by row computes its keys itself. */
	return node->keys != NIL ? &node->base : node->written;
}
