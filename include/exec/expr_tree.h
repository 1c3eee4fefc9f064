/*
 * The nodes of a compiled expression. Private to the files behind exec/expr.h.
 */
#ifndef COLUMNAR_EXEC_EXPR_TREE_H
#define COLUMNAR_EXEC_EXPR_TREE_H

#include "exec/expr.h"

struct ExprScope
{
	PlanState *parent;          /* NULL when expressions are compiled only to be examined */
	MemoryContext memory;       /* lasts as long as the plan node */
	MemoryContext scan_memory;  /* until the next rescan */
	MemoryContext batch_memory; /* until the next batch */
	ExprContext *row_context;   /* its per-tuple memory is reset after each row */
	uint64 scan_number;         /* never 0 */
	uint64 batch_number;        /* never 0 */
	List *fallbacks;
};

typedef const Vector *(*EvalMethod)(VectorExpr *node, Batch *batch, const Selection *rows);

struct VectorExpr
{
	EvalMethod eval; /* `rows` is not empty */
	ExprScope *scope;
	Expr *source;
	int16 type_length;
	bool by_value;

	Vector result;
	int64 *lanes; /* see expr_lanes() */
	bool *nulls;  /* see expr_nulls() */
};

/* Allocates a zeroed node of `size` bytes that starts with a VectorExpr. */
extern void *expr_create(ExprScope *scope, Expr *source, Size size, EvalMethod eval);

/* The node's own VECTOR_SIZE lanes and NULL flags, allocated at first use. */
extern int64 *expr_lanes(VectorExpr *node);
extern bool *expr_nulls(VectorExpr *node);

/* Brings a value of the node's type into the form of LANES_DATUM, as a copy in `memory`. */
extern Datum expr_keep_datum(const VectorExpr *node, Datum value, MemoryContext memory);

/* expr_rowwise.c: nodes that run PostgreSQL's evaluator, for each row or once per scan. */
extern VectorExpr *rowwise_compile(ExprScope *scope, Expr *expr);
extern VectorExpr *invariant_compile(ExprScope *scope, Expr *expr);

#endif
