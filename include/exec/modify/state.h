/*
 * What the files of the modifying nodes share.
 */
#ifndef COLUMNAR_EXEC_MODIFY_STATE_H
#define COLUMNAR_EXEC_MODIFY_STATE_H

#include "exec/modify/node.h"
#include "exec/modify/target.h"
#include "exec/node/node.h"

typedef struct ModifyNode
{
	BatchNode node;
	CmdType command;
	ModifyTableState *table; /* or NULL, and then there is a receiver */
	const TableReceiver *receiver;

	BatchInput *input;
	Batch *source; /* the input's current batch, or NULL */
	int taken;     /* how many of its selected rows are dealt with */
	Batch rest;    /* some of them, for core */

	HTAB *targets;
	Target *target; /* the last that was asked for */

	uint64 streak; /* rows changed since core last got one */
	int backoff;   /* how many rows core gets next */

	uint64 rows;       /* changed here */
	uint64 whole_rows; /* of those, by whole stripes or chunk groups */

	union
	{
		struct Inserter *inserter;
		struct Victims *victims;
	};
	struct Versions *versions;
} ModifyNode;

/* Sees to it that the source has a row that is not taken. False at the end of the input. */
extern bool modify_read(ModifyNode *node);

/* Starts `batch` over with `count` of the source's rows, from the first that is not taken. */
extern void modify_view_source(const ModifyNode *node, Batch *batch, int count);

/* Takes that many rows of the source as a batch for core. */
extern Batch *modify_hand_over(ModifyNode *node, int count);

/*
 * How many of the `available` rows to give core, when the first cannot be changed here. The number
 * grows while attempts get nowhere, which bounds their cost.
 */
extern int modify_back_off(ModifyNode *node, uint32 available);

/* The state for a table. `info` may be NULL if the statement names it, or if there is none. */
extern Target *modify_target(ModifyNode *node, Oid relid, ResultRelInfo *info);

/* Accounts for changed rows, the last of which has this number. */
extern void modify_count(ModifyNode *node, const Target *target, uint32 rows, RowNumber last);

/* Each command's own. */
extern void insert_begin(ModifyNode *node);
extern Batch *insert_next(BatchNode *base);
extern void delete_begin(ModifyNode *node);
extern Batch *delete_next(BatchNode *base);
extern void update_begin(ModifyNode *node);
extern Batch *update_next(BatchNode *base);

#endif
