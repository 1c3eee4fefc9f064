/*
 * Locking, deleting and updating rows, with the conflicts, waits and results that heap has.
 */
#ifndef COLUMNAR_MVCC_ROW_LOCK_H
#define COLUMNAR_MVCC_ROW_LOCK_H

#include "mvcc/marks.h"
#include "storage/table_state.h"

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
	RecentRow last_locked; /* of this table; a copy, since an invalidation may free the original */

	RowPlace place;
	bool has_tuple_lock;
	bool index_free; /* row_finish_update() has added the successor to the row's chain */
	bool was_locked; /* by this transaction, or by one whose lock the successor inherits */
} RowClaim;

/* Locks the row. With TUPLE_LOCK_FLAG_FIND_LAST_VERSION, `row` moves along its update chain. */
extern TM_Result row_lock(RowClaim *claim, uint8 flags);

/* `moved` says that an update takes the row to another partition. */
extern TM_Result row_delete(RowClaim *claim, bool moved);

/* An update starts here: finds the row's place, and fails if the command cannot see the row. */
extern void row_require_inserted(RowClaim *claim);

/* Waits until the row can be updated. If so, insert the successor and call row_finish_update(). */
extern TM_Result row_begin_update(RowClaim *claim);

/*
 * Can still fail, if another transaction got in between. It then deletes the successor. If the
 * row's index entries would serve the successor too, `may_chain` lets it try to do without new
 * ones.
 */
extern TM_Result row_finish_update(RowClaim *claim, RowNumber successor, bool may_chain);

/* Notes the row of a claim that has succeeded. */
extern void row_remember(RecentRow *recent, const RowClaim *claim);

/* Whether the running command is known to have deleted or updated the row. Reads no page. */
extern bool row_was_just_ended(const RecentRow *last_ended, RowNumber row);

#endif
