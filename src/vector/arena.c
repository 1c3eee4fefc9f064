/*
 * A bump allocator over a chain of growing blocks.
 */
#include "vector/arena.h"

#include <sys/mman.h>

#include "port/pg_bitutils.h"
#include "utils/memutils.h"

#define HUGE_PAGE_SIZE ((Size) 2 << 20)
#define MIN_BLOCK_SIZE ((Size) 8192)
#define MAX_BLOCK_SIZE (4 * HUGE_PAGE_SIZE)

typedef struct ArenaBlock
{
	struct ArenaBlock *next;
	Size size;
	char bytes[FLEXIBLE_ARRAY_MEMBER];
} ArenaBlock;

/* The chunk's address is kept in front of the memory. What alignment skips is never touched. */
void *
arena_allocate_pages(MemoryContext context, Size size)
{
	Size alignment = size >= HUGE_PAGE_SIZE ? HUGE_PAGE_SIZE : sizeof(void *);
	char *chunk = MemoryContextAllocHuge(context, size + alignment);
	void **memory = (void **) TYPEALIGN(alignment, chunk + sizeof(void *));

	memory[-1] = chunk;
#ifdef MADV_HUGEPAGE
	/* Only advice: the memory works without it. */
	if (alignment == HUGE_PAGE_SIZE)
		(void) madvise(memory, TYPEALIGN_DOWN(HUGE_PAGE_SIZE, size), MADV_HUGEPAGE);
#endif
	return memory;
}

void
arena_free_pages(void *memory)
{
	pfree(((void **) memory)[-1]);
}

void
arena_init(Arena *arena, MemoryContext context, Size limit)
{
	*arena = (Arena){.context = context,
	                 .max_block_size = pg_prevpower2_size_t(
						 Min(Max(limit / 16, MIN_BLOCK_SIZE), MAX_BLOCK_SIZE))};
}

static void
free_block(ArenaBlock **link)
{
	ArenaBlock *block = *link;

	*link = block->next;
	arena_free_pages(block);
}

/* Blocks double, but go to a huge page as soon as small ones would strain the TLB. */
static Size
next_block_size(const Arena *arena)
{
	Size size = pg_nextpower2_size_t(Max(arena->bytes, MIN_BLOCK_SIZE));

	if (size >= HUGE_PAGE_SIZE / 4)
		size = Max(size, HUGE_PAGE_SIZE);
	return Min(size, arena->max_block_size);
}

void
arena_add_block(Arena *arena, Size size)
{
	ArenaBlock **link = arena->current == NULL ? &arena->first : &arena->current->next;

	while (*link != NULL && (*link)->size < size)
		free_block(link);
	if (*link == NULL)
	{
		size = Max(sizeof(ArenaBlock) + size, next_block_size(arena));
		*link = arena_allocate_pages(arena->context, size);
		(*link)->next = NULL;
		(*link)->size = size - sizeof(ArenaBlock);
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
