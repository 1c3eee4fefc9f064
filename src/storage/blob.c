/*
 * Writing and reading blobs.
 */
#include "storage/blob.h"

#include "storage/change.h"
#include "storage/directory.h"
#include "storage/peek.h"
#include "storage/prefetch.h"
#include "storage/space.h"

#include "miscadmin.h"

/* The extents must fit the first page, so larger blobs insist on longer ones. */
#define MAX_EXTENTS 256
#define MAX_BLOB_SIZE ((uint64) MAX_EXTENTS * (SPACE_MAP_BLOCKS / 2) * PAGE_BODY_SIZE)

#define NO_PAGE PG_UINT32_MAX

#define COPY_PART_SIZE ((uint64) 64 * 1024 * 1024)

static Size
header_size(uint32 extent_count)
{
	return sizeof(BlobHeader) + extent_count * sizeof(BlobExtent);
}

static uint64
pages_for(uint64 bytes)
{
	return (bytes + PAGE_BODY_SIZE - 1) / PAGE_BODY_SIZE;
}

static BlockNumber
block_of_page(const Blob *blob, uint32 page)
{
	uint32 low = 0;
	uint32 high = blob->header.extent_count - 1;

	while (low < high)
	{
		uint32 middle = (low + high) / 2;

		if (blob->extents[middle].end <= page)
			low = middle + 1;
		else
			high = middle;
	}
	return blob->extents[low].start + page - (low > 0 ? blob->extents[low - 1].end : 0);
}

static uint32
allocate_extents(Blob *blob, BlockNumber lowest)
{
	uint64 size = blob->header.size;

	if (size > MAX_BLOB_SIZE)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
		        errmsg("row is too big: size " UINT64_FORMAT ", maximum size " UINT64_FORMAT, size,
		               MAX_BLOB_SIZE));

	uint32 pages = pages_for(size + header_size(Min(pages_for(size) + 1, MAX_EXTENTS)));
	uint32 least = pages / MAX_EXTENTS + 1;

	for (uint32 done = 0; done < pages;)
	{
		uint32 count = pages - done;
		BlockNumber start = space_allocate(blob->rel, lowest, Min(least, count), &count);

		done += count;
		blob->extents[blob->header.extent_count++] = (BlobExtent){start, done};
	}
	return pages;
}

typedef struct PartCursor
{
	const StringInfoData *part;
	const StringInfoData *end;
	Size offset;
} PartCursor;

static Size
take_bytes(PartCursor *cursor, char *out, Size room)
{
	Size taken = 0;

	while (taken < room && cursor->part < cursor->end)
	{
		Size length = Min(room - taken, cursor->part->len - cursor->offset);

		memcpy(out + taken, cursor->part->data + cursor->offset, length);
		taken += length;
		cursor->offset += length;
		if (cursor->offset == (Size) cursor->part->len)
		{
			cursor->part++;
			cursor->offset = 0;
		}
	}
	return taken;
}

static BlockNumber
write_parts(Relation rel, uint64 id, const StringInfoData *parts, int count, BlockNumber lowest)
{
	BlobExtent extents[MAX_EXTENTS];
	Blob blob = {.rel = rel, .extents = extents};
	PartCursor cursor = {parts, parts + count, 0};

	for (int i = 0; i < count; i++)
		blob.header.size += parts[i].len;

	uint32 pages = allocate_extents(&blob, lowest);

	for (uint32 page = 0; page < pages; page++)
	{
		PGAlignedBlock image;
		char *body = page_init(image.data, PAGE_BLOB, id, 0);
		Size used = page == 0 ? header_size(blob.header.extent_count) : 0;

		CHECK_FOR_INTERRUPTS();
		if (page == 0)
		{
			memcpy(body, &blob.header, sizeof(BlobHeader));
			memcpy(body + sizeof(BlobHeader), extents, used - sizeof(BlobHeader));
		}
		used += take_bytes(&cursor, body + used, PAGE_BODY_SIZE - used);
		((PageHeader) image.data)->pd_lower += used;
		page_tag(image.data)->sequence = page;

		Buffer buffer = page_lock_new(rel, block_of_page(&blob, page));

		change_begin(rel);
		change_replace(buffer, image.data);
		change_finish();
		UnlockReleaseBuffer(buffer);
	}
	return block_of_page(&blob, 0);
}

BlockNumber
blob_write(Relation rel, uint64 id, const StringInfoData *parts, int count)
{
	return write_parts(rel, id, parts, count, 0);
}

static inline bool
is_page_of(const Blob *blob, const PageTag *tag, uint32 page)
{
	return tag->kind == PAGE_BLOB && tag->owner == blob->id && tag->sequence == page;
}

static Buffer
lock_blob_page(const Blob *blob, BlockNumber block, uint32 page)
{
	Buffer buffer = page_lock_with(blob->rel, block, BUFFER_LOCK_SHARE, blob->io);

	if (is_page_of(blob, page_tag(BufferGetPage(buffer)), page))
		return buffer;
	UnlockReleaseBuffer(buffer);
	directory_confirm_replaced(blob->rel, &blob->holder, block);
	return InvalidBuffer;
}

bool
blob_open(Blob *blob, Relation rel, const RangeEntry *holder, uint64 id, BlockNumber block,
          PageIo *io)
{
	*blob = (Blob){.rel = rel, .holder = *holder, .id = id, .io = io};

	Buffer buffer = lock_blob_page(blob, block, 0);

	if (buffer == InvalidBuffer)
		return false;

	const BlobHeader *header = buffer_body(buffer);
	const BlobExtent *extents = (const BlobExtent *) (header + 1);
	uint32 count = header->extent_count;

	if (count == 0 || count > MAX_EXTENTS || header->size > MAX_BLOB_SIZE ||
	    pages_for(header->size + header_size(count)) > extents[count - 1].end)
		page_corrupt(rel, block, "malformed list of extents");
	blob->header = *header;
	blob->extents = memcpy(palloc(count * sizeof(BlobExtent)), extents, count * sizeof(BlobExtent));
	UnlockReleaseBuffer(buffer);
	return true;
}

static bool
read_from_page(const Blob *blob, uint32 page, Size within, Size length, char *out)
{
	Buffer buffer = lock_blob_page(blob, block_of_page(blob, page), page);

	if (buffer == InvalidBuffer)
		return false;

	/* gcc would inline a memcpy() of bounded size as an instruction that is slow to start. */
	memmove(out, (char *) buffer_body(buffer) + within, length);
	UnlockReleaseBuffer(buffer);
	return true;
}

static bool
read_locked(const Blob *blob, uint64 offset, Size length, void *out)
{
	if (offset > blob->header.size || length > blob->header.size - offset)
		blob_corrupt(blob, 0, "reference past the end of a stripe");

	offset += header_size(blob->header.extent_count);
	while (length > 0)
	{
		uint32 page = offset / PAGE_BODY_SIZE;
		Size within = offset % PAGE_BODY_SIZE;
		Size part = Min(length, PAGE_BODY_SIZE - within);

		if (!read_from_page(blob, page, within, part, out))
			return false;
		out = (char *) out + part;
		offset += part;
		length -= part;
		CHECK_FOR_INTERRUPTS();
	}
	return true;
}

/* The page that holds all of a read's bytes, if they are few enough to peek at. */
static inline uint32
aim_peek(const Blob *blob, const BlobRead *read, Peek *peek)
{
	uint64 offset = header_size(blob->header.extent_count) + read->offset;
	uint32 page = offset / PAGE_BODY_SIZE;
	Size within = offset % PAGE_BODY_SIZE;

	if (read->length > PEEK_MAX_BYTES || within + read->length > PAGE_BODY_SIZE ||
	    read->offset > blob->header.size || read->length > blob->header.size - read->offset)
		return NO_PAGE;
	peek->block = block_of_page(blob, page);
	page_io_note(blob->io, blob->rel, peek->block);
	peek->offset = PAGE_BODY_OFFSET + within;
	peek->length = read->length;
	peek->out = read->out;
	return page;
}

bool
blob_read_few(const Blob *blob, const BlobRead *reads, int count)
{
	Peek peeks[BLOB_MAX_READS];
	uint32 pages[BLOB_MAX_READS];
	int npeeks = 0;

	Assert(count <= BLOB_MAX_READS);
	for (int i = 0; i < count; i++)
		if ((pages[i] = aim_peek(blob, &reads[i], &peeks[npeeks])) != NO_PAGE)
			npeeks++;
	page_peek_known(blob->rel, peeks, npeeks);
	for (int i = 0, next = 0; i < count; i++)
	{
		const Peek *peek = pages[i] != NO_PAGE ? &peeks[next++] : NULL;

		if (peek != NULL && peek->buffer != InvalidBuffer && is_page_of(blob, &peek->tag, pages[i]))
			continue;
		if (!read_locked(blob, reads[i].offset, reads[i].length, reads[i].out))
			return false;
	}
	return true;
}

bool
blob_read(const Blob *blob, uint64 offset, Size length, void *out)
{
	if (length == 0 || length > PEEK_MAX_BYTES)
		return read_locked(blob, offset, length, out);
	return blob_read_few(blob, &(BlobRead){offset, length, out}, 1);
}

void
blob_expect(const Blob *blob, uint64 offset, uint64 length)
{
	if (length == 0 || offset >= blob->header.size)
		return;

	uint64 start = header_size(blob->header.extent_count);
	uint32 end = pages_for(start + Min(offset + length, blob->header.size));

	for (uint32 page = (start + offset) / PAGE_BODY_SIZE; page < end; page++)
		page_io_expect(blob->io, block_of_page(blob, page));
}

BlockNumber
blob_copy(const Blob *blob, uint64 id, BlockNumber lowest)
{
	Assert(is_maintainer(blob->rel));

	int count = (int) (blob->header.size / COPY_PART_SIZE) + 1;
	StringInfoData *parts = palloc0(count * sizeof(StringInfoData));

	for (int i = 0; i < count; i++)
	{
		uint64 offset = i * COPY_PART_SIZE;

		parts[i].len = (int) Min(blob->header.size - offset, COPY_PART_SIZE);
		parts[i].data = palloc(parts[i].len);
		if (!blob_read(blob, offset, parts[i].len, parts[i].data))
			blob_corrupt(blob, offset, "page of the wrong kind or owner");
	}

	BlockNumber block = write_parts(blob->rel, id, parts, count, lowest);

	for (int i = 0; i < count; i++)
		pfree(parts[i].data);
	pfree(parts);
	return block;
}

void
blob_prefetch(const Blob *blob, uint64 offset, Prefetches *list)
{
	offset += header_size(blob->header.extent_count);
	page_prefetch(blob->rel, block_of_page(blob, offset / PAGE_BODY_SIZE),
	              PAGE_BODY_OFFSET + offset % PAGE_BODY_SIZE, list);
}

void
blob_corrupt(const Blob *blob, uint64 offset, const char *problem)
{
	offset += header_size(blob->header.extent_count);
	page_corrupt(blob->rel, block_of_page(blob, offset / PAGE_BODY_SIZE), problem);
}

void
blob_visit_blocks(const Blob *blob, BlockVisitor visit, void *arg)
{
	uint32 done = 0;

	for (uint32 i = 0; i < blob->header.extent_count; i++)
	{
		visit(arg, blob->extents[i].start, blob->extents[i].end - done);
		done = blob->extents[i].end;
	}
}
