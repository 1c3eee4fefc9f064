/*
 * Rows of batches kept in memory, column by column, and gathered into vectors by their numbers.
 * Rows are numbered from 1.
 *
 * What is stored holds no pointer: a value that is passed by reference is named by its block and
 * its offset there. Only the RowStore knows the addresses, so the rows could lie in shared memory.
 */
#ifndef COLUMNAR_EXEC_BUFFER_STORE_H
#define COLUMNAR_EXEC_BUFFER_STORE_H

#include "exec/buffer/spill.h"

typedef struct RowStore
{
	uint32 count;
	int ncolumns;
	struct StoreColumn *columns;
	uint32 capacity;
	Size bytes; /* that the rows take */
	MemoryContext context;
	MemoryContext row_context;
	/* Of the values that are passed by reference. */
	char **blocks;
	uint32 nblocks;
	Size block_size; /* of the last */
	Size block_used;
} RowStore;

/* Allocates in the current context, now and later. */
extern RowStore *store_create(int ncolumns, const SpillColumn *columns);
extern void store_reset(RowStore *store);

/* Ends the life of all vectors that were gathered. */
extern void store_append(RowStore *store, const Vector *const *columns, const Selection *rows);

/*
 * A vector that has stored row ids[row] at each of `rows`, valid until the column is gathered
 * again. Values that are passed by reference come as a dictionary where that is small.
 */
extern const Vector *store_gather(RowStore *store, int position, const uint32 *ids,
                                  const Selection *rows);

/* A column that is passed by value, as a flat vector of any length, indexed by row number. */
extern Vector store_lanes(const RowStore *store, int column);

/* Writes the rows ids[0 .. count), at most VECTOR_SIZE, as spill_write() does. */
extern void store_spill(RowStore *store, const uint32 *ids, int count, Spill *spill,
                        const uint8 *partitions);

#endif
