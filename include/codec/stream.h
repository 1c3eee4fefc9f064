/*
 * Streams of up to VECTOR_SIZE integers, which every kind of block is made of. An encoding may
 * hand what remains (exceptions, run values, differences) to a nested stream of another kind.
 */
#ifndef COLUMNAR_CODEC_STREAM_H
#define COLUMNAR_CODEC_STREAM_H

#include "codec/bitpack.h"
#include "codec/input.h"
#include "codec/segment_format.h"

#define STREAM_CAPACITY (VECTOR_SIZE + LANES_SLACK)

/* Bounds that decoded values obey even if the stream is damaged. */
typedef struct Range
{
	int64 min;
	int64 max;
} Range;

#define RANGE_ANY ((Range){PG_INT64_MIN, PG_INT64_MAX})
#define RANGE_EMPTY ((Range){PG_INT64_MAX, PG_INT64_MIN})

static inline Range
range_union(Range a, Range b)
{
	return (Range){Min(a.min, b.min), Max(a.max, b.max)};
}

extern Range range_of_values(const int64 *values, int count);

/* Wraps at 64 bits. */
extern uint64 stream_sum_values(const int64 *values, int count);

/* Some rows of a block, ascending, or with no list its first `count`. */
typedef struct Rows
{
	const uint16 *list;
	int count;
} Rows;

static inline int
rows_at(Rows rows, int index)
{
	return rows.list != NULL ? rows.list[index] : index;
}

#define STREAM_SAMPLE_SIZE 32

/* Spreads samples over `count` values by the golden ratio, which no period in the data matches. */
static inline uint32
stream_sample_index(uint32 sample, uint32 count)
{
	return (uint64) ((sample + 1) * 0x9E3779B9U) * count >> 32;
}

typedef struct Stream
{
	StreamHeader header;
	Span body;
	int count;
	uint32 enclosing; /* a bit for the kind of each stream around it; none may recur */
} Stream;

/* Appends the body to `out` and returns the header. */
extern StreamHeader stream_encode(const int64 *values, int count, StringInfo out);

/* Appends header and body. */
extern void stream_append(const int64 *values, int count, uint32 enclosing, StringInfo out);

/* Splits a stream's body off the front of `from`. */
static inline Stream
stream_open(const StreamHeader *header, Span *from, int count)
{
	span_require(from, header->kind < STREAM_KINDS, "unknown integer encoding");
	span_require(from, header->width <= BITPACK_MAX_NARROW_WIDTH || header->width == 64,
	             "invalid bit width");
	span_require(from, count > 0 && header->positions <= count, "invalid number of integers");
	return (Stream){.header = *header, .body = span_take(from, header->size), .count = count};
}

/* Splits off its header and body. */
extern Stream stream_take(Span *from, int count, uint32 enclosing);

/* Puts at least the values of `rows` at their places in `out`, and bounds them. */
extern Range stream_decode(const Stream *stream, Rows rows, int64 *out);

/* The low 32 bits of the first `count` values. Returns the largest. May overwrite `scratch`. */
extern uint32 stream_decode_codes(const Stream *stream, int count, int64 *scratch, uint32 *out);

/* Finds the values within a range, which may be empty. False if that would take decoding them. */
extern bool stream_sift(const Stream *stream, Range range, RowBits *within);

/* False if the header alone shows that stream_sift() would decline. */
extern bool stream_can_sift(const StreamHeader *header);

/* Whether a STREAM_RUNS holds one of the values. It looks at each run once, and expands none. */
extern bool stream_runs_contain(const Stream *stream, const int64 *sought, int count);

extern const char *stream_kind_name(StreamKind kind);

#endif
