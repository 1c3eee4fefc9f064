/*
 * Index vacuum. Compaction drops rows without keeping a list of them, so what is gathered here is
 * the opposite: the row numbers that are, or may yet be, in use.
 */
#include "maintain/vacuum_index.h"

#include "maintain/census.h"

#include "access/genam.h"
#include "access/multixact.h"
#include "commands/progress.h"
#include "commands/vacuum.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/autovacuum.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

/* What is known of the row numbers [first, end). */
typedef struct LiveRows
{
	RowNumber first;
	RowNumber end;
	List *sets; /* RowSets without ranks, in order */
} LiveRows;

static bool
is_dead(ItemPointer tid, void *arg)
{
	const LiveRows *live = arg;
	RowNumber row = row_number_from_tid(tid);
	int low = 0;
	int high = list_length(live->sets);

	if (row < live->first || row >= live->end)
		return false;
	while (low < high)
	{
		int middle = (low + high) / 2;

		if (((const RowSet *) list_nth(live->sets, middle))->first <= row)
			low = middle + 1;
		else
			high = middle;
	}
	return low == 0 || !row_set_contains(list_nth(live->sets, low - 1), row);
}

static RowSet *
live_rows_of(const Census *census, const Part *part)
{
	const RowSet *rows = &census->rows;
	RowSet *set = palloc(sizeof(RowSet));
	bool is_stripe = part->entry.kind == ENTRY_STRIPE;
	RowNumber end = is_stripe ? rows->first + rows->span : part->entry.last + 1;
	RowNumber first = Max(part->first, rows->first);

	*set = row_set_range(first, end > first ? end - first : 0);
	if (part->hidden == 0 && rows->words == NULL)
		return set;

	/* Numbers of a delta page that have no row yet stay in the set. */
	set->words = palloc0(BITS_WORDS(set->span) * sizeof(uint64));
	for (RowNumber row = first; row < end; row++)
		if (row_set_contains(rows, row) ? !bits_test(census->hidden.bits, row_set_rank(rows, row))
		                                : !is_stripe)
			bits_set(set->words, row - first);
	return set;
}

/* Gathers from the census's position until the table ends or the memory is used up. */
static void
gather(Census *census, LiveRows *live)
{
	int kilobytes = MyBackendType == B_AUTOVAC_WORKER && autovacuum_work_mem != -1
	                    ? autovacuum_work_mem
	                    : maintenance_work_mem;
	Part part;

	*live = (LiveRows){.first = live->end};
	while (MemoryContextMemAllocated(CurrentMemoryContext, false) < (Size) kilobytes * 1024)
	{
		if (!census_next(census, &part))
		{
			live->end = census->end;
			return;
		}
		if (part.entry.kind != ENTRY_RESERVATION || part.pinned)
			live->sets = lappend(live->sets, live_rows_of(census, &part));
		live->end = Min(census->next, census->end);
	}
}

static IndexVacuumInfo
describe(const IndexVacuum *vacuum, Relation index)
{
	IndexVacuumInfo info = {.index = index,
	                        .message_level = DEBUG2,
	                        .num_heap_tuples = vacuum->live_rows,
	                        .strategy = vacuum->strategy};

	compat_set_index_table(info, vacuum->rel);
	return info;
}

static void
delete_entries(IndexVacuum *vacuum, Relation *indexes, int count, IndexBulkDeleteResult **results)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "columnar live rows", ALLOCSET_DEFAULT_SIZES);
	LiveRows live = {0};
	Census census;

	pgstat_progress_update_param(PROGRESS_VACUUM_PHASE, PROGRESS_VACUUM_PHASE_VACUUM_INDEX);
	census_begin(&census, vacuum->rel, SnapshotAny);
	while (live.end < census.end)
	{
		MemoryContext caller = MemoryContextSwitchTo(context);

		MemoryContextReset(context);
		gather(&census, &live);
		MemoryContextSwitchTo(caller);
		for (int i = 0; i < count; i++)
		{
			IndexVacuumInfo info = describe(vacuum, indexes[i]);

			results[i] = index_bulk_delete(&info, results[i], is_dead, &live);
		}
		pgstat_progress_update_param(PROGRESS_VACUUM_NUM_INDEX_VACUUMS, ++vacuum->scans);
	}
	census_end(&census);
	MemoryContextDelete(context);
}

static void
clean_up(IndexVacuum *vacuum, Relation index, IndexBulkDeleteResult *result)
{
	IndexVacuumInfo info = describe(vacuum, index);

	result = index_vacuum_cleanup(&info, result);
	if (result == NULL)
		return;
	vacuum->removed += result->tuples_removed;
	ereport(vacuum->message_level,
	        errmsg("index \"%s\": %.0f entries removed, %u pages in total",
	               RelationGetRelationName(index), result->tuples_removed, result->num_pages));
	if (!result->estimated_count)
		compat_update_relstats(index, result->num_pages, result->num_index_tuples, false,
		                       InvalidTransactionId, InvalidMultiXactId);
}

void
vacuum_indexes(IndexVacuum *vacuum)
{
	Relation *indexes;
	int count;

	vac_open_indexes(vacuum->rel, RowExclusiveLock, &count, &indexes);

	IndexBulkDeleteResult **results = palloc0(count * sizeof(IndexBulkDeleteResult *));

	if (count > 0 && vacuum->has_garbage)
		delete_entries(vacuum, indexes, count, results);
	pgstat_progress_update_param(PROGRESS_VACUUM_PHASE, PROGRESS_VACUUM_PHASE_INDEX_CLEANUP);
	for (int i = 0; i < count; i++)
		clean_up(vacuum, indexes[i], results[i]);
	vac_close_indexes(count, indexes, NoLock);
}
