/*
 * A mark page's content in memory, for whatever rewrites the page.
 */
#ifndef COLUMNAR_MVCC_MARK_SET_H
#define COLUMNAR_MVCC_MARK_SET_H

#include "mvcc/mark_page.h"

typedef struct MarkSet
{
	RowNumber base;
	uint16 first;
	uint16 last;
	BlockNumber overflow;
	roaring_bitmap_t *dead;
	LinkList links[LINK_KINDS];
	TransactionId newest_folded;
	int count;
	MarkRows rows[MARK_PAGE_MARKS];
	Mark marks[MARK_PAGE_MARKS];
} MarkSet;

/* Sets live in a context of their own. This makes it current, and returns the one that was. */
extern MemoryContext mark_set_enter(void);
extern void mark_set_leave(MemoryContext caller);

/* An empty set for the rows [first, last], counted within the window that starts at `base`. */
extern MarkSet *mark_set_create(RowNumber base, uint16 first, uint16 last);

/* The part of a page that concerns the rows [first, last]. */
extern MarkSet *mark_set_load(const MarkView *view, uint16 first, uint16 last);

/* Adds the part of a page that concerns the set's rows. */
extern void mark_set_add(MarkSet *set, const MarkView *view);

/*
 * Folds committed marks older than the horizon into the bitmap and the links, drops aborted marks
 * and ended locks, and unlinks ended overflow pages. Returns how many rows that concerned. A mark
 * that ends rows stays while its commit is not flushed, unless the caller `may_flush` WAL.
 */
extern uint32 mark_set_fold(MarkSet *set, Relation rel, TransactionId horizon, bool may_flush);

/* The bytes that it needs of MARK_PAGE_SPACE. No part of a page needs more than the page did. */
extern Size mark_set_size(MarkSet *set);

/* Builds a private image for change_replace(). Raises an error if the set does not fit. */
extern void mark_set_to_page(MarkSet *set, PageKind kind, Page image);

/* Replaces a locked page's content. */
extern void mark_set_store(MarkSet *set, Relation rel, Buffer buffer);

#endif
