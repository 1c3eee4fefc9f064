/*
 * Growing buffers.
 */
#include "codec/bytes.h"

void
buffer_grow(ByteBuffer *buffer, Size capacity)
{
	capacity = Max(capacity, 2 * buffer->capacity);

	char *data = MemoryContextAllocHuge(buffer->context, capacity + BYTES_SLACK);

	if (buffer->used > 0)
		memcpy(data, buffer->data, buffer->used);
	buffer_free(buffer);
	buffer->data = data;
	buffer->capacity = capacity;
	buffer->borrowed = false;
}

void
buffer_free(ByteBuffer *buffer)
{
	if (buffer->data != NULL && !buffer->borrowed)
		pfree(buffer->data);
	buffer->data = NULL;
	buffer->capacity = 0;
}
