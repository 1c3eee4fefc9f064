/*
 * Takes the input for a stream of integers. If it decodes, fetching and adding up must agree with
 * decoding, the range must hold, and the values must survive being encoded again.
 */
#include "fuzz.h"

#include "codec/stream_encoding.h"

static void
decode_stream(MemorySource *memory, int count, int64 *values)
{
	int64 fetched[STREAM_CAPACITY];
	Input input;
	Span span = {.input = &input, .size = memory->source.size};

	input_init(&input, &memory->source);

	Stream stream = stream_take(&span, count, 0);
	Range range = stream_decode(&stream, (Rows){NULL, count}, values);

	for (int i = 0; i < count; i++)
		CHECK(values[i] >= range.min && values[i] <= range.max);
	stream_sift(&stream, (Range){values[0], values[count / 2]}, &(RowBits){0});
	for (int i = count - 1; i >= 0; i -= 1 + count / 8)
	{
		uint16 row = i;

		stream_decode(&stream, (Rows){&row, 1}, fetched);
		CHECK(fetched[row] == values[row]);
		CHECK(stream_sum(&stream, i) == stream_sum_values(values, i));
	}
}

static bool
try_decoding(MemorySource *memory, int count, int64 *values)
{
	static sigjmp_buf damage;

	memory->damage = &damage;
	if (sigsetjmp(damage, 0) != 0)
		return false;
	decode_stream(memory, count, values);
	return true;
}

void
fuzz_one(Bytes input)
{
	int count = (int) (1 + fuzz_number(&input, 2) % VECTOR_SIZE);
	MemorySource memory = check_source(input.data, input.size);
	int64 values[STREAM_CAPACITY];
	int64 again[STREAM_CAPACITY];
	StringInfoData bytes;

	if (!try_decoding(&memory, count, values))
		return;
	initStringInfo(&bytes);
	stream_append(values, count, 0, &bytes);
	memory = check_source(bytes.data, bytes.len);
	decode_stream(&memory, count, again);
	CHECK(memcmp(values, again, count * sizeof(int64)) == 0);
}
