/*
 * The buffer in which any process of the server last found each page, and checked its checksum.
 * Going there directly saves the lookup in the buffer table. And since writers keep a checksum
 * right, one check serves all processes for as long as the page stays there.
 *
 * It is only a cache, without locks: a page may lose its entry to another, and a buffer's tag must
 * confirm what an entry says.
 */
#ifndef COLUMNAR_STORAGE_KNOWN_PAGES_H
#define COLUMNAR_STORAGE_KNOWN_PAGES_H

#include "compat.h"

#include "port/atomics.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"

/* The list as seen by one relation. An entry is a page's identity above its buffer. */
typedef struct KnownPages
{
	pg_atomic_uint64 *entries;
	uint32 mask;
	uint32 first; /* the identity of block 0; the others' follow it */
} KnownPages;

/* The first call in a server creates the list, in dynamic shared memory. */
extern KnownPages known_pages_of(Relation rel);

static inline pg_atomic_uint64 *
known_pages_entry(KnownPages pages, BlockNumber block)
{
	return &pages.entries[(pages.first + block) & pages.mask];
}

/* InvalidBuffer if there is none. By chance it may be another backend's local buffer. */
static inline Buffer
known_pages_find(KnownPages pages, BlockNumber block)
{
	uint64 entry = pg_atomic_read_u64(known_pages_entry(pages, block));

	return entry >> 32 == pages.first + block ? (Buffer) entry : InvalidBuffer;
}

static inline void
known_pages_set(KnownPages pages, BlockNumber block, Buffer buffer)
{
	pg_atomic_write_u64(known_pages_entry(pages, block),
	                    (uint64) (pages.first + block) << 32 | (uint32) buffer);
}

/* Has these blocks checked again when they are next read. */
extern void known_pages_forget(Relation rel, BlockNumber start, BlockNumber count);

#endif
