/*
 * Looks values up in jsonb, compares them, and makes datums of them.
 */
#include "vector/json.h"

#include "miscadmin.h"
#include "utils/builtins.h"

/* Seeking costs about as much as reading this many keys in turn. */
#define LINEAR_KEYS 16

bool
json_member(JsonValue object, Bytes key, JsonValue *member)
{
	JsonCursor cursor;
	JsonValue name;

	if (!json_open(object, JB_FOBJECT, &cursor))
		return false;

	uint32 low = 0;
	uint32 high = cursor.count;

	while (high - low > LINEAR_KEYS)
	{
		uint32 middle = low + (high - low) / 2;

		json_seek(&cursor, middle);
		if (!json_next(&cursor, &name))
			return false;
		if (json_compare_keys(name.bytes, key) > 0)
			high = middle;
		else
			low = middle;
	}
	json_seek(&cursor, low);
	for (; low < high && json_next(&cursor, &name) && name.bytes.size <= key.size; low++)
		if (bytes_equal(name.bytes, key))
		{
			json_seek(&cursor, cursor.count + low);
			return json_next(&cursor, member);
		}
	return false;
}

bool
json_element(JsonValue array, int32 index, JsonValue *element)
{
	JsonCursor cursor;

	if (!json_open(array, JB_FARRAY, &cursor))
		return false;

	int64 position = index < 0 ? (int64) cursor.count + index : index;

	if (position < 0 || position >= cursor.count)
		return false;
	json_seek(&cursor, position);
	return json_next(&cursor, element);
}

JsonValue
json_unwrap(JsonValue root)
{
	JsonCursor cursor;
	JsonValue scalar;

	return json_open(root, JB_FSCALAR, &cursor) && json_element(root, 0, &scalar) ? scalar : root;
}

static bool
numbers_equal(JsonValue a, JsonValue b)
{
	Datum left = json_to_numeric(a);
	Datum right = json_to_numeric(b);
	bool equal = DatumGetBool(DirectFunctionCall2(numeric_eq, left, right));

	pfree(DatumGetPointer(left));
	pfree(DatumGetPointer(right));
	return equal;
}

static bool container_contains(JsonValue container, JsonValue pattern);

static inline bool
value_contains(JsonValue value, JsonValue pattern)
{
	if (value.type != pattern.type)
		return false;
	if (value.type == JENTRY_ISCONTAINER)
		return container_contains(value, pattern);
	if (value.type == JENTRY_ISNUMERIC)
		return bytes_equal(value.bytes, pattern.bytes) || numbers_equal(value, pattern);
	return value.type != JENTRY_ISSTRING || bytes_equal(value.bytes, pattern.bytes);
}

static bool
some_element_contains(JsonCursor elements, JsonValue pattern)
{
	JsonValue element;

	CHECK_FOR_INTERRUPTS();
	while (elements.index < elements.count && json_next(&elements, &element))
		if (value_contains(element, pattern))
			return true;
	return false;
}

static bool
container_contains(JsonValue container, JsonValue pattern)
{
	JsonCursor wanted;
	JsonCursor present;
	JsonValue item;

	check_stack_depth();
	if (!json_open(pattern, JB_FOBJECT | JB_FARRAY, &wanted) ||
	    !json_open(container, wanted.header & (JB_FOBJECT | JB_FARRAY), &present))
		return false;
	if (wanted.header & JB_FARRAY)
	{
		/* An array can contain a scalar, but a scalar no array. */
		bool contained = (present.header & ~wanted.header & JB_FSCALAR) == 0;

		while (contained && wanted.index < wanted.count)
			contained = json_next(&wanted, &item) && some_element_contains(present, item);
		return contained;
	}

	JsonCursor keys = wanted;
	JsonValue key;
	JsonValue member;

	json_seek(&wanted, wanted.count);
	while (keys.index < keys.count)
		if (!json_next(&keys, &key) || !json_next(&wanted, &item) ||
		    !json_member(container, key.bytes, &member) || !value_contains(member, item))
			return false;
	return true;
}

bool
json_contains(JsonValue root, JsonValue pattern)
{
	return container_contains(root, pattern);
}

bool
json_exists(JsonValue root, Bytes key)
{
	JsonCursor elements;
	JsonValue member;

	if (json_open(root, JB_FARRAY, &elements))
		return some_element_contains(elements, (JsonValue){JENTRY_ISSTRING, key});
	return json_member(root, key, &member);
}

/* A varlena of `count` words, then the bytes. */
static Datum
make_varlena(const uint32 *words, int count, Bytes bytes)
{
	Size start = VARHDRSZ + count * sizeof(uint32);
	char *result = palloc(start + bytes.size);

	SET_VARSIZE(result, start + bytes.size);
	for (int i = 0; i < count; i++)
		((uint32 *) VARDATA(result))[i] = words[i];
	memcpy(result + start, bytes.data, bytes.size);
	return PointerGetDatum(result);
}

Datum
json_to_jsonb(JsonValue value)
{
	uint32 wrapper[] = {JB_FARRAY | JB_FSCALAR | 1, JENTRY_HAS_OFF | value.type | value.bytes.size};

	return make_varlena(wrapper, value.type == JENTRY_ISCONTAINER ? 0 : lengthof(wrapper),
	                    value.bytes);
}

Datum
json_to_numeric(JsonValue number)
{
	Assert(number.type == JENTRY_ISNUMERIC);
	return PointerGetDatum(memcpy(palloc(number.bytes.size), number.bytes.data, number.bytes.size));
}

Datum
json_to_text(JsonValue value)
{
	Assert(value.type != JENTRY_ISNULL);
	if (value.type == JENTRY_ISSTRING)
		return make_varlena(NULL, 0, value.bytes);
	if (!json_is_aligned_type(value.type))
		return CStringGetTextDatum(value.type == JENTRY_ISBOOL_TRUE ? "true" : "false");

	bool is_number = value.type == JENTRY_ISNUMERIC;
	Datum copy = is_number ? json_to_numeric(value) : json_to_jsonb(value);
	char *printed = DatumGetCString(DirectFunctionCall1(is_number ? numeric_out : jsonb_out, copy));
	Datum result = CStringGetTextDatum(printed);

	pfree(printed);
	pfree(DatumGetPointer(copy));
	return result;
}
