/*
 * Rows by TID: for indexes, TID scans and triggers.
 */
#include "am/scan.h"

#include "am/slot.h"
#include "mvcc/row_lock.h"
#include "mvcc/xid.h"
#include "storage/meta.h"

/* So many duplicates in a row that are all still needed mean that an old snapshot holds them. */
#define MAX_BOTTOM_UP_MISSES 16

typedef struct IndexFetch
{
	IndexFetchTableData base;
	SettledRows settled;

	/* SnapshotAny sees every version of a chain. These are the current entry's. */
	RowNumber *versions;
	int version_count;
	int next_version;
} IndexFetch;

bool
lookup_row(Relation rel, RowNumber row, Snapshot snapshot, TupleTableSlot *slot)
{
	RowVersion version;

	if (!version_fetch(&version, rel, row, snapshot, NULL))
		return false;
	slot_store_place(slot, rel, &version.place);
	return true;
}

bool
lookup_chain(Relation rel, SettledRows *settled, RowNumber root, Snapshot snapshot,
             TupleTableSlot *slot, bool *all_dead)
{
	RowVersion version;

	if (settled_sees(settled, rel, snapshot, root))
		version.place = (RowPlace){.row = root};
	else if (!chain_fetch(&version, rel, root, snapshot, all_dead))
		return false;
	slot_store_place(slot, rel, &version.place);
	return true;
}

static IndexFetchTableData *
index_fetch_begin(Relation rel)
{
	IndexFetch *fetch = palloc(sizeof(IndexFetch));

	*fetch = (IndexFetch){.base.rel = rel, .settled.parent = CurrentMemoryContext};
	return &fetch->base;
}

/* No page stays pinned between fetches, so there is nothing to release. */
static void
index_fetch_reset(IndexFetchTableData *fetch)
{
}

static void
index_fetch_end(IndexFetchTableData *base)
{
	IndexFetch *fetch = (IndexFetch *) base;

	settled_end(&fetch->settled);
	if (fetch->versions != NULL)
		pfree(fetch->versions);
	pfree(fetch);
}

/* `root` counts only if this is not a call for more versions. */
static bool
fetch_any_version(IndexFetch *fetch, RowNumber root, TupleTableSlot *slot, bool *call_again)
{
	bool found = false;

	if (!*call_again)
	{
		MemoryContext caller = MemoryContextSwitchTo(fetch->settled.parent);

		if (fetch->versions != NULL)
			pfree(fetch->versions);
		fetch->versions = chain_list_versions(fetch->base.rel, root, &fetch->version_count);
		fetch->next_version = 0;
		MemoryContextSwitchTo(caller);
	}
	while (!found && fetch->next_version < fetch->version_count)
		found =
			lookup_row(fetch->base.rel, fetch->versions[fetch->next_version++], SnapshotAny, slot);
	*call_again = fetch->next_version < fetch->version_count;
	return found;
}

/* As on heap, `tid` moves from the root to the version that was found. */
static bool
index_fetch_row(IndexFetchTableData *base, ItemPointer tid, Snapshot snapshot, TupleTableSlot *slot,
                bool *call_again, bool *all_dead)
{
	IndexFetch *fetch = (IndexFetch *) base;
	RowNumber root = row_number_from_tid(tid);
	bool found;

	if (all_dead != NULL)
		*all_dead = false;
	if (snapshot->snapshot_type == SNAPSHOT_ANY)
		found = fetch_any_version(fetch, root, slot, call_again);
	else
	{
		*call_again = false;
		found = !(snapshot->snapshot_type == SNAPSHOT_DIRTY &&
		          row_was_just_ended(&table_state(base->rel)->last_ended, root)) &&
		        lookup_chain(base->rel, &fetch->settled, root, snapshot, slot, all_dead);
	}
	if (found)
		*tid = slot->tts_tid;
	return found;
}

static bool
fetch_row_version(Relation rel, ItemPointer tid, Snapshot snapshot, TupleTableSlot *slot)
{
	RowNumber row = row_number_from_tid(tid);
	RowPlace place = {0};

	if (snapshot->snapshot_type != SNAPSHOT_ANY)
		return lookup_row(rel, row, snapshot, slot);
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
 * Keeps indexes small under updates of indexed columns. Standbys have already been told of the rows
 * that are folded or gone; the result covers the others. A snapshot that sees a chain's last
 * version end sees the earlier ones end too.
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
		if (chain_is_dead(&version, rel, row_number_from_tid(&operation->deltids[i].tid),
		                  horizon) ||
		    status->knowndeletable)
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
