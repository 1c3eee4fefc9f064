/*
 * Replacing parts by a stripe. Each step leaves a table that reads the same:
 *
 * 1. The stripe is written and takes the place of the last part's entry.
 * 2. The other entries are removed, the last first, uncovering more and more of the stripe.
 * 3. The epoch advances, and the dead bits of the rows that were dropped are cleared.
 * 4. The old pages are freed.
 */
#include "maintain/merge.h"

#include "mvcc/mark_tidy.h"
#include "mvcc/reader.h"
#include "mvcc/xid.h"
#include "storage/change.h"
#include "storage/directory.h"
#include "storage/meta.h"
#include "storage/space.h"
#include "storage/stripe_builder.h"

#include "utils/memutils.h"
#include "utils/snapmgr.h"

typedef struct BlockRun
{
	BlockNumber start;
	uint32 count;
} BlockRun;

static void
remember_blocks(void *arg, BlockNumber start, uint32 count)
{
	List **runs = arg;
	BlockRun *run = *runs != NIL ? llast(*runs) : NULL;

	if (run == NULL || run->start + run->count != start)
	{
		run = palloc(sizeof(BlockRun));
		*run = (BlockRun){start, 0};
		*runs = lappend(*runs, run);
	}
	run->count += count;
}

static List *
list_blocks(Relation rel, RowNumber first, RowNumber last)
{
	List *runs = NIL;
	Census census;
	Part part;

	census_begin(&census, rel, SnapshotAny);
	census.next = first;
	while (census.next <= last && census_next(&census, &part))
		census_visit_blocks(&census, &part, remember_blocks, &runs);
	census_end(&census);
	return runs;
}

static Origin
freeze(Origin origin, TransactionId horizon, TransactionId *newest_frozen)
{
	if (TransactionIdIsNormal(origin.xid) &&
	    (!TransactionIdPrecedes(origin.xid, horizon) || !xid_did_commit(origin.xid)))
		return origin;
	xid_keep_newest(newest_frozen, origin.xid);
	return (Origin){FrozenTransactionId, FirstCommandId};
}

static void
copy_batch(Compaction *compaction, StripeBuilder *builder, Reader *reader, Batch *batch,
           TransactionId *newest_frozen)
{
	TupleDesc desc = RelationGetDescr(compaction->rel);
	Datum *values = palloc(desc->natts * sizeof(Datum));
	bool *nulls = palloc(desc->natts * sizeof(bool));
	Row copy = {desc, values, nulls};

	for (int i = 0; i < batch->selection.count; i++)
	{
		int row = batch->selection.rows[i];
		Origin origin = freeze(reader_origin(reader, row), compaction->horizon, newest_frozen);

		for (int column = 0; column < desc->natts; column++)
		{
			const Vector *vector = batch_column(batch, column);

			nulls[column] = vector_is_null(vector, row);
			values[column] = nulls[column] ? 0 : vector_datum(vector, row);
		}
		builder_append(builder, reader_row_number(reader, row), origin, &copy);
	}
}

/* Writes the rows that are not dead as a stripe, if there are any. Returns how many. */
static uint32
write_stripe(Compaction *compaction, RowNumber first, RowNumber last)
{
	Relation rel = compaction->rel;
	StripeBuilder *builder = builder_create(RelationGetDescr(rel), &compaction->options);
	Reader *reader = reader_begin_as(rel, SnapshotAny, RelationGetDescr(rel), false);
	MemoryContext batch_context =
		AllocSetContextCreate(CurrentMemoryContext, "columnar merge batch", ALLOCSET_DEFAULT_SIZES);
	TransactionId newest_frozen = InvalidTransactionId;
	Batch *batch;

	reader_set_range(reader, first, last + 1);
	while (compact_proceed(compaction, false) && (batch = reader_next(reader)) != NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(batch_context);

		copy_batch(compaction, builder, reader, batch, &newest_frozen);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(batch_context);
	}
	reader_end(reader);

	uint32 rows = compaction->stopped ? 0 : builder_rows(builder);

	if (rows > 0)
	{
		change_announce_horizon(rel, newest_frozen);
		builder_install(builder, rel, first, last);
	}
	builder_destroy(builder);
	return rows;
}

static void
clear_dropped_bits(Relation rel, RowNumber first, RowNumber last, bool has_stripe)
{
	Stripe stripe = {0};
	RangeEntry entry;

	if (has_stripe && !(directory_next(rel, last, &entry) && stripe_open(&stripe, rel, &entry)))
		page_corrupt(rel, DIRECTORY_ROOT, "directory entry is missing");
	mark_tidy_retain(rel, first, last + 1, &stripe.rows);
}

static void
replace_parts(Compaction *compaction, const Part *parts, int count)
{
	Relation rel = compaction->rel;
	RowNumber first = parts[0].first;
	RowNumber last = parts[count - 1].entry.last;
	RangeEntry *entries = palloc(count * sizeof(RangeEntry));
	List *old_blocks = list_blocks(rel, first, last);
	int64 stored = 0;
	int64 live = 0;
	int64 live_in_delta = 0;
	ListCell *cell;

	for (int i = 0; i < count; i++)
	{
		const Part *part = &parts[i];

		entries[i] = part->entry;
		live += part->rows - part->hidden;
		live_in_delta += part->entry.kind == ENTRY_DELTA ? part->rows - part->hidden : 0;

		/* The rows of an aborted load were never stored, but indexes may point to them. */
		stored += part->entry.kind == ENTRY_RESERVATION
		              ? (int64) (part->entry.last - part->first + 1)
		              : part->rows;
	}

	uint32 kept = live > 0 ? write_stripe(compaction, first, last) : 0;

	if (compaction->stopped)
		return;
	directory_remove(rel, entries, kept > 0 ? count - 1 : count);
	meta_note_dropped(rel, stored - kept);
	clear_dropped_bits(rel, first, last, kept > 0);
	foreach(cell, old_blocks)
		space_free(rel, ((BlockRun *) lfirst(cell))->start, ((BlockRun *) lfirst(cell))->count);

	compaction->delta_rows_moved += live_in_delta;
	compaction->rows_dropped += stored - kept;
	compaction->stripes_written += kept > 0;
	compaction->parts_removed += count;
	compact_proceed(compaction, kept > 0);
}

void
merge_parts(Compaction *compaction, const Part *parts, int count)
{
	if (count == 0 || compaction->stopped)
		return;

	MemoryContext caller = MemoryContextSwitchTo(
		AllocSetContextCreate(CurrentMemoryContext, "columnar merge", ALLOCSET_DEFAULT_SIZES));

	replace_parts(compaction, parts, count);
	MemoryContextDelete(MemoryContextSwitchTo(caller));
}

/* Their pages are left to VACUUM, which finds them leaked. */
void
merge_finish_interrupted(Relation rel, const Part *stripe)
{
	int capacity = TREE_NODE_ENTRIES;
	RangeEntry *entries = palloc(capacity * sizeof(RangeEntry));
	int count = 0;

	for (RowNumber row = stripe->entry.first;
	     directory_next(rel, row, &entries[count]) && entries[count].last < stripe->entry.last;)
	{
		row = entries[count++].last + 1;
		if (count == capacity)
			entries = repalloc(entries, (capacity *= 2) * sizeof(RangeEntry));
	}
	directory_remove(rel, entries, count);
	meta_note_dropped(rel, 0);
	pfree(entries);
}
