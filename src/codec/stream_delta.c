/*
 * Delta streams: a nested stream of the differences between neighbours.
 */
#include "codec/stream_encoding.h"

/* The first difference is free to choose. Repeating the second makes equal steps a constant. */
static void
take_differences(const StreamPlan *plan, int64 *differences)
{
	for (int i = 1; i < plan->count; i++)
		differences[i] = (int64) ((uint64) plan->values[i] - plan->values[i - 1]);
	differences[0] = plan->count > 1 ? differences[1] : 0;
}

/* Whether most sampled neighbours are much closer than the values' range. */
static bool
neighbours_are_close(const StreamPlan *plan)
{
	uint64 near = ((uint64) plan->range.max - plan->range.min) / 16;
	int close = 0;

	for (int i = 0; i < STREAM_SAMPLE_SIZE; i++)
	{
		const int64 *pair = plan->values + stream_sample_index(i, plan->count - 1);

		close += (uint64) pair[1] - pair[0] + near <= 2 * near;
	}
	return close >= STREAM_SAMPLE_SIZE * 3 / 4;
}

static uint32
delta_estimate(StreamPlan *plan)
{
	int64 differences[VECTOR_SIZE];

	if (plan->count < 2 || !neighbours_are_close(plan))
		return STREAM_UNSUITABLE;
	take_differences(plan, differences);
	return sizeof(StreamHeader) +
	       stream_plan(differences, plan->count, stream_nest(plan->enclosing, STREAM_DELTA)).size;
}

static void
delta_encode(const StreamPlan *plan, StreamHeader *header, StringInfo out)
{
	int64 differences[VECTOR_SIZE];

	take_differences(plan, differences);
	header->base = (int64) ((uint64) plan->values[0] - differences[0]);
	stream_append(differences, plan->count, stream_nest(plan->enclosing, STREAM_DELTA), out);
}

static Range
delta_decode(const Stream *stream, int count, int64 *out)
{
	Span rest = stream->body;
	Stream nested = stream_take_nested(stream, &rest, stream->count);
	Range steps = stream_decode(&nested, (Rows){NULL, count}, out);
	uint64 sum = stream->header.base;

#pragma GCC unroll 8
	for (int i = 0; i < count; i++)
		out[i] = (int64) (sum += out[i]);

	/* Values that only rise, by too little to wrap around, are bounded by their ends. */
	if (steps.min >= 0 && steps.max <= PG_INT64_MAX / VECTOR_SIZE && out[0] <= out[count - 1])
		return (Range){out[0], out[count - 1]};
	return range_of_values(out, count);
}

static int64
delta_fetch(const Stream *stream, int index)
{
	Span rest = stream->body;
	Stream nested = stream_take_nested(stream, &rest, stream->count);

	return (int64) (stream->header.base + stream_sum(&nested, index + 1));
}

const StreamEncoding stream_delta = {
	.name = "delta",
	.handicap = 35,
	.fetch_cost = VECTOR_SIZE,
	.estimate = delta_estimate,
	.encode = delta_encode,
	.decode = delta_decode,
	.fetch = delta_fetch,
};
