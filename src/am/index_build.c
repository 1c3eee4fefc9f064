/*
 * Feeding rows to an index that is being built or validated.
 */
#include "am/scan.h"

#include "am/am.h"
#include "am/slot.h"
#include "storage/meta.h"

#include "access/genam.h"
#include "access/sysattr.h"
#include "catalog/index.h"
#include "catalog/pg_am.h"
#include "catalog/pg_operator_d.h"
#include "commands/progress.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "pgstat.h"
#include "utils/tuplesort.h"

/* Computes an index's values for the rows of a scan. */
typedef struct IndexFeed
{
	TableScanDesc scan;
	IndexInfo *info;
	EState *estate;
	TupleTableSlot *slot;
	ExprState *predicate;
	bool reports_progress;
	RootFinder roots;
	Datum values[INDEX_MAX_KEYS];
	bool nulls[INDEX_MAX_KEYS];
} IndexFeed;

static void
limit_to_index_columns(TupleTableSlot *slot, const IndexInfo *info)
{
	Bitmapset *mentioned = NULL;
	Bitmapset *columns = NULL;

	pull_varattnos((Node *) info->ii_Expressions, 1, &mentioned);
	pull_varattnos((Node *) info->ii_Predicate, 1, &mentioned);
	if (bms_is_member(InvalidAttrNumber - FirstLowInvalidHeapAttributeNumber, mentioned))
		return;
	for (int i = -FirstLowInvalidHeapAttributeNumber; (i = bms_next_member(mentioned, i)) >= 0;)
		columns = bms_add_member(columns, i + FirstLowInvalidHeapAttributeNumber);
	for (int i = 0; i < info->ii_NumIndexAttrs; i++)
		columns = bms_add_member(columns, Max(info->ii_IndexAttrNumbers[i], 0));
	am_slot_limit_columns(slot, columns);
}

static void
feed_begin(IndexFeed *feed, TableScanDesc scan, IndexInfo *info, bool progress)
{
	feed->scan = scan;
	feed->info = info;
	feed->estate = CreateExecutorState();
	feed->slot = table_slot_create(scan->rs_rd, NULL);
	feed->predicate = ExecPrepareQual(info->ii_Predicate, feed->estate);
	feed->reports_progress = progress;
	feed->roots = (RootFinder){0};
	GetPerTupleExprContext(feed->estate)->ecxt_scantuple = feed->slot;
	limit_to_index_columns(feed->slot, info);
	if (progress)
		pgstat_progress_update_param(
			PROGRESS_SCAN_BLOCKS_TOTAL,
			(int64) (meta_read(scan->rs_rd).next_row / ROWS_PER_TID_BLOCK));
}

static bool
feed_next(IndexFeed *feed)
{
	if (!table_scan_getnextslot(feed->scan, ForwardScanDirection, feed->slot))
		return false;
	if (feed->reports_progress && ((RowScan *) feed->scan)->next == 1)
		pgstat_progress_update_param(PROGRESS_SCAN_BLOCKS_DONE,
		                             ItemPointerGetBlockNumber(&feed->slot->tts_tid));
	return true;
}

/* False if the row is not for this partial index. */
static bool
feed_qualifies(IndexFeed *feed)
{
	ResetPerTupleExprContext(feed->estate);
	return ExecQual(feed->predicate, GetPerTupleExprContext(feed->estate));
}

static void
feed_compute(IndexFeed *feed)
{
	FormIndexDatum(feed->info, feed->slot, feed->estate, feed->values, feed->nulls);
}

/* The TID that an index entry for the scan's row has. */
static ItemPointerData
feed_root(IndexFeed *feed)
{
	ItemPointerData tid;

	row_number_to_tid(
		chain_find_root(&feed->roots, feed->scan->rs_rd, ((RowScan *) feed->scan)->row), &tid);
	return tid;
}

static void
feed_end(IndexFeed *feed)
{
	table_endscan(feed->scan);
	ExecDropSingleTupleTableSlot(feed->slot);
	FreeExecutorState(feed->estate);

	/* These lived in the executor state. */
	feed->info->ii_ExpressionsState = NIL;
	feed->info->ii_PredicateState = NULL;
}

/*
 * Older snapshots may use the index, so rows that have ended go in too, but not as alive. A chain
 * has one entry, with its last version's key; snapshots that see another must keep off the index.
 */
static bool
belongs_in_index(const RowScan *scan, IndexInfo *info, bool *alive)
{
	Relation rel = scan->base.rs_rd;
	RowVersion version;

	*alive = true;
	if (IsMVCCSnapshot(scan->base.rs_snapshot) || reader_batch_is_settled(scan->reader))
		return true;
	if (!version_read(&version, rel, scan->row) || version_was_taken_back(&version) ||
	    version_is_dead(&version, GlobalVisTestFor(rel)))
		return false;
	if (version_has_index_free_successor(&version))
	{
		info->ii_BrokenHotChain = true;
		return false;
	}
	*alive = version_is_visible(&version, rel, SnapshotSelf);
	return true;
}

static TableScanDesc
begin_build_scan(Relation rel, bool concurrent)
{
	if (!concurrent)
		return table_beginscan(rel, SnapshotAny, 0, NULL);

	TableScanDesc scan = table_beginscan(rel, RegisterSnapshot(GetTransactionSnapshot()), 0, NULL);

	scan->rs_flags |= SO_TEMP_SNAPSHOT;
	return scan;
}

static double
build_scan(Relation rel, Relation index, IndexInfo *info, bool allow_sync, bool any_visible,
           bool progress, BlockNumber start, BlockNumber blocks, IndexBuildCallback callback,
           void *state, TableScanDesc scan)
{
	IndexFeed feed;
	double live = 0;
	bool alive;

	/* Such an index takes TIDs for physical blocks, and would miss rows. */
	if (index->rd_rel->relam == BRIN_AM_OID || start != 0 || blocks != InvalidBlockNumber)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		        errmsg("BRIN indexes are not supported on columnar tables"),
		        errhint("Scans of a columnar table skip data by its zone maps, with no index."));

	feed_begin(&feed, scan != NULL ? scan : begin_build_scan(rel, info->ii_Concurrent), info,
	           progress);
	while (feed_next(&feed))
	{
		if (!belongs_in_index((RowScan *) feed.scan, info, &alive))
			continue;
		live += alive;
		if (!feed_qualifies(&feed))
			continue;

		ItemPointerData tid = feed_root(&feed);

		feed_compute(&feed);
		callback(index, &tid, feed.values, feed.nulls, alive, state);
	}
	feed_end(&feed);
	return live;
}

/* The next of some sorted, encoded TIDs, or PG_INT64_MAX. */
static int64
next_tid(Tuplesortstate *sort)
{
	Datum tid;
	bool isnull;

#if PG_VERSION_NUM >= 160000
	bool found = tuplesort_getdatum(sort, true, false, &tid, &isnull, NULL);
#else
	bool found = tuplesort_getdatum(sort, true, &tid, &isnull, NULL);
#endif

	return found ? DatumGetInt64(tid) : PG_INT64_MAX;
}

/* The TIDs that the index should have, sorted. Roots come in no order from a scan. */
static Tuplesortstate *
sort_roots(IndexFeed *feed, ValidateIndexState *state)
{
	Tuplesortstate *sort = tuplesort_begin_datum(INT8OID, Int8LessOperator, InvalidOid, false,
	                                             maintenance_work_mem, NULL, TUPLESORT_NONE);

	while (feed_next(feed))
	{
		state->htups++;
		if (!feed_qualifies(feed))
			continue;

		ItemPointerData tid = feed_root(feed);

		tuplesort_putdatum(sort, Int64GetDatum(itemptr_encode(&tid)), false);
	}
	tuplesort_performsort(sort);
	return sort;
}

static void
insert_missing(IndexFeed *feed, Relation index, int64 encoded)
{
	Relation rel = feed->scan->rs_rd;
	ItemPointerData tid;
	RowVersion version;

	itemptr_decode(&tid, encoded);
	if (!chain_fetch(&version, rel, row_number_from_tid(&tid), feed->scan->rs_snapshot, NULL))
		page_corrupt(rel, MARK_TREE_ROOT, "a row's root does not lead to it");
	slot_store_place(feed->slot, rel, &version.place);
	ResetPerTupleExprContext(feed->estate);
	feed_compute(feed);
	index_insert(index, feed->values, feed->nulls, &tid, rel,
	             feed->info->ii_Unique ? UNIQUE_CHECK_YES : UNIQUE_CHECK_NO, false, feed->info);
}

/* Merges the TIDs that the index should have with those that it has, and inserts the rest. */
static void
validate_scan(Relation rel, Relation index, IndexInfo *info, Snapshot snapshot,
              ValidateIndexState *state)
{
	IndexFeed feed;

	feed_begin(&feed, table_beginscan(rel, snapshot, 0, NULL), info, true);

	Tuplesortstate *roots = sort_roots(&feed, state);
	int64 indexed = next_tid(state->tuplesort);

	for (int64 root; (root = next_tid(roots)) != PG_INT64_MAX;)
	{
		CHECK_FOR_INTERRUPTS();
		while (indexed < root)
			indexed = next_tid(state->tuplesort);
		if (indexed == root)
			continue;
		insert_missing(&feed, index, root);
		state->tups_inserted++;
	}
	tuplesort_end(roots);
	feed_end(&feed);
}

void
index_build_register(TableAmRoutine *routine)
{
	routine->index_build_range_scan = build_scan;
	routine->index_validate_scan = validate_scan;
}
