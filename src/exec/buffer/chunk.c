/*
 * Writes rows as chunks, with their integers narrowed, and reads chunks back into batches.
 */
#include "exec/buffer/chunk.h"

#include "vector/arena.h"
#include "vector/collect.h"

typedef struct ChunkColumn
{
	uint8 lanes;
	uint8 has_nulls : 1;
	uint8 toasted : 1;
	uint8 width : 6; /* if not 0, a lane has so many bytes, less a base that comes first */
	int16 scale;
} ChunkColumn;

/* Fewer lanes are not worth narrowing. */
#define MIN_NARROWED_ROWS 32

typedef struct ReadColumn
{
	Vector vector;
	char *lanes;
	bool *nulls;
} ReadColumn;

struct ChunkReader
{
	int ncolumns;
	const SpillColumn *columns;
	ReadColumn *read;
	Batch batch;
	Arena values;
	Size bytes; /* of the batch's values that are passed by reference */
};

static inline bool
holds_pointers(const SpillColumn *column, VectorLanes lanes)
{
	return lanes == LANES_DATUM && !column->by_value;
}

static inline Size
lane_width(VectorLanes lanes)
{
	return lanes == LANES_SCALED_WIDE ? sizeof(int128) : sizeof(Datum);
}

static void
write_pointers(StringInfo chunk, const SpillColumn *column, const Vector *vector,
               const uint16 *rows, int count)
{
	for (int i = 0; i < count; i++)
	{
		if (vector_is_null(vector, rows[i]))
			continue;

		Datum value = vector->datums[vector_lane(vector, rows[i])];
		uint32 size = vector_value_size(value, column->length);
		char *out = chunk_extend(chunk, sizeof(size) + size);

		memcpy(out, &size, sizeof(size));
		memcpy(out + sizeof(size), DatumGetPointer(value), size);
	}
}

#define NARROW(type)                                                                               \
	for (int i = 0; i < count; i++)                                                                \
	memcpy(out + i * sizeof(type), &(type){(type) (lanes[i] - base)}, sizeof(type))

/* Returns the column's width. */
static int
write_lanes(StringInfo chunk, const Vector *vector, const uint16 *rows, int count)
{
	uint64 lanes[VECTOR_SIZE];
	LaneRange range = lanes_collect(vector, rows, count, (int64 *) lanes);
	uint64 base = (uint64) range.min;
	uint64 span = (uint64) Max(range.max - range.min, 0);

	if (count < MIN_NARROWED_ROWS || span > PG_UINT32_MAX)
	{
		memcpy(chunk_extend(chunk, count * sizeof(uint64)), lanes, count * sizeof(uint64));
		return 0;
	}

	Size width = span > PG_UINT16_MAX ? sizeof(uint32) : span > PG_UINT8_MAX ? sizeof(uint16) : 1;

	memcpy(chunk_extend(chunk, sizeof(base)), &base, sizeof(base));

	char *out = chunk_extend(chunk, count * width);

	if (width == sizeof(uint32))
		NARROW(uint32);
	else if (width == sizeof(uint16))
		NARROW(uint16);
	else
		NARROW(uint8);
	return (int) width;
}

/* Returns the column's width. */
static int
write_column(StringInfo chunk, const SpillColumn *column, const Vector *vector, const uint16 *rows,
             int count)
{
	if (vector->nulls != NULL)
	{
		char *out = chunk_extend(chunk, count);

		for (int i = 0; i < count; i++)
			out[i] = (char) vector->nulls[rows[i]];
	}
	if (holds_pointers(column, vector->lanes))
		write_pointers(chunk, column, vector, rows, count);
	else if (vector->lanes != LANES_SCALED_WIDE)
		return write_lanes(chunk, vector, rows, count);
	else
		for (int i = 0; i < count; i++)
			memcpy(chunk_extend(chunk, sizeof(int128)), &vector->wide[vector_lane(vector, rows[i])],
			       sizeof(int128));
	return 0;
}

/* A value's share of SPILL_BATCH_BYTES beyond its stored size. */
static inline Size
expansion_weight(const Vector *vector, int row)
{
	return vector->toasted
	           ? vector_toasted_bytes(vector, row) / (BATCH_TOASTED_BYTES / SPILL_BATCH_BYTES)
	           : 0;
}

/* How many of the rows go into one chunk. */
static int
rows_in_chunk(int ncolumns, const SpillColumn *columns, const Vector *const *vectors,
              const uint16 *rows, int count)
{
	for (int c = 0; c < ncolumns; c++)
	{
		const Vector *vector = vectors[c];
		Size bytes = 0;

		if (!holds_pointers(&columns[c], vector->lanes))
			continue;
		for (int i = 0; i < count; i++)
		{
			if (!vector_is_null(vector, rows[i]))
				bytes += vector_value_size(vector->datums[vector_lane(vector, rows[i])],
				                           columns[c].length) +
				         expansion_weight(vector, rows[i]);
			if (bytes > SPILL_BATCH_BYTES)
				count = i + 1;
		}
	}
	return count;
}

int
chunk_write(StringInfo chunk, int ncolumns, const SpillColumn *columns,
            const Vector *const *vectors, const uint16 *rows, int count)
{
	count = rows_in_chunk(ncolumns, columns, vectors, rows, count);
	resetStringInfo(chunk);
	chunk_extend(chunk, sizeof(ChunkHeader) + ncolumns * sizeof(ChunkColumn));
	for (int c = 0; c < ncolumns; c++)
	{
		const Vector *vector = vectors[c];
		int width = write_column(chunk, &columns[c], vector, rows, count);

		((ChunkColumn *) (chunk->data + sizeof(ChunkHeader)))[c] =
			(ChunkColumn){vector->lanes, vector->nulls != NULL, vector->toasted, width,
		                  (int16) (vector->lanes == LANES_DATUM ? 0 : vector->scale)};
	}
	*(ChunkHeader *) chunk->data = (ChunkHeader){chunk->len - sizeof(ChunkHeader), count};
	return count;
}

ChunkReader *
chunk_reader_create(int ncolumns, const SpillColumn *columns)
{
	ChunkReader *reader = palloc(sizeof(ChunkReader));

	*reader = (ChunkReader){
		.ncolumns = ncolumns,
		.columns = columns,
		.read = palloc(ncolumns * sizeof(ReadColumn)),
		.batch = {.ncolumns = ncolumns, .columns = palloc(ncolumns * sizeof(Vector *))}};
	arena_init(&reader->values, CurrentMemoryContext, SPILL_BATCH_BYTES);
	for (int c = 0; c < ncolumns; c++)
	{
		bool may_be_wide = columns[c].length == -1;

		reader->read[c].lanes =
			palloc(VECTOR_SIZE * (may_be_wide ? sizeof(int128) : sizeof(Datum)));
		reader->read[c].nulls = palloc(VECTOR_SIZE);
	}
	return reader;
}

Batch *
chunk_reader_restart(ChunkReader *reader)
{
	arena_reset(&reader->values, SPILL_BATCH_BYTES);
	reader->bytes = 0;
	reader->batch.size = 0;
	return &reader->batch;
}

static bool
fits_batch(const ChunkReader *reader, const ChunkColumn *stored, uint32 count)
{
	if (reader->bytes >= SPILL_BATCH_BYTES || reader->batch.size + count > VECTOR_SIZE)
		return false;
	for (int c = 0; c < reader->ncolumns; c++)
	{
		const Vector *vector = &reader->read[c].vector;

		if (stored[c].lanes != vector->lanes || stored[c].scale != vector->scale)
			return false;
	}
	return true;
}

/* Copies values to aligned memory. Returns the end of their stored form. */
static const char *
read_pointers(ChunkReader *reader, ReadColumn *column, const char *in, uint32 count)
{
	Datum *datums = (Datum *) column->lanes;

	for (uint32 row = reader->batch.size; row < reader->batch.size + count; row++)
	{
		uint32 size;

		if (column->nulls[row])
			continue;
		memcpy(&size, in, sizeof(size));
		datums[row] =
			PointerGetDatum(memcpy(arena_allocate(&reader->values, size), in + sizeof(size), size));
		in += sizeof(size) + size;
		reader->bytes += size + expansion_weight(&column->vector, (int) row);
	}
	return in;
}

#define WIDEN(type)                                                                                \
	for (uint32 i = 0; i < count; i++)                                                             \
	{                                                                                              \
		type lane;                                                                                 \
                                                                                                   \
		memcpy(&lane, in + i * sizeof(type), sizeof(type));                                        \
		lanes[i] = base + lane;                                                                    \
	}

/* Returns the end of their stored form. */
static const char *
read_narrow_lanes(const char *in, Size width, uint32 count, uint64 *lanes)
{
	uint64 base;

	memcpy(&base, in, sizeof(base));
	in += sizeof(base);
	if (width == sizeof(uint32))
		WIDEN(uint32)
	else if (width == sizeof(uint16))
		WIDEN(uint16)
	else
		WIDEN(uint8)
	return in + count * width;
}

bool
chunk_reader_append(ChunkReader *reader, const char *chunk, uint32 count)
{
	const ChunkColumn *stored = (const ChunkColumn *) chunk;
	const char *in = (const char *) (stored + reader->ncolumns);
	int first = reader->batch.size;

	if (first > 0 && !fits_batch(reader, stored, count))
		return false;
	for (int c = 0; c < reader->ncolumns; c++)
	{
		ReadColumn *column = &reader->read[c];
		Size width = lane_width(stored[c].lanes);

		if (first == 0)
			column->vector = (Vector){.lanes = stored[c].lanes,
			                          .scale = stored[c].scale,
			                          .datums = (Datum *) column->lanes};
		reader->batch.columns[c] = &column->vector;
		column->vector.toasted |= stored[c].toasted;
		if (stored[c].has_nulls)
		{
			column->vector.nulls = column->nulls;
			memcpy(column->nulls + first, in, count);
			in += count;
		}
		else
			memset(column->nulls + first, 0, count);
		if (holds_pointers(&reader->columns[c], stored[c].lanes))
			in = read_pointers(reader, column, in, count);
		else if (stored[c].width != 0)
			in = read_narrow_lanes(in, stored[c].width, count, (uint64 *) column->lanes + first);
		else
		{
			memcpy(column->lanes + first * width, in, count * width);
			in += count * width;
		}
	}
	reader->batch.size += (int) count;
	return true;
}
