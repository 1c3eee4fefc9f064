/*
 * Why the proofs hold.
 *
 * Any change to a block's tuples clears its bit in the visibility map, and setting a bit moves the
 * LSN of the map's page. So a bit that is set at two times, under the same LSN, was never cleared
 * in between, and whatever was read of the block in between is still true.
 *
 * Any such change also moves the block's own LSN. But a transaction ends without touching it, so
 * that LSN speaks only for a block on which none was running.
 *
 * Neither LSN moves while changes are not logged. A file can be in that state only from its
 * creation on, so it is enough to record no LSN then, and to record the file. The same goes for
 * COPY FREEZE, which adds tuples to a block and leaves its bit set.
 */
#include "index/proof.h"

#include "storage/peek.h"

#include "access/heapam.h"
#include "access/visibilitymap.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/buf_internals.h"
#include "utils/guc.h"

static const struct config_enum_entry check_names[] = {{"none", CHECK_NONE, false},
                                                       {"map_bit", CHECK_MAP_BIT, false},
                                                       {"map_lsn", CHECK_MAP_LSN, false},
                                                       {"page_lsn", CHECK_PAGE_LSN, false},
                                                       {"logged", CHECK_LOGGED, false},
                                                       {"settled", CHECK_SETTLED, false},
                                                       {"snapshot", CHECK_SNAPSHOT, false},
                                                       {"xmin", CHECK_XMIN, false},
                                                       {"epoch", CHECK_EPOCH, false},
                                                       {"heap_end", CHECK_HEAP_END, false},
                                                       {NULL, 0, false}};

int proof_skipped_check = CHECK_NONE;

void
proof_init(void)
{
	DefineCustomEnumVariable("columnar.debug_skip_check",
	                         "A check that readers of column indexes leave out, for tests.", NULL,
	                         &proof_skipped_check, CHECK_NONE, check_names, PGC_SUSET,
	                         GUC_NOT_IN_SAMPLE, NULL, NULL, NULL);
}

void
heap_access_start(HeapAccess *heap, Relation rel)
{
	heap->rel = rel;
	heap->blocks = RelationGetNumberOfBlocks(rel);
	heap->next_xid = ReadNextFullTransactionId();

	/* As for a sequential scan, a large table must not push everything else out of the cache. */
	if (heap->strategy == NULL && heap->blocks > LARGE_SCAN_PAGES)
		heap->strategy = GetAccessStrategy(BAS_BULKREAD);
}

Buffer
heap_access_lock(const HeapAccess *heap, BlockNumber block, bool prune)
{
	CHECK_FOR_INTERRUPTS();

	Buffer buffer = ReadBufferExtended(heap->rel, MAIN_FORKNUM, block, RBM_NORMAL, heap->strategy);

	if (prune)
		heap_page_prune_opt(heap->rel, buffer);
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	return buffer;
}

static inline bool
is_shared_buffer(Buffer buffer)
{
	return buffer > 0 && buffer <= NBuffers;
}

Buffer
heap_access_lock_again(const HeapAccess *heap, BlockNumber block, const BlockProof *proof)
{
	CHECK_FOR_INTERRUPTS();
	if (!is_shared_buffer(proof->buffer) || RelationUsesLocalBuffers(heap->rel) ||
	    !ReadRecentBuffer(compat_file_locator(heap->rel), MAIN_FORKNUM, block, proof->buffer))
		return heap_access_lock(heap, block, false);
	pgstat_count_buffer_read(heap->rel);
	pgstat_count_buffer_hit(heap->rel);
	LockBuffer(proof->buffer, BUFFER_LOCK_SHARE);
	return proof->buffer;
}

bool
heap_access_peek(const HeapAccess *heap, BlockNumber block, const BlockProof *proof,
                 XLogRecPtr *lsn)
{
	PageXLogRecPtr stored;
	Peek peek = {.block = block,
	             .buffer = proof->buffer,
	             .offset = offsetof(PageHeaderData, pd_lsn),
	             .length = sizeof(stored),
	             .out = &stored};

	if (buffers_peek(heap->rel, &peek, 1) == 0)
		return false;
	*lsn = PageXLogRecPtrGet(stored);
	return true;
}

void
heap_access_expect(const BlockProof *proof)
{
	if (!is_shared_buffer(proof->buffer))
		return;
	__builtin_prefetch(GetBufferDescriptor(proof->buffer - 1), 1);
	__builtin_prefetch(BufferGetPage(proof->buffer));
}

void
heap_access_read_map(HeapAccess *heap, BlockNumber first, BlockNumber end)
{
	Size from = first % MAP_PAGE_BLOCKS / MAP_BLOCKS_PER_BYTE;
	Size bytes = (end - 1) % MAP_PAGE_BLOCKS / MAP_BLOCKS_PER_BYTE + 1 - from;
	Buffer buffer = InvalidBuffer;

	Assert(first < end && first / MAP_PAGE_BLOCKS == (end - 1) / MAP_PAGE_BLOCKS);
	visibilitymap_get_status(heap->rel, first, &buffer);
	if (buffer == InvalidBuffer)
	{
		heap->map_lsn = InvalidXLogRecPtr;
		memset(heap->map + from, 0, bytes);
		return;
	}
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	heap->map_lsn = BufferGetLSNAtomic(buffer);
	memcpy(heap->map + from, PageGetContents(BufferGetPage(buffer)) + from, bytes);
	UnlockReleaseBuffer(buffer);
}

OffsetNumber
heap_access_prefetch(Buffer buffer)
{
	Page page = BufferGetPage(buffer);
	OffsetNumber last = PageGetMaxOffsetNumber(page);

	if (last > MaxHeapTuplesPerPage)
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
		        errmsg("heap block %u has too many line pointers", BufferGetBlockNumber(buffer)));
	for (OffsetNumber offset = FirstOffsetNumber; offset <= last; offset++)
		__builtin_prefetch(page + ItemIdGetOffset(PageGetItemId(page, offset)));
	return last;
}

static inline bool
is_same_file(const HeapAccess *heap, const BlockRange *range)
{
	return range->ledger.header.heap_file == compat_file_number(heap->rel);
}

static inline bool
is_same_map(const HeapAccess *heap, const BlockRange *range)
{
	return PROOF_CHECK(CHECK_MAP_LSN, heap->map_lsn == range->ledger.header.map_lsn) &&
	       is_same_file(heap, range);
}

bool
proof_by_map(const HeapAccess *heap, const BlockRange *range, BlockNumber block)
{
	return (range->ledger.proofs[block - range->first].flags & PROOF_MAPPED) &&
	       PROOF_CHECK(CHECK_MAP_BIT, heap_access_is_all_visible(heap, block)) &&
	       is_same_map(heap, range);
}

static bool
are_all_visible(const HeapAccess *heap, BlockNumber block, BlockNumber end)
{
	bool visible = true;
	uint8 bits = PG_UINT8_MAX;

	for (; block < end && block % MAP_BLOCKS_PER_BYTE != 0; block++)
		visible &= heap_access_is_all_visible(heap, block);

	const uint8 *bytes = heap->map + block % MAP_PAGE_BLOCKS / MAP_BLOCKS_PER_BYTE;

	for (; end - block >= MAP_BLOCKS_PER_BYTE; block += MAP_BLOCKS_PER_BYTE)
		bits &= *bytes++;
	for (; block < end; block++)
		visible &= heap_access_is_all_visible(heap, block);
	for (int i = 0; i < MAP_BLOCKS_PER_BYTE; i++, bits >>= BITS_PER_HEAPBLOCK)
		visible &= bits & VISIBILITYMAP_ALL_VISIBLE;
	return visible;
}

bool
proof_by_map_of_all(const HeapAccess *heap, const BlockRange *range)
{
	return range->ledger.header.mapped_blocks == range->end - range->first &&
	       is_same_map(heap, range) && are_all_visible(heap, range->first, range->end);
}

bool
proof_by_summary(const HeapAccess *heap, const RangeEntry *entry, const SummaryItem *item)
{
	return item->map_lsn != InvalidXLogRecPtr && item->map_lsn == heap->map_lsn &&
	       item->heap_file == compat_file_number(heap->rel) &&
	       entry->first / MAP_PAGE_BLOCKS == entry->last / MAP_PAGE_BLOCKS &&
	       are_all_visible(heap, entry->first, entry->last + 1);
}

bool
proof_by_lsn(const HeapAccess *heap, const BlockRange *range, BlockNumber block, XLogRecPtr lsn)
{
	const BlockProof *proof = &range->ledger.proofs[block - range->first];

	return PROOF_CHECK(CHECK_LOGGED, proof->lsn != InvalidXLogRecPtr) &&
	       PROOF_CHECK(CHECK_PAGE_LSN, proof->lsn == lsn) &&
	       PROOF_CHECK(CHECK_SETTLED, proof->flags & PROOF_SETTLED) && is_same_file(heap, range);
}

/* As HeapTupleSatisfiesVacuum() with no horizon. Sets the last XID that changed the tuple's fate.
 */
static HTSV_Result
judge_tuple(HeapTuple tuple, Buffer buffer, bool own_commits, TransactionId *xid)
{
	HTSV_Result fate = HeapTupleSatisfiesVacuumHorizon(tuple, buffer, xid);

	if (fate == HEAPTUPLE_LIVE || fate == HEAPTUPLE_INSERT_IN_PROGRESS)
		*xid = HeapTupleHeaderGetXmin(tuple->t_data);
	else if (fate == HEAPTUPLE_DELETE_IN_PROGRESS)
		*xid = HeapTupleHeaderGetUpdateXid(tuple->t_data);
	if (!own_commits || !TransactionIdIsNormal(*xid))
		return fate;
	if (fate == HEAPTUPLE_INSERT_IN_PROGRESS && TransactionIdIsCurrentTransactionId(*xid))
		return HEAPTUPLE_LIVE;
	if (fate == HEAPTUPLE_DELETE_IN_PROGRESS && TransactionIdIsCurrentTransactionId(*xid))
		return HEAPTUPLE_RECENTLY_DEAD;
	return fate;
}

BlockProof
proof_make(const HeapAccess *heap, Buffer buffer, bool own_commits, PageTuples *live)
{
	BlockProof proof = {.lsn = RelationNeedsWAL(heap->rel) ? BufferGetLSNAtomic(buffer) : 0,
	                    .flags = PROOF_SETTLED,
	                    .buffer = buffer};
	BlockNumber block = BufferGetBlockNumber(buffer);
	OffsetNumber last = heap_access_prefetch(buffer);

	live->count = 0;
	for (OffsetNumber offset = FirstOffsetNumber; offset <= last; offset++)
	{
		HeapTupleData tuple;
		TransactionId xid;

		if (!heap_access_tuple(heap, BufferGetPage(buffer), block, offset, &tuple))
			continue;

		HTSV_Result fate = judge_tuple(&tuple, buffer, own_commits, &xid);

		if (fate == HEAPTUPLE_INSERT_IN_PROGRESS || fate == HEAPTUPLE_DELETE_IN_PROGRESS)
			proof.flags &= ~PROOF_SETTLED;
		else if (TransactionIdIsNormal(xid))
			proof.newest = Max(proof.newest, heap_access_widen(heap, xid));
		if (fate != HEAPTUPLE_LIVE)
			continue;
		live->offsets[live->count] = offset;
		live->xmins[live->count++] = HeapTupleHeaderGetRawXmin(tuple.t_data);
	}

	/* Setting a hint bit may have logged the page. */
	if (proof.lsn != InvalidXLogRecPtr)
		proof.lsn = BufferGetLSNAtomic(buffer);
	return proof;
}

LedgerHeader
proof_begin_ledger(const HeapAccess *heap)
{
	Relation rel = heap->rel;
	bool may_load_frozen = rel->rd_createSubid != InvalidSubTransactionId ||
	                       compat_new_file_subtransaction(rel) != InvalidSubTransactionId;

	return (LedgerHeader){.map_lsn = RelationNeedsWAL(rel) && !may_load_frozen ? heap->map_lsn : 0,
	                      .heap_file = compat_file_number(rel)};
}

void
proof_enter(const HeapAccess *heap, BlockNumber block, BlockProof *proof, LedgerHeader *header)
{
	bool mapped = header->map_lsn != InvalidXLogRecPtr && (proof->flags & PROOF_SETTLED) &&
	              proof->extras == 0 && heap_access_is_all_visible(heap, block);

	proof->flags = (proof->flags & ~PROOF_MAPPED) | (mapped ? PROOF_MAPPED : 0);
	header->mapped_blocks += mapped;
	header->extra_rows += proof->extras;
}
