/*
 * How one scan's pages get into shared buffers: in large requests that it announces, and through a
 * ring once it has turned out large.
 */
#ifndef COLUMNAR_STORAGE_PAGE_IO_H
#define COLUMNAR_STORAGE_PAGE_IO_H

#include "compat.h"

#include "storage/bufmgr.h"
#include "utils/rel.h"

/* As for heap, a scan of more pages than this must not push everything else out of the cache. */
#define LARGE_SCAN_PAGES ((uint64) NBuffers / 4)

/* What a table may take of shared buffers before its scan turns to a ring. */
typedef struct Allowance Allowance;

typedef struct PageIo
{
	MemoryContext context;
	Allowance *allowance;
	Oid judged;  /* the relation that `spared` is about, or invalid at the start of a pass */
	bool spared; /* from the allowance's ring */

	uint64 misses;  /* pages that were not in shared buffers */
	uint64 fetched; /* of those, by page_io_fetch() */
	uint64 advised; /* by page_io_advise() */

	BlockNumber *expected;
	int count;
	int capacity;
} PageIo;

/*
 * For a scan of `table`, or of its column index, that ends when `context` is deleted. A statement's
 * scans of one table's partitions or children share an allowance, as if they were one scan. That
 * lasts at least as long as the parent of the first one's context.
 */
extern void page_io_init(PageIo *io, Relation table, MemoryContext context);

/* Call when the scan starts over. */
static inline void
page_io_restart(PageIo *io)
{
	io->judged = InvalidOid;
}

/* ReadBuffer() on behalf of a scan, or of none if `io` is NULL. */
extern Buffer page_io_read(PageIo *io, Relation rel, BlockNumber block);

extern bool page_io_has_ring(const PageIo *io);
extern void page_io_use_ring(PageIo *io);

/* This process's part of a number of pages that all processes of a scan may read together. */
extern uint64 page_io_share(uint64 pages);

/* This process's ring for samples and checks of whole tables. */
extern PageIo *page_io_for_passes(void);

/* How many pages that holds. Only from 16 on can the server be asked. */
#define PASS_RING_PAGES ((uint64) Min(2048, NBuffers / 8))

/* Notes a block that will be read soon. Nothing happens until one of the next two calls. */
extern void page_io_expect(PageIo *io, BlockNumber block);

/* Has the kernel start reading those of the expected blocks that are not in shared buffers. */
extern void page_io_advise(PageIo *io, Relation rel);

/* The same for blocks that are needed now. From 17 on, it reads them into shared buffers. */
extern void page_io_fetch(PageIo *io, Relation rel);

/* How many pages to fetch at once, so that none has left the ring before it is used. */
extern int page_io_fetch_limit(void);

#endif
