/*
 * Writers clear dead rows as they go, where nobody else would in time: a small table can fill with
 * them between two rounds of the worker, and neither that nor autovacuum sees a temporary one.
 */
#ifndef COLUMNAR_MAINTAIN_UPKEEP_H
#define COLUMNAR_MAINTAIN_UPKEEP_H

#include "compat.h"

#include "utils/rel.h"

/* Called for the rows that this transaction deletes or updates. */
extern void upkeep_note_ended(Relation rel, uint64 rows);

/* Called when a statement has made its changes. Clears a table that is due, if nobody else is. */
extern void upkeep_run(void);

#endif
