/*
 * The toasted values of a segment. Its encodings, zone maps, bloom filters and fields take them for
 * NULLs, and a list at its end holds them as they are. The functions of codec/segment.h put the two
 * together, and never expand a value.
 */
#ifndef COLUMNAR_CODEC_TOASTED_H
#define COLUMNAR_CODEC_TOASTED_H

#include "codec/segment.h"

/* The NULLs to encode the values with: `nulls` itself, unless some are toasted. */
extern const bool *toasted_hide(const ColumnType *type, const SegmentShape *shape,
                                const Datum *values, const bool *nulls);

/* Completes the segment in `out` that was encoded with such values hidden. */
extern void toasted_append(const SegmentShape *shape, const Datum *values, const bool *nulls,
                           StringInfo out);

/* Whether an encoded segment has any. */
extern bool toasted_in_encoded(const char *segment);

/* Whether a chunk group or SEGMENT_WHOLE has any. True if the source is gone. */
extern bool toasted_in_group(SegmentReader *reader, int group);

/* Adds what each takes once expanded to sizes[row], for one vector, unless the source is gone. */
extern void toasted_add_sizes(SegmentReader *reader, uint32 vector, Size *sizes);

#endif
