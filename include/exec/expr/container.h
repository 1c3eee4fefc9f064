/*
 * The expression nodes that look into arrays and jsonb, and are no calls of a function.
 */
#ifndef COLUMNAR_EXEC_EXPR_CONTAINER_H
#define COLUMNAR_EXEC_EXPR_CONTAINER_H

#include "exec/expr/tree.h"

/* These return NULL for what they must leave to the evaluator. */
extern VectorExpr *subscript_compile(ExprScope *scope, SubscriptingRef *expr);

/* = ANY and <> ALL of an array that differs from row to row. */
extern VectorExpr *any_element_compile(ExprScope *scope, ScalarArrayOpExpr *expr);

/* The subscripts as the text[] that #> would take, if they are constants and read jsonb. */
extern Const *subscript_json_path(const SubscriptingRef *expr);

#endif
