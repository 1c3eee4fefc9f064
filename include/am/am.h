/*
 * What the planner and the executor nodes need from the access method.
 */
#ifndef COLUMNAR_AM_AM_H
#define COLUMNAR_AM_AM_H

#include "codec/column_type.h"
#include "storage/row_number.h"

#include "executor/tuptable.h"
#include "utils/rel.h"

#define AM_NAME "columnar"

extern void am_init(void);

extern bool am_is_columnar(Relation rel);

/* The same for a relation that need not be open, from the system cache. */
extern bool am_oid_is_columnar(Oid relid);

/* The same for a table access method, or InvalidOid. Its name does not tell: Citus's has it too. */
extern bool am_method_is_ours(Oid method);

/*
 * About how many rows of a locked columnar table lie near one that was deleted, updated or locked.
 * It takes no long look, and answers infinity if they are very many.
 */
extern double am_count_marked_rows(Oid relid);

/* For costs: the first column of a locked columnar table's order_by, or 0. */
extern AttrNumber am_sort_column(Oid relid);

/*
 * A columnar table's slot (table_slot_create) decodes its row's columns when they are asked for.
 * This limits it to `columns` (attribute numbers); the others read as NULL, in copies too. The
 * set must outlive the slot. Slots of other kinds are left alone.
 */
extern void am_slot_limit_columns(TupleTableSlot *slot, const Bitmapset *columns);

#endif
