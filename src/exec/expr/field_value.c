/*
 * Builds the expressions that stand for the access to a path, given a field of each kind.
 */
#include "exec/expr/field.h"

#include "exec/kernel/kernel.h"
#include "vector/scaled.h"

#include "catalog/namespace.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

Oid
field_kind_type(FieldKind kind)
{
	static const Oid types[FIELD_DOCUMENT] = {[FIELD_STRING] = TEXTOID,
	                                          [FIELD_INTEGER] = INT8OID,
	                                          [FIELD_NUMBER] = NUMERICOID,
	                                          [FIELD_BOOLEAN] = BOOLOID};

	return types[kind];
}

static Expr *
field_as(const FieldUse *use, Oid type)
{
	Var *var = copyObject(use->column);

	var->vartype = type;
	var->vartypmod = -1;
	var->varcollid = type == TEXTOID ? DEFAULT_COLLATION_OID : InvalidOid;
	return &var->xpr;
}

static Const *
make_constant(Oid type, Datum value)
{
	return makeConst(type, -1, get_typcollation(type), get_typlen(type), value, false,
	                 get_typbyval(type));
}

static Expr *
cast_by(Oid function, Expr *arg)
{
	Oid type = get_func_rettype(function);

	return (Expr *) makeFuncExpr(function, type, list_make1(arg), get_typcollation(type),
	                             InvalidOid, COERCE_EXPLICIT_CAST);
}

static Expr *
cast_by_text(Oid type, Expr *arg)
{
	CoerceViaIO *cast = makeNode(CoerceViaIO);

	cast->arg = arg;
	cast->resulttype = type;
	cast->resultcollid = get_typcollation(type);
	cast->coerceformat = COERCE_EXPLICIT_CAST;
	cast->location = -1;
	return &cast->xpr;
}

void
field_use_as_text(FieldUse *use)
{
	use->values[FIELD_STRING] = field_as(use, TEXTOID);
	use->values[FIELD_INTEGER] = cast_by_text(TEXTOID, field_as(use, INT8OID));
	use->values[FIELD_NUMBER] = cast_by_text(TEXTOID, field_as(use, NUMERICOID));
	use->values[FIELD_BOOLEAN] = cast_by(F_TEXT_BOOL, field_as(use, BOOLOID));
}

void
field_use_as_jsonb(FieldUse *use)
{
	for (FieldKind kind = 0; kind < FIELD_DOCUMENT; kind++)
		use->values[kind] = cast_by(F_TO_JSONB, field_as(use, field_kind_type(kind)));
}

void
field_use_as_type(FieldUse *use, Oid type)
{
	if (type == BOOLOID)
		use->values[FIELD_BOOLEAN] = field_as(use, BOOLOID);
	else if (type == NUMERICOID)
	{
		use->values[FIELD_INTEGER] = cast_by(F_NUMERIC_INT8, field_as(use, INT8OID));
		use->values[FIELD_NUMBER] = field_as(use, NUMERICOID);
	}
	else if (type == FLOAT8OID)
	{
		use->values[FIELD_INTEGER] = cast_by(F_FLOAT8_INT8, field_as(use, INT8OID));
		use->values[FIELD_NUMBER] = cast_by(F_FLOAT8_NUMERIC, field_as(use, NUMERICOID));
	}
	else if (type == INT2OID || type == INT4OID || type == INT8OID)
	{
		/* Lanes are sign-extended, so those that fit are the narrower integers already. */
		use->values[FIELD_INTEGER] = field_as(use, type);
		use->limits = integer_limits(type);
	}
}

void
field_use_as_cast_text(FieldUse *use, Oid type)
{
	field_use_as_text(use);
	for (int kind = 0; kind < FIELD_DOCUMENT; kind++)
		use->values[kind] = cast_by_text(type, use->values[kind]);
	field_use_as_type(use, type);
}

static Expr *
make_null_test(const FieldUse *use, FieldKind kind, NullTestType type)
{
	NullTest *test = makeNode(NullTest);

	test->arg = field_as(use, field_kind_type(kind));
	test->nulltesttype = type;
	test->location = -1;
	return &test->xpr;
}

void
field_use_as_null_test(FieldUse *use, NullTestType type)
{
	for (FieldKind kind = 0; kind < FIELD_DOCUMENT; kind++)
		use->values[kind] = make_null_test(use, kind, type);
}

static Expr *
make_choice(const FieldUse *use, FieldKind kind, Expr *if_present, Expr *otherwise)
{
	CaseExpr *choice = makeNode(CaseExpr);
	CaseWhen *present = makeNode(CaseWhen);

	present->expr = make_null_test(use, kind, IS_NOT_NULL);
	present->result = if_present;
	choice->casetype = exprType((Node *) otherwise);
	choice->casecollid = exprCollation((Node *) otherwise);
	choice->args = list_make1(present);
	choice->defresult = otherwise;
	return &choice->xpr;
}

static Node *
read_next_column(Node *node, void *context)
{
	Node *copy = expression_tree_mutator(node, read_next_column, context);

	if (copy != NULL && IsA(copy, Var))
		((Var *) copy)->varattno++;
	return copy;
}

Expr *
field_use_rewrite_with_rest(const FieldUse *use, FieldKind kind)
{
	return make_choice(use, kind, field_use_rewrite(use, kind),
	                   (Expr *) read_next_column((Node *) use->whole, NULL));
}

void
field_use_as_type_name(FieldUse *use)
{
	static const char *const names[FIELD_DOCUMENT] = {[FIELD_STRING] = "string",
	                                                  [FIELD_INTEGER] = "number",
	                                                  [FIELD_NUMBER] = "number",
	                                                  [FIELD_BOOLEAN] = "boolean"};

	for (FieldKind kind = 0; kind < FIELD_DOCUMENT; kind++)
		use->values[kind] =
			make_choice(use, kind, &make_constant(TEXTOID, CStringGetTextDatum(names[kind]))->xpr,
		                (Expr *) makeNullConst(TEXTOID, -1, DEFAULT_COLLATION_OID));
}

/* False if no field of the kind holds such a scalar. */
static bool
scalar_as_kind(JsonValue scalar, FieldKind kind, Datum *value)
{
	int64 integer;
	int scale;

	if (kind == FIELD_STRING && scalar.type == JENTRY_ISSTRING)
		*value = json_to_text(scalar);
	else if (kind == FIELD_BOOLEAN && JBE_ISBOOL(scalar.type))
		*value = BoolGetDatum(scalar.type == JENTRY_ISBOOL_TRUE);
	else if (kind == FIELD_NUMBER && scalar.type == JENTRY_ISNUMERIC)
		*value = json_to_numeric(scalar);
	else if (kind == FIELD_INTEGER && scalar.type == JENTRY_ISNUMERIC &&
	         scaled_from_numeric(json_to_numeric(scalar), &integer, &scale) && scale == 0)
		*value = Int64GetDatum(integer);
	else
		return false;
	return true;
}

/* jsonb orders scalars of one kind as their SQL type does, and strings by the default collation. */
static Oid
find_operator(const char *name, Oid type)
{
	return OpernameGetOprid(list_make2(makeString("pg_catalog"), makeString(pstrdup(name))), type,
	                        type);
}

void
field_use_as_comparison(FieldUse *use, const char *name, JsonValue scalar)
{
	for (FieldKind kind = 0; kind < FIELD_DOCUMENT; kind++)
	{
		Oid type = field_kind_type(kind);
		Datum value;

		if (!scalar_as_kind(scalar, kind, &value))
			continue;
		use->values[kind] =
			make_opclause(find_operator(name, type), BOOLOID, false, field_as(use, type),
		                  &make_constant(type, value)->xpr, InvalidOid, get_typcollation(type));
		set_opfuncid((OpExpr *) use->values[kind]);
	}
}

/* The array's elements as values of the kind, or NULL unless all of them are. */
static Const *
elements_as_kind(ArrayType *array, FieldKind kind)
{
	Oid type = field_kind_type(kind);
	Datum *values;
	bool *nulls;
	int count;
	int16 length;
	bool by_value;
	char alignment;

	get_typlenbyvalalign(type, &length, &by_value, &alignment);
	deconstruct_array(array, JSONBOID, -1, false, TYPALIGN_INT, &values, &nulls, &count);
	for (int i = 0; i < count; i++)
		if (nulls[i] || !scalar_as_kind(json_unwrap(json_root(values[i])), kind, &values[i]))
			return NULL;
	return make_constant(
		get_array_type(type),
		PointerGetDatum(construct_array(values, count, type, length, by_value, alignment)));
}

void
field_use_as_list_test(FieldUse *use, const char *name, bool any, Datum array)
{
	for (FieldKind kind = 0; kind < FIELD_DOCUMENT; kind++)
	{
		Oid type = field_kind_type(kind);
		Const *elements = elements_as_kind(DatumGetArrayTypeP(array), kind);

		if (elements == NULL)
			continue;

		ScalarArrayOpExpr *test = makeNode(ScalarArrayOpExpr);

		test->opno = find_operator(name, type);
		test->useOr = any;
		test->inputcollid = get_typcollation(type);
		test->args = list_make2(field_as(use, type), elements);
		test->location = -1;
		set_sa_opfuncid(test);
		use->values[kind] = &test->xpr;
	}
}
