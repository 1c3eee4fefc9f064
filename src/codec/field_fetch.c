/*
 * Fetches single documents from a segment with fields. The fields' indexes follow the segment's
 * own in one chunk of memory.
 */
#include "codec/field_table.h"

#include "vector/scaled.h"

#include "port/pg_bitutils.h"

/* Comes after the segment's index. Offsets count from the start of that. */
typedef struct FieldIndexes
{
	Size offsets[MAX_FIELDS];
	FieldTable table;
} FieldIndexes;

/* The values, the plan and the document of most rows fit in this much each. */
#define STACK_BUFFER_SIZE 2048

typedef struct StackBuffer
{
	ByteBuffer buffer;
	int64 room[(STACK_BUFFER_SIZE + BYTES_SLACK) / sizeof(int64)];
} StackBuffer;

/* A value of one row. */
typedef struct RowField
{
	int32 number[SCALED_NUMERIC_SIZE / sizeof(int32)];
	FieldValue value;
	Datum datum;
	bool isnull;
} RowField;

static Size
index_size(const SegmentIndex *index)
{
	return MAXALIGN(offsetof(SegmentIndex, directory) + index->layout.header.index_size);
}

static FieldIndexes *
indexes_of(const SegmentIndex *index)
{
	return (FieldIndexes *) ((char *) index + index_size(index));
}

void
fields_load_indexes(Input *input, const SegmentShape *shape, ByteBuffer *buffer)
{
	FieldIndexes indexes = {0};

	field_table_read(input, &((const SegmentIndex *) buffer->data)->layout, &indexes.table);
	buffer->used = index_size((const SegmentIndex *) buffer->data);
	buffer_reserve(buffer, sizeof(indexes));
	buffer->used += sizeof(indexes);
	for (int field = 0; field < (int) indexes.table.count; field++)
	{
		const FieldEntry *entry = &indexes.table.entries[field];
		FieldSource source;

		field_source_init(&source, input->source, entry);

		SegmentIndex *index = segment_index_load(&source.source, field_type(entry->kind), shape);

		if (index == NULL)
			siglongjmp(input->gone, 1);
		indexes.offsets[field] = buffer->used;
		memcpy(buffer_reserve(buffer, index_size(index)), index, index_size(index));
		buffer->used += index_size(index);
		pfree(index);
	}
	*indexes_of((const SegmentIndex *) buffer->data) = indexes;
}

const SegmentIndex *
fields_index(const SegmentIndex *index, int field)
{
	if (!segment_has_fields(&index->layout) || field >= (int) indexes_of(index)->table.count)
		return NULL;
	return (const SegmentIndex *) ((const char *) index + indexes_of(index)->offsets[field]);
}

static ByteBuffer *
stack_buffer(StackBuffer *stack)
{
	stack->buffer = (ByteBuffer){.context = CurrentMemoryContext,
	                             .data = (char *) stack->room,
	                             .capacity = STACK_BUFFER_SIZE,
	                             .borrowed = true};
	return &stack->buffer;
}

/* Turns the input to each field in turn. Values that are passed by reference go in the arena. */
static void
fetch_fields(const SegmentIndex *index, const FieldMerge *merge, uint32 row, ByteBuffer *arena,
             RowField *fields)
{
	SegmentSource *outer = merge->input->source;
	FieldSource source;

	for (uint64 left = merge->needed; left != 0; left &= left - 1)
	{
		int field = pg_rightmost_one_pos64(left);
		const FieldEntry *entry = &merge->table->entries[field];

		field_source_init(&source, outer, entry);
		input_switch(merge->input, &source.source);
		fields[field].datum = 0;
		fields[field].isnull =
			!segment_fetch_value(fields_index(index, field), merge->input, field_type(entry->kind),
		                         row, arena, &fields[field].datum);
	}
	input_switch(merge->input, outer);
}

/* Once the arena no longer moves. */
static void
list_fields(const FieldMerge *merge, const ByteBuffer *arena, RowField *fields)
{
	static const Selection first_row = {.count = 1};

	for (uint64 left = merge->needed; left != 0; left &= left - 1)
	{
		int number = pg_rightmost_one_pos64(left);
		FieldKind kind = merge->table->entries[number].kind;
		RowField *field = &fields[number];

		if (!field_type(kind)->by_value)
			field->datum += PointerGetDatum(arena->data);
		field_merge_values(kind, &(Vector){.datums = &field->datum, .nulls = &field->isnull},
		                   &first_row, &field->value, (char *) field->number);
		merge->values[number] = &field->value;
	}
}

Datum
fields_fetch(const SegmentIndex *index, Input *input, const ColumnType *type, uint32 row,
             Datum residual)
{
	StackBuffer stacks[3];
	ByteBuffer *arena = stack_buffer(&stacks[0]);
	ByteBuffer *out = stack_buffer(&stacks[1]);
	const FieldValue *values[MAX_FIELDS];
	RowField fields[MAX_FIELDS];
	FieldMerge merge = {.table = &indexes_of(index)->table,
	                    .wanted = PG_UINT64_MAX,
	                    .input = input,
	                    .plans = stack_buffer(&stacks[2]),
	                    .values = values};
	Size plan = field_merge_plan(&merge, residual);

	if (plan == MERGE_NOTHING)
		return residual;
	fetch_fields(index, &merge, row, arena, fields);
	list_fields(&merge, arena, fields);

	Size start = field_merge_row(&merge, plan, residual, 0, type->packable, out);
	Size size = out->used - start;

	pfree(DatumGetPointer(residual));
	buffer_free(arena);
	buffer_free(merge.plans);
	return PointerGetDatum(
		memmove(out->borrowed ? palloc(size) : out->data, out->data + start, size));
}
