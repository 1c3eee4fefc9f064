/*
 * The positions of a stream's outliers or runs.
 */
#include "codec/stream_encoding.h"

#include "vector/select.h"
#include "vector/simd.h"

#define BAD_POSITIONS "invalid positions in an integer stream"

static bool
stored_as_list(int npositions, int count)
{
	return npositions * sizeof(uint16) <= bytes_for_bits(count);
}

uint32
positions_size(int npositions, int count)
{
	return stored_as_list(npositions, count) ? npositions * sizeof(uint16) : bytes_for_bits(count);
}

void
positions_encode(const uint16 *positions, int npositions, int count, StringInfo out)
{
	uint32 size = positions_size(npositions, count);
	uint8 *bytes = (uint8 *) bytes_extend(out, size);

	if (stored_as_list(npositions, count))
	{
		memcpy(bytes, positions, size);
		return;
	}
	memset(bytes, 0, size);
	for (int i = 0; i < npositions; i++)
		bytes[positions[i] / 8] |= 1 << positions[i] % 8;
}

static const char *
take_bytes(const Stream *stream, Span *from)
{
	Span span = span_take(from, positions_size(stream->header.positions, stream->count));

	return span_bytes(&span, 0, span.size);
}

/* The 64 bits from `first` on, without those from `end` on. */
static inline uint64
bitmap_word(const char *bitmap, int first, int end)
{
	return bytes_load64(bitmap + first / 8) & bitpack_mask(Min(end - first, 64));
}

SIMD_INLINE int
count_bits_body(const char *bitmap, int end)
{
	int count = 0;

	for (int first = 0; first < end; first += 64)
		count += __builtin_popcountll(bitmap_word(bitmap, first, end));
	return count;
}

static SIMD_KERNEL(int, count_bits, (const char *bitmap, int end), (bitmap, end));

void
positions_decode(const Stream *stream, Span *from, uint16 *positions)
{
	const char *bytes = take_bytes(stream, from);
	int npositions = stream->header.positions;

	span_require(from, npositions > 0, BAD_POSITIONS);
	if (!stored_as_list(npositions, stream->count))
	{
		span_require(from, select_bits(bytes, stream->count, positions) == npositions,
		             BAD_POSITIONS);
		return;
	}

	int disorder = 0;

	memcpy(positions, bytes, npositions * sizeof(uint16));
	for (int i = 1; i < npositions; i++)
		disorder |= positions[i - 1] >= positions[i];
	span_require(from, !disorder && positions[npositions - 1] < stream->count, BAD_POSITIONS);
}

const char *
positions_take_bitmap(const Stream *stream, Span *from)
{
	if (stored_as_list(stream->header.positions, stream->count))
		return NULL;

	const char *bitmap = take_bytes(stream, from);

	span_require(from, count_bits(bitmap, stream->count) == stream->header.positions,
	             BAD_POSITIONS);
	return bitmap;
}

int
positions_rank(const Stream *stream, Span *from, int index, bool *found)
{
	const char *bytes = take_bytes(stream, from);
	int npositions = stream->header.positions;
	int rank = 0;
	int matches = 0;

	if (stored_as_list(npositions, stream->count))
		for (int i = 0; i < npositions; i++)
		{
			uint16 position;

			memcpy(&position, bytes + i * sizeof(uint16), sizeof(uint16));
			rank += position <= index;
			matches += position == index;
		}
	else
	{
		rank = count_bits(bytes, index + 1);
		matches = ((uint8) bytes[index / 8] >> index % 8) & 1;
	}
	span_require(from, rank <= npositions, BAD_POSITIONS);
	*found = matches > 0;
	return rank;
}
