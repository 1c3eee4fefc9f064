/*
 * VACUUM. It visits every part and every mark page each time, which is cheap without decoding,
 * so every VACUUM is as thorough as an aggressive one on heap.
 */
#include "maintain/vacuum.h"

#include "maintain/census.h"
#include "maintain/compact.h"
#include "maintain/shrink.h"
#include "maintain/sweep.h"
#include "maintain/vacuum_index.h"
#include "mvcc/mark_tidy.h"
#include "mvcc/xid.h"
#include "storage/change.h"
#include "storage/directory.h"
#include "storage/meta.h"

#include "access/multixact.h"
#include "commands/progress.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/procarray.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

typedef struct Vacuum
{
	Relation rel;
	const VacuumParams *params;
	Compaction compaction;
	IndexVacuum indexes;
	TransactionId frozen_xid; /* no older XID remains */
	int64 dead_rows;          /* dead to everyone, but still stored */
	int64 recently_dead_rows;
	uint64 stripes_frozen;
	BlockNumber leaked;
} Vacuum;

static bool
pace(Compaction *compaction, bool wrote)
{
	compat_vacuum_delay_point();
	return true;
}

static void
freeze_stripe(Vacuum *vacuum, Part *part)
{
	if (part->entry.kind != ENTRY_STRIPE || !TransactionIdIsNormal(part->newest_xid) ||
	    part->has_aborted || part->has_unfinished ||
	    !TransactionIdPrecedes(part->newest_xid, vacuum->compaction.horizon))
		return;
	change_announce_horizon(vacuum->rel, part->newest_xid);
	part->entry.flags |= ENTRY_FROZEN;
	part->oldest_xid = InvalidTransactionId;
	directory_replace(vacuum->rel, &part->entry);
	vacuum->stripes_frozen++;
}

static void
count_marks(void *arg, const MarkView *view)
{
	Vacuum *vacuum = arg;

	for (int i = 0; i < view->header->count; i++)
	{
		const Mark *mark = mark_view_mark(view, i);

		xid_keep_oldest(&vacuum->frozen_xid, mark->xid);
		if (mark_ends(mark) && xid_state(mark->xid) == XID_COMMITTED)
			vacuum->recently_dead_rows += view->rows[i].more + 1;
	}
}

/* Freezes what can be, and counts the rows and the XIDs that remain. */
static void
freeze_and_count(Vacuum *vacuum)
{
	int64 rows = 0;
	uint64 bytes = 0;
	Census census;
	Part part;

	census_begin(&census, vacuum->rel, SnapshotAny);
	while (census_next(&census, &part))
	{
		compat_vacuum_delay_point();
		freeze_stripe(vacuum, &part);
		xid_keep_oldest(&vacuum->frozen_xid, part.oldest_xid);
		rows += (int64) part.rows - part.hidden - part.running;
		vacuum->dead_rows += part.hidden;
		bytes += part.bytes;
		pgstat_progress_update_param(PROGRESS_VACUUM_HEAP_BLKS_SCANNED, (int64) (bytes / BLCKSZ));
	}
	census_end(&census);
	mark_tidy_visit(vacuum->rel, count_marks, vacuum);
	vacuum->indexes.live_rows = (double) Max(rows - vacuum->recently_dead_rows, 0);
}

/* Returns how many dead rows the indexes may still point to. */
static int64
clean_indexes(Vacuum *vacuum)
{
	int64 garbage = meta_read(vacuum->rel).dropped_rows + vacuum->dead_rows;

	if (vacuum->params->index_cleanup == VACOPTVALUE_DISABLED)
		return Max(garbage, 0);
	vacuum->indexes.has_garbage = garbage != 0;
	vacuum_indexes(&vacuum->indexes);
	if (garbage != 0)
		meta_note_dropped(vacuum->rel, -garbage);
	return 0;
}

static void
report(const Vacuum *vacuum, int level, BlockNumber blocks_before)
{
	const Compaction *done = &vacuum->compaction;
	Relation rel = vacuum->rel;

	ereport(
		level,
		errmsg("finished vacuuming \"%s.%s\": index scans: %d",
	           get_namespace_name(RelationGetNamespace(rel)), RelationGetRelationName(rel),
	           vacuum->indexes.scans),
		errdetail_internal(
			"rows: %llu removed, %llu moved into stripes, %.0f remain, %lld are dead but not yet "
			"removable\nstripes: %llu written, %llu frozen\npages: %u before, %u after, %u free, "
			"%u leaked ones reclaimed\nrelfrozenxid: %u",
			(unsigned long long) done->rows_dropped, (unsigned long long) done->delta_rows_moved,
			vacuum->indexes.live_rows, (long long) vacuum->recently_dead_rows,
			(unsigned long long) done->stripes_written, (unsigned long long) vacuum->stripes_frozen,
			blocks_before, RelationGetNumberOfBlocks(rel), sweep_count_free(rel), vacuum->leaked,
			vacuum->frozen_xid));
}

static int
message_level(const VacuumParams *params, TimestampTz start)
{
	if (params->options & VACOPT_VERBOSE)
		return INFO;
	if (MyBackendType == B_AUTOVAC_WORKER && params->log_min_duration >= 0 &&
	    TimestampDifferenceExceeds(start, GetCurrentTimestamp(), params->log_min_duration))
		return LOG;
	return DEBUG2;
}

static void
tidy_storage(Vacuum *vacuum)
{
	compact_table(&vacuum->compaction);
	vacuum->leaked = sweep_leaks(vacuum->rel);
	if (vacuum->params->truncate == VACOPTVALUE_ENABLED)
		shrink_vacate_end(&vacuum->compaction);
	freeze_and_count(vacuum);
}

void
vacuum_table(Relation rel, VacuumParams *params, BufferAccessStrategy strategy)
{
	TimestampTz start = GetCurrentTimestamp();
	BlockNumber blocks = RelationGetNumberOfBlocks(rel);
	Vacuum vacuum = {.rel = rel,
	                 .params = params,
	                 .compaction = {.rel = rel, .effort = COMPACT_VACUUM, .proceed = pace},
	                 .indexes = {.rel = rel,
	                             .strategy = strategy,
	                             .message_level = params->options & VACOPT_VERBOSE ? INFO : DEBUG2},
	                 .frozen_xid = GetOldestNonRemovableTransactionId(rel)};

	/* A crash in the first write leaves blank pages, which are free once there is a space map. */
	if (blocks > FIXED_BLOCKS)
		meta_ensure(rel);

	/* Read after the horizon: whoever creates the table's pages later has a newer XID. */
	bool exists = meta_exists(rel);

	pgstat_progress_start_command(PROGRESS_COMMAND_VACUUM, RelationGetRelid(rel));
	pgstat_progress_update_param(PROGRESS_VACUUM_PHASE, PROGRESS_VACUUM_PHASE_SCAN_HEAP);
	pgstat_progress_update_param(PROGRESS_VACUUM_TOTAL_HEAP_BLKS, blocks);
	if (exists)
		tidy_storage(&vacuum);

	int64 garbage = exists ? clean_indexes(&vacuum) : 0;

	if (exists && params->truncate == VACOPTVALUE_ENABLED)
		shrink_truncate(rel);

	/* No MultiXact is ever stored, but rewrites give the table a relminmxid all the same. */
	pgstat_progress_update_param(PROGRESS_VACUUM_PHASE, PROGRESS_VACUUM_PHASE_FINAL_CLEANUP);
	compat_update_relstats(rel, RelationGetNumberOfBlocks(rel), vacuum.indexes.live_rows,
	                       RelationGetIndexList(rel) != NIL, vacuum.frozen_xid,
	                       GetOldestMultiXactId());
	compat_report_vacuum(rel, (PgStat_Counter) vacuum.indexes.live_rows,
	                     vacuum.recently_dead_rows + garbage, start);
	pgstat_progress_end_command();
	report(&vacuum, message_level(params, start), blocks);
}
