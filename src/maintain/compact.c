/*
 * Decides what to compact.
 */
#include "maintain/compact.h"
#include "maintain/compact_time.h"

#include "maintain/merge.h"
#include "mvcc/mark_tidy.h"
#include "storage/delta.h"
#include "storage/directory.h"
#include "storage/load.h"
#include "storage/meta.h"
#include "storage/stripe_builder.h"
#include "storage/stripe_order.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "storage/procarray.h"
#include "storage/summary.h"
#include "utils/guc.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

/* The worker leaves a mark page alone until a fold settles this many rows. */
#define WORTHWHILE_FOLD 32

/* Bounds the memory for a run of parts that are nearly all dead. */
#define MAX_GROUP_PARTS 16384

int compact_delta_rows = 16384;
static double compact_dead_fraction = 0.2;

/* Neighbouring parts that together fit one stripe. */
typedef struct PartGroup
{
	Part *parts;
	int count;
	uint64 rows;
	double raw_bytes;
} PartGroup;

typedef struct Schedule
{
	Compaction *compaction;
	bool delta_is_due;
	PartGroup group;
} Schedule;

void
compact_init(void)
{
	DefineCustomIntVariable("columnar.compact_delta_rows",
	                        "Delta rows at which the background worker moves them into stripes.",
	                        NULL, &compact_delta_rows, compact_delta_rows, 1, PG_INT32_MAX,
	                        PGC_SUSET, 0, NULL, NULL, NULL);
	DefineCustomRealVariable(
		"columnar.compact_dead_fraction", "Share of dead rows at which a stripe is rewritten.",
		NULL, &compact_dead_fraction, compact_dead_fraction, 0, 1, PGC_SUSET, 0, NULL, NULL, NULL);
}

bool
compact_proceed(Compaction *compaction, bool wrote)
{
	if (!compaction->stopped && compaction->proceed != NULL)
		compaction->stopped = !compaction->proceed(compaction, wrote);
	return !compaction->stopped;
}

static uint32
live_rows(const Part *part)
{
	return part->rows - part->hidden;
}

static double
live_raw_bytes(const Part *part)
{
	return part->rows == 0 ? 0 : (double) part->raw_bytes * live_rows(part) / part->rows;
}

/* Whether the part is to be rewritten even if there is nothing to merge it with. */
static bool
is_due(const Schedule *schedule, const Part *part)
{
	const Compaction *compaction = schedule->compaction;
	double fraction = compaction->effort == COMPACT_ALL ? 0 : compact_dead_fraction;

	if (part->entry.kind != ENTRY_STRIPE)
		return schedule->delta_is_due;

	/* A stripe cannot be frozen while it has rows that were rolled back. */
	return part->has_aborted || !part->sorted ||
	       (part->hidden > 0 && part->hidden >= part->rows * fraction);
}

static bool
is_small(const Schedule *schedule, const Part *part)
{
	return part->entry.kind == ENTRY_STRIPE &&
	       live_rows(part) <= (uint32) schedule->compaction->options.stripe_row_limit / 2 &&
	       live_raw_bytes(part) <= (double) STRIPE_MAX_RAW_BYTES / 2;
}

static bool
can_move(const Schedule *schedule, const Part *part)
{
	return !part->pinned &&
	       (!part->has_unfinished || schedule->compaction->effort != COMPACT_WHEN_DUE);
}

/*
 * A stripe that is not due joins a merge only if it grows by half at least. Each row is then
 * rewritten a logarithmic number of times, however small the batches in which rows arrive.
 */
static void
merge_worthwhile(Schedule *schedule, const Part *parts, int count)
{
	uint64 rows = 0;
	int largest = -1;

	check_stack_depth();
	for (int i = 0; i < count; i++)
	{
		rows += live_rows(&parts[i]);
		if (!is_due(schedule, &parts[i]) &&
		    (largest < 0 || live_rows(&parts[i]) > live_rows(&parts[largest])))
			largest = i;
	}
	if (largest < 0 || (count > 1 && (schedule->compaction->effort == COMPACT_ALL ||
	                                  rows * 2 >= (uint64) live_rows(&parts[largest]) * 3)))
		merge_parts(schedule->compaction, parts, count);
	else
	{
		merge_worthwhile(schedule, parts, largest);
		merge_worthwhile(schedule, parts + largest + 1, count - largest - 1);
	}
}

static void
close_group(Schedule *schedule)
{
	merge_worthwhile(schedule, schedule->group.parts, schedule->group.count);
	schedule->group = (PartGroup){.parts = schedule->group.parts};
}

static void
add_to_group(Schedule *schedule, const Part *part)
{
	PartGroup *group = &schedule->group;

	if (group->count > 0 &&
	    (group->count == MAX_GROUP_PARTS ||
	     group->rows + live_rows(part) > (uint64) schedule->compaction->options.stripe_row_limit ||
	     group->raw_bytes + live_raw_bytes(part) > STRIPE_MAX_RAW_BYTES ||
	     part->entry.last - group->parts[0].first >= STRIPE_MAX_SPAN))
		close_group(schedule);
	group->parts[group->count++] = *part;
	group->rows += live_rows(part);
	group->raw_bytes += live_raw_bytes(part);
}

static void
merge_pass(Schedule *schedule)
{
	Census census;
	Part part;

	census_begin(&census, schedule->compaction->rel, SnapshotAny);
	census.keys =
		stripe_order_keys(RelationGetDescr(census.rel), schedule->compaction->options.order_by);
	while (compact_proceed(schedule->compaction, false) && census_next(&census, &part))
	{
		bool wanted = is_due(schedule, &part) || is_small(schedule, &part);

		if (wanted && can_move(schedule, &part))
			add_to_group(schedule, &part);
		else
		{
			schedule->compaction->waiting |= part.entry.kind == ENTRY_STRIPE && !part.sorted;
			close_group(schedule);
		}
	}
	close_group(schedule);
	census_end(&census);
}

static void
drop_group(Schedule *schedule)
{
	merge_parts(schedule->compaction, schedule->group.parts, schedule->group.count);
	schedule->group.count = 0;
}

/*
 * Drops the parts in which nothing lives, which needs no decoding and makes room for the merges,
 * and clears the dead bits that an interrupted merge left for rows that are gone.
 */
static void
drop_pass(Schedule *schedule)
{
	Relation rel = schedule->compaction->rel;
	RowNumber gap = 0;
	RowSet none = {0};
	Census census;
	Part part;

	census_begin(&census, rel, SnapshotAny);
	while (compact_proceed(schedule->compaction, false) && census_next(&census, &part))
	{
		bool dead = live_rows(&part) == 0 && !part.pinned;

		if (!dead || schedule->group.count == MAX_GROUP_PARTS)
			drop_group(schedule);
		if (dead)
			schedule->group.parts[schedule->group.count++] = part;
		else if (part.stale_bits && !part.pinned)
			mark_tidy_retain(rel, part.first, census.next, &census.rows);
		mark_tidy_retain(rel, gap, part.first, &none);
		gap = census.next;
	}
	drop_group(schedule);
	if (!schedule->compaction->stopped)
		mark_tidy_retain(rel, gap, census.end, &none);
	census_end(&census);
}

static void
fold_pass(Compaction *compaction)
{
	uint32 least = compaction->effort <= COMPACT_WHEN_DUE ? WORTHWHILE_FOLD : 1;
	uint64 waiting = 0;

	for (RowNumber row = 0; row < ROW_NUMBER_END && compact_proceed(compaction, false);)
	{
		FoldStep step = mark_tidy_fold(compaction->rel, row, compaction->horizon, least,
		                               compaction->effort != COMPACT_CLEAR);

		CHECK_FOR_INTERRUPTS();
		waiting += step.rows_waiting;
		row = step.next;
	}
	compaction->waiting = waiting >= (uint64) compact_delta_rows;
}

static bool
has_many_delta_rows(Relation rel)
{
	uint64 rows = 0;
	uint64 pages = 0;
	RangeEntry entry;

	for (RowNumber row = 0; directory_next(rel, row, &entry); row = entry.last + 1)
	{
		rows += entry.kind == ENTRY_DELTA ? entry.last - entry.first + 1 : 0;
		pages += entry.kind == ENTRY_DELTA;

		/* Wide rows count by the pages that they fill. */
		if (Max(rows, pages * 16) >= (uint64) compact_delta_rows)
			return true;
	}
	return false;
}

/*
 * Compaction is not rolled back, so it must not store rows as they look after a change to the
 * columns that still could be. A file that the same rollback would remove is safe.
 */
static bool
columns_may_roll_back(Relation rel)
{
	SubTransactionId current = GetCurrentSubTransactionId();
	bool changed = false;

	if (rel->rd_createSubid == current || compat_new_file_subtransaction(rel) == current)
		return false;
	for (int attnum = 1; attnum <= RelationGetNumberOfAttributes(rel) && !changed; attnum++)
	{
		HeapTuple tuple =
			SearchSysCache2(ATTNUM, ObjectIdGetDatum(RelationGetRelid(rel)), Int16GetDatum(attnum));

		changed = TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(tuple->t_data));
		ReleaseSysCache(tuple);
	}
	return changed;
}

void
compact_table(Compaction *compaction)
{
	Assert(is_maintainer(compaction->rel));

	Relation rel = compaction->rel;
	StripeSet stripes = stripe_set_of_table(rel, RelationGetDescr(rel));
	Schedule schedule = {.compaction = compaction};

	if (!meta_exists(rel) || columns_may_roll_back(rel))
		return;
	load_flush(rel);
	compaction->options = builder_options(rel);
	compaction->horizon = GetOldestNonRemovableTransactionId(rel);
	schedule.group.parts = palloc(MAX_GROUP_PARTS * sizeof(Part));
	schedule.delta_is_due = compaction->effort > COMPACT_WHEN_DUE ||
	                        (compaction->effort == COMPACT_WHEN_DUE && has_many_delta_rows(rel));
	if (schedule.delta_is_due)
		delta_seal(rel);

	merge_finish_interrupted(rel);
	fold_pass(compaction);
	drop_pass(&schedule);
	if (compaction->effort != COMPACT_CLEAR)
		merge_pass(&schedule);
	if (!compaction->stopped)
		mark_tidy_merge(rel);
	if (!compaction->stopped)
		summaries_refresh(&stripes,
		                  compaction->effort <= COMPACT_WHEN_DUE ? SLACK_OF_WORKER : SLACK_NONE);
	if (compaction->parts_removed > 0 || compaction->effort == COMPACT_ALL)
		compact_time_record(rel);
	compaction->waiting |= schedule.delta_is_due && has_many_delta_rows(rel);
	pfree(schedule.group.parts);
}

void
compact_table_as_owner(Compaction *compaction)
{
	Oid user;
	int security_context;

	/* An error restores both with the transaction. */
	GetUserIdAndSecContext(&user, &security_context);
	SetUserIdAndSecContext(compaction->rel->rd_rel->relowner,
	                       security_context | SECURITY_RESTRICTED_OPERATION);
	compact_table(compaction);
	SetUserIdAndSecContext(user, security_context);
}
