/*
 * Reading and building pages. Every page carries a checksum of its own, so that damage is found
 * on clusters without data checksums too.
 */
#ifndef COLUMNAR_STORAGE_PAGE_H
#define COLUMNAR_STORAGE_PAGE_H

#include "storage/layout.h"
#include "storage/page_io.h"

#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/rel.h"

static inline PageTag *
page_tag(Page page)
{
	return (PageTag *) (page + SizeOfPageHeaderData);
}

static inline void *
page_body(Page page)
{
	return page + PAGE_BODY_OFFSET;
}

static inline void *
buffer_body(Buffer buffer)
{
	return page_body(BufferGetPage(buffer));
}

static inline bool
buffer_is(Buffer buffer, PageKind kind, uint64 owner)
{
	const PageTag *tag = page_tag(BufferGetPage(buffer));

	return tag->kind == kind && tag->owner == owner;
}

/* For assertions: whether this backend may free pages and remove directory entries. */
static inline bool
is_maintainer(Relation rel)
{
	return CheckRelationLockedByMe(rel, ShareUpdateExclusiveLock, true);
}

/* Pins and locks a page of any kind, and checks its checksum. A scan gives its `io`. */
extern Buffer page_lock_with(Relation rel, BlockNumber block, int mode, PageIo *io);

static inline Buffer
page_lock(Relation rel, BlockNumber block, int mode)
{
	return page_lock_with(rel, block, mode, NULL);
}

/*
 * The same if the page is still in the buffer where it was last found, or else maybe
 * InvalidBuffer. The block may be a guess, and lie past the end of the file.
 */
extern Buffer page_lock_known(Relation rel, BlockNumber block, int mode);

/* page_lock() for a page that cannot have been freed: another tag is damage. */
extern Buffer page_lock_owned(Relation rel, BlockNumber block, int mode, PageKind kind,
                              uint64 owner);

/* Makes the file at least this many blocks long. */
extern void page_extend(Relation rel, BlockNumber blocks);

/* Locks a block that was just allocated, for change_replace(), without reading it. */
extern Buffer page_lock_new(Relation rel, BlockNumber block);

/* Checks a locked page's checksum, unless some process has done so in that buffer before. */
extern void page_check(Relation rel, Buffer buffer);

/* Starts a private image of a page, whose first `used` bytes of body count. Returns the body. */
extern void *page_init(Page image, PageKind kind, uint64 owner, Size used);

/* The share of the checksum that the aligned words overlapping these bytes contribute. */
extern uint64 page_sum(const char *page, Size offset, Size length);
extern uint64 page_checksum(const char *page);

/* Raises ERRCODE_DATA_CORRUPTED, naming the table and the block. */
extern void page_corrupt(Relation rel, BlockNumber block, const char *problem)
	__attribute__((noreturn));

#endif
