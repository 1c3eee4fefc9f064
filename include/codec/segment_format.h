/*
 * The structs that a segment stores. docs/format-segments.md specifies the whole format.
 *
 *   header | zone maps | block directory | symbol table | dictionary | vectors | bloom filters
 *
 * Fields are little-endian and nothing is aligned. Reserved fields are written as zero.
 */
#ifndef COLUMNAR_CODEC_SEGMENT_FORMAT_H
#define COLUMNAR_CODEC_SEGMENT_FORMAT_H

#include "compat.h"

#ifdef WORDS_BIGENDIAN
#error "columnar needs a little-endian machine"
#endif

#define SEGMENT_KIND_BLOCKS 1

#define SEGMENT_HAS_SYMBOLS 0x01
#define SEGMENT_HAS_FIELDS 0x02  /* format 2: the values are residuals, and fields follow them */
#define SEGMENT_HAS_TOASTED 0x04 /* format 2: a list of such values ends the segment */
#define SEGMENT_HAS_VECTOR_ZONES 0x80 /* format 2: they follow those of the chunk groups */

typedef enum DictionaryKind
{
	DICTIONARY_NONE = 0,
	DICTIONARY_LOCAL = 1 /* its entries are the segment's first blocks */
} DictionaryKind;

#define DICTIONARY_BLOCK_ROWS 256

typedef struct SegmentHeader
{
	uint8 kind;
	uint8 flags;
	uint8 order;       /* ValueOrder of the zone maps and bloom filters */
	uint8 compression; /* Compression of every frame */
	int16 type_length;
	uint8 type_by_value;
	uint8 dictionary_kind;
	uint32 rows;
	uint32 dictionary_size;
	uint32 toasted_offset; /* of the list of toasted values, if there is one */
	uint32 longest;        /* size of the largest value, or 0 as release 1.0 wrote it */
	uint64 raw_bytes;
	uint32 bound_size;   /* bytes that each zone map has for each of its bounds */
	uint32 index_size;   /* bytes from the directory on that readers keep in memory */
	uint32 blocks_end;   /* also where bloom filters begin */
	uint32 bloom_blocks; /* in each chunk group's filter; 0 for none */
} SegmentHeader;

#define ZONE_HAS_BOUNDS 0x01
#define ZONE_EXACT 0x02
#define ZONE_HAS_SUM 0x04

#define ZONE_MAX_BOUND_SIZE 64

/* The lower and the upper bound follow. */
typedef struct ZoneRecord
{
	uint32 nulls;
	uint8 flags;
	uint8 sum_scale;
	uint8 min_size;
	uint8 max_size;
	uint64 sum_low;
	int64 sum_high;
} ZoneRecord;

/* Starts a list of zone maps, which a summary has for each column. */
typedef struct ZoneListHeader
{
	uint8 order;
	uint8 type_by_value;
	int16 type_length;
	uint32 bound_size;
} ZoneListHeader;

typedef enum StreamKind
{
	STREAM_CONSTANT = 0,
	STREAM_PACKED = 1,
	STREAM_PATCHED = 2,
	STREAM_RUNS = 3,
	STREAM_DELTA = 4,
	STREAM_KINDS
} StreamKind;

/* Describes a stream of up to VECTOR_SIZE integers. Arithmetic on them wraps at 64 bits. */
typedef struct StreamHeader
{
	uint8 kind;
	uint8 width;      /* bits in each packed number */
	uint16 positions; /* how many exceptions or runs */
	uint32 size;      /* of the body, with the streams nested in it */
	int64 base;
	uint64 step;
} StreamHeader;

typedef enum BlockKind
{
	BLOCK_NULLS = 0,
	BLOCK_INTEGERS = 1,
	BLOCK_CODES = 2,
	BLOCK_DECIMAL = 3,
	BLOCK_SCALED = 4,
	BLOCK_SCALED_WIDE = 5,
	BLOCK_SCALED_MIXED = 6,
	BLOCK_BYTES = 7,
	BLOCK_SYMBOLS = 8,
	BLOCK_FRAMES = 9,
	BLOCK_KINDS
} BlockKind;

#define BLOCK_HAS_NULLS 0x01
#define BLOCK_COMPRESSED 0x02

/* The first stream's header is here, so that fetching a packed value takes a single read. */
typedef struct BlockEntry
{
	uint32 offset; /* the block ends where the next begins */
	uint8 kind;
	uint8 flags;
	uint8 scale;
	uint8 reserved;
	StreamHeader stream;
} BlockEntry;

#define FRAME_MAX_SIZE (128 * 1024)

/* A frame with equal sizes is not compressed. */
typedef struct FrameEntry
{
	uint32 raw_size;
	uint32 stored_size;
} FrameEntry;

#define SYMBOL_ESCAPE 255 /* the next byte stands for itself */
#define SYMBOL_MAX_LENGTH 8

typedef struct SymbolTable
{
	uint64 symbols[256];
	uint8 lengths[256]; /* 0 for the escape and unused codes */
} SymbolTable;

typedef struct BloomBlock
{
	uint32 words[8];
} BloomBlock;

/* A value that is compressed or out of line, and stored as it is. */
typedef struct ToastedEntry
{
	uint32 row;
	uint32 offset;
	uint32 size;
	uint32 raw_size; /* once it is expanded, with its header */
} ToastedEntry;

#define MAX_FIELDS 64
#define FIELD_MAX_DEPTH 8
#define FIELD_MAX_PATH_SIZE 102

/* A path of a jsonb column that is stored as a segment of its own. */
typedef struct FieldEntry
{
	uint32 offset;
	uint32 size;

	/* Bit i: in the i-th 64th of the rows, some document keeps at the path... */
	uint64 null_parts;  /* ...a JSON null */
	uint64 other_parts; /* ...a value of another kind */

	uint8 kind; /* FieldKind */
	uint8 path_size;
	char path[FIELD_MAX_PATH_SIZE];
} FieldEntry;

StaticAssertDecl(sizeof(ToastedEntry) == 16, "ToastedEntry is on disk");
StaticAssertDecl(sizeof(FieldEntry) == 128, "FieldEntry is on disk");
StaticAssertDecl(sizeof(SegmentHeader) == 48, "SegmentHeader is on disk");
StaticAssertDecl(sizeof(ZoneRecord) == 24, "ZoneRecord is on disk");
StaticAssertDecl(sizeof(ZoneListHeader) == 8, "ZoneListHeader is on disk");
StaticAssertDecl(sizeof(StreamHeader) == 24, "StreamHeader is on disk");
StaticAssertDecl(sizeof(BlockEntry) == 32, "BlockEntry is on disk");
StaticAssertDecl(sizeof(FrameEntry) == 8, "FrameEntry is on disk");
StaticAssertDecl(sizeof(SymbolTable) == 2304, "SymbolTable is on disk");
StaticAssertDecl(sizeof(BloomBlock) == 32, "BloomBlock is on disk");

#endif
