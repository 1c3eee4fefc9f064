/*
 * Spells out expressions in terms of those that have kernels. Each returns NULL if the result
 * could differ from the original in a value, an error or a side effect.
 */
#ifndef COLUMNAR_EXEC_EXPR_REWRITE_H
#define COLUMNAR_EXEC_EXPR_REWRITE_H

#include "compat.h"

#include "nodes/primnodes.h"

/* (a, b) > (x, y) as a >= x AND (a > x OR b > y). */
extern Expr *rewrite_row_comparison(const RowCompareExpr *expr);

/* concat(a, b) as coalesce(a::text, '') || coalesce(b::text, ''), with casts through text. */
extern Expr *rewrite_concat(const FuncExpr *call);

#endif
