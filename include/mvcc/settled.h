/*
 * What an index scan has in place of a visibility map. Where its fetches gather, it works out once
 * which rows of the window its snapshot sees beyond question: those that have no mark, in stripes
 * whose every insertion it sees. Whatever happens to them later is invisible to that snapshot.
 */
#ifndef COLUMNAR_MVCC_SETTLED_H
#define COLUMNAR_MVCC_SETTLED_H

#include "storage/row_number.h"

#include "utils/rel.h"
#include "utils/snapshot.h"

/* Starts zeroed, but for `parent`. It allocates nothing for a scan of a few rows. */
typedef struct SettledRows
{
	MemoryContext parent;
	uint32 questions;

	MemoryContext context;
	Snapshot snapshot;
	CommandId cid;
	struct SettledWindow *windows; /* indexed by the low bits of their numbers */
	uint32 mask;
} SettledRows;

/* True if the snapshot sees the row; false says nothing. */
extern bool settled_sees(SettledRows *settled, Relation rel, Snapshot snapshot, RowNumber row);

extern void settled_end(SettledRows *settled);

#endif
