/*
 * The space maps. The lock on the first one protects them all.
 */
#include "storage/space.h"

#include "storage/change.h"
#include "vector/bits.h"

#include "access/xlog.h"
#include "catalog/storage.h"
#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "storage/lmgr.h"

#define MAX_MAPS (MaxBlockNumber / SPACE_MAP_BLOCKS)
#define CLAIM_TRIES 50
#define CLAIM_WAIT_US 10000

static Buffer
lock_first_map(Relation rel, int mode)
{
	return page_lock_owned(rel, FIRST_MAP_BLOCK, mode, PAGE_SPACE_MAP, 0);
}

static Buffer
lock_map(Relation rel, Buffer first, uint32 number, int mode)
{
	if (number == 0)
		return first;
	return page_lock_owned(rel, number * SPACE_MAP_BLOCKS, mode, PAGE_SPACE_MAP, number);
}

static void
unlock_map(Buffer first, Buffer buffer)
{
	if (buffer != first)
		UnlockReleaseBuffer(buffer);
}

static void
add_map(Relation rel, Buffer first)
{
	const SpaceMap *head = buffer_body(first);
	uint32 number = head->map_count;
	PGAlignedBlock image;
	SpaceMap *map = page_init(image.data, PAGE_SPACE_MAP, number, sizeof(SpaceMap));

	if (number >= MAX_MAPS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
		        errmsg("columnar table \"%s\" cannot grow beyond %u blocks",
		               RelationGetRelationName(rel), (uint32) (MAX_MAPS * SPACE_MAP_BLOCKS)),
		        errhint("Partition the table."));
	map->words[0] = 1;
	page_extend(rel, number * SPACE_MAP_BLOCKS + 1);

	Buffer buffer = page_lock_new(rel, number * SPACE_MAP_BLOCKS);

	change_begin(rel);
	change_set(first, head->map_count, number + 1);
	change_replace(buffer, image.data);
	change_finish();
	UnlockReleaseBuffer(buffer);
}

/* Sets or clears bits of one map, and records the first map that may have room. */
static void
write_bits(Relation rel, Buffer first, Buffer buffer, Size from, Size end, bool used, uint32 open)
{
	const SpaceMap *head = buffer_body(first);
	const SpaceMap *map = buffer_body(buffer);
	uint64 words[SPACE_MAP_WORDS];
	Size word = from / 64;
	Size bytes = (BITS_WORDS(end) - word) * sizeof(uint64);

	memcpy(&words[word], &map->words[word], bytes);
	bits_fill(words, from, end, used);
	change_begin(rel);
	if (open != head->first_open)
		change_set(first, head->first_open, open);
	change_write(buffer, &map->words[word], &words[word], bytes);
	change_finish();
}

/* The first run of at least `least` free blocks, cut to `*count`; SPACE_MAP_BLOCKS if none. */
static Size
find_run(const SpaceMap *map, Size from, uint32 least, uint32 *count)
{
	while (from < SPACE_MAP_BLOCKS)
	{
		Size end = bits_find(map->words, from, Min(from + *count, SPACE_MAP_BLOCKS), true);

		if (end - from >= least)
		{
			*count = end - from;
			break;
		}
		from = bits_find(map->words, end, SPACE_MAP_BLOCKS, false);
	}
	return from;
}

BlockNumber
space_allocate(Relation rel, BlockNumber lowest, uint32 least, uint32 *count)
{
	Assert(least > 0 && least <= *count);

	Buffer first = lock_first_map(rel, BUFFER_LOCK_EXCLUSIVE);
	const SpaceMap *head = buffer_body(first);
	uint32 open = head->first_open;
	BlockNumber start = InvalidBlockNumber;

	for (uint32 number = open; start == InvalidBlockNumber; number++)
	{
		if (number == head->map_count)
			add_map(rel, first);

		Buffer buffer = lock_map(rel, first, number, BUFFER_LOCK_EXCLUSIVE);
		const SpaceMap *map = buffer_body(buffer);
		Size bit = bits_find(map->words, 0, SPACE_MAP_BLOCKS, false);

		if (bit == SPACE_MAP_BLOCKS && number == open)
			open++;
		if (lowest > number * SPACE_MAP_BLOCKS + bit)
			bit = Min(lowest - number * SPACE_MAP_BLOCKS, SPACE_MAP_BLOCKS);
		bit = find_run(map, bit, least, count);
		if (bit < SPACE_MAP_BLOCKS)
		{
			write_bits(rel, first, buffer, bit, bit + *count, true, open);
			start = number * SPACE_MAP_BLOCKS + bit;
		}
		unlock_map(first, buffer);
	}
	UnlockReleaseBuffer(first);
	Assert(start >= FIXED_BLOCKS && start % SPACE_MAP_BLOCKS != 0);
	page_extend(rel, start + *count);
	return start;
}

Buffer
space_allocate_page(Relation rel)
{
	uint32 count = 1;

	return page_lock_new(rel, space_allocate(rel, 0, 1, &count));
}

void
space_free(Relation rel, BlockNumber start, uint32 count)
{
	Assert(is_maintainer(rel));

	Buffer first = lock_first_map(rel, BUFFER_LOCK_EXCLUSIVE);
	const SpaceMap *head = buffer_body(first);
	uint32 number = start / SPACE_MAP_BLOCKS;
	Size bit = start % SPACE_MAP_BLOCKS;

	/* No run crosses into another map, because that map's own block lies in between. */
	if (number >= head->map_count || bit + count > SPACE_MAP_BLOCKS)
		page_corrupt(rel, start, "extent lies outside the space maps");

	Buffer buffer = lock_map(rel, first, number, BUFFER_LOCK_EXCLUSIVE);

	write_bits(rel, first, buffer, bit, bit + count, false, Min(number, head->first_open));
	unlock_map(first, buffer);
	UnlockReleaseBuffer(first);
}

/* The claim is a tuple lock on a TID that no row has. */
static ItemPointer
claim_tid(void)
{
	static ItemPointerData tid;

	ItemPointerSet(&tid, META_BLOCK, ROWS_PER_TID_BLOCK + 1);
	return &tid;
}

void
space_begin_claim(Relation rel)
{
	LockTuple(rel, claim_tid(), ShareLock);
}

void
space_end_claim(Relation rel)
{
	UnlockTuple(rel, claim_tid(), ShareLock);
}

/* Polls, because waiting in the lock's queue would hold up the writers that come later. */
bool
space_await_claims(Relation rel)
{
	for (int i = 0; i < CLAIM_TRIES; i++)
	{
		if (compat_try_lock_tuple(rel, claim_tid(), ExclusiveLock))
		{
			UnlockTuple(rel, claim_tid(), ExclusiveLock);
			return true;
		}
		CHECK_FOR_INTERRUPTS();
		pg_usleep(CLAIM_WAIT_US);
	}
	return false;
}

uint64 *
space_read(Relation rel, BlockNumber *blocks)
{
	Buffer first = lock_first_map(rel, BUFFER_LOCK_SHARE);
	uint32 maps = ((const SpaceMap *) buffer_body(first))->map_count;
	uint64 *words = palloc(maps * SPACE_MAP_WORDS * sizeof(uint64));

	for (uint32 number = 0; number < maps; number++)
	{
		Buffer buffer = lock_map(rel, first, number, BUFFER_LOCK_SHARE);
		const SpaceMap *map = buffer_body(buffer);
		uint64 *part = &words[number * SPACE_MAP_WORDS];

		memcpy(part, map->words, sizeof(map->words));
		bits_fill(part, 0, number == 0 ? FIXED_BLOCKS : 1, false);
		unlock_map(first, buffer);
	}
	UnlockReleaseBuffer(first);
	*blocks = maps * SPACE_MAP_BLOCKS;
	return words;
}

BlockNumber
space_end(Relation rel)
{
	BlockNumber blocks;
	uint64 *words = space_read(rel, &blocks);
	Size word = blocks / 64 - 1;

	bits_set(words, FIXED_BLOCKS - 1);
	while (words[word] == 0)
		word--;
	blocks = word * 64 + pg_leftmost_one_pos64(words[word]) + 1;
	pfree(words);
	return blocks;
}

void
space_truncate(Relation rel)
{
	Assert(CheckRelationLockedByMe(rel, AccessExclusiveLock, false));

	BlockNumber end = space_end(rel);
	uint32 maps = (end - 1) / SPACE_MAP_BLOCKS + 1;
	Buffer first = lock_first_map(rel, BUFFER_LOCK_EXCLUSIVE);
	const SpaceMap *head = buffer_body(first);

	change_begin(rel);
	change_set(first, head->map_count, maps);
	change_set(first, head->first_open, Min(head->first_open, maps - 1));
	change_finish();
	UnlockReleaseBuffer(first);

	/*
	 * Recovery must not stop short of the records that freed these blocks. Older minor versions
	 * flush WAL in RelationTruncate() only for a table with a free space or visibility map.
	 */
	if (RelationNeedsWAL(rel))
		XLogFlush(XactLastRecEnd);
	if (end < RelationGetNumberOfBlocks(rel))
		RelationTruncate(rel, end);
}
