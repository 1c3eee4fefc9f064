/*
 * The index access method "columnstore". It finds no row by key: ColumnarScan reads the index, and
 * core's scans never do.
 */
#include "am/am.h"

#include "index/catalog.h"
#include "index/refresh.h"
#include "maintain/sweep.h"
#include "storage/table_state.h"

#include "access/amapi.h"
#include "access/table.h"
#include "commands/vacuum.h"
#include "miscadmin.h"
#include "postmaster/autovacuum.h"

static IndexBuildResult *
build(Relation table, Relation index, struct IndexInfo *info)
{
	IndexBuildResult *result = palloc(sizeof(IndexBuildResult));
	Refresh refresh = {.table = table, .index = index, .effort = REFRESH_BUILD};

	colindex_check_definition(table, index);

	/* TRUNCATE may have emptied the file in place. A concurrent build holds a weaker lock. */
	table_state_forget(index);
	LockRelation(index, ShareUpdateExclusiveLock);
	refresh_index(&refresh);
	result->heap_tuples = result->index_tuples = refresh.live_tuples;
	return result;
}

/* An empty file is an index that covers no block. */
static void
build_empty(Relation index)
{
}

/* The change to the heap's page is what tells readers of a new tuple. */
static bool
insert(Relation index, Datum *values, bool *nulls, ItemPointer tid, Relation table,
       IndexUniqueCheck check, bool unchanged, struct IndexInfo *info)
{
	return false;
}

/* A row whose line pointer is reused no longer matches it, so none needs removing first. */
static IndexBulkDeleteResult *
bulk_delete(IndexVacuumInfo *info, IndexBulkDeleteResult *stats, IndexBulkDeleteCallback callback,
            void *state)
{
	return stats;
}

static bool
pace_vacuum(Refresh *refresh, bool wrote)
{
	compat_vacuum_delay_point();
	return true;
}

/* This comes after VACUUM has set its bits in the visibility map. */
static IndexBulkDeleteResult *
vacuum_cleanup(IndexVacuumInfo *info, IndexBulkDeleteResult *stats)
{
	Relation index = info->index;

	if ((info->analyze_only && !compat_is_autovacuum_worker()) || !index->rd_index->indisvalid ||
	    !ConditionalLockRelation(index, ShareUpdateExclusiveLock))
		return stats;

	Refresh refresh = {.table = table_open(index->rd_index->indrelid, NoLock),
	                   .index = index,
	                   .effort = REFRESH_VACUUM,
	                   .proceed = pace_vacuum};

	refresh_index(&refresh);
	if (!refresh.stopped)
		sweep_leaks(index);
	table_close(refresh.table, NoLock);
	UnlockRelation(index, ShareUpdateExclusiveLock);

	stats = stats != NULL ? stats : palloc0(sizeof(IndexBulkDeleteResult));
	stats->num_pages = RelationGetNumberOfBlocks(index);
	stats->num_index_tuples = refresh.live_tuples;
	stats->pages_free = sweep_count_free(index);
	return stats;
}

/* The one operator class has no operators and no functions. */
static bool
validate(Oid opclass)
{
	return true;
}

static void __attribute__((noreturn)) refuse_search(void)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
	        errmsg("a column index cannot be searched by key"));
}

static void
estimate_cost(struct PlannerInfo *root, struct IndexPath *path, double loops, Cost *startup,
              Cost *total, Selectivity *selectivity, double *correlation, double *pages)
{
	refuse_search();
}

static IndexScanDesc
begin_scan(Relation index, int keys, int orderings)
{
	refuse_search();
}

static void
rescan(IndexScanDesc scan, ScanKey keys, int key_count, ScanKey orderings, int ordering_count)
{
	refuse_search();
}

static void
end_scan(IndexScanDesc scan)
{
	refuse_search();
}

SQL_FUNCTION(columnar_index_handler)
{
	IndexAmRoutine *routine = makeNode(IndexAmRoutine);

	routine->amcanmulticol = true;
	routine->amusemaintenanceworkmem = true;
	routine->amparallelvacuumoptions = VACUUM_OPTION_NO_PARALLEL;
	compat_set_summarizing(routine);
	routine->ambuild = build;
	routine->ambuildempty = build_empty;
	routine->aminsert = insert;
	routine->ambulkdelete = bulk_delete;
	routine->amvacuumcleanup = vacuum_cleanup;
	routine->amoptions = colindex_parse_options;
	routine->amvalidate = validate;
	routine->amcostestimate = estimate_cost;
	routine->ambeginscan = begin_scan;
	routine->amrescan = rescan;
	routine->amendscan = end_scan;
	PG_RETURN_POINTER(routine);
}
