/*
 * Rows by TID: for indexes, TID scans and triggers.
 */
#include "am/scan.h"

#include "am/slot.h"
#include "mvcc/row_lock.h"
#include "mvcc/visibility.h"
#include "mvcc/xid.h"
#include "storage/meta.h"

/* So many duplicates in a row that are all still needed mean that an old snapshot holds them. */
#define MAX_BOTTOM_UP_MISSES 16

bool
lookup_row(Relation rel, RowNumber row, Snapshot snapshot, TupleTableSlot *slot, bool *all_dead)
{
	RowVersion version;

	if (!version_fetch(&version, rel, row, snapshot, all_dead))
		return false;
	slot_store_place(slot, rel, &version.place);
	return true;
}

static IndexFetchTableData *
index_fetch_begin(Relation rel)
{
	IndexFetchTableData *fetch = palloc(sizeof(IndexFetchTableData));

	fetch->rel = rel;
	return fetch;
}

/* No page stays pinned between fetches, so there is nothing to release. */
static void
index_fetch_reset(IndexFetchTableData *fetch)
{
}

static void
index_fetch_end(IndexFetchTableData *fetch)
{
	pfree(fetch);
}

static bool
index_fetch_row(IndexFetchTableData *fetch, ItemPointer tid, Snapshot snapshot,
                TupleTableSlot *slot, bool *call_again, bool *all_dead)
{
	RowNumber row = row_number_from_tid(tid);

	*call_again = false;
	if (all_dead != NULL)
		*all_dead = false;
	if (snapshot->snapshot_type == SNAPSHOT_DIRTY &&
	    row_was_just_ended(&table_state(fetch->rel)->last_ended, row))
		return false;
	return lookup_row(fetch->rel, row, snapshot, slot, all_dead);
}

static bool
fetch_row_version(Relation rel, ItemPointer tid, Snapshot snapshot, TupleTableSlot *slot)
{
	RowNumber row = row_number_from_tid(tid);
	RowPlace place = {0};

	if (snapshot->snapshot_type != SNAPSHOT_ANY)
		return lookup_row(rel, row, snapshot, slot, NULL);
	if (!fetch_place(rel, row, &place))
		return false;
	slot_store_place(slot, rel, &place);
	return true;
}

static bool
tid_is_valid(TableScanDesc scan, ItemPointer tid)
{
	return row_number_from_tid(tid) < meta_read(scan->rs_rd).next_row;
}

static void
get_latest_tid(TableScanDesc scan, ItemPointer tid)
{
	row_number_to_tid(version_latest(scan->rs_rd, row_number_from_tid(tid), scan->rs_snapshot),
	                  tid);
}

static bool
satisfies_snapshot(Relation rel, TupleTableSlot *slot, Snapshot snapshot)
{
	RowVersion version;

	return version_read(&version, rel, row_number_from_tid(&slot->tts_tid)) &&
	       version_is_visible(&version, rel, snapshot);
}

/*
 * Every update adds index entries, so this is what keeps indexes small. Standbys have already
 * been told of the rows that are folded or gone; the result covers the others.
 */
static TransactionId
index_delete_rows(Relation rel, TM_IndexDeleteOp *operation)
{
	GlobalVisState *horizon = GlobalVisTestFor(rel);
	TransactionId newest = InvalidTransactionId;
	int considered = 0;
	int misses = 0;

	for (int i = 0; i < operation->ndeltids && misses < MAX_BOTTOM_UP_MISSES; i++)
	{
		TM_IndexStatus *status = &operation->status[operation->deltids[i].id];
		RowVersion version;

		if (operation->bottomup && !status->promising)
			continue;
		if (!version_read(&version, rel, row_number_from_tid(&operation->deltids[i].tid)))
			status->knowndeletable = true;
		else if (status->knowndeletable || version_is_dead(&version, horizon))
		{
			status->knowndeletable = true;
			if (xid_state(version.ender.xid) == XID_COMMITTED)
				xid_keep_newest(&newest, version.ender.xid);
		}
		if (status->knowndeletable)
			considered = i + 1;
		misses = status->knowndeletable ? 0 : misses + operation->bottomup;
	}

	/* The index expects the list to end with an entry that it can delete. */
	operation->ndeltids = considered;
	return newest;
}

void
lookup_register(TableAmRoutine *routine)
{
	routine->index_fetch_begin = index_fetch_begin;
	routine->index_fetch_reset = index_fetch_reset;
	routine->index_fetch_end = index_fetch_end;
	routine->index_fetch_tuple = index_fetch_row;
	routine->tuple_fetch_row_version = fetch_row_version;
	routine->tuple_tid_valid = tid_is_valid;
	routine->tuple_get_latest_tid = get_latest_tid;
	routine->tuple_satisfies_snapshot = satisfies_snapshot;
	routine->index_delete_tuples = index_delete_rows;
}
