/*
 * Reading pages for a scan.
 */
#include "storage/page_io.h"

#include "storage/known_pages.h"

#include "executor/instrument.h"
#include "miscadmin.h"
#include "storage/buf_internals.h"
#include "storage/smgr.h"
#include "utils/memutils.h"

#if HAS_READ_STREAMS
#include "storage/read_stream.h"
#else
#include "storage/fd.h"
#include "utils/wait_event.h"
#endif

#define FETCH_PAGES 512

/* The default io_combine_limit. */
#define REQUEST_PAGES 16

/* Linux cuts advice short at the device's largest request, which is hardly ever smaller. */
#define ADVICE_PAGES 32

PageIo *
page_io_for_passes(void)
{
	static PageIo io;

	io.allowance = allowance_for_passes();
	return &io;
}

static BufferAccessStrategy
choose_ring(PageIo *io, Relation rel)
{
	BufferAccessStrategy ring = allowance_ring(io->allowance);

	if (ring != NULL && io->judged != RelationGetRelid(rel))
	{
		io->judged = RelationGetRelid(rel);
		io->spared = allowance_spares(io->allowance, rel);
	}
	return io->spared ? NULL : ring;
}

static void
count_misses(PageIo *io, int64 reads_before)
{
	int64 misses = pgBufferUsage.shared_blks_read - reads_before;

	io->misses += misses;
	if (misses > 0)
		allowance_charge(io->allowance, misses, io->parallel);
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

/* A ring has to grow with a stream, and the last chunk group may go beyond the limit. */
int
page_io_fetch_limit(const PageIo *io, int columns)
{
	int limit = HAS_READ_STREAMS ? allowance_stream_limit() / 2 : FETCH_PAGES;

	return HAS_READ_STREAMS && allowance_ring(io->allowance) != NULL
	           ? Min(columns * REQUEST_PAGES, limit)
	           : limit;
}

void
page_io_fetch(PageIo *io, Relation rel)
{
	int count = take_absent(io, rel);

	io->fetched += count;
#if HAS_READ_STREAMS
	if (count == 0)
		return;

	/* The pages that were cached may have made the scan large already. */
	allowance_charge(io->allowance, 0, io->parallel);
	if (allowance_make_room(io->allowance, count))
	{
		stream_blocks(io, rel, count);
		return;
	}
#endif
	advise_blocks(rel, io->expected, count);
}
