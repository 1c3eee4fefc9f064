/*
 * Streams in a frame of reference: a constant, bit-packed numbers, and bit-packed numbers whose
 * outliers are patched in from a nested stream, so that they do not widen all the others.
 */
#include "codec/stream_encoding.h"

#include "vector/simd.h"

static uint32
constant_estimate(StreamPlan *plan)
{
	return plan->range.min == plan->range.max ? 0 : STREAM_UNSUITABLE;
}

static void
constant_encode(const StreamPlan *plan, StreamHeader *header, StringInfo out)
{
	header->base = plan->range.min;
}

SIMD_INLINE void
repeat_value_body(int64 value, int count, int64 *out)
{
	for (int i = 0; i < count; i++)
		out[i] = value;
}

static SIMD_KERNEL(void, repeat_value, (int64 value, int count, int64 *out), (value, count, out));

static Range
constant_decode(const Stream *stream, int count, int64 *out)
{
	repeat_value(stream->header.base, count, out);
	return (Range){stream->header.base, stream->header.base};
}

static int64
constant_fetch(const Stream *stream, int index)
{
	return stream->header.base;
}

static bool
constant_sum(const Stream *stream, int count, uint64 *sum)
{
	*sum = (uint64) stream->header.base * count;
	return true;
}

static bool
constant_sift(const Stream *stream, Range range, RowBits *within)
{
	row_bits_fill(within, stream->header.base >= range.min && stream->header.base <= range.max);
	return true;
}

const StreamEncoding stream_constant = {
	.name = "constant",
	.fetch_cost = 32,
	.estimate = constant_estimate,
	.encode = constant_encode,
	.decode = constant_decode,
	.fetch = constant_fetch,
	.sum = constant_sum,
	.sift = constant_sift,
};

static uint32
packed_estimate(StreamPlan *plan)
{
	return bytes_for_bits(plan->count * plan->packing.width);
}

static void
packed_encode(const StreamPlan *plan, StreamHeader *header, StringInfo out)
{
	header->base = plan->packing.base;
	header->step = plan->packing.step;
	header->width = plan->packing.width;
	bitpack_pack(&plan->packing, plan->values, plan->count, out);
}

static Range
packing_range(Packing packing)
{
	Range range = {.min = packing.base};
	uint64 spread;

	if (__builtin_mul_overflow(bitpack_mask(packing.width), packing.step, &spread) ||
	    __builtin_add_overflow(packing.base, spread, &range.max))
		return RANGE_ANY;
	return range;
}

static Range
packed_decode(const Stream *stream, int count, int64 *out)
{
	Packing packing = stream_packing(stream);

	bitpack_unpack(&packing, stream_packed_bytes(stream, count), count, out);
	return packing_range(packing);
}

static Range
packed_pick(const Stream *stream, Rows rows, int64 *out)
{
	const Packing packing = stream_packing(stream);
	const char *bytes = stream_packed_bytes(stream, rows_at(rows, rows.count - 1) + 1);

	for (int i = 0; i < rows.count; i++)
	{
		uint32 row = rows_at(rows, i);
		uint32 bit = row * packing.width;

		out[row] = bitpack_extract(&packing, bytes + bit / 8, (int) (bit % 8));
	}
	return packing_range(packing);
}

static int64
packed_fetch(const Stream *stream, int index)
{
	Packing packing = stream_packing(stream);
	int bit = index * packing.width;

	return bitpack_extract(
		&packing, span_bytes(&stream->body, bit / 8, bytes_for_bits(bit % 8 + packing.width)),
		bit % 8);
}

static bool
packed_sum(const Stream *stream, int count, uint64 *sum)
{
	Packing packing = stream_packing(stream);

	if (packing.width > BITPACK_MAX_SUM_WIDTH)
		return false;
	*sum = bitpack_sum(&packing, stream_packed_bytes(stream, count), count);
	return true;
}

/* The range is turned into one of the packed numbers. */
static bool
packed_sift(const Stream *stream, Range range, RowBits *within)
{
	Packing packing = stream_packing(stream);

	if (packing.width == 0 || packing.step == 0 || range.max < packing.base)
		return constant_sift(stream, range, within);

	uint64 low = range.min > packing.base ? (uint64) range.min - packing.base : 0;
	uint64 high = (uint64) range.max - packing.base;

	if (packing.step > 1)
	{
		low = low / packing.step + (low % packing.step != 0);
		high /= packing.step;
	}
	high = Min(high, bitpack_mask(packing.width));
	if (low > high || high - low == bitpack_mask(packing.width))
		row_bits_fill(within, low <= high);
	else
		bitpack_sift(packing.width, stream_packed_bytes(stream, stream->count), stream->count,
		             (uint32) low, (uint32) high, within);
	return true;
}

const StreamEncoding stream_packed = {
	.name = "bit-packing",
	.fetch_cost = 16,
	.estimate = packed_estimate,
	.encode = packed_encode,
	.decode = packed_decode,
	.fetch = packed_fetch,
	.pick = packed_pick,
	.sum = packed_sum,
	.sift = packed_sift,
};

/* Sorts by counting, which has no branch to mispredict. */
SIMD_INLINE void
sort_sample_body(const int64 *sample, int64 *sorted)
{
	for (int i = 0; i < STREAM_SAMPLE_SIZE; i++)
		sorted[i] = PG_INT64_MIN;
	for (int i = 0; i < STREAM_SAMPLE_SIZE; i++)
	{
		int64 rank = 0;

		for (int j = 0; j < STREAM_SAMPLE_SIZE; j++)
			rank += sample[j] < sample[i];
		sorted[rank] = sample[i];
	}

	/* Equal values shared a rank and left gaps behind it. */
	for (int i = 1; i < STREAM_SAMPLE_SIZE; i++)
		sorted[i] = Max(sorted[i], sorted[i - 1]);
}

static SIMD_KERNEL(void, sort_sample, (const int64 *sample, int64 *sorted), (sample, sorted));

SIMD_INLINE int
count_outliers_body(const int64 *values, int count, Range inliers)
{
	int64 outliers = 0;

	for (int i = 0; i < count; i++)
		outliers += (values[i] < inliers.min) | (values[i] > inliers.max);
	return (int) outliers;
}

static SIMD_KERNEL(int, count_outliers, (const int64 *values, int count, Range inliers),
                   (values, count, inliers));

static uint32
patched_size(const StreamPlan *plan, int width, int outliers)
{
	return bytes_for_bits(plan->count * width + outliers * plan->packing.width) +
	       positions_size(outliers, plan->count) + sizeof(StreamHeader);
}

static Range
narrowest_window(const int64 *sorted, int left_out)
{
	Range best = RANGE_ANY;

	for (int first = 0; first <= left_out; first++)
	{
		Range window = {sorted[first], sorted[first + STREAM_SAMPLE_SIZE - 1 - left_out]};

		if ((uint64) window.max - window.min < (uint64) best.max - best.min)
			best = window;
	}
	return best;
}

/* Uses the room that `width` bits leave around a window for values that the sample missed. */
static Range
widen_window(const StreamPlan *plan, Range window, int width)
{
	uint64 step = plan->packing.step;
	uint64 room = bitpack_mask(width) - ((uint64) window.max - window.min) / step;
	uint64 below = Min(room / 2, ((uint64) window.min - plan->range.min) / step);
	uint64 above = Min(room - below, ((uint64) plan->range.max - window.max) / step);

	return (Range){(int64) (window.min - below * step), (int64) (window.max + above * step)};
}

static uint32
patched_estimate(StreamPlan *plan)
{
	static const int choices[] = {0, 1, 2, 4, 7, 11, 16}; /* samples to leave out */
	int64 sample[STREAM_SAMPLE_SIZE];
	int64 sorted[STREAM_SAMPLE_SIZE];
	uint32 best_size = packed_estimate(plan);
	int best_width = -1;

	for (int i = 0; i < STREAM_SAMPLE_SIZE; i++)
		sample[i] = plan->values[stream_sample_index(i, plan->count)];
	sort_sample(sample, sorted);

	for (Size i = 0; i < lengthof(choices); i++)
	{
		Range window = narrowest_window(sorted, choices[i]);
		int width = bitpack_width(((uint64) window.max - window.min) / plan->packing.step);
		int outliers = (2 * choices[i] + 1) * plan->count / (2 * STREAM_SAMPLE_SIZE);
		uint32 size = patched_size(plan, width, outliers);

		if (size < best_size)
		{
			best_size = size;
			best_width = width;
			plan->inliers = widen_window(plan, window, width);
		}
	}
	if (best_width < 0)
		return STREAM_UNSUITABLE;
	return patched_size(plan, best_width, count_outliers(plan->values, plan->count, plan->inliers));
}

static void
patched_encode(const StreamPlan *plan, StreamHeader *header, StringInfo out)
{
	int64 inliers[VECTOR_SIZE];
	int64 outliers[VECTOR_SIZE];
	uint16 positions[VECTOR_SIZE];
	Range window = plan->inliers;
	int first = 0;
	int count = 0;

	while (plan->values[first] < window.min || plan->values[first] > window.max)
		first++;
	for (int i = 0; i < plan->count; i++)
	{
		int64 value = plan->values[i];
		bool outside = (uint64) value - window.min > (uint64) window.max - window.min;

		inliers[i] = value;
		outliers[count] = value;
		positions[count] = i;
		count += outside;
	}
	for (int i = 0; i < count; i++)
		inliers[positions[i]] = plan->values[first];

	/* Without the outliers the values may have a larger common divisor. */
	StreamPlan packed = {.values = inliers, .count = plan->count};

	window = range_of_values(inliers, plan->count);
	packed.packing = bitpack_choose(inliers, plan->count, window.min, window.max);
	packed_encode(&packed, header, out);
	header->positions = count;
	positions_encode(positions, count, plan->count, out);
	stream_append(outliers, count, stream_nest(plan->enclosing, STREAM_PATCHED), out);
}

static Span
after_packed_numbers(const Stream *stream)
{
	Span rest = stream->body;

	span_take(&rest, bytes_for_bits(stream->count * stream->header.width));
	return rest;
}

/* Writes the outliers over what stands in for them, and returns their range. */
static Range
apply_patches(const Stream *stream, int64 *out)
{
	int64 outliers[STREAM_CAPACITY];
	uint16 positions[VECTOR_SIZE];
	Span rest = after_packed_numbers(stream);

	positions_decode(stream, &rest, positions);

	Stream nested = stream_take_nested(stream, &rest, stream->header.positions);
	Range range = stream_decode(&nested, (Rows){NULL, nested.count}, outliers);
	int i = 0;

	/* One load gives four places, so that no store waits for the one before it. */
	for (; i + 4 <= nested.count; i += 4)
	{
		uint64 places = bytes_load64((const char *) (positions + i));

		for (int j = 0; j < 4; j++)
			out[(uint16) (places >> 16 * j)] = outliers[i + j];
	}
	for (; i < nested.count; i++)
		out[positions[i]] = outliers[i];
	return range;
}

static Range
patched_decode(const Stream *stream, int count, int64 *out)
{
	Range inliers = stream->header.width == 0 ? constant_decode(stream, count, out)
	                                          : packed_decode(stream, count, out);

	return range_union(inliers, apply_patches(stream, out));
}

static Range
patched_pick(const Stream *stream, Rows rows, int64 *out)
{
	Range inliers = packed_pick(stream, rows, out);

	return range_union(inliers, apply_patches(stream, out));
}

static int64
patched_fetch(const Stream *stream, int index)
{
	Span rest = after_packed_numbers(stream);
	bool found;
	int rank = positions_rank(stream, &rest, index, &found);

	if (!found)
		return packed_fetch(stream, index);

	Stream nested = stream_take_nested(stream, &rest, stream->header.positions);

	return stream_fetch(&nested, rank - 1);
}

/* Adds up all the packed numbers, and takes back those that stand in for outliers. */
static bool
patched_sum(const Stream *stream, int count, uint64 *sum)
{
	uint16 positions[VECTOR_SIZE];
	Span rest = after_packed_numbers(stream);
	int outliers = 0;
	bool found;

	if (!packed_sum(stream, count, sum))
		return false;
	if (stream->header.width == 0)
	{
		outliers = positions_rank(stream, &rest, count - 1, &found);
		*sum -= (uint64) stream->header.base * outliers;
	}
	else
	{
		positions_decode(stream, &rest, positions);
		while (outliers < stream->header.positions && positions[outliers] < count)
			*sum -= packed_fetch(stream, positions[outliers++]);
	}

	Stream nested = stream_take_nested(stream, &rest, stream->header.positions);

	*sum += stream_sum(&nested, outliers);
	return true;
}

static bool
patched_sift(const Stream *stream, Range range, RowBits *within)
{
	Span rest = after_packed_numbers(stream);
	RowBits positions;
	RowBits outliers;
	RowBits patches;

	positions_take_bits(stream, &rest, &positions);

	Stream nested = stream_take_nested(stream, &rest, stream->header.positions);

	if (!stream_sift(&nested, range, &outliers))
		return false;
	positions_spread(&positions, &outliers, &patches);
	packed_sift(stream, range, within);
	for (int word = 0; word < VECTOR_SIZE / 64; word++)
		within->words[word] = (within->words[word] & ~positions.words[word]) | patches.words[word];
	return true;
}

const StreamEncoding stream_patched = {
	.name = "outliers",
	.handicap = 15,
	.fetch_cost = 16,
	.estimate = patched_estimate,
	.encode = patched_encode,
	.decode = patched_decode,
	.fetch = patched_fetch,
	.pick = patched_pick,
	.sum = patched_sum,
	.sift = patched_sift,
};
