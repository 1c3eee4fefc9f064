/*
 * The list of known pages is a segment of dynamic shared memory that lasts as long as the server.
 * Its handle takes a few of the spare bytes in the main segment, so nothing has to be preloaded.
 * If none are left, each process keeps a list of its own.
 */
#include "storage/known_pages.h"

#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "storage/dsm.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"
#include "utils/memutils.h"

/* Relations' blocks lie in runs, which overlap less in a list that is at most half full. */
#define ENTRIES_PER_BUFFER 2
#define MIN_ENTRIES (1 << 16)
#define MAX_ENTRIES (1 << 21)

/* The golden ratio, whose consecutive multiples lie far apart. */
#define SPREAD 0x9E3779B1U

static pg_atomic_uint64 *entries = NULL;
static uint32 entry_count;

static void *
clear_entries(pg_atomic_uint64 *fresh)
{
	for (uint32 i = 0; i < entry_count; i++)
		pg_atomic_init_u64(&fresh[i], 0);
	return fresh;
}

static dsm_segment *
create_segment(void)
{
	dsm_segment *segment = dsm_create(entry_count * sizeof(pg_atomic_uint64), 0);

	clear_entries(dsm_segment_address(segment));
	dsm_pin_segment(segment);
	return segment;
}

/*
 * NULL if the main segment is full, as it stays until a restart once the lock table has overflowed.
 * That error needs no rollback: it leaves nothing locked or half done.
 */
static dsm_handle *
find_handle(void)
{
	MemoryContext caller = CurrentMemoryContext;
	uint32 holdoffs = InterruptHoldoffCount;
	dsm_handle *volatile handle = NULL;

	PG_TRY();
	{
		bool found;

		handle = ShmemInitStruct("columnar known pages", sizeof(dsm_handle), &found);
		if (!found)
			*handle = DSM_HANDLE_INVALID;
	}
	PG_CATCH();
	{
		if (geterrcode() != ERRCODE_OUT_OF_MEMORY)
			PG_RE_THROW();
		MemoryContextSwitchTo(caller);
		FlushErrorState();

		/* An error resets the count, but the caller still holds its locks. */
		InterruptHoldoffCount = holdoffs;
	}
	PG_END_TRY();
	return handle;
}

static void *
map_shared_list(dsm_handle *handle)
{
	entry_count =
		Max(pg_nextpower2_32(Min(NBuffers, MAX_ENTRIES / ENTRIES_PER_BUFFER)) * ENTRIES_PER_BUFFER,
	        MIN_ENTRIES);

	dsm_segment *segment = *handle == DSM_HANDLE_INVALID ? create_segment() : dsm_attach(*handle);

	if (segment == NULL)
		elog(ERROR, "could not attach to the list of known pages");
	*handle = dsm_segment_handle(segment);
	dsm_pin_mapping(segment);
	return dsm_segment_address(segment);
}

static void *
create_private_list(void)
{
	entry_count = MIN_ENTRIES;
	return clear_entries(
		MemoryContextAlloc(TopMemoryContext, entry_count * sizeof(pg_atomic_uint64)));
}

static pg_noinline void
attach(void)
{
	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);

	dsm_handle *handle = find_handle();

	entries = handle != NULL ? map_shared_list(handle) : create_private_list();
	LWLockRelease(AddinShmemInitLock);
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
