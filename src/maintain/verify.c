/*
 * Verification. Readers already raise an error for any damage that they meet, so this reads
 * everything, part by part, and collects those errors. To that it adds the checks that need a
 * view of the whole.
 */
#include "maintain/verify.h"

#include "index/review.h"
#include "maintain/census.h"
#include "maintain/sweep.h"
#include "maintain/verify_chains.h"
#include "maintain/verify_summaries.h"
#include "mvcc/mark_tidy.h"
#include "mvcc/reader.h"
#include "mvcc/xid.h"
#include "storage/delta.h"
#include "storage/directory.h"
#include "storage/known_pages.h"
#include "storage/meta.h"
#include "storage/permutation.h"
#include "storage/space.h"
#include "storage/toast.h"

#include "access/table.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "access/xlogrecovery.h"
#include "nodes/lockoptions.h"
#include "utils/memutils.h"
#include "utils/resowner.h"
#include "utils/snapmgr.h"

typedef struct Verify
{
	Relation rel;
	List *problems;
	bool exists;
	RowNumber row;     /* from which the next part is looked up */
	RangeEntry entry;  /* kind 0 after the last */
	RowNumber covered; /* the end of the last mark page */
	uint64 *reached;
	BlockNumber blocks;
} Verify;

/* Runs a check in a subtransaction, and turns its report of damage into a problem. */
static bool
attempt(Verify *verify, void (*check)(Verify *verify), const char *part)
{
	MemoryContext caller = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	ErrorData *volatile error = NULL;

	BeginInternalSubTransaction(NULL);
	PG_TRY();
	{
		check(verify);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(caller);
		error = CopyErrorData();
		FlushErrorState();
	}
	PG_END_TRY();
	RollbackAndReleaseCurrentSubTransaction();
	MemoryContextSwitchTo(caller);
	CurrentResourceOwner = owner;
	if (error == NULL)
		return true;
	if (error->sqlerrcode != ERRCODE_DATA_CORRUPTED)
		ReThrowError(error);

	Problem *problem = palloc(sizeof(Problem));

	*problem = (Problem){pstrdup(part), error->message};
	verify->problems = lappend(verify->problems, problem);
	return false;
}

static void
check_meta(Verify *verify)
{
	verify->exists = meta_read(verify->rel).magic != 0;
}

static void
check_xid(Relation rel, BlockNumber block, TransactionId xid)
{
	if (TransactionIdIsNormal(xid) && (!TransactionIdPrecedes(xid, ReadNextTransactionId()) ||
	                                   TransactionIdPrecedes(xid, rel->rd_rel->relfrozenxid)))
		page_corrupt(rel, block, psprintf("transaction ID %u is out of range", xid));
}

static void
check_segments(void *arg, Stripe *stripe)
{
	TupleDesc desc = RelationGetDescr((Relation) arg);
	char page[PAGE_BODY_SIZE];

	stripe->blob.io = page_io_for_passes();
	for (uint64 offset = 0; offset < stripe->blob.header.size; offset += sizeof(page))
		if (!blob_read(&stripe->blob, offset, Min(sizeof(page), stripe->blob.header.size - offset),
		               page))
			return;

	if (stripe_is_permuted(stripe) && !permutation_verify(stripe))
		return;

	/* A rolled-back ALTER TABLE can leave dead rows with more columns than the table has. */
	for (int i = 0; i < Min(desc->natts, stripe->header.natts); i++)
	{
		ColumnType type = row_column_type(desc, i);
		StripeSegment segment;

		stripe_segment(stripe, i, &segment);
		if (!TupleDescAttr(desc, i)->attisdropped &&
		    !segment_verify(&segment.source, &type, &stripe->header.shape))
			return;
	}
}

static void
check_delta_rows(const Census *census, BlockNumber block)
{
	const DeltaPage *delta = page_body(census->page);
	TupleDesc desc = RelationGetDescr(census->rel);

	for (int slot = 0; slot < delta->count; slot++)
	{
		int flags = delta->slots[slot].flags;
		Size size;
		const char *data = delta_row_data(census->rel, block, census->page, slot, &size);
		RowCursor cursor;

		if ((flags & DELTA_OVERFLOW) || bits_test(census->hidden.bits, slot))
			continue;
		row_cursor_open(&cursor, census->rel, block, data, size, flags & DELTA_HAS_NULLS);
		for (int i = 0; i < desc->natts; i++)
			row_cursor_step(&cursor, census->rel, i, TupleDescAttr(desc, i)->attlen);
	}
}

static void
find_next_entry(Verify *verify)
{
	if (!directory_next(verify->rel, verify->row, &verify->entry))
		verify->entry.kind = 0;
}

static void
check_part(Verify *verify)
{
	Relation rel = verify->rel;
	Census census;
	Part part;

	census_begin(&census, rel, SnapshotAny);
	census.next = verify->row;
	if (verify->entry.first >= census.end && directory_is_current(rel, &verify->entry))
		page_corrupt(rel, META_BLOCK, "row numbers are in use that were not handed out");
	if (!census_next(&census, &part))
		return;
	check_xid(rel, part.entry.block, part.oldest_xid);
	check_xid(rel, part.entry.block, part.newest_xid);

	if (part_is_rolled_back(&part))
		return;
	if (part.entry.kind == ENTRY_STRIPE)
		check_segments(rel, &census.stripe);
	else if (part.entry.kind == ENTRY_DELTA)
	{
		check_delta_rows(&census, part.entry.block);
		if (!part.has_aborted)
			census_visit_overflow(&census, &part, check_segments, rel);
	}
}

static void
check_parts(Verify *verify)
{
	static const char *const kinds[] = {[ENTRY_DELTA] = "delta page",
	                                    [ENTRY_STRIPE] = "stripe",
	                                    [ENTRY_RESERVATION] = "reservation"};

	while (attempt(verify, find_next_entry, "directory") && verify->entry.kind != 0)
	{
		const RangeEntry *entry = &verify->entry;
		char *part = psprintf("%s of rows " UINT64_FORMAT " to " UINT64_FORMAT,
		                      entry->kind < lengthof(kinds) && kinds[entry->kind] != NULL
		                          ? kinds[entry->kind]
		                          : "unknown part",
		                      entry->first, entry->last);

		attempt(verify, check_part, part);
		pfree(part);
		verify->row = entry->last + 1;
	}
}

static void
check_range(Verify *verify)
{
	review_verify(verify->rel, &verify->entry);
}

/* The parts of a column index. */
static void
check_ranges(Verify *verify)
{
	while (attempt(verify, find_next_entry, "directory") && verify->entry.kind != 0)
	{
		attempt(verify, check_range,
		        psprintf("heap blocks " UINT64_FORMAT " to " UINT64_FORMAT, verify->entry.first,
		                 verify->entry.last));
		verify->row = verify->entry.last + 1;
	}
}

static void
check_mark_page(void *arg, const MarkView *view)
{
	Verify *verify = arg;
	const MarkPage *header = view->header;
	BlockNumber block = BufferGetBlockNumber(view->buffer);
	bool overflow = page_tag(BufferGetPage(view->buffer))->kind == PAGE_LOCK_OVERFLOW;
	uint64 ended[BITS_WORDS(WINDOW_ROWS)] = {0};

	if (!overflow && verify->covered % WINDOW_ROWS != 0 &&
	    view->base + header->first > verify->covered)
		page_corrupt(verify->rel, block, "mark pages leave a gap in their window");
	if (!overflow)
		verify->covered = mark_view_end(view);
	container_to_bits(&view->dead, ended);
	if (bits_count(ended, 0, WINDOW_ROWS) != bits_count(ended, header->first, header->last + 1))
		page_corrupt(verify->rel, block, "dead rows outside the page's range");

	for (int i = 0; i < header->count; i++)
	{
		const Mark *mark = mark_view_mark(view, i);
		uint32 first = view->rows[i].first;
		uint32 end = first + view->rows[i].more + 1;

		if (first < header->first || end > header->last + 1U || mark->action == MARK_NONE ||
		    mark->action > (overflow ? MARK_LOCK : MARK_ROOT) || mark->mode > LockTupleExclusive)
			page_corrupt(verify->rel, block, "malformed mark");
		check_xid(verify->rel, block, mark->xid);
		if (!mark_ends(mark) || xid_state(mark->xid) != XID_COMMITTED)
			continue;
		if (bits_find(ended, first, end, true) < end)
			page_corrupt(verify->rel, block, "a row was ended twice");
		bits_fill(ended, first, end, true);
	}
}

static void
check_marks(Verify *verify)
{
	mark_tidy_visit(verify->rel, check_mark_page, verify);
}

static void
check_chains(Verify *verify)
{
	verify_chains(verify->rel);
}

static void
check_summaries(Verify *verify)
{
	Relation rel = verify->rel;
	Relation table = rel->rd_index != NULL ? table_open(rel->rd_index->indrelid, NoLock) : rel;
	StripeSet stripes = table != rel ? block_range_stripes(rel, RelationGetDescr(table))
	                                 : stripe_set_of_table(rel, RelationGetDescr(rel));

	verify_summaries(&stripes);
	if (table != rel)
		table_close(table, NoLock);
}

static bool
has_toasted(void *arg, const ZoneView *view)
{
	return zone_view_has_toasted(view);
}

/* Only rows that a snapshot sees are sure to have their chunks. */
static void
check_large_values(Verify *verify)
{
	Reader *reader =
		reader_begin_as(verify->rel, GetActiveSnapshot(), RelationGetDescr(verify->rel), false);

	reader_set_visitor(reader, has_toasted, NULL);
	reader_allow_any_order(reader, true);
	for (Batch *batch; (batch = reader_next(reader)) != NULL;)
		toast_verify_batch(verify->rel, batch);
	reader_end(reader);
}

static void
note_reached(void *arg, BlockNumber start, uint32 count)
{
	Verify *verify = arg;

	bits_fill(verify->reached, start, Min((uint64) start + count, verify->blocks), true);
}

/* That no two owners share a block is shown by the tags of the pages that were read. */
static void
check_ownership(Verify *verify)
{
	XLogRecPtr replayed = RecoveryInProgress() ? GetXLogReplayRecPtr(NULL) : InvalidXLogRecPtr;
	BlockNumber mapped;

	verify->blocks = RelationGetNumberOfBlocks(verify->rel);
	verify->reached = palloc0(BITS_WORDS(verify->blocks) * sizeof(uint64));
	sweep_visit_blocks(verify->rel, note_reached, verify);

	const uint64 *used = space_read(verify->rel, &mapped);

	/* Replay frees blocks whatever lock is held, so on a standby only a quiet moment counts. */
	if (replayed != InvalidXLogRecPtr && replayed != GetCurrentReplayRecPtr(NULL))
		return;
	for (BlockNumber block = 0; block < verify->blocks; block++)
		if (bits_test(verify->reached, block) && (block >= mapped || !bits_test(used, block)))
			page_corrupt(verify->rel, block, "in use, but recorded as free");
}

List *
verify_table(Relation rel)
{
	Verify verify = {.rel = rel};

	known_pages_forget(rel, 0, RelationGetNumberOfBlocks(rel));
	if (!attempt(&verify, check_meta, "meta page") || !verify.exists)
		return verify.problems;
	if (rel->rd_index != NULL)
		check_ranges(&verify);
	else
		check_parts(&verify);
	attempt(&verify, check_marks, "deletion vectors");

	/* These walk everything again, and would only repeat the first problem. */
	if (verify.problems == NIL)
		attempt(&verify, check_summaries, "summaries");
	if (verify.problems == NIL && rel->rd_index == NULL)
		attempt(&verify, check_chains, "update chains");
	if (verify.problems == NIL && rel->rd_index == NULL)
		attempt(&verify, check_large_values, "large values");
	if (verify.problems == NIL)
		attempt(&verify, check_ownership, "space map");
	return verify.problems;
}
