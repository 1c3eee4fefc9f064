/*
 * Fetches single documents from a segment with fields. The fields' indexes follow the segment's
 * own in one chunk of memory.
 */
#include "codec/field_table.h"

/* Comes after the segment's index. Offsets count from the start of that. */
typedef struct FieldIndexes
{
	Size offsets[MAX_FIELDS];
	FieldTable table;
} FieldIndexes;

typedef struct RowMerge
{
	FieldMerge merge;
	const SegmentIndex *index;
	uint32 row;
	Datum values[MAX_FIELDS];
	Vector vectors[MAX_FIELDS];
} RowMerge;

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

static const Vector *
fetch_field(FieldMerge *merge, int field)
{
	RowMerge *state = merge->owner;
	const FieldEntry *entry = &merge->table->entries[field];
	FieldSource source;
	bool isnull;

	field_source_init(&source, merge->input->source, entry);
	if (!segment_fetch(fields_index(state->index, field), &source.source, field_type(entry->kind),
	                   state->row, &state->values[field], &isnull))
		siglongjmp(merge->input->gone, 1);
	vector_set_constant(&state->vectors[field], &state->values[field], isnull);
	return &state->vectors[field];
}

Datum
fields_fetch(const SegmentIndex *index, Input *input, const ColumnType *type, uint32 row,
             Datum residual)
{
	const FieldTable *table = &indexes_of(index)->table;
	ByteBuffer out = {.context = CurrentMemoryContext};
	RowMerge state;

	state.merge = (FieldMerge){.table = table,
	                           .wanted = PG_UINT64_MAX,
	                           .input = input,
	                           .load = fetch_field,
	                           .owner = &state};
	state.index = index;
	state.row = row;

	Size start = field_merge_row(&state.merge, residual, 0, type->packable, &out);

	for (int field = 0; field < (int) table->count; field++)
		if (state.merge.vectors[field] != NULL && !field_type(table->entries[field].kind)->by_value)
			pfree(DatumGetPointer(state.values[field]));
	pfree(DatumGetPointer(residual));
	return PointerGetDatum(memmove(out.data, out.data + start, out.used - start));
}
