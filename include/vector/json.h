/*
 * Reads jsonb in place. Unlike PostgreSQL's functions these need no alignment, so a datum with a
 * short header is not copied, and they stay within the bytes that they are given.
 */
#ifndef COLUMNAR_VECTOR_JSON_H
#define COLUMNAR_VECTOR_JSON_H

#include "vector/byte_string.h"

#include "utils/jsonb.h"

typedef struct JsonValue
{
	uint32 type; /* JENTRY_ISSTRING and so on */
	Bytes bytes; /* without padding */
} JsonValue;

/* A place among a container's entries. An object has those of its keys, then of its values. */
typedef struct JsonCursor
{
	uint32 header;
	uint32 count; /* of elements or pairs */
	const char *entries;
	Bytes data;
	uint32 index;
	uint64 offset; /* of that entry's bytes in `data` */
} JsonCursor;

/* A whole datum. A scalar is wrapped in an array with JB_FSCALAR. */
static inline JsonValue
json_root(Datum document)
{
	return (JsonValue){JENTRY_ISCONTAINER, text_bytes(document, false)};
}

static inline bool
json_is_aligned_type(uint32 type)
{
	return type == JENTRY_ISNUMERIC || type == JENTRY_ISCONTAINER;
}

/* False unless the value is a container with one of the flags `kinds`, and holds its entries. */
static inline bool
json_open(JsonValue value, uint32 kinds, JsonCursor *cursor)
{
	if (value.type != JENTRY_ISCONTAINER || value.bytes.size < sizeof(uint32))
		return false;

	uint32 header = bytes_load32(value.bytes.data);
	uint64 count = header & JB_CMASK;
	uint64 start = sizeof(uint32) + (header & JB_FOBJECT ? 2 : 1) * count * sizeof(JEntry);

	if ((header & kinds) == 0 || start > value.bytes.size)
		return false;
	*cursor = (JsonCursor){.header = header,
	                       .count = count,
	                       .entries = value.bytes.data + sizeof(uint32),
	                       .data = {value.bytes.data + start, value.bytes.size - start}};
	return true;
}

static inline JEntry
json_entry(const JsonCursor *cursor, uint32 index)
{
	return bytes_load32(cursor->entries + index * sizeof(JEntry));
}

/* Moves to an entry, by adding up lengths back to the last one that holds an offset. */
static inline void
json_seek(JsonCursor *cursor, uint32 index)
{
	cursor->index = index;
	cursor->offset = 0;
	for (JEntry entry = 0; index > 0 && !JBE_HAS_OFF(entry); cursor->offset += JBE_OFFLENFLD(entry))
		entry = json_entry(cursor, --index);
}

/* Reads an entry, of which there must be one more. False if its bytes lie outside the container. */
static inline bool
json_next(JsonCursor *cursor, JsonValue *value)
{
	JEntry entry = json_entry(cursor, cursor->index++);
	uint32 type = entry & JENTRY_TYPEMASK;
	uint64 start = json_is_aligned_type(type) ? INTALIGN(cursor->offset) : cursor->offset;
	uint64 end = JBE_OFFLENFLD(entry) + (JBE_HAS_OFF(entry) ? 0 : cursor->offset);

	if (unlikely(start > end || end > cursor->data.size))
		return false;
	cursor->offset = end;
	*value = (JsonValue){type, {cursor->data.data + start, end - start}};
	return true;
}

/* The order in which an object stores its keys. */
static inline int
json_compare_keys(Bytes a, Bytes b)
{
	if (a.size != b.size)
		return a.size < b.size ? -1 : 1;
	return bytes_equal(a, b) ? 0 : memcmp(a.data, b.data, a.size);
}

/* These return false if the value is of another kind, or lacks the member. */
extern bool json_member(JsonValue object, Bytes key, JsonValue *member);

/* A negative index counts from the end. A wrapped scalar is an array of one. */
extern bool json_element(JsonValue array, int32 index, JsonValue *element);

/* The value in a wrapped scalar, or else the root itself. */
extern JsonValue json_unwrap(JsonValue root);

/* As the operators ? and @>, on roots. */
extern bool json_exists(JsonValue root, Bytes key);
extern bool json_contains(JsonValue root, JsonValue pattern);

/* The value as a datum of jsonb, text or numeric in the current context. Text is not for a null. */
extern Datum json_to_jsonb(JsonValue value);
extern Datum json_to_text(JsonValue value);
extern Datum json_to_numeric(JsonValue number);

#endif
