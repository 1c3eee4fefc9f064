/*
 * A table's file: creating, emptying, copying and sizing it.
 */
#include "am/scan.h"

#include "am/am.h"
#include "maintain/rewrite.h"
#include "maintain/vacuum.h"
#include "mvcc/mark_page.h"
#include "storage/load.h"
#include "storage/meta.h"
#include "storage/options.h"
#include "storage/table_state.h"
#include "storage/toast.h"
#include "storage/tree.h"

#include <math.h>

#include "access/htup_details.h"
#include "access/multixact.h"
#include "access/table.h"
#include "catalog/pg_am_d.h"
#include "catalog/storage.h"
#include "catalog/storage_xlog.h"
#include "optimizer/plancat.h"
#include "storage/smgr.h"
#include "utils/snapmgr.h"

#if PG_VERSION_NUM < 160000
typedef RelFileNode RelFileLocator;
#endif

/* Planning must stay quick, so only so many directory leaves and windows are counted. */
#define MAX_COUNTED_LEAVES 32
#define MAX_COUNTED_WINDOWS 100

/* Like heap, assume that a table which was never analyzed will not stay smaller than this. */
#define MIN_UNANALYZED_PAGES 10

/* An empty fork is an empty table, so that is all an unlogged table's init fork has to be. */
static SMgrRelation
create_file(const RelFileLocator *locator, char persistence)
{
	SMgrRelation file = RelationCreateStorage(*locator, persistence, true);

	if (persistence == RELPERSISTENCE_UNLOGGED)
	{
		smgrcreate(file, INIT_FORKNUM, false);
		log_smgrcreate(locator, INIT_FORKNUM);
		smgrimmedsync(file, INIT_FORKNUM);
	}
	return file;
}

static void
set_new_file(Relation rel, const RelFileLocator *locator, char persistence,
             TransactionId *frozen_xid, MultiXactId *min_multi)
{
	*frozen_xid = RecentXmin;
	*min_multi = GetOldestMultiXactId();
	smgrclose(create_file(locator, persistence));
	table_state_forget(rel);
}

static void
truncate_in_place(Relation rel)
{
	load_discard(rel);
	RelationTruncate(rel, 0);
	table_state_forget(rel);
}

static void
copy_file(Relation rel, const RelFileLocator *locator)
{
	Assert(CheckRelationLockedByMe(rel, AccessExclusiveLock, false));

	char persistence = rel->rd_rel->relpersistence;

	load_flush(rel);
	FlushRelationBuffers(rel);

	SMgrRelation file = create_file(locator, persistence);

	RelationCopyStorage(RelationGetSmgr(rel), file, MAIN_FORKNUM, persistence);
	RelationDropStorage(rel);
	smgrclose(file);
}

static Oid
toast_access_method(Relation rel)
{
	return HEAP_TABLE_AM_OID;
}

/* The stored rows, dead ones included, or -1 if counting them would take too long. */
static double
count_stored_rows(Relation rel)
{
	RangeEntry entries[TREE_NODE_ENTRIES];
	RowNumber row = 0;
	double rows = 0;

	for (int leaf = 0; leaf < MAX_COUNTED_LEAVES; leaf++)
	{
		int count = tree_read(rel, DIRECTORY_ROOT, row, entries, TREE_NODE_ENTRIES);

		if (count == 0)
			return rows;
		for (int i = 0; i < count; i++)
			rows += entries[i].kind == ENTRY_STRIPE
			            ? entries[i].rows
			            : (double) (entries[i].last - entries[i].first + 1);
		row = entries[count - 1].last + 1;
	}
	return -1;
}

/* A window's first mark page speaks for it. Folded links stay for good, and hide no row. */
double
am_count_marked_rows(Oid relid)
{
	Relation rel = table_open(relid, NoLock);
	int windows = 0;
	int marked = 0;
	MarkView view;

	for (RowNumber row = 0; windows < MAX_COUNTED_WINDOWS &&
	                        mark_page_lock(&view, rel, row, ROW_NUMBER_END, BUFFER_LOCK_SHARE);
	     windows++)
	{
		marked += view.header->count > 0 || view.dead.count > 0;
		row = view.base + WINDOW_ROWS;
		UnlockReleaseBuffer(view.buffer);
	}
	table_close(rel, NoLock);
	return windows < MAX_COUNTED_WINDOWS ? (double) marked * WINDOW_ROWS : INFINITY;
}

AttrNumber
am_sort_column(Oid relid)
{
	Relation rel = table_open(relid, NoLock);

	if (!table_state(rel)->knows_sort_column)
	{
		List *keys = options_read(relid).order_by;

		table_state(rel)->sort_column = (AttrNumber) (keys != NIL ? abs(linitial_int(keys)) : 0);
		table_state(rel)->knows_sort_column = true;
	}

	AttrNumber column = table_state(rel)->sort_column;

	table_close(rel, NoLock);
	return column;
}

static BlockNumber
data_pages(BlockNumber blocks)
{
	return blocks > FIXED_BLOCKS ? blocks - FIXED_BLOCKS : 0;
}

static double
heap_rows_per_page(Relation rel, int32 *widths)
{
	Size heap_overhead = MAXALIGN(SizeofHeapTupleHeader) + sizeof(ItemIdData);

	return floor((double) (BLCKSZ - SizeOfPageHeaderData) /
	             (double) (get_rel_data_width(rel, widths) + heap_overhead));
}

/*
 * Stripes and delta pages differ too much in density for the last ANALYZE's to be scaled far.
 * So once the file has changed its size by much, the directory is counted.
 */
static void
estimate_size(Relation rel, int32 *widths, BlockNumber *pages, double *tuples, double *all_visible)
{
	const FormData_pg_class *class = rel->rd_rel;
	double analyzed_pages = class->reltuples >= 0 ? data_pages(class->relpages) : 0;
	double counted = -1;

	*all_visible = 0;
	*pages = data_pages(RelationGetNumberOfBlocks(rel));
	if (*pages > 0 && fabs(*pages - analyzed_pages) > analyzed_pages / 10 && meta_exists(rel))
		counted = count_stored_rows(rel);

	if (class->reltuples < 0 && *pages < MIN_UNANALYZED_PAGES && !class->relhassubclass)
	{
		*pages = MIN_UNANALYZED_PAGES;
		*tuples = Max(counted, *pages * heap_rows_per_page(rel, widths));
	}
	else if (counted >= 0)
		*tuples = counted;
	else if (analyzed_pages > 0)
		*tuples = rint((double) class->reltuples * *pages / analyzed_pages);
	else
		*tuples = *pages > 0 ? (double) meta_read(rel).next_row : 0;
}

void
relation_register(TableAmRoutine *routine)
{
#if PG_VERSION_NUM >= 160000
	routine->relation_set_new_filelocator = set_new_file;
#else
	routine->relation_set_new_filenode = set_new_file;
#endif
	routine->relation_nontransactional_truncate = truncate_in_place;
	routine->relation_copy_data = copy_file;
	routine->relation_copy_for_cluster = rewrite_table;
	routine->relation_vacuum = vacuum_table;
	routine->relation_size = table_block_relation_size;
	routine->relation_needs_toast_table = toast_is_needed;
	routine->relation_toast_am = toast_access_method;
	routine->relation_estimate_size = estimate_size;
}
