/*
 * Byte-level tools of the codec: growing buffers, the bytes of a value, and their stored hash.
 */
#ifndef COLUMNAR_CODEC_BYTES_H
#define COLUMNAR_CODEC_BYTES_H

#include "codec/column_type.h"
#include "vector/byte_string.h"

#include "lib/stringinfo.h"

/* Kernels move whole words, so they may touch this many bytes past the end of their data. */
#define BYTES_SLACK 64

static inline uint32
bytes_for_bits(uint32 bits)
{
	return (bits + 7) / 8;
}

/* Lengthens `out` by `size` bytes, with slack behind them, and returns the first. */
static inline char *
bytes_extend(StringInfo out, Size size)
{
	/* It refuses anything from 1 GB on. */
	enlargeStringInfo(out, (int) Min(size + BYTES_SLACK, (Size) PG_INT32_MAX));
	out->len += (int) size;
	return out->data + out->len - size;
}

/* Memory that is reused and grows on demand, also past 1 GB. It always ends in slack. */
typedef struct ByteBuffer
{
	MemoryContext context;
	char *data;
	Size capacity;
	Size used;
	bool borrowed; /* `data` is not ours to free */
} ByteBuffer;

/* Moves the bytes in use to new memory of at least this capacity. */
extern void buffer_grow(ByteBuffer *buffer, Size capacity);

extern void buffer_free(ByteBuffer *buffer);

/* Makes room for `size` bytes after those in use, and returns it. */
static inline char *
buffer_reserve(ByteBuffer *buffer, Size size)
{
	if (unlikely(buffer->used + size >= buffer->capacity))
		buffer_grow(buffer, buffer->used + size + 1);
	return buffer->data + buffer->used;
}

/* What a by-reference value holds, without varlena header or terminator. */
static inline Bytes
bytes_of_datum(const ColumnType *type, Datum value)
{
	const char *pointer = DatumGetPointer(value);

	if (type->length == -1)
		return (Bytes){VARDATA_ANY(pointer), VARSIZE_ANY_EXHDR(pointer)};
	return (Bytes){pointer, type->length > 0 ? (Size) type->length : strlen(pointer)};
}

/* Bloom filters store bits of these hashes, so they can never change. */
static inline uint64
bytes_hash_word(uint64 word)
{
	uint128 product =
		(uint128) (word ^ UINT64CONST(0x243F6A8885A308D3)) * UINT64CONST(0x9E3779B97F4A7C15);

	return (uint64) product ^ (uint64) (product >> 64);
}

static inline uint64
bytes_hash(Bytes bytes)
{
	uint64 hash = bytes_hash_word(bytes.size);

	if (bytes.size < 8)
		return bytes_hash_word(hash ^ bytes_load_short(bytes));
	for (Size at = 0; at + 8 < bytes.size; at += 8)
		hash = bytes_hash_word(hash ^ bytes_load64(bytes.data + at));
	return bytes_hash_word(hash ^ bytes_load64(bytes.data + bytes.size - 8));
}

#endif
