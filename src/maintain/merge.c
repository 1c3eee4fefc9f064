/*
 * Replacing parts by stripes. Each step leaves a table that reads the same:
 *
 * 1. The stripe is written and takes the place of the last part's entry.
 * 2. The other entries are removed, the last first, uncovering more and more of the stripe.
 * 3. The epoch advances, and the dead bits of the rows that were dropped are cleared.
 * 4. The old pages are freed.
 *
 * A part that is too large for one stripe is merged alone. Before step 1, its leading rows go to
 * stripes with entries of their own, which the part then reaches back over. If the merge gets no
 * further, these are removed again like any other entries that are covered.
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

#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

/* Parts are chosen by their average row, so a merge may pass a stripe's limit by a little. */
#define MERGE_MAX_RAW_BYTES (STRIPE_MAX_RAW_BYTES / 8 * 9)

typedef struct Merge
{
	Compaction *compaction;
	const Part *parts;
	int count;
	StripeBuilder *builder;
	RowNumber first; /* of the stripe being built */
	TransactionId newest_frozen;
	RowNumber misfit; /* the row that made several parts too large, or ROW_NUMBER_END */
	uint32 rows;      /* written */
	uint32 stripes;
} Merge;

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

/* Links the rows so far as a stripe that ends at `last`. */
static void
install_stripe(Merge *merge, RowNumber last)
{
	Relation rel = merge->compaction->rel;

	change_announce_horizon(rel, merge->newest_frozen);

	RangeEntry entry = builder_write(merge->builder, rel, merge->first, last);

	if (last == merge->parts[merge->count - 1].entry.last)
		directory_replace(rel, &entry);
	else
		directory_insert(rel, &entry);
	space_end_claim(rel);
	builder_reset(merge->builder);
	merge->first = last + 1;
	merge->rows += entry.rows;
	merge->stripes++;
}

static void
copy_batch(Merge *merge, Reader *reader, Batch *batch)
{
	TupleDesc desc = RelationGetDescr(merge->compaction->rel);
	Datum *values = palloc(desc->natts * sizeof(Datum));
	bool *nulls = palloc(desc->natts * sizeof(bool));
	Row copy = {desc, values, nulls};

	for (int i = 0; i < batch->selection.count; i++)
	{
		int row = batch->selection.rows[i];
		RowNumber number = reader_row_number(reader, row);

		if (builder_raw_bytes(merge->builder) > MERGE_MAX_RAW_BYTES)
		{
			if (merge->count > 1)
			{
				merge->misfit = number;
				return;
			}
			install_stripe(merge, number - 1);
		}

		Origin origin =
			freeze(reader_origin(reader, row), merge->compaction->horizon, &merge->newest_frozen);

		for (int column = 0; column < desc->natts; column++)
		{
			const Vector *vector = batch_column_stored(batch, column);

			nulls[column] = vector_is_null(vector, row);
			values[column] = nulls[column] ? 0 : vector_datum(vector, row);
		}
		builder_append(merge->builder, number, origin, &copy);
	}
}

/* Writes the rows that are not dead. False if the compaction was stopped, or a row is a misfit. */
static bool
write_stripes(Merge *merge, RowNumber last)
{
	Compaction *compaction = merge->compaction;
	Relation rel = compaction->rel;
	Reader *reader = reader_begin_as(rel, SnapshotAny, RelationGetDescr(rel), false);
	MemoryContext batch_context =
		AllocSetContextCreate(CurrentMemoryContext, "columnar merge batch", ALLOCSET_DEFAULT_SIZES);
	Batch *batch;

	merge->builder = builder_create(RelationGetDescr(rel), &compaction->options);
	reader_set_range(reader, merge->first, last + 1);
	while (merge->misfit == ROW_NUMBER_END && compact_proceed(compaction, false) &&
	       (batch = reader_next(reader)) != NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(batch_context);

		copy_batch(merge, reader, batch);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(batch_context);
	}
	reader_end(reader);

	bool complete = merge->misfit == ROW_NUMBER_END && !compaction->stopped;

	if (complete && builder_rows(merge->builder) > 0)
		install_stripe(merge, last);
	builder_destroy(merge->builder);
	return complete;
}

/* The row numbers [first, last] now belong to that many stripes. */
static void
clear_dropped_bits(Relation rel, RowNumber first, RowNumber last, uint32 stripes)
{
	if (stripes == 0)
		mark_tidy_retain(rel, first, last + 1, &(RowSet){0});
	for (; stripes > 0; stripes--)
	{
		Stripe stripe;
		RangeEntry entry;

		if (!directory_next(rel, first, &entry) || !stripe_open(&stripe, rel, &entry))
			page_corrupt(rel, DIRECTORY_ROOT, "directory entry is missing");
		Assert(entry.first == first && (entry.last == last) == (stripes == 1));
		mark_tidy_retain(rel, first, entry.last + 1, &stripe.rows);
		first = entry.last + 1;
	}
}

static void
replace_parts(Merge *merge)
{
	Compaction *compaction = merge->compaction;
	Relation rel = compaction->rel;
	const Part *parts = merge->parts;
	int count = merge->count;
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

		Assert(!part->pinned && (i == 0 || part->first > parts[i - 1].entry.last));
		entries[i] = part->entry;
		live += part->rows - part->hidden;
		live_in_delta += part->entry.kind == ENTRY_DELTA ? part->rows - part->hidden : 0;

		/* The rows of an aborted load were never stored, but indexes may point to them. */
		stored += part->entry.kind == ENTRY_RESERVATION
		              ? (int64) (part->entry.last - part->first + 1)
		              : part->rows;
	}

	if (live > 0 && !write_stripes(merge, last))
		return;

	uint32 kept = merge->rows;

	directory_remove(rel, entries, kept > 0 ? count - 1 : count);
	meta_note_dropped(rel, stored - kept);
	clear_dropped_bits(rel, first, last, merge->stripes);
	foreach(cell, old_blocks)
		space_free(rel, ((BlockRun *) lfirst(cell))->start, ((BlockRun *) lfirst(cell))->count);

	compaction->delta_rows_moved += live_in_delta;
	compaction->rows_dropped += stored - kept;
	compaction->stripes_written += merge->stripes;
	compaction->parts_removed += count;
	compact_proceed(compaction, kept > 0);
}

/* Merges as many of the leading parts as fit together, and returns how many that was. */
static int
merge_leading(Compaction *compaction, const Part *parts, int count)
{
	for (;;)
	{
		MemoryContext caller = MemoryContextSwitchTo(
			AllocSetContextCreate(CurrentMemoryContext, "columnar merge", ALLOCSET_DEFAULT_SIZES));
		Merge merge = {.compaction = compaction,
		               .parts = parts,
		               .count = count,
		               .first = parts[0].first,
		               .misfit = ROW_NUMBER_END};

		replace_parts(&merge);
		MemoryContextDelete(MemoryContextSwitchTo(caller));
		if (merge.misfit == ROW_NUMBER_END)
			return count;
		while (count > 1 && parts[count - 1].entry.last >= merge.misfit)
			count--;
	}
}

void
merge_parts(Compaction *compaction, const Part *parts, int count)
{
	for (int done = 0; done < count && !compaction->stopped;)
		done += merge_leading(compaction, parts + done, count - done);
}

/* Their pages are left to VACUUM, which finds them leaked. */
static void
remove_covered(Relation rel, const RangeEntry *cover)
{
	int capacity = TREE_NODE_ENTRIES;
	RangeEntry *entries = palloc(capacity * sizeof(RangeEntry));
	int count = 0;

	for (RowNumber row = cover->first;
	     directory_next(rel, row, &entries[count]) && entries[count].last < cover->last;)
	{
		row = entries[count++].last + 1;
		if (count == capacity)
			entries = repalloc(entries, (capacity *= 2) * sizeof(RangeEntry));
	}
	directory_remove(rel, entries, count);
	meta_note_dropped(rel, 0);
	pfree(entries);
}

void
merge_finish_interrupted(Relation rel)
{
	RangeEntry entry;

	/* A reservation reaches back over the pages that its load has stored, which must stay. */
	for (RowNumber row = 0; directory_next(rel, row, &entry); row = entry.last + 1)
	{
		CHECK_FOR_INTERRUPTS();
		if (entry.first < row && entry.kind != ENTRY_RESERVATION)
			remove_covered(rel, &entry);
	}
}
