/*
 * Maintenance of mark pages. The caller holds ShareUpdateExclusiveLock.
 */
#ifndef COLUMNAR_MVCC_MARK_TIDY_H
#define COLUMNAR_MVCC_MARK_TIDY_H

#include "mvcc/mark_page.h"
#include "storage/row_set.h"

typedef struct FoldStep
{
	RowNumber next;      /* where the following page starts, or ROW_NUMBER_END after the last */
	uint64 rows_waiting; /* ended by committed transactions that some snapshot does not see yet */
} FoldStep;

/*
 * Folds the page that starts at or after `row`, if that settles at least `least` rows. Unless that
 * is one, a page with many links must settle more. For `may_flush`, see mark_set_fold().
 */
extern FoldStep mark_tidy_fold(Relation rel, RowNumber row, TransactionId horizon, uint32 least,
                               bool may_flush);

/* Clears the dead bits and roots in [first, end) of the rows that `kept` does not hold. */
extern void mark_tidy_retain(Relation rel, RowNumber first, RowNumber end, const RowSet *kept);

/* Removes the redirects that `is_stale` picks. It is called while their page is locked. */
typedef bool (*LinkTest)(void *arg, RowNumber row, RowNumber target);

extern void mark_tidy_prune(Relation rel, LinkTest is_stale, void *arg);

/* Merges neighbouring pages that have little in them, and frees those of empty windows. */
extern void mark_tidy_merge(Relation rel);

/* Moves the mark pages from block `limit` on to the lowest free blocks. */
extern void mark_tidy_vacate(Relation rel, BlockNumber limit);

/* Calls `visit` for every mark page and overflow page, while it is share-locked. */
typedef void (*MarkPageVisitor)(void *arg, const MarkView *view);

extern void mark_tidy_visit(Relation rel, MarkPageVisitor visit, void *arg);

#endif
