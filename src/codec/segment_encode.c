/*
 * Writes a segment: decides on a dictionary, and lays out the parts.
 */
#include "codec/segment_index.h"

#include "codec/bloom.h"
#include "codec/zone_map.h"
#include "vector/scaled.h"

#include "miscadmin.h"
#include "utils/memutils.h"

/* A dictionary up to this size is part of the index, so that fetching needs no read for it. */
#define RESIDENT_DICTIONARY_SIZE 2048

#define SORTED_DICTIONARY_ENTRIES (4 * DICTIONARY_BLOCK_ROWS)

typedef struct SegmentWriter
{
	BlockWriter blocks;
	SegmentHeader header;
	const SegmentShape *shape;
	uint32 next_entry; /* offset of the directory entry to fill next */
} SegmentWriter;

/* Makes numerics VALUES_SCALED if they all fit 64 bits at one display scale. */
static void
try_scaling(Values *values)
{
	int64 *integers = palloc(values->count * sizeof(int64));
	int common = -1;

	for (uint32 row = 0; row < values->count; row++)
	{
		int scale;

		integers[row] = 0;
		if (values_is_null(values, row))
			continue;
		if (!scaled_from_numeric(values->datums[row], &integers[row], &scale) ||
		    (scale != common && common >= 0))
		{
			pfree(integers);
			return;
		}
		common = scale;
	}
	values->form = VALUES_SCALED;
	values->scale = Max(common, 0);
	values->integers = integers;
}

static void
measure_values(const ColumnType *type, const Values *values, uint32 present, SegmentHeader *header)
{
	uint64 total = (uint64) present * Max(type->length, 0);
	Size longest = Max(type->length, 0);

	for (uint32 row = 0; type->length < 0 && row < values->count; row++)
	{
		Size size =
			values_is_null(values, row) ? 0 : vector_value_size(values->datums[row], type->length);

		total += size;
		longest = Max(longest, size);
	}
	header->raw_bytes = total;
	header->longest = longest;
}

/* Returns whether one of the blocks has a frame. */
static bool
write_blocks(SegmentWriter *writer, const Values *values, uint32 block_rows)
{
	bool compressed = false;

	for (uint32 first = 0; first < values->count; first += block_rows)
	{
		CHECK_FOR_INTERRUPTS();

		Values slice = values_slice(values, first, block_rows);
		BlockEntry entry = block_encode(&writer->blocks, &slice);

		memcpy(writer->blocks.out->data + writer->next_entry, &entry, sizeof(entry));
		writer->next_entry += sizeof(entry);
		compressed |= entry.kind == BLOCK_FRAMES || (entry.flags & BLOCK_COMPRESSED) != 0;
	}
	return compressed;
}

/* Writes everything from the directory to the last vector. `dictionary` may have no entries. */
static void
write_body(SegmentWriter *writer, const Values *values, const Dictionary *dictionary)
{
	StringInfo out = writer->blocks.out;
	SegmentHeader *header = &writer->header;
	const Values *entries = &dictionary->entries;
	uint32 start = out->len;
	uint32 blocks = segment_pieces(entries->count, DICTIONARY_BLOCK_ROWS) +
	                segment_pieces(values->count, writer->shape->vector_rows);

	writer->next_entry = start;
	bytes_extend(out, blocks * sizeof(BlockEntry));
	if (writer->blocks.symbols != NULL)
	{
		header->flags |= SEGMENT_HAS_SYMBOLS;
		memcpy(bytes_extend(out, sizeof(SymbolTable)), symbols_table(writer->blocks.symbols),
		       sizeof(SymbolTable));
	}
	header->index_size = out->len - start;

	if (entries->count > 0)
	{
		header->dictionary_kind = DICTIONARY_LOCAL;
		header->dictionary_size = entries->count;
		writer->blocks.compressed = write_blocks(writer, entries, DICTIONARY_BLOCK_ROWS);
		if (out->len - start - header->index_size <= RESIDENT_DICTIONARY_SIZE)
			header->index_size = out->len - start;
		values = &dictionary->codes;
	}
	writer->blocks.compression_pause = 0;
	write_blocks(writer, values, writer->shape->vector_rows);
	header->blocks_end = out->len;
}

/* How many entries a dictionary of integers may have to save a third of `size` bytes. */
static uint32
useful_entries(const Values *values, uint32 present, uint64 size)
{
	uint64 budget = size * 8 * 2 / 3;
	uint64 entry_bits = Min(size * 8 / Max(present, 1) + 8, 64);
	uint64 best = 0;

	for (uint64 width = 1; width < 20 && width * values->count < budget; width++)
	{
		uint64 affordable = (budget - width * values->count) / entry_bits;

		best = Max(best, Min(affordable, UINT64CONST(1) << width));
	}
	return Min(best, present / 2);
}

/* Integers are cheap to write, so their plain size is known before a dictionary is tried. */
static void
try_integer_dictionary(SegmentWriter *writer, const Values *values, uint32 present, uint32 start,
                       Dictionary *dictionary)
{
	StringInfo out = writer->blocks.out;
	uint32 limit = useful_entries(values, present, out->len - start - writer->header.index_size);

	if (!dictionary_build(writer->blocks.type, values, limit, dictionary))
		return;
	out->len = (int) start;
	writer->blocks.compression_pause = 0;
	write_body(writer, values, dictionary);
}

/*
 * In the order of their lengths, most blocks of a large dictionary have entries of one length. Such
 * a block stores no lengths, and a lookup finds its entry with one read instead of two.
 */
static void
plan_references(BlockWriter *blocks, const Values *values, uint32 present, Dictionary *dictionary)
{
	if (blocks->type->order != ORDER_NUMERIC)
		dictionary_build(blocks->type, values, present / 2, dictionary);
	block_plan_bytes(blocks, dictionary->entries.count > 0 ? &dictionary->entries : values);
	if (dictionary->entries.count >= SORTED_DICTIONARY_ENTRIES && !blocks->frames &&
	    dictionary_is_scattered(dictionary))
		dictionary_sort(dictionary, block_measure_bytes(blocks, &dictionary->entries));
}

static void
write_segment(SegmentWriter *writer, const Values *datums)
{
	const ColumnType *type = writer->blocks.type;
	StringInfo out = writer->blocks.out;
	SegmentHeader *header = &writer->header;
	uint32 group_rows = (uint32) writer->shape->vector_rows * writer->shape->group_vectors;
	bool by_vector = writer->blocks.options->vector_zones && writer->shape->group_vectors > 1 &&
	                 type->order != ORDER_NONE;
	uint32 present = datums->count - values_count_nulls(datums);
	Values values = *datums;
	Dictionary dictionary = {0};

	measure_values(type, datums, present, header);
	if (type->order == ORDER_NUMERIC)
		try_scaling(&values);
	if (values.form == VALUES_BY_REFERENCE)
		plan_references(&writer->blocks, &values, present, &dictionary);

	bytes_extend(out, sizeof(SegmentHeader));
	header->flags |= by_vector ? SEGMENT_HAS_VECTOR_ZONES : 0;
	header->bound_size = zone_map_encode(type, &values, &dictionary, group_rows,
	                                     by_vector ? writer->shape->vector_rows : group_rows, out);

	uint32 start = out->len;

	write_body(writer, &values, &dictionary);
	if (values.form != VALUES_BY_REFERENCE)
		try_integer_dictionary(writer, &values, present, start, &dictionary);
	if (writer->blocks.options->bloom && type->order != ORDER_NONE)
		header->bloom_blocks =
			bloom_encode(type, datums, group_rows,
		                 dictionary.entries.count > 0 ? dictionary.entries.count : present, out);
	memcpy(out->data, header, sizeof(SegmentHeader));
	out->data[out->len] = '\0';
}

void
segment_encode(const ColumnType *type, const SegmentShape *shape, const SegmentOptions *options,
               const Datum *values, const bool *nulls, StringInfo out)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "columnar encoding", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	SegmentWriter writer = {
		.blocks = {.type = type, .options = options, .out = out, .scratch.context = context},
		.header = {.kind = SEGMENT_KIND_BLOCKS,
	               .order = type->order,
	               .compression = options->compression,
	               .type_length = type->length,
	               .type_by_value = type->by_value,
	               .rows = shape->rows},
		.shape = shape};
	Values datums = {.form = type->by_value ? VALUES_BY_VALUE : VALUES_BY_REFERENCE,
	                 .count = shape->rows,
	                 .datums = values,
	                 .nulls = nulls};

	Assert(out->len == 0);
	if (values_count_nulls(&datums) == 0)
		datums.nulls = NULL;
	write_segment(&writer, &datums);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}
