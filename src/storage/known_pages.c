/*
 * The list of known pages is a segment of dynamic shared memory that lasts as long as the server.
 * Its handle takes a few of the spare bytes in the main segment, so nothing has to be preloaded.
 */
#include "storage/known_pages.h"

#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "storage/dsm.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"

/* Relations' blocks lie in runs, which overlap less in a list that is at most half full. */
#define ENTRIES_PER_BUFFER 2
#define MIN_ENTRIES (1 << 16)
#define MAX_ENTRIES (1 << 21)

/* The golden ratio, whose consecutive multiples lie far apart. */
#define SPREAD 0x9E3779B1U

static pg_atomic_uint64 *entries = NULL;
static uint32 entry_count;

static dsm_segment *
create_segment(void)
{
	dsm_segment *segment = dsm_create(entry_count * sizeof(pg_atomic_uint64), 0);
	pg_atomic_uint64 *fresh = dsm_segment_address(segment);

	for (uint32 i = 0; i < entry_count; i++)
		pg_atomic_init_u64(&fresh[i], 0);
	dsm_pin_segment(segment);
	return segment;
}

static pg_noinline void
attach(void)
{
	bool found;

	entry_count =
		Max(pg_nextpower2_32(Min(NBuffers, MAX_ENTRIES / ENTRIES_PER_BUFFER)) * ENTRIES_PER_BUFFER,
	        MIN_ENTRIES);
	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);

	dsm_handle *handle = ShmemInitStruct("columnar known pages", sizeof(dsm_handle), &found);

	if (!found)
		*handle = DSM_HANDLE_INVALID;

	dsm_segment *segment = *handle == DSM_HANDLE_INVALID ? create_segment() : dsm_attach(*handle);

	if (segment == NULL)
		elog(ERROR, "could not attach to the list of known pages");
	*handle = dsm_segment_handle(segment);
	dsm_pin_mapping(segment);
	LWLockRelease(AddinShmemInitLock);
	entries = dsm_segment_address(segment);
}

KnownPages
known_pages_of(Relation rel)
{
	if (unlikely(entries == NULL))
		attach();

	/* A file's number is unique only within its database, and among one backend's files. */
	uint32 file = compat_file_number(rel) + MyDatabaseId * SPREAD + rel->rd_backend * (SPREAD >> 8);

	return (KnownPages){entries, entry_count - 1, file * SPREAD};
}

void
known_pages_forget(Relation rel, BlockNumber start, BlockNumber count)
{
	KnownPages pages = known_pages_of(rel);

	for (BlockNumber block = start; block - start < count; block++)
		if (known_pages_find(pages, block) != InvalidBuffer)
			known_pages_set(pages, block, InvalidBuffer);
}
