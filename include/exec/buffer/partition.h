/*
 * Spreads rows over a spill's partitions by the hash of one column of words.
 */
#ifndef COLUMNAR_EXEC_BUFFER_PARTITION_H
#define COLUMNAR_EXEC_BUFFER_PARTITION_H

#include "exec/buffer/store.h"
#include "vector/hash.h"

typedef struct Partitioning
{
	int count; /* a power of two */
	int shift; /* the bits of the hash that earlier partitionings took */
} Partitioning;

static inline uint8
partition_of(const Partitioning *by, int64 word)
{
	return (key_hash_word(word) >> by->shift) & (by->count - 1);
}

/* How many to make of rows that are expected to fill the memory `loads` times. */
extern int partition_count(double loads, Size memory);

extern void partition_write(const Partitioning *by, Spill *spill, const Vector *const *columns,
                            int word_column, const Selection *rows);
extern void partition_write_store(const Partitioning *by, Spill *spill, RowStore *store,
                                  int word_column);

#endif
