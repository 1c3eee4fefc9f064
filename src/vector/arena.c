/*
 * A bump allocator over a chain of growing blocks.
 */
#include "vector/arena.h"

#include <sys/mman.h>

#include "utils/memutils.h"

#define HUGE_PAGE_SIZE ((Size) 2 << 20)
#define MIN_BLOCK_SIZE ((Size) 8192)
#define MAX_BLOCK_SIZE (16 * HUGE_PAGE_SIZE)

typedef struct ArenaBlock
{
	struct ArenaBlock *next;
	Size size;
	char bytes[FLEXIBLE_ARRAY_MEMBER];
} ArenaBlock;

void *
arena_allocate_pages(MemoryContext context, Size size)
{
	char *memory = MemoryContextAllocHuge(context, size);

#ifdef MADV_HUGEPAGE
	char *start = (char *) TYPEALIGN(HUGE_PAGE_SIZE, memory);
	char *end = (char *) TYPEALIGN_DOWN(HUGE_PAGE_SIZE, memory + size);

	/* Only advice: the memory works without it. */
	if (start < end)
		(void) madvise(start, end - start, MADV_HUGEPAGE);
#endif
	return memory;
}

void
arena_init(Arena *arena, Size limit)
{
	*arena = (Arena){.context = CurrentMemoryContext,
	                 .max_block_size = Min(Max(limit / 16, MIN_BLOCK_SIZE), MAX_BLOCK_SIZE)};
}

static void
free_block(ArenaBlock **link)
{
	ArenaBlock *block = *link;

	*link = block->next;
	pfree(block);
}

void
arena_add_block(Arena *arena, Size size)
{
	ArenaBlock **link = arena->current == NULL ? &arena->first : &arena->current->next;

	while (*link != NULL && (*link)->size < size)
		free_block(link);
	if (*link == NULL)
	{
		size = Max(size, Min(Max(2 * arena->bytes, MIN_BLOCK_SIZE), arena->max_block_size));
		*link = arena_allocate_pages(arena->context, sizeof(ArenaBlock) + size);
		(*link)->next = NULL;
		(*link)->size = size;
	}
	arena->current = *link;
	arena->free = arena->current->bytes;
	arena->free_bytes = arena->current->size;
	arena->bytes += arena->current->size;
}

void
arena_reset(Arena *arena, Size keep)
{
	ArenaBlock **link = &arena->first;

	for (Size kept = 0; *link != NULL && kept < keep; link = &(*link)->next)
		kept += (*link)->size;
	while (*link != NULL)
		free_block(link);
	arena->current = NULL;
	arena->free_bytes = 0;
	arena->bytes = 0;
}
