/*
 * Temporary files for the parts of states that have outgrown memory. Each process appends to its
 * own, unbuffered, so that whichever process comes to hold a state can read its parts at once.
 */
#ifndef COLUMNAR_EXEC_AGGREGATE_EXTENT_H
#define COLUMNAR_EXEC_AGGREGATE_EXTENT_H

#include "compat.h"

#include "storage/sharedfileset.h"

typedef struct Extent
{
	int64 offset;
	uint32 size;
	int32 participant;
} Extent;

typedef struct ExtentFiles ExtentFiles;

/* Allocates in the current context, now and later. Adds what it writes to `*written`. */
extern ExtentFiles *extent_files_create(uint64 *written);

/* Closes all files. Later ones are in `shared`, or private if that is NULL. */
extern void extent_files_restart(ExtentFiles *files, SharedFileSet *shared, int participant,
                                 int nparticipants);

/* For other files that belong to the same work. */
extern void extent_files_count(ExtentFiles *files, uint64 bytes);

extern Extent extent_write(ExtentFiles *files, char *data, Size size);
extern void extent_read(ExtentFiles *files, Extent extent, char *data);

#endif
