/*
 * A segment is one column of one stripe: a self-describing string of bytes that holds the values
 * as vectors which decode independently, with their zone maps and bloom filters.
 */
#ifndef COLUMNAR_CODEC_SEGMENT_H
#define COLUMNAR_CODEC_SEGMENT_H

#include "codec/column_type.h"
#include "codec/zone.h"
#include "vector/vector.h"

#include "lib/stringinfo.h"

typedef enum Compression
{
	COMPRESSION_NONE = 0,
	COMPRESSION_LZ4 = 1,
	COMPRESSION_ZSTD = 2
} Compression;

/* How a stripe's rows are cut. All its segments share it, and the stripe stores it. */
typedef struct SegmentShape
{
	uint32 rows;          /* 1 to SEGMENT_MAX_ROWS */
	uint16 vector_rows;   /* rows in each vector but the last, at most VECTOR_SIZE */
	uint16 group_vectors; /* vectors in each chunk group but the last */
} SegmentShape;

#define SEGMENT_MAX_ROWS (1 << 20)

typedef struct SegmentOptions
{
	Compression compression; /* applied only where it pays */
	int compression_level;
	bool bloom;
	bool vector_zones; /* for sorted values: each vector gets a zone map too */
} SegmentOptions;

/* Encodes shape->rows values, in the form of LANES_DATUM, into the empty `out`. */
extern void segment_encode(const ColumnType *type, const SegmentShape *shape,
                           const SegmentOptions *options, const Datum *values, const bool *nulls,
                           StringInfo out);

/* Where a segment's bytes come from. */
typedef struct SegmentSource
{
	uint32 size;
	bool nested; /* it is a field within another segment */

	/*
	 * Copies bytes that lie within `size`. A call costs about 150 ns per page touched plus the
	 * copy. False means the stripe was replaced meanwhile; the caller gives up without an error.
	 */
	bool (*read)(struct SegmentSource *source, uint32 offset, uint32 length, void *out);

	/* Raises ERRCODE_DATA_CORRUPTED, naming the relation and the block that holds `offset`. */
	void (*corrupt)(struct SegmentSource *source, uint32 offset, const char *problem);

	/* Hears of bytes that will be read soon. Only segment_expect() calls it. */
	void (*expect)(struct SegmentSource *source, uint32 offset, uint32 length);
} SegmentSource;

/* Decoding state for scans. It is reused from segment to segment of one column. */
typedef struct SegmentReader SegmentReader;

/* Allocates in the current context, now and later. */
extern SegmentReader *segment_reader_create(const ColumnType *type);

/* Turns to another segment, reading nothing yet. `source` must stay valid while it is in use. */
extern void segment_reader_open(SegmentReader *reader, SegmentSource *source,
                                const SegmentShape *shape);

/*
 * Decodes the rows `wanted` (or more) of one vector. The result is valid until the next decode
 * or open. NULL if the source is gone.
 */
extern const Vector *segment_decode(SegmentReader *reader, uint32 vector, const Selection *wanted);

/* As a batch's `sift`, for one vector. Only the bits of `rows` count. */
extern bool segment_sift(SegmentReader *reader, uint32 vector, const Selection *rows,
                         struct Sieve *sieve, RowBits *passing);

/*
 * Tells the source which bytes it takes to decode those vectors of [first, end) whose bit is set.
 * Of a segment with fields, these are the parts that `model`, which may be NULL, has had to decode.
 */
extern void segment_expect(SegmentReader *reader, const SegmentReader *model, const uint64 *vectors,
                           uint32 first, uint32 end);

#define SEGMENT_WHOLE (-1)

/*
 * The zone map of a chunk group or of SEGMENT_WHOLE, valid until the next such call or open.
 * NULL if the source is gone.
 */
extern const Zone *segment_zone(SegmentReader *reader, int group);

/* Whether segment_vector_zone() may be called. Needs a zone map to have been read. */
extern bool segment_has_vector_zones(const SegmentReader *reader);

/* As segment_zone(). */
extern const Zone *segment_vector_zone(SegmentReader *reader, uint32 vector);

/*
 * False if the dictionary, a bloom filter or the runs prove that no value of the chunk group, or of
 * SEGMENT_WHOLE, equals one of `values` in the type's order.
 */
extern bool segment_may_contain(SegmentReader *reader, int group, const Datum *values, int count);

/*
 * What fetching single values needs of a segment (header, vector index, symbol table), as one
 * chunk in the current context that callers keep across statements. NULL if the source is
 * gone.
 */
typedef struct SegmentIndex SegmentIndex;

extern SegmentIndex *segment_index_load(SegmentSource *source, const ColumnType *type,
                                        const SegmentShape *shape);

/*
 * Fetches one value, in the current context, without decoding its neighbours. False if the
 * source is gone.
 */
extern bool segment_fetch(const SegmentIndex *index, SegmentSource *source, const ColumnType *type,
                          uint32 row, Datum *value, bool *isnull);

/* The bytes that the values had before encoding. */
extern uint64 segment_raw_bytes(const SegmentIndex *index);

/* The encodings and compression in use, as bits that segment_encoding_name() names. */
extern uint32 segment_encodings(const SegmentIndex *index);
extern const char *segment_encoding_name(int bit);

/*
 * Decodes everything and checks zone maps and bloom filters against the values, calling
 * source->corrupt on the first fault. False if the source is gone.
 */
extern bool segment_verify(SegmentSource *source, const ColumnType *type,
                           const SegmentShape *shape);

#endif
