/*
 * Spells out expressions in terms of those that have kernels.
 */
#include "exec/expr/rewrite.h"

#include "exec/expr/tree.h"

#include "access/stratnum.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

/* Each field or argument makes the expression deeper. */
#define MAX_FIELDS 16

typedef enum Strictness
{
	AS_WRITTEN,
	STRICT,
	OR_EQUAL
} Strictness;

/* NULL if the operator family lacks the operator. */
static Expr *
compare_field(const RowCompareExpr *expr, int field, Strictness strictness)
{
	Oid opno = list_nth_oid(expr->opnos, field);
	Oid family = list_nth_oid(expr->opfamilies, field);
	int strategy;
	Oid left;
	Oid right;

	get_op_opfamily_properties(opno, family, false, &strategy, &left, &right);
	if (strictness != AS_WRITTEN)
	{
		if (strategy < BTEqualStrategyNumber)
			strategy = strictness == STRICT ? BTLessStrategyNumber : BTLessEqualStrategyNumber;
		else
			strategy =
				strictness == STRICT ? BTGreaterStrategyNumber : BTGreaterEqualStrategyNumber;
		opno = get_opfamily_member(family, left, right, (int16) strategy);
	}
	if (!OidIsValid(opno))
		return NULL;

	Expr *test = make_opclause(opno, BOOLOID, false, list_nth(expr->largs, field),
	                           list_nth(expr->rargs, field), InvalidOid,
	                           list_nth_oid(expr->inputcollids, field));

	set_opfuncid((OpExpr *) test);
	return test;
}

Expr *
rewrite_row_comparison(const RowCompareExpr *expr)
{
	int last = list_length(expr->opnos) - 1;

	if (last >= MAX_FIELDS || !expr_is_repeatable((Expr *) list_make2(expr->largs, expr->rargs)))
		return NULL;

	Expr *result = compare_field(expr, last, AS_WRITTEN);

	for (int field = last - 1; field >= 0; field--)
	{
		Expr *may_hold = compare_field(expr, field, OR_EQUAL);
		Expr *holds = compare_field(expr, field, STRICT);

		/* A NULL ends a row comparison, but AND and OR go on to the later fields. */
		if (may_hold == NULL || holds == NULL || (field == 0 && !expr_is_nothrow(result)))
			return NULL;
		result = make_andclause(list_make2(may_hold, make_orclause(list_make2(holds, result))));
	}
	return result;
}

static Expr *
printed_or_empty(Expr *value)
{
	CoalesceExpr *choice = makeNode(CoalesceExpr);
	Oid type = exprType((Node *) value);

	if (type != TEXTOID && type != VARCHAROID)
	{
		CoerceViaIO *cast = makeNode(CoerceViaIO);

		cast->arg = value;
		cast->resulttype = TEXTOID;
		cast->resultcollid = DEFAULT_COLLATION_OID;
		cast->coerceformat = COERCE_EXPLICIT_CAST;
		value = &cast->xpr;
	}
	choice->coalescetype = TEXTOID;
	choice->coalescecollid = DEFAULT_COLLATION_OID;
	choice->args = list_make2(value, makeConst(TEXTOID, -1, DEFAULT_COLLATION_OID, -1,
	                                           CStringGetTextDatum(""), false, false));
	return &choice->xpr;
}

Expr *
rewrite_concat(const FuncExpr *call)
{
	if (call->funcvariadic || list_length(call->args) > MAX_FIELDS)
		return NULL;

	Expr *result = printed_or_empty(linitial(call->args));
	ListCell *cell;

	for_each_from(cell, call->args, 1)
		result = (Expr *) makeFuncExpr(F_TEXTCAT, TEXTOID,
		                               list_make2(result, printed_or_empty(lfirst(cell))),
		                               call->funccollid, call->inputcollid, COERCE_EXPLICIT_CALL);
	return result;
}
