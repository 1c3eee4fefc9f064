/*
 * Holds groups that have left their hash table, by partition, until they are merged: in memory,
 * shared or private, and past a limit in temporary files. All writing ends before any partition is
 * claimed, but until then a process may take records back, to merge them and add fewer.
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
	SharedStore *mail; /* a second one like it, for the user of the first */
	dsa_area *area;
	SharedFileSet *files;
	int number; /* of the store among those that use the files */
	int participant;
	int nparticipants;
} StoreShare;

/* Where a partition's next records go: at `used` bytes from the block's start. */
typedef struct StoreBuffer
{
	struct RecordBlock *block;
	Size used;
	Size capacity;
} StoreBuffer;

extern Size group_store_shared_size(void);
extern void group_store_shared_init(SharedStore *shared, int npartitions, int nparticipants);

/* Empties a store that no process is using. The caller deletes its files. */
extern void group_store_shared_reset(SharedStore *shared, dsa_area *area);

/* In a child of the current context. `limit` is about the most memory that it will be allowed. */
extern GroupStore *group_store_create(int npartitions, Size limit);

/* The same for a shared store. A process that attaches again is not counted twice. */
extern GroupStore *group_store_attach(const StoreShare *share, Size limit);
extern void group_store_destroy(GroupStore *store);

extern int group_store_partitions(const GroupStore *store);

/* How many processes have attached so far. */
extern int group_store_processes(const GroupStore *store);

/* Sets how much memory this process's share of the records may fill. Later ones go to files. */
extern void group_store_allow_memory(GroupStore *store, Size bytes);

/* One for each partition. The size of a record is a multiple of MAXIMUM_ALIGNOF. */
extern StoreBuffer *group_store_buffers(GroupStore *store);
extern void group_store_make_room(GroupStore *store, int partition, Size size);

/*
 * Removes a partition's records from memory, to be read by group_store_next_records(), which must
 * be called until there are none. False if it has none. Of another process's partition, those are
 * the records that its owner has not taken in yet.
 */
extern bool group_store_take_back(GroupStore *store, int partition);

/* A partition's owner is the participant with its number, modulo their count. */
extern const StoreShare *group_store_share(const GroupStore *store);

/* Flags the partitions that this process owns, or else those that it does not. */
extern void group_store_flag_partitions(const GroupStore *store, bool owned, bool *flags);

/* With `withheld`, this process has kept records of its own partitions, so no other may read them.
 */
extern void group_store_finish_writing(GroupStore *store, bool withheld);

/* Whether the next claim will be for a partition that only this process may read. */
extern bool group_store_has_reserved(const GroupStore *store);

/* Turns to a partition that no process has read yet. False if none is left. */
extern bool group_store_claim_partition(GroupStore *store);

/* Some of that partition's records, the caller's to change until the next call, or NULL. */
extern char *group_store_next_records(GroupStore *store, Size *size);

/* This process's even share of all the records in memory, which counts against its allowance. */
extern Size group_store_record_bytes(const GroupStore *store);

/* What this process holds, and has written to files. */
extern Size group_store_memory_bytes(const GroupStore *store);
extern uint64 group_store_file_bytes(const GroupStore *store);

/* The size of a partition's records, if all processes have written as much as this one. */
extern uint64 group_store_partition_bytes(const GroupStore *store);

#endif
