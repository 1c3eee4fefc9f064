/*
 * Groups as records that can leave their process: the row, then the values that it refers to.
 */
#ifndef COLUMNAR_EXEC_AGGREGATE_RECORD_H
#define COLUMNAR_EXEC_AGGREGATE_RECORD_H

#include "exec/aggregate/store.h"
#include "vector/aggregate.h"
#include "vector/group_table.h"

#include "nodes/pg_list.h"

typedef struct RecordFormat
{
	Size row_size;
	List *accumulators;
	int nreferences;
	GroupReference *references; /* of the keys and the states */
} RecordFormat;

/* Places the accumulators' states in the row, behind the keys. */
extern void group_record_format_init(RecordFormat *format, const GroupKeys *keys,
                                     List *accumulators);

/* Each depth of partitioning splits a partition of the one before. `npartitions` is 2^n. */
static inline int
group_record_partition(const uint64 *words, int depth, int npartitions)
{
	uint64 salt = depth * (UINT64CONST(1) << 40);

	return (int) (key_hash_word(salt | group_keys_hash(words)) & (npartitions - 1));
}

/* Adds each of the groups to its partition. */
extern void group_record_store(const RecordFormat *format, char *const *groups, int count,
                               int depth, GroupStore *store);

/* Merges the states of each row from[i] into the table's group groups[i]. */
extern void group_record_merge_states(const RecordFormat *format, const GroupTable *table,
                                      const uint32 *groups, char *const *from, int count);

/* Merges up to VECTOR_SIZE rows of another table into this one, and overwrites the list. */
extern void group_record_merge_rows(const RecordFormat *format, GroupTable *table, char **rows,
                                    int count);

/* The same for records. Returns the first that it left. */
extern char *group_record_merge(const RecordFormat *format, GroupTable *table, char *records,
                                const char *end);

#endif
