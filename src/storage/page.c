/*
 * Reading and building pages.
 */
#include "storage/page.h"

#include "storage/known_pages.h"
#include "storage/peek.h"
#include "storage/prefetch.h"
#include "vector/simd.h"

#include "executor/instrument.h"
#include "pgstat.h"
#include "storage/buf_internals.h"
#include "storage/lmgr.h"

/*
 * The checksum is a sum of the page's 32-bit words, each times an odd factor of its own. That
 * finds any change of one word for certain, and a writer can update it from the bytes it touches.
 */
#define SUM_FACTOR 0x9E3779B1U
#define SUM_SEED UINT64CONST(0x636F6C756D6E6172)

/* Most writes touch no more, and are done before the vector kernel would have started. */
#define FEW_WORDS 5

/*
 * A direct pin does not count toward keeping a page cached, so one read in this many is not one,
 * unless the page's count can rise no further.
 */
#define ORDINARY_READ_INTERVAL 13
static int direct_reads = 0;

SIMD_INLINE uint64
sum_words_body(const uint32 *words, uint32 first, uint32 end)
{
	uint64 sum = 0;
	uint32 factor = (2 * first + 1) * SUM_FACTOR;

	for (Size i = first; i < end; i++, factor += 2 * SUM_FACTOR)
		sum += (uint64) words[i] * factor;
	return sum;
}

static SIMD_KERNEL(uint64, sum_words, (const uint32 *words, uint32 first, uint32 end),
                   (words, first, end));

uint64
page_sum(const char *page, Size offset, Size length)
{
	const uint32 *words = (const uint32 *) page;
	uint32 first = offset / 4;
	uint32 end = (offset + length + 3) / 4;
	uint64 sum = 0;

	if (end - first > FEW_WORDS)
		return sum_words(words, first, end);
	for (uint32 i = first; i < end && i < first + FEW_WORDS; i++)
		sum += (uint64) words[i] * ((2 * i + 1) * SUM_FACTOR);
	return sum;
}

uint64
page_checksum(const char *page)
{
	Size header = offsetof(PageHeaderData, pd_lower);
	Size rest = SizeOfPageHeaderData + offsetof(PageTag, owner);

	return SUM_SEED + page_sum(page, header, SizeOfPageHeaderData - header) +
	       page_sum(page, rest, BLCKSZ - rest);
}

void
page_corrupt(Relation rel, BlockNumber block, const char *problem)
{
	if (rel->rd_index != NULL)
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
		        errmsg("block %u of column index \"%s\" is damaged: %s", block,
		               RelationGetRelationName(rel), problem),
		        errhint("Please REINDEX it. The table is not affected."));
	ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
	        errmsg("block %u of columnar table \"%s\" is damaged: %s", block,
	               RelationGetRelationName(rel), problem),
	        errhint("columnar.verify() lists what is damaged. If that is only summaries, VACUUM "
	                "FULL repairs the table. Otherwise restore it from a backup."));
}

void
page_check(Relation rel, Buffer buffer)
{
	Page page = BufferGetPage(buffer);
	BlockNumber block = BufferGetBlockNumber(buffer);
	KnownPages known = known_pages_of(rel);

	if (buffer == known_pages_find(known, block))
		return;
	elog(DEBUG3, "checking block %u of \"%s\"", block, RelationGetRelationName(rel));

	/* A block that is allocated but not yet written is all zeroes, which matches no tag. */
	if (!PageIsNew(page) && page_tag(page)->checksum != page_checksum(page))
		page_corrupt(rel, block, "wrong checksum");
	known_pages_set(known, block, buffer);
}

void
page_prefetch(Relation rel, BlockNumber block, Size offset, Prefetches *list)
{
	Buffer buffer = known_pages_find(known_pages_of(rel), block);

	if (buffer <= InvalidBuffer)
		return;

	Page page = BufferGetPage(buffer);

	prefetches_add(list, GetBufferDescriptor(buffer - 1));
	prefetches_add(list, page_tag(page));
	prefetches_add(list, page + offset);
}

static bool
is_hot(Buffer buffer)
{
	uint32 state = pg_atomic_read_u32(&GetBufferDescriptor(buffer - 1)->state);

	return BUF_STATE_GET_USAGECOUNT(state) == BM_MAX_USAGE_COUNT;
}

/* The buffer to read the page from directly, or InvalidBuffer. */
static inline Buffer
direct_buffer(Relation rel, KnownPages known, BlockNumber block)
{
	Buffer buffer = known_pages_find(known, block);

	/* A temporary table's file can have another's number, and a buffer's tag does not tell. */
	if (RelationUsesLocalBuffers(rel))
		return BufferIsLocal(buffer) && -buffer <= NLocBuffer && !RELATION_IS_OTHER_TEMP(rel)
		           ? buffer
		           : InvalidBuffer;
	if (buffer <= InvalidBuffer || (direct_reads + 1 == ORDINARY_READ_INTERVAL && !is_hot(buffer)))
		return InvalidBuffer;
	return buffer;
}

void
page_peek_known(Relation rel, Peek *peeks, int count)
{
	KnownPages known = known_pages_of(rel);
	bool owes_read = false;

	for (int i = 0; i < count; i++)
	{
		peeks[i].buffer = direct_buffer(rel, known, peeks[i].block);
		direct_reads = direct_reads + 1 < ORDINARY_READ_INTERVAL ? direct_reads + 1 : 0;
		owes_read |= direct_reads == 0 && peeks[i].buffer == InvalidBuffer;
	}

	/* The caller is about to lock the page whose turn it was. */
	if (owes_read)
		direct_reads = ORDINARY_READ_INTERVAL - 1;

	int copied = buffers_peek(rel, peeks, count);

	pgBufferUsage.shared_blks_hit += copied;
	if (copied > 0 && pgstat_should_count_relation(rel))
	{
		compat_table_counter(rel, blocks_fetched) += copied;
		compat_table_counter(rel, blocks_hit) += copied;
	}
}

Buffer
page_lock_known(Relation rel, BlockNumber block, int mode)
{
	KnownPages known = known_pages_of(rel);
	Buffer buffer = direct_buffer(rel, known, block);

	direct_reads = (direct_reads + 1) % ORDINARY_READ_INTERVAL;
	if (buffer == InvalidBuffer)
		return InvalidBuffer;

	/* The buffer's header and the page's are each likely to miss the cache. */
	__builtin_prefetch(page_tag(BufferGetPage(buffer)));
	if (!ReadRecentBuffer(compat_file_locator(rel), MAIN_FORKNUM, block, buffer))
	{
		/* If it comes back to this buffer, nobody may take it for checked, even for a moment. */
		known_pages_set(known, block, InvalidBuffer);
		return InvalidBuffer;
	}
	pgstat_count_buffer_read(rel);
	pgstat_count_buffer_hit(rel);
	LockBuffer(buffer, mode);
	return buffer;
}

Buffer
page_lock_with(Relation rel, BlockNumber block, int mode, PageIo *io)
{
	page_io_note(io, rel, block);

	Buffer buffer = page_lock_known(rel, block, mode);

	if (buffer != InvalidBuffer)
		return buffer;
	buffer = page_io_read(io, rel, block);
	LockBuffer(buffer, mode);
	page_check(rel, buffer);
	return buffer;
}

Buffer
page_lock_owned(Relation rel, BlockNumber block, int mode, PageKind kind, uint64 owner)
{
	Buffer buffer = page_lock(rel, block, mode);

	if (!buffer_is(buffer, kind, owner))
		page_corrupt(rel, block, "page of the wrong kind or owner");
	return buffer;
}

void
page_extend(Relation rel, BlockNumber blocks)
{
	LockRelationForExtension(rel, ExclusiveLock);
	for (BlockNumber size = RelationGetNumberOfBlocks(rel); size < blocks; size++)
		ReleaseBuffer(ReadBuffer(rel, P_NEW));
	UnlockRelationForExtension(rel, ExclusiveLock);
}

Buffer
page_lock_new(Relation rel, BlockNumber block)
{
	return ReadBufferExtended(rel, MAIN_FORKNUM, block, RBM_ZERO_AND_LOCK, NULL);
}

void *
page_init(Page image, PageKind kind, uint64 owner, Size used)
{
	PageInit(image, BLCKSZ, 0);
	((PageHeader) image)->pd_lower = PAGE_BODY_OFFSET + used;
	*page_tag(image) = (PageTag){.kind = kind, .owner = owner};
	return page_body(image);
}
