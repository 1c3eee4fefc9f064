/*
 * Byte-level tools of the codec: unaligned access, growing buffers, and the bytes of a value.
 */
#ifndef COLUMNAR_CODEC_BYTES_H
#define COLUMNAR_CODEC_BYTES_H

#include "codec/column_type.h"

#include "lib/stringinfo.h"

/* Kernels move whole words, so they may touch this many bytes past the end of their data. */
#define BYTES_SLACK 64

static inline uint64
bytes_load64(const char *from)
{
	uint64 word;

	memcpy(&word, from, sizeof(word));
	return word;
}

static inline uint32
bytes_load32(const char *from)
{
	uint32 word;

	memcpy(&word, from, sizeof(word));
	return word;
}

static inline void
bytes_store64(char *to, uint64 word)
{
	memcpy(to, &word, sizeof(word));
}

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

typedef struct Bytes
{
	const char *data;
	Size size;
} Bytes;

/* What a by-reference value holds, without varlena header or terminator. */
static inline Bytes
bytes_of_datum(const ColumnType *type, Datum value)
{
	const char *pointer = DatumGetPointer(value);

	if (type->length == -1)
		return (Bytes){VARDATA_ANY(pointer), VARSIZE_ANY_EXHDR(pointer)};
	return (Bytes){pointer, type->length > 0 ? (Size) type->length : strlen(pointer)};
}

static inline bool
bytes_equal(Bytes a, Bytes b)
{
	if (a.size != b.size)
		return false;
	if (a.size < 8 || a.size > 32)
		return memcmp(a.data, b.data, a.size) == 0;

	/* Four words cover these sizes, overlapping as they must. */
	Size last = a.size - 8;
	uint64 difference = 0;

	for (Size at = 0; at < 32; at += 8)
		difference |= bytes_load64(a.data + Min(at, last)) ^ bytes_load64(b.data + Min(at, last));
	return difference == 0;
}

/* Fewer than 8 bytes as a little-endian number, reading none beyond them. */
static inline uint64
bytes_load_short(Bytes bytes)
{
	const uint8 *data = (const uint8 *) bytes.data;
	Size size = bytes.size;

	if (size >= 4)
		return bytes_load32(bytes.data) | (uint64) bytes_load32(bytes.data + size - 4)
		                                      << 8 * (size - 4);
	if (size == 0)
		return 0;
	return data[0] | (uint64) data[size / 2] << 8 * (size / 2) |
	       (uint64) data[size - 1] << 8 * (size - 1);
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
