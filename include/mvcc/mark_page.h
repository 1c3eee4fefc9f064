/*
 * Finding mark pages and reading them in place.
 */
#ifndef COLUMNAR_MVCC_MARK_PAGE_H
#define COLUMNAR_MVCC_MARK_PAGE_H

#include "mvcc/mark_layout.h"
#include "storage/bitmap.h"
#include "storage/page.h"

/* A locked page. */
typedef struct MarkView
{
	Buffer buffer;
	const MarkPage *header;
	RowNumber base; /* the window's first row number */
	Container dead; /* with count 0 if there is no dead row */
	const MarkRows *rows;
	const Mark *marks_end;
} MarkView;

static inline const Mark *
mark_view_mark(const MarkView *view, int i)
{
	return &view->marks_end[-1 - i];
}

/* One past the page's last row number. */
static inline RowNumber
mark_view_end(const MarkView *view)
{
	return view->base + view->header->last + 1;
}

/* Locks the first page that covers a row number in [row, end). False if there is none. */
extern bool mark_page_lock(MarkView *view, Relation rel, RowNumber row, RowNumber end, int mode);

/* The same for one row, usually without a look at the tree. The caller has no page locked. */
extern bool mark_page_lock_row(MarkView *view, Relation rel, RowNumber row, int mode);

/* Share-locks a page of the overflow chain of a window. */
extern void mark_page_lock_overflow(MarkView *view, Relation rel, RowNumber base,
                                    BlockNumber block);

/* Looks at the dead bit only, not at pending marks. `offset` counts within the window. */
extern bool mark_page_is_dead(const MarkView *view, uint16 offset);

#endif
