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

/* Larger blocks are not worth a copy, and a long wait for interrupts. */
#define SYMBOLS_MAX_BLOCK ((Size) 8 * 1024 * 1024)

#define COPY_PIECE_SIZE ((Size) 1024 * 1024)

/* Copies pieces of values from all over the segment. Returns how many. */
static int
take_sample(const ColumnType *type, const Values *values, Size size, char *text, Bytes *pieces)
{
	int count = 0;
	Size used = 0;

	for (uint32 i = 0; i < 16 * SAMPLE_PIECES && count < SAMPLE_PIECES && used < size; i++)
	{
		Bytes value = values_bytes(type, values, stream_sample_index(i, values->count));
		Size length = Min(value.size, SAMPLE_PIECE_SIZE);

		if (length == 0)
			continue;
		memcpy(text + used, value.data + bytes_hash_word(i) % (value.size - length + 1), length);
		pieces[count++] = (Bytes){text + used, length};
		used += length;
	}
	return count;
}

/* Trains symbols, and keeps them if they save enough. Returns the size of `total` bytes then. */
static Size
plan_symbols(BlockWriter *writer, const Values *values, Size total)
{
	char *text = palloc0(SAMPLE_SIZE + SAMPLE_PIECE_SIZE + BYTES_SLACK);
	Bytes *pieces = palloc(SAMPLE_PIECES * sizeof(Bytes));
	int count = take_sample(writer->type, values, Min(total / 4, SAMPLE_SIZE), text, pieces);
	SymbolEncoder *encoder = symbols_train(pieces, count);
	char codes[2 * SAMPLE_PIECE_SIZE];
	Size raw = 1;
	Size encoded = 1;

	for (int i = 0; i < count; i++)
	{
		raw += pieces[i].size;
		encoded += symbols_encode(encoder, pieces[i], codes);
	}

	Size size = total * encoded / raw + sizeof(SymbolTable);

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
	Size places = Min(total / (16 * (Size) FRAME_TARGET_SIZE) + 1, 4);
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

	if (writer->options->compression == COMPRESSION_NONE)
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

/* Declines if the symbols, which were learnt from a sample, do not suit this block. */
static bool
encode_symbols(BlockWriter *writer, const Values *values, Size total, BlockEntry *entry)
{
	int64 lengths[VECTOR_SIZE];
	char *text = buffer_reserve(&writer->scratch, 3 * total + BYTES_SLACK);
	char *codes = text + total + BYTES_SLACK;
	Size size = 0;

	/* The encoder loads whole words, so it needs copies with slack behind them. */
	for (uint32 row = 0; row < values->count; row++)
	{
		Bytes value = values_bytes(writer->type, values, row);

		memcpy(text + size, value.data, value.size);
		lengths[row] = (int64) value.size;
		size += value.size;
	}
	size = 0;
	for (uint32 row = 0; row < values->count; row++)
	{
		Bytes value = {text, lengths[row]};

		text += value.size;
		lengths[row] = (int64) symbols_encode(writer->symbols, value, codes + size);
		size += lengths[row];
	}
	if (size >= total)
		return false;

	entry->kind = BLOCK_SYMBOLS;
	entry->stream = stream_encode(lengths, (int) values->count, writer->out);
	memcpy(bytes_extend(writer->out, size), codes, size);
	return true;
}

void
block_encode_bytes(BlockWriter *writer, const Values *values, BlockEntry *entry)
{
	int64 lengths[VECTOR_SIZE];
	Size total = 0;

	for (uint32 row = 0; row < values->count; row++)
	{
		lengths[row] = (int64) values_bytes(writer->type, values, row).size;
		total += lengths[row];
	}
	if (writer->symbols != NULL && total <= SYMBOLS_MAX_BLOCK &&
	    encode_symbols(writer, values, total, entry))
		return;

	entry->kind = writer->frames && total > 0 ? BLOCK_FRAMES : BLOCK_BYTES;
	entry->stream = stream_encode(lengths, (int) values->count, writer->out);
	if (entry->kind == BLOCK_FRAMES)
		frames_encode(writer->options, writer->type, values, &writer->scratch, writer->out);
	else
		append_plain(writer, values, total);
}
