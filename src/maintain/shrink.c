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

#include "commands/progress.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/lmgr.h"

/* Moving pages costs as much WAL as it frees space, so smaller gaps are left to be reused. */
#define VACATE_MIN_BLOCKS 16
#define VACATE_MIN_FRACTION 8

/* What ends within this share of the table's size from where it should is not worth moving. */
#define SLACK_FRACTION 32

/* A stripe that does not fit the gaps lands higher, and fits its old place in the next pass. */
#define VACATE_PASSES 3

/* Truncation needs a lock that stops everyone, so it must be worth it, and does not queue. */
#define TRUNCATE_MIN_BLOCKS 1000
#define TRUNCATE_MIN_FRACTION 16
#define TRUNCATE_TRIES 20
#define TRUNCATE_WAIT_US 50000

static void
note_end(void *arg, BlockNumber start, uint32 count)
{
	BlockNumber *end = arg;

	*end = Max(*end, start + count);
}

static void
free_blocks(void *rel, BlockNumber start, uint32 count)
{
	space_free(rel, start, count);
}

/* The copy has a new ID, so readers of the original notice when its pages are reused. */
static void
move_stripe(Relation rel, RangeEntry entry, BlockNumber limit)
{
	BlockNumber end = 0;
	Blob blob;

	if (!blob_open(&blob, rel, &entry, entry.blob_id, entry.block))
		page_corrupt(rel, DIRECTORY_ROOT, "directory entry is missing");
	blob_visit_blocks(&blob, note_end, &end);
	if (end > limit)
	{
		entry.blob_id = meta_new_blob_id(rel);
		space_begin_claim(rel);
		entry.block = blob_copy(&blob, entry.blob_id);
		directory_replace(rel, &entry);
		space_end_claim(rel);
		blob_visit_blocks(&blob, free_blocks, rel);
	}
	pfree(blob.extents);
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
	for (RowNumber row = 0; compact_proceed(compaction, false) && directory_next(rel, row, &entry);
	     row = entry.last + 1)
		if (entry.kind == ENTRY_STRIPE)
			move_stripe(rel, entry, limit);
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
		vacate_from(compaction, used + used / SLACK_FRACTION);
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
