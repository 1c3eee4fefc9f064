/*
 * The slot of a columnar table: a virtual slot that can stand for a stored row, decode it on
 * demand, and answer for its system columns.
 */
#ifndef COLUMNAR_AM_SLOT_H
#define COLUMNAR_AM_SLOT_H

#include "storage/fetch.h"

#include "executor/tuptable.h"

extern const TupleTableSlotOps RowSlotOps;

/* Makes the slot stand for a stored row. */
extern void slot_store_place(TupleTableSlot *slot, Relation rel, const RowPlace *place);

/* The same for a row that was just locked. If the slot has decoded it already, the values stay. */
extern void slot_store_locked(TupleTableSlot *slot, Relation rel, const RowPlace *place);

/* Says which row the values in a slot of any kind are. */
extern void slot_identify(TupleTableSlot *slot, Relation rel, RowNumber row);

/* The same for a row that was just written, whose system columns need no lookup. */
extern void slot_identify_new(TupleTableSlot *slot, Relation rel, RowNumber row, Origin origin,
                              TransactionId xmax);

/* Has `edit` change the slot's values whenever they are about to be copied into a heap tuple. */
typedef void (*SlotEditor)(void *arg, TupleTableSlot *slot);

extern void slot_edit_copies(TupleTableSlot *slot, SlotEditor edit, void *arg);

/* Says that the slot will pass over much of the table, which must not empty shared buffers. */
extern void slot_begin_pass(TupleTableSlot *slot);

/* Whether anyone will read this column of the slot. */
extern bool slot_wants_column(const TupleTableSlot *slot, int column);

#endif
