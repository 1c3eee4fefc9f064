/*
 * What all kinds of block share: NULLs, compression as a whole, and the choice of kind.
 */
#include "codec/block.h"

#include "codec/frame.h"

/* After compression did not pay for a block, this many are not tried. */
#define COMPRESSION_PAUSE 31

/* One call to the source costs about as much as copying this many bytes. */
#define BYTES_PER_READ 1024

static void decode_integers(Block *block, Rows rows, Lanes *out);

typedef enum Storage
{
	STORAGE_BY_VALUE = 1,
	STORAGE_VARLENA = 2,
	STORAGE_OTHER = 4,
	STORAGE_BY_REFERENCE = STORAGE_VARLENA | STORAGE_OTHER
} Storage;

static const struct
{
	void (*decode)(Block *block, Rows rows, Lanes *out);
	int storage;        /* of the types that it can hold */
	bool single_stream; /* so that a constant stream means a constant block */
} kinds[BLOCK_KINDS] = {
	[BLOCK_NULLS] = {NULL, 0, false},
	[BLOCK_INTEGERS] = {decode_integers, STORAGE_BY_VALUE, true},
	[BLOCK_CODES] = {NULL, 0, true},
	[BLOCK_DECIMAL] = {block_decode_decimal, STORAGE_BY_VALUE, false},
	[BLOCK_SCALED] = {block_decode_scaled, STORAGE_VARLENA, true},
	[BLOCK_SCALED_WIDE] = {block_decode_wide, STORAGE_VARLENA, false},
	[BLOCK_SCALED_MIXED] = {block_decode_mixed, STORAGE_VARLENA, false},
	[BLOCK_BYTES] = {block_decode_bytes, STORAGE_BY_REFERENCE, false},
	[BLOCK_SYMBOLS] = {block_decode_bytes, STORAGE_BY_REFERENCE, false},
	[BLOCK_FRAMES] = {block_decode_bytes, STORAGE_BY_REFERENCE, false},
};

static void
encode_integers(BlockWriter *writer, const Values *values, BlockEntry *entry)
{
	int64 room[VECTOR_SIZE];
	const int64 *integers = values_fill_nulls(values, room);
	int count = (int) values->count;

	if (values->form == VALUES_BY_VALUE && writer->type->order == ORDER_FLOAT &&
	    block_encode_decimal(writer, integers, count, entry))
		return;
	entry->kind = values->form == VALUES_CODES    ? BLOCK_CODES
	              : values->form == VALUES_SCALED ? BLOCK_SCALED
	                                              : BLOCK_INTEGERS;
	entry->scale = values->scale;
	entry->stream = stream_encode(integers, count, writer->out);
}

/* Replaces the block that was just written by its size and one frame, if that pays. */
static void
try_compression(BlockWriter *writer, BlockEntry *entry)
{
	StringInfo out = writer->out;
	uint32 size = out->len - entry->offset;
	FrameTrial trial = {.raw_size = size, .light_size = size};

	/* A block that even the best case would not repay costs no attempt. */
	if (!frame_pays(writer->options, &trial) || writer->compression_pause-- > 0)
		return;

	char *start = out->data + entry->offset;
	char *frame = buffer_reserve(&writer->scratch, size);
	Size frame_size = frame_compress(writer->options, (Bytes){start, size}, frame);

	trial.compressed_size = sizeof(size) + frame_size;
	writer->compression_pause = COMPRESSION_PAUSE;
	if (!frame_pays(writer->options, &trial))
		return;
	writer->compression_pause = 0;
	memcpy(start, &size, sizeof(size));
	memcpy(start + sizeof(size), frame, frame_size);
	out->len = (int) (entry->offset + trial.compressed_size);
	entry->flags |= BLOCK_COMPRESSED;
}

BlockEntry
block_encode(BlockWriter *writer, const Values *values)
{
	BlockEntry entry = {.offset = writer->out->len, .kind = BLOCK_NULLS};
	Values block = *values;
	uint32 nulls = values_count_nulls(values);

	if (nulls == values->count)
		return entry;
	if (nulls == 0)
		block.nulls = NULL;
	else
	{
		entry.flags |= BLOCK_HAS_NULLS;
		bitpack_pack_flags(block.nulls, (int) block.count, writer->out);
	}

	if (block.form != VALUES_BY_REFERENCE)
		encode_integers(writer, &block, &entry);
	else if (writer->type->order != ORDER_NUMERIC || !block_encode_numerics(writer, &block, &entry))
	{
		block_encode_bytes(writer, &block, &entry);
		return entry;
	}

	/* Fetching a value decodes one frame at most: codes stay plain if their entries are not. */
	if (block.form != VALUES_CODES || !writer->compressed)
		try_compression(writer, &entry);
	return entry;
}

static void
decompress(Block *block)
{
	uint32 size;

	span_pin(&block->rest);
	span_read(&block->rest, &size, sizeof(size));
	block->rest.memory = frame_decompress(block->compression, &block->rest, size);
	block->rest.size = size;
}

void
block_open(Block *block, int nrows)
{
	const BlockEntry *entry = block->entry;
	Span *rest = &block->rest;

	span_require(rest,
	             entry->kind < BLOCK_KINDS &&
	                 (entry->flags & ~(BLOCK_HAS_NULLS | BLOCK_COMPRESSED)) == 0,
	             "unknown kind of block");
	if (entry->flags & BLOCK_COMPRESSED)
	{
		span_require(rest, entry->kind != BLOCK_FRAMES, "block is compressed twice");
		decompress(block);
	}
	else if (rest->size <= (uint32) nrows * BYTES_PER_READ ||
	         input_holds(rest->input, rest->offset, rest->size))
		span_pin(rest);

	block->nulls = NULL;
	block->null_bitmap =
		span_take(rest, entry->flags & BLOCK_HAS_NULLS ? bytes_for_bits(block->count) : 0);
	block->stream = stream_open(&entry->stream, rest, block->count);
}

bool
block_is_null(const Block *block, int row)
{
	if (block->null_bitmap.size == 0)
		return block->entry->kind == BLOCK_NULLS;
	return block->entry->kind == BLOCK_NULLS ||
	       (((uint8) *span_bytes(&block->null_bitmap, row / 8, 1) >> row % 8) & 1) != 0;
}

void
block_decode_nulls(Block *block, bool *nulls)
{
	if (block->null_bitmap.size == 0)
		return;
	bitpack_unpack_flags(span_bytes(&block->null_bitmap, 0, block->null_bitmap.size), block->count,
	                     nulls);
	block->nulls = nulls;
}

bool
block_is_constant(const Block *block)
{
	return kinds[block->entry->kind].single_stream && block->stream.header.kind == STREAM_CONSTANT;
}

/* The range that a stream's width allows can exceed the type's, and after damage so can values. */
static void
decode_integers(Block *block, Rows rows, Lanes *out)
{
	uint64 mask = bitpack_mask(8 * block->type->length);
	int64 largest = (int64) (mask >> 1);
	int64 *values = out->values;

	out->range = stream_decode(&block->stream, rows, values);
	if (out->range.min >= -largest - 1 && out->range.max <= largest)
		return;

	uint64 sign = (uint64) largest + 1;

	out->range = (Range){-largest - 1, largest};
	if (rows.list == NULL)
		for (int row = 0; row < rows.count; row++)
			values[row] = (int64) (((values[row] & mask) ^ sign) - sign);
	else
		for (int i = 0; i < rows.count; i++)
			values[rows.list[i]] =
				(int64) vector_normalize_datum(values[rows.list[i]], block->type->length);
}

void
block_decode(Block *block, Rows rows, Lanes *out)
{
	const ColumnType *type = block->type;
	Storage storage = type->by_value       ? STORAGE_BY_VALUE
	                  : type->length == -1 ? STORAGE_VARLENA
	                                       : STORAGE_OTHER;

	span_require(&block->rest, (kinds[block->entry->kind].storage & storage) != 0,
	             "block does not hold values of the column's type");
	out->lanes = LANES_DATUM;
	out->scale = 0;
	out->range = RANGE_ANY;
	kinds[block->entry->kind].decode(block, rows, out);
}

void
block_decode_second(Block *block, Rows rows, int64 *out)
{
	span_pin(&block->rest);

	Stream second = stream_take(&block->rest, block->count, 0);

	stream_decode(&second, rows, out);
}
