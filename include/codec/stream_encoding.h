/*
 * What an encoding of integer streams provides, and what the encodings share.
 */
#ifndef COLUMNAR_CODEC_STREAM_ENCODING_H
#define COLUMNAR_CODEC_STREAM_ENCODING_H

#include "codec/stream.h"

/* Values to encode, and what has been found out about them. */
typedef struct StreamPlan
{
	const int64 *values;
	int count;
	uint32 enclosing;
	Range range;
	Packing packing;
	Range inliers; /* for STREAM_PATCHED */

	StreamKind kind;
	uint32 size; /* estimated */
} StreamPlan;

#define STREAM_UNSUITABLE PG_UINT16_MAX

typedef struct StreamEncoding
{
	const char *name;
	int handicap;   /* percentage added to its size when choosing, for slower decoding */
	int fetch_cost; /* how many values decode in the time of one fetch */

	/* The body's size, or STREAM_UNSUITABLE. */
	uint32 (*estimate)(StreamPlan *plan);
	void (*encode)(const StreamPlan *plan, StreamHeader *header, StringInfo out);

	/* Decodes at least the first `count` values. */
	Range (*decode)(const Stream *stream, int count, int64 *out);
	int64 (*fetch)(const Stream *stream, int index);

	/* Optional. Fetches several values faster than one by one. */
	Range (*pick)(const Stream *stream, Rows rows, int64 *out);

	/* Optional. Adds up the first `count` values if it can do so without decoding them all. */
	bool (*sum)(const Stream *stream, int count, uint64 *sum);

	/* Optional. As stream_sift(). */
	bool (*sift)(const Stream *stream, Range range, RowBits *within);
} StreamEncoding;

extern const StreamEncoding stream_constant, stream_packed, stream_patched, stream_runs,
	stream_delta;

/* Picks the kind with the least estimated cost, among those that are not in `enclosing`. */
extern StreamPlan stream_plan(const int64 *values, int count, uint32 enclosing);

extern int64 stream_fetch(const Stream *stream, int index);

/* The sum of the first `count` values, which may be none. Wraps at 64 bits. */
extern uint64 stream_sum(const Stream *stream, int count);

/* The `enclosing` of a stream nested in one of this kind. */
static inline uint32
stream_nest(uint32 enclosing, StreamKind kind)
{
	return enclosing | 1U << kind;
}

static inline Stream
stream_take_nested(const Stream *outer, Span *from, int count)
{
	return stream_take(from, count, stream_nest(outer->enclosing, outer->header.kind));
}

static inline Packing
stream_packing(const Stream *stream)
{
	return (Packing){stream->header.base, stream->header.step, stream->header.width};
}

/* The first `count` numbers of a body that begins with packed ones. */
static inline const char *
stream_packed_bytes(const Stream *stream, int count)
{
	return span_bytes(&stream->body, 0, bytes_for_bits(count * stream->header.width));
}

/*
 * A set of positions in a stream of `count` values, stored as a list or as a bitmap, whichever is
 * smaller.
 */
extern uint32 positions_size(int npositions, int count);
extern void positions_encode(const uint16 *positions, int npositions, int count, StringInfo out);

/* Splits the stream's positions off `from`. They come out ascending and within the stream. */
extern void positions_decode(const Stream *stream, Span *from, uint16 *positions);

/* Splits them off if they are a bitmap, and checks their number. Otherwise returns NULL. */
extern const char *positions_take_bitmap(const Stream *stream, Span *from);

/* Splits them off as a bit for each value. */
extern void positions_take_bits(const Stream *stream, Span *from, RowBits *positions);

/* Gives the n-th position the n-th of `bits`, and clears the bits of all other values. */
extern void positions_spread(const RowBits *positions, const RowBits *bits, RowBits *out);

/* Splits them off and counts those up to `index`; `found` tells whether it is one of them. */
extern int positions_rank(const Stream *stream, Span *from, int index, bool *found);

#endif
