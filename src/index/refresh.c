/*
 * Goes through a column index in the order of the heap, and decides for each range whether to leave
 * it, renew its ledger, or copy its blocks anew.
 */
#include "index/refresh.h"

#include "index/catalog.h"
#include "index/review.h"
#include "storage/directory.h"
#include "storage/meta.h"

#include "access/xact.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

/* A small range is copied along with the blocks after it, if it has at most this many per block. */
#define MERGE_RATIO 2

bool
refresh_proceed(Refresh *refresh, bool wrote)
{
	refresh->wrote |= wrote;
	if (!refresh->stopped && refresh->proceed != NULL)
		refresh->stopped = !refresh->proceed(refresh, wrote);
	return !refresh->stopped;
}

/* A stripe would outlast the rollback of such a change, and then have the wrong columns. */
static bool
has_uncommitted_columns(Relation table)
{
	bool found = false;

	for (int attno = 1; !found && attno <= RelationGetNumberOfAttributes(table); attno++)
	{
		HeapTuple tuple = SearchSysCache2(ATTNUM, ObjectIdGetDatum(RelationGetRelid(table)),
		                                  Int16GetDatum(attno));

		if (!HeapTupleIsValid(tuple))
			elog(ERROR, "cache lookup failed for attribute %d of relation %u", attno,
			     RelationGetRelid(table));
		found = TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(tuple->t_data));
		ReleaseSysCache(tuple);
	}
	return found;
}

/* Returns false if the range is not worth keeping. Otherwise it is up to date enough. */
static bool
renew_range(Refresh *refresh, const RangeEntry *entry)
{
	BlockRange *range = refresh->range;

	if (entry->first >= refresh->heap.blocks || !block_range_open(range, entry) ||
	    !block_range_load(range))
		return false;

	Review review = review_range(&refresh->heap, range, REVIEW_RENEW);
	const LedgerHeader *header = &review.ledger.header;
	uint64 stale = header->dead_rows + (uint64) header->extra_rows * EXTRA_ROW_WEIGHT;
	bool lazy = refresh->effort == REFRESH_WHEN_DUE;

	/* The ledger is no use past the heap's end, and keeps a scan from taking the range whole. */
	if (range->end > refresh->heap.blocks ||
	    stale > (refresh->effort == REFRESH_ALL ? 0 : entry->rows / STALE_SHARE))
		return false;
	if (review.improved > (lazy ? (range->end - range->first) / OUTDATED_SHARE : 0))
	{
		block_range_renew(range, &review.ledger);
		refresh->wrote = true;
	}
	refresh->live_tuples += entry->rows - header->dead_rows + header->extra_rows;
	return true;
}

static bool
is_small(const Refresh *refresh, const RangeEntry *entry)
{
	return entry->rows < (uint32) refresh->options.stripe_row_limit / 2 &&
	       entry->raw_kilobytes < copy_byte_limit() / 1024 / 2 &&
	       (entry->last + 1) % MAP_PAGE_BLOCKS != 0;
}

/*
 * Copies blocks that follow the ranges in `kept`. Taking small ones along keeps a table that grows
 * by a few blocks at a time in large stripes; the ratio bounds how often a row is copied.
 */
static void
copy_run(Refresh *refresh, List *kept, BlockNumber first, BlockNumber end)
{
	for (int i = list_length(kept) - 1; i >= 0 && first < end; i--)
	{
		const RangeEntry *entry = list_nth(kept, i);

		Assert(entry->last + 1 == first);
		if (!is_small(refresh, entry) ||
		    first - entry->first > (uint64) (end - first) * MERGE_RATIO)
			break;
		first = entry->first;
		refresh->live_tuples = Max(refresh->live_tuples - entry->rows, 0);
	}
	copy_blocks(refresh, first, end);
}

static void
refresh_ranges(Refresh *refresh)
{
	BlockNumber done = 0; /* the blocks from here to the next range that is kept get copied */
	List *kept = NIL;     /* the unbroken row of such ranges that ends there */
	RangeEntry entry;

	for (RowNumber next = 0;
	     refresh_proceed(refresh, false) && directory_next(refresh->index, next, &entry);
	     next = entry.last + 1)
	{
		if (!renew_range(refresh, &entry))
			continue;
		if (done < entry.first)
		{
			copy_run(refresh, kept, done, entry.first);
			kept = NIL;
		}
		kept = lappend(kept, memcpy(palloc(sizeof(entry)), &entry, sizeof(entry)));
		done = entry.last + 1;
	}
	copy_run(refresh, kept, done, refresh->heap.blocks);
	if (!refresh->stopped)
		block_range_remove(refresh->range, refresh->heap.blocks, InvalidBlockNumber);
}

void
refresh_index(Refresh *refresh)
{
	bool building = refresh->effort == REFRESH_BUILD;

	Assert(is_maintainer(refresh->table) && is_maintainer(refresh->index));
	if (!building && has_uncommitted_columns(refresh->table))
	{
		ereport(NOTICE,
		        errmsg("index \"%s\" is not refreshed, since this transaction has changed the "
		               "table's columns",
		               RelationGetRelationName(refresh->index)));
		refresh->stopped = true;
		return;
	}

	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "column index refresh", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);

	/* What is written must not rest on a check that a test has taken out. */
	if (proof_skipped_check != CHECK_NONE)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		        errmsg("cannot write a column index while columnar.debug_skip_check is set"));
	refresh->options = colindex_options(refresh->table, refresh->index, building);
	refresh->range = block_range_create(refresh->index);
	heap_access_start(&refresh->heap, refresh->table);
	meta_ensure(refresh->index);
	refresh_ranges(refresh);

	StripeSet stripes = block_range_stripes(refresh->index, RelationGetDescr(refresh->table));

	if (!refresh->stopped)
		summaries_refresh(&stripes,
		                  refresh->effort == REFRESH_WHEN_DUE ? SLACK_OF_WORKER : SLACK_NONE);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}
