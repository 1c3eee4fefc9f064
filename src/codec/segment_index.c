/*
 * Reads a segment's header and directory, and fetches single values through them.
 */
#include "codec/segment_index.h"

#include "codec/field_table.h"
#include "codec/toasted_list.h"
#include "codec/zone_map.h"

#define BAD_HEADER "segment header is invalid"

/* Enough for what most fetches read at a time. */
#define FETCH_WINDOW_SIZE 4096

/* The bits of segment_encodings(). Those below ENCODING_DICTIONARY are the kinds of stream. */
typedef enum EncodingBit
{
	ENCODING_DICTIONARY = STREAM_KINDS,
	ENCODING_DECIMAL,
	ENCODING_SCALED,
	ENCODING_SYMBOLS,
	ENCODING_RAW,
	ENCODING_LZ4,
	ENCODING_ZSTD,
	ENCODING_FIELDS,
	ENCODING_TOASTED,
	ENCODING_BITS
} EncodingBit;

static void
check_header(const Span *span, const SegmentHeader *header, const ColumnType *type,
             const SegmentShape *shape)
{
	bool may_have_fields = !span->input->source->nested && type->length == -1 &&
	                       type->order != ORDER_NUMERIC && header->order == ORDER_NONE &&
	                       header->bloom_blocks == 0;
	int known_flags =
		SEGMENT_HAS_SYMBOLS | SEGMENT_HAS_VECTOR_ZONES | (may_have_fields ? SEGMENT_HAS_FIELDS : 0);

	if (!span->input->source->nested && type->length == -1)
		known_flags |= SEGMENT_HAS_TOASTED;
	span_require(span,
	             header->kind == SEGMENT_KIND_BLOCKS && (header->flags & ~known_flags) == 0 &&
	                 header->dictionary_kind <= DICTIONARY_LOCAL &&
	                 header->compression <= COMPRESSION_ZSTD,
	             "unknown kind of segment");
	span_require(span,
	             header->type_length == type->length && header->type_by_value == type->by_value,
	             "segment does not hold values of the column's type");
	span_require(span,
	             header->rows == shape->rows && shape->rows > 0 &&
	                 shape->rows <= SEGMENT_MAX_ROWS && shape->vector_rows > 0 &&
	                 shape->vector_rows <= VECTOR_SIZE && shape->group_vectors > 0,
	             "segment does not have its stripe's shape");
	span_require(span,
	             header->dictionary_size <= header->rows &&
	                 (header->dictionary_size > 0) ==
	                     (header->dictionary_kind != DICTIONARY_NONE) &&
	                 header->bound_size <= ZONE_MAX_BOUND_SIZE,
	             BAD_HEADER);
}

void
segment_read_layout(Input *input, const ColumnType *type, const SegmentShape *shape,
                    SegmentLayout *layout)
{
	SegmentHeader *header = &layout->header;
	Span span = {.input = input};

	input_copy(input, 0, sizeof(SegmentHeader), header);
	check_header(&span, header, type, shape);
	layout->vector_rows = shape->vector_rows;
	layout->group_rows = (uint32) shape->vector_rows * shape->group_vectors;
	layout->groups = segment_pieces(shape->rows, layout->group_rows);
	layout->dictionary_blocks = segment_pieces(header->dictionary_size, DICTIONARY_BLOCK_ROWS);
	layout->blocks = layout->dictionary_blocks + segment_pieces(shape->rows, shape->vector_rows);

	uint32 zones = 1 + layout->groups;

	if (header->flags & SEGMENT_HAS_VECTOR_ZONES)
		zones += layout->blocks - layout->dictionary_blocks;
	layout->index_offset = sizeof(SegmentHeader) + zones * zone_map_record_size(header->bound_size);

	uint64 fixed_size = layout->blocks * sizeof(BlockEntry) +
	                    (header->flags & SEGMENT_HAS_SYMBOLS ? sizeof(SymbolTable) : 0);
	uint64 bloom_size = (uint64) layout->groups * header->bloom_blocks * sizeof(BloomBlock);

	span_require(&span,
	             fixed_size <= header->index_size &&
	                 (uint64) layout->index_offset + header->index_size <= header->blocks_end &&
	                 header->blocks_end + bloom_size <= input->source->size,
	             BAD_HEADER);
}

static Extent
resident_extent(const SegmentIndex *index)
{
	return (Extent){(const char *) index->directory, index->layout.index_offset,
	                index->layout.header.index_size};
}

const SegmentIndex *
segment_read_index(Input *input, const SegmentLayout *layout, ByteBuffer *buffer)
{
	SegmentIndex *index = (SegmentIndex *) buffer_reserve(
		buffer, offsetof(SegmentIndex, directory) + layout->header.index_size);

	index->layout = *layout;
	input_copy(input, layout->index_offset, layout->header.index_size, index->directory);
	if (segment_symbols(index) != NULL && !symbols_table_is_valid(segment_symbols(index)))
		input_corrupt(input, layout->index_offset + layout->blocks * sizeof(BlockEntry),
		              "symbol table is invalid");
	input->resident = resident_extent(index);
	return index;
}

static bool
load_index(Input *input, const ColumnType *type, const SegmentShape *shape, ByteBuffer *buffer)
{
	SegmentLayout layout;

	if (INPUT_GONE(input))
		return false;
	segment_read_layout(input, type, shape, &layout);
	segment_read_index(input, &layout, buffer);

	/* The buffer will move. */
	input->resident = (Extent){.data = NULL};
	if (segment_has_fields(&layout))
		fields_load_indexes(input, shape, buffer);
	return true;
}

SegmentIndex *
segment_index_load(SegmentSource *source, const ColumnType *type, const SegmentShape *shape)
{
	ByteBuffer buffer = {.context = CurrentMemoryContext};
	Input input;

	input_init(&input, source);
	if (!load_index(&input, type, shape, &buffer))
		buffer_free(&buffer);
	return (SegmentIndex *) buffer.data;
}

void
segment_open_block(const SegmentIndex *index, Input *input, const ColumnType *type, uint32 number,
                   int nrows, Block *block)
{
	const SegmentLayout *layout = &index->layout;
	uint32 start = segment_block_offset(index, number);
	uint32 end = segment_block_offset(index, number + 1);

	Assert(number < layout->blocks);
	if (start > end || end > layout->header.blocks_end)
		input_corrupt(input, layout->index_offset + number * sizeof(BlockEntry),
		              "block lies outside its segment");
	block->count = (int) segment_block_rows(layout, number);
	block->type = type;
	block->symbols = segment_symbols(index);
	block->compression = layout->header.compression;
	block->entry = &index->directory[number];
	block->rest = (Span){.input = input, .offset = start, .size = end - start};
	block_open(block, nrows);
}

int
segment_decode_entry(const SegmentIndex *index, Input *input, const ColumnType *type, uint64 code,
                     Lanes *out)
{
	uint16 row = code % DICTIONARY_BLOCK_ROWS;
	Block block;

	if (code >= index->layout.header.dictionary_size)
		input_corrupt(input, index->layout.index_offset, SEGMENT_BAD_CODE);
	segment_open_block(index, input, type, code / DICTIONARY_BLOCK_ROWS, 1, &block);
	block_decode(&block, (Rows){&row, 1}, out);
	return row;
}

pg_noinline bool
segment_fetch_value(const SegmentIndex *index, Input *input, const ColumnType *type, uint32 row,
                    ByteBuffer *arena, Datum *value)
{
	const SegmentLayout *layout = &index->layout;
	int64 values[2 * STREAM_CAPACITY];
	Lanes lanes = {.values = values, .arena = arena};
	uint16 lane = row % layout->vector_rows;
	Rows rows = {&lane, 1};
	Block block;

	input->resident = resident_extent(index);
	segment_open_block(index, input, type, layout->dictionary_blocks + row / layout->vector_rows, 1,
	                   &block);
	if (block_is_null(&block, lane))
		return false;
	if (block.entry->kind == BLOCK_CODES)
	{
		stream_decode(&block.stream, rows, values);
		lane = segment_decode_entry(index, input, type, values[lane], &lanes);
	}
	else
		block_decode(&block, rows, &lanes);

	if (lanes.lanes != LANES_DATUM)
		lanes_make_numerics(&lanes, rows);
	*value = (Datum) values[lane];
	return true;
}

static bool
fetch_unless_gone(const SegmentIndex *index, Input *input, const ColumnType *type, uint32 row,
                  Datum *value, bool *isnull)
{
	if (INPUT_GONE(input))
		return false;

	ByteBuffer arena = {.context = CurrentMemoryContext};

	*value = (Datum) 0;
	*isnull = !segment_fetch_value(index, input, type, row, &arena, value);
	if (!*isnull && !type->by_value)
		*value = PointerGetDatum(arena.data);
	if (!*isnull && segment_has_fields(&index->layout))
		*value = fields_fetch(index, input, type, row, *value);
	if (*isnull && toasted_in_layout(&index->layout))
		*isnull = !toasted_fetch(input, &index->layout, row, value);
	return true;
}

bool
segment_fetch(const SegmentIndex *index, SegmentSource *source, const ColumnType *type, uint32 row,
              Datum *value, bool *isnull)
{
	char window[FETCH_WINDOW_SIZE + BYTES_SLACK];
	Input input;

	Assert(row < index->layout.header.rows);
	input_init(&input, source);
	input.window_buffer.data = window;
	input.window_buffer.capacity = FETCH_WINDOW_SIZE;
	input.window_buffer.borrowed = true;

	bool fetched = fetch_unless_gone(index, &input, type, row, value, isnull);

	input_free(&input);
	return fetched;
}

uint64
segment_raw_bytes(const SegmentIndex *index)
{
	return index->layout.header.raw_bytes;
}

static uint32
encodings_of_block(const BlockEntry *entry, EncodingBit compression)
{
	uint32 bits = entry->flags & BLOCK_COMPRESSED ? 1U << compression : 0;
	uint32 stream = entry->stream.kind < STREAM_KINDS ? 1U << entry->stream.kind : 0;

	switch (entry->kind)
	{
		case BLOCK_CODES:
			return bits | stream | 1U << ENCODING_DICTIONARY;
		case BLOCK_DECIMAL:
			return bits | stream | 1U << ENCODING_DECIMAL;
		case BLOCK_SCALED:
		case BLOCK_SCALED_WIDE:
		case BLOCK_SCALED_MIXED:
			return bits | stream | 1U << ENCODING_SCALED;
		case BLOCK_BYTES:
			return 1U << ENCODING_RAW;
		case BLOCK_SYMBOLS:
			return 1U << ENCODING_SYMBOLS;
		case BLOCK_FRAMES:
			return 1U << ENCODING_RAW | 1U << compression;
		default:
			return bits | stream;
	}
}

uint32
segment_encodings(const SegmentIndex *index)
{
	const SegmentLayout *layout = &index->layout;
	EncodingBit compression =
		layout->header.compression == COMPRESSION_LZ4 ? ENCODING_LZ4 : ENCODING_ZSTD;
	uint32 bits = toasted_in_layout(layout) ? 1U << ENCODING_TOASTED : 0;

	for (uint32 number = 0; number < layout->blocks; number++)
		bits |= encodings_of_block(&index->directory[number], compression);
	for (int field = 0; fields_index(index, field) != NULL; field++)
		bits |= 1U << ENCODING_FIELDS | segment_encodings(fields_index(index, field));
	return bits;
}

const char *
segment_encoding_name(int bit)
{
	static const char *const names[ENCODING_BITS] = {
		[ENCODING_DICTIONARY] = "dictionary",
		[ENCODING_DECIMAL] = "decimal",
		[ENCODING_SCALED] = "scaled",
		[ENCODING_SYMBOLS] = "symbols",
		[ENCODING_RAW] = "raw",
		[ENCODING_LZ4] = "lz4",
		[ENCODING_ZSTD] = "zstd",
		[ENCODING_FIELDS] = "fields",
		[ENCODING_TOASTED] = "toast",
	};

	if (bit < STREAM_KINDS)
		return stream_kind_name(bit);
	return bit < ENCODING_BITS ? names[bit] : NULL;
}
