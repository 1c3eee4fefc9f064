/*
 * Announces the fetch of a single value, so that those of a row's columns wait for memory together.
 * These only load the CPU's cache, from buffers that this backend knows. A wrong guess does no
 * harm.
 */
#ifndef COLUMNAR_STORAGE_PREFETCH_H
#define COLUMNAR_STORAGE_PREFETCH_H

#include "storage/blob.h"

#define MAX_PREFETCHES 256

/* A prefetch waits for its address to be translated. Only those in a tight loop wait together. */
typedef struct Prefetches
{
	int count;
	const void *addresses[MAX_PREFETCHES];
} Prefetches;

static inline void
prefetches_issue(Prefetches *list)
{
	for (int i = 0; i < list->count; i++)
		__builtin_prefetch(list->addresses[i]);
	list->count = 0;
}

static inline void
prefetches_add(Prefetches *list, const void *address)
{
	if (unlikely(list->count == MAX_PREFETCHES))
		prefetches_issue(list);
	list->addresses[list->count++] = address;
}

/* These list what it takes to read one byte. */
extern void blob_prefetch(const Blob *blob, uint64 offset, Prefetches *list);
extern void page_prefetch(Relation rel, BlockNumber block, Size offset, Prefetches *list);

#endif
