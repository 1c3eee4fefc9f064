/*
 * Recognizes the paths that an expression reads, and rewrites it for each kind of field.
 */
#include "exec/expr/field.h"

#include "exec/expr/container.h"
#include "exec/kernel/json.h"
#include "vector/scaled.h"

#include "catalog/pg_collation.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_oper.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

/* Each part of a split @> looks its path up again in documents that have no fields. */
#define MAX_SPLIT_KEYS 8

/* A call of a function with a constant second argument, if any, however it was written. */
typedef struct Access
{
	Oid function; /* InvalidOid if it is none */
	Expr *subject;
	Datum constant;
} Access;

static Access
as_access(Expr *expr)
{
	Oid function = InvalidOid;
	List *args = NIL;
	Const *path;

	if (IsA(expr, OpExpr))
	{
		set_opfuncid((OpExpr *) expr);
		function = ((OpExpr *) expr)->opfuncid;
		args = ((OpExpr *) expr)->args;
	}
	else if (IsA(expr, FuncExpr))
	{
		function = ((FuncExpr *) expr)->funcid;
		args = ((FuncExpr *) expr)->args;
	}
	else if (IsA(expr, SubscriptingRef) && (path = subscript_json_path((SubscriptingRef *) expr)))
		return (Access){F_JSONB_EXTRACT_PATH, ((SubscriptingRef *) expr)->refexpr,
		                path->constvalue};
	if (list_length(args) == 1)
		return (Access){function, linitial(args), 0};
	if (list_length(args) != 2 || exprType(linitial(args)) != JSONBOID ||
	    !IsA(lsecond(args), Const) || lsecond_node(Const, args)->constisnull)
		return (Access){InvalidOid, NULL, 0};

	const Const *constant = lsecond(args);

	return (Access){function, linitial(args),
	                constant->constlen == -1
	                    ? PointerGetDatum(PG_DETOAST_DATUM_PACKED(constant->constvalue))
	                    : constant->constvalue};
}

static void
append_key(StringInfo path, Bytes key)
{
	appendBinaryStringInfo(path, key.data, (int) key.size);
	appendStringInfoChar(path, '\0');
}

/* Follows -> and #> down to a column; or ->> or #>> first. NULL if a step could index an array. */
static Var *
parse_path(Expr *expr, bool as_text, StringInfo path)
{
	while (!as_text && IsA(expr, RelabelType))
		expr = ((RelabelType *) expr)->arg;
	if (IsA(expr, Var))
	{
		Var *column = (Var *) expr;

		return !as_text && getBaseType(column->vartype) == JSONBOID ? column : NULL;
	}

	Access access = as_access(expr);
	bool one_key = access.function == (as_text ? F_JSONB_OBJECT_FIELD_TEXT : F_JSONB_OBJECT_FIELD);

	if (!one_key && access.function != (as_text ? F_JSONB_EXTRACT_PATH_TEXT : F_JSONB_EXTRACT_PATH))
		return NULL;

	Var *column = parse_path(access.subject, false, path);
	const JsonSteps *steps = one_key ? NULL : json_steps_parse(access.constant);

	if (one_key)
		append_key(path, text_bytes(access.constant, false));
	for (int i = 0; steps != NULL && i < steps->count; i++)
	{
		if (steps->steps[i].key.data == NULL || steps->steps[i].is_index)
			return NULL;
		append_key(path, steps->steps[i].key);
	}
	return column;
}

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

static void
use_as_text(FieldUse *use)
{
	use->values[FIELD_STRING] = field_as(use, TEXTOID);
	use->values[FIELD_INTEGER] = cast_by_text(TEXTOID, field_as(use, INT8OID));
	use->values[FIELD_NUMBER] = cast_by_text(TEXTOID, field_as(use, NUMERICOID));
	use->values[FIELD_BOOLEAN] = cast_by(F_TEXT_BOOL, field_as(use, BOOLOID));
}

static void
use_as_jsonb(FieldUse *use)
{
	for (FieldKind kind = 0; kind < FIELD_DOCUMENT; kind++)
		use->values[kind] = cast_by(F_TO_JSONB, field_as(use, field_kind_type(kind)));
}

/* Sets the values of the kinds that a cast takes alike from text and from jsonb. */
static void
use_as_type(FieldUse *use, Oid type)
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

static Expr *
make_equality(Oid type, Expr *field, Datum value)
{
	Oid collation = get_typcollation(type);
	Const *constant =
		makeConst(type, -1, collation, get_typlen(type), value, false, get_typbyval(type));
	Oid equality;

	get_sort_group_operators(type, false, true, false, NULL, &equality, NULL, NULL);

	Expr *test =
		make_opclause(equality, BOOLOID, false, field, &constant->xpr, InvalidOid, collation);

	set_opfuncid((OpExpr *) test);
	return test;
}

/* Sets the values of the kinds that can equal a scalar. */
static void
use_as_equality(FieldUse *use, JsonValue scalar)
{
	int64 integer;
	int scale;

	if (scalar.type == JENTRY_ISSTRING)
		use->values[FIELD_STRING] =
			make_equality(TEXTOID, field_as(use, TEXTOID), json_to_text(scalar));
	else if (JBE_ISBOOL(scalar.type))
		use->values[FIELD_BOOLEAN] = make_equality(BOOLOID, field_as(use, BOOLOID),
		                                           BoolGetDatum(scalar.type == JENTRY_ISBOOL_TRUE));
	if (scalar.type != JENTRY_ISNUMERIC)
		return;

	Datum number = json_to_numeric(scalar);

	use->values[FIELD_NUMBER] = make_equality(NUMERICOID, field_as(use, NUMERICOID), number);
	if (scaled_from_numeric(number, &integer, &scale) && scale == 0)
		use->values[FIELD_INTEGER] =
			make_equality(INT8OID, field_as(use, INT8OID), Int64GetDatum(integer));
}

/* Extends the path through the objects of a pattern that have one key, and returns what is left. */
static JsonValue
descend_pattern(JsonValue pattern, StringInfo path)
{
	JsonCursor cursor;
	JsonValue key;

	while (json_open(pattern, JB_FOBJECT, &cursor) && cursor.count == 1 &&
	       json_next(&cursor, &key) && json_next(&cursor, &pattern))
		append_key(path, key.bytes);
	return pattern;
}

static bool
parse_text_access(FieldUse *use, StringInfo path)
{
	CoerceViaIO *cast = IsA(use->access, CoerceViaIO) ? (CoerceViaIO *) use->access : NULL;

	if ((use->column = parse_path(cast != NULL ? cast->arg : use->access, true, path)) == NULL)
		return false;
	use_as_text(use);
	if (cast == NULL)
		return true;
	for (int kind = 0; kind < FIELD_DOCUMENT; kind++)
		use->values[kind] = cast_by_text(cast->resulttype, use->values[kind]);
	use_as_type(use, cast->resulttype);
	return true;
}

static bool
parse_jsonb_access(FieldUse *use, StringInfo path)
{
	Access access = as_access(use->access);
	const Kernel *kernel = kernel_find(access.function);
	const KernelFamily *family = kernel != NULL ? kernel->family : NULL;
	bool is_test = access.function == F_JSONB_CONTAINS || access.function == F_JSONB_EQ;

	if (!is_test && family != &kernels_json_cast && family != &kernels_json_exists)
		access.subject = use->access;
	if ((use->column = parse_path(access.subject, false, path)) == NULL)
		return false;
	use->request.keys_only = family == &kernels_json_exists;
	use->request.nulls_matter = access.function != F_JSONB_CONTAINS;
	use->filter_only = access.function == F_JSONB_CONTAINS;
	if (family == &kernels_json_cast)
		use_as_type(use, exprType((Node *) use->access));
	else if (access.subject == use->access)
		use_as_jsonb(use);
	else if (is_test)
	{
		JsonValue value = json_unwrap(json_root(access.constant));

		use_as_equality(use, use->filter_only ? descend_pattern(value, path) : value);
	}
	return true;
}

/* Whether the expression itself reads a path. If so, describes that. */
static bool
parse_access(Expr *expr, FieldUse *use)
{
	StringInfoData path;

	if (!IsA(expr, OpExpr) && !IsA(expr, FuncExpr) && !IsA(expr, SubscriptingRef) &&
	    !IsA(expr, CoerceViaIO))
		return false;
	*use = (FieldUse){.access = expr, .limits = {PG_INT64_MIN, PG_INT64_MAX}};
	initStringInfo(&path);
	if (!parse_text_access(use, &path))
	{
		resetStringInfo(&path);
		if (!parse_jsonb_access(use, &path))
			path.len = 0;
	}
	if (path.len == 0 && !use->request.keys_only)
	{
		pfree(path.data);
		return false;
	}
	use->request.path = (Bytes){path.data, path.len};
	return true;
}

/* {key: value} */
static JsonValue
make_object(JsonValue key, JsonValue value)
{
	JsonbParseState *state = NULL;
	JsonbValue name = {.type = jbvString,
	                   .val.string = {(int) key.bytes.size, unconstify(char *, key.bytes.data)}};
	JsonbValue member;

	JsonbToJsonbValue(DatumGetJsonbP(json_to_jsonb(value)), &member);
	pushJsonbValue(&state, WJB_BEGIN_OBJECT, NULL);
	pushJsonbValue(&state, WJB_KEY, &name);
	pushJsonbValue(&state, WJB_VALUE, &member);
	return json_root(
		JsonbPGetDatum(JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_OBJECT, NULL))));
}

BoolExpr *
field_split_containment(Expr *expr)
{
	Access access = as_access(expr);
	List *tests = NIL;
	StringInfoData path;
	JsonCursor keys;
	JsonValue key;
	JsonValue value;

	if (!IsA(expr, OpExpr) || access.function != F_JSONB_CONTAINS ||
	    !json_open(json_root(access.constant), JB_FOBJECT, &keys) || keys.count < 2 ||
	    keys.count > MAX_SPLIT_KEYS)
		return NULL;
	initStringInfo(&path);
	if (parse_path(access.subject, false, &path) == NULL)
		return NULL;
	while (keys.index < keys.count && json_next(&keys, &key) &&
	       json_member(json_root(access.constant), key.bytes, &value))
	{
		OpExpr *test = memcpy(palloc(sizeof(OpExpr)), expr, sizeof(OpExpr));

		test->args = list_make2(access.subject,
		                        makeConst(JSONBOID, -1, InvalidOid, -1,
		                                  json_to_jsonb(make_object(key, value)), false, false));
		tests = lappend(tests, test);
	}
	return (BoolExpr *) make_andclause(tests);
}

typedef struct Search
{
	FieldUse first;
	int accesses;
	bool others; /* it depends on the row in some other way too */
} Search;

static bool
find_accesses(Node *node, void *context)
{
	Search *search = context;
	FieldUse use;

	if (node == NULL)
		return false;
	if (field_split_containment((Expr *) node) != NULL)
	{
		search->accesses++;
		search->others = true;
	}
	else if (!parse_access((Expr *) node, &use))
	{
		search->others |= IsA(node, Var) || IsA(node, SubPlan);
		return expression_tree_walker(node, find_accesses, context);
	}
	else if (search->accesses++ == 0)
		search->first = use;
	else
		search->others |= !equal(node, search->first.access);
	return false;
}

static bool
reads_jsonb(Node *node, void *context)
{
	if (node == NULL)
		return false;
	return IsA(node, Var) ? ((Var *) node)->vartype == JSONBOID ||
	                            (((Var *) node)->vartype >= FirstGenbkiObjectId &&
	                             getBaseType(((Var *) node)->vartype) == JSONBOID)
	                      : expression_tree_walker(node, reads_jsonb, context);
}

FieldUse *
field_use_find(Expr *expr, bool *reads_fields)
{
	Search search = {0};

	if (reads_jsonb((Node *) expr, NULL))
		find_accesses((Node *) expr, &search);
	*reads_fields = search.accesses > 0;
	if (search.accesses == 0 || search.others)
		return NULL;

	FieldUse *use = memcpy(palloc(sizeof(FieldUse)), &search.first, sizeof(FieldUse));

	/* What is only good for a filter cannot be computed on. */
	use->whole = expr;
	if (use->filter_only && use->access != expr)
		return NULL;
	for (int kind = 0; kind < FIELD_DOCUMENT; kind++)
		use->request.kinds |= (uint32) (use->values[kind] != NULL) << kind;
	return use;
}

typedef struct Rewrite
{
	const Expr *access;
	Expr *value;
} Rewrite;

static Node *
replace_access(Node *node, void *context)
{
	const Rewrite *rewrite = context;

	if (equal(node, rewrite->access))
		return (Node *) rewrite->value;
	return expression_tree_mutator(node, replace_access, context);
}

Expr *
field_use_rewrite(const FieldUse *use, FieldKind kind)
{
	Assert(use->values[kind] != NULL);
	return (Expr *) replace_access((Node *) use->whole, &(Rewrite){use->access, use->values[kind]});
}
