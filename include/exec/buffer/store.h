/*
 * Rows of batches kept in memory, column by column, and gathered into vectors by their numbers.
 * Rows are numbered from 1.
 */
#ifndef COLUMNAR_EXEC_BUFFER_STORE_H
#define COLUMNAR_EXEC_BUFFER_STORE_H

#include "exec/buffer/spill.h"
#include "vector/arena.h"

typedef struct RowStore
{
	uint32 count;
	int ncolumns;
	struct StoreColumn *columns;
	uint32 capacity;
	Size bytes; /* that the rows take */
	MemoryContext context;
	MemoryContext row_context;
	Arena values; /* those that are passed by reference */
} RowStore;

/* Allocates in the current context, now and later. */
extern RowStore *store_create(int ncolumns, const SpillColumn *columns);
extern void store_reset(RowStore *store);

/* All rows are appended before any is gathered. */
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
