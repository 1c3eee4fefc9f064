/*
 * Rebuilds by-reference values from their bytes, with the header and alignment that the reader's
 * type needs. No header comes from disk, so damage cannot make a malformed one.
 */
#include "codec/block.h"

#include "codec/frame.h"
#include "vector/simd.h"

#include "catalog/pg_type_d.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#define MAX_VALUE_SIZE (MaxAllocSize - VARHDRSZ)
#define MAX_SHORT_SIZE (VARATT_SHORT_MAX - VARHDRSZ_SHORT)

/* More codes than this seldom make a string that fits a short header. */
#define MAX_SHORT_CODES 40

/* Values up to this size are copied as one piece, slack included. */
#define SMALL_VALUE_SIZE BYTES_SLACK

/* Symbols are decoded in a sweep if at least one row in this many is wanted. */
#define SWEEP_SPARSENESS 24

#define BAD_LENGTH "invalid length of a value"

typedef struct Payload
{
	Span span;
	FrameReader frames;
	const SymbolTable *symbols;
	uint64 capacity; /* no value ends beyond it */
} Payload;

/* Writes the value that is stored at `offset`, and returns its size. */
SIMD_INLINE Size
copy_value(BlockKind kind, Payload *payload, uint64 offset, Size length, char *out)
{
	const Span *span = &payload->span;

	if (kind == BLOCK_SYMBOLS)
		return symbols_decode(payload->symbols, span_bytes(span, offset, length), length, out);
	if (kind == BLOCK_FRAMES)
		frames_copy(&payload->frames, offset, length, out);
	else if (span->memory == NULL)
		input_copy(span->input, span->offset + offset, length, out);
	else if (length <= SMALL_VALUE_SIZE)
		memcpy(out, span->memory + offset, SMALL_VALUE_SIZE);
	else
		memcpy(out, span->memory + offset, length);
	return length;
}

static inline Size
align_offset(const ColumnType *type, Size offset)
{
	if (type->alignment == TYPALIGN_DOUBLE)
		return DOUBLEALIGN(offset);
	if (type->alignment == TYPALIGN_INT || type->length == -1)
		return INTALIGN(offset);
	return type->alignment == TYPALIGN_SHORT ? SHORTALIGN(offset) : offset;
}

/* Appends one value to the arena, and returns its offset there. */
SIMD_INLINE Size
append_value(BlockKind kind, const ColumnType *type, Payload *payload, uint64 offset, Size length,
             ByteBuffer *arena)
{
	Size room = kind == BLOCK_SYMBOLS ? length * SYMBOL_MAX_LENGTH : length;
	char *next = buffer_reserve(arena, room + MAXIMUM_ALIGNOF + VARHDRSZ);
	Size start = arena->used;
	bool try_short = type->length == -1 && type->packable &&
	                 length <= (kind == BLOCK_SYMBOLS ? MAX_SHORT_CODES : MAX_SHORT_SIZE);
	Size size = 0;

	if (likely(try_short))
	{
		size = copy_value(kind, payload, offset, length, next + VARHDRSZ_SHORT);
		if (likely(size <= MAX_SHORT_SIZE))
		{
			SET_VARSIZE_SHORT(next, VARHDRSZ_SHORT + size);
			arena->used = start + VARHDRSZ_SHORT + size;
			return start;
		}
	}

	start = align_offset(type, start);

	char *value = arena->data + start;
	char *data = type->length == -1 ? value + VARHDRSZ : value;

	if (try_short)
		memmove(data, next + VARHDRSZ_SHORT, size);
	else
		size = copy_value(kind, payload, offset, length, data);
	span_require(&payload->span, size <= MAX_VALUE_SIZE, BAD_LENGTH);

	/* Zeros keep a sweep over the arena from reading stale bytes. */
	while (next < value)
		*next++ = 0;
	if (type->length == -1)
		SET_VARSIZE(value, VARHDRSZ + size);
	else if (type->length == -2)
		data[size++] = '\0';
	arena->used = data + size - arena->data;
	return start;
}

/* Refuses a fixed-length value of the wrong size, and a numeric that would mislead the server. */
SIMD_INLINE void
check_value(const Block *block, const ColumnType *type, int row, const Lanes *out)
{
	if ((type->length < 0 && type->order != ORDER_NUMERIC) ||
	    (block->nulls != NULL && block->nulls[row]))
		return;

	Bytes bytes = {out->arena->data + out->values[row], out->arena->used - out->values[row]};

	if (type->length > 0 && likely(bytes.size == (Size) type->length))
		return;
	if (type->length == -1)
		bytes = bytes_of_datum(type, PointerGetDatum(bytes.data));
	span_require(&block->rest, column_type_accepts(type, bytes.data, bytes.size),
	             "stored value is malformed");
}

/* The lanes hold each row's stored length, and get the offsets of the values. */
SIMD_INLINE void
append_values(BlockKind kind, ColumnType type, const Block *block, Payload *payload, Rows rows,
              Lanes *out)
{
	int64 *lanes = out->values;
	uint64 offset = 0;
	int passed = 0;

	for (int i = 0; i < rows.count; i++)
	{
		int row = rows_at(rows, i);

		if (row - passed > 16)
			offset += stream_sum_values(lanes + passed, row - passed);
		else
			while (passed < row)
				offset += lanes[passed++];
		passed = row + 1;

		uint64 length = lanes[row];

		span_require(&block->rest, offset + length <= payload->capacity, BAD_LENGTH);
		lanes[row] = (int64) append_value(kind, &type, payload, offset, length, out->arena);
		offset += length;
		check_value(block, &type, row, out);
	}
}

SIMD_INLINE void
decode_as(ColumnType type, const Block *block, Payload *payload, Rows rows, Lanes *out)
{
	if (block->entry->kind == BLOCK_BYTES)
		append_values(BLOCK_BYTES, type, block, payload, rows, out);
	else if (block->entry->kind == BLOCK_FRAMES)
		append_values(BLOCK_FRAMES, type, block, payload, rows, out);
	else
		append_values(BLOCK_SYMBOLS, type, block, payload, rows, out);
}

static inline bool
is_like_text(const ColumnType *type)
{
	return type->length == -1 && type->packable && type->alignment == TYPALIGN_INT &&
	       type->order != ORDER_NUMERIC;
}

/* What is stored like text gets loops of its own, with no tests of the type in them. */
SIMD_INLINE void
decode_values_body(const Block *block, Payload *payload, Rows rows, Lanes *out)
{
	const ColumnType *type = block->type;

	if (is_like_text(type))
		decode_as((ColumnType){.length = -1, .alignment = TYPALIGN_INT, .packable = true}, block,
		          payload, rows, out);
	else
		decode_as(*type, block, payload, rows, out);
}

static SIMD_KERNEL(void, decode_values,
                   (const Block *block, Payload *payload, Rows rows, Lanes *out),
                   (block, payload, rows, out));

/* Plain values of a fixed length that needs no padding lie in the block as they do in memory. */
static bool
copy_at_once(const Block *block, Payload *payload, Range lengths, Rows rows, Lanes *out)
{
	const ColumnType *type = block->type;
	int64 *lanes = out->values;
	Size size = 0;
	bool regular = true;
	bool uniform = lengths.min == type->length && lengths.max == type->length;

	if (block->entry->kind != BLOCK_BYTES || type->length <= 0 || rows.list != NULL ||
	    align_offset(type, type->length) != (Size) type->length)
		return false;
	for (int row = 0; !uniform && row < rows.count; row++)
		regular &= lanes[row] == (block->nulls != NULL && block->nulls[row] ? 0 : type->length);
	if (!regular)
		return false;

	Size start = align_offset(type, out->arena->used);

	if (uniform)
		for (Size row = 0; row < (Size) rows.count; row++, size += lengths.min)
			lanes[row] = (int64) (start + size);
	else
		for (int row = 0; row < rows.count; row++)
		{
			Size length = lanes[row];

			lanes[row] = (int64) (start + size);
			size += length;
		}
	span_require(&block->rest, size <= payload->capacity, BAD_LENGTH);
	buffer_reserve(out->arena, MAXIMUM_ALIGNOF + size + type->length);
	copy_value(BLOCK_BYTES, payload, 0, size, out->arena->data + start);
	out->arena->used = start + size;
	return true;
}

Range
block_decode_lengths(const Block *block, int count, int64 *lengths)
{
	Range range = stream_decode(&block->stream, (Rows){NULL, count}, lengths);

	if (range.min < 0 || range.max > (int64) MaxAllocSize)
		range = range_of_values(lengths, count);
	span_require(&block->rest, range.min >= 0 && range.max <= (int64) MaxAllocSize, BAD_LENGTH);
	span_require(&block->rest, block->entry->kind != BLOCK_SYMBOLS || block->symbols != NULL,
	             "symbol table is missing");
	return range;
}

void
block_decode_bytes(Block *block, Rows rows, Lanes *out)
{
	Payload payload = {.span = block->rest, .symbols = block->symbols};

	if (rows.count == 0)
		return;
	CHECK_FOR_INTERRUPTS();

	/* A value's place is the sum of all lengths before it. */
	Range lengths = block_decode_lengths(block, rows_at(rows, rows.count - 1) + 1, out->values);

	if (block->entry->kind == BLOCK_SYMBOLS && is_like_text(block->type) &&
	    lengths.max <= SWEEP_CODES && rows.count > 1 &&
	    rows.count * SWEEP_SPARSENESS > rows_at(rows, rows.count - 1))
	{
		block_sweep_symbols(block, rows, out);
		return;
	}
	payload.capacity = block->rest.size;
	if (block->entry->kind == BLOCK_FRAMES)
	{
		payload.frames = frames_open(block->compression, block->rest);
		payload.capacity = frames_capacity(&payload.frames);
	}
	if (!copy_at_once(block, &payload, lengths, rows, out))
		decode_values(block, &payload, rows, out);
}
