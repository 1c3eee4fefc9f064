/*
 * Reads a few bytes of a page with one atomic instruction, where a pin and a lock take four.
 */
#ifndef COLUMNAR_STORAGE_PEEK_H
#define COLUMNAR_STORAGE_PEEK_H

#include "storage/page.h"

/* A spinlock is held meanwhile. */
#define PEEK_MAX_BYTES 256

typedef struct PeekPart
{
	Size offset; /* from the page's start */
	Size length;
	void *out;
} PeekPart;

/*
 * Copies parts of a block of the main fork. Returns false unless the block is in this buffer, and
 * the buffer is a shared one that nobody has pinned. The buffer's number may be any guess.
 */
extern bool buffer_peek(Relation rel, BlockNumber block, Buffer buffer, const PeekPart *parts,
                        int count);

/* The same in the buffer where this backend last found and checked the page. */
extern bool page_peek_known(Relation rel, BlockNumber block, const PeekPart *parts, int count);

#endif
