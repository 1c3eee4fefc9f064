/*
 * Picks a value out of a segment in steps that each end at a likely cache miss, so that the caller
 * can take the same step for many columns and have their misses overlap.
 *
 * It knows the commonest forms only: uncompressed integers, scaled numerics, codes and short
 * strings. It declines all else, and what looks damaged, which segment_fetch() then decodes or
 * reports.
 */
#ifndef COLUMNAR_CODEC_PICK_H
#define COLUMNAR_CODEC_PICK_H

#include "codec/bytes.h"
#include "codec/segment.h"

#define PICK_MAX_READ VECTOR_SIZE
#define PICK_MAX_STRING 56

typedef enum PickStep
{
	PICK_BLOCK,
	PICK_NULL,
	PICK_NUMBER,
	PICK_LENGTHS,
	PICK_STRING,
	PICK_SYMBOLS,
	PICK_DONE,
	PICK_DECLINED
} PickStep;

typedef struct Pick
{
	const SegmentIndex *index;
	SegmentSource *source; /* is not read, but told of damage */
	const ColumnType *type;
	PickStep step;
	uint32 block; /* of a vector, and then perhaps of the dictionary */
	uint32 row;   /* within the block */
	uint32 stream;
	uint32 end;

	/* The segment's bytes that the next step needs, if any. */
	uint32 offset;
	uint32 length;

	/* Once it has declined a block, about where segment_fetch() will read it. 0 for nowhere. */
	uint32 guesses[2];

	Datum value; /* in the current context */
	bool isnull;
	uint8 ncodes;
	const char *codes;
} Pick;

extern void pick_begin(Pick *pick, const SegmentIndex *index, SegmentSource *source,
                       const ColumnType *type, uint32 row);

/* `bytes` are those that it asked for, with slack behind them. They must stay until it asks again.
 */
extern void pick_advance(Pick *pick, const char *bytes);

#endif
