/*
 * Puts a document together from its residual and the values of its fields.
 */
#include "codec/field_table.h"

#include "codec/object_writer.h"
#include "vector/scaled.h"

#include "miscadmin.h"
#include "utils/memutils.h"

static inline void
require(const FieldMerge *merge, bool condition)
{
	if (unlikely(!condition))
		input_corrupt(merge->input, 0, "document does not fit its fields");
}

static void
put_number(ObjectWriter *writer, FieldKind kind, const Vector *vector, uint32 lane)
{
	ByteBuffer *out = writer->out;

	if (kind == FIELD_NUMBER && vector->lanes == LANES_DATUM)
	{
		Size start = object_begin_datum(out);

		object_append(out, text_bytes(vector->datums[lane], false));
		SET_VARSIZE(out->data + start, out->used - start);
	}
	else
	{
		object_pad(out);

		char *room = buffer_reserve(out, SCALED_NUMERIC_SIZE);

		out->used += scaled_write_numeric(
			vector->lanes == LANES_SCALED_WIDE ? vector->wide[lane] : vector->integers[lane],
			kind == FIELD_INTEGER ? 0 : vector->scale, room);
	}
	object_end_value(writer, JENTRY_ISNUMERIC);
}

static pg_attribute_always_inline void
put_field(FieldMerge *merge, ObjectWriter *writer, JsonValue placeholder, int row)
{
	uint8 field = placeholder.bytes.data[0];

	require(merge, field < merge->table->count);
	if ((merge->wanted >> field & 1) == 0)
	{
		object_put(writer, placeholder);
		return;
	}
	if (unlikely(merge->vectors[field] == NULL))
		merge->vectors[field] = merge->load(merge, field);

	const Vector *vector = merge->vectors[field];
	FieldKind kind = merge->table->entries[field].kind;
	uint32 lane = vector_lane(vector, row);

	require(merge, !vector_is_null(vector, row));
	if (kind == FIELD_STRING)
		object_put(writer, (JsonValue){JENTRY_ISSTRING, text_bytes(vector->datums[lane], false)});
	else if (kind == FIELD_BOOLEAN)
		object_end_value(writer, vector->datums[lane] ? JENTRY_ISBOOL_TRUE : JENTRY_ISBOOL_FALSE);
	else
		put_number(writer, kind, vector, lane);
}

static void
merge_object(FieldMerge *merge, ObjectWriter *writer, int row, int depth)
{
	ObjectWriter nested;
	JsonValue value;

	while (object_has_more(writer))
	{
		require(merge, json_next(&writer->values, &value));
		if (field_is_placeholder(value))
			put_field(merge, writer, value, row);
		else if (depth < FIELD_MAX_DEPTH && object_begin(&nested, value, writer->out))
		{
			merge_object(merge, &nested, row, depth + 1);
			object_end_value(writer, JENTRY_ISCONTAINER);
		}
		else
			object_put(writer, value);
		require(merge, writer->end - writer->data <= JENTRY_OFFLENMASK);
	}
}

Size
field_merge_row(FieldMerge *merge, Datum residual, int row, bool packable, ByteBuffer *out)
{
	JsonValue root = json_root(residual);
	Size start = object_begin_datum(out);
	ObjectWriter writer;

	CHECK_FOR_INTERRUPTS();
	if (object_begin(&writer, root, out))
		merge_object(merge, &writer, row, 1);
	else
		object_append(out, root.bytes);
	require(merge, AllocSizeIsValid(out->used - start));

	/* A short header takes the last byte of the room. */
	Size packed = start + VARHDRSZ - VARHDRSZ_SHORT;

	if (packable && out->used - packed <= VARATT_SHORT_MAX)
	{
		SET_VARSIZE_SHORT(out->data + packed, out->used - packed);
		return packed;
	}
	SET_VARSIZE(out->data + start, out->used - start);
	return start;
}
