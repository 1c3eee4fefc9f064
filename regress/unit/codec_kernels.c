/*
 * SQL-callable tests of the codec's smallest parts: integer streams and scaled numerics.
 */
#include "segment_check.h"

#include "codec/stream.h"
#include "vector/scaled.h"
#include "vector/simd.h"

#include "utils/numeric.h"

static void
check_packed_range(int width, const char *bytes, int count, uint64 *seed)
{
	int64 numbers[STREAM_CAPACITY];
	RowBits within;

	bitpack_unpack(&(Packing){0, 1, width}, bytes, count, numbers);

	int64 a = numbers[check_random(seed) % count];
	int64 b = numbers[check_random(seed) % count];

	bitpack_sift(width, bytes, count, Min(a, b), Max(a, b), &within);
	for (int i = 0; i < count; i++)
		CHECK((within.words[i / 64] >> i % 64 & 1) ==
		      (numbers[i] >= Min(a, b) && numbers[i] <= Max(a, b)));
}

static void
check_packing(const Packing *packing, int count, uint64 *seed)
{
	int64 values[VECTOR_SIZE];
	int64 unpacked[STREAM_CAPACITY];
	StringInfoData bytes;

	for (int i = 0; i < count; i++)
		values[i] = (int64) (packing->base +
		                     packing->step * (check_random(seed) & bitpack_mask(packing->width)));
	initStringInfo(&bytes);
	bitpack_pack(packing, values, count, &bytes);
	CHECK(bytes.len == (int) bytes_for_bits(count * packing->width));
	for (int twin = 0; twin < 2; twin++)
	{
		simd_use_avx2 = false;
		if (twin == 1)
			simd_init();
		memset(unpacked, 0, sizeof(unpacked));
		bitpack_unpack(packing, bytes.data, count, unpacked);
		CHECK(memcmp(values, unpacked, count * sizeof(int64)) == 0);
		if (packing->width > 0 && packing->width <= BITPACK_MAX_SIFT_WIDTH)
			check_packed_range(packing->width, bytes.data, count, seed);
	}
	pfree(bytes.data);
}

/* Every width, with small and large steps. Returns the number of packings checked. */
PG_FUNCTION_INFO_V1(codec_bitpack);
PGDLLEXPORT Datum
codec_bitpack(PG_FUNCTION_ARGS)
{
	uint64 seed = PG_GETARG_INT32(0);
	int checked = 0;

	for (int width = 0; width <= 64; width += width < BITPACK_MAX_NARROW_WIDTH ? 1 : 8)
		for (int step_width = 0; step_width + width <= 64; step_width += 6, checked++)
		{
			Packing packing = {(int64) check_random(&seed),
			                   1 + (check_random(&seed) & bitpack_mask(step_width) >> 1), width};

			check_packing(&packing, VECTOR_SIZE, &seed);
			check_packing(&packing, (int) (1 + check_random(&seed) % VECTOR_SIZE), &seed);
		}
	PG_RETURN_INT32(checked);
}

/* A random mixture of runs, trends, common divisors and outliers. */
static void
make_series(int64 *values, int count, uint64 *seed)
{
	uint64 noise = bitpack_mask((int) (check_random(seed) % 65) >> check_random(seed) % 4);
	uint64 step = check_random(seed) % 2 == 0 ? 1 : check_random(seed) % 1000;
	uint64 run = UINT64CONST(1) << check_random(seed) % 16 / 2 * (check_random(seed) % 2);
	uint64 rarity = UINT64CONST(2) << check_random(seed) % 14;
	uint64 level = check_random(seed) >> check_random(seed) % 64;
	bool trend = check_random(seed) % 2 == 0;
	uint64 value = level;

	for (int i = 0; i < count; i++)
	{
		if (check_random(seed) % run == 0)
			value = (trend ? value : level) + step * (check_random(seed) & noise);
		values[i] = (int64) (check_random(seed) % rarity == 0 ? check_random(seed) : value);
	}
}

/* With bounds on and beside the values, and the extremes; many such ranges are empty. */
static void
check_sifting(const Stream *stream, const int64 *values)
{
	uint64 seed = values[0];

	for (int round = 0; round < 12; round++)
	{
		int64 ends[2];
		RowBits within;

		for (int end = 0; end < 2; end++)
			ends[end] =
				(int64) (values[check_random(&seed) % stream->count] + check_random(&seed) % 3 - 1);

		Range range = {round % 4 == 1 ? PG_INT64_MIN : ends[0],
		               round % 4 == 2 ? PG_INT64_MAX : ends[round % 4 != 3]};

		if (!stream_sift(stream, range, &within))
		{
			CHECK(stream->header.kind != STREAM_CONSTANT);
			CHECK(stream->header.kind != STREAM_PACKED ||
			      stream->header.width > BITPACK_MAX_SIFT_WIDTH);
			return;
		}
		for (int i = 0; i < stream->count; i++)
			CHECK((within.words[i / 64] >> i % 64 & 1) ==
			      (values[i] >= range.min && values[i] <= range.max));
	}
}

static StreamKind
check_stream(const int64 *values, int count)
{
	int64 decoded[STREAM_CAPACITY];
	StringInfoData bytes;
	Input input;

	initStringInfo(&bytes);

	StreamHeader header = stream_encode(values, count, &bytes);
	MemorySource memory = check_source(bytes.data, bytes.len);
	Span span = {.input = &input, .size = bytes.len};

	input_init(&input, &memory.source);

	Stream stream = stream_open(&header, &span, count);
	Range range = stream_decode(&stream, (Rows){NULL, count}, decoded);

	for (int i = 0; i < count; i++)
		CHECK(decoded[i] == values[i] && values[i] >= range.min && values[i] <= range.max);
	memset(decoded, 0, sizeof(decoded));
	for (int i = count - 1; i >= 0; i -= 37)
	{
		uint16 row = i;

		stream_decode(&stream, (Rows){&row, 1}, decoded);
		CHECK(decoded[row] == values[row]);
	}
	check_sifting(&stream, values);
	input_free(&input);
	pfree(bytes.data);
	return header.kind;
}

/* Round-trips one seeded series, and returns the encoding that was chosen. */
PG_FUNCTION_INFO_V1(codec_stream);
PGDLLEXPORT Datum
codec_stream(PG_FUNCTION_ARGS)
{
	uint64 seed = (uint64) PG_GETARG_INT32(0) << 32;
	int count =
		check_random(&seed) % 2 ? VECTOR_SIZE : (int) (1 + check_random(&seed) % VECTOR_SIZE);
	int64 values[VECTOR_SIZE];

	make_series(values, count, &seed);
	simd_use_avx2 = false;

	StreamKind kind = check_stream(values, count);

	simd_init();
	CHECK(check_stream(values, count) == kind);
	PG_RETURN_CSTRING(stream_kind_name(kind));
}

/* Splits and rebuilds a numeric. Returns the bits that it needs, or 0 if it cannot be scaled. */
PG_FUNCTION_INFO_V1(codec_scaled);
PGDLLEXPORT Datum
codec_scaled(PG_FUNCTION_ARGS)
{
	Datum numeric = NumericGetDatum(PG_GETARG_NUMERIC(0));
	int128 wide;
	int64 narrow;
	int wide_scale;
	int scale;
	bool fits = scaled_from_numeric(numeric, &narrow, &scale);

	if (!scaled_wide_from_numeric(numeric, &wide, &wide_scale))
	{
		CHECK(!fits);
		PG_RETURN_INT32(0);
	}
	CHECK(!fits || (narrow == wide && scale == wide_scale));
	CHECK(memcmp(DatumGetPointer(scaled_to_numeric(wide, wide_scale)), DatumGetPointer(numeric),
	             VARSIZE(DatumGetPointer(numeric))) == 0);
	PG_RETURN_INT32(fits ? 64 : 128);
}
