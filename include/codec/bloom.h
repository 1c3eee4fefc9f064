/*
 * Bloom filters over chunk groups. A value sets one bit in each word of one block, so a probe
 * reads 32 bytes.
 */
#ifndef COLUMNAR_CODEC_BLOOM_H
#define COLUMNAR_CODEC_BLOOM_H

#include "codec/input.h"
#include "codec/values.h"

/*
 * Appends a filter for each chunk group, sized for `distinct` values, and returns the number of
 * blocks in each. The values are Datums.
 */
extern uint32 bloom_encode(const ColumnType *type, const Values *values, uint32 group_rows,
                           uint32 distinct, StringInfo out);

extern bool bloom_may_contain(const ColumnType *type, const Span *filter, Datum value);

#endif
