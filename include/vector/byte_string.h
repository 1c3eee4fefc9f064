/*
 * Strings of bytes at any alignment, read and compared a word at a time.
 */
#ifndef COLUMNAR_VECTOR_BYTE_STRING_H
#define COLUMNAR_VECTOR_BYTE_STRING_H

#include "compat.h"

typedef struct Bytes
{
	const char *data;
	Size size;
} Bytes;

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

static inline bool
bytes_equal(Bytes a, Bytes b)
{
	if (a.size != b.size)
		return false;
	if (a.size < 8)
		return bytes_load_short(a) == bytes_load_short(b);
	if (a.size > 32)
		return memcmp(a.data, b.data, a.size) == 0;

	/* Four words cover these sizes, overlapping as they must. */
	Size last = a.size - 8;
	uint64 difference = 0;

	for (Size at = 0; at < 32; at += 8)
		difference |= bytes_load64(a.data + Min(at, last)) ^ bytes_load64(b.data + Min(at, last));
	return difference == 0;
}

/* As memcpy(), whose call would take longer than copying a short string does. */
static inline char *
bytes_copy(char *to, const char *from, Size size)
{
	if (size < 8 || size > 32)
		return memcpy(to, from, size);
	if (size >= 16)
	{
		memcpy(to, from, 16);
		memcpy(to + size - 16, from + size - 16, 16);
	}
	else
	{
		bytes_store64(to, bytes_load64(from));
		bytes_store64(to + size - 8, bytes_load64(from + size - 8));
	}
	return to;
}

/* What counts for equality of a varlena: with `padded`, not its trailing blanks. */
static inline Bytes
text_bytes(Datum string, bool padded)
{
	Bytes bytes = {VARDATA_ANY(DatumGetPointer(string)),
	               VARSIZE_ANY_EXHDR(DatumGetPointer(string))};

	while (padded && bytes.size > 0 && bytes.data[bytes.size - 1] == ' ')
		bytes.size--;
	return bytes;
}

#endif
