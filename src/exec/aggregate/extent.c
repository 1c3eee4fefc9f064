/*
 * Writes and reads extents.
 */
#include "exec/aggregate/extent.h"

#include "exec/buffer/temp_file.h"

struct ExtentFiles
{
	SharedFileSet *shared;
	int participant;
	int nparticipants;
	TempFile *open; /* by participant, once it is needed */
	uint64 *written;
};

ExtentFiles *
extent_files_create(uint64 *written)
{
	ExtentFiles *files = palloc(sizeof(ExtentFiles));

	*files =
		(ExtentFiles){.nparticipants = 1, .open = palloc0(sizeof(TempFile)), .written = written};
	return files;
}

void
extent_files_restart(ExtentFiles *files, SharedFileSet *shared, int participant, int nparticipants)
{
	for (int p = 0; p < files->nparticipants; p++)
		temp_file_close(&files->open[p]);
	files->open = repalloc(files->open, nparticipants * sizeof(TempFile));
	memset(files->open, 0, nparticipants * sizeof(TempFile));
	files->shared = shared;
	files->participant = participant;
	files->nparticipants = nparticipants;
}

void
extent_files_count(ExtentFiles *files, uint64 bytes)
{
	*files->written += bytes;
}

static TempFile *
file_of(ExtentFiles *files, int participant)
{
	TempFile *file = &files->open[participant];
	char name[MAXPGPATH];

	if (file->file > 0)
		return file;
	snprintf(name, sizeof(name), "extents%d", participant);
	if (participant == files->participant)
		temp_file_create(file, files->shared, name, 0);
	else if (!temp_file_open(file, files->shared, name))
		ereport(ERROR, (errcode_for_file_access(),
		                errmsg("could not open temporary file \"%s\": %m", name)));
	return file;
}

Extent
extent_write(ExtentFiles *files, char *data, Size size)
{
	TempFile *file = file_of(files, files->participant);
	Extent extent = {(int64) file->size, (uint32) size, files->participant};

	temp_file_append(file, data, size);
	*files->written += size;
	return extent;
}

void
extent_read(ExtentFiles *files, Extent extent, char *data)
{
	temp_file_read(file_of(files, extent.participant), NULL, extent.offset, data, extent.size);
}
