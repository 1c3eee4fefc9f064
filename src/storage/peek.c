/*
 * Only a holder of a pin changes, reads in or evicts a page: replay and asynchronous reads hold one
 * too. Nobody gets a pin while the buffer's header is locked, and dropping a relation's buffers
 * takes that lock. So the lock alone keeps a valid, unpinned page still.
 *
 * The last writer's unpinning and LockBufHdr() are full barriers, so its bytes are seen.
 * UnlockBufHdr() promises only to come after earlier stores, which is enough because every byte
 * that is loaded is also stored. Code that merely tested the page would need more.
 */
#include "storage/peek.h"

#include "vector/byte_string.h"
#include "vector/simd.h"

#include "storage/buf_internals.h"

/*
 * A prefetch waits for its address to be translated. Only those in a tight loop wait together. gcc
 * would drop the call of a function that only prefetches.
 */
static pg_attribute_always_inline void
prefetch_pages(const Peek *peeks, int count)
{
	for (const Peek *peek = peeks; peek < peeks + count; peek++)
	{
		if (peek->buffer == InvalidBuffer)
			continue;

		const char *page = BufferGetPage(peek->buffer);

		__builtin_prefetch(GetBufferDescriptor(peek->buffer - 1), 1);
		__builtin_prefetch(page + SizeOfPageHeaderData);
		for (Size at = 0; at < peek->length; at += CACHE_LINE)
			__builtin_prefetch(page + peek->offset + at);
		__builtin_prefetch(page + peek->offset + peek->length - 1);
	}
}

static inline bool
copy_if_idle(Peek *peek, BufferTag *tag)
{
	BufferDesc *header = GetBufferDescriptor(peek->buffer - 1);
	Page page = BufferGetPage(peek->buffer);

	Assert(peek->length <= PEEK_MAX_BYTES && peek->offset + peek->length <= BLCKSZ);
	if (header->tag.blockNum != peek->block)
		return false;

	uint32 state = LockBufHdr(header);
	bool idle = (state & BM_VALID) && BUF_STATE_GET_REFCOUNT(state) == 0 &&
	            header->tag.blockNum == peek->block &&
	            bytes_equal((Bytes){(char *) &header->tag, offsetof(BufferTag, blockNum)},
	                        (Bytes){(char *) tag, offsetof(BufferTag, blockNum)});

	if (idle)
	{
		peek->tag = *page_tag(page);
		bytes_copy(peek->out, page + peek->offset, peek->length);
	}
	UnlockBufHdr(header, state);
	return idle;
}

int
buffers_peek(Relation rel, Peek *peeks, int count)
{
	Buffer last = RelationUsesLocalBuffers(rel) ? InvalidBuffer : NBuffers;
	BufferTag tag;
	int copied = 0;

	StaticAssertStmt(offsetof(BufferTag, blockNum) + sizeof(BlockNumber) == sizeof(BufferTag),
	                 "the block's number ends a buffer's tag");
	compat_init_buffer_tag(tag, rel, 0);
	for (int i = 0; i < count; i++)
		if (peeks[i].buffer < InvalidBuffer || peeks[i].buffer > last)
			peeks[i].buffer = InvalidBuffer;
	prefetch_pages(peeks, count);
	for (Peek *peek = peeks; peek < peeks + count; peek++)
		if (peek->buffer != InvalidBuffer && copy_if_idle(peek, &tag))
			copied++;
		else
			peek->buffer = InvalidBuffer;
	return copied;
}
