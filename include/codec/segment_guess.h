/*
 * Where in a segment a value is likely to lie, from the index alone.
 */
#ifndef COLUMNAR_CODEC_SEGMENT_GUESS_H
#define COLUMNAR_CODEC_SEGMENT_GUESS_H

#include "codec/segment.h"

/* About where segment_fetch() will read first. Returns how many offsets, at most two. */
extern int segment_guess_reads(const SegmentIndex *index, uint32 row, uint32 *offsets);

#endif
