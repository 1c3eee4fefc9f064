/*
 * Row locks. Every holder of a row, whether it locks or ends it, is a mark with a lock mode.
 * Waiters queue on a heavyweight tuple lock and then wait for a holder's transaction.
 */
#include "mvcc/row_lock.h"

#include "mvcc/chain.h"
#include "mvcc/xid.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "storage/predicate.h"

/* The heavyweight modes that conflict as the row lock modes do. */
static const LOCKMODE queue_modes[] = {[LockTupleKeyShare] = AccessShareLock,
                                       [LockTupleShare] = RowShareLock,
                                       [LockTupleNoKeyExclusive] = ExclusiveLock,
                                       [LockTupleExclusive] = AccessExclusiveLock};

void
row_remember(RecentRow *recent, const RowClaim *claim)
{
	*recent = (RecentRow){GetCurrentFullTransactionId(), claim->cid, claim->mode, claim->place};
}

static bool
is_recent(const RecentRow *recent, RowNumber row, CommandId cid)
{
	return recent->place.row == row && recent->cid == cid &&
	       FullTransactionIdIsValid(recent->xid) &&
	       FullTransactionIdEquals(recent->xid, GetCurrentFullTransactionIdIfAny());
}

static bool
was_just_locked(const RowClaim *claim)
{
	return is_recent(&claim->last_locked, claim->row, claim->cid);
}

bool
row_was_just_ended(const RecentRow *last_ended, RowNumber row)
{
	return is_recent(last_ended, row, GetCurrentCommandId(false));
}

/* What a row's marks mean to someone who wants it in some mode. */
typedef struct Holders
{
	int own_mode;           /* the strongest that this transaction holds, or -1 */
	TransactionId blocker;  /* a running transaction whose mode conflicts */
	bool committed_blocker; /* the row's ender has committed, and its mode conflicts */
	bool shared;            /* another running transaction holds a lock */
	Mark ender;             /* MARK_NONE unless one has not aborted */
	XidState ender_state;
} Holders;

static Holders
survey(const RowMarks *marks, LockTupleMode mode)
{
	Holders holders = {.own_mode = -1};

	for (int i = 0; i < marks->count; i++)
	{
		const Mark *mark = &marks->marks[i];
		XidState state = xid_state(mark->xid);
		bool conflicts =
			DoLockModesConflict(queue_modes[mark->mode % lengthof(queue_modes)], queue_modes[mode]);

		if (state == XID_CURRENT)
			holders.own_mode = Max(holders.own_mode, mark->mode);
		holders.shared |= state == XID_RUNNING;
		if (state == XID_RUNNING && conflicts && !TransactionIdIsValid(holders.blocker))
			holders.blocker = mark->xid;
		if (mark->action != MARK_LOCK && state != XID_ABORTED)
		{
			holders.ender = *mark;
			holders.ender_state = state;
			holders.committed_blocker = state == XID_COMMITTED && conflicts;
		}
	}
	return holders;
}

static ItemPointerData
tid_of(RowNumber row)
{
	ItemPointerData tid;

	row_number_to_tid(row, &tid);
	return tid;
}

static TM_Result
ended_by(const Mark *ender)
{
	return ender->action == MARK_DELETE ? TM_Deleted : TM_Updated;
}

static TM_Result
fail(RowClaim *claim, TM_Result result, const Mark *ender)
{
	TM_FailureData *failure = claim->failure;

	failure->ctid = tid_of(ender->action == MARK_UPDATE ? mark_successor(ender) : claim->row);
	if (ender->action == MARK_MOVE)
		ItemPointerSetMovedPartitions(&failure->ctid);
	failure->xmax = ender->xid;
	failure->cmax = result == TM_SelfModified ? ender->cid : InvalidCommandId;
	return result;
}

static bool
refuse_to_wait(const RowClaim *claim)
{
	if (claim->wait_policy == LockWaitError)
		ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
		        errmsg("could not obtain lock on row in relation \"%s\"",
		               RelationGetRelationName(claim->rel)));
	return false;
}

static bool
wait_for(const RowClaim *claim, TransactionId xid, XLTW_Oper operation)
{
	ItemPointerData tid = tid_of(claim->row);

	if (claim->wait_policy != LockWaitBlock)
		return compat_try_wait_for_xact(xid) || refuse_to_wait(claim);
	XactLockTableWait(xid, claim->rel, &tid, operation);
	return true;
}

static bool
join_queue(RowClaim *claim)
{
	Assert(!claim->has_tuple_lock);

	ItemPointerData tid = tid_of(claim->row);

	if (claim->wait_policy == LockWaitBlock)
		LockTuple(claim->rel, &tid, queue_modes[claim->mode]);
	else if (!compat_try_lock_tuple(claim->rel, &tid, queue_modes[claim->mode]))
		return refuse_to_wait(claim);
	claim->has_tuple_lock = true;
	return true;
}

static TM_Result
leave_queue(RowClaim *claim, TM_Result result)
{
	ItemPointerData tid = tid_of(claim->row);

	if (claim->has_tuple_lock)
		UnlockTuple(claim->rel, &tid, queue_modes[claim->mode]);
	claim->has_tuple_lock = false;
	return result;
}

/* Whether the claiming command may act on the version at all. */
static bool
is_inserted(RowClaim *claim)
{
	RowPlace *place = &claim->place;

	if (was_just_locked(claim))
		*place = claim->last_locked.place;
	else if (!fetch_place(claim->rel, claim->row, place))
	{
		place->entry.kind = 0;
		return false;
	}

	XidState state = xid_state(place->origin.xid);

	return state == XID_COMMITTED || (state == XID_CURRENT && place->origin.cid < claim->cid);
}

static TM_Result
judge(RowClaim *claim, const RowMarks *marks, const Holders *holders)
{
	const Mark *ender = &holders->ender;

	if (marks->dead)
		return fail(claim, TM_Deleted, ender);
	if (ender->action != MARK_NONE && holders->ender_state == XID_CURRENT)
		return fail(claim, ender->cid >= claim->cid ? TM_SelfModified : TM_Invisible, ender);
	if (holders->committed_blocker)
		return fail(claim, ended_by(ender), ender);
	return TransactionIdIsValid(holders->blocker) ? TM_BeingModified : TM_Ok;
}

/* Waits out conflicting holders. On TM_Ok, and with `keep`, the marks are left locked. */
static TM_Result
acquire(RowClaim *claim, RowMarks *marks, Holders *holders, bool keep)
{
	for (;;)
	{
		if (keep)
			marks_lock(marks, claim->rel, claim->row);
		else
			marks_read(marks, claim->rel, claim->row, MARKS_WITH_LOCKS);
		*holders = survey(marks, claim->mode);

		TM_Result result = judge(claim, marks, holders);

		if (keep && result != TM_Ok)
			marks_unlock(marks);
		if (result != TM_BeingModified)
			return result;

		/* A holder that queued behind those who wait for it would deadlock. */
		if ((!claim->has_tuple_lock && holders->own_mode < 0 && !join_queue(claim)) ||
		    !wait_for(claim, holders->blocker, claim->operation))
			return fail(claim, TM_WouldBlock, &holders->ender);
	}
}

static Mark
new_mark(const RowClaim *claim, MarkAction action)
{
	return (Mark){.xid = GetCurrentTransactionId(),
	              .cid = action == MARK_LOCK ? FirstCommandId : claim->cid,
	              .action = action,
	              .mode = claim->mode};
}

/* A key share lock outlasts updates, so it also goes on every successor, committed or not. */
static TM_Result
lock_successors(const RowClaim *claim, Mark ender, Mark lock)
{
	while (ender.action == MARK_UPDATE)
	{
		RowNumber row = mark_successor(&ender);
		RowMarks marks;

		CHECK_FOR_INTERRUPTS();
		marks_lock(&marks, claim->rel, row);

		Holders holders = survey(&marks, claim->mode);
		bool blocked = TransactionIdIsValid(holders.blocker);

		if (blocked || holders.committed_blocker || holders.own_mode >= (int) claim->mode)
			marks_unlock(&marks);
		else
			marks_add(&marks, claim->rel, lock);
		if (holders.committed_blocker)
			return ended_by(&holders.ender);
		if (blocked)
		{
			ItemPointerData tid = tid_of(row);

			XactLockTableWait(holders.blocker, claim->rel, &tid, XLTW_LockUpdated);
		}
		else
			ender = holders.ender;
	}
	return TM_Ok;
}

static TM_Result
lock_version(RowClaim *claim, bool follow_updates)
{
	Mark lock = new_mark(claim, MARK_LOCK);
	Mark followed = {0};
	RowMarks marks;
	Holders holders;

	if (!is_inserted(claim))
		return TM_Invisible;
	for (;;)
	{
		TM_Result result = acquire(claim, &marks, &holders, true);

		if (result != TM_Ok)
			return leave_queue(claim, result);
		if (holders.own_mode >= (int) claim->mode)
		{
			marks_unlock(&marks);
			return leave_queue(claim, TM_Ok);
		}
		if (!follow_updates || holders.ender.action != MARK_UPDATE ||
		    mark_successor(&holders.ender) == mark_successor(&followed))
			break;
		marks_unlock(&marks);
		followed = holders.ender;
		result = lock_successors(claim, followed, lock);
		if (result != TM_Ok)
			return leave_queue(claim, fail(claim, result, &followed));
	}
	marks_add(&marks, claim->rel, lock);
	return leave_queue(claim, TM_Ok);
}

/* Moves the claim from an updated version to the first later one that nobody has ended. */
static TM_Result
find_last_version(RowClaim *claim)
{
	TM_FailureData *failure = claim->failure;
	ItemPointerData next = failure->ctid;

	for (;;)
	{
		RowVersion version;

		CHECK_FOR_INTERRUPTS();
		if (ItemPointerIndicatesMovedPartitions(&next))
			ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
			        errmsg("tuple to be locked was already moved to another partition due to "
			               "concurrent update"));
		claim->row = row_number_from_tid(&next);
		if (!version_read(&version, claim->rel, claim->row))
			return TM_Deleted;

		Origin origin = version.place.origin;
		XidState ender = xid_state(version.ender.xid);

		if (ender == XID_RUNNING)
		{
			if (!wait_for(claim, version.ender.xid, XLTW_FetchUpdated))
				return TM_WouldBlock;
		}
		else if (ender == XID_ABORTED)
		{
			if (xid_state(origin.xid) != XID_CURRENT || origin.cid < claim->cid)
				return TM_Ok;
			failure->xmax = origin.xid;
			failure->cmax = origin.cid;
			return TM_SelfModified;
		}
		else if (version.ender.action == MARK_DELETE)
			return TM_Deleted;
		else if (version.ender.action == MARK_MOVE)
			ItemPointerSetMovedPartitions(&next);
		else
			next = tid_of(mark_successor(&version.ender));
	}
}

TM_Result
row_lock(RowClaim *claim, uint8 flags)
{
	claim->failure->traversed = false;
	for (;;)
	{
		TM_Result result = lock_version(claim, flags & TUPLE_LOCK_FLAG_LOCK_UPDATE_IN_PROGRESS);

		if (result != TM_Updated || !(flags & TUPLE_LOCK_FLAG_FIND_LAST_VERSION))
			return result;
		claim->failure->traversed = true;
		result = find_last_version(claim);
		if (result != TM_Ok)
			return result;
	}
}

void
row_require_inserted(RowClaim *claim)
{
	if (!is_inserted(claim))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		        errmsg("attempted to %s invisible tuple",
		               claim->operation == XLTW_Update ? "update" : "delete"));
}

/* Foreign key actions under REPEATABLE READ must not change a row that their snapshot misses. */
static bool
fails_crosscheck(const RowClaim *claim)
{
	return claim->crosscheck != InvalidSnapshot &&
	       !visibility_sees_insert(claim->rel, claim->crosscheck, claim->place.origin);
}

static TM_Result
end_row(RowClaim *claim, RowMarks *marks, Mark mark)
{
	ItemPointerData tid = tid_of(claim->row);
	Holders holders;
	TM_Result result = acquire(claim, marks, &holders, true);

	if (result == TM_Ok && fails_crosscheck(claim))
	{
		marks_unlock(marks);
		result = fail(claim, TM_Updated, &holders.ender);
	}
	if (result != TM_Ok)
		return leave_queue(claim, result);

	claim->was_locked = holders.own_mode >= 0 || holders.shared;
	marks_add(marks, claim->rel, mark);
	CheckForSerializableConflictIn(claim->rel, &tid, ItemPointerGetBlockNumber(&tid));
	return leave_queue(claim, TM_Ok);
}

TM_Result
row_delete(RowClaim *claim, bool moved)
{
	RowMarks marks;

	row_require_inserted(claim);
	return end_row(claim, &marks, new_mark(claim, moved ? MARK_MOVE : MARK_DELETE));
}

TM_Result
row_begin_update(RowClaim *claim)
{
	RowMarks marks;
	Holders holders;

	if (was_just_locked(claim) && claim->last_locked.mode >= claim->mode)
		return TM_Ok;

	TM_Result result = acquire(claim, &marks, &holders, false);

	return result == TM_Ok ? result : leave_queue(claim, result);
}

TM_Result
row_finish_update(RowClaim *claim, RowNumber successor, bool may_chain)
{
	Assert(successor != claim->row && successor < ROW_NUMBER_END);

	RowNumber root = may_chain ? chain_prepare(claim->rel, claim->row) : ROW_NUMBER_END;
	Mark mark = new_mark(claim, MARK_UPDATE);
	RowMarks marks;

	mark.flags = chain_flags(root, claim->row);
	mark_set_successor(&mark, successor);

	TM_Result result = end_row(claim, &marks, mark);

	/* Someone got in since row_begin_update(). No snapshot sees what one command adds and ends. */
	if (result != TM_Ok)
	{
		marks_add_unchecked(claim->rel, successor, new_mark(claim, MARK_DELETE));
		return result;
	}
	claim->index_free = root != ROW_NUMBER_END;
	if (claim->index_free)
		chain_extend(claim->rel, root, claim->row, successor, claim->cid);

	/*
	 * Carry the other holders over. Later ones follow the mark themselves, and until this
	 * transaction commits nobody else can do to the successor what their locks forbid.
	 */
	for (int i = 0; i < marks.count; i++)
		if (marks.marks[i].action == MARK_LOCK && xid_state(marks.marks[i].xid) == XID_RUNNING)
			marks_add_unchecked(claim->rel, successor, marks.marks[i]);
	return TM_Ok;
}
