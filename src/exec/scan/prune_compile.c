/*
 * Recognizes the quals that zone maps can answer.
 */
#include "exec/scan/prune.h"

#include "exec/expr/effects.h"
#include "exec/expr/field.h"
#include "exec/kernel/ordered.h"

#include "access/nbtree.h"
#include "catalog/pg_type.h"
#include "datatype/timestamp.h"
#include "exec/expr/rewrite.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/pg_locale.h"
#include "utils/typcache.h"

static ZoneTest *compile_test(Expr *expr, List *scan_tlist, bool nested);

static void
describe_type(Oid typid, ColumnType *type)
{
	TypeCacheEntry *entry = lookup_type_cache(typid, 0);

	type->length = entry->typlen;
	type->by_value = entry->typbyval;
	type->alignment = entry->typalign;
	type->packable = entry->typlen == -1 && entry->typstorage != TYPSTORAGE_PLAIN;
	type->order = column_type_order(entry->typtype == TYPTYPE_DOMAIN ? getBaseType(typid) : typid);
}

static Oid
btree_family(Oid typid)
{
	return lookup_type_cache(typid, TYPECACHE_BTREE_OPFAMILY)->btree_opf;
}

int
prune_operator_strategy(Oid opno, Oid collation, Oid stored, ColumnType *type)
{
	Oid left;
	Oid right;

	describe_type(stored, type);
	if (type->order == ORDER_NONE || !OidIsValid(opno))
		return InvalidStrategy;
	op_input_types(opno, &left, &right);
	if (column_type_order(left) != type->order || column_type_order(right) != type->order)
		return InvalidStrategy;

	int strategy = get_op_opfamily_strategy(opno, btree_family(left));

	if (!type_is_collatable(left))
		return strategy;
	if (!OidIsValid(collation))
		return InvalidStrategy;
	if (strategy == BTEqualStrategyNumber ? get_collation_isdeterministic(collation)
	                                      : COLLATION_IS_C(collation))
		return strategy;
	return InvalidStrategy;
}

/* The table's column that the expression is, or NULL. */
static Var *
as_column(Expr *expr, List *scan_tlist)
{
	while (IsA(expr, RelabelType))
		expr = ((RelabelType *) expr)->arg;
	if (!IsA(expr, Var))
		return NULL;

	TargetEntry *entry = list_nth(scan_tlist, ((Var *) expr)->varattno - 1);
	Var *column = castNode(Var, entry->expr);

	return column->varattno > 0 ? column : NULL;
}

static ZoneTest *
make_test(TestKind kind, const Var *column)
{
	ZoneTest *test = palloc0(sizeof(ZoneTest));

	test->kind = kind;
	test->column = column != NULL ? column->varattno - 1 : -1;
	return test;
}

/* Under AND or OR it cannot be told whether a row would get to an operand that throws. */
static ZoneTest *
with_operand(ZoneTest *test, Expr *operand, bool nested)
{
	Node *operands = (Node *) lcons(operand, ordered_calls_parameters(test->calls));

	test->operands = (List *) operands;
	if (IsA(operand, Const) && list_length(test->operands) == 1)
		return test;
	if (contain_var_clause(operands) || contain_subplans(operands) ||
	    contain_volatile_functions(operands))
		return NULL;
	test->operand_can_throw = !expr_all_nothrow(test->operands);
	test->params = effects_expr_params(operands, NIL);
	return nested && test->operand_can_throw ? NULL : test;
}

static bool
is_integer(Oid typid)
{
	return typid == INT2OID || typid == INT4OID || typid == INT8OID;
}

/* Finds how to compare the column with a value of the operator's other type. */
static bool
choose_comparison(ZoneTest *test, Oid opno)
{
	Oid left;
	Oid right;

	op_input_types(opno, &left, &right);
	test->searchable =
		test->calls == NIL && (left == right || (is_integer(left) && is_integer(right)));
	if (left == right)
		return true;

	Oid proc = get_opfamily_proc(btree_family(left), left, right, BTORDER_PROC);

	if (!OidIsValid(proc) || !test->type.by_value)
		return false;
	test->compare = palloc(sizeof(FmgrInfo));
	fmgr_info(proc, test->compare);

	/* Where clocks were changed, a later local time can be an earlier instant. */
	if (right == TIMESTAMPTZOID)
		test->slack = left == DATEOID ? 2 : 2 * USECS_PER_DAY;
	return true;
}

/* NULL unless the subject is a column, or an expression that keeps the order of one. */
static ZoneTest *
compile_comparison(TestKind kind, Expr *subject, Oid opno, Oid collation, List *scan_tlist)
{
	List *calls;
	Var *column = as_column(ordered_calls_strip(subject, &calls), scan_tlist);

	if (column == NULL)
		return NULL;

	ZoneTest *test = make_test(kind, column);

	while (IsA(subject, RelabelType))
		subject = ((RelabelType *) subject)->arg;

	Oid type = calls != NIL ? exprType((Node *) subject) : column->vartype;

	test->calls = calls;
	test->strategy = prune_operator_strategy(opno, collation, type, &test->type);
	if (test->strategy == InvalidStrategy && OidIsValid(opno))
	{
		opno = get_negator(opno);
		test->negated = true;
		test->strategy = prune_operator_strategy(opno, collation, type, &test->type);
		if (test->strategy != BTEqualStrategyNumber)
			return NULL;
	}
	return test->strategy != InvalidStrategy && choose_comparison(test, opno) ? test : NULL;
}

static ZoneTest *
compile_pattern(Oid function, List *args, Oid collation, List *scan_tlist, bool nested)
{
	if (function != F_TEXTLIKE && function != F_STARTS_WITH)
		return NULL;

	Var *column = as_column(linitial(args), scan_tlist);

	if (column == NULL || !OidIsValid(collation) || !get_collation_isdeterministic(collation))
		return NULL;

	ZoneTest *test = make_test(function == F_TEXTLIKE ? TEST_LIKE : TEST_PREFIX, column);

	describe_type(column->vartype, &test->type);
	return test->type.order == ORDER_BYTES ? with_operand(test, lsecond(args), nested) : NULL;
}

static ZoneTest *
compile_operator(OpExpr *op, List *scan_tlist, bool nested)
{
	if (list_length(op->args) != 2)
		return NULL;

	ZoneTest *test = compile_pattern(op->opfuncid, op->args, op->inputcollid, scan_tlist, nested);

	for (int side = 0; test == NULL && side < 2; side++)
	{
		test = compile_comparison(TEST_COMPARE, list_nth(op->args, side),
		                          side == 0 ? op->opno : get_commutator(op->opno), op->inputcollid,
		                          scan_tlist);
		if (test != NULL)
			test = with_operand(test, list_nth(op->args, 1 - side), nested);
	}
	return test;
}

static ZoneTest *
compile_in(ScalarArrayOpExpr *op, List *scan_tlist, bool nested)
{
	ZoneTest *test =
		compile_comparison(TEST_IN, linitial(op->args), op->opno, op->inputcollid, scan_tlist);

	if (test == NULL || !op->useOr || test->strategy != BTEqualStrategyNumber || test->negated ||
	    (test->compare != NULL && !test->searchable))
		return NULL;
	return with_operand(test, lsecond(op->args), nested);
}

static ZoneTest *
compile_is_null(Expr *arg, bool negated, List *scan_tlist)
{
	Var *column = as_column(arg, scan_tlist);
	ZoneTest *test = column != NULL ? make_test(TEST_IS_NULL, column) : NULL;

	if (test != NULL)
		test->negated = negated;
	return test;
}

static ZoneTest *
compile_boolean(Expr *arg, BoolTestType kind, List *scan_tlist)
{
	Var *column = as_column(arg, scan_tlist);

	if (column == NULL || kind == IS_UNKNOWN || kind == IS_NOT_UNKNOWN)
		return compile_is_null(arg, kind == IS_NOT_UNKNOWN, scan_tlist);

	ZoneTest *test = make_test(TEST_COMPARE, column);

	describe_type(column->vartype, &test->type);
	test->strategy = BTEqualStrategyNumber;
	test->null_passes = kind == IS_NOT_TRUE || kind == IS_NOT_FALSE;
	test->operands = list_make1(makeBoolConst(kind == IS_TRUE || kind == IS_NOT_FALSE, false));
	return test->type.order == ORDER_SIGNED && test->type.length == 1 ? test : NULL;
}

static ZoneTest *
compile_connective(BoolExpr *expr, List *scan_tlist)
{
	if (expr->boolop == NOT_EXPR)
		return compile_boolean(linitial(expr->args), IS_FALSE, scan_tlist);

	ZoneTest *test = make_test(expr->boolop == AND_EXPR ? TEST_AND : TEST_OR, NULL);
	int answered = 0;
	ListCell *cell;

	foreach(cell, expr->args)
	{
		test->parts = lappend(test->parts, compile_test(lfirst(cell), scan_tlist, true));
		answered += llast(test->parts) != NULL;
	}
	return answered >= (test->kind == TEST_AND ? 1 : list_length(expr->args)) ? test : NULL;
}

/* The expression's tests for the kinds of field that a stripe may have at its path. */
static ZoneTest *
compile_field(const FieldUse *use, List *scan_tlist, bool nested)
{
	List *tlist = copyObject(scan_tlist);
	Var *column = as_column(&use->column->xpr, tlist);
	ZoneTest *test = make_test(TEST_FIELD, column);
	bool answered = false;

	test->field = use;
	for (FieldKind kind = 0; kind < FIELD_DOCUMENT; kind++)
	{
		column->vartype = field_kind_type(kind);
		test->parts =
			lappend(test->parts, use->values[kind] != NULL
		                             ? compile_test(field_use_rewrite(use, kind), tlist, nested)
		                             : NULL);
		answered |= llast(test->parts) != NULL;
	}
	return answered ? test : NULL;
}

static ZoneTest *
compile_test(Expr *expr, List *scan_tlist, bool nested)
{
	check_stack_depth();

	bool reads_fields;
	FieldUse *use = field_use_find(expr, &reads_fields);
	BoolExpr *split = reads_fields ? field_split_containment(expr) : NULL;

	if (use != NULL && use->request.path.size > 0)
		return compile_field(use, scan_tlist, nested);
	if (split != NULL)
		return compile_connective(split, scan_tlist);
	switch (nodeTag(expr))
	{
		case T_Var:
			return compile_boolean(expr, IS_TRUE, scan_tlist);
		case T_BooleanTest:
			return compile_boolean(((BooleanTest *) expr)->arg,
			                       ((BooleanTest *) expr)->booltesttype, scan_tlist);
		case T_NullTest:
		{
			NullTest *test = (NullTest *) expr;

			if (test->argisrow)
				return NULL;
			return compile_is_null(test->arg, test->nulltesttype == IS_NOT_NULL, scan_tlist);
		}
		case T_BoolExpr:
			return compile_connective((BoolExpr *) expr, scan_tlist);
		case T_OpExpr:
			return compile_operator((OpExpr *) expr, scan_tlist, nested);
		case T_ScalarArrayOpExpr:
			return compile_in((ScalarArrayOpExpr *) expr, scan_tlist, nested);
		case T_RowCompareExpr:
		{
			Expr *expanded = rewrite_row_comparison((RowCompareExpr *) expr);

			return expanded != NULL ? compile_test(expanded, scan_tlist, nested) : NULL;
		}
		case T_FuncExpr:
		{
			FuncExpr *call = (FuncExpr *) expr;

			return compile_pattern(call->funcid, call->args, call->inputcollid, scan_tlist, nested);
		}
		default:
			return NULL;
	}
}

ZoneTest *
prune_compile(Expr *qual, List *scan_tlist)
{
	return compile_test(qual, scan_tlist, false);
}
