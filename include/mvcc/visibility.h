/*
 * Which row versions a snapshot sees.
 */
#ifndef COLUMNAR_MVCC_VISIBILITY_H
#define COLUMNAR_MVCC_VISIBILITY_H

#include "mvcc/mark_layout.h"
#include "storage/fetch.h"

#include "utils/snapmgr.h"

/*
 * Whether an insertion, or a mark that ends a row, has taken effect for a snapshot. Under
 * SERIALIZABLE, a write that it does not see is reported as a conflict, unless `rel` is NULL.
 * SnapshotAny sees every insertion that has not aborted.
 */
extern bool visibility_sees_insert(Relation rel, Snapshot snapshot, Origin origin);
extern bool visibility_sees_end(Relation rel, Snapshot snapshot, const Mark *mark);

/* The same for a mark that leads from a root. It reports no conflict: the versions do. */
extern bool visibility_sees_link(Snapshot snapshot, const Mark *mark);

typedef struct RowVersion
{
	RowPlace place;
	Mark ender; /* MARK_NONE if there is none; may be aborted */
} RowVersion;

/* False if there is no such row, or it is dead to everyone. */
extern bool version_read(RowVersion *version, Relation rel, RowNumber row);

/* Whether an update that has not aborted gave it a successor with no index entries. */
extern bool version_has_index_free_successor(const RowVersion *version);

/*
 * Whether the command that added it also ended it: it was the successor of an update that lost its
 * row. No snapshot sees it, however old, and its large values have no chunks.
 */
extern bool version_was_taken_back(const RowVersion *version);

/* For a dirty snapshot this also reports whom to wait for. */
extern bool version_is_visible(RowVersion *version, Relation rel, Snapshot snapshot);

/* Whether no snapshot can see it any more. */
extern bool version_is_dead(const RowVersion *version, GlobalVisState *horizon);

/*
 * Reads a version if the snapshot sees it, with a predicate lock. `all_dead` is optional, and is
 * set only if a crash cannot bring the row back.
 */
extern bool version_fetch(RowVersion *version, Relation rel, RowNumber row, Snapshot snapshot,
                          bool *all_dead);

/* The same once the version has been read, with `exists` as the result. */
extern bool version_accept(RowVersion *version, bool exists, Relation rel, Snapshot snapshot,
                           bool *all_dead);

/* The newest version in the row's update chain that the snapshot sees, or else `row`. */
extern RowNumber version_latest(Relation rel, RowNumber row, Snapshot snapshot);

/* What heap would show as xmax: the transaction that ended the row or else holds a lock on it. */
extern TransactionId version_xmax(Relation rel, RowNumber row);

#endif
