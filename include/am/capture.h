/*
 * Change capture: describes each changed row to logical decoding, as heap would have.
 *
 * A row is passed as it is stored, with its TOAST pointers. The decoder gives the chunks that it
 * has gathered to the transaction's next row, of whatever table. So chunks may be logged for
 * decoding only if one of the calls below follows them, before any other table is written.
 */
#ifndef COLUMNAR_AM_CAPTURE_H
#define COLUMNAR_AM_CAPTURE_H

#include "am/capture_record.h"
#include "mvcc/row_lock.h"
#include "storage/row.h"

#include "nodes/nodes.h"

/* Whether the table's changes must be logged. A change of the answer invalidates the table. */
extern bool capture_is_on(Relation rel);

/*
 * Call it before each write, and keep to its answer, which is that of capture_is_on(). Raises an
 * error if a publication would miss the write.
 */
extern bool capture_begin(Relation rel, CmdType command);

/* A token other than 0 makes the insertion speculative. These all allocate in the current context.
 */
extern void capture_insert(Relation rel, const Row *row, uint32 token);

/* Ends a speculative insertion. Does nothing if that was not logged. */
extern void capture_settle(Relation rel, uint32 token, bool succeeded);

/* capture_insert() for one of many rows. It is logged by capture_record_flush() at the latest. */
extern void capture_insert_among(CaptureBatch *batch, Relation rel, const Row *row);

/* `old` is the claim that has just ended the previous version. */
extern void capture_update(RowClaim *old, const Row *row);

/* For a row that was stored, but whose update then failed: has its chunks forgotten. */
extern void capture_abandon(Relation rel, const Row *row);

/* `moved` says that an update takes the row to another partition. */
extern void capture_delete(RowClaim *old, bool moved);

#endif
