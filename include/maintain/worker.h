/*
 * The background worker: at most one per database, started at commit by a writer that sees work
 * pile up. Without shared memory of its own, a lock tells whether one is running.
 */
#ifndef COLUMNAR_MAINTAIN_WORKER_H
#define COLUMNAR_MAINTAIN_WORKER_H

#include "storage/row_number.h"

#include "storage/lock.h"
#include "utils/rel.h"

extern int worker_naptime;
extern int worker_delay;
extern int worker_idle_timeout;

extern void worker_init(void);

/* Called for every row that is written or ended. */
extern void worker_note_writes(Relation rel, RowNumber last, uint32 count);

static inline void
worker_note_write(Relation rel, RowNumber row)
{
	worker_note_writes(rel, row, 1);
}

/* Starts the worker when this transaction commits, unless one is running. */
extern void worker_request(void);

/* The lock that this database's worker holds. */
extern LOCKTAG worker_lock_tag(void);

extern PGDLLEXPORT void columnar_worker_main(Datum argument);

#endif
