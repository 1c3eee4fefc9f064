/*
 * Binds jsonb's operators and casts to the functions that read documents in place.
 */
#include "exec/kernel/json.h"

#include "vector/scaled.h"

#include "catalog/pg_type.h"
#include "common/string.h"
#include "utils/array.h"
#include "utils/builtins.h"

static inline JsonValue
argument_root(const Call *call, int arg, int row)
{
	return json_root(call->values[arg]->datums[vector_lane(call->values[arg], row)]);
}

JsonSteps *
json_steps_parse(Datum array)
{
	Datum *elements;
	bool *nulls;
	int count;

	deconstruct_array(DatumGetArrayTypeP(array), TEXTOID, -1, false, TYPALIGN_INT, &elements,
	                  &nulls, &count);

	JsonSteps *result =
		MemoryContextAllocHuge(CurrentMemoryContext, sizeof(JsonSteps) + count * sizeof(JsonStep));

	result->count = count;
	for (int i = 0; i < count; i++)
	{
		char *key = nulls[i] ? NULL : TextDatumGetCString(elements[i]);
		JsonStep *step = &result->steps[i];
		char *end;

		*step = (JsonStep){0};
		if (key == NULL)
			continue;
		step->key = (Bytes){key, strlen(key)};
		errno = 0;
		step->index = strtoint(key, &end, 10);
		step->is_index = end != key && *end == '\0' && errno == 0;
	}
	return result;
}

static void *
steps_prepare(const Call *call)
{
	return json_steps_parse(call_setting(call, 1));
}

static inline bool
find_member(const Call *call, int row, JsonValue *value)
{
	Datum key = call->values[1]->datums[vector_lane(call->values[1], row)];

	if (call->types[1] == INT4OID)
		return json_element(argument_root(call, 0, row), DatumGetInt32(key), value);
	return json_member(argument_root(call, 0, row), text_bytes(key, false), value);
}

static inline bool
follow_path(const Call *call, int row, JsonValue *value)
{
	const JsonSteps *path = call->state;

	*value = json_unwrap(argument_root(call, 0, row));
	for (const JsonStep *step = path->steps; step < path->steps + path->count; step++)
		if (step->key.data == NULL ||
		    !(json_member(*value, step->key, value) ||
		      (step->is_index && json_element(*value, step->index, value))))
			return false;
	return true;
}

static pg_attribute_always_inline const Vector *
extract(Call *call, bool (*find)(const Call *, int, JsonValue *), const Selection *rows,
        LaneBuffer *out)
{
	bool as_text = call->kernel->operation;
	bool *nulls = palloc0(VECTOR_SIZE);
	Vector *result = lanes_publish(out);
	Size bytes = 0;

	foreach_row(row, rows)
	{
		JsonValue value;

		if (!find(call, row, &value) || (as_text && value.type == JENTRY_ISNULL))
		{
			nulls[row] = true;
			result->nulls = nulls;
			continue;
		}
		if (bytes + value.bytes.size > KERNEL_MAX_RESULT_BYTES)
			return NULL;

		Datum datum = as_text ? json_to_text(value) : json_to_jsonb(value);

		bytes += VARSIZE(DatumGetPointer(datum));
		out->integers[row] = (int64) datum;
	}
	return result;
}

static const Vector *
member_eval(Call *call, const Selection *rows, LaneBuffer *out)
{
	return extract(call, find_member, rows, out);
}

static const Vector *
path_eval(Call *call, const Selection *rows, LaneBuffer *out)
{
	return extract(call, follow_path, rows, out);
}

static void *
exists_prepare(const Call *call)
{
	if (call->types[1] != TEXTOID)
		return steps_prepare(call);

	JsonSteps *keys = palloc0(sizeof(JsonSteps) + sizeof(JsonStep));

	keys->count = 1;
	keys->steps[0].key = text_bytes(call_setting(call, 1), false);
	return keys;
}

static bool
exists_select(Call *call, const Selection *rows, Selection *out)
{
	const JsonSteps *keys = call->state;
	bool all = call->kernel->operation == EXISTS_ALL;
	bool verdicts[VECTOR_SIZE] = {0};

	foreach_row(row, rows)
	{
		verdicts[row] = all;
		for (int i = 0; i < keys->count && verdicts[row] == all; i++)
			if (keys->steps[i].key.data != NULL)
				verdicts[row] = json_exists(argument_root(call, 0, row), keys->steps[i].key);
	}
	select_flagged(verdicts, true, rows, out);
	return true;
}

/* The operation is the number of the argument that holds the other. */
static bool
contains_select(Call *call, const Selection *rows, Selection *out)
{
	int outer = call->kernel->operation;
	bool verdicts[VECTOR_SIZE] = {0};

	foreach_row(row, rows)
		verdicts[row] =
			json_contains(argument_root(call, outer, row), argument_root(call, 1 - outer, row));
	select_flagged(verdicts, true, rows, out);
	return true;
}

/* False unless the number converts without rounding twice, and fits the type. */
static bool
convert_number(Datum numeric, Oid type, int64 *result)
{
	int scale;

	if (!scaled_from_numeric(numeric, result, &scale))
		return false;
	if (type == FLOAT8OID)
	{
		int64 digits = *result;

		*result = (int64) Float8GetDatum((double) digits / (double) scaled_power_of_ten(scale));
		return digits == (int64) (double) digits;
	}
	return scale == 0 && range_covers(integer_limits(type), (LaneRange){*result, *result});
}

static const Vector *
cast_eval(Call *call, const Selection *rows, LaneBuffer *out)
{
	Oid type = call->result_type;

	foreach_row(row, rows)
	{
		JsonValue value = json_unwrap(argument_root(call, 0, row));

		if (type == BOOLOID ? !JBE_ISBOOL(value.type) : value.type != JENTRY_ISNUMERIC)
			return NULL;
		if (type == BOOLOID)
			out->integers[row] = value.type == JENTRY_ISBOOL_TRUE;
		else if (type == NUMERICOID)
			out->integers[row] = (int64) json_to_numeric(value);
		else if (!convert_number(json_to_numeric(value), type, &out->integers[row]))
			return NULL;
	}
	return lanes_publish(out);
}

static const char *
type_name(JsonValue value)
{
	JsonCursor cursor;

	if (value.type == JENTRY_ISCONTAINER)
		return json_open(value, JB_FOBJECT, &cursor) ? "object" : "array";
	if (JBE_ISBOOL(value.type))
		return "boolean";
	return value.type == JENTRY_ISSTRING    ? "string"
	       : value.type == JENTRY_ISNUMERIC ? "number"
	                                        : "null";
}

static const Vector *
typeof_eval(Call *call, const Selection *rows, LaneBuffer *out)
{
	const char *last = NULL;
	Datum name = 0;

	foreach_row(row, rows)
	{
		const char *own = type_name(json_unwrap(argument_root(call, 0, row)));

		if (own != last)
			name = CStringGetTextDatum(last = own);
		out->integers[row] = (int64) name;
	}
	return lanes_publish(out);
}

/* The types that fields have. */
static bool
wrap_accepts(const Call *call)
{
	Oid type = call->types[0];

	return type == TEXTOID || type == INT8OID || type == NUMERICOID || type == BOOLOID;
}

/* False for a numeric that is not finite, or has many digits. */
static bool
make_scalar(const Call *call, int row, char *room, JsonValue *scalar)
{
	const Vector *values = call->values[0];
	Oid type = call->types[0];
	int64 value = values->integers[vector_lane(values, row)];
	int scale = type == NUMERICOID ? values->scale : 0;

	if (type == TEXTOID)
		*scalar = (JsonValue){JENTRY_ISSTRING, text_bytes((Datum) value, false)};
	else if (type == BOOLOID)
		*scalar = (JsonValue){value ? JENTRY_ISBOOL_TRUE : JENTRY_ISBOOL_FALSE, {room, 0}};
	else if (type == INT8OID || values->lanes == LANES_SCALED ||
	         (values->lanes == LANES_DATUM && scaled_from_numeric((Datum) value, &value, &scale)))
		*scalar = (JsonValue){JENTRY_ISNUMERIC, {room, scaled_write_numeric(value, scale, room)}};
	else
		return false;
	return true;
}

static const Vector *
wrap_eval(Call *call, const Selection *rows, LaneBuffer *out)
{
	int32 room[SCALED_NUMERIC_SIZE / sizeof(int32)];
	JsonValue scalar;
	Size bytes = 0;

	foreach_row(row, rows)
	{
		if (!make_scalar(call, row, (char *) room, &scalar) ||
		    (bytes += scalar.bytes.size) > KERNEL_MAX_RESULT_BYTES)
			return NULL;
		out->integers[row] = (int64) json_to_jsonb(scalar);
	}
	return lanes_publish(out);
}

const KernelFamily kernels_json_member = {
	.nothrow = true, .returns_nulls = true, .eval = member_eval};
const KernelFamily kernels_json_path = {.nothrow = true,
                                        .setting_args = 1 << 1,
                                        .returns_nulls = true,
                                        .prepare = steps_prepare,
                                        .eval = path_eval};
const KernelFamily kernels_json_exists = {
	.nothrow = true, .setting_args = 1 << 1, .prepare = exists_prepare, .select = exists_select};
const KernelFamily kernels_json_contains = {.nothrow = true, .select = contains_select};
const KernelFamily kernels_json_cast = {.eval = cast_eval};
const KernelFamily kernels_json_typeof = {.nothrow = true, .eval = typeof_eval};
const KernelFamily kernels_json_wrap = {.accepts = wrap_accepts, .eval = wrap_eval};
