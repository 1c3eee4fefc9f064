/*
 * Run-length streams: where each run of equal values starts, and a nested stream of the values.
 */
#include "codec/stream_encoding.h"

#include "vector/simd.h"

#ifdef SIMD_HAVE_AVX2
#include <immintrin.h>
#endif

#define NO_FIRST_RUN "first run of an integer stream is missing"

SIMD_INLINE int
count_runs_body(const int64 *values, int count)
{
	int64 runs = 1;

	for (int i = 1; i < count; i++)
		runs += values[i] != values[i - 1];
	return (int) runs;
}

static SIMD_KERNEL(int, count_runs, (const int64 *values, int count), (values, count));

static uint32
runs_estimate(StreamPlan *plan)
{
	int runs = count_runs(plan->values, plan->count);

	/* Shorter runs decode too slowly for what they save. */
	if (runs > plan->count / 2)
		return STREAM_UNSUITABLE;
	return positions_size(runs, plan->count) + sizeof(StreamHeader) +
	       bytes_for_bits(runs * plan->packing.width);
}

static void
runs_encode(const StreamPlan *plan, StreamHeader *header, StringInfo out)
{
	int64 values[VECTOR_SIZE];
	uint16 starts[VECTOR_SIZE];
	int runs = 1;

	values[0] = plan->values[0];
	starts[0] = 0;
	for (int i = 1; i < plan->count; i++)
	{
		values[runs] = plan->values[i];
		starts[runs] = i;
		runs += plan->values[i] != plan->values[i - 1];
	}
	header->positions = runs;
	positions_encode(starts, runs, plan->count, out);
	stream_append(values, runs, stream_nest(plan->enclosing, STREAM_RUNS), out);
}

/* Writes past each run's end, so that short runs take no branch that depends on their length. */
SIMD_INLINE void
expand_runs_body(const int64 *values, const uint16 *starts, int runs, int64 *out)
{
	typedef int64 Quad __attribute__((vector_size(4 * sizeof(int64)), aligned(sizeof(int64))));

	for (int run = 0; run < runs; run++)
	{
		Quad quad = {values[run], values[run], values[run], values[run]};
		int64 *next = out + starts[run];
		const int64 *end = out + starts[run + 1];

		do
		{
			*(Quad *) next = quad;
			*(Quad *) (next + 4) = quad;
			next += LANES_SLACK;
		} while (next < end);
	}
}

static SIMD_KERNEL(void, expand_runs,
                   (const int64 *values, const uint16 *starts, int runs, int64 *out),
                   (values, starts, runs, out));

#ifdef SIMD_HAVE_AVX2

/* Which of four values each of four rows has, by whether a run starts at the last three. */
#define PICK(value) 2 * (value), 2 * (value) + 1
#define PICKS(b, c, d)                                                                             \
	{                                                                                              \
		PICK(0), PICK(b), PICK((b) + (c)), PICK((b) + (c) + (d))                                   \
	}

static const int32 quad_picks[8][8] pg_attribute_aligned(32) = {
	PICKS(0, 0, 0), PICKS(1, 0, 0), PICKS(0, 1, 0), PICKS(1, 1, 0),
	PICKS(0, 0, 1), PICKS(1, 0, 1), PICKS(0, 1, 1), PICKS(1, 1, 1)};

/* Expands runs whose starts are a bitmap, in a time that does not depend on their number. */
static SIMD_TARGET_AVX2 void
expand_marked_avx2(const int64 *values, const char *starts, int count, int64 *out)
{
	for (int first = 0; first < count; first += 8, starts++)
	{
		uint32 eight = (uint8) *starts;

		for (int i = 0; i < 8; i += 4)
		{
			const int64 *current = values + __builtin_popcount(eight & ((2 << i) - 1)) - 1;
			__m256i picks = _mm256_load_si256((const __m256i *) quad_picks[eight >> (i + 1) & 7]);

			_mm256_storeu_si256(
				(__m256i *) (out + first + i),
				_mm256_permutevar8x32_epi32(_mm256_loadu_si256((const __m256i *) current), picks));
		}
		values += __builtin_popcount(eight);
	}
}

#else
#define expand_marked_avx2(values, starts, count, out) pg_unreachable()
#endif

static Range
runs_decode(const Stream *stream, int count, int64 *out)
{
	int64 values[STREAM_CAPACITY];
	uint16 starts[VECTOR_SIZE + 1];
	Span rest = stream->body;
	int runs = stream->header.positions;
	const char *bitmap = simd_use_avx2 ? positions_take_bitmap(stream, &rest) : NULL;

	if (bitmap == NULL)
		positions_decode(stream, &rest, starts);
	span_require(&rest, bitmap != NULL ? (*bitmap & 1) != 0 : starts[0] == 0, NO_FIRST_RUN);
	starts[runs] = stream->count;

	Stream nested = stream_take_nested(stream, &rest, runs);
	Range range = stream_decode(&nested, (Rows){NULL, runs}, values);

	if (bitmap != NULL)
		expand_marked_avx2(values, bitmap, count, out);
	else
		expand_runs(values, starts, runs, out);
	return range;
}

SIMD_INLINE bool
any_equal_body(const int64 *values, int count, int64 sought)
{
	int64 found = 0;

	for (int i = 0; i < count; i++)
		found |= -(int64) (values[i] == sought);
	return found != 0;
}

static SIMD_KERNEL(bool, any_equal, (const int64 *values, int count, int64 sought),
                   (values, count, sought));

bool
stream_runs_contain(const Stream *stream, const int64 *sought, int count)
{
	int64 values[STREAM_CAPACITY];
	Span rest = stream->body;
	int runs = stream->header.positions;
	bool found = false;

	span_take(&rest, positions_size(runs, stream->count));

	Stream nested = stream_take_nested(stream, &rest, runs);

	stream_decode(&nested, (Rows){NULL, runs}, values);
	for (int i = 0; i < count && !found; i++)
		found = any_equal(values, runs, sought[i]);
	return found;
}

static int64
runs_fetch(const Stream *stream, int index)
{
	Span rest = stream->body;
	bool found;
	int rank = positions_rank(stream, &rest, index, &found);
	Stream nested = stream_take_nested(stream, &rest, stream->header.positions);

	span_require(&rest, rank > 0, NO_FIRST_RUN);
	return stream_fetch(&nested, rank - 1);
}

/* A run that passes unlike the one before it flips the bits from its start on. */
static bool
runs_sift(const Stream *stream, Range range, RowBits *within)
{
	Span rest = stream->body;
	RowBits starts;
	RowBits runs;

	positions_take_bits(stream, &rest, &starts);
	span_require(&rest, (starts.words[0] & 1) != 0, NO_FIRST_RUN);

	Stream nested = stream_take_nested(stream, &rest, stream->header.positions);

	if (!stream_sift(&nested, range, &runs))
		return false;
	for (int word = VECTOR_SIZE / 64 - 1; word >= 0; word--)
		runs.words[word] ^= runs.words[word] << 1 | (word > 0 ? runs.words[word - 1] >> 63 : 0);
	positions_spread(&starts, &runs, within);

	uint64 before = 0;

	for (int word = 0; word < VECTOR_SIZE / 64; word++)
	{
		uint64 bits = within->words[word];

		for (int shift = 1; shift < 64; shift *= 2)
			bits ^= bits << shift;
		within->words[word] = bits ^ before;
		before = -(within->words[word] >> 63);
	}
	return true;
}

const StreamEncoding stream_runs = {
	.name = "run-length",
	.handicap = 25,
	.fetch_cost = 256,
	.estimate = runs_estimate,
	.encode = runs_encode,
	.decode = runs_decode,
	.fetch = runs_fetch,
	.sift = runs_sift,
};
