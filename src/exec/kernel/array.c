/*
 * Searches arrays whose elements compare by their bytes: @>, <@, && and what = ANY needs.
 */
#include "exec/kernel/array.h"

#include "access/tupmacs.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/lsyscache.h"

typedef struct ArrayCursor
{
	const ElementType *type;
	const char *data;
	const uint8 *present; /* a bit for each element, or NULL if none is NULL */
	Size offset;
	uint32 index;
	uint32 count;
} ArrayCursor;

/* A field of ArrayType, which counts from a header of four bytes that the datum may not have. */
static inline uint32
header_field(const char *body, Size offset)
{
	return bytes_load32(body + offset - VARHDRSZ);
}

static inline ArrayCursor
cursor_open(Datum array, const ElementType *type)
{
	const char *body = text_bytes(array, false).data;
	uint32 dimensions = header_field(body, offsetof(ArrayType, ndim));
	uint32 start = header_field(body, offsetof(ArrayType, dataoffset));
	ArrayCursor cursor = {.type = type, .count = dimensions > 0};

	for (uint32 i = 0; i < dimensions; i++)
		cursor.count *= header_field(body, sizeof(ArrayType) + i * sizeof(int));
	if (start != 0)
		cursor.present =
			(const uint8 *) body + sizeof(ArrayType) - VARHDRSZ + 2 * sizeof(int) * dimensions;
	cursor.data = body + (start != 0 ? start : ARR_OVERHEAD_NONULLS(dimensions)) - VARHDRSZ;
	return cursor;
}

/* The next element's bytes, less any varlena header. A NULL has no data. */
static inline Bytes
cursor_next(ArrayCursor *cursor)
{
	uint32 index = cursor->index++;
	const char *element = cursor->data + cursor->offset;
	Size size = cursor->type->length;
	Size header = 0;

	if (cursor->present != NULL && (cursor->present[index / 8] >> index % 8 & 1) == 0)
		return (Bytes){NULL, 0};
	if (cursor->type->length < 0)
	{
		header = VARATT_IS_1B(element) ? VARHDRSZ_SHORT : VARHDRSZ;
		size = VARATT_IS_1B(element) ? VARSIZE_1B(element) : bytes_load32(element) >> 2;
	}
	cursor->offset = att_align_nominal(cursor->offset + size, cursor->type->alignment);
	return (Bytes){element + header, size - header};
}

bool
array_is_empty(Datum array)
{
	return cursor_open(array, NULL).count == 0;
}

bool
array_holds(Datum array, const ElementType *type, Bytes value, bool *has_null)
{
	*has_null = false;
	CHECK_FOR_INTERRUPTS();
	for (ArrayCursor cursor = cursor_open(array, type); cursor.index < cursor.count;)
	{
		Bytes element = cursor_next(&cursor);

		if (element.data == NULL)
			*has_null = true;
		else if (bytes_equal(element, value))
			return true;
	}
	return false;
}

bool
array_type_is_bytewise(Oid type, Oid collation, ElementType *element)
{
	get_typlenbyvalalign(type, &element->length, &element->by_value, &element->alignment);
	switch (type)
	{
		case TEXTOID:
		case VARCHAROID:
		case BYTEAOID:
			return text_equality_is_bytewise(type, collation);
		case BOOLOID:
		case INT2OID:
		case INT4OID:
		case INT8OID:
		case OIDOID:
		case DATEOID:
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
		case UUIDOID:
			return true;
		default:
			return false;
	}
}

static void *
search_prepare(const Call *call)
{
	const char *body = text_bytes(call_setting(call, 1), false).data;
	ElementType *type = palloc(sizeof(ElementType));
	Oid element = header_field(body, offsetof(ArrayType, elemtype));

	return array_type_is_bytewise(element, call->collation, type) ? type : NULL;
}

/* Whether `array` holds all elements of `sought`, or else any. A NULL equals nothing. */
static inline bool
holds_elements(Datum array, Datum sought, const ElementType *type, bool all)
{
	bool has_null;

	for (ArrayCursor cursor = cursor_open(sought, type); cursor.index < cursor.count;)
	{
		Bytes element = cursor_next(&cursor);

		if ((element.data != NULL && array_holds(array, type, element, &has_null)) != all)
			return !all;
	}
	return all;
}

static bool
search_select(Call *call, const Selection *rows, Selection *out)
{
	int operation = call->kernel->operation;
	Datum setting = call_setting(call, 1);
	bool verdicts[VECTOR_SIZE] = {0};

	foreach_row(row, rows)
	{
		Datum array = call->values[0]->datums[vector_lane(call->values[0], row)];

		verdicts[row] =
			operation == SEARCH_CONTAINED
				? holds_elements(setting, array, call->state, true)
				: holds_elements(array, setting, call->state, operation == SEARCH_CONTAINS);
	}
	select_flagged(verdicts, true, rows, out);
	return true;
}

const KernelFamily kernels_array_search = {
	.nothrow = true, .setting_args = 1 << 1, .prepare = search_prepare, .select = search_select};
