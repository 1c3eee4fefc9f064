/*
 * Memory for many small objects that are freed together, with no header on each. Large blocks get
 * huge pages where the system has them, which spares a hash table most of its TLB misses.
 */
#ifndef COLUMNAR_VECTOR_ARENA_H
#define COLUMNAR_VECTOR_ARENA_H

#include "compat.h"

typedef struct Arena
{
	MemoryContext context;
	Size max_block_size;
	struct ArenaBlock *first;
	struct ArenaBlock *current;
	char *free;
	Size free_bytes;
	Size bytes; /* of the blocks in use */
} Arena;

/* Blocks come from the context, and stay a small part of `limit` bytes. */
extern void arena_init(Arena *arena, MemoryContext context, Size limit);

/* For arena_allocate(): moves on to a block with at least `size` free bytes. */
extern void arena_add_block(Arena *arena, Size size);

static inline void *
arena_allocate(Arena *arena, Size size)
{
	size = MAXALIGN(size);
	if (unlikely(size > arena->free_bytes))
		arena_add_block(arena, size);
	arena->free += size;
	arena->free_bytes -= size;
	return arena->free - size;
}

/* Forgets every object, and keeps the first blocks for reuse until they hold `keep` bytes. */
extern void arena_reset(Arena *arena, Size keep);

/* As MemoryContextAllocHuge(), on huge pages if it is large enough. */
extern void *arena_allocate_pages(MemoryContext context, Size size);
extern void arena_free_pages(void *memory);

#endif
