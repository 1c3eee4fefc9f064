/*
 * Rows of batches kept in memory, column by column, and gathered into vectors by their numbers.
 * Rows are numbered from 1.
 *
 * What is stored holds no pointer: a value that is passed by reference is named by its block and
 * its offset there. Only the RowStore knows the addresses, so rows can lie in shared memory.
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
	Size bytes;          /* that the rows take */
	Size *toasted_bytes; /* by row, what its toasted values expand to; NULL while there are none */
	MemoryContext context;
	MemoryContext row_context; /* of all but the lanes */
	/* Of the values that are passed by reference. */
	char **blocks;
	uint32 nblocks;
	Size *block_fills; /* the bytes used, of all but the last */
	Size block_size;   /* of the last */
	Size block_used;
} RowStore;

/* Allocates in the current context, now and later. */
extern RowStore *store_create(int ncolumns, const SpillColumn *columns);
extern void store_reset(RowStore *store);

/* The same, but keeps the lanes' memory for as many rows again. */
extern void store_clear(RowStore *store);

/* Toasted values are kept as they are. Ends the life of all vectors that were gathered. */
extern void store_append(RowStore *store, const Vector *const *columns, const Selection *rows);

/*
 * A vector that has stored row ids[row] at each of `rows`, valid until the column is gathered
 * again. Values that are passed by reference come as a dictionary where that is small.
 */
extern const Vector *store_gather(RowStore *store, int position, const uint32 *ids,
                                  const Selection *rows);

/* The same into a buffer of the caller's, which starts as NULL, for one of several readers. */
typedef struct Gathered Gathered;

extern const Vector *store_gather_into(RowStore *store, int position, const uint32 *ids,
                                       const Selection *rows, Gathered **buffer);

/*
 * How many of the rows ids[0 .. count) to gather at once, so that expanding their toasted values
 * takes little memory. With `rows`, they are ids[rows[0 .. count)].
 */
extern int store_batch_rows(const RowStore *store, const uint32 *ids, const uint16 *rows,
                            int count);

/* Appends the rows ids[0 .. count) of a store with the same columns. */
extern void store_append_rows(RowStore *store, RowStore *from, const uint32 *ids, uint32 count);

/* How a column is stored. Its arrays are indexed by row number. */
typedef struct StoredColumn
{
	const bool *nulls; /* or NULL */

	/* For values that are passed by value, and numerics of one scale; otherwise NULL. */
	const int64 *lanes;
	int64 min;
	int64 max;

	/* For few different values that are passed by reference; otherwise NULL. */
	const uint16 *codes;
	uint32 entries;
} StoredColumn;

extern StoredColumn store_describe(const RowStore *store, int position);

/* The value of a row that is not NULL, and of a code, in a column that has no lanes. */
extern Datum store_value(const RowStore *store, int position, uint32 id);
extern Datum store_entry(const RowStore *store, int position, uint32 code);

/* A column that is passed by value, as a flat vector of any length, indexed by row number. */
extern Vector store_lanes(const RowStore *store, int column);

/* Writes the rows ids[0 .. count), at most VECTOR_SIZE, as spill_write() does. */
extern void store_spill(RowStore *store, const uint32 *ids, int count, Spill *spill,
                        const uint8 *partitions);

#endif
