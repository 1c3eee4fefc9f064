/*
 * Spells out expressions in terms of those that have kernels.
 */
#include "exec/expr/rewrite.h"

#include "exec/expr/tree.h"

#include "access/stratnum.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"

/* Each field adds two levels to the expression. */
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
