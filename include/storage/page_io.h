/*
 * How one scan's pages get into shared buffers: in large requests that it announces, and through a
 * ring once it has turned out large.
 */
#ifndef COLUMNAR_STORAGE_PAGE_IO_H
#define COLUMNAR_STORAGE_PAGE_IO_H

#include "storage/allowance.h"

/* Starts zeroed but for the first two. */
typedef struct PageIo
{
	MemoryContext context;
	Allowance *allowance;
	Oid judged;    /* the relation that `spared` is about, or invalid at the start of a pass */
	bool spared;   /* from the allowance's ring */
	bool parallel; /* other processes read other parts of the relation */

	uint64 misses;  /* pages that were not in shared buffers */
	uint64 fetched; /* of those, by page_io_fetch() */
	uint64 advised; /* by page_io_advise() */

	BlockNumber *expected;
	int count;
	int capacity;
} PageIo;

/* Call when the scan starts, or starts over. */
static inline void
page_io_restart(PageIo *io, bool parallel)
{
	io->parallel = parallel;
	io->judged = InvalidOid;
}

/* Counts a page that a scan uses, however it gets it. Here and in the next, `io` may be NULL. */
static inline void
page_io_note(PageIo *io, Relation rel, BlockNumber block)
{
	if (io != NULL)
		allowance_note(io->allowance, rel, block);
}

/* ReadBuffer() on behalf of a scan. */
extern Buffer page_io_read(PageIo *io, Relation rel, BlockNumber block);

/* What this process's samples and checks of whole tables read through. */
extern PageIo *page_io_for_passes(void);

/* Notes a block that will be read soon. Nothing happens until one of the next two calls. */
extern void page_io_expect(PageIo *io, BlockNumber block);

/* Has the kernel start reading those of the expected blocks that are not in shared buffers. */
extern void page_io_advise(PageIo *io, Relation rel);

/* The same for blocks that are needed now. From 17 on, it reads them into shared buffers. */
extern void page_io_fetch(PageIo *io, Relation rel);

/* How many pages are worth fetching at once, from so many columns. */
extern int page_io_fetch_limit(const PageIo *io, int columns);

#endif
