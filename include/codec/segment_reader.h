/*
 * The state of a SegmentReader, shared by decoding, pruning and verification.
 */
#ifndef COLUMNAR_CODEC_SEGMENT_READER_H
#define COLUMNAR_CODEC_SEGMENT_READER_H

#include "codec/segment_index.h"
#include "codec/zone_map.h"

/* Stores that straddle cache lines take several times as long. */
#define LANES_ALIGNMENT 64

typedef struct LoadedDictionary
{
	uint64 id; /* 0 until it is loaded */
	Lanes lanes;
	ByteBuffer values;
	ByteBuffer arena;
	uint32 lookups;   /* entries that were decoded singly instead */
	bool ever_loaded; /* for this segment or an earlier one */
} LoadedDictionary;

/* Each part of the segment is read when it is first needed. */
struct SegmentReader
{
	ColumnType type;
	SegmentShape shape;
	Input input;

	bool has_layout;
	SegmentLayout layout;

	const char *zones;
	ByteBuffer zone_buffer;
	StoredZone zone;

	const SegmentIndex *index;
	ByteBuffer index_buffer;
	LoadedDictionary dictionary;
	uint64 symbols_id; /* tells sieves this symbol table from others; 0 until one asks */

	uint32 next_vector; /* after the last one decoded */
	Vector vector;
	ByteBuffer lanes;
	ByteBuffer arena;
	uint32 codes[VECTOR_SIZE + LANES_ALIGNMENT / sizeof(uint32)];
	bool nulls[VECTOR_SIZE];

	struct FieldReaders *fields; /* made for the first segment that has fields */

	struct ToastedVector *toasted; /* made for the first vector that has such values */
	bool hides_toasted;            /* they read as the NULLs that they were encoded as */
};

/* These may jump to INPUT_GONE(&reader->input). */
extern const SegmentLayout *segment_reader_layout(SegmentReader *reader);
extern const SegmentIndex *segment_reader_index(SegmentReader *reader);
extern const LoadedDictionary *segment_reader_dictionary(SegmentReader *reader);

/* As segment_decode(), but of a segment with fields it gives the residuals. May jump too. */
extern const Vector *segment_reader_vector(SegmentReader *reader, uint32 vector,
                                           const Selection *wanted);

/* Reads a block of the index together with those after it, up to `limit`, that fit the window. */
extern void segment_reader_read_ahead(SegmentReader *reader, uint32 number, uint32 limit);

/* The bloom filter of a chunk group. It has no bytes if there is none for the type's order. */
extern Span segment_reader_bloom(SegmentReader *reader, uint32 group);

#endif
