/*
 * General-purpose compression, in frames small enough to decode for the sake of one value.
 */
#ifndef COLUMNAR_CODEC_FRAME_H
#define COLUMNAR_CODEC_FRAME_H

#include "codec/input.h"
#include "codec/segment_format.h"
#include "codec/values.h"

/* Frames end between values, once they have this size. Only longer values span frames. */
#define FRAME_TARGET_SIZE 8192

/* From about this size on, heap compresses values too. */
#define FRAME_LONG_VALUE 2000

/* What compressing one frame would bring. */
typedef struct FrameTrial
{
	Size raw_size;
	Size light_size; /* with the best lightweight encoding */
	Size compressed_size;
	bool long_values; /* most bytes are in values of at least FRAME_LONG_VALUE */
} FrameTrial;

/* Whether the saving over the light encodings is worth decompressing on every read. */
extern bool frame_pays(const SegmentOptions *options, const FrameTrial *trial);

/* `out` has room for raw.size bytes. Returns that size if the bytes were only copied. */
extern Size frame_compress(const SegmentOptions *options, Bytes raw, char *out);

/* The result is valid until the input's next frame. */
extern const char *frame_decompress(Compression compression, const Span *stored, uint32 raw_size);

/* Appends the bytes of by-reference values as frames, their table, and their number. */
extern void frames_encode(const SegmentOptions *options, const ColumnType *type,
                          const Values *values, ByteBuffer *scratch, StringInfo out);

/* Reads what frames_encode() wrote, front to back. */
typedef struct FrameReader
{
	Compression compression;
	Span table;  /* the entries after the current frame's */
	Span frames; /* likewise */
	const char *current;
	uint64 start; /* of the current frame, in raw bytes */
	uint64 end;
} FrameReader;

extern FrameReader frames_open(Compression compression, Span span);

/* No fewer bytes than the frames hold. */
extern uint64 frames_capacity(const FrameReader *reader);

/* `offset` must not lie before that of an earlier call. */
extern void frames_copy(FrameReader *reader, uint64 offset, Size size, char *out);

#endif
