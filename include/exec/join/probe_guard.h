/*
 * Keeps ColumnarProbe from computing a lookup value that can throw before a row needs it. A
 * sequential scan computes it for the first row that passes the quals in front of its clause. The
 * guard looks for such a row: first among those that it found last, then in the table.
 */
#ifndef COLUMNAR_EXEC_JOIN_PROBE_GUARD_H
#define COLUMNAR_EXEC_JOIN_PROBE_GUARD_H

#include "exec/node/node.h"

typedef struct ProbeGuard ProbeGuard;

/* `keys` are the key clauses, which the plan's qual has too. */
extern ProbeGuard *probe_guard_create(BatchNode *node, List *keys);

/* Whether, with the present parameters, the values can be computed without a further search. */
extern bool probe_guard_is_satisfied(ProbeGuard *guard);

/* Looks through a batch of the table. True if a row gets to the last key clause. */
extern bool probe_guard_search(ProbeGuard *guard, Batch *batch);

#endif
