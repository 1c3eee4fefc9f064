/*
 * Proofs that a heap block has not changed: making them, and testing whether they still hold.
 */
#ifndef COLUMNAR_INDEX_PROOF_H
#define COLUMNAR_INDEX_PROOF_H

#include "index/block_range.h"

#include "access/transam.h"

/* What a reader's answer rests on. Tests take out one at a time, to show that they would notice. */
typedef enum ProofCheck
{
	CHECK_NONE,
	CHECK_MAP_BIT,
	CHECK_MAP_LSN,
	CHECK_PAGE_LSN,
	CHECK_LOGGED,
	CHECK_SETTLED,
	CHECK_SNAPSHOT,
	CHECK_XMIN,
	CHECK_EPOCH,
	CHECK_HEAP_END
} ProofCheck;

extern int proof_skipped_check;

#define PROOF_CHECK(check, condition) ((condition) || unlikely(proof_skipped_check == (check)))

extern void proof_init(void);

/* Reads the blocks of a heap table and its visibility map. */
typedef struct HeapAccess
{
	Relation rel;
	BlockNumber blocks;
	BufferAccessStrategy strategy;
	FullTransactionId next_xid; /* at some recent time */

	/* A part of one page of the map, as it was at one instant. */
	XLogRecPtr map_lsn;
	uint8 map[MAP_PAGE_BYTES];
} HeapAccess;

/* `heap` starts zeroed. This may be repeated, to measure the table again. */
extern void heap_access_start(HeapAccess *heap, Relation rel);

/* Pins and share-locks a block, after pruning it if that is asked for and worth while. */
extern Buffer heap_access_lock(const HeapAccess *heap, BlockNumber block, bool prune);

/*
 * The same without pruning, for a block that has a proof. Looking a page up in the buffer table
 * costs more than the rest of its proof, so this tries the proof's buffer first.
 */
extern Buffer heap_access_lock_again(const HeapAccess *heap, BlockNumber block,
                                     const BlockProof *proof);

/*
 * Reads the LSN of such a block without a pin or a lock on its page, which would cost several times
 * as much. False unless the proof's buffer has the block, and nobody has that pinned.
 */
extern bool heap_access_peek(const HeapAccess *heap, BlockNumber block, const BlockProof *proof,
                             XLogRecPtr *lsn);

/* Starts fetching what those will touch into the processor's cache. */
extern void heap_access_expect(const BlockProof *proof);

/* Copies the bits of the blocks [first, end), which one page of the map has. */
extern void heap_access_read_map(HeapAccess *heap, BlockNumber first, BlockNumber end);

static inline bool
heap_access_is_all_visible(const HeapAccess *heap, BlockNumber block)
{
	BlockNumber place = block % MAP_PAGE_BLOCKS;

	return heap->map[place / MAP_BLOCKS_PER_BYTE] >>
	           (place % MAP_BLOCKS_PER_BYTE * BITS_PER_HEAPBLOCK) &
	       VISIBILITYMAP_ALL_VISIBLE;
}

/* An XID that has not been frozen away, with its epoch. */
static inline uint64
heap_access_widen(const HeapAccess *heap, TransactionId xid)
{
	return U64FromFullTransactionId(heap->next_xid) +
	       (int32) (xid - XidFromFullTransactionId(heap->next_xid));
}

/* The tuple at an offset of a pinned page. False if there is none. */
static inline bool
heap_access_tuple(const HeapAccess *heap, Page page, BlockNumber block, OffsetNumber offset,
                  HeapTuple tuple)
{
	ItemId item = PageGetItemId(page, offset);

	if (!ItemIdIsNormal(item))
		return false;
	tuple->t_data = (HeapTupleHeader) PageGetItem(page, item);
	tuple->t_len = ItemIdGetLength(item);
	tuple->t_tableOid = RelationGetRelid(heap->rel);
	ItemPointerSet(&tuple->t_self, block, offset);
	return true;
}

/* The last offset of a locked page. Starts fetching its tuples' headers into the cache. */
extern OffsetNumber heap_access_prefetch(Buffer buffer);

/* Whether the map, once read, proves a block unchanged and all-visible; or every one of a range. */
extern bool proof_by_map(const HeapAccess *heap, const BlockRange *range, BlockNumber block);
extern bool proof_by_map_of_all(const HeapAccess *heap, const BlockRange *range);

/* The same for a range that is not open, by what a summary has of its ledger. */
extern bool proof_by_summary(const HeapAccess *heap, const RangeEntry *entry,
                             const SummaryItem *item);

/* Whether the ledger's rows are still the live tuples of a block that has this LSN. */
extern bool proof_by_lsn(const HeapAccess *heap, const BlockRange *range, BlockNumber block,
                         XLogRecPtr lsn);

/*
 * Lists the live tuples of a locked block, and returns its proof but for `end`, `extras` and
 * PROOF_MAPPED. With `own_commits`, the current transaction's changes count as committed.
 */
extern BlockProof proof_make(const HeapAccess *heap, Buffer buffer, bool own_commits,
                             PageTuples *live);

/* Starts a ledger's header, from the map as it was read before any of the range's blocks. */
extern LedgerHeader proof_begin_ledger(const HeapAccess *heap);

/* Sets PROOF_MAPPED as that map has it, and counts the otherwise complete proof in the header. */
extern void proof_enter(const HeapAccess *heap, BlockNumber block, BlockProof *proof,
                        LedgerHeader *header);

#endif
