/*
 * Clearing dead rows in the writer. Each pass is paid for by a number of ended rows that grows with
 * the table, so the cost for each row is bounded, also while a snapshot keeps them all.
 */
#include "maintain/upkeep.h"

#include "maintain/census.h"
#include "maintain/compact.h"
#include "maintain/vacuum_index.h"
#include "storage/meta.h"
#include "storage/table_state.h"
#include "storage/tree.h"

#include "access/table.h"
#include "access/xact.h"
#include "utils/snapmgr.h"

/* A pass waits for this many ended rows, and for one in STORED_PER_ENDED of those stored. */
#define MIN_ENDED_ROWS 64
#define STORED_PER_ENDED 8

/* A table that the worker can see is left to it beyond this many stored rows. */
#define SMALL_TABLE_ROWS 65536

/* Fewer dead rows than this cost a scan less than a stripe would. */
#define MIN_ROWS_TO_MERGE 2048

static Oid due_table = InvalidOid;
static const struct TableAmRoutine *due_method = NULL;

void
upkeep_note_ended(Relation rel, uint64 rows)
{
	EndedRows *ended = &table_state(rel)->ended;
	FullTransactionId xid = GetTopFullTransactionId();

	/* What this transaction has ended cannot be cleared yet. */
	if (!FullTransactionIdEquals(ended->xid, xid))
	{
		ended->xid = xid;
		ended->earlier += ended->current;
		ended->current = 0;
	}
	ended->current += rows;
	if (ended->earlier >= Max(ended->awaited, MIN_ENDED_ROWS))
	{
		due_table = RelationGetRelid(rel);
		due_method = rel->rd_tableam;
	}
}

static bool
is_small(Relation rel)
{
	RangeEntry entries[TREE_NODE_ENTRIES];
	uint64 rows = 0;
	int count;

	for (RowNumber row = 0;
	     rows <= SMALL_TABLE_ROWS &&
	     (count = tree_read(rel, DIRECTORY_ROOT, row, entries, TREE_NODE_ENTRIES)) > 0;
	     row = entries[count - 1].last + 1)
		for (int i = 0; i < count; i++)
			rows += entries[i].kind == ENTRY_STRIPE ? entries[i].rows
			                                        : entries[i].last - entries[i].first + 1;
	return rows <= SMALL_TABLE_ROWS;
}

/* Returns how many rows are stored, of which `dead` can be dropped. */
static uint64
count_rows(Relation rel, uint64 *dead)
{
	uint64 rows = 0;
	Census census;
	Part part;

	*dead = 0;
	census_begin(&census, rel, SnapshotAny);
	while (census_next(&census, &part))
	{
		rows += part.rows;
		*dead += part.hidden;
	}
	census_end(&census);
	return rows;
}

/* Returns how many ended rows the next pass is to wait for. */
static uint64
clear_table(Relation rel)
{
	uint64 dead;

	if (!meta_exists(rel) || !(RelationUsesLocalBuffers(rel) || is_small(rel)))
		return SMALL_TABLE_ROWS;
	if (!options_read(RelationGetRelid(rel)).auto_compact)
		return MIN_ENDED_ROWS;
	compact_table_as_owner(&(Compaction){.rel = rel, .effort = COMPACT_CLEAR});

	/* Every fold of their page would decode them again. */
	vacuum_dead_chains(rel);

	uint64 rows = count_rows(rel, &dead);

	/* A few live rows can keep many pages of dead ones. */
	if (dead < Max(rows / 2, MIN_ROWS_TO_MERGE))
		return rows / STORED_PER_ENDED;
	compact_table_as_owner(&(Compaction){.rel = rel, .effort = COMPACT_VACUUM});
	return (rows - dead) / STORED_PER_ENDED;
}

/* The table may be one of an earlier statement that failed, and be gone or changed by now. */
void
upkeep_run(void)
{
	Oid relid = due_table;

	due_table = InvalidOid;
	if (!OidIsValid(relid) || IsInParallelMode() ||
	    !ConditionalLockRelationOid(relid, ShareUpdateExclusiveLock))
		return;

	Relation rel = try_table_open(relid, NoLock);

	if (rel != NULL && rel->rd_tableam == due_method)
	{
		/* A pass that fails, as for a timeout, must not fail every write after it too. */
		table_state(rel)->ended.earlier = 0;

		uint64 awaited = clear_table(rel);

		table_state(rel)->ended.awaited = awaited;
	}
	if (rel != NULL)
		table_close(rel, NoLock);
	UnlockRelationOid(relid, ShareUpdateExclusiveLock);
}
