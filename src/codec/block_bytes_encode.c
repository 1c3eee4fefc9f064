/*
 * Writes by-reference values as a stream of lengths and their bytes: plain, as symbols, or in
 * compressed frames. Headers, terminators and padding are not stored.
 */
#include "codec/block.h"

#include "codec/frame.h"

#include "miscadmin.h"

#define SAMPLE_SIZE 32768
#define SAMPLE_PIECES 4096
#define SAMPLE_PIECE_SIZE 512

/* Less text than this does not repay a symbol table. */
#define SYMBOLS_MIN_TOTAL 16384

/* Compressing less than this in short values saves too little to slow every lookup for. */
#define FRAMES_MIN_TOTAL 16384

/* Larger blocks are not worth a copy, and a long wait for interrupts. */
#define SYMBOLS_MAX_BLOCK ((Size) 8 * 1024 * 1024)

#define COPY_PIECE_SIZE ((Size) 1024 * 1024)

/* Copies pieces of values from all over the segment. */
static Strings
take_sample(const ColumnType *type, const Values *values, Size size)
{
	Strings sample = {.text = palloc0(size + SAMPLE_PIECE_SIZE + 1 + BYTES_SLACK),
	                  .lengths = palloc(SAMPLE_PIECES * sizeof(int64))};

	for (uint32 i = 0; i < 16 * SAMPLE_PIECES && sample.count < SAMPLE_PIECES && sample.size < size;
	     i++)
	{
		Bytes value = values_bytes(type, values, stream_sample_index(i, values->count));
		Size length = Min(value.size, SAMPLE_PIECE_SIZE);

		if (length > 0)
			strings_append(
				&sample,
				(Bytes){value.data + bytes_hash_word(i) % (value.size - length + 1), length});
	}
	return sample;
}

/* Trains symbols, and keeps them if they save enough. Returns the size of `total` bytes then. */
static Size
plan_symbols(BlockWriter *writer, const Values *values, Size total)
{
	Strings sample = take_sample(writer->type, values, Min(total / 4, SAMPLE_SIZE));
	SymbolEncoder *encoder = symbols_train(&sample);
	Size encoded =
		symbols_encode(encoder, &sample, buffer_reserve(&writer->scratch, 2 * sample.size));
	Size size = total * (encoded + 1) / (sample.size - sample.count + 1) + sizeof(SymbolTable);

	if (size > total * 3 / 4)
		return total;
	writer->symbols = encoder;
	return size;
}

/* Compresses a frame's worth of neighbouring values at a few places. */
static FrameTrial
try_frames(BlockWriter *writer, const Values *values, Size total)
{
	char *raw = palloc(FRAME_TARGET_SIZE);
	char *compressed = palloc(FRAME_TARGET_SIZE);
	Size places = total < 32 * (Size) FRAME_TARGET_SIZE ? 1 : 4;
	FrameTrial trial = {0};

	for (Size place = 0; place < places; place++)
	{
		Size size = 0;

		for (uint32 row = place * values->count / places;
		     row < values->count && size < FRAME_TARGET_SIZE; row++)
		{
			Bytes value = values_bytes(writer->type, values, row);
			Size length = Min(value.size, FRAME_TARGET_SIZE - size);

			memcpy(raw + size, value.data + (value.size - length) / 2, length);
			size += length;
		}
		trial.raw_size += size;
		trial.compressed_size += frame_compress(writer->options, (Bytes){raw, size}, compressed);
	}
	trial.raw_size /= places;
	trial.compressed_size = trial.compressed_size / places + sizeof(FrameEntry);
	return trial;
}

void
block_plan_bytes(BlockWriter *writer, const Values *values)
{
	Size total = 0;
	Size in_long_values = 0;

	for (uint32 row = 0; row < values->count; row++)
	{
		Size size = values_bytes(writer->type, values, row).size;

		total += size;
		in_long_values += size >= FRAME_LONG_VALUE ? size : 0;
	}
	if (total == 0)
		return;

	/* Most numerics become integers, so a table of symbols would go unused. */
	bool symbols = total >= SYMBOLS_MIN_TOTAL && writer->type->order != ORDER_NUMERIC &&
	               total / values->count * Min(values->count, VECTOR_SIZE) <= SYMBOLS_MAX_BLOCK;
	Size light = symbols ? plan_symbols(writer, values, total) : total;

	if (writer->options->compression == COMPRESSION_NONE ||
	    (total < FRAMES_MIN_TOTAL && in_long_values == 0))
		return;

	FrameTrial trial = try_frames(writer, values, total);

	trial.light_size = trial.raw_size * light / total;
	trial.long_values = in_long_values > total / 2;
	writer->frames = frame_pays(writer->options, &trial);
	if (writer->frames)
		writer->symbols = NULL;
}

static void
append_plain(BlockWriter *writer, const Values *values, Size total)
{
	char *out = bytes_extend(writer->out, total);

	for (uint32 row = 0; row < values->count; row++)
	{
		Bytes value = values_bytes(writer->type, values, row);

		for (Size done = 0; done < value.size; done += COPY_PIECE_SIZE)
		{
			CHECK_FOR_INTERRUPTS();
			memcpy(out + done, value.data + done, Min(value.size - done, COPY_PIECE_SIZE));
		}
		out += value.size;
	}
}

static Size
measure_plain(const BlockWriter *writer, const Values *values, int64 *lengths)
{
	Size total = 0;

	for (uint32 row = 0; row < values->count; row++)
	{
		lengths[row] = (int64) values_bytes(writer->type, values, row).size;
		total += lengths[row];
	}
	return total;
}

/*
 * Returns a block's codes, in the scratch buffer, and turns `lengths` into theirs. Returns no data
 * if there are no symbols, or if they do not suit this block: they were learnt from a sample.
 */
static Bytes
encode_symbols(BlockWriter *writer, const Values *values, Size total, int64 *lengths)
{
	if (writer->symbols == NULL || total > SYMBOLS_MAX_BLOCK)
		return (Bytes){NULL, 0};

	int64 counts[VECTOR_SIZE];
	Size text_size = total + values->count;
	Strings strings = {.text = buffer_reserve(&writer->scratch, 3 * text_size + BYTES_SLACK),
	                   .lengths = counts};
	char *codes = strings.text + text_size + BYTES_SLACK;

	for (uint32 row = 0; row < values->count; row++)
		strings_append(&strings, values_bytes(writer->type, values, row));

	Size size = symbols_encode(writer->symbols, &strings, codes);

	if (size >= total)
		return (Bytes){NULL, 0};
	memcpy(lengths, counts, values->count * sizeof(int64));
	return (Bytes){codes, size};
}

int64 *
block_measure_bytes(BlockWriter *writer, const Values *values)
{
	int64 *lengths = palloc(values->count * sizeof(int64));

	for (uint32 first = 0; first < values->count; first += VECTOR_SIZE)
	{
		Values slice = values_slice(values, first, VECTOR_SIZE);

		CHECK_FOR_INTERRUPTS();
		encode_symbols(writer, &slice, measure_plain(writer, &slice, lengths + first),
		               lengths + first);
	}
	return lengths;
}

void
block_encode_bytes(BlockWriter *writer, const Values *values, BlockEntry *entry)
{
	int64 lengths[VECTOR_SIZE] = {0};
	Size total = measure_plain(writer, values, lengths);
	Bytes codes = encode_symbols(writer, values, total, lengths);

	entry->stream = stream_encode(lengths, (int) values->count, writer->out);
	if (codes.data != NULL)
	{
		entry->kind = BLOCK_SYMBOLS;
		memcpy(bytes_extend(writer->out, codes.size), codes.data, codes.size);
	}
	else if (writer->frames && total > 0)
	{
		entry->kind = BLOCK_FRAMES;
		frames_encode(writer->options, writer->type, values, &writer->scratch, writer->out);
	}
	else
	{
		entry->kind = BLOCK_BYTES;
		append_plain(writer, values, total);
	}
}
