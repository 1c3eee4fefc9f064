/*
 * Floats that were decimals before they were parsed, stored as integer / 10^scale. A second stream
 * holds what must be added to the bits of that quotient: zero for most values, and anything for the
 * exceptions, so every float comes back bit for bit.
 */
#include "codec/block.h"

#include <math.h>

#include "vector/scaled.h"
#include "vector/simd.h"

/*
 * The low bits of 1.5 * 2^52 + n are the integer n, for n below 2^51. This converts both ways in
 * instructions that AVX2 has.
 */
#define ROUNDER 6755399441055744.0
#define ROUNDER_BITS UINT64CONST(0x4338000000000000)
#define LARGEST_INTEGER 1e15

/* Corrections this small come from arithmetic on decimals, and cost only a few bits. */
#define SMALL_CORRECTION 2

typedef union Double
{
	float8 value;
	uint64 bits;
} Double;

typedef union Single
{
	float4 value;
	int32 bits;
} Single;

static inline float8
float_of_bits(int64 bits, bool single)
{
	return single ? (Single){.bits = (int32) bits}.value : (Double){.bits = bits}.value;
}

/* The lane of the float for `integer`. */
static inline int64
restore_float(int64 integer, float8 power, int64 correction, bool single)
{
	float8 quotient = ((Double){.bits = integer + ROUNDER_BITS}.value - ROUNDER) / power;

	if (single)
		return (int32) ((uint32) (Single){.value = (float4) quotient}.bits + (uint32) correction);
	return (int64) ((Double){.value = quotient}.bits + correction);
}

/* Returns the correction. A float that has no integer leaves `integer` as it is. */
static inline int64
split_float(int64 bits, float8 power, bool single, int64 *integer)
{
	float8 scaled = float_of_bits(bits, single) * power;

	if (fabs(scaled) < LARGEST_INTEGER)
		*integer = (int64) ((Double){.value = scaled + ROUNDER}.bits - ROUNDER_BITS);
	return (int64) ((uint64) bits - restore_float(*integer, power, 0, single));
}

/* The scale that stores a sample in the fewest bits, or -1 if none saves a quarter. */
static int
choose_scale(const int64 *bits, int count, bool single)
{
	int float_width = single ? 32 : 64;
	int best_cost = STREAM_SAMPLE_SIZE * float_width * 3 / 4;
	int best_scale = -1;

	for (int scale = 0; scale <= SCALED_MAX_DIGITS; scale++)
	{
		float8 power = (float8) (int64) scaled_power_of_ten(scale);
		Range range = RANGE_EMPTY;
		int exceptions = 0;
		int64 integer = 0;

		for (int i = 0; i < STREAM_SAMPLE_SIZE; i++)
		{
			int64 correction =
				split_float(bits[stream_sample_index(i, count)], power, single, &integer);

			if (correction < -SMALL_CORRECTION || correction > SMALL_CORRECTION)
				exceptions++;
			else
				range = range_union(range, (Range){integer, integer});
		}

		int cost = STREAM_SAMPLE_SIZE * bitpack_width((uint64) range.max - range.min) +
		           exceptions * 2 * float_width;

		if (cost < best_cost)
		{
			best_cost = cost;
			best_scale = scale;
		}
		if (exceptions == 0)
			break;
	}
	return best_scale;
}

bool
block_encode_decimal(BlockWriter *writer, const int64 *bits, int count, BlockEntry *entry)
{
	int64 integers[VECTOR_SIZE];
	int64 corrections[VECTOR_SIZE];
	bool single = writer->type->length == sizeof(float4);
	Range range = range_of_values(bits, count);
	int scale = range.min == range.max ? -1 : choose_scale(bits, count, single);

	if (scale < 0)
		return false;

	float8 power = (float8) (int64) scaled_power_of_ten(scale);
	int64 integer = 0;

	for (int i = 0; i < count; i++)
	{
		corrections[i] = split_float(bits[i], power, single, &integer);
		integers[i] = integer;
	}
	entry->kind = BLOCK_DECIMAL;
	entry->scale = scale;
	entry->stream = stream_encode(integers, count, writer->out);
	stream_append(corrections, count, 0, writer->out);
	return true;
}

SIMD_INLINE void
restore_floats_body(int64 *restrict lanes, const int64 *restrict corrections, int count,
                    float8 power, bool single)
{
	for (int i = 0; i < count; i++)
		lanes[i] = restore_float(lanes[i], power, corrections[i], single);
}

static SIMD_KERNEL(void, restore_floats,
                   (int64 * lanes, const int64 *corrections, int count, float8 power, bool single),
                   (lanes, corrections, count, power, single));

void
block_decode_decimal(Block *block, Rows rows, Lanes *out)
{
	int64 corrections[STREAM_CAPACITY];
	bool single = block->type->length == sizeof(float4);

	span_require(&block->rest,
	             block->entry->scale <= SCALED_MAX_DIGITS &&
	                 (single || block->type->length == sizeof(float8)),
	             "invalid block of floats");
	stream_decode(&block->stream, rows, out->values);
	block_decode_second(block, rows, corrections);

	float8 power = (float8) (int64) scaled_power_of_ten(block->entry->scale);

	if (rows.list == NULL)
	{
		restore_floats(out->values, corrections, rows.count, power, single);
		return;
	}
	for (int i = 0; i < rows.count; i++)
	{
		int row = rows.list[i];

		out->values[row] = restore_float(out->values[row], power, corrections[row], single);
	}
}
