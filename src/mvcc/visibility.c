/*
 * Visibility of row versions.
 */
#include "mvcc/visibility.h"

#include "mvcc/marks.h"
#include "mvcc/xid.h"

#include "access/subtrans.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "storage/predicate.h"

static void
report_unseen_write(Relation rel, Snapshot snapshot, TransactionId xid)
{
	if (!CheckForSerializableConflictOutNeeded(rel, snapshot) || xid_state(xid) == XID_ABORTED)
		return;

	TransactionId top = SubTransGetTopmostTransaction(xid);

	if (!TransactionIdPrecedes(top, TransactionXmin))
		CheckForSerializableConflictOut(rel, top, snapshot);
}

static bool
mvcc_sees(Relation rel, Snapshot snapshot, TransactionId xid, CommandId cid)
{
	if (!TransactionIdIsNormal(xid))
		return TransactionIdIsValid(xid);
	if (TransactionIdIsCurrentTransactionId(xid))
		return cid < snapshot->curcid;
	if (!XidInMVCCSnapshot(xid, snapshot))
		return xid_did_commit(xid);
	if (rel != NULL)
		report_unseen_write(rel, snapshot, xid);
	return false;
}

static bool
has_taken_effect(TransactionId xid)
{
	XidState state = xid_state(xid);

	return state == XID_CURRENT || state == XID_COMMITTED;
}

bool
visibility_sees_insert(Relation rel, Snapshot snapshot, Origin origin)
{
	if (snapshot->snapshot_type == SNAPSHOT_MVCC)
		return mvcc_sees(rel, snapshot, origin.xid, origin.cid);
	if (snapshot->snapshot_type == SNAPSHOT_SELF)
		return has_taken_effect(origin.xid);
	return xid_state(origin.xid) != XID_ABORTED;
}

static bool
ends_for_everyone(const Mark *mark, GlobalVisState *horizon)
{
	return GlobalVisTestIsRemovableXid(horizon, mark->xid) && xid_did_commit(mark->xid);
}

bool
visibility_sees_end(Relation rel, Snapshot snapshot, const Mark *mark)
{
	switch (snapshot->snapshot_type)
	{
		case SNAPSHOT_MVCC:
			return mvcc_sees(rel, snapshot, mark->xid, mark->cid);
		case SNAPSHOT_SELF:
		case SNAPSHOT_DIRTY:
			return has_taken_effect(mark->xid);
		case SNAPSHOT_NON_VACUUMABLE:
			return ends_for_everyone(mark, snapshot->vistest);
		case SNAPSHOT_ANY:
			return false;
		default:
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			        errmsg("columnar tables cannot be read with a historic or TOAST snapshot"));
	}
}

bool
visibility_sees_link(Snapshot snapshot, const Mark *mark)
{
	if (snapshot->snapshot_type == SNAPSHOT_MVCC)
		return mvcc_sees(NULL, snapshot, mark->xid, mark->cid);
	return has_taken_effect(mark->xid);
}

/* The marks come first: a dead bit is cleared only after its row has left the directory. */
bool
version_read(RowVersion *version, Relation rel, RowNumber row)
{
	RowMarks marks;

	marks_read(&marks, rel, row, MARKS_WITHOUT_LOCKS);

	const Mark *ender = marks_ender(&marks);

	version->ender = ender != NULL ? *ender : (Mark){.action = MARK_NONE};
	version->place.row = row;
	version->place.provisional = false;
	return !marks.dead && fetch_place(rel, row, &version->place);
}

bool
version_has_index_free_successor(const RowVersion *version)
{
	return (version->ender.flags & MARK_INDEX_FREE) && xid_state(version->ender.xid) != XID_ABORTED;
}

bool
version_was_taken_back(const RowVersion *version)
{
	return version->ender.action == MARK_DELETE &&
	       version->ender.xid == version->place.origin.xid &&
	       version->ender.cid == version->place.origin.cid;
}

/* Each XID's state is asked for once, since it can change between two questions. */
static bool
is_visible_dirty(RowVersion *version, Snapshot snapshot)
{
	XidState inserter = xid_state(version->place.origin.xid);

	snapshot->xmin = snapshot->xmax = InvalidTransactionId;
	snapshot->speculativeToken = 0;
	if (inserter == XID_RUNNING)
	{
		snapshot->xmin = version->place.origin.xid;
		snapshot->speculativeToken = version->place.token;
		version->place.provisional = true;
		return true;
	}
	if (inserter == XID_ABORTED)
		return false;

	XidState ender = xid_state(version->ender.xid);

	if (ender == XID_RUNNING)
		snapshot->xmax = version->ender.xid;
	return ender == XID_RUNNING || ender == XID_ABORTED;
}

bool
version_is_visible(RowVersion *version, Relation rel, Snapshot snapshot)
{
	if (snapshot->snapshot_type == SNAPSHOT_DIRTY)
		return is_visible_dirty(version, snapshot);
	if (snapshot->snapshot_type == SNAPSHOT_NON_VACUUMABLE)
		version->place.provisional = xid_state(version->place.origin.xid) == XID_RUNNING;
	return visibility_sees_insert(rel, snapshot, version->place.origin) &&
	       (version->ender.action == MARK_NONE ||
	        !visibility_sees_end(rel, snapshot, &version->ender));
}

bool
version_is_dead(const RowVersion *version, GlobalVisState *horizon)
{
	return xid_state(version->place.origin.xid) == XID_ABORTED ||
	       (version->ender.action != MARK_NONE && ends_for_everyone(&version->ender, horizon));
}

/*
 * Whether what was read may be out of date in a way that matters. While the marks and the row's
 * place are read one after the other, its inserter can end the row, or give up a speculative
 * insertion, and commit; a snapshot that follows commits would then take it for alive.
 */
static bool
may_have_raced(const RowVersion *version, Snapshot snapshot)
{
	TransactionId inserter = version->place.origin.xid;

	return snapshot->snapshot_type != SNAPSHOT_MVCC && snapshot->snapshot_type != SNAPSHOT_ANY &&
	       TransactionIdIsNormal(inserter) && !TransactionIdPrecedes(inserter, RecentXmin) &&
	       xid_state(inserter) == XID_COMMITTED;
}

/* Index entries are killed without WAL, so the row must be dead after a crash too. */
static bool
stays_dead(const RowVersion *version, Relation rel)
{
	return version_is_dead(version, GlobalVisTestFor(rel)) &&
	       (xid_state(version->place.origin.xid) == XID_ABORTED ||
	        xid_is_durable(rel, version->ender.xid));
}

bool
version_accept(RowVersion *version, bool exists, Relation rel, Snapshot snapshot, bool *all_dead)
{
	RowNumber row = version->place.row;
	bool visible = exists && version_is_visible(version, rel, snapshot);

	if (visible && snapshot->snapshot_type == SNAPSHOT_MVCC && IsolationIsSerializable())
	{
		ItemPointerData tid;

		/* A writer marks and then looks for this lock, so one of the two sees the other. */
		row_number_to_tid(row, &tid);
		PredicateLockTID(rel, &tid, snapshot, version->place.origin.xid);
		visible = version_read(version, rel, row) && version_is_visible(version, rel, snapshot);
	}
	else if (visible && may_have_raced(version, snapshot))
	{
		exists = version_read(version, rel, row);
		visible = exists && version_is_visible(version, rel, snapshot);
	}
	if (all_dead != NULL)
		*all_dead = !visible && (!exists || stays_dead(version, rel));
	return visible;
}

bool
version_fetch(RowVersion *version, Relation rel, RowNumber row, Snapshot snapshot, bool *all_dead)
{
	return version_accept(version, version_read(version, rel, row), rel, snapshot, all_dead);
}

RowNumber
version_latest(Relation rel, RowNumber row, Snapshot snapshot)
{
	RowNumber latest = row;
	RowVersion version;

	while (version_read(&version, rel, row))
	{
		CHECK_FOR_INTERRUPTS();
		if (version_is_visible(&version, rel, snapshot))
			latest = row;
		if (version.ender.action != MARK_UPDATE || xid_state(version.ender.xid) == XID_ABORTED)
			break;
		row = mark_successor(&version.ender);
	}
	return latest;
}

TransactionId
version_xmax(Relation rel, RowNumber row)
{
	RowMarks marks;

	marks_read(&marks, rel, row, MARKS_WITH_LOCKS);

	const Mark *ender = marks_ender(&marks);

	if (ender != NULL)
		return ender->xid;
	return marks.count > 0 ? marks.marks[marks.count - 1].xid : InvalidTransactionId;
}
