/*
 * Inserting rows. A command's first rows go to the delta store. If more follow, it reserves row
 * numbers, buffers the rows in this backend, and writes them as stripes.
 *
 * A flush is physical and stamps the inserting XID, so any subtransaction may do it.
 */
#ifndef COLUMNAR_STORAGE_LOAD_H
#define COLUMNAR_STORAGE_LOAD_H

#include "storage/row.h"

extern void load_init(void);

/* `coming` is how many rows, this one included, the caller already knows it will insert. */
extern RowNumber load_insert(Relation rel, const Row *row, CommandId cid, bool frozen, int coming);

/*
 * The same for a batch's selected rows, whose column i is attribute i + 1 in the form that a Row
 * has. Sets their numbers, which ascend.
 */
extern void load_insert_batch(Relation rel, Batch *batch, CommandId cid, bool frozen,
                              RowNumber *numbers);

/*
 * Tells that this command keeps no TID of the rows that it inserts, except for indexes and
 * triggers. Without those, a load sorts its rows by giving them other numbers.
 */
extern void load_note_unseen(CommandId cid);

/* Whether this backend still buffers the row. */
extern bool load_has_row(Relation rel, RowNumber number);

/* Such a row, valid until its next write. False if there is none. */
extern bool load_find_row(Relation rel, RowNumber number, Row *row);

/* Ends the table's load, if it has one. Returns whether rows were written. */
extern bool load_flush(Relation rel);

/* Ends the loads of this command and all later ones. */
extern void load_flush_from(CommandId cid);

/* Drops the table's load, when its file was emptied. */
extern void load_discard(Relation rel);

#endif
