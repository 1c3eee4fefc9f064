/*
 * Frames of lz4 or zstd, and the judgement of when they are worth their decoding time.
 */
#include "codec/frame.h"

#include <lz4.h>
#include <zstd.h>

#include "miscadmin.h"

/* Asking for a higher level of zstd means that size matters more than speed. */
#define FAST_ZSTD_LEVEL 3

/* Entries of a frame table that are read at once. */
#define TABLE_PIECE 64

#define BAD_FRAME "compressed frame is invalid"

/*
 * zstd decodes several times slower than the lightweight encodings, and needs microseconds to start
 * a frame; lz4 is about as fast as they are. Long values are wanted whole, so nothing is decoded
 * in vain for them.
 */
bool
frame_pays(const SegmentOptions *options, const FrameTrial *trial)
{
	if (options->compression == COMPRESSION_NONE || trial->compressed_size >= trial->light_size)
		return false;

	Size saved = trial->light_size - trial->compressed_size;
	bool zstd = options->compression == COMPRESSION_ZSTD;

	if (trial->long_values || (zstd && options->compression_level > FAST_ZSTD_LEVEL))
		return saved >= trial->light_size / 8 && saved >= 64;
	if (!zstd)
		return saved >= trial->light_size / 3 && saved >= 512;
	return saved >= trial->light_size * 5 / 6 && saved >= trial->raw_size / 8 + 2048;
}

static void *
require_context(void *context)
{
	if (context == NULL)
		ereport(ERROR, (errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"),
		                errdetail("Could not create a zstd context.")));
	return context;
}

/* Returns 0 unless the result is smaller. Contexts are costly to set up, so they are kept. */
static Size
compress_zstd(Bytes raw, int level, char *out)
{
	static ZSTD_CCtx *context = NULL;

	if (context == NULL)
		context = require_context(ZSTD_createCCtx());

	Size size = ZSTD_compressCCtx(context, out, raw.size - 1, raw.data, raw.size, level);

	return ZSTD_isError(size) ? 0 : size;
}

Size
frame_compress(const SegmentOptions *options, Bytes raw, char *out)
{
	Size size;

	Assert(options->compression != COMPRESSION_NONE && raw.size <= FRAME_MAX_SIZE);
	CHECK_FOR_INTERRUPTS();
	if (raw.size == 0)
		return 0;
	if (options->compression == COMPRESSION_ZSTD)
		size = compress_zstd(raw, options->compression_level, out);
	else
		size = LZ4_compress_default(raw.data, out, (int) raw.size, (int) raw.size - 1);
	if (size > 0)
		return size;
	memcpy(out, raw.data, raw.size);
	return raw.size;
}

const char *
frame_decompress(Compression compression, const Span *stored, uint32 raw_size)
{
	static ZSTD_DCtx *context = NULL;

	CHECK_FOR_INTERRUPTS();
	span_require(stored, raw_size <= FRAME_MAX_SIZE && stored->size <= raw_size, BAD_FRAME);

	const char *bytes = span_bytes(stored, 0, stored->size);
	char *out = buffer_reserve(&stored->input->frame_buffer, raw_size);
	Size size = raw_size;

	if (stored->size == raw_size)
		memcpy(out, bytes, raw_size);
	else if (compression == COMPRESSION_LZ4)
		size = LZ4_decompress_safe(bytes, out, (int) stored->size, (int) raw_size);
	else
	{
		if (context == NULL)
			context = require_context(ZSTD_createDCtx());
		size = ZSTD_decompressDCtx(context, out, raw_size, bytes, stored->size);
	}
	span_require(stored, size == raw_size, BAD_FRAME);
	return out;
}

typedef struct FrameWriter
{
	const SegmentOptions *options;
	StringInfo out;
	StringInfoData table;
} FrameWriter;

static void
append_frames(FrameWriter *writer, Bytes raw)
{
	for (Size done = 0; done < raw.size; done += FRAME_MAX_SIZE)
	{
		FrameEntry entry = {.raw_size = Min(raw.size - done, FRAME_MAX_SIZE)};

		entry.stored_size =
			frame_compress(writer->options, (Bytes){raw.data + done, entry.raw_size},
		                   bytes_extend(writer->out, entry.raw_size));
		writer->out->len -= (int) (entry.raw_size - entry.stored_size);
		memcpy(bytes_extend(&writer->table, sizeof(entry)), &entry, sizeof(entry));
	}
}

void
frames_encode(const SegmentOptions *options, const ColumnType *type, const Values *values,
              ByteBuffer *scratch, StringInfo out)
{
	FrameWriter writer = {.options = options, .out = out};
	char *pending = buffer_reserve(scratch, 2 * (Size) FRAME_TARGET_SIZE);
	Size size = 0;

	initStringInfo(&writer.table);
	for (uint32 row = 0; row < values->count; row++)
	{
		Bytes value = values_bytes(type, values, row);
		bool alone = value.size > FRAME_TARGET_SIZE;

		if (alone || size >= FRAME_TARGET_SIZE)
		{
			append_frames(&writer, (Bytes){pending, size});
			size = 0;
		}
		if (alone)
			append_frames(&writer, value);
		else
		{
			memcpy(pending + size, value.data, value.size);
			size += value.size;
		}
	}
	append_frames(&writer, (Bytes){pending, size});

	uint32 count = writer.table.len / sizeof(FrameEntry);

	memcpy(bytes_extend(out, writer.table.len), writer.table.data, writer.table.len);
	memcpy(bytes_extend(out, sizeof(count)), &count, sizeof(count));
	pfree(writer.table.data);
}

FrameReader
frames_open(Compression compression, Span span)
{
	uint32 tail = Min(span.size, TABLE_PIECE * sizeof(FrameEntry));

	span_require(&span, tail >= sizeof(uint32), BAD_FRAME);

	/* This read brings in the whole table, unless it is long. */
	uint64 count = bytes_load32(span_bytes(&span, span.size - tail, tail) + tail - sizeof(uint32));
	uint64 table_size = count * sizeof(FrameEntry);
	FrameReader reader = {.compression = compression};

	span_require(&span, table_size <= span.size - sizeof(uint32), BAD_FRAME);
	reader.frames = span_take(&span, span.size - sizeof(uint32) - table_size);
	reader.table = span_take(&span, table_size);
	return reader;
}

uint64
frames_capacity(const FrameReader *reader)
{
	return reader->table.size / sizeof(FrameEntry) * FRAME_MAX_SIZE;
}

/* Moves on to the frame that holds `offset`, and decompresses only that one. */
static void
seek_frame(FrameReader *reader, uint64 offset)
{
	FrameEntry entry;
	Span stored;
	int skipped = 0;

	do
	{
		if (skipped++ % TABLE_PIECE == 0)
			span_bytes(&reader->table, 0,
			           Min(reader->table.size, TABLE_PIECE * sizeof(FrameEntry)));
		span_read(&reader->table, &entry, sizeof(entry));
		stored = span_take(&reader->frames, entry.stored_size);
		reader->start = reader->end;
		reader->end += entry.raw_size;
	} while (reader->end <= offset);
	reader->current = frame_decompress(reader->compression, &stored, entry.raw_size);
}

void
frames_copy(FrameReader *reader, uint64 offset, Size size, char *out)
{
	while (size > 0)
	{
		if (offset >= reader->end)
			seek_frame(reader, offset);

		Size piece = Min(size, reader->end - offset);

		memcpy(out, reader->current + (offset - reader->start), piece);
		out += piece;
		offset += piece;
		size -= piece;
	}
}
