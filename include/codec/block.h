/*
 * A block stores one vector, or a piece of a dictionary: a bitmap of NULLs, a stream of integers
 * that its kind gives a meaning to, and whatever else that kind needs.
 */
#ifndef COLUMNAR_CODEC_BLOCK_H
#define COLUMNAR_CODEC_BLOCK_H

#include "codec/stream.h"
#include "codec/symbols.h"
#include "codec/values.h"
#include "vector/sieve.h"

/* What the blocks of one segment share while they are written. */
typedef struct BlockWriter
{
	const ColumnType *type;
	const SegmentOptions *options;
	StringInfo out;
	ByteBuffer scratch;
	SymbolEncoder *symbols; /* if strings are to be stored as symbols */
	bool frames;            /* if they are to be stored in compressed frames */
	int compression_pause;  /* blocks to leave alone, because compressing one did not pay */
	bool compressed;        /* the dictionary has a frame */
} BlockWriter;

/* Sets `symbols` or `frames` from a sample of the by-reference values that will be written. */
extern void block_plan_bytes(BlockWriter *writer, const Values *values);

/* The length that each of such values will have in a block without frames, in a palloc'd array. */
extern int64 *block_measure_bytes(BlockWriter *writer, const Values *values);

/* Appends a block of at most VECTOR_SIZE values. */
extern BlockEntry block_encode(BlockWriter *writer, const Values *values);

typedef struct Block
{
	const ColumnType *type;
	const SymbolTable *symbols;
	Compression compression;
	const BlockEntry *entry;
	int count;
	Span rest; /* all its bytes at first; parts are split off as they are met */

	/* Set by block_open(). */
	Span null_bitmap;
	Stream stream;

	const bool *nulls; /* set by the caller if it asks for rows that may be NULL */
} Block;

/* Where decoded values go. */
typedef struct Lanes
{
	int64 *values;     /* by row; STREAM_CAPACITY of them, or twice that for wide lanes */
	ByteBuffer *arena; /* by-reference values are appended, and `values` gets their offsets */

	/* Set by decoding. */
	VectorLanes lanes;
	int scale;
	Range range;
} Lanes;

/* Checks the entry and finds the parts. Reads ahead as suits decoding `nrows` rows. */
extern void block_open(Block *block, int nrows);

extern bool block_is_null(const Block *block, int row);

/* Fills `nulls` and points the block at them. Does neither if the block has no NULL bitmap. */
extern void block_decode_nulls(Block *block, bool *nulls);

/* Whether the first row stands for all that are not NULL. */
extern bool block_is_constant(const Block *block);

/* Decodes at least `rows` of a block that holds values, as opposed to only NULLs or codes. */
extern void block_decode(Block *block, Rows rows, Lanes *out);

/* Turns scaled lanes into numerics in the arena. */
extern void lanes_make_numerics(Lanes *lanes, Rows rows);

/*
 * The kinds of block. An encoder that may decline returns whether it wrote the block; it sets the
 * entry's kind, scale and stream.
 */
extern bool block_encode_decimal(BlockWriter *writer, const int64 *bits, int count,
                                 BlockEntry *entry);
extern bool block_encode_numerics(BlockWriter *writer, const Values *values, BlockEntry *entry);
extern void block_encode_bytes(BlockWriter *writer, const Values *values, BlockEntry *entry);

/* Decodes the stream that follows the first, once that is done with. */
extern void block_decode_second(Block *block, Rows rows, int64 *out);

extern void block_decode_decimal(Block *block, Rows rows, Lanes *out);
extern void block_decode_scaled(Block *block, Rows rows, Lanes *out);
extern void block_decode_wide(Block *block, Rows rows, Lanes *out);
extern void block_decode_mixed(Block *block, Rows rows, Lanes *out);
extern void block_decode_bytes(Block *block, Rows rows, Lanes *out);

/*
 * Decodes symbols into varlenas that may have short headers. The lanes hold the lengths in codes of
 * all rows up to the last, none above SWEEP_CODES.
 */
#define SWEEP_CODES 2048
extern void block_sweep_symbols(const Block *block, Rows rows, Lanes *out);

/* For a block of bytes, symbols or frames: the first `count` stored lengths, which it checks. */
extern Range block_decode_lengths(const Block *block, int count, int64 *lengths);

/* Finds the rows that may have the sieve's literal. It must be prepared for the block's table. */
extern void symbols_prepare_sieve(const SymbolTable *table, TextSieve *sieve);
extern void block_sift_symbols(const Block *block, const TextSieve *sieve, RowBits *passing);

#endif
