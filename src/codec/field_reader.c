/*
 * Decodes a segment with fields for scans: one field, whole documents, or the part that is asked
 * for.
 */
#include "codec/field_table.h"

#include "codec/toasted_list.h"
#include "vector/lanes.h"
#include "vector/scaled.h"

#include "common/hashfn.h"
#include "port/pg_bitutils.h"

/* Rows with the same residual share a plan, which is found by the dictionary's code. */
#define PLAN_SLOTS 256

/* Fields are numbered anew in each segment, so the decoded ones are remembered by a hash. */
#define PATH_SLOTS 1024

/* The last decoding. It is reused, because several expressions may hold its vector. */
typedef struct Decoded
{
	const Vector *vector; /* NULL if there is none */
	uint32 number;
	bool all_rows;
	Selection rows; /* unless all */
} Decoded;

typedef struct FieldColumn
{
	SegmentReader *reader;
	FieldSource source;
	bool is_open;
	Decoded decoded;
	ByteBuffer values; /* for merging: a FieldValue for each row, then room for numbers */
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
	struct ToastedVector *toasted_part;
	ByteBuffer plans;
	bool needed_residuals; /* in any segment so far */
	bool needed_paths[PATH_SLOTS];
} FieldReaders;

typedef struct PlanSlot
{
	Datum residual;
	Size plan;
} PlanSlot;

typedef struct VectorMerge
{
	FieldMerge merge;
	SegmentReader *reader;
	uint32 number;
	const Selection *rows;
	uint64 loaded;
	const FieldValue *values[MAX_FIELDS];
	PlanSlot slots[PLAN_SLOTS];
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
		reader->fields->plans.context = context;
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
		column->values.context = CurrentMemoryContext;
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
is_decoded(const SegmentReader *reader, Decoded *decoded, uint32 number, const Selection *rows)
{
	if (decoded->vector != NULL && decoded->number == number &&
	    (decoded->all_rows || rows->count == 0 || selection_includes(&decoded->rows, rows)))
		return true;
	decoded->vector = NULL;
	decoded->number = number;
	decoded->all_rows = rows->count == reader->shape.vector_rows;
	if (!decoded->all_rows)
		selection_copy(&decoded->rows, rows);
	return false;
}

static uint32
path_slot(const SegmentReader *reader, int field)
{
	const FieldEntry *entry = &reader->fields->table.entries[field];

	return hash_bytes((const unsigned char *) entry->path, entry->path_size) % PATH_SLOTS;
}

bool
fields_needed_residuals(const SegmentReader *model)
{
	return model == NULL || model->fields == NULL || model->fields->needed_residuals;
}

SegmentReader *
fields_open_if_needed(SegmentReader *reader, int field, const SegmentReader *model)
{
	if (model == NULL || model->fields == NULL ||
	    !model->fields->needed_paths[path_slot(reader, field)])
		return NULL;
	return open_field(reader, field)->reader;
}

const Vector *
fields_values(SegmentReader *reader, int field, uint32 vector, const Selection *rows)
{
	FieldColumn *column = open_field(reader, field);

	if (column->decoded.vector == NULL)
		reader->fields->needed_paths[path_slot(reader, field)] = true;
	if (!is_decoded(reader, &column->decoded, vector, rows))
		column->decoded.vector = segment_decode(column->reader, vector, rows);
	if (column->decoded.vector == NULL)
		siglongjmp(reader->input.gone, 1);
	return column->decoded.vector;
}

const Vector *
fields_residuals(SegmentReader *reader, uint32 vector, const Selection *rows)
{
	fields_table(reader);
	reader->fields->needed_residuals = true;
	if (!is_decoded(reader, &reader->fields->residuals, vector, rows))
		reader->fields->residuals.vector = segment_reader_vector(reader, vector, rows);
	return reader->fields->residuals.vector;
}

static void
load_values(VectorMerge *state, int field)
{
	const Vector *vector = fields_values(state->reader, field, state->number, state->rows);
	FieldKind kind = state->merge.table->entries[field].kind;
	bool numbers = kind == FIELD_INTEGER || vector->lanes != LANES_DATUM;
	FieldValue *values = (FieldValue *) buffer_reserve(
		&state->reader->fields->columns[field]->values,
		VECTOR_SIZE * (sizeof(FieldValue) + (numbers ? SCALED_NUMERIC_SIZE : 0)));

	field_merge_values(kind, vector, state->rows, values, (char *) (values + VECTOR_SIZE));
	state->values[field] = values;
}

/* Also loads the fields that the plan is the first to need. */
static Size
make_plan(VectorMerge *state, Datum residual)
{
	FieldMerge *merge = &state->merge;
	Size plan = field_merge_plan(merge, residual);

	for (uint64 missing = merge->needed & ~state->loaded; missing != 0; missing &= missing - 1)
		load_values(state, pg_rightmost_one_pos64(missing));
	state->loaded = merge->needed;
	return plan;
}

static inline Size
find_plan(VectorMerge *state, const Vector *residuals, int row, Datum residual)
{
	if (residuals->form == VECTOR_FLAT)
	{
		state->merge.plans->used = 0;
		return make_plan(state, residual);
	}

	PlanSlot *slot = &state->slots[vector_lane(residuals, row) % PLAN_SLOTS];

	if (slot->residual != residual)
		*slot = (PlanSlot){residual, make_plan(state, residual)};
	return slot->plan;
}

/* A residual that needs none of the wanted fields is not copied. */
static const Vector *
merge_vector(SegmentReader *reader, uint32 number, const Selection *rows, uint64 wanted,
             Documents *out)
{
	const Vector *residuals = fields_residuals(reader, number, rows);
	VectorMerge state = {.merge = {.table = fields_table(reader),
	                               .wanted = wanted,
	                               .input = &reader->input,
	                               .plans = &reader->fields->plans,
	                               .values = state.values},
	                     .reader = reader,
	                     .number = number,
	                     .rows = rows};
	Selection merged;

	state.merge.plans->used = out->arena.used = merged.count = 0;
	out->vector = (Vector){.datums = out->datums};
	if (residuals->nulls != NULL)
		out->vector.nulls = memcpy(out->nulls, residuals->nulls, sizeof(out->nulls));
	foreach_row(row, rows)
	{
		if (vector_is_null(residuals, row))
			continue;

		Datum residual = out->datums[row] = residuals->datums[vector_lane(residuals, row)];
		Size plan = find_plan(&state, residuals, row, residual);

		if (plan == MERGE_NOTHING)
			continue;
		out->datums[row] =
			field_merge_row(&state.merge, plan, residual, row, reader->type.packable, &out->arena);
		merged.rows[merged.count++] = row;
	}

	/* The arena no longer moves. */
	foreach_row(row, &merged)
		out->datums[row] += PointerGetDatum(out->arena.data);
	return &out->vector;
}

const Vector *
fields_decode_whole(SegmentReader *reader, uint32 vector, const Selection *wanted)
{
	fields_table(reader);
	return merge_vector(reader, vector, wanted, PG_UINT64_MAX, &reader->fields->whole);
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
		    (unfit != 0 && (unfit & field_parts(first, Min(first + count, rows), rows)) != 0))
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

/* A toasted document has no fields, so it comes whole among the parts of the others. */
static const Vector *
answer_with_toasted(SegmentReader *reader, uint32 vector, FieldRequest *request)
{
	if (request->repeated)
		return NULL;

	uint64 wanted = fields_within(fields_table(reader), request);
	const Vector *parts =
		merge_vector(reader, vector, request->rows, wanted, &reader->fields->part);

	request->kind = FIELD_DOCUMENT;
	return toasted_merge(reader, vector, request->rows, parts, &reader->fields->toasted_part);
}

static pg_noinline const Vector *
answer_request(SegmentReader *reader, uint32 vector, FieldRequest *request)
{
	if (!segment_has_fields(segment_reader_layout(reader)))
		return NULL;
	if (unlikely(toasted_in_layout(&reader->layout)) &&
	    toasted_among(reader, vector, request->rows))
		return answer_with_toasted(reader, vector, request);

	uint64 size = reader->shape.vector_rows;
	int field = find_field(reader, vector * size, size, request);

	if (field >= 0)
		return fields_values(reader, field, vector, request->rows);

	uint64 wanted = fields_within(fields_table(reader), request);

	if (wanted == 0)
		return fields_residuals(reader, vector, request->rows);
	if (request->repeated)
		return NULL;

	field = pg_rightmost_one_pos64(wanted);

	const FieldEntry *entry = &fields_table(reader)->entries[field];

	/* Where the only field is NULL, the residual is complete. */
	if (wanted == UINT64CONST(1) << field && entry->path_size == request->path.size &&
	    (request->kinds >> entry->kind & 1) != 0)
	{
		request->kind = entry->kind;
		request->rest = fields_residuals(reader, vector, request->rows);
		return fields_values(reader, field, vector, request->rows);
	}
	return merge_vector(reader, vector, request->rows, wanted, &reader->fields->part);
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

	if (!segment_has_fields(layout) || toasted_count(reader, group) > 0)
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
