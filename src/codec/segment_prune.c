/*
 * Answers from a segment's zone maps, bloom filters, dictionary and runs, without decoding a
 * vector.
 */
#include "codec/segment_reader.h"

#include "codec/bloom.h"
#include "codec/toasted_list.h"
#include "vector/scaled.h"

#include "miscadmin.h"

/* A dictionary is searched only if that is cheap next to scanning its segment. */
#define MAX_SEARCHED_BYTES (64 * 1024)
#define MAX_COMPARISONS 16384

/* From this many probes on, a filter is read whole. */
#define MANY_PROBES 8

/* Searching runs for more values than this costs about what decoding them does. */
#define MAX_SOUGHT_IN_RUNS 4

/* The zone map has taken toasted values for NULLs, and knows no bounds on them. */
static void
count_toasted_in(SegmentReader *reader, int group, Zone *zone)
{
	uint32 toasted = toasted_count(reader, group);

	if (toasted > zone->nulls)
		input_corrupt(&reader->input, sizeof(SegmentHeader), "zone map has too few NULLs");
	if (toasted > 0)
		*zone = (Zone){.rows = zone->rows, .nulls = zone->nulls - toasted};
}

/* The vectors' zone maps are numbered on from the last chunk group's. */
static pg_noinline void
read_zone(SegmentReader *reader, int group)
{
	const SegmentLayout *layout = segment_reader_layout(reader);
	uint32 size = zone_map_record_size(layout->header.bound_size);
	uint32 at = (group + 1) * size;
	uint32 rows = layout->header.rows;

	Assert(group >= SEGMENT_WHOLE && sizeof(SegmentHeader) + at < layout->index_offset);
	if (reader->zones == NULL)
	{
		uint32 total = layout->index_offset - sizeof(SegmentHeader);
		char *zones = buffer_reserve(&reader->zone_buffer, total);

		input_copy(&reader->input, sizeof(SegmentHeader), total, zones);
		reader->zones = zones;
	}
	if (group >= (int) layout->groups)
		rows = Min(layout->vector_rows, rows - (group - layout->groups) * layout->vector_rows);
	else if (group != SEGMENT_WHOLE)
		rows = Min(layout->group_rows, rows - group * layout->group_rows);
	zone_map_decode(&reader->type, &layout->header,
	                (Span){&reader->input, reader->zones + at, sizeof(SegmentHeader) + at, size},
	                rows, &reader->zone);
	if (unlikely(toasted_in_layout(layout)))
		count_toasted_in(reader, group, &reader->zone.zone);
}

const Zone *
segment_zone(SegmentReader *reader, int group)
{
	if (INPUT_GONE(&reader->input))
		return NULL;
	read_zone(reader, group);
	return &reader->zone.zone;
}

bool
segment_has_vector_zones(const SegmentReader *reader)
{
	Assert(reader->has_layout);
	return (reader->layout.header.flags & SEGMENT_HAS_VECTOR_ZONES) != 0;
}

const Zone *
segment_vector_zone(SegmentReader *reader, uint32 vector)
{
	Assert(segment_has_vector_zones(reader));
	return segment_zone(reader, (int) (reader->layout.groups + vector));
}

Span
segment_reader_bloom(SegmentReader *reader, uint32 group)
{
	const SegmentHeader *header = &segment_reader_layout(reader)->header;
	bool usable = header->order == reader->type.order && header->order != ORDER_NONE;
	uint32 size = usable ? header->bloom_blocks * sizeof(BloomBlock) : 0;

	return (Span){
		.input = &reader->input, .offset = header->blocks_end + group * size, .size = size};
}

static bool
filter_may_contain(SegmentReader *reader, uint32 group, const Datum *values, int count)
{
	Span filter = segment_reader_bloom(reader, group);

	if (filter.size == 0)
		return true;
	CHECK_FOR_INTERRUPTS();
	if (count >= MANY_PROBES)
		span_pin(&filter);
	for (int i = 0; i < count; i++)
		if (bloom_may_contain(&reader->type, &filter, values[i]))
			return true;
	return false;
}

static bool
dictionary_is_searchable(SegmentReader *reader, int count)
{
	uint64 size = segment_reader_layout(reader)->header.dictionary_size;

	if (size == 0 || size * count > MAX_COMPARISONS)
		return false;

	const SegmentIndex *index = segment_reader_index(reader);

	return segment_block_offset(index, index->layout.dictionary_blocks) -
	           segment_block_offset(index, 0) <=
	       MAX_SEARCHED_BYTES;
}

static bool
dictionary_contains(SegmentReader *reader, const Datum *values, int count)
{
	const Lanes *entries = &segment_reader_dictionary(reader)->lanes;
	int32 numeric[SCALED_NUMERIC_SIZE / sizeof(int32)];

	for (uint32 code = 0; code < reader->layout.header.dictionary_size; code++)
	{
		Datum entry = (Datum) entries->values[code];

		if (entries->lanes == LANES_SCALED)
		{
			scaled_write_numeric(entries->values[code], entries->scale, (char *) numeric);
			entry = PointerGetDatum(numeric);
		}
		for (int i = 0; i < count; i++)
			if (column_type_compare(&reader->type, entry, values[i]) == 0)
				return true;
	}
	return false;
}

/* Only a group whose vectors are all runs of integers is searched. */
static bool
runs_may_contain(SegmentReader *reader, uint32 group, const Datum *values, int count)
{
	if (reader->type.order != ORDER_SIGNED || count > MAX_SOUGHT_IN_RUNS)
		return true;

	const SegmentIndex *index = segment_reader_index(reader);
	uint32 first = index->layout.dictionary_blocks + group * reader->shape.group_vectors;
	uint32 end = Min(first + reader->shape.group_vectors, index->layout.blocks);
	Block block;

	for (uint32 number = first; number < end; number++)
		if (index->directory[number].kind != BLOCK_INTEGERS ||
		    index->directory[number].stream.kind != STREAM_RUNS)
			return true;
	for (uint32 number = first; number < end; number++)
	{
		segment_reader_read_ahead(reader, number, end);
		segment_open_block(index, &reader->input, &reader->type, number, VECTOR_SIZE, &block);
		if (stream_runs_contain(&block.stream, (const int64 *) values, count))
			return true;
	}
	return false;
}

static pg_noinline bool
may_contain(SegmentReader *reader, int group, const Datum *values, int count)
{
	/* The dictionary is one of residuals, whatever type the column has become. */
	if (segment_has_fields(segment_reader_layout(reader)) || toasted_count(reader, group) > 0)
		return true;
	if (group != SEGMENT_WHOLE)
		return filter_may_contain(reader, group, values, count) &&
		       runs_may_contain(reader, group, values, count);
	if (dictionary_is_searchable(reader, count))
		return dictionary_contains(reader, values, count);
	for (uint32 each = 0; each < reader->layout.groups; each++)
		if (filter_may_contain(reader, each, values, count))
			return true;
	return false;
}

bool
segment_may_contain(SegmentReader *reader, int group, const Datum *values, int count)
{
	if (reader->type.order == ORDER_NONE)
		return true;
	if (INPUT_GONE(&reader->input))
		return true;
	return may_contain(reader, group, values, count);
}
