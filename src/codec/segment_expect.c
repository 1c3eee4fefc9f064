/*
 * Tells a segment's source which of its bytes a scan is going to decode.
 */
#include "codec/field_table.h"

static void
expect_blocks(SegmentReader *reader, uint32 first, uint32 end)
{
	SegmentSource *source = reader->input.source;
	uint32 from = segment_block_offset(reader->index, first);
	uint32 to = segment_block_offset(reader->index, end);

	/* It is for decoding to report a damaged directory. */
	if (from < to && to <= source->size)
		source->expect(source, from, to - from);
}

static void
expect_vectors(SegmentReader *reader, const uint64 *vectors, uint32 first, uint32 end)
{
	uint32 leading = segment_reader_index(reader)->layout.dictionary_blocks;

	Assert(leading + end <= reader->layout.blocks);
	expect_blocks(reader, 0, leading);
	for (uint32 vector = first; vector < end; vector++)
		if (vectors[vector / 64] >> vector % 64 & 1)
			expect_blocks(reader, leading + vector, leading + vector + 1);
}

static pg_noinline void
expect_parts(SegmentReader *reader, const SegmentReader *model, const uint64 *vectors, uint32 first,
             uint32 end)
{
	bool has_fields = segment_has_fields(segment_reader_layout(reader));

	if (!has_fields || fields_needed_residuals(model))
		expect_vectors(reader, vectors, first, end);
	for (int field = 0; has_fields && field < (int) fields_table(reader)->count; field++)
	{
		SegmentReader *part = fields_open_if_needed(reader, field, model);

		if (part != NULL)
			segment_expect(part, NULL, vectors, first, end);
	}
}

void
segment_expect(SegmentReader *reader, const SegmentReader *model, const uint64 *vectors,
               uint32 first, uint32 end)
{
	if (!INPUT_GONE(&reader->input))
		expect_parts(reader, model, vectors, first, end);
}
