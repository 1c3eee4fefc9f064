/*
 * Building stripes.
 */
#include "storage/stripe_builder.h"

#include "codec/fields.h"
#include "storage/bitmap.h"
#include "storage/blob.h"
#include "storage/directory.h"
#include "storage/meta.h"
#include "storage/space.h"

#include "access/transam.h"
#include "catalog/pg_type_d.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#define FIRST_CAPACITY 64
#define MIN_ARENA_BYTES 512
#define MAX_ARENA_BYTES ((Size) 64 * 1024)

/* Each column copies its values to an arena of its own, so that encoding reads them in order. */
typedef struct BuilderColumn
{
	Datum *values;
	bool *nulls;
	char *arena;
	Size arena_used;
	Size arena_size;
} BuilderColumn;

struct StripeBuilder
{
	MemoryContext context;
	MemoryContext row_context; /* the arenas */
	TupleDesc desc;
	TableOptions options;
	BuilderColumn *columns;
	uint32 rows;
	uint32 capacity;
	Size raw_bytes;
	RowNumber first_row;
	uint32 *offsets; /* of each row's number from the first */
	StringInfoData runs;
	Datum *row_values;
	bool *row_nulls;
};

TableOptions
builder_options(Relation rel)
{
	Oid original = rel->rd_rel->relrewrite;

	return options_read(OidIsValid(original) ? original : RelationGetRelid(rel));
}

StripeBuilder *
builder_create(TupleDesc desc, const TableOptions *options)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "columnar builder", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	StripeBuilder *builder = palloc0(sizeof(StripeBuilder));

	builder->context = context;
	builder->row_context = AllocSetContextCreate(context, "columnar rows", ALLOCSET_DEFAULT_SIZES);
	builder->desc = CreateTupleDescCopy(desc);
	builder->options = *options;
	builder->options.order_by = NIL;
	builder->options.bloom_columns = bms_copy(options->bloom_columns);
	builder->columns = palloc0(desc->natts * sizeof(BuilderColumn));
	builder->offsets = palloc(0);
	builder->row_values = palloc(desc->natts * sizeof(Datum));
	builder->row_nulls = palloc(desc->natts * sizeof(bool));
	for (int i = 0; i < desc->natts; i++)
		builder->columns[i] = (BuilderColumn){.values = palloc(0), .nulls = palloc(0)};
	initStringInfo(&builder->runs);
	MemoryContextSwitchTo(caller);
	return builder;
}

void
builder_destroy(StripeBuilder *builder)
{
	MemoryContextDelete(builder->context);
}

void
builder_reset(StripeBuilder *builder)
{
	MemoryContextReset(builder->row_context);
	for (int i = 0; i < builder->desc->natts; i++)
		builder->columns[i].arena_used = builder->columns[i].arena_size = 0;
	builder->rows = 0;
	builder->raw_bytes = 0;
	resetStringInfo(&builder->runs);
}

static Size
lane_bytes(const StripeBuilder *builder)
{
	return builder->desc->natts * (sizeof(Datum) + sizeof(bool)) + sizeof(uint32);
}

static void
grow(StripeBuilder *builder)
{
	uint32 most = STRIPE_MAX_RAW_BYTES / lane_bytes(builder) + 1;
	uint32 capacity = Max(FIRST_CAPACITY, builder->capacity * 2);

	if (builder->capacity < most)
		capacity = Min(capacity, most);
	for (int i = 0; i < builder->desc->natts; i++)
	{
		BuilderColumn *column = &builder->columns[i];

		column->values = repalloc(column->values, capacity * sizeof(Datum));
		column->nulls = repalloc(column->nulls, capacity * sizeof(bool));
	}
	builder->offsets = repalloc(builder->offsets, capacity * sizeof(uint32));
	builder->capacity = capacity;
}

static inline Datum
keep_value(StripeBuilder *builder, BuilderColumn *column, Form_pg_attribute attribute, Datum value)
{
	Size size = row_value_size(attribute, value);
	bool packed = attribute->attlen == -1 &&
	              (VARATT_IS_SHORT(DatumGetPointer(value)) || row_value_shrinks(attribute, value));
	Size start = packed ? column->arena_used : MAXALIGN(column->arena_used);

	if (start + size > column->arena_size)
	{
		Size wanted = Min(Max(column->arena_size * 2, MIN_ARENA_BYTES), MAX_ARENA_BYTES);

		wanted = size > wanted / 8 && size > MIN_ARENA_BYTES ? size : wanted;
		column->arena = MemoryContextAlloc(builder->row_context, wanted);
		column->arena_size = wanted;
		start = 0;
	}
	row_value_write(attribute, value, size, column->arena + start);
	column->arena_used = start + size;
	builder->raw_bytes += size;
	return PointerGetDatum(column->arena + start);
}

static void
note_origin(StripeBuilder *builder, Origin origin)
{
	OriginRun run = {builder->rows + 1, origin};

	if (builder->rows > 0)
	{
		OriginRun *last = (OriginRun *) (builder->runs.data + builder->runs.len) - 1;

		if (last->origin.xid == origin.xid && last->origin.cid == origin.cid)
		{
			last->end = run.end;
			return;
		}
	}
	appendBinaryStringInfo(&builder->runs, (const char *) &run, sizeof(run));
}

static inline Size
weigh(Size row_bytes)
{
	return row_bytes > BLCKSZ ? row_bytes * LARGE_ROW_WEIGHT : row_bytes;
}

void
builder_append(StripeBuilder *builder, RowNumber number, Origin origin, const Row *row)
{
	uint32 position = builder->rows;
	Size before = builder->raw_bytes;

	Assert(position == 0 || (number > builder->first_row + builder->offsets[position - 1] &&
	                         number - builder->first_row < STRIPE_MAX_SPAN));
	if (position == builder->capacity)
		grow(builder);
	if (position == 0)
		builder->first_row = number;
	for (int i = 0; i < builder->desc->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(builder->desc, i);
		BuilderColumn *column = &builder->columns[i];
		Datum value = row->values[i];

		if (!attribute->attbyval && !row->nulls[i])
			value = keep_value(builder, column, attribute, value);
		column->values[position] = value;
		column->nulls[position] = row->nulls[i];
	}
	builder->offsets[position] = number - builder->first_row;
	builder->raw_bytes = before + weigh(builder->raw_bytes - before) + lane_bytes(builder);
	note_origin(builder, origin);
	builder->rows++;
}

uint32
builder_rows(const StripeBuilder *builder)
{
	return builder->rows;
}

Size
builder_raw_bytes(const StripeBuilder *builder)
{
	return builder->raw_bytes;
}

Size
builder_memory(const StripeBuilder *builder)
{
	return MemoryContextMemAllocated(builder->context, true);
}

bool
builder_is_full(const StripeBuilder *builder, Size size)
{
	return builder->rows >= (uint32) builder->options.stripe_row_limit ||
	       (builder->rows > 0 && builder->raw_bytes + weigh(size) > STRIPE_MAX_RAW_BYTES);
}

Row
builder_row(StripeBuilder *builder, uint32 position)
{
	for (int i = 0; i < builder->desc->natts; i++)
	{
		builder->row_values[i] = builder->columns[i].values[position];
		builder->row_nulls[i] = builder->columns[i].nulls[position];
	}
	return (Row){builder->desc, builder->row_values, builder->row_nulls};
}

/* Cuts each chunk group into equal vectors, so that any group size is honoured closely. */
static SegmentShape
choose_shape(const StripeBuilder *builder)
{
	int group_rows = builder->options.chunk_group_row_limit;
	int vectors = (group_rows + VECTOR_SIZE - 1) / VECTOR_SIZE;

	return (SegmentShape){
		.rows = builder->rows, .vector_rows = group_rows / vectors, .group_vectors = vectors};
}

static void
encode_row_numbers(const StripeBuilder *builder, StringInfo out)
{
	roaring_bitmap_t *bitmap = bitmap_create();

	roaring_bitmap_add_many(bitmap, builder->rows, builder->offsets);
	enlargeStringInfo(out, (int) bitmap_size(bitmap));
	out->len = (int) roaring_bitmap_portable_serialize(bitmap, out->data);
}

/* Returns the format that the segment needs. */
static uint32
encode_column(const StripeBuilder *builder, int column, const SegmentShape *shape, StringInfo out)
{
	const BuilderColumn *rows = &builder->columns[column];
	Oid type_id = TupleDescAttr(builder->desc, column)->atttypid;
	ColumnType type = row_column_type(builder->desc, column);
	SegmentOptions options = {.compression = builder->options.compression,
	                          .compression_level = builder->options.compression_level,
	                          .bloom = bms_is_member(column + 1, builder->options.bloom_columns)};

	if ((type_id >= FirstGenbkiObjectId ? getBaseType(type_id) : type_id) == JSONBOID &&
	    fields_encode(&type, shape, &options, rows->values, rows->nulls, out))
		return FORMAT_FIELDS;
	segment_encode(&type, shape, &options, rows->values, rows->nulls, out);
	return FORMAT_FIRST;
}

/* The stripe's bytes: its header and offsets, the runs, the bitmap, then a part per column. */
#define LEADING_PARTS 3

static StringInfoData *
encode_parts(const StripeBuilder *builder, uint32 *format)
{
	int natts = builder->desc->natts;
	StringInfoData *parts = palloc((LEADING_PARTS + natts) * sizeof(StringInfoData));
	StripeHeader header = {.kind = STRIPE_PLAIN,
	                       .natts = natts,
	                       .shape = choose_shape(builder),
	                       .first_row = builder->first_row,
	                       .span = builder->offsets[builder->rows - 1] + 1,
	                       .run_count = builder->runs.len / sizeof(OriginRun)};

	for (int i = 0; i < LEADING_PARTS + natts; i++)
		initStringInfo(&parts[i]);
	parts[1] = builder->runs;
	if (header.span != builder->rows)
		encode_row_numbers(builder, &parts[2]);
	header.bitmap_bytes = parts[2].len;
	appendBinaryStringInfo(&parts[0], (const char *) &header, sizeof(header));

	uint64 offset = sizeof(header) + (natts + 1) * sizeof(uint64) + parts[1].len + parts[2].len;

	for (int i = 0; i < natts; i++)
	{
		appendBinaryStringInfo(&parts[0], (const char *) &offset, sizeof(offset));
		uint32 needed = encode_column(builder, i, &header.shape, &parts[LEADING_PARTS + i]);

		*format = Max(*format, needed);
		offset += parts[LEADING_PARTS + i].len;
	}
	appendBinaryStringInfo(&parts[0], (const char *) &offset, sizeof(offset));
	return parts;
}

RangeEntry
builder_write(StripeBuilder *builder, Relation rel, RowNumber first, RowNumber last)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "columnar encoding", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	uint32 format = FORMAT_FIRST;
	const StringInfoData *parts = encode_parts(builder, &format);
	const OriginRun *run = (const OriginRun *) builder->runs.data;
	bool frozen = run->end == builder->rows && run->origin.xid == FrozenTransactionId;
	RangeEntry entry = {.kind = ENTRY_STRIPE,
	                    .flags = frozen ? ENTRY_FROZEN : 0,
	                    .first = first,
	                    .last = last,
	                    .blob_id = meta_new_blob_id(rel),
	                    .rows = builder->rows,
	                    .raw_kilobytes = (builder->raw_bytes + 1023) / 1024};

	Assert(builder->rows > 0 && first <= builder->first_row &&
	       builder->first_row + builder->offsets[builder->rows - 1] <= last);
	if (format > FORMAT_FIRST)
		meta_require_format(rel, format);
	space_begin_claim(rel);
	entry.block = blob_write(rel, entry.blob_id, parts, LEADING_PARTS + builder->desc->natts);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	return entry;
}

void
builder_install(StripeBuilder *builder, Relation rel, RowNumber first, RowNumber last)
{
	RangeEntry entry = builder_write(builder, rel, first, last);

	directory_replace(rel, &entry);
	space_end_claim(rel);
	builder_reset(builder);
}
