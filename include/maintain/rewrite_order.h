/*
 * Yields a table's stored rows in the order that a rewrite wants.
 */
#ifndef COLUMNAR_MAINTAIN_REWRITE_ORDER_H
#define COLUMNAR_MAINTAIN_REWRITE_ORDER_H

#include "storage/row_number.h"

#include "utils/rel.h"

typedef void (*RowVisitor)(void *arg, RowNumber row, const Datum *values, const bool *nulls);

/* Asked before a row with toasted values is sorted: a dead row's may be gone. False drops it. */
typedef bool (*RowFilter)(void *arg, RowNumber row);

/* With `use_sort` it sorts the table by the index's keys; without, it follows the index. */
extern void rewrite_order_by_index(Relation rel, Relation index, bool use_sort, RowFilter keeps,
                                   RowVisitor visit, void *arg);

/* `columns` are attribute numbers; with none, the rows come as they are stored. */
extern void rewrite_order_by_columns(Relation rel, List *columns, RowFilter keeps, RowVisitor visit,
                                     void *arg);

#endif
