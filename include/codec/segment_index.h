/*
 * Finding the parts of a segment: what fetching, scanning and verifying share.
 */
#ifndef COLUMNAR_CODEC_SEGMENT_INDEX_H
#define COLUMNAR_CODEC_SEGMENT_INDEX_H

#include "codec/block.h"

#define SEGMENT_BAD_CODE "code is not in the dictionary"

/* A checked header, and what follows from it. */
typedef struct SegmentLayout
{
	SegmentHeader header;
	uint32 vector_rows;
	uint32 group_rows;
	uint32 groups;
	uint32 dictionary_blocks;
	uint32 blocks; /* the dictionary's, then one for each vector */
	uint32 index_offset;
} SegmentLayout;

struct SegmentIndex
{
	SegmentLayout layout;

	/* header.index_size bytes and slack: the directory, the symbols, and a small dictionary. */
	BlockEntry directory[FLEXIBLE_ARRAY_MEMBER];
};

static inline bool
segment_has_fields(const SegmentLayout *layout)
{
	return (layout->header.flags & SEGMENT_HAS_FIELDS) != 0;
}

/* How many pieces of `size` it takes to hold `count`. */
static inline uint32
segment_pieces(uint32 count, uint32 size)
{
	return (count + size - 1) / size;
}

/* Reads the header, and raises an error unless it suits the type, the shape and the source. */
extern void segment_read_layout(Input *input, const ColumnType *type, const SegmentShape *shape,
                                SegmentLayout *layout);

/* Builds the index in `buffer`, and lets the input use it. */
extern const SegmentIndex *segment_read_index(Input *input, const SegmentLayout *layout,
                                              ByteBuffer *buffer);

/* Where a block begins; for the one after the last, where the last ends. */
static inline uint32
segment_block_offset(const SegmentIndex *index, uint32 number)
{
	return number < index->layout.blocks ? index->directory[number].offset
	                                     : index->layout.header.blocks_end;
}

static inline uint32
segment_block_rows(const SegmentLayout *layout, uint32 number)
{
	if (number < layout->dictionary_blocks)
		return Min(DICTIONARY_BLOCK_ROWS,
		           layout->header.dictionary_size - number * DICTIONARY_BLOCK_ROWS);
	return Min(layout->vector_rows,
	           layout->header.rows - (number - layout->dictionary_blocks) * layout->vector_rows);
}

static inline const SymbolTable *
segment_symbols(const SegmentIndex *index)
{
	if ((index->layout.header.flags & SEGMENT_HAS_SYMBOLS) == 0)
		return NULL;
	return (const SymbolTable *) &index->directory[index->layout.blocks];
}

/* Finds a block and opens it for decoding `nrows` of its rows. */
extern void segment_open_block(const SegmentIndex *index, Input *input, const ColumnType *type,
                               uint32 number, int nrows, Block *block);

/* Decodes one entry of the dictionary, and returns the row of `out` that holds it. */
extern int segment_decode_entry(const SegmentIndex *index, Input *input, const ColumnType *type,
                                uint64 code, Lanes *out);

/*
 * Decodes one row, and returns false if it is NULL. A value that is passed by reference is appended
 * to the arena, and *value is its offset there. Of a segment with fields, it is the residual.
 */
extern bool segment_fetch_value(const SegmentIndex *index, Input *input, const ColumnType *type,
                                uint32 row, ByteBuffer *arena, Datum *value);

#endif
