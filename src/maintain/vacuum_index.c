/*
 * Index vacuum. Compaction drops rows without keeping a list of them, so what is gathered here is
 * the opposite: the row numbers that are, or may yet be, in use. A dead root is in use for as long
 * as it leads somewhere, so the redirects to dead rows are removed first.
 */
#include "maintain/vacuum_index.h"

#include "maintain/census.h"
#include "mvcc/mark_tidy.h"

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
	List *sets;  /* RowSets without ranks, in order */
	List *roots; /* likewise: the rows that lead to later versions */
} LiveRows;

static bool
any_contains(const List *sets, RowNumber row)
{
	int low = 0;
	int high = list_length(sets);

	while (low < high)
	{
		int middle = (low + high) / 2;

		if (((const RowSet *) list_nth(sets, middle))->first <= row)
			low = middle + 1;
		else
			high = middle;
	}
	return low > 0 && row_set_contains(list_nth(sets, low - 1), row);
}

static bool
is_dead(const LiveRows *live, RowNumber row)
{
	return row >= live->first && row < live->end && !any_contains(live->sets, row);
}

static bool
leads_to_dead(void *arg, RowNumber root, RowNumber target)
{
	return is_dead(arg, target);
}

static bool
entry_is_dead(ItemPointer tid, void *arg)
{
	const LiveRows *live = arg;
	RowNumber row = row_number_from_tid(tid);

	return is_dead(live, row) && !any_contains(live->roots, row);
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

static bool
memory_is_used_up(int share)
{
	int kilobytes = MyBackendType == B_AUTOVAC_WORKER && autovacuum_work_mem != -1
	                    ? autovacuum_work_mem
	                    : maintenance_work_mem;

	return MemoryContextMemAllocated(CurrentMemoryContext, false) >=
	       (Size) kilobytes * 1024 / share;
}

/* Gathers from the census's position until the table ends or half the memory is used up. */
static void
gather(Census *census, LiveRows *live)
{
	Part part;

	*live = (LiveRows){.first = live->end};
	while (!memory_is_used_up(2))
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

/* The rows of a page that have a redirect or a pending link, or NULL if none has. */
static RowSet *
roots_on(const MarkView *view)
{
	StoredLinks redirects = mark_page_links(view, LINKS_REDIRECTS);
	uint64 bits[BITS_WORDS(WINDOW_ROWS)] = {0};
	LinkList list = {0};

	links_load(&list, &redirects, 0, WINDOW_ROWS);
	for (uint32 i = 0; i < list.count; i++)
		bits_set(bits, link_offset(list.items[i]));
	if (list.items != NULL)
		pfree(list.items);
	for (int i = 0; i < view->header->count; i++)
		if (mark_view_mark(view, i)->flags & MARK_LEADS)
			bits_fill(bits, view->rows[i].first,
			          Min(view->rows[i].first + view->rows[i].more + 1, WINDOW_ROWS), true);

	uint32 first = view->header->first;
	uint32 end = view->header->last + 1;

	if (bits_find(bits, first, end, true) == end)
		return NULL;

	RowSet *set = palloc(sizeof(RowSet));

	*set = row_set_range(view->base + first, end - first);
	set->words = palloc0(BITS_WORDS(set->span) * sizeof(uint64));
	for (Size bit = first; (bit = bits_find(bits, bit, end, true)) < end; bit++)
		bits_set(set->words, bit - first);
	return set;
}

/*
 * Comes after gather(): a root that was dead by then had its link already. If the memory runs out,
 * the range ends early, and the census goes on from there.
 */
static void
gather_roots(Census *census, LiveRows *live)
{
	MarkView view;

	for (RowNumber row = live->first;
	     mark_page_lock(&view, census->rel, row, live->end, BUFFER_LOCK_SHARE);)
	{
		RowSet *roots = roots_on(&view);

		row = mark_view_end(&view);
		UnlockReleaseBuffer(view.buffer);
		if (roots != NULL)
			live->roots = lappend(live->roots, roots);
		if (roots != NULL && row < live->end && memory_is_used_up(1))
			census->next = live->end = row;
		CHECK_FOR_INTERRUPTS();
	}
}

/* Calls `visit` for consecutive ranges of the table, each as large as the memory allows. */
static void
visit_live_rows(Relation rel, void (*visit)(void *arg, Census *census, LiveRows *live), void *arg)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "columnar live rows", ALLOCSET_DEFAULT_SIZES);
	LiveRows live = {0};
	Census census;

	census_begin(&census, rel, SnapshotAny);
	while (live.end < census.end)
	{
		MemoryContext caller = MemoryContextSwitchTo(context);

		MemoryContextReset(context);
		gather(&census, &live);
		visit(arg, &census, &live);
		MemoryContextSwitchTo(caller);
	}
	census_end(&census);
	MemoryContextDelete(context);
}

static void
prune_redirects(void *arg, Census *census, LiveRows *live)
{
	mark_tidy_prune(census->rel, leads_to_dead, live);
}

static void
note_redirects(void *found, const MarkView *view)
{
	*(bool *) found |= view->header->link_bytes[LINKS_REDIRECTS] > 0;
}

void
vacuum_dead_chains(Relation rel)
{
	bool has_redirects = false;

	mark_tidy_visit(rel, note_redirects, &has_redirects);
	if (!has_redirects)
		return;
	visit_live_rows(rel, prune_redirects, NULL);
	mark_tidy_merge(rel);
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

typedef struct OpenIndexes
{
	IndexVacuum *vacuum;
	MemoryContext context; /* of the results */
	Relation *indexes;
	IndexBulkDeleteResult **results;
	int count;
} OpenIndexes;

static void
delete_entries(void *arg, Census *census, LiveRows *live)
{
	OpenIndexes *open = arg;

	gather_roots(census, live);
	MemoryContextSwitchTo(open->context);
	pgstat_progress_update_param(PROGRESS_VACUUM_PHASE, PROGRESS_VACUUM_PHASE_VACUUM_INDEX);
	for (int i = 0; i < open->count; i++)
	{
		IndexVacuumInfo info = describe(open->vacuum, open->indexes[i]);

		open->results[i] = index_bulk_delete(&info, open->results[i], entry_is_dead, live);
	}
	pgstat_progress_update_param(PROGRESS_VACUUM_NUM_INDEX_VACUUMS, ++open->vacuum->scans);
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
	OpenIndexes open = {.vacuum = vacuum, .context = CurrentMemoryContext};

	vac_open_indexes(vacuum->rel, RowExclusiveLock, &open.count, &open.indexes);
	open.results = palloc0(open.count * sizeof(IndexBulkDeleteResult *));
	if (vacuum->has_garbage)
		vacuum_dead_chains(vacuum->rel);
	if (vacuum->has_garbage && open.count > 0)
		visit_live_rows(vacuum->rel, delete_entries, &open);
	pgstat_progress_update_param(PROGRESS_VACUUM_PHASE, PROGRESS_VACUUM_PHASE_INDEX_CLEANUP);
	for (int i = 0; i < open.count; i++)
		clean_up(vacuum, open.indexes[i], open.results[i]);
	vac_close_indexes(open.count, open.indexes, NoLock);
}
