/*
 * Writes generic WAL records, which a server replays without this library. GenericXLogFinish()
 * finds the changed bytes by comparing whole pages; naming them ourselves is many times faster.
 */
#include "storage/change.h"

#include "storage/fault.h"

#include "access/generic_xlog.h"
#include "access/nbtxlog.h"
#include "access/xlog.h"
#include "access/xloginsert.h"
#include "miscadmin.h"
#include "storage/buf_internals.h"

typedef struct ChangedPage
{
	Buffer buffer;
	bool replaced;
	Size used;
	char fragments[BLCKSZ + 256]; /* each an offset, a length and that many bytes */
} ChangedPage;

static ChangedPage pages[MAX_GENERIC_XLOG_PAGES];
static int page_count;
static bool logged;

void
change_begin(Relation rel)
{
	Assert(CritSectionCount == 0);
	fault_step();
	logged = RelationNeedsWAL(rel);
	page_count = 0;
	START_CRIT_SECTION();
}

static ChangedPage *
changed_page(Buffer buffer)
{
	for (int i = 0; i < page_count; i++)
		if (pages[i].buffer == buffer)
			return &pages[i];

	Assert(CritSectionCount > 0 && page_count < MAX_GENERIC_XLOG_PAGES);
	Assert(BufferIsLocal(buffer) ||
	       LWLockHeldByMeInMode(BufferDescriptorGetContentLock(GetBufferDescriptor(buffer - 1)),
	                            LW_EXCLUSIVE));

	ChangedPage *changed = &pages[page_count++];

	changed->buffer = buffer;
	changed->replaced = false;
	changed->used = 0;
	return changed;
}

static void
add_fragment(ChangedPage *changed, Size offset, Size length)
{
	OffsetNumber header[2] = {offset, length};
	char *out = changed->fragments + changed->used;

	Assert(changed->used + sizeof(header) + length <= sizeof(changed->fragments));
	memcpy(out, header, sizeof(header));
	memcpy(out + sizeof(header), BufferGetPage(changed->buffer) + offset, length);
	changed->used += sizeof(header) + length;
}

/* Stores bytes, or zeroes if there are none, and keeps the checksum right. */
static void
store(Page page, Size offset, const void *bytes, Size length)
{
	uint64 before = page_sum(page, offset, length);

	if (bytes != NULL)
		memcpy(page + offset, bytes, length);
	else
		memset(page + offset, 0, length);
	page_tag(page)->checksum += page_sum(page, offset, length) - before;
}

void
change_write(Buffer buffer, const void *target, const void *bytes, Size length)
{
	Page page = BufferGetPage(buffer);
	Size offset = (const char *) target - page;

	Assert(offset >= PAGE_BODY_OFFSET && offset + length <= BLCKSZ);
	Assert(offset + length <= ((PageHeader) page)->pd_lower ||
	       offset >= ((PageHeader) page)->pd_upper);
	store(page, offset, bytes, length);
	add_fragment(changed_page(buffer), offset, length);
}

void
change_resize(Buffer buffer, Size front, Size back)
{
	Page page = BufferGetPage(buffer);
	PageHeader header = (PageHeader) page;
	LocationIndex edges[2] = {PAGE_BODY_OFFSET + front, BLCKSZ - back};

	/* Replay zeroes the hole, so the checksum needs it zeroed here too. */
	Assert(edges[0] <= edges[1] && edges[1] <= header->pd_upper);
	if (edges[0] < header->pd_lower)
		store(page, edges[0], NULL, header->pd_lower - edges[0]);
	store(page, offsetof(PageHeaderData, pd_lower), edges, sizeof(edges));
	changed_page(buffer);
}

void
change_replace(Buffer buffer, Page image)
{
	page_tag(image)->checksum = page_checksum(image);
	memcpy(BufferGetPage(buffer), image, BLCKSZ);
	changed_page(buffer)->replaced = true;
}

static void
log_change(void)
{
	Size edges = offsetof(PageHeaderData, pd_lower);

	XLogBeginInsert();
	for (int i = 0; i < page_count; i++)
	{
		ChangedPage *changed = &pages[i];

		XLogRegisterBuffer(i, changed->buffer,
		                   REGBUF_STANDARD | (changed->replaced ? REGBUF_FORCE_IMAGE : 0));
		if (changed->replaced)
			continue;
		add_fragment(changed, edges, SizeOfPageHeaderData + sizeof(uint64) - edges);
		XLogRegisterBufData(i, changed->fragments, (int) changed->used);
	}

	XLogRecPtr lsn = XLogInsert(RM_GENERIC_ID, 0);

	for (int i = 0; i < page_count; i++)
		PageSetLSN(BufferGetPage(pages[i].buffer), lsn);
}

void
change_finish(void)
{
	for (int i = 0; i < page_count; i++)
		MarkBufferDirty(pages[i].buffer);
	if (logged)
		log_change();
	END_CRIT_SECTION();
}

/*
 * Generic WAL cannot raise a recovery conflict. This B-tree record touches no page, and makes a
 * standby cancel the snapshots that could still tell the difference.
 */
void
change_announce_horizon(Relation rel, TransactionId newest)
{
	if (!TransactionIdIsNormal(newest) || !RelationNeedsWAL(rel) || !XLogStandbyInfoActive())
		return;

	FullTransactionId next = ReadNextFullTransactionId();
	uint32 age = XidFromFullTransactionId(next) - newest;
	xl_btree_reuse_page record = {0};

	compat_fill_reuse_record(record, rel,
	                         FullTransactionIdFromU64(U64FromFullTransactionId(next) - age));
	XLogBeginInsert();
	XLogRegisterData((char *) &record, SizeOfBtreeReusePage);
	XLogInsert(RM_BTREE_ID, XLOG_BTREE_REUSE_PAGE);
}
