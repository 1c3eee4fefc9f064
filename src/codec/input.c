/*
 * Reads a segment's bytes through a window, and reports damage.
 */
#include "codec/input.h"

#include "miscadmin.h"

/* Interrupts are checked between pieces of this size. */
#define READ_PIECE_SIZE ((uint64) 1024 * 1024)

void
input_init(Input *input, SegmentSource *source)
{
	input->window_buffer = (ByteBuffer){.context = CurrentMemoryContext};
	input->frame_buffer = input->window_buffer;
	input_switch(input, source);
}

void
input_free(Input *input)
{
	buffer_free(&input->window_buffer);
	buffer_free(&input->frame_buffer);
}

void
input_switch(Input *input, SegmentSource *source)
{
	input->source = source;
	input->resident = input->window = (Extent){.data = NULL};
}

void
input_corrupt(const Input *input, uint32 offset, const char *problem)
{
	SegmentSource *source = input->source;

	source->corrupt(source, offset < source->size ? offset : 0, problem);
	elog(ERROR, "damage to a column segment went unreported: %s", problem);
}

static void
check_bounds(const Input *input, uint64 offset, uint64 size)
{
	if (offset + size > input->source->size)
		input_corrupt(input, offset, "data runs past the end of its segment");
}

void
input_copy(Input *input, uint64 offset, uint64 size, void *out)
{
	check_bounds(input, offset, size);
	for (uint64 done = 0; done < size; done += READ_PIECE_SIZE)
	{
		if (done > 0)
			CHECK_FOR_INTERRUPTS();
		if (!input->source->read(input->source, offset + done, Min(size - done, READ_PIECE_SIZE),
		                         (char *) out + done))
			siglongjmp(input->gone, 1);
	}
}

static bool
extent_holds(const Extent *extent, uint64 offset, uint64 size)
{
	return extent->data != NULL && offset >= extent->offset &&
	       offset + size <= (uint64) extent->offset + extent->size;
}

bool
input_holds(const Input *input, uint64 offset, uint64 size)
{
	return extent_holds(&input->window, offset, size) ||
	       extent_holds(&input->resident, offset, size);
}

const char *
input_bytes(Input *input, uint64 offset, uint64 size)
{
	static const char nothing[BYTES_SLACK];

	if (extent_holds(&input->window, offset, size))
		return input->window.data + (offset - input->window.offset);
	if (extent_holds(&input->resident, offset, size))
		return input->resident.data + (offset - input->resident.offset);
	if (size == 0)
		return nothing;

	check_bounds(input, offset, size);
	input->window.data = NULL;

	char *data = buffer_reserve(&input->window_buffer, size);

	input_copy(input, offset, size, data);
	input->window = (Extent){data, offset, size};
	return data;
}
