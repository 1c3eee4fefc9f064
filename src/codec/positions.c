/*
 * The positions of a stream's outliers or runs.
 */
#include "codec/stream_encoding.h"

#include "vector/bits.h"
#include "vector/select.h"
#include "vector/simd.h"

#ifdef SIMD_HAVE_AVX2
#include <immintrin.h>
#endif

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

void
positions_take_bits(const Stream *stream, Span *from, RowBits *positions)
{
	const char *bitmap = positions_take_bitmap(stream, from);
	uint16 list[VECTOR_SIZE];

	*positions = (RowBits){0};
	if (bitmap != NULL)
	{
		for (int first = 0; first < stream->count; first += 64)
			positions->words[first / 64] = bitmap_word(bitmap, first, stream->count);
		return;
	}
	positions_decode(stream, from, list);
	for (int i = 0; i < stream->header.positions; i++)
		bits_set(positions->words, list[i]);
}

static inline uint64
deposit_bits(uint64 bits, uint64 places)
{
	uint64 word = 0;

	for (; places != 0; places &= places - 1, bits >>= 1)
		word |= places & -places & -(bits & 1);
	return word;
}

SIMD_INLINE void
spread_with(uint64 (*deposit)(uint64, uint64), const RowBits *positions, const RowBits *bits,
            RowBits *out)
{
	for (uint32 word = 0, taken = 0; word < VECTOR_SIZE / 64; word++)
	{
		const uint64 *pair = &bits->words[taken / 64];
		uint64 places = positions->words[word];

		out->words[word] =
			deposit(pair[0] >> taken % 64 | pair[1] << 1 << (63 - taken % 64), places);
		taken += __builtin_popcountll(places);
	}
}

#ifdef SIMD_HAVE_AVX2
static inline SIMD_TARGET_AVX2 uint64
deposit_bits_avx2(uint64 bits, uint64 places)
{
	return _pdep_u64(bits, places);
}

static SIMD_TARGET_AVX2 void
spread_avx2(const RowBits *positions, const RowBits *bits, RowBits *out)
{
	spread_with(deposit_bits_avx2, positions, bits, out);
}
#else
#define spread_avx2(positions, bits, out) pg_unreachable()
#endif

void
positions_spread(const RowBits *positions, const RowBits *bits, RowBits *out)
{
	if (simd_use_avx2)
		spread_avx2(positions, bits, out);
	else
		spread_with(deposit_bits, positions, bits, out);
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
