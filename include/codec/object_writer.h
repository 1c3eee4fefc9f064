/*
 * Copies a jsonb object with other values. Entries keep their choice between a length and an
 * offset, so putting the old values back gives the old bytes.
 */
#ifndef COLUMNAR_CODEC_OBJECT_WRITER_H
#define COLUMNAR_CODEC_OBJECT_WRITER_H

#include "codec/bytes.h"
#include "vector/json.h"

typedef struct ObjectWriter
{
	JsonCursor values; /* of the original. The caller reads each, and writes one in its place. */
	ByteBuffer *out;   /* in which every document starts at a multiple of 4 */
	Size entries;
	Size data;
	Size end; /* of the last value */
} ObjectWriter;

/* Most values are a few bytes, for which calling memcpy() takes longer than copying. */
static inline void
object_append(ByteBuffer *out, Bytes bytes)
{
	char *to = buffer_reserve(out, bytes.size);

	out->used += bytes.size;
	if (bytes.size < 8)
		bytes_store64(to, bytes_load_short(bytes));
	else if (bytes.size <= 16)
	{
		bytes_store64(to, bytes_load64(bytes.data));
		bytes_store64(to + bytes.size - 8, bytes_load64(bytes.data + bytes.size - 8));
	}
	else
		memcpy(to, bytes.data, bytes.size);
}

static inline void
object_pad(ByteBuffer *out)
{
	memset(buffer_reserve(out, sizeof(uint32)), 0, sizeof(uint32));
	out->used = INTALIGN(out->used);
}

/* Writes all but the values. False, with nothing written, unless it is a well-formed object. */
static inline bool
object_begin(ObjectWriter *writer, JsonValue object, ByteBuffer *out)
{
	JsonCursor *values = &writer->values;

	if (!json_open(object, JB_FOBJECT, values))
		return false;
	json_seek(values, values->count);
	if (values->offset > values->data.size)
		return false;

	Size head = values->data.data - object.bytes.data;

	object_pad(out);
	writer->out = out;
	writer->entries = out->used + sizeof(uint32);
	writer->data = out->used + head;
	object_append(out, (Bytes){object.bytes.data, head + values->offset});
	writer->end = out->used;
	return true;
}

static inline bool
object_has_more(const ObjectWriter *writer)
{
	return writer->values.index < 2 * writer->values.count;
}

/* Makes what was written since the last value the one that stands for the last value read. */
static inline void
object_end_value(ObjectWriter *writer, uint32 type)
{
	uint32 index = writer->values.index - 1;
	ByteBuffer *out = writer->out;
	JEntry has_offset = json_entry(&writer->values, index) & JENTRY_HAS_OFF;
	JEntry entry = has_offset | type | (out->used - (has_offset ? writer->data : writer->end));

	memcpy(out->data + writer->entries + index * sizeof(JEntry), &entry, sizeof(entry));
	writer->end = out->used;
}

static inline void
object_put(ObjectWriter *writer, JsonValue value)
{
	if (json_is_aligned_type(value.type))
		object_pad(writer->out);
	object_append(writer->out, value.bytes);
	object_end_value(writer, value.type);
}

#endif
