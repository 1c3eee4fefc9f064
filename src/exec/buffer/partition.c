/*
 * Hash partitioning of rows on their way to temporary files.
 */
#include "exec/buffer/partition.h"

#include "port/pg_bitutils.h"

#define MIN_PARTITIONS 4
#define USUAL_PARTITIONS 16

/* The files' buffers, two for each partition, take at most about half of the memory. */
#define MEMORY_PER_PARTITION (8 * BLCKSZ)

int
partition_count(double loads, Size memory)
{
	double wanted = Max(2 * loads, USUAL_PARTITIONS);
	double affordable = Min((double) memory / MEMORY_PER_PARTITION, SPILL_MAX_PARTITIONS);

	return (int) pg_nextpower2_32(Max((uint32) Min(wanted, affordable), MIN_PARTITIONS));
}

void
partition_write(const Partitioning *by, Spill *spill, const Vector *const *columns, int word_column,
                const Selection *rows)
{
	const int64 *words = columns[word_column]->integers;
	uint8 partitions[VECTOR_SIZE];

	for (int i = 0; i < rows->count; i++)
		partitions[rows->rows[i]] = partition_of(by, words[rows->rows[i]]);
	spill_write(spill, columns, rows, partitions);
}

void
partition_write_store(const Partitioning *by, Spill *spill, RowStore *store, int word_column)
{
	const int64 *words = store_lanes(store, word_column).integers;
	uint32 ids[VECTOR_SIZE];
	uint8 partitions[VECTOR_SIZE];

	for (uint32 first = 1; first <= store->count; first += VECTOR_SIZE)
	{
		int count = (int) Min(store->count - first + 1, VECTOR_SIZE);

		for (int i = 0; i < count; i++)
		{
			ids[i] = first + i;
			partitions[i] = partition_of(by, words[first + i]);
		}
		store_spill(store, ids, count, spill, partitions);
	}
}
