/*
 * Temporary files that are written at their end and read anywhere. A BufFile would move every 8 kB
 * by a call of its own; in larger requests the kernel takes less than half the time to write, read
 * and delete the same bytes.
 */
#ifndef COLUMNAR_EXEC_BUFFER_TEMP_FILE_H
#define COLUMNAR_EXEC_BUFFER_TEMP_FILE_H

#include "compat.h"

#include "storage/sharedfileset.h"

#define TEMP_FILE_READ_BYTES ((Size) 32 * 1024)

/* Zeroes are a file that is not open. */
typedef struct TempFile
{
	File file;
	uint64 size;  /* with what waits in the buffer */
	char *buffer; /* or NULL */
	Size waiting;
	Size capacity;
} TempFile;

/* Reads ahead in one file. It starts with a length of 0. */
typedef struct TempReader
{
	uint64 start;
	Size length;
	char bytes[TEMP_FILE_READ_BYTES];
} TempReader;

/*
 * Creates a file in the set, or a private one if that is NULL. Until its first flush, writes are
 * collected in `capacity` bytes of the current context.
 */
extern void temp_file_create(TempFile *file, SharedFileSet *set, const char *name, Size capacity);

/* Opens a file of the set for reading. False if there is none. */
extern bool temp_file_open(TempFile *file, SharedFileSet *set, const char *name);

extern void temp_file_append(TempFile *file, const char *data, Size size);

/* Makes all that was written readable. */
extern void temp_file_flush(TempFile *file);

/* Raises an error if the file lacks the bytes. `reader` may be NULL. */
extern void temp_file_read(const TempFile *file, TempReader *reader, uint64 offset, char *data,
                           Size size);

/* Drops what is not flushed, and deletes a private file. Does nothing if it is not open. */
extern void temp_file_close(TempFile *file);

#endif
