/*
 * Reading pages for a scan.
 */
#include "storage/page_io.h"

#include "storage/known_pages.h"

#include "access/xact.h"
#include "catalog/partition.h"
#include "executor/instrument.h"
#include "lib/ilist.h"
#include "miscadmin.h"
#include "optimizer/cost.h"
#include "storage/buf_internals.h"
#include "storage/smgr.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#if HAS_READ_STREAMS
#include "storage/read_stream.h"
#else
#include "storage/fd.h"
#include "utils/wait_event.h"
#endif

#define FETCH_PAGES 512

/* Linux cuts advice short at the device's largest request, which is hardly ever smaller. */
#define ADVICE_PAGES 32

/* A join of a table with itself may come back to each partition once or twice, but not as often. */
#define LOOP_RETURNS 3

/* In TopMemoryContext, because the scans that share it end in any order. */
struct Allowance
{
	dlist_node link;
	Oid root;              /* of the inheritance tree, or invalid for a table that is in none */
	const void *statement; /* its active snapshot, which stable functions have too */
	int holders;           /* memory contexts */
	uint64 misses;
	BufferAccessStrategy ring;
	HTAB *visits; /* since there is a ring */
};

typedef struct Visit
{
	Oid relid;
	uint64 misses; /* of the allowance, when the last pass over that relation began */
	int returns;   /* passes in a row that each came less than a large scan after the last */
} Visit;

static dlist_head allowances = DLIST_STATIC_INIT(allowances);

static Oid
root_of(Relation table)
{
	TupleDesc desc = RelationGetDescr(table);
	List *ancestors = NIL;
	bool inherits = false;

	/* Most scans need not look into pg_inherits. */
	for (int i = 0; i < desc->natts && !inherits; i++)
		inherits = TupleDescAttr(desc, i)->attinhcount > 0;
	if (inherits)
		ancestors = get_partition_ancestors(RelationGetRelid(table));

	Oid root = ancestors != NIL ? llast_oid(ancestors) : InvalidOid;

	list_free(ancestors);
	return root;
}

static void
release_allowance(void *arg)
{
	Allowance *allowance = arg;

	if (--allowance->holders > 0)
		return;
	dlist_delete(&allowance->link);
	FreeAccessStrategy(allowance->ring);
	hash_destroy(allowance->visits);
	pfree(allowance);
}

static void
hold_allowance(Allowance *allowance, MemoryContext context)
{
	MemoryContextCallback *callback = MemoryContextAlloc(context, sizeof(MemoryContextCallback));

	*callback = (MemoryContextCallback){.func = release_allowance, .arg = allowance};
	MemoryContextRegisterResetCallback(context, callback);
	allowance->holders++;
}

static Allowance *
find_allowance(Oid root, const void *statement)
{
	dlist_iter iter;

	dlist_foreach(iter, &allowances)
	{
		Allowance *allowance = dlist_container(Allowance, link, iter.cur);

		if (allowance->root == root && allowance->statement == statement)
			return allowance;
	}
	return NULL;
}

void
page_io_init(PageIo *io, Relation table, MemoryContext context)
{
	Oid root = root_of(table);
	const void *statement = ActiveSnapshotSet() ? GetActiveSnapshot() : NULL;
	Allowance *allowance = OidIsValid(root) ? find_allowance(root, statement) : NULL;

	if (allowance == NULL)
	{
		allowance = MemoryContextAlloc(TopMemoryContext, sizeof(Allowance));
		*allowance = (Allowance){.root = root, .statement = statement};
		dlist_push_head(&allowances, &allowance->link);

		/* One partition's scan may end before the next one's begins. */
		if (OidIsValid(root))
			hold_allowance(allowance, MemoryContextGetParent(context));
	}
	hold_allowance(allowance, context);
	*io = (PageIo){.context = context, .allowance = allowance};
}

/* With fewer workers than are allowed, a table takes a few scans to get cached. */
uint64
page_io_share(uint64 pages)
{
	int workers = Min(max_parallel_workers_per_gather, max_parallel_workers);

	return IsInParallelMode() ? pages / (workers + 1) : pages;
}

/* Notes a pass over a partition, and tells whether it is one of many. */
static bool
is_in_loop(Allowance *allowance, Oid relid)
{
	HASHCTL control = {.keysize = sizeof(Oid), .entrysize = sizeof(Visit)};
	bool found;

	if (allowance->visits == NULL)
		allowance->visits = hash_create("columnar visits", 16, &control, HASH_ELEM | HASH_BLOBS);

	Visit *visit = hash_search(allowance->visits, &relid, HASH_ENTER, &found);
	bool soon = found && allowance->misses - visit->misses <= LARGE_SCAN_PAGES;

	visit->returns = soon ? Min(visit->returns + 1, LOOP_RETURNS) : 0;
	visit->misses = allowance->misses;
	return visit->returns == LOOP_RETURNS;
}

/* A small partition that a loop scans again and again gets cached, as it would on heap. */
static BufferAccessStrategy
choose_ring(PageIo *io, Relation rel)
{
	Allowance *allowance = io->allowance;

	if (allowance->ring != NULL && OidIsValid(allowance->root) &&
	    io->judged != RelationGetRelid(rel))
	{
		io->judged = RelationGetRelid(rel);
		io->spared =
			is_in_loop(allowance, io->judged) && RelationGetNumberOfBlocks(rel) <= LARGE_SCAN_PAGES;
	}
	return io->spared ? NULL : allowance->ring;
}

static void
count_misses(PageIo *io, int64 reads_before)
{
	int64 misses = pgBufferUsage.shared_blks_read - reads_before;

	io->misses += misses;
	io->allowance->misses += misses;
	if (misses > 0 && io->allowance->misses > page_io_share(LARGE_SCAN_PAGES))
		page_io_use_ring(io);
}

Buffer
page_io_read(PageIo *io, Relation rel, BlockNumber block)
{
	int64 reads = pgBufferUsage.shared_blks_read;
	int64 local_reads = pgBufferUsage.local_blks_read;
	BufferAccessStrategy ring = io != NULL ? choose_ring(io, rel) : NULL;
	Buffer buffer = ReadBufferExtended(rel, MAIN_FORKNUM, block, RBM_NORMAL, ring);

	/* It may have come into the very buffer that held it before. */
	if (pgBufferUsage.shared_blks_read > reads || pgBufferUsage.local_blks_read > local_reads)
		known_pages_forget(rel, block, 1);
	if (io != NULL)
		count_misses(io, reads);
	return buffer;
}

int
page_io_fetch_limit(void)
{
	/* The server allows a ring an eighth of shared buffers. */
	return Min(FETCH_PAGES, NBuffers / 16);
}

bool
page_io_has_ring(const PageIo *io)
{
	return io->allowance->ring != NULL;
}

void
page_io_use_ring(PageIo *io)
{
	if (page_io_has_ring(io))
		return;

	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

	io->allowance->ring = compat_read_ring(2 * page_io_fetch_limit());
	MemoryContextSwitchTo(caller);
}

PageIo *
page_io_for_passes(void)
{
	static Allowance allowance;
	static PageIo io = {.allowance = &allowance};
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

	/* Row after row goes back to a page of each column, which a reading ring is too small for. */
	if (allowance.ring == NULL)
		allowance.ring = GetAccessStrategy(BAS_BULKWRITE);
	MemoryContextSwitchTo(caller);
	return &io;
}

void
page_io_expect(PageIo *io, BlockNumber block)
{
	if (io->count > 0 && io->expected[io->count - 1] == block)
		return;
	if (io->count == io->capacity)
	{
		int capacity = Max(FETCH_PAGES, 2 * io->capacity);
		Size size = capacity * sizeof(BlockNumber);

		io->expected = io->expected != NULL ? repalloc(io->expected, size)
		                                    : MemoryContextAlloc(io->context, size);
		io->capacity = capacity;
	}
	io->expected[io->count++] = block;
}

static bool
is_in_buffers(Relation rel, BlockNumber block)
{
	BufferTag tag;

	compat_init_buffer_tag(tag, rel, block);

	uint32 hash = BufTableHashCode(&tag);

	LWLockAcquire(BufMappingPartitionLock(hash), LW_SHARED);

	bool found = BufTableLookup(&tag, hash) >= 0;

	LWLockRelease(BufMappingPartitionLock(hash));
	return found;
}

/* Empties the list, but leaves at its start the blocks that have to be read. Returns how many. */
static int
take_absent(PageIo *io, Relation rel)
{
	int kept = 0;

	for (int i = 0; i < io->count; i++)
		if (!is_in_buffers(rel, io->expected[i]))
			io->expected[kept++] = io->expected[i];
	io->count = 0;
	return kept;
}

#if HAS_READ_STREAMS

static void
advise_run(Relation rel, BlockNumber start, int count)
{
	smgrprefetch(RelationGetSmgr(rel), MAIN_FORKNUM, start, count);
}

#else

/* smgrprefetch() would make a request of each block. */
static void
advise_run(Relation rel, BlockNumber start, int count)
{
	char *first = relpathperm(compat_file_locator(rel), MAIN_FORKNUM);
	char *path =
		start < RELSEG_SIZE ? pstrdup(first) : psprintf("%s.%u", first, start / RELSEG_SIZE);
	File file = PathNameOpenFile(path, O_RDONLY | PG_BINARY);

	/* It is the read itself that reports a missing file. */
	if (file >= 0)
	{
		FilePrefetch(file, (off_t) (start % RELSEG_SIZE) * BLCKSZ, count * BLCKSZ,
		             WAIT_EVENT_DATA_FILE_PREFETCH);
		FileClose(file);
	}
	pfree(path);
	pfree(first);
}

#endif

static void
advise_blocks(Relation rel, const BlockNumber *blocks, int count)
{
	for (int first = 0, end = 1; first < count; first = end++)
	{
		while (end < count && end - first < ADVICE_PAGES && blocks[end] == blocks[end - 1] + 1 &&
		       blocks[end] % RELSEG_SIZE != 0)
			end++;
		advise_run(rel, blocks[first], end - first);
		CHECK_FOR_INTERRUPTS();
	}
}

void
page_io_advise(PageIo *io, Relation rel)
{
	int count = take_absent(io, rel);

	io->advised += count;
	advise_blocks(rel, io->expected, count);
}

#if HAS_READ_STREAMS

typedef struct BlockQueue
{
	const BlockNumber *next;
	const BlockNumber *end;
} BlockQueue;

static BlockNumber
next_block(ReadStream *stream, void *arg, void *buffer_data)
{
	BlockQueue *queue = arg;

	return queue->next < queue->end ? *queue->next++ : InvalidBlockNumber;
}

/* The stream is read to its end at once, because a scan holds no pin between batches. */
static void
stream_blocks(PageIo *io, Relation rel, int count)
{
	int64 reads = pgBufferUsage.shared_blks_read;
	BlockQueue queue = {io->expected, io->expected + count};

	/* Other processes can use a page before the stream returns it, if it ever does. */
	for (int i = 0; i < count; i++)
		known_pages_forget(rel, io->expected[i], 1);

	ReadStream *stream = read_stream_begin_relation(READ_STREAM_FULL, choose_ring(io, rel), rel,
	                                                MAIN_FORKNUM, next_block, &queue, 0);

	for (Buffer buffer; (buffer = read_stream_next_buffer(stream, NULL)) != InvalidBuffer;)
	{
		ReleaseBuffer(buffer);
		CHECK_FOR_INTERRUPTS();
	}
	read_stream_end(stream);
	count_misses(io, reads);
}

#endif

void
page_io_fetch(PageIo *io, Relation rel)
{
	int count = take_absent(io, rel);

	io->fetched += count;
#if HAS_READ_STREAMS
	if (count > 0)
		stream_blocks(io, rel, count);
#else
	advise_blocks(rel, io->expected, count);
#endif
}
