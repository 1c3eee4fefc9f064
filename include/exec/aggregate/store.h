/*
 * Holds groups that have left their hash table, by partition, until they are merged: in memory,
 * shared or private, and past a limit in temporary files. All writing ends before any reading.
 */
#ifndef COLUMNAR_EXEC_AGGREGATE_STORE_H
#define COLUMNAR_EXEC_AGGREGATE_STORE_H

#include "compat.h"

#include "storage/sharedfileset.h"
#include "utils/dsa.h"

typedef struct GroupStore GroupStore;
typedef struct SharedStore SharedStore;

/* How one process takes part in a store that several fill and read. */
typedef struct StoreShare
{
	SharedStore *store;
	dsa_area *area;
	SharedFileSet *files;
	int number; /* of the store among those that use the files */
	int participant;
} StoreShare;

extern Size group_store_shared_size(void);
extern void group_store_shared_init(SharedStore *shared, int npartitions, int nparticipants);

/* Empties a store that no process is using. The caller deletes its files. */
extern void group_store_shared_reset(SharedStore *shared, dsa_area *area);

/* In a child of the current context. `limit` is about the most memory that it will be allowed. */
extern GroupStore *group_store_create(int npartitions, Size limit);
extern GroupStore *group_store_attach(const StoreShare *share, Size limit);
extern void group_store_destroy(GroupStore *store);

extern int group_store_partitions(const GroupStore *store);

/* Sets how much memory this process's records may fill. Later ones go to files. */
extern void group_store_allow_memory(GroupStore *store, Size bytes);

/* Room for a record, whose size is a multiple of MAXIMUM_ALIGNOF, until the next call. */
extern char *group_store_add_record(GroupStore *store, int partition, Size size);

extern void group_store_finish_writing(GroupStore *store);

/* Turns to a partition that no process has read yet. False if none is left. */
extern bool group_store_claim_partition(GroupStore *store);

/* Some of that partition's records, the caller's to change until the next call, or NULL. */
extern char *group_store_next_records(GroupStore *store, Size *size);

/* What this process holds, and has written to files. */
extern Size group_store_memory_bytes(const GroupStore *store);
extern uint64 group_store_file_bytes(const GroupStore *store);

/* The size of a partition's records, if all processes have written as much as this one. */
extern uint64 group_store_partition_bytes(const GroupStore *store);

#endif
