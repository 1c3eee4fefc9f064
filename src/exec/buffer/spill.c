/*
 * Batches in temporary files.
 *
 * A file is a run of chunks, each the rows that one batch had for that partition, column by
 * column. The reader joins chunks into full batches for as long as their lanes agree.
 */
#include "exec/buffer/spill.h"

#include "exec/buffer/temp_file.h"
#include "vector/arena.h"
#include "vector/collect.h"

#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "utils/memutils.h"

/* Followed by a ChunkColumn for each column, then by each column's NULL flags and values. */
typedef struct ChunkHeader
{
	uint32 size; /* of what follows */
	uint32 rows;
} ChunkHeader;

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

/* The buffers of the partitions that are being written take this part of work_mem, if they can. */
#define BUFFER_SHARE 8
#define MAX_BUFFER_BYTES ((Size) 64 * 1024)

typedef struct Partition
{
	TempFile file;
	uint64 rows;
	uint64 bytes;
} Partition;

typedef struct ReadColumn
{
	Vector vector;
	char *lanes;
	bool *nulls;
} ReadColumn;

struct Spill
{
	MemoryContext context;
	int ncolumns;
	SpillColumn *columns;
	int npartitions;
	Partition *partitions;
	bool owns_files;
	StringInfoData chunk;

	SharedFileSet *files;
	char *name;
	int participant;
	int nparticipants;

	int reading; /* partition */
	int next_participant;
	TempFile shared_input;
	TempReader *ahead;
	uint64 offset;       /* of the next chunk in its file */
	uint64 end;          /* of what is to be read there */
	uint32 pending_rows; /* of a chunk that was read but did not fit the last batch */
	Arena values;        /* of the batch */
	ReadColumn *read;
	Batch batch;
};

Spill *
spill_create(int ncolumns, const SpillColumn *columns, int npartitions)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "columnar spill", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Spill *spill = palloc0(sizeof(Spill));

	Assert(npartitions <= SPILL_MAX_PARTITIONS);
	spill->context = context;
	spill->ncolumns = ncolumns;
	spill->columns = palloc(ncolumns * sizeof(SpillColumn));
	for (int i = 0; i < ncolumns; i++)
		spill->columns[i] = columns[i];
	spill->owns_files = true;
	spill->npartitions = npartitions;
	spill->partitions = palloc0(npartitions * sizeof(Partition));
	arena_init(&spill->values, context, SPILL_BATCH_BYTES);
	initStringInfo(&spill->chunk);
	MemoryContextSwitchTo(caller);
	return spill;
}

Spill *
spill_create_reader(const Spill *spill)
{
	Spill *reader = spill_create(spill->ncolumns, spill->columns, spill->npartitions);

	Assert(spill->files == NULL);
	reader->partitions = spill->partitions;
	reader->owns_files = false;
	return reader;
}

void
spill_share(Spill *spill, SharedFileSet *files, const char *name, int participant,
            int nparticipants)
{
	spill->files = files;
	spill->name = MemoryContextStrdup(spill->context, name);
	spill->participant = participant;
	spill->nparticipants = nparticipants;
}

static void
shared_file_name(const Spill *spill, int partition, int participant, char *name)
{
	snprintf(name, MAXPGPATH, "%s.%d.%d", spill->name, partition, participant);
}

static void
create_file(Spill *spill, int partition)
{
	MemoryContext caller = MemoryContextSwitchTo(spill->context);
	Size share = (Size) work_mem * 1024 / BUFFER_SHARE / spill->npartitions;
	char name[MAXPGPATH] = "";

	if (spill->files != NULL)
		shared_file_name(spill, partition, spill->participant, name);
	temp_file_create(&spill->partitions[partition].file, spill->files, name,
	                 pg_prevpower2_size_t(Min(Max(share, BLCKSZ), MAX_BUFFER_BYTES)));
	MemoryContextSwitchTo(caller);
}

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

/* Makes room for `size` bytes in the chunk, and returns where they go. */
static inline char *
chunk_extend(StringInfo chunk, Size size)
{
	if (chunk->len + size >= (Size) chunk->maxlen)
		enlargeStringInfo(chunk, (int) Min(size, MaxAllocSize));
	chunk->len += (int) size;
	return chunk->data + chunk->len - size;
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
rows_in_chunk(const Spill *spill, const Vector *const *vectors, const uint16 *rows, int count)
{
	for (int c = 0; c < spill->ncolumns; c++)
	{
		const Vector *vector = vectors[c];
		Size bytes = 0;

		if (!holds_pointers(&spill->columns[c], vector->lanes))
			continue;
		for (int i = 0; i < count; i++)
		{
			if (!vector_is_null(vector, rows[i]))
				bytes += vector_value_size(vector->datums[vector_lane(vector, rows[i])],
				                           spill->columns[c].length) +
				         expansion_weight(vector, rows[i]);
			if (bytes > SPILL_BATCH_BYTES)
				count = i + 1;
		}
	}
	return count;
}

static void
write_chunk(Spill *spill, int number, const Vector *const *vectors, const uint16 *rows, int count)
{
	Partition *partition = &spill->partitions[number];
	StringInfo chunk = &spill->chunk;

	resetStringInfo(chunk);
	chunk_extend(chunk, sizeof(ChunkHeader) + spill->ncolumns * sizeof(ChunkColumn));
	for (int c = 0; c < spill->ncolumns; c++)
	{
		const Vector *vector = vectors[c];
		int width = write_column(chunk, &spill->columns[c], vector, rows, count);

		((ChunkColumn *) (chunk->data + sizeof(ChunkHeader)))[c] =
			(ChunkColumn){vector->lanes, vector->nulls != NULL, vector->toasted, width,
		                  (int16) (vector->lanes == LANES_DATUM ? 0 : vector->scale)};
	}
	*(ChunkHeader *) chunk->data = (ChunkHeader){chunk->len - sizeof(ChunkHeader), count};

	if (partition->file.file == 0)
		create_file(spill, number);
	temp_file_append(&partition->file, chunk->data, chunk->len);
	partition->rows += count;
	partition->bytes += chunk->len;
}

static void
write_rows(Spill *spill, int partition, const Vector *const *vectors, const uint16 *rows, int count)
{
	for (int done = 0; done < count;)
	{
		int taken = rows_in_chunk(spill, vectors, rows + done, count - done);

		write_chunk(spill, partition, vectors, rows + done, taken);
		done += taken;
	}
}

void
spill_write(Spill *spill, const Vector *const *columns, const Selection *rows,
            const uint8 *partitions)
{
	uint16 ends[SPILL_MAX_PARTITIONS + 1] = {0};
	uint16 sorted[VECTOR_SIZE];

	if (partitions == NULL)
	{
		write_rows(spill, 0, columns, rows->rows, rows->count);
		return;
	}
	for (int i = 0; i < rows->count; i++)
		ends[partitions[rows->rows[i]] + 1]++;
	for (int p = 1; p < spill->npartitions; p++)
		ends[p] += ends[p - 1];
	for (int i = 0; i < rows->count; i++)
		sorted[ends[partitions[rows->rows[i]]]++] = rows->rows[i];
	for (int p = 0, start = 0; p < spill->npartitions; start = ends[p++])
		write_rows(spill, p, columns, sorted + start, ends[p] - start);
}

void
spill_finish(Spill *spill)
{
	if (spill->files == NULL)
		return;
	for (int p = 0; p < spill->npartitions; p++)
	{
		temp_file_flush(&spill->partitions[p].file);
		temp_file_close(&spill->partitions[p].file);
	}
}

uint64
spill_rows(const Spill *spill, int partition)
{
	return spill->partitions[partition].rows;
}

uint64
spill_bytes(const Spill *spill, int partition)
{
	return spill->partitions[partition].bytes;
}

static void
prepare_reading(Spill *spill)
{
	MemoryContext caller = MemoryContextSwitchTo(spill->context);

	spill->ahead = palloc(sizeof(TempReader));
	spill->ahead->start = spill->ahead->length = 0;
	spill->read = palloc(spill->ncolumns * sizeof(ReadColumn));
	spill->batch.ncolumns = spill->ncolumns;
	spill->batch.columns = palloc(spill->ncolumns * sizeof(Vector *));
	for (int c = 0; c < spill->ncolumns; c++)
	{
		bool may_be_wide = spill->columns[c].length == -1;

		spill->read[c].lanes = palloc(VECTOR_SIZE * (may_be_wide ? sizeof(int128) : sizeof(Datum)));
		spill->read[c].nulls = palloc(VECTOR_SIZE);
	}
	MemoryContextSwitchTo(caller);
}

void
spill_open_range(Spill *spill, int partition, uint64 start, uint64 end)
{
	if (spill->read == NULL)
		prepare_reading(spill);

	TempFile *file = &spill->partitions[partition].file;

	temp_file_close(&spill->shared_input);
	if (partition != spill->reading)
		spill->ahead->length = 0;
	spill->reading = partition;
	spill->next_participant = 0;
	spill->pending_rows = 0;
	spill->offset = start;
	spill->end = spill->files == NULL ? Min(end, file->size) : 0;
	temp_file_flush(file);
}

void
spill_open(Spill *spill, int partition)
{
	spill_open_range(spill, partition, 0, PG_UINT64_MAX);
}

/* Moves on to the next participant that wrote to the partition. False if there is none. */
static bool
open_next_file(Spill *spill)
{
	temp_file_close(&spill->shared_input);
	while (spill->next_participant < spill->nparticipants)
	{
		char name[MAXPGPATH];

		shared_file_name(spill, spill->reading, spill->next_participant++, name);
		if (!temp_file_open(&spill->shared_input, spill->files, name))
			continue;
		spill->offset = spill->ahead->length = 0;
		spill->end = spill->shared_input.size;
		return true;
	}
	return false;
}

static void
read_bytes(Spill *spill, char *data, Size size)
{
	temp_file_read(spill->files != NULL ? &spill->shared_input
	                                    : &spill->partitions[spill->reading].file,
	               spill->ahead, spill->offset, data, size);
	spill->offset += size;
}

/* Reads the next chunk and returns its rows, or 0 at the end of the partition. */
static uint32
read_chunk(Spill *spill)
{
	ChunkHeader header;

	while (spill->offset >= spill->end)
		if (!open_next_file(spill))
			return 0;
	read_bytes(spill, (char *) &header, sizeof(header));
	resetStringInfo(&spill->chunk);
	read_bytes(spill, chunk_extend(&spill->chunk, header.size), header.size);
	return header.rows;
}

static bool
chunk_fits_batch(const Spill *spill)
{
	const ChunkColumn *stored = (const ChunkColumn *) spill->chunk.data;

	if (spill->batch.size + spill->pending_rows > VECTOR_SIZE)
		return false;
	for (int c = 0; c < spill->ncolumns; c++)
	{
		const Vector *vector = &spill->read[c].vector;

		if (stored[c].lanes != vector->lanes || stored[c].scale != vector->scale)
			return false;
	}
	return true;
}

/* Copies values to aligned memory. Returns the end of their stored form. */
static const char *
read_pointers(Spill *spill, ReadColumn *column, const char *in, Size *bytes)
{
	Datum *datums = (Datum *) column->lanes;

	for (uint32 row = spill->batch.size; row < spill->batch.size + spill->pending_rows; row++)
	{
		uint32 size;

		if (column->nulls[row])
			continue;
		memcpy(&size, in, sizeof(size));
		datums[row] =
			PointerGetDatum(memcpy(arena_allocate(&spill->values, size), in + sizeof(size), size));
		in += sizeof(size) + size;
		*bytes += size + expansion_weight(&column->vector, (int) row);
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

static void
append_chunk(Spill *spill, Size *bytes)
{
	const ChunkColumn *stored = (const ChunkColumn *) spill->chunk.data;
	const char *in = (const char *) (stored + spill->ncolumns);
	int first = spill->batch.size;
	uint32 count = spill->pending_rows;

	for (int c = 0; c < spill->ncolumns; c++)
	{
		ReadColumn *column = &spill->read[c];
		Size width = lane_width(stored[c].lanes);

		if (first == 0)
			column->vector = (Vector){.lanes = stored[c].lanes,
			                          .scale = stored[c].scale,
			                          .datums = (Datum *) column->lanes};
		spill->batch.columns[c] = &column->vector;
		column->vector.toasted |= stored[c].toasted;
		if (stored[c].has_nulls)
		{
			column->vector.nulls = column->nulls;
			memcpy(column->nulls + first, in, count);
			in += count;
		}
		else
			memset(column->nulls + first, 0, count);
		if (holds_pointers(&spill->columns[c], stored[c].lanes))
			in = read_pointers(spill, column, in, bytes);
		else if (stored[c].width != 0)
			in = read_narrow_lanes(in, stored[c].width, count, (uint64 *) column->lanes + first);
		else
		{
			memcpy(column->lanes + first * width, in, count * width);
			in += count * width;
		}
	}
	spill->batch.size += (int) count;
	spill->pending_rows = 0;
}

Batch *
spill_next(Spill *spill)
{
	Batch *batch = &spill->batch;
	Size bytes = 0;

	CHECK_FOR_INTERRUPTS();
	arena_reset(&spill->values, SPILL_BATCH_BYTES);
	batch->size = 0;
	while (bytes < SPILL_BATCH_BYTES)
	{
		if (spill->pending_rows == 0 && (spill->pending_rows = read_chunk(spill)) == 0)
			break;
		if (batch->size > 0 && !chunk_fits_batch(spill))
			break;
		append_chunk(spill, &bytes);
	}
	selection_fill(&batch->selection, batch->size);
	return batch->size > 0 ? batch : NULL;
}

uint64
spill_tell(const Spill *spill)
{
	return spill->offset - (spill->pending_rows > 0 ? sizeof(ChunkHeader) + spill->chunk.len : 0);
}

void
spill_discard(Spill *spill, int partition)
{
	if (spill->reading == partition)
	{
		temp_file_close(&spill->shared_input);
		spill->end = 0;
	}
	temp_file_close(&spill->partitions[partition].file);
	for (int participant = 0; participant < spill->nparticipants; participant++)
	{
		char name[MAXPGPATH];

		shared_file_name(spill, partition, participant, name);
		FileSetDelete(&spill->files->fs, name, true);
	}
}

void
spill_destroy(Spill *spill)
{
	temp_file_close(&spill->shared_input);
	for (int p = 0; spill->owns_files && p < spill->npartitions; p++)
		temp_file_close(&spill->partitions[p].file);
	MemoryContextDelete(spill->context);
}
