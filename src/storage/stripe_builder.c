/*
 * Building stripes.
 */
#include "storage/stripe_builder.h"

#include "storage/bitmap.h"
#include "storage/directory.h"
#include "storage/permutation.h"
#include "storage/space.h"
#include "storage/stripe_order.h"
#include "storage/stripe_writer.h"
#include "storage/summary.h"
#include "vector/scaled.h"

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
	TableOptions options; /* with only the usable keys of order_by */
	BuilderSorting sorting;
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
	builder->options.order_by = stripe_order_keys(desc, options->order_by);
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
builder_set_sorting(StripeBuilder *builder, BuilderSorting sorting)
{
	builder->sorting = sorting;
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

static void
grow(StripeBuilder *builder)
{
	uint32 most = STRIPE_MAX_RAW_BYTES / stripe_lane_bytes(builder->desc->natts) + 1;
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
note_origin(StripeBuilder *builder, Origin origin, uint32 count)
{
	OriginRun run = {builder->rows + count, origin};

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
	builder->raw_bytes =
		before + weigh(builder->raw_bytes - before) + stripe_lane_bytes(builder->desc->natts);
	note_origin(builder, origin, 1);
	builder->rows++;
}

static void
append_vector(StripeBuilder *builder, int index, const Vector *vector, const uint16 *rows,
              uint32 count)
{
	Form_pg_attribute attribute = TupleDescAttr(builder->desc, index);
	BuilderColumn *column = &builder->columns[index];
	Datum *values = column->values + builder->rows;
	bool *nulls = column->nulls + builder->rows;
	int32 numeric[SCALED_NUMERIC_SIZE / sizeof(int32)];

	for (uint32 i = 0; i < count; i++)
		nulls[i] = vector_is_null(vector, rows[i]);
	for (uint32 i = 0; vector->lanes == LANES_DATUM && i < count; i++)
		values[i] = nulls[i] ? 0 : vector->datums[vector_lane(vector, rows[i])];
	for (uint32 i = 0; !attribute->attbyval && i < count; i++)
	{
		uint32 lane = vector_lane(vector, rows[i]);

		if (!nulls[i] && vector->lanes != LANES_DATUM)
		{
			scaled_write_numeric(vector->lanes == LANES_SCALED ? vector->integers[lane]
			                                                   : vector->wide[lane],
			                     vector->scale, (char *) numeric);
			values[i] = PointerGetDatum(numeric);
		}
		values[i] = nulls[i] ? 0 : keep_value(builder, column, attribute, values[i]);
	}
}

uint32
builder_append_batch(StripeBuilder *builder, RowNumber number, Origin origin, Batch *batch,
                     int first, uint32 count)
{
	uint32 position = builder->rows;

	Assert(position < (uint32) builder->options.stripe_row_limit &&
	       (position == 0 || number == builder->first_row + builder->offsets[position - 1] + 1));
	count = Min(count, builder->options.stripe_row_limit - position);
	while (position + count > builder->capacity)
		grow(builder);
	if (position == 0)
		builder->first_row = number;
	for (int i = 0; i < builder->desc->natts; i++)
		append_vector(builder, i, batch_column_stored(batch, i), batch->selection.rows + first,
		              count);
	for (uint32 i = 0; i < count; i++)
		builder->offsets[position + i] = number + i - builder->first_row;
	builder->raw_bytes += count * stripe_lane_bytes(builder->desc->natts);
	note_origin(builder, origin, count);
	builder->rows += count;
	return count;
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

static void
encode_row_numbers(const StripeBuilder *builder, StringInfo out)
{
	roaring_bitmap_t *bitmap = bitmap_create();

	roaring_bitmap_add_many(bitmap, builder->rows, builder->offsets);
	enlargeStringInfo(out, (int) bitmap_size(bitmap));
	out->len = (int) roaring_bitmap_portable_serialize(bitmap, out->data);
}

/* The rank of the row for each position, or NULL if they are the same. */
static uint32 *
sort_rows(const StripeBuilder *builder)
{
	List *keys = builder->options.order_by;

	if (keys == NIL || builder->sorting == SORTING_IS_DONE)
		return NULL;

	OrderColumn *columns = palloc(list_length(keys) * sizeof(OrderColumn));

	for (int i = 0; i < list_length(keys); i++)
	{
		int key = list_nth_int(keys, i);
		const BuilderColumn *column = &builder->columns[abs(key) - 1];

		columns[i] = (OrderColumn){key, column->values, column->nulls};
	}
	return stripe_order_sort(builder->desc, columns, list_length(keys), builder->rows);
}

/* A column by position. The builder stays as it is, so that a failed write can be repeated. */
static const BuilderColumn *
arrange_column(const StripeBuilder *builder, int column, const uint32 *ranks, BuilderColumn *room)
{
	const BuilderColumn *rows = &builder->columns[column];

	if (ranks == NULL)
		return rows;
	if (room->values == NULL)
	{
		room->values = palloc(builder->rows * sizeof(Datum));
		room->nulls = palloc(builder->rows * sizeof(bool));
	}
	for (uint32 position = 0, count = builder->rows; position < count; position++)
		room->values[position] = rows->values[ranks[position]];
	if (memchr(rows->nulls, true, builder->rows) == NULL)
		memset(room->nulls, false, builder->rows);
	else
		for (uint32 position = 0; position < builder->rows; position++)
			room->nulls[position] = rows->nulls[ranks[position]];
	return room;
}

static void
encode_stripe(const StripeBuilder *builder, EncodedStripe *stripe)
{
	const uint32 *ranks = sort_rows(builder);
	bool permuted = ranks != NULL && builder->sorting == SORTING_KEEPS_NUMBERS;
	StripeHeader *header = &stripe->header;
	BuilderColumn room = {0};

	Assert(builder->sorting != SORTING_RENUMBERS || builder->runs.len == sizeof(OriginRun));
	encoded_begin(stripe, builder->desc, &builder->options,
	              encoded_shape(&builder->options, builder->rows), permuted);
	header->first_row = builder->first_row;
	header->span = builder->offsets[builder->rows - 1] + 1;
	*encoded_runs(stripe) = builder->runs;
	if (header->span != builder->rows)
		encode_row_numbers(builder, encoded_bitmap(stripe));
	for (int i = 0; i < header->natts; i++)
	{
		const BuilderColumn *column = arrange_column(builder, i, ranks, &room);

		encoded_set_column(stripe, i, column->values, column->nulls);
	}
	if (permuted)
		permutation_encode(ranks, &header->shape, encoded_segment(stripe, header->natts));
}

RangeEntry
builder_write(StripeBuilder *builder, Relation rel, RowNumber first, RowNumber last)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "columnar encoding", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	EncodedStripe stripe;

	encode_stripe(builder, &stripe);

	RangeEntry entry = encoded_write(&stripe, rel, first, last, builder->raw_bytes);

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
	summaries_extend(rel, &entry);
}
