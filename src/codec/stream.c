/*
 * Chooses among the encodings of integer streams, and dispatches to them.
 */
#include "codec/stream_encoding.h"

#include "vector/simd.h"

static const StreamEncoding *const encodings[STREAM_KINDS] = {
	[STREAM_CONSTANT] = &stream_constant, [STREAM_PACKED] = &stream_packed,
	[STREAM_PATCHED] = &stream_patched,   [STREAM_RUNS] = &stream_runs,
	[STREAM_DELTA] = &stream_delta,
};

const char *
stream_kind_name(StreamKind kind)
{
	return encodings[kind]->name;
}

/* Two halves are searched side by side, because each step must wait for the one before. */
SIMD_INLINE Range
range_of_values_body(const int64 *values, int count)
{
	const int64 *back = values + count / 2;
	Range first = RANGE_EMPTY;
	Range second = RANGE_EMPTY;

	for (int i = 0; i < count - count / 2; i++)
	{
		first = range_union(first, (Range){values[i], values[i]});
		second = range_union(second, (Range){back[i], back[i]});
	}
	return range_union(first, second);
}

SIMD_KERNEL(Range, range_of_values, (const int64 *values, int count), (values, count));

StreamPlan
stream_plan(const int64 *values, int count, uint32 enclosing)
{
	StreamPlan plan = {.values = values, .count = count, .enclosing = enclosing};
	uint32 best = PG_UINT32_MAX;

	plan.range = range_of_values(values, count);
	plan.packing = bitpack_choose(values, count, plan.range.min, plan.range.max);

	/* The later kinds nest a stream, so they cannot beat the size of its header. */
	for (int kind = 0; kind < STREAM_KINDS && best > sizeof(StreamHeader); kind++)
	{
		if (enclosing & (1U << kind))
			continue;

		uint32 size = encodings[kind]->estimate(&plan);
		uint32 cost = size + size * encodings[kind]->handicap / 100;

		if (cost < best)
		{
			best = cost;
			plan.kind = kind;
			plan.size = size;
		}
	}
	return plan;
}

static StreamHeader
encode_body(const int64 *values, int count, uint32 enclosing, StringInfo out)
{
	StreamPlan plan = stream_plan(values, count, enclosing);
	StreamHeader header = {.kind = plan.kind};
	int start = out->len;

	encodings[plan.kind]->encode(&plan, &header, out);
	header.size = out->len - start;
	return header;
}

StreamHeader
stream_encode(const int64 *values, int count, StringInfo out)
{
	return encode_body(values, count, 0, out);
}

void
stream_append(const int64 *values, int count, uint32 enclosing, StringInfo out)
{
	int start = out->len;

	bytes_extend(out, sizeof(StreamHeader));

	StreamHeader header = encode_body(values, count, enclosing, out);

	memcpy(out->data + start, &header, sizeof(header));
}

Stream
stream_take(Span *from, int count, uint32 enclosing)
{
	StreamHeader header;

	span_read(from, &header, sizeof(header));

	Stream stream = stream_open(&header, from, count);

	span_require(from, (enclosing & (1U << header.kind)) == 0,
	             "integer encoding is nested in itself");
	stream.enclosing = enclosing;
	return stream;
}

int64
stream_fetch(const Stream *stream, int index)
{
	return encodings[stream->header.kind]->fetch(stream, index);
}

Range
stream_decode(const Stream *stream, Rows rows, int64 *out)
{
	const StreamEncoding *encoding = encodings[stream->header.kind];
	Range range = RANGE_EMPTY;
	Stream pinned;

	if (rows.count == 0)
		return range;

	int needed = rows_at(rows, rows.count - 1) + 1;

	/* One read of everything beats several small ones. */
	if (stream->body.memory == NULL && (rows.count > 1 || stream->header.kind != STREAM_PACKED))
	{
		pinned = *stream;
		span_pin(&pinned.body);
		stream = &pinned;
	}
	if (rows.count > 1 && rows.count * encoding->fetch_cost >= needed)
		return encoding->decode(stream, needed, out);
	if (rows.count > 1 && encoding->pick != NULL)
		return encoding->pick(stream, rows, out);

	for (int i = 0; i < rows.count; i++)
	{
		int row = rows_at(rows, i);

		out[row] = encoding->fetch(stream, row);
		range = range_union(range, (Range){out[row], out[row]});
	}
	return range;
}

bool
stream_can_sift(const StreamHeader *header)
{
	return header->kind < STREAM_KINDS && encodings[header->kind]->sift != NULL &&
	       header->width <= BITPACK_MAX_SIFT_WIDTH;
}

bool
stream_sift(const Stream *stream, Range range, RowBits *within)
{
	return stream_can_sift(&stream->header) &&
	       encodings[stream->header.kind]->sift(stream, range, within);
}

SIMD_INLINE uint32
narrow_codes_body(const int64 *restrict wide, int count, uint32 *restrict codes)
{
	uint32 largest = 0;

	for (int i = 0; i < count; i++)
	{
		codes[i] = (uint32) wide[i];
		largest = Max(largest, codes[i]);
	}
	return largest;
}

static SIMD_KERNEL(uint32, narrow_codes, (const int64 *wide, int count, uint32 *codes),
                   (wide, count, codes));

uint32
stream_decode_codes(const Stream *stream, int count, int64 *scratch, uint32 *out)
{
	Packing packing = stream_packing(stream);
	uint32 largest;

	if (stream->header.kind == STREAM_PACKED &&
	    bitpack_unpack_codes(&packing, stream_packed_bytes(stream, count), count, out, &largest))
		return largest;
	stream_decode(stream, (Rows){NULL, count}, scratch);
	return narrow_codes(scratch, count, out);
}

SIMD_INLINE uint64
stream_sum_values_body(const int64 *values, int count)
{
	uint64 sum = 0;

	for (int i = 0; i < count; i++)
		sum += values[i];
	return sum;
}

SIMD_KERNEL(uint64, stream_sum_values, (const int64 *values, int count), (values, count));

uint64
stream_sum(const Stream *stream, int count)
{
	const StreamEncoding *encoding = encodings[stream->header.kind];
	int64 values[STREAM_CAPACITY];
	uint64 sum = 0;

	if (count == 0 || (encoding->sum != NULL && encoding->sum(stream, count, &sum)))
		return sum;
	stream_decode(stream, (Rows){NULL, count}, values);
	return stream_sum_values(values, count);
}
