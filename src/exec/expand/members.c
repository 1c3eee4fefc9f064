/*
 * Lists the members of an array or a jsonb value, as unnest() and jsonb's set functions do.
 */
#include "exec/expand/members.h"

#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

static const SetFunction functions[] = {
	{F_UNNEST_ANYARRAY, 0, .has_value = true},
	{F_GENERATE_SERIES_INT4_INT4, 0, .has_value = true, .counts = true},
	{F_GENERATE_SERIES_INT8_INT8, 0, .has_value = true, .counts = true},
	{F_JSONB_ARRAY_ELEMENTS, JB_FARRAY, .has_value = true},
	{F_JSONB_ARRAY_ELEMENTS_TEXT, JB_FARRAY, .has_value = true, .as_text = true},
	{F_JSONB_OBJECT_KEYS, JB_FOBJECT, .has_key = true},
	{F_JSONB_EACH, JB_FOBJECT, .has_key = true, .has_value = true},
	{F_JSONB_EACH_TEXT, JB_FOBJECT, .has_key = true, .has_value = true, .as_text = true},
};

static bool
has_fit_arguments(const SetFunction *function, const FuncExpr *call)
{
	const Const *first = linitial(call->args);

	if (function->counts)
		return IsA(first, Const) && !first->constisnull && first->constvalue == 1;
	return function->container != 0 || !type_is_rowtype(call->funcresulttype);
}

const SetFunction *
set_function_find(const Expr *expr)
{
	const FuncExpr *call = (const FuncExpr *) expr;

	for (Size i = 0; IsA(expr, FuncExpr) && i < lengthof(functions); i++)
		if (functions[i].function == call->funcid)
			return has_fit_arguments(&functions[i], call) ? &functions[i] : NULL;
	return NULL;
}

void
members_init(Members *members, const FuncExpr *call)
{
	*members = (Members){.function = set_function_find(&call->xpr)};
	get_typlenbyvalalign(call->funcresulttype, &members->length, &members->by_value,
	                     &members->alignment);
}

bool
members_open(Members *members, Datum container)
{
	members->count = members->done = 0;
	if (members->function->counts)
	{
		members->count = Max(DatumGetInt64(container), 0);
		return true;
	}
	if (members->function->container == 0)
	{
		ArrayType *array = DatumGetArrayTypeP(container);

		array_iter_setup(&members->elements, (AnyArrayType *) array);
		members->count = ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array));
		return true;
	}
	if (!json_open(json_root(container), members->function->container, &members->keys) ||
	    (members->keys.header & JB_FSCALAR) != 0)
		return false;
	members->count = members->keys.count;
	members->values = members->keys;
	if (members->function->has_key)
		json_seek(&members->values, members->count);
	return true;
}

static void malformed(void) __attribute__((noreturn));

static void
malformed(void)
{
	ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED), errmsg("jsonb value is malformed"));
}

/* The functions look at the kind of container before they ask where to put their rows. */
void
members_reject(const Members *members, Datum container)
{
	OidFunctionCall1(members->function->function, container);
	malformed();
}

static inline Size
take_json(JsonCursor *cursor, bool as_text, Datum *value, bool *isnull)
{
	JsonValue member;

	if (!json_next(cursor, &member))
		malformed();
	*isnull = as_text && member.type == JENTRY_ISNULL;
	if (*isnull)
		return 0;
	*value = as_text ? json_to_text(member) : json_to_jsonb(member);
	return VARSIZE(DatumGetPointer(*value));
}

Size
members_next(Members *members, Datum *values, bool *nulls)
{
	const SetFunction *function = members->function;
	int index = (int) members->done++;
	Size bytes = 0;

	Assert(members->done <= members->count);
	if (function->counts)
	{
		*values = UInt64GetDatum(members->done);
		*nulls = false;
		return 0;
	}
	if (function->container == 0)
	{
		*values = array_iter_next(&members->elements, nulls, index, members->length,
		                          members->by_value, members->alignment);
		return 0;
	}
	if (function->has_key)
		bytes += take_json(&members->keys, true, values++, nulls++);
	if (function->has_value)
		bytes += take_json(&members->values, function->as_text, values, nulls);
	return bytes;
}
