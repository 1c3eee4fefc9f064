/*
 * Large values. A table's TOAST table is an ordinary one of core's, and the rules are heap's: a
 * value belongs to one row, whose versions share it, and the command that ends the last of them
 * deletes its chunks. Moving a row copies its pointers and touches no chunk.
 *
 * Unlike heap, an insertion leaves values of up to a page as they are, since stripes compress and
 * scan them better. It is the row's first update that moves them.
 *
 * All of these allocate in the current context. `options` are those of table_tuple_insert(). They
 * lack TABLE_INSERT_NO_LOGICAL only if the row is logged for decoding next.
 */
#ifndef COLUMNAR_STORAGE_TOAST_H
#define COLUMNAR_STORAGE_TOAST_H

#include "storage/fetch.h"
#include "storage/row.h"

#include "executor/tuptable.h"

/* For relation_needs_toast_table. */
extern bool toast_is_needed(Relation rel);

/*
 * The row as it is to be stored. Given values may be toasted in any way, and belong to any table.
 * Those of the result are plain, compressed, or in chunks of its own.
 */
extern Row toast_for_insert(Relation rel, const Row *row, int options);

/* row_normalize() and toast_for_insert() for a slot's row, in one pass if its values are small. */
extern Row toast_slot_for_insert(Relation rel, TupleTableSlot *slot, Datum *values, bool *nulls,
                                 int options);

/* The varlenas of a stored row that may have chunks, for the calls below; otherwise NULL. */
extern const Row *toast_fetch_old(Relation rel, RowPlace *place);

/* The same for the successor of `old`, whose pointers it shares if it still has them. */
extern Row toast_for_update(Relation rel, const Row *row, const Row *old, int options);

/*
 * The attribute numbers of the columns whose small values move only if nothing else gets the row
 * onto a page, because a pointer is neither sorted nor in a bloom filter. Reads the catalog.
 */
extern Bitmapset *toast_keys(Relation rel);

/*
 * Whether toast_for_update() may move a value of a row whose pointers are its own. Compressing one
 * with STORAGE MAIN is not worth leaving a batch for, since its stripe is compressed.
 */
extern bool toast_is_due(Relation rel, const Row *row, const Bitmapset *keys);

/* A bound on rows as heap tuples, which can answer that without their values. */
typedef struct RowWeight
{
	Size bytes;
	Size movable; /* how many of them pointers would save */
	bool any_large;
	bool any_ready; /* to move though the row fits a page */
} RowWeight;

/* Start with the fixed-width columns, and add a bound on each varlena. */
extern RowWeight toast_weigh_fixed(TupleDesc desc);
extern void toast_weigh(RowWeight *weight, Form_pg_attribute attribute, Size size,
                        const Bitmapset *keys);
extern bool toast_may_be_due(Relation rel, RowWeight bound);

/* Deletes the chunks of `ended` that `kept` does not share. Either may be NULL. */
extern void toast_release(Relation rel, const Row *ended, const Row *kept);

/* Deletes the chunks of a row that this command has deleted. */
extern void toast_for_delete(Relation rel, RowPlace *place);

/*
 * toast_release() for a row that this command has written and then given up: a speculative one, or
 * the successor of an update that failed. A command cannot delete what it has inserted.
 */
extern void toast_take_back(Relation rel, const Row *lost, const Row *kept);

/* In these, the batch's column i is attribute i + 1. toast_for_delete() for its selected rows. */
extern void toast_delete_batch(Relation rel, Batch *batch);

/* Ends its selection before the first row that an insertion may toast, decoding aside. */
extern void toast_keep_plain(Relation rel, Batch *batch);

/* Raises an error unless their toasted values are the table's own, and can be expanded. */
extern void toast_verify_batch(Relation rel, Batch *batch);

#endif
