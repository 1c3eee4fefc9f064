/*
 * Index-free versions. An update that changes no indexed column adds no index entry: the entries
 * keep pointing at the chain's root, the version that they were made for. This is heap's HOT,
 * across row numbers instead of within a page.
 *
 * Such an update leaves a link on the root's mark page, with its XID and command ID. A reader
 * takes the newest link that its snapshot sees, so it never walks the versions in between. Once
 * every snapshot sees a link, a fold turns it into the root's redirect. Each index-free version
 * records its root on its own mark page.
 *
 * The marks of one update are separate WAL records. They all carry its XID and precede its commit,
 * so whoever sees the update finds them all.
 */
#ifndef COLUMNAR_MVCC_CHAIN_H
#define COLUMNAR_MVCC_CHAIN_H

#include "mvcc/visibility.h"

/*
 * The columns that an index-free update must leave unchanged, offset by
 * FirstLowInvalidHeapAttributeNumber.
 */
extern Bitmapset *chain_blocking_columns(Relation rel);

/*
 * Call before updating a row whose successor needs no index entries. Returns the row's root, or
 * ROW_NUMBER_END if the chain can take no more versions and the update must be an ordinary one.
 */
extern RowNumber chain_prepare(Relation rel, RowNumber row);

/* The flags for that update's mark. */
static inline uint8
chain_flags(RowNumber root, RowNumber row)
{
	if (root == ROW_NUMBER_END)
		return 0;
	return root == row ? MARK_INDEX_FREE | MARK_LEADS : MARK_INDEX_FREE;
}

/* Call once that mark is in place. */
extern void chain_extend(Relation rel, RowNumber root, RowNumber row, RowNumber successor,
                         CommandId cid);

struct RowList;

/*
 * All of that, with the marks, for ascending rows and successors: mark_runs_end() for a table with
 * indexes. The successors that are not `indexed` join chains, and it stops at one that is full.
 */
extern uint32 chain_update_rows(Relation rel, const struct RowList *list,
                                const RowNumber *successors, const bool *indexed, Mark mark);

/*
 * version_fetch() for an index entry: reads the chain's version that the snapshot sees. A dirty
 * snapshot gets the older of two that it sees. `all_dead` speaks for the whole chain.
 */
extern bool chain_fetch(RowVersion *version, Relation rel, RowNumber root, Snapshot snapshot,
                        bool *all_dead);

/* Whether no snapshot can see any version. If so, `last` has the mark that ended it, if any. */
extern bool chain_is_dead(RowVersion *last, Relation rel, RowNumber root, GlobalVisState *horizon);

/* The versions that are not yet dead to everyone, oldest first. Allocates the array. */
extern RowNumber *chain_list_versions(Relation rel, RowNumber root, int *count);

/* The row that indexes know a version by: the row itself, unless it is index-free. */
extern RowNumber chain_root(Relation rel, RowNumber row);

/* Finds the roots of rows in ascending order, cheaply where there are no chains. Starts zeroed. */
typedef struct RootFinder
{
	RowNumber end; /* of the window that `has_chains` speaks of */
	bool has_chains;
} RootFinder;

/* The row must have been committed, or written by this transaction, before the first call. */
extern RowNumber chain_find_root(RootFinder *finder, Relation rel, RowNumber row);

#endif
