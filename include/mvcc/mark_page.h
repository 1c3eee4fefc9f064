/*
 * Finding mark pages and reading them in place.
 */
#ifndef COLUMNAR_MVCC_MARK_PAGE_H
#define COLUMNAR_MVCC_MARK_PAGE_H

#include "mvcc/links.h"
#include "storage/bitmap.h"
#include "storage/page.h"

/* A locked page. */
typedef struct MarkView
{
	Relation rel;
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

/* The mark as it applies to one of its rows. Here and below, `offset` counts within the window. */
static inline Mark
mark_view_mark_at(const MarkView *view, int i, uint16 offset)
{
	return mark_advance(*mark_view_mark(view, i), offset - view->rows[i].first);
}

static inline bool
mark_view_covers(const MarkView *view, int i, uint16 offset)
{
	return (uint16) (offset - view->rows[i].first) <= view->rows[i].more;
}

/* What the page uses of MARK_PAGE_SPACE. */
static inline Size
mark_view_size(const MarkView *view)
{
	return (const char *) view->rows - (const char *) (view->header + 1) +
	       view->header->count * MARK_BYTES;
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

/* Looks at the dead bit only, not at pending marks. */
extern bool mark_page_is_dead(const MarkView *view, uint16 offset);

/* For a caller who is about to search the marks. */
extern void mark_page_prefetch(const MarkView *view);

/* The first mark from `i` on that covers the row, or the page's count. */
extern int mark_page_find(const MarkView *view, int i, uint16 offset);

/* The last mark before `i` that covers the row, or -1. */
extern int mark_page_find_before(const MarkView *view, int i, uint16 offset);

/* For a caller who will soon look for the row's link. */
extern void mark_page_prefetch_link(const MarkView *view, LinkKind kind, uint16 offset);

extern StoredLinks mark_page_links(const MarkView *view, LinkKind kind);

/* The target of a row's folded link, or the row itself if it has none. */
extern RowNumber mark_page_link(const MarkView *view, LinkKind kind, RowNumber row);

/* The root of a row that is not dead: the row itself, unless it is index-free. */
extern RowNumber mark_page_root(const MarkView *view, RowNumber row);

#endif
