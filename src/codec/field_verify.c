/*
 * Checks that reading a field gives what reading the whole documents would.
 */
#include "codec/field_table.h"

#include "vector/lanes.h"

/* Whether the residual has at the field's path what its value, or its masks, say. */
static bool
row_agrees(const FieldEntry *entry, int field, Datum residual, bool has_value, uint64 part)
{
	JsonValue value = json_root(residual);

	for (Bytes path = field_path(entry); path.size > 0;)
		if (!json_member(value, field_path_next(&path), &value))
			return !has_value;
	if (field_is_placeholder(value))
		return has_value && value.bytes.data[0] == field;
	return !has_value &&
	       ((value.type == JENTRY_ISNULL ? entry->null_parts : entry->other_parts) & part) != 0;
}

static pg_noinline void
verify_rows(SegmentReader *reader, uint32 vector, const Selection *rows)
{
	const FieldTable *table = fields_table(reader);
	const Vector *residuals = fields_residuals(reader, vector, rows);
	uint32 first = vector * reader->shape.vector_rows;

	for (int field = 0; field < (int) table->count; field++)
	{
		const FieldEntry *entry = &table->entries[field];
		const Vector *values = fields_values(reader, field, vector, rows);

		foreach_row(row, rows)
		{
			bool has_value = !vector_is_null(values, row);
			uint64 part = field_parts(first + row, first + row + 1, reader->shape.rows);

			if (vector_is_null(residuals, row)
			        ? has_value
			        : !row_agrees(entry, field, vector_datum(residuals, row), has_value, part))
				input_corrupt(&reader->input, entry->offset, "field disagrees with its documents");
		}
	}
}

bool
fields_verify_rows(SegmentReader *reader, uint32 vector, const Selection *rows)
{
	if (INPUT_GONE(&reader->input))
		return false;
	verify_rows(reader, vector, rows);
	return true;
}

/* Verifying the rows has read the table. */
bool
fields_verify_segments(SegmentReader *reader)
{
	const FieldTable *table = fields_table(reader);
	FieldSource source;

	for (const FieldEntry *entry = table->entries; entry < table->entries + table->count; entry++)
	{
		field_source_init(&source, reader->input.source, entry);
		if (!segment_verify(&source.source, field_type(entry->kind), &reader->shape))
			return false;
	}
	return true;
}
