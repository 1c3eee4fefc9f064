/*
 * For a caller who copies some of a segment's vectors now, and decodes them from the copy later.
 * The segment must have neither a dictionary nor fields.
 */
#ifndef COLUMNAR_CODEC_SEGMENT_RANGE_H
#define COLUMNAR_CODEC_SEGMENT_RANGE_H

#include "codec/segment.h"

/* Finds the bytes [*from, *to) of the vectors [first, end). False if the source is gone. */
extern bool segment_range_find(SegmentReader *reader, uint32 first, uint32 end, uint32 *from,
                               uint32 *to);

/* As segment_decode(). Once a range was found, this reads nothing but the vector's own bytes. */
extern const Vector *segment_range_decode(SegmentReader *reader, uint32 vector,
                                          const Selection *wanted);

#endif
