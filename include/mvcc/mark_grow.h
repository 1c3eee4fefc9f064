/*
 * Making room for a mark: merge on write, splits and overflow.
 */
#ifndef COLUMNAR_MVCC_MARK_GROW_H
#define COLUMNAR_MVCC_MARK_GROW_H

#include "mvcc/mark_page.h"

/* Gives the row's window its first page, unless someone else just has. */
extern void mark_grow_create(Relation rel, RowNumber row);

/* Splits an exclusively locked page before the row `offset`. */
extern void mark_grow_split(Relation rel, const MarkView *view, uint16 offset);

/* Where to split a page into halves of about the same size. It must cover several rows. */
extern uint16 mark_grow_middle(const MarkView *view);

/* Takes one step toward room for a mark on `row`, whose page is full and exclusively locked. */
extern void mark_grow_make_room(Relation rel, const MarkView *view, RowNumber row);

#endif
