/*
 * The expression node that calls a function, by its kernel or row by row.
 */
#ifndef COLUMNAR_EXEC_EXPR_CALL_H
#define COLUMNAR_EXEC_EXPR_CALL_H

#include "exec/expr/tree.h"

typedef struct CallNode
{
	VectorExpr base;
	Call call;
	bool strict;
	VectorExpr **args;
	FunctionCallInfo fcinfo;
	uint64 state_scan;            /* the scan that the kernel's state was prepared for */
	bool state_lasts;             /* it was prepared from constants, for all scans */
	struct VectorBuilder *merged; /* for results of which some come from toasted arguments */
} CallNode;

/* `source` is what EXPLAIN shows if there is no kernel. */
extern CallNode *call_create(ExprScope *scope, Expr *source, Oid function, Oid collation,
                             List *args);

/* Raises core's error if the user may not call the function. */
extern void call_check_permission(const ExprScope *scope, Oid function);

/* The node as a call, or NULL if it is something else. */
extern CallNode *call_from_node(VectorExpr *node);

/* The argument that is a column, if the kernel compares one with an invariant; else -1. */
extern int call_compared_column(const CallNode *node);

/* Evaluates the arguments into node->call.values. */
extern void call_load(CallNode *node, Batch *batch, const Selection *rows);

/* As expr_select(), on the arguments that were loaded. */
extern void call_filter(CallNode *node, const Batch *batch, const Selection *rows, bool want,
                        Selection *out);

#endif
