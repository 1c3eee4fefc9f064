/*
 * Decoding vectors from a partial copy of their segment.
 */
#include "codec/segment_range.h"

#include "codec/segment_reader.h"

bool
segment_range_find(SegmentReader *reader, uint32 first, uint32 end, uint32 *from, uint32 *to)
{
	if (reader->index == NULL)
	{
		if (INPUT_GONE(&reader->input))
			return false;
		segment_reader_index(reader);
	}

	const SegmentIndex *index = reader->index;

	*from = segment_block_offset(index, first);
	*to = segment_block_offset(index, end);
	if (*from > *to || *to > reader->input.source->size || index->layout.dictionary_blocks > 0)
		input_corrupt(&reader->input, index->layout.index_offset, "block directory is invalid");
	return true;
}

const Vector *
segment_range_decode(SegmentReader *reader, uint32 vector, const Selection *wanted)
{
	/* Only a reader that takes vectors in turn reads ahead. */
	reader->next_vector = PG_UINT32_MAX;
	return segment_decode(reader, vector, wanted);
}
