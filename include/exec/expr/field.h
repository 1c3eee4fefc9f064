/*
 * Expressions that read a jsonb column at one constant path, and what they become where a stripe
 * stores that path as a field.
 */
#ifndef COLUMNAR_EXEC_EXPR_FIELD_H
#define COLUMNAR_EXEC_EXPR_FIELD_H

#include "exec/expr/expr.h"
#include "vector/json_field.h"
#include "vector/lanes.h"

typedef struct FieldUse
{
	Expr *whole; /* depends on the row through `access` alone */
	Expr *access;
	Var *column;
	FieldRequest request;

	/* What stands for `access`, given a field of each kind in the place of the column. */
	Expr *values[FIELD_DOCUMENT];
	LaneRange limits; /* within which a FIELD_INTEGER must lie for that */
	bool filter_only; /* it may be NULL where `access` is false */
} FieldUse;

/* NULL unless the expression depends on the row through one path. Tells whether it reads any. */
extern FieldUse *field_use_find(Expr *expr, bool *reads_fields);

/* The type of a stored kind. */
extern Oid field_kind_type(FieldKind kind);

/* The whole expression for a kind that the request accepts. */
extern Expr *field_use_rewrite(const FieldUse *use, FieldKind kind);

/* A @> with several keys as an AND of tests with one path each, or else NULL. */
extern BoolExpr *field_split_containment(Expr *expr);

/* field.c: the expression node. */
extern VectorExpr *field_compile(ExprScope *scope, FieldUse *use);

#endif
