/*
 * Checks of a segment in memory, shared by the unit tests and the fuzzers. They raise an error at
 * the first fault.
 */
#ifndef COLUMNAR_REGRESS_SEGMENT_CHECK_H
#define COLUMNAR_REGRESS_SEGMENT_CHECK_H

#include <setjmp.h>

#include "codec/pick.h"

#define CHECK(condition) ((condition) ? (void) 0 : check_failed(#condition, __FILE__, __LINE__))

extern void check_failed(const char *condition, const char *file, int line)
	__attribute__((noreturn));

/* The next of a seeded series of numbers. */
static inline uint64
check_random(uint64 *state)
{
	return bytes_hash_word(bytes_hash_word(++*state));
}

typedef struct MemorySource
{
	SegmentSource source;
	const char *bytes;
	uint64 reads;
	uint64 bytes_read;
	uint64 gone_at;     /* this read fails, counting from 1 */
	sigjmp_buf *damage; /* where to go on damage; without it, damage is a fault */
} MemorySource;

extern MemorySource check_source(const char *bytes, Size size);

/* A column, and the segment that was made of it. */
typedef struct Sample
{
	ColumnType type;
	SegmentShape shape;
	const Datum *values;
	const bool *nulls;
	StringInfoData segment;
} Sample;

/* Decoding, sparse decoding, fetching, zone maps, pruning and verifying agree with the values. */
extern void check_round_trip(const Sample *sample, uint64 seed);

/* Takes all the steps of a pick. False if it declines. */
extern bool check_pick(const SegmentIndex *index, SegmentSource *source, const ColumnType *type,
                       uint32 row, Pick *pick);

/* Each read in turn finds the source gone, and the reader recovers. */
extern void check_vanishing(const Sample *sample);

/* Reads everything from bytes that may be damaged. Returns whether damage was reported. */
extern bool check_damaged(const ColumnType *type, const SegmentShape *shape, Bytes segment);

#endif
