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

#include "storage/buf_internals.h"

bool
buffer_peek(Relation rel, BlockNumber block, Buffer buffer, const PeekPart *parts, int count)
{
	if (buffer <= InvalidBuffer || buffer > NBuffers || RelationUsesLocalBuffers(rel))
		return false;

	BufferDesc *header = GetBufferDescriptor(buffer - 1);
	const char *page = BufferGetPage(buffer);

	/* Memory is waited for before the lock, and for all parts at once. */
	for (int i = 0; i < count; i++)
	{
		Assert(parts[i].length <= PEEK_MAX_BYTES && parts[i].offset + parts[i].length <= BLCKSZ);
		__builtin_prefetch(page + parts[i].offset);
	}
	if (header->tag.blockNum != block)
		return false;

	BufferTag tag;

	compat_init_buffer_tag(tag, rel, block);

	uint32 state = LockBufHdr(header);
	bool idle = (state & BM_VALID) && BUF_STATE_GET_REFCOUNT(state) == 0 &&
	            memcmp(&header->tag, &tag, sizeof(tag)) == 0;

	for (int i = 0; i < count && idle; i++)
		memmove(parts[i].out, page + parts[i].offset, parts[i].length);
	UnlockBufHdr(header, state);
	return idle;
}
