/*
 * Reads the table of a segment's fields, and presents each field as a segment.
 */
#include "codec/field_table.h"

#include "catalog/pg_type_d.h"

#define BAD_TABLE "table of fields is invalid"

const ColumnType *
field_type(FieldKind kind)
{
	static const ColumnType types[FIELD_DOCUMENT] = {
		[FIELD_STRING] = {-1, false, TYPALIGN_INT, true, ORDER_BYTES},
		[FIELD_INTEGER] = {sizeof(int64), true, TYPALIGN_DOUBLE, false, ORDER_SIGNED},
		/* Not packable, since documents hold numbers with a full header. */
		[FIELD_NUMBER] = {-1, false, TYPALIGN_INT, false, ORDER_NUMERIC},
		[FIELD_BOOLEAN] = {sizeof(bool), true, TYPALIGN_CHAR, false, ORDER_SIGNED},
	};

	Assert(kind < FIELD_DOCUMENT);
	return &types[kind];
}

void
field_table_read(Input *input, const SegmentLayout *layout, FieldTable *table)
{
	uint32 start = layout->header.blocks_end;
	Span span = {.input = input, .offset = start};

	input_copy(input, start, sizeof(table->count), &table->count);
	span_require(&span, table->count > 0 && table->count <= MAX_FIELDS, BAD_TABLE);
	input_copy(input, start + sizeof(table->count), table->count * sizeof(FieldEntry),
	           table->entries);

	uint64 end = start + field_table_size(table);

	for (const FieldEntry *entry = table->entries; entry < table->entries + table->count; entry++)
	{
		span_require(&span,
		             entry->offset == end && entry->kind < FIELD_DOCUMENT && entry->path_size > 0 &&
		                 entry->path_size <= sizeof(entry->path) &&
		                 entry->path[entry->path_size - 1] == '\0',
		             BAD_TABLE);
		end += entry->size;
	}
	span_require(&span, end <= input->source->size, BAD_TABLE);
}

static bool
read_field(SegmentSource *source, uint32 offset, uint32 length, void *out)
{
	const FieldSource *field = (const FieldSource *) source;

	return field->outer->read(field->outer, field->start + offset, length, out);
}

static void
report_field(SegmentSource *source, uint32 offset, const char *problem)
{
	const FieldSource *field = (const FieldSource *) source;

	field->outer->corrupt(field->outer, Min(field->start + offset, field->outer->size - 1),
	                      problem);
}

static void
expect_field(SegmentSource *source, uint32 offset, uint32 length)
{
	const FieldSource *field = (const FieldSource *) source;

	field->outer->expect(field->outer, field->start + offset, length);
}

void
field_source_init(FieldSource *field, SegmentSource *outer, const FieldEntry *entry)
{
	*field = (FieldSource){.source = {.size = entry->size,
	                                  .read = read_field,
	                                  .corrupt = report_field,
	                                  .expect = expect_field,
	                                  .nested = true},
	                       .outer = outer,
	                       .start = entry->offset};
}
