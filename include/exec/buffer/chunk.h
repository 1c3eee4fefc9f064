/*
 * The form that rows have in a spill's files. A chunk is some rows of one batch, column by column.
 */
#ifndef COLUMNAR_EXEC_BUFFER_CHUNK_H
#define COLUMNAR_EXEC_BUFFER_CHUNK_H

#include "exec/buffer/spill.h"

#include "lib/stringinfo.h"
#include "utils/memutils.h"

/* Followed by a description of each column, then by each column's NULL flags and values. */
typedef struct ChunkHeader
{
	uint32 size; /* of what follows */
	uint32 rows;
} ChunkHeader;

/* Makes room for `size` bytes in the chunk, and returns where they go. */
static inline char *
chunk_extend(StringInfo chunk, Size size)
{
	if (chunk->len + size >= (Size) chunk->maxlen)
		enlargeStringInfo(chunk, (int) Min(size, MaxAllocSize));
	chunk->len += (int) size;
	return chunk->data + chunk->len - size;
}

/* Replaces `chunk` by one of the leading rows, with its header. Returns how many it took. */
extern int chunk_write(StringInfo chunk, int ncolumns, const SpillColumn *columns,
                       const Vector *const *vectors, const uint16 *rows, int count);

/* Joins chunks into batches. */
typedef struct ChunkReader ChunkReader;

/* Allocates in the current context, now and later. */
extern ChunkReader *chunk_reader_create(int ncolumns, const SpillColumn *columns);

/* Empties the reader's batch, and returns it. The caller fills its selection. */
extern Batch *chunk_reader_restart(ChunkReader *reader);

/* Adds a chunk of `count` rows, less its header. False if the batch lacks room or has other lanes.
 */
extern bool chunk_reader_append(ChunkReader *reader, const char *chunk, uint32 count);

#endif
