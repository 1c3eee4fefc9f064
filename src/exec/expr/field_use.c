/*
 * Recognizes the paths that an expression reads.
 */
#include "exec/expr/field.h"

#include "exec/expr/container.h"
#include "exec/kernel/json.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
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
	check_stack_depth();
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
	if (cast != NULL)
		field_use_as_cast_text(use, cast->resulttype);
	else
		field_use_as_text(use);
	return true;
}

/* The SQL operator that compares scalars as the function does, or NULL. */
static const char *
comparison_name(Oid function)
{
	static const struct
	{
		Oid function;
		const char *name;
	} comparisons[] = {{F_JSONB_CONTAINS, "="}, {F_JSONB_EQ, "="},  {F_JSONB_NE, "<>"},
	                   {F_JSONB_LT, "<"},       {F_JSONB_LE, "<="}, {F_JSONB_GT, ">"},
	                   {F_JSONB_GE, ">="}};

	for (Size i = 0; i < lengthof(comparisons); i++)
		if (comparisons[i].function == function)
			return comparisons[i].name;
	return NULL;
}

static bool
parse_null_test(FieldUse *use, StringInfo path)
{
	const NullTest *test = (const NullTest *) use->access;

	if ((use->column = parse_path(test->arg, false, path)) == NULL)
		return false;
	use->request.keys_only = use->request.nulls_matter = true;
	field_use_as_null_test(use, test->nulltesttype);
	return true;
}

static bool
parse_list_test(FieldUse *use, StringInfo path)
{
	ScalarArrayOpExpr *test = (ScalarArrayOpExpr *) use->access;
	const Const *list = lsecond(test->args);

	set_sa_opfuncid(test);

	const char *comparison = comparison_name(test->opfuncid);

	if (comparison == NULL || test->opfuncid == F_JSONB_CONTAINS || !IsA(list, Const) ||
	    list->constisnull || (use->column = parse_path(linitial(test->args), false, path)) == NULL)
		return false;
	use->request.nulls_matter = true;
	if (path->len > 0)
		field_use_as_list_test(use, comparison, test->useOr, list->constvalue);
	return true;
}

static bool
parse_jsonb_access(FieldUse *use, StringInfo path)
{
	Access access = as_access(use->access);
	const Kernel *kernel = kernel_find(access.function);
	const KernelFamily *family = kernel != NULL ? kernel->family : NULL;
	const char *comparison = comparison_name(access.function);
	bool keys_only = family == &kernels_json_exists || family == &kernels_json_typeof;

	if (comparison == NULL && family != &kernels_json_cast && !keys_only)
		access.subject = use->access;
	if ((use->column = parse_path(access.subject, false, path)) == NULL)
		return false;
	use->request.keys_only = keys_only;
	use->request.nulls_matter = access.function != F_JSONB_CONTAINS;
	use->filter_only = access.function == F_JSONB_CONTAINS;
	if (family == &kernels_json_cast)
		field_use_as_type(use, exprType((Node *) use->access));
	else if (family == &kernels_json_typeof)
		field_use_as_type_name(use);
	else if (access.subject == use->access)
		field_use_as_jsonb(use);
	else if (comparison != NULL)
	{
		JsonValue value = json_unwrap(json_root(access.constant));

		field_use_as_comparison(use, comparison,
		                        use->filter_only ? descend_pattern(value, path) : value);
	}
	return true;
}

/* Whether the expression itself reads a path. If so, describes that. */
static bool
parse_access(Expr *expr, FieldUse *use)
{
	bool (*parse)(FieldUse * use, StringInfo path) = parse_jsonb_access;
	StringInfoData path;

	if (IsA(expr, NullTest))
		parse = parse_null_test;
	else if (IsA(expr, ScalarArrayOpExpr))
		parse = parse_list_test;
	else if (!IsA(expr, OpExpr) && !IsA(expr, FuncExpr) && !IsA(expr, SubscriptingRef) &&
	         !IsA(expr, CoerceViaIO))
		return false;
	*use = (FieldUse){.access = expr, .limits = {PG_INT64_MIN, PG_INT64_MAX}};
	initStringInfo(&path);
	if (!parse_text_access(use, &path))
	{
		resetStringInfo(&path);
		if (!parse(use, &path))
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

Var *
field_path_column(Expr *expr)
{
	StringInfoData path;

	initStringInfo(&path);

	Var *column = parse_path(expr, true, &path);

	if (column == NULL)
		column = parse_path(expr, false, &path);
	if (path.len == 0)
		column = NULL;
	pfree(path.data);
	return column;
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

static bool
reads_documents(Node *node, void *context)
{
	FieldUse use;

	if (node == NULL || field_split_containment((Expr *) node) != NULL ||
	    parse_access((Expr *) node, &use))
		return false;
	return IsA(node, Var) ? ((Var *) node)->vartype == JSONBOID
	                      : expression_tree_walker(node, reads_documents, context);
}

bool
field_query_reads_documents(Query *query)
{
	return query_tree_walker(query, reads_documents, NULL,
	                         QTW_IGNORE_RC_SUBQUERIES | QTW_IGNORE_JOINALIASES);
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
