/*
 * Reads a few bytes of a page with one atomic instruction, where a pin and a lock take four.
 */
#ifndef COLUMNAR_STORAGE_PEEK_H
#define COLUMNAR_STORAGE_PEEK_H

#include "storage/page.h"

/* A spinlock is held meanwhile. */
#define PEEK_MAX_BYTES 256

/* Some bytes of a block of the main fork, and the page's tag. */
typedef struct Peek
{
	BlockNumber block;
	Buffer buffer; /* any guess; InvalidBuffer afterwards if nothing was copied */
	uint16 offset; /* from the page's start */
	uint16 length;
	void *out;
	PageTag tag;
} Peek;

/*
 * Copies from each block that is in its buffer, if that is a shared one that nobody has pinned.
 * Memory is waited for once, before any lock is taken. Returns how many were copied.
 */
extern int buffers_peek(Relation rel, Peek *peeks, int count);

/* The same in the buffers where the pages were last found and checked. */
extern void page_peek_known(Relation rel, Peek *peeks, int count);

#endif
