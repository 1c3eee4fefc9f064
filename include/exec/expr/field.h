/*
 * Expressions that read a jsonb column at one constant path, and what they become where a stripe
 * stores that path as a field.
 */
#ifndef COLUMNAR_EXEC_EXPR_FIELD_H
#define COLUMNAR_EXEC_EXPR_FIELD_H

#include "exec/expr/expr.h"
#include "vector/json.h"
#include "vector/json_field.h"
#include "vector/lanes.h"

#include "nodes/parsenodes.h"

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

/* The column, if the expression is its value at a path, as jsonb or as text; else NULL. */
extern Var *field_path_column(Expr *expr);

/* Whether this level of a query has a use for any jsonb column other than to read paths. */
extern bool field_query_reads_documents(Query *query);

/* The whole expression for a kind that the request accepts. */
extern Expr *field_use_rewrite(const FieldUse *use, FieldKind kind);

/* A @> with several keys as an AND of tests with one path each, or else NULL. */
extern BoolExpr *field_split_containment(Expr *expr);

/* field_value.c: the type of a stored kind. */
extern Oid field_kind_type(FieldKind kind);

/* As field_use_rewrite(), for an answer with a `rest`, which is read as the next column. */
extern Expr *field_use_rewrite_with_rest(const FieldUse *use, FieldKind kind);

/* These set `values`, for an access that gives the path's value in one form or tests it. */
extern void field_use_as_text(FieldUse *use);
extern void field_use_as_jsonb(FieldUse *use);
extern void field_use_as_type(FieldUse *use, Oid type); /* by a cast from jsonb */
extern void field_use_as_cast_text(FieldUse *use, Oid type);
extern void field_use_as_null_test(FieldUse *use, NullTestType type);
extern void field_use_as_type_name(FieldUse *use);
extern void field_use_as_comparison(FieldUse *use, const char *name, JsonValue scalar);
extern void field_use_as_list_test(FieldUse *use, const char *name, bool any, Datum array);

/* field.c: the expression node. */
extern VectorExpr *field_compile(ExprScope *scope, FieldUse *use);

/* Compiles one of the forms that an expression may run in. It shares no results with the rest. */
extern VectorExpr *field_compile_variant(ExprScope *scope, Expr *expr, bool reads_fields);

/* The same while the plan runs. */
extern VectorExpr *field_add_variant(ExprScope *scope, Expr *expr, bool reads_fields);

/* field_key.c: NULL unless a key is the same for all rows but no constant, as a parameter is. */
extern VectorExpr *field_key_compile(ExprScope *scope, Expr *expr);

#endif
