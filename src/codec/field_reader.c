/*
 * Decodes a segment with fields for scans: one field, whole documents, or the part that is asked
 * for.
 */
#include "codec/field_table.h"

#include "vector/lanes.h"

/* The last decoding. It is reused, because several expressions may hold its vector. */
typedef struct Decoded
{
	const Vector *vector; /* NULL if there is none */
	uint32 number;
	Selection rows;
} Decoded;

typedef struct FieldColumn
{
	SegmentReader *reader;
	FieldSource source;
	bool is_open;
	Decoded decoded;
} FieldColumn;

typedef struct Documents
{
	Vector vector;
	ByteBuffer arena;
	Datum datums[VECTOR_SIZE];
	bool nulls[VECTOR_SIZE];
} Documents;

typedef struct FieldReaders
{
	bool has_table;
	FieldTable table;
	FieldColumn *columns[MAX_FIELDS]; /* each is made on first use */
	Decoded residuals;
	Documents whole;
	Documents part;
} FieldReaders;

typedef struct VectorMerge
{
	SegmentReader *reader;
	uint32 number;
	const Selection *rows;
} VectorMerge;

void
fields_forget(SegmentReader *reader)
{
	FieldReaders *fields = reader->fields;

	fields->has_table = false;
	fields->residuals.vector = NULL;
	for (int field = 0; field < MAX_FIELDS; field++)
		if (fields->columns[field] != NULL)
			fields->columns[field]->is_open = false;
}

const FieldTable *
fields_table(SegmentReader *reader)
{
	if (reader->fields == NULL)
	{
		MemoryContext context = reader->arena.context;

		reader->fields = MemoryContextAllocZero(context, sizeof(FieldReaders));
		reader->fields->whole.arena.context = reader->fields->part.arena.context = context;
	}
	if (!reader->fields->has_table)
		field_table_read(&reader->input, segment_reader_layout(reader), &reader->fields->table);
	reader->fields->has_table = true;
	return &reader->fields->table;
}

static FieldColumn *
open_field(SegmentReader *reader, int field)
{
	const FieldEntry *entry = &fields_table(reader)->entries[field];
	FieldColumn *column = reader->fields->columns[field];

	if (column == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(reader->arena.context);

		column = palloc0(sizeof(FieldColumn));
		column->reader = segment_reader_create(field_type(entry->kind));
		reader->fields->columns[field] = column;
		MemoryContextSwitchTo(caller);
	}
	if (!column->is_open)
	{
		field_source_init(&column->source, reader->input.source, entry);
		column->reader->type = *field_type(entry->kind);
		segment_reader_open(column->reader, &column->source.source, &reader->shape);
		column->decoded.vector = NULL;
		column->is_open = true;
	}
	return column;
}

/* Whether the last decoding serves. If not, makes ready for the next. */
static bool
is_decoded(Decoded *decoded, uint32 number, const Selection *rows)
{
	if (decoded->vector != NULL && decoded->number == number &&
	    (rows->count == 0 || selection_includes(&decoded->rows, rows)))
		return true;
	decoded->vector = NULL;
	decoded->number = number;
	selection_copy(&decoded->rows, rows);
	return false;
}

const Vector *
fields_values(SegmentReader *reader, int field, uint32 vector, const Selection *rows)
{
	FieldColumn *column = open_field(reader, field);

	if (!is_decoded(&column->decoded, vector, rows))
		column->decoded.vector = segment_decode(column->reader, vector, rows);
	if (column->decoded.vector == NULL)
		siglongjmp(reader->input.gone, 1);
	return column->decoded.vector;
}

const Vector *
fields_residuals(SegmentReader *reader, uint32 vector, const Selection *rows)
{
	fields_table(reader);
	if (!is_decoded(&reader->fields->residuals, vector, rows))
		reader->fields->residuals.vector = segment_reader_vector(reader, vector, rows);
	return reader->fields->residuals.vector;
}

static const Vector *
load_for_merge(FieldMerge *merge, int field)
{
	const VectorMerge *state = merge->owner;

	return fields_values(state->reader, field, state->number, state->rows);
}

static const Vector *
merge_vector(VectorMerge state, uint64 wanted, Documents *out)
{
	SegmentReader *reader = state.reader;
	const Vector *residuals = fields_residuals(reader, state.number, state.rows);
	FieldMerge merge = {.table = fields_table(reader),
	                    .wanted = wanted,
	                    .input = &reader->input,
	                    .load = load_for_merge,
	                    .owner = &state};

	out->arena.used = 0;
	out->vector = (Vector){.datums = out->datums};
	if (residuals->nulls != NULL)
		out->vector.nulls = memcpy(out->nulls, residuals->nulls, sizeof(out->nulls));
	foreach_row(row, state.rows)
		if (!vector_is_null(residuals, row))
			out->datums[row] = field_merge_row(&merge, vector_datum(residuals, row), row,
			                                   reader->type.packable, &out->arena);

	/* The arena no longer moves. */
	foreach_row(row, state.rows)
		out->datums[row] += PointerGetDatum(out->arena.data);
	return &out->vector;
}

const Vector *
fields_decode_whole(SegmentReader *reader, uint32 vector, const Selection *wanted)
{
	fields_table(reader);
	return merge_vector((VectorMerge){reader, vector, wanted}, PG_UINT64_MAX,
	                    &reader->fields->whole);
}

/* The field that answers for `count` rows from `first` on, or -1. Sets the request's kind. */
static int
find_field(SegmentReader *reader, uint64 first, uint64 count, FieldRequest *request)
{
	const FieldTable *table = fields_table(reader);
	uint32 rows = reader->shape.rows;

	request->kind = FIELD_DOCUMENT;
	for (int field = 0; field < (int) table->count; field++)
	{
		const FieldEntry *entry = &table->entries[field];

		if (!bytes_equal(field_path(entry), request->path))
			continue;

		uint64 unfit = entry->other_parts | (request->nulls_matter ? entry->null_parts : 0);

		if ((request->kinds >> entry->kind & 1) == 0 ||
		    (unfit & field_parts(first, Min(first + count, rows), rows)) != 0)
			break;
		request->kind = entry->kind;
		return field;
	}
	return -1;
}

/* The fields at and below the path. One above it is a scalar, and as good as the null in its place.
 */
static uint64
fields_within(const FieldTable *table, const FieldRequest *request)
{
	Bytes path = request->path;
	uint64 within = 0;

	for (int field = 0; field < (int) table->count; field++)
	{
		Bytes own = field_path(&table->entries[field]);

		own.size = request->keys_only ? own.size : Min(own.size, path.size);
		within |= (uint64) bytes_equal(own, path) << field;
	}
	return within;
}

static pg_noinline const Vector *
answer_request(SegmentReader *reader, uint32 vector, FieldRequest *request)
{
	if (!segment_has_fields(segment_reader_layout(reader)))
		return NULL;

	uint64 size = reader->shape.vector_rows;
	int field = find_field(reader, vector * size, size, request);

	if (field >= 0)
		return fields_values(reader, field, vector, request->rows);

	uint64 wanted = fields_within(fields_table(reader), request);

	if (wanted == 0)
		return fields_residuals(reader, vector, request->rows);
	return merge_vector((VectorMerge){reader, vector, request->rows}, wanted,
	                    &reader->fields->part);
}

const Vector *
fields_decode(SegmentReader *reader, uint32 vector, FieldRequest *request)
{
	if (INPUT_GONE(&reader->input))
		return NULL;
	return answer_request(reader, vector, request);
}

static pg_noinline SegmentReader *
find_reader(SegmentReader *reader, int group, FieldRequest *request)
{
	const SegmentLayout *layout = segment_reader_layout(reader);

	if (!segment_has_fields(layout))
		return NULL;

	int field = group == SEGMENT_WHOLE ? find_field(reader, 0, layout->header.rows, request)
	                                   : find_field(reader, (uint64) group * layout->group_rows,
	                                                layout->group_rows, request);

	return field >= 0 ? open_field(reader, field)->reader : NULL;
}

SegmentReader *
fields_find(SegmentReader *reader, int group, FieldRequest *request)
{
	if (INPUT_GONE(&reader->input))
		return NULL;
	return find_reader(reader, group, request);
}
