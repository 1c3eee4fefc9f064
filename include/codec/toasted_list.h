/*
 * How the codec reads a segment's list of toasted values. These may jump to INPUT_GONE.
 */
#ifndef COLUMNAR_CODEC_TOASTED_LIST_H
#define COLUMNAR_CODEC_TOASTED_LIST_H

#include "codec/segment_reader.h"
#include "codec/toasted.h"

static inline bool
toasted_in_layout(const SegmentLayout *layout)
{
	return (layout->header.flags & SEGMENT_HAS_TOASTED) != 0;
}

/* How many the rows of a zone map have. The vectors' are numbered on from the chunk groups'. */
extern uint32 toasted_count(SegmentReader *reader, int zone);

/* Whether one of a vector's `rows` is toasted. */
extern bool toasted_among(SegmentReader *reader, uint32 vector, const Selection *rows);

/*
 * Puts those of `rows` in the place of their NULLs in `plain`. The result is `plain` itself if
 * there are none, and otherwise lies in *buffer, which starts as NULL.
 */
extern const Vector *toasted_merge(SegmentReader *reader, uint32 vector, const Selection *rows,
                                   const Vector *plain, struct ToastedVector **buffer);

/* Copies a row's value to the current context if it is toasted. */
extern bool toasted_fetch(Input *input, const SegmentLayout *layout, uint32 row, Datum *value);

/* Checks the list. The reader must be one that `hides_toasted`. False if the source is gone. */
extern bool toasted_verify(SegmentReader *reader);

#endif
