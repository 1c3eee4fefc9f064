/*
 * Groups batches within a memory limit, alone or together with other processes.
 *
 * If all states can be merged, a full table is emptied into a store's partitions, and each of those
 * is later merged on its own. If a state cannot be merged, a full table takes no new groups, and
 * the rows that it lacks wait in files for a later pass.
 *
 * Processes that work together empty their tables into one store, and each merges the partitions
 * that it owns. So they return complete and disjoint groups.
 */
#ifndef COLUMNAR_EXEC_AGGREGATE_GROUPER_H
#define COLUMNAR_EXEC_AGGREGATE_GROUPER_H

#include "exec/aggregate/record.h"
#include "exec/aggregate/store.h"
#include "exec/aggregate/update.h"
#include "exec/buffer/spill.h"

typedef struct Grouper Grouper;

/* How one kind of batch enters a grouper. */
typedef struct AggFeed
{
	ExprScope *scope;
	VectorExpr *filter;   /* or NULL */
	VectorExpr **columns; /* one for each GroupColumn */
	List *updates;        /* of AggUpdate */
	int batch_width;
	SpillColumn *batch_columns;
} AggFeed;

/* The figures of one process's groupers. */
typedef struct AggStats
{
	uint64 memory_bytes;
	uint64 peak_bytes;
	uint64 file_bytes;
	uint64 zone_rows;
	uint64 handed_groups; /* from small tables, straight to their owners */
} AggStats;

typedef struct GrouperSpec
{
	GroupKeys *keys;
	List *accumulators;
	List *feeds;
	ExprContext *states; /* what the accumulators allocate in, or NULL */
	Size limit;
	AggStats *stats;

	/* Optional. Sees all that is added, once, as parts of groups. The states must be mergeable. */
	void (*pass_on)(void *arg, const GroupTable *table);
	void *pass_on_arg;
} GrouperSpec;

/* Allocates in the current context, now and later. */
extern Grouper *grouper_create(const GrouperSpec *spec);

/* Forgets all groups and closes all files. With a `share`, joins the other processes. */
extern void grouper_restart(Grouper *grouper, const StoreShare *share);

/* How many partitions its store has. */
extern int grouper_partitions(const Grouper *grouper);

extern void grouper_add(Grouper *grouper, const AggFeed *feed, Batch *batch);

/* Merges the states of each group from[row], which is laid out like its own, under other keys. */
extern void grouper_merge(Grouper *grouper, const Vector *const *columns, const Selection *rows,
                          char *const *from);

/* Must follow the input, even if there was none, if the spec has `pass_on`. */
extern void grouper_pass_on_rest(Grouper *grouper);

/* The row of the only group of a grouper with no columns, which this creates if need be. */
extern char *grouper_only_group(Grouper *grouper);

/* Ends the input. Every process that has added any must do so before one reads the groups. */
extern void grouper_seal(Grouper *grouper);

/* Points groups[0 .. result) at the next complete groups, valid until the next call. 0 ends. */
extern int grouper_next(Grouper *grouper, char **groups);

/* Starts reading over, if all groups are still in the table. From now on it tries to keep them. */
extern bool grouper_rewind(Grouper *grouper);

#endif
