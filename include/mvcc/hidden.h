/*
 * Which rows of a stripe or of a run of delta pages a snapshot does not see, by position.
 */
#ifndef COLUMNAR_MVCC_HIDDEN_H
#define COLUMNAR_MVCC_HIDDEN_H

#include "storage/layout.h"
#include "storage/row_set.h"

#include "utils/rel.h"
#include "utils/snapshot.h"

typedef struct HiddenRows
{
	uint64 *bits;     /* a row mask */
	bool any;         /* if false, no bit is set */
	bool has_pending; /* a mark that ends a row is not folded yet */
	uint32 marks;     /* pending marks of any kind that start in the range */
	bool stale_bits;  /* dead bits remain for rows that were dropped */
} HiddenRows;

/* Starts with no row hidden. Allocates in the current context. */
extern void hidden_begin(HiddenRows *hidden, uint32 rows);

/* Hides the runs whose insertion the snapshot does not see. */
extern void hidden_add_origins(HiddenRows *hidden, Relation rel, Snapshot snapshot,
                               const OriginRun *runs, uint32 count);

/* Applies the deletion vector of the row numbers [first, end). */
extern void hidden_add_marks(HiddenRows *hidden, Relation rel, Snapshot snapshot,
                             const RowSet *rows, RowNumber first, RowNumber end);

#endif
