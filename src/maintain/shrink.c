/*
 * Emptying the end of a file, and cutting it off. Each move writes a copy, turns the one pointer
 * to it, and frees the original, so a crash in between only leaks pages.
 */
#include "maintain/shrink.h"

#include "maintain/sweep.h"
#include "mvcc/mark_tidy.h"
#include "storage/blob.h"
#include "storage/directory.h"
#include "storage/meta.h"
#include "storage/space.h"
#include "storage/summary.h"
#include "vector/bits.h"

#include "commands/progress.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/lmgr.h"

/* Moving pages costs as much WAL as it frees space, so smaller gaps are left to be reused. */
#define VACATE_MIN_BLOCKS 16
#define VACATE_MIN_FRACTION 8

/* What ends within this share of the table's size from where it should is not worth moving. */
#define SLACK_FRACTION 32

/* One to clear the way, one to move in, and one for what writers have added meanwhile. */
#define VACATE_PASSES 3

/* Truncation needs a lock that stops everyone, so it must be worth it, and does not queue. */
#define TRUNCATE_MIN_BLOCKS 1000
#define TRUNCATE_MIN_FRACTION 16
#define TRUNCATE_TRIES 20
#define TRUNCATE_WAIT_US 50000

/* How many blocks lie before the limit, and how many from it on. */
typedef struct Spread
{
	BlockNumber limit;
	BlockNumber before;
	BlockNumber past;
} Spread;

static void
note_blocks(void *arg, BlockNumber start, uint32 count)
{
	Spread *spread = arg;
	BlockNumber before = Min(count, spread->limit - Min(start, spread->limit));

	spread->before += before;
	spread->past += count - before;
}

static void
free_blocks(void *rel, BlockNumber start, uint32 count)
{
	space_free(rel, start, count);
}

/* The copy has a new ID, so readers of the original notice when its pages are reused. */
static void
move_stripe(const Blob *blob, BlockNumber lowest)
{
	Relation rel = blob->rel;
	RangeEntry entry = blob->holder;

	entry.blob_id = meta_new_blob_id(rel);
	space_begin_claim(rel);
	entry.block = blob_copy(blob, entry.blob_id, lowest);
	directory_replace(rel, &entry);
	space_end_claim(rel);
	blob_visit_blocks(blob, free_blocks, rel);
}

/*
 * `room` counts the free blocks before the limit. A stripe that lies across the limit and does not
 * fit them is in its own way, so it moves wholly past the limit and comes back in the next pass.
 */
static void
vacate_stripe(Relation rel, const RangeEntry *entry, BlockNumber limit, BlockNumber *room)
{
	Spread spread = {.limit = limit};
	Blob blob;

	if (!blob_open(&blob, rel, entry, entry->blob_id, entry->block, NULL))
		page_corrupt(rel, DIRECTORY_ROOT, "directory entry is missing");
	blob_visit_blocks(&blob, note_blocks, &spread);

	bool fits = spread.before + spread.past <= *room;

	if (spread.past > 0 && (fits || spread.before > 0))
	{
		move_stripe(&blob, fits ? 0 : limit);
		*room = fits ? *room - spread.past : *room + spread.before;
	}
	pfree(blob.extents);
}

static BlockNumber
count_free_before(Relation rel, BlockNumber limit)
{
	BlockNumber mapped;
	uint64 *words = space_read(rel, &mapped);
	BlockNumber used = bits_count(words, 0, Min(limit, mapped));

	pfree(words);
	return limit - Min(limit, used + FIXED_BLOCKS + limit / SPACE_MAP_BLOCKS);
}

/* Delta pages, which writers may have added meanwhile, move by becoming stripes. */
static void
vacate_from(Compaction *compaction, BlockNumber limit)
{
	Relation rel = compaction->rel;
	RangeEntry entry;

	compact_table(compaction);
	tree_vacate(rel, DIRECTORY_ROOT, limit);
	tree_vacate(rel, MARK_TREE_ROOT, limit);
	mark_tidy_vacate(rel, limit);
	summaries_vacate(rel, limit);

	BlockNumber room = count_free_before(rel, limit);

	for (RowNumber row = 0; compact_proceed(compaction, false) && directory_next(rel, row, &entry);
	     row = entry.last + 1)
		if (entry.kind == ENTRY_STRIPE)
			vacate_stripe(rel, &entry, limit, &room);

	/* The stripes that have moved have new IDs. */
	StripeSet stripes = stripe_set_of_table(rel, RelationGetDescr(rel));

	summaries_refresh(&stripes, SLACK_NONE);
}

void
shrink_vacate_end(Compaction *compaction)
{
	Relation rel = compaction->rel;

	Assert(is_maintainer(rel));
	for (int pass = 0; pass < VACATE_PASSES; pass++)
	{
		BlockNumber used = RelationGetNumberOfBlocks(rel) - sweep_count_free(rel);
		BlockNumber end = space_end(rel);

		if (end < used + Max(VACATE_MIN_BLOCKS, end / VACATE_MIN_FRACTION))
			return;
		vacate_from(compaction, used + used / SLACK_FRACTION + 1);
	}
}

void
shrink_truncate(Relation rel)
{
	BlockNumber blocks = RelationGetNumberOfBlocks(rel);
	BlockNumber unused = blocks - Min(space_end(rel), blocks);

	if (unused == 0 || (unused < TRUNCATE_MIN_BLOCKS && unused < blocks / TRUNCATE_MIN_FRACTION))
		return;
	pgstat_progress_update_param(PROGRESS_VACUUM_PHASE, PROGRESS_VACUUM_PHASE_TRUNCATE);
	for (int i = 0; i < TRUNCATE_TRIES; i++)
	{
		if (ConditionalLockRelation(rel, AccessExclusiveLock))
		{
			space_truncate(rel);
			UnlockRelation(rel, AccessExclusiveLock);
			return;
		}
		CHECK_FOR_INTERRUPTS();
		pg_usleep(TRUNCATE_WAIT_US);
	}
}
