/*
 * Completes sorted rows with the columns that the sort did not carry.
 */
#ifndef COLUMNAR_EXEC_SORT_LATE_H
#define COLUMNAR_EXEC_SORT_LATE_H

#include "exec/node/node.h"

typedef struct LateColumns LateColumns;

/*
 * They are those of the node's scan tuple from `first` on, counted from 0. The one before them is
 * ctid, and the one before that may be tableoid.
 */
extern LateColumns *late_columns_create(BatchNode *node, int first, bool has_tableoid);

/* A batch of the scan tuple with the first selected rows, at least one. */
extern Batch *late_columns_complete(LateColumns *late, Batch *batch);
extern void late_columns_explain(const LateColumns *late, List *ancestors, struct ExplainState *es);
extern void late_columns_end(LateColumns *late);

#endif
