/*
 * Buffers requests to the server's temporary files, and counts them as its own are counted.
 */
#include "exec/buffer/temp_file.h"

#include "commands/tablespace.h"
#include "executor/instrument.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/wait_event.h"

#include <fcntl.h>

/* Between two checks for interrupts. */
#define TRANSFER_BYTES ((Size) 1024 * 1024)

void
temp_file_create(TempFile *file, SharedFileSet *set, const char *name, Size capacity)
{
	PrepareTempTablespaces();
	*file = (TempFile){.buffer = capacity > 0 ? palloc(capacity) : NULL, .capacity = capacity};
	file->file = set != NULL ? FileSetCreate(&set->fs, name) : OpenTemporaryFile(false);
}

bool
temp_file_open(TempFile *file, SharedFileSet *set, const char *name)
{
	File opened = FileSetOpen(&set->fs, name, O_RDONLY);

	if (opened <= 0)
		return false;

	off_t size = FileSize(opened);

	if (size < 0)
		ereport(ERROR, errcode_for_file_access(),
		        errmsg("could not find the size of file \"%s\": %m", FilePathName(opened)));
	*file = (TempFile){.file = opened, .size = size};
	return true;
}

static void
transfer_part(File file, bool write, uint64 offset, char *data, int size)
{
	errno = 0;
	if ((write ? FileWrite(file, data, size, (off_t) offset, WAIT_EVENT_BUFFILE_WRITE)
	           : FileRead(file, data, size, (off_t) offset, WAIT_EVENT_BUFFILE_READ)) == size)
		return;
	if (errno == 0)
		errno = write ? ENOSPC : EIO;
	ereport(ERROR, errcode_for_file_access(),
	        write ? errmsg("could not write to file \"%s\": %m", FilePathName(file))
	              : errmsg("could not read file \"%s\": %m", FilePathName(file)));
}

static void
transfer(File file, bool write, uint64 offset, char *data, Size size)
{
	BufferUsage *usage = &pgBufferUsage;
	instr_time start;
	instr_time end;

	INSTR_TIME_SET_ZERO(start);
	if (track_io_timing)
		INSTR_TIME_SET_CURRENT(start);
	for (Size done = 0; done < size; done += TRANSFER_BYTES)
	{
		CHECK_FOR_INTERRUPTS();
		transfer_part(file, write, offset + done, data + done,
		              (int) Min(size - done, TRANSFER_BYTES));
	}
	*(write ? &usage->temp_blks_written : &usage->temp_blks_read) +=
		(int64) ((size + BLCKSZ - 1) / BLCKSZ);
	if (!track_io_timing)
		return;

	instr_time *total = write ? &usage->temp_blk_write_time : &usage->temp_blk_read_time;

	INSTR_TIME_SET_CURRENT(end);
	INSTR_TIME_ACCUM_DIFF(*total, end, start);
}

static void
write_waiting(TempFile *file)
{
	transfer(file->file, true, file->size - file->waiting, file->buffer, file->waiting);
	file->waiting = 0;
}

/* Only full buffers are written, since the kernel is fastest with aligned requests. */
void
temp_file_append(TempFile *file, const char *data, Size size)
{
	if (file->buffer == NULL)
	{
		transfer(file->file, true, file->size, unconstify(char *, data), size);
		file->size += size;
		return;
	}
	for (Size done = 0, part; done < size; done += part)
	{
		part = Min(size - done, file->capacity - file->waiting);
		memcpy(file->buffer + file->waiting, data + done, part);
		file->size += part;
		if ((file->waiting += part) == file->capacity)
			write_waiting(file);
	}
}

void
temp_file_flush(TempFile *file)
{
	if (file->buffer == NULL)
		return;
	write_waiting(file);
	pfree(file->buffer);
	file->buffer = NULL;
}

void
temp_file_read(const TempFile *file, TempReader *reader, uint64 offset, char *data, Size size)
{
	Size kept = 0;

	Assert(file->waiting == 0);
	if (reader != NULL && offset - reader->start < reader->length)
	{
		kept = Min(size, reader->start + reader->length - offset);
		memcpy(data, reader->bytes + (offset - reader->start), kept);
	}

	Size rest = size - kept;

	if (rest == 0)
		return;
	if (reader == NULL || rest >= TEMP_FILE_READ_BYTES || offset + size > file->size)
	{
		transfer(file->file, false, offset + kept, data + kept, rest);
		return;
	}
	reader->start = offset + kept;
	reader->length = Min(file->size - reader->start, TEMP_FILE_READ_BYTES);
	transfer(file->file, false, reader->start, reader->bytes, reader->length);
	memcpy(data + kept, reader->bytes, rest);
}

void
temp_file_close(TempFile *file)
{
	if (file->buffer != NULL)
		pfree(file->buffer);
	if (file->file > 0)
		FileClose(file->file);
	*file = (TempFile){0};
}
