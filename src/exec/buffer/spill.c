/*
 * Batches in temporary files: one for each partition and process, which is a run of chunks.
 */
#include "exec/buffer/spill.h"

#include "exec/buffer/chunk.h"
#include "exec/buffer/temp_file.h"

#include "miscadmin.h"
#include "port/pg_bitutils.h"

/* Of work_mem. */
#define BUFFER_SHARE 8
#define MAX_BUFFER_BYTES ((Size) 64 * 1024)

typedef struct Partition
{
	TempFile file;
	uint64 rows;
	uint64 bytes;
} Partition;

struct Spill
{
	MemoryContext context;
	int ncolumns;
	SpillColumn *columns;
	int npartitions;
	Partition *partitions;
	bool owns_files;
	Size buffer_bytes; /* of each */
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
	ChunkReader *reader;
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
	spill_limit_buffers(spill, (Size) work_mem * 1024 / BUFFER_SHARE);
	initStringInfo(&spill->chunk);
	MemoryContextSwitchTo(caller);
	return spill;
}

void
spill_limit_buffers(Spill *spill, Size bytes)
{
	spill->buffer_bytes =
		pg_prevpower2_size_t(Min(Max(bytes / spill->npartitions, BLCKSZ), MAX_BUFFER_BYTES));
}

Size
spill_buffer_bytes(const Spill *spill)
{
	return spill->npartitions * spill->buffer_bytes;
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
	char name[MAXPGPATH] = "";

	if (spill->files != NULL)
		shared_file_name(spill, partition, spill->participant, name);
	temp_file_create(&spill->partitions[partition].file, spill->files, name, spill->buffer_bytes);
	MemoryContextSwitchTo(caller);
}

static void
write_rows(Spill *spill, int number, const Vector *const *vectors, const uint16 *rows, int count)
{
	Partition *partition = &spill->partitions[number];
	StringInfo chunk = &spill->chunk;

	for (int done = 0; done < count;)
	{
		done +=
			chunk_write(chunk, spill->ncolumns, spill->columns, vectors, rows + done, count - done);
		if (partition->file.file == 0)
			create_file(spill, number);
		temp_file_append(&partition->file, chunk->data, chunk->len);
		partition->bytes += chunk->len;
	}
	partition->rows += count;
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
	spill->reader = chunk_reader_create(spill->ncolumns, spill->columns);
	MemoryContextSwitchTo(caller);
}

void
spill_open_range(Spill *spill, int partition, uint64 start, uint64 end)
{
	if (spill->reader == NULL)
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

Batch *
spill_next(Spill *spill)
{
	Batch *batch = chunk_reader_restart(spill->reader);

	CHECK_FOR_INTERRUPTS();
	while ((spill->pending_rows > 0 || (spill->pending_rows = read_chunk(spill)) > 0) &&
	       chunk_reader_append(spill->reader, spill->chunk.data, spill->pending_rows))
		spill->pending_rows = 0;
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
