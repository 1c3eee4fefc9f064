/*
 * Locking, deleting and updating rows, with the conflicts, waits and results that heap has.
 */
#ifndef COLUMNAR_MVCC_ROW_LOCK_H
#define COLUMNAR_MVCC_ROW_LOCK_H

#include "mvcc/marks.h"
#include "storage/fetch.h"

#include "access/tableam.h"
#include "storage/lmgr.h"

/* One command's attempt on one row. The caller fills in the first group of fields. */
typedef struct RowClaim
{
	Relation rel;
	RowNumber row;
	CommandId cid;
	LockTupleMode mode;
	LockWaitPolicy wait_policy;
	XLTW_Oper operation; /* for the context of errors while waiting */
	Snapshot crosscheck;
	TM_FailureData *failure;

	RowPlace place;
	bool has_tuple_lock;
	bool was_locked; /* by this transaction, or by one whose lock the successor inherits */
} RowClaim;

/* Locks the row. With TUPLE_LOCK_FLAG_FIND_LAST_VERSION, `row` moves along its update chain. */
extern TM_Result row_lock(RowClaim *claim, uint8 flags);

extern TM_Result row_delete(RowClaim *claim, bool moved);

/* An update starts here: finds the row's place, and fails if the command cannot see the row. */
extern void row_require_inserted(RowClaim *claim);

/* Waits until the row can be updated. If so, insert the successor and call row_finish_update(). */
extern TM_Result row_begin_update(RowClaim *claim);
extern TM_Result row_finish_update(RowClaim *claim, RowNumber successor);

/* Whether this is the row that the running command deleted or updated last. Reads no page. */
extern bool row_was_just_ended(Relation rel, RowNumber row);

#endif
