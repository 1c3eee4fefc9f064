/*
 * Gives a table's free space back to the file system. Both steps need ShareUpdateExclusiveLock.
 */
#ifndef COLUMNAR_MAINTAIN_SHRINK_H
#define COLUMNAR_MAINTAIN_SHRINK_H

#include "maintain/compact.h"

/*
 * If much of the file is free, moves what lies near its end into the gaps. That blocks no one. The
 * compaction has just run, so that no entry is covered by another.
 */
extern void shrink_vacate_end(Compaction *compaction);

/* Cuts the free blocks off the end, if they are many and the table can be locked for a moment. */
extern void shrink_truncate(Relation rel);

#endif
