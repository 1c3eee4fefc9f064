/*
 * Finds out what a snapshot sees of each heap block, in the cheapest of three ways:
 *
 * 1. The visibility map proves the block unchanged and visible to all. The heap is not read.
 * 2. The block's LSN proves it unchanged, and the snapshot is newer than all its transactions. No
 *    tuple is judged.
 * 3. Each tuple is judged as a sequential scan would, and looked for in the stripe.
 */
#include "source/index.h"

#include "storage/row_mask.h"

#include "access/heapam.h"
#include "utils/memutils.h"

#define PREFETCH_BLOCKS 12

static void
list_visible(const ColumnScan *scan, Buffer buffer, PageTuples *visible)
{
	Page page = BufferGetPage(buffer);
	BlockNumber block = BufferGetBlockNumber(buffer);
	OffsetNumber last = heap_access_prefetch(buffer);

	/* On a standby the page's flag can arrive before the record that cancels older snapshots. */
	bool all_visible = PageIsAllVisible(page) && !scan->snapshot->takenDuringRecovery;

	visible->count = 0;
	for (OffsetNumber offset = FirstOffsetNumber; offset <= last; offset++)
	{
		HeapTupleData tuple;

		if (!heap_access_tuple(&scan->heap, page, block, offset, &tuple))
			continue;

		bool seen = all_visible || HeapTupleSatisfiesVisibility(&tuple, scan->snapshot, buffer);

		if (scan->serializable)
			HeapCheckForSerializableConflictOut(seen, scan->heap.rel, &tuple, buffer,
			                                    scan->snapshot);
		visible->offsets[visible->count] = offset;
		visible->xmins[visible->count] = HeapTupleHeaderGetRawXmin(tuple.t_data);
		visible->count += seen;
	}
}

/*
 * A serializable writer looks for readers' predicate locks before it clears the block's bit. Only
 * the block's lock keeps us from coming in between, where neither would notice the other.
 */
static inline bool
may_trust_map(const ColumnScan *scan)
{
	return !scan->serializable;
}

static void
cover_claim(ColumnScan *scan)
{
	Claim *claim = &scan->claim;
	BlockRange *range = scan->range;

	heap_access_read_map(&scan->heap, claim->first, claim->end);
	if (claim->first == range->first && claim->end == range->end && may_trust_map(scan) &&
	    range->ledger.header.dead_rows == 0 && proof_by_map_of_all(&scan->heap, range))
	{
		scan->counters[SOURCE_BLOCKS_BY_MAP] += claim->end - claim->first;
		claim->next = claim->end;
		claim->end_row = range->entry.rows;
		claim->covered = true;
		return;
	}
	claim->covered = block_range_load(range);
	if (!claim->covered)
		return;
	claim->first_row = block_range_position(range, claim->first);
	claim->end_row = block_range_position(range, claim->end);
	claim->mask = range->ledger.dead;
	claim->extras = range->ledger.extras;
	for (BlockNumber block = range->first; block < claim->first; block++)
		claim->extras += range->ledger.proofs[block - range->first].extras;

	MemoryContext caller = MemoryContextSwitchTo(scan->claim_context);

	initStringInfo(&claim->from_heap);
	MemoryContextSwitchTo(caller);
}

void
index_claim_begin(ColumnScan *scan, BlockNumber first, BlockNumber end, const RangeEntry *entry)
{
	MemoryContextReset(scan->claim_context);
	scan->claim = (Claim){.stage = CLAIM_BLOCKS, .first = first, .end = end, .next = first};
	if (entry != NULL && block_range_open(scan->range, entry))
		cover_claim(scan);
}

/* The second way. Returns whether it serves. */
static inline bool
serve_by_lsn(ColumnScan *scan, BlockNumber block, const BlockProof *proof, XLogRecPtr lsn)
{
	const HeapAccess *heap = &scan->heap;

	if (!proof_by_lsn(heap, scan->range, block, lsn) ||
	    !PROOF_CHECK(CHECK_SNAPSHOT, proof->newest < heap_access_widen(heap, scan->snapshot->xmin)))
		return false;
	scan->counters[SOURCE_BLOCKS_BY_LSN]++;
	scan->claim.outdated +=
		may_trust_map(scan) && proof->extras == 0 && heap_access_is_all_visible(heap, block);
	return true;
}

/* The third way. Leaves in `tuples` those that the stripe lacks. */
static void
match_block(ColumnScan *scan, BlockNumber block, const BlockProof *proof, XLogRecPtr lsn,
            PageTuples *tuples)
{
	Claim *claim = &scan->claim;
	bool provable = RelationNeedsWAL(scan->heap.rel) &&
	                (lsn != InvalidXLogRecPtr || heap_access_is_all_visible(&scan->heap, block));
	uint32 first = block_range_position(scan->range, block);
	Size live = proof->end - first - bits_count(claim->mask, first, proof->end);
	int visible = tuples->count;

	block_range_match(scan->range, block, scan->heap.next_xid, tuples, claim->mask);
	scan->counters[SOURCE_BLOCKS_BY_TUPLE]++;
	claim->outdated +=
		provable || tuples->count != proof->extras || (Size) (visible - tuples->count) != live;
}

/* Sets the mask for a block, and lists its tuples that must be read. Returns it pinned, if read. */
static Buffer
judge_covered_block(ColumnScan *scan, BlockNumber block, PageTuples *tuples)
{
	Claim *claim = &scan->claim;
	const HeapAccess *heap = &scan->heap;
	const BlockProof *proof = &scan->range->ledger.proofs[block - scan->range->first];
	const OffsetNumber *extras = claim->extras;
	XLogRecPtr lsn;

	claim->extras += proof->extras;
	if (claim->end - block > PREFETCH_BLOCKS &&
	    !proof_by_map(heap, scan->range, block + PREFETCH_BLOCKS))
		heap_access_expect(proof + PREFETCH_BLOCKS);
	if (may_trust_map(scan) && proof_by_map(heap, scan->range, block))
	{
		scan->counters[SOURCE_BLOCKS_BY_MAP]++;
		return InvalidBuffer;
	}
	if (proof->extras == 0 && heap_access_peek(heap, block, proof, &lsn) &&
	    serve_by_lsn(scan, block, proof, lsn))
		return InvalidBuffer;

	Buffer buffer = heap_access_lock_again(heap, block, proof);

	lsn = BufferGetLSNAtomic(buffer);

	bool proved = serve_by_lsn(scan, block, proof, lsn);

	if (!proved)
		list_visible(scan, buffer, tuples);
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	if (!proved)
	{
		match_block(scan, block, proof, lsn, tuples);
		return buffer;
	}
	for (tuples->count = 0; tuples->count < proof->extras; tuples->count++)
		tuples->offsets[tuples->count] = extras[tuples->count];
	return buffer;
}

static void
read_block(ColumnScan *scan, BlockNumber block)
{
	Claim *claim = &scan->claim;
	PageTuples tuples;
	Buffer buffer;

	tuples.count = 0;
	if (claim->covered)
		buffer = judge_covered_block(scan, block, &tuples);
	else
	{
		buffer = heap_access_lock(&scan->heap, block, true);
		list_visible(scan, buffer, &tuples);
		LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
		scan->counters[SOURCE_BLOCKS_NOT_COVERED]++;
		claim->outdated++;
	}
	for (int i = 0; claim->covered && i < tuples.count; i++)
	{
		ItemPointerData tid;

		ItemPointerSet(&tid, block, tuples.offsets[i]);
		appendBinaryStringInfoNT(&claim->from_heap, (const char *) &tid, sizeof(tid));
	}
	if (tuples.count > 0)
		index_rows_queue(scan, buffer, &tuples);
	else if (buffer != InvalidBuffer)
		ReleaseBuffer(buffer);
}

bool
index_claim_read_blocks(ColumnScan *scan)
{
	Claim *claim = &scan->claim;

	while (!index_rows_collect(scan))
	{
		if (claim->next == claim->end)
			return false;
		read_block(scan, claim->next++);
	}
	return true;
}

/*
 * The rows that the mask leaves are, in order, the visible tuples of the claim's blocks that were
 * not read from the heap. The snapshot sees the same ones now, so the index is not needed.
 */
static void
recover_tids(ColumnScan *scan)
{
	Claim *claim = &scan->claim;
	ItemPointer taken = (ItemPointer) claim->from_heap.data;
	Size taken_left = claim->from_heap.len / sizeof(ItemPointerData);
	uint32 position = claim->first_row;
	PageTuples tuples;

	claim->tids = MemoryContextAllocZero(scan->claim_context, claim->end_row * sizeof(*taken));
	for (BlockNumber block = claim->first; block < claim->end; block++)
	{
		Buffer buffer = heap_access_lock(&scan->heap, block, false);

		list_visible(scan, buffer, &tuples);
		UnlockReleaseBuffer(buffer);
		for (int i = 0; i < tuples.count; i++)
		{
			ItemPointerData tid;

			ItemPointerSet(&tid, block, tuples.offsets[i]);
			if (taken_left > 0 && ItemPointerEquals(&tid, taken))
			{
				taken++;
				taken_left--;
				continue;
			}
			if (claim->mask != NULL)
				position = bits_find(claim->mask, position, claim->end_row, false);
			if (position == claim->end_row)
				page_corrupt(scan->range->index, scan->range->entry.block, "a tuple is missing");
			claim->tids[position++] = tid;
		}
	}
}

ItemPointerData
index_claim_tid(ColumnScan *scan, uint32 position)
{
	Claim *claim = &scan->claim;
	ItemPointerData tid;
	uint32 block;
	uint32 offset;

	if (likely(claim->tids == NULL) && block_range_key(scan->range, KEY_BLOCK, position, &block) &&
	    block_range_key(scan->range, KEY_OFFSET, position, &offset))
	{
		ItemPointerSet(&tid, block, offset);
		return tid;
	}
	if (claim->tids == NULL)
		recover_tids(scan);
	if (!ItemPointerIsValid(&claim->tids[position]))
		page_corrupt(scan->range->index, scan->range->entry.block, "a row has no tuple");
	return claim->tids[position];
}
