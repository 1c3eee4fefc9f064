/*
 * Writes and reads extents.
 */
#include "exec/aggregate/extent.h"

#include "commands/tablespace.h"
#include "miscadmin.h"
#include "storage/fd.h"
#include "utils/wait_event.h"

#include <fcntl.h>

/* Between two checks for interrupts. */
#define TRANSFER_BYTES ((Size) 1024 * 1024)

struct ExtentFiles
{
	SharedFileSet *shared;
	int participant;
	int nparticipants;
	File *open; /* by participant; 0 until it is needed */
	int64 end;  /* of this process's file */
	uint64 *written;
};

ExtentFiles *
extent_files_create(uint64 *written)
{
	ExtentFiles *files = palloc(sizeof(ExtentFiles));

	*files = (ExtentFiles){.nparticipants = 1, .open = palloc0(sizeof(File)), .written = written};
	return files;
}

void
extent_files_restart(ExtentFiles *files, SharedFileSet *shared, int participant, int nparticipants)
{
	for (int p = 0; p < files->nparticipants; p++)
		if (files->open[p] > 0)
			FileClose(files->open[p]);
	files->open = repalloc(files->open, nparticipants * sizeof(File));
	memset(files->open, 0, nparticipants * sizeof(File));
	files->shared = shared;
	files->participant = participant;
	files->nparticipants = nparticipants;
	files->end = 0;
}

void
extent_files_count(ExtentFiles *files, uint64 bytes)
{
	*files->written += bytes;
}

static File
open_file(const ExtentFiles *files, int participant)
{
	char name[MAXPGPATH];

	if (files->shared == NULL)
	{
		PrepareTempTablespaces();
		return OpenTemporaryFile(false);
	}
	snprintf(name, sizeof(name), "extents%d", participant);

	File file = participant == files->participant ? FileSetCreate(&files->shared->fs, name)
	                                              : FileSetOpen(&files->shared->fs, name, O_RDONLY);

	if (file <= 0)
		ereport(ERROR, (errcode_for_file_access(),
		                errmsg("could not open temporary file \"%s\": %m", name)));
	return file;
}

static File
file_of(ExtentFiles *files, int participant)
{
	if (files->open[participant] == 0)
		files->open[participant] = open_file(files, participant);
	return files->open[participant];
}

Extent
extent_write(ExtentFiles *files, char *data, Size size)
{
	Extent extent = {files->end, (uint32) size, files->participant};
	File file = file_of(files, files->participant);

	for (Size done = 0; done < size; done += TRANSFER_BYTES)
	{
		int part = (int) Min(size - done, TRANSFER_BYTES);

		CHECK_FOR_INTERRUPTS();
		if (FileWrite(file, data + done, part, files->end, WAIT_EVENT_BUFFILE_WRITE) != part)
			ereport(ERROR, (errcode_for_file_access(),
			                errmsg("could not write to file \"%s\": %m", FilePathName(file))));
		files->end += part;
	}
	*files->written += size;
	return extent;
}

void
extent_read(ExtentFiles *files, Extent extent, char *data)
{
	File file = file_of(files, extent.participant);

	for (Size done = 0; done < extent.size; done += TRANSFER_BYTES)
	{
		int part = (int) Min(extent.size - done, TRANSFER_BYTES);

		CHECK_FOR_INTERRUPTS();
		if (FileRead(file, data + done, part, extent.offset + (int64) done,
		             WAIT_EVENT_BUFFILE_READ) != part)
			ereport(ERROR, (errcode_for_file_access(),
			                errmsg("could not read file \"%s\": %m", FilePathName(file))));
	}
}
