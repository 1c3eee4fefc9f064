/*
 * Compaction's one physical step: replacing neighbouring parts by stripes, usually one.
 */
#ifndef COLUMNAR_MAINTAIN_MERGE_H
#define COLUMNAR_MAINTAIN_MERGE_H

#include "maintain/census.h"
#include "maintain/compact.h"

/* The parts come from a census with SnapshotAny, and none is pinned. */
extern void merge_parts(Compaction *compaction, const Part *parts, int count);

/*
 * Removes the entries that another reaches back over, which an interrupted merge leaves. This must
 * come before any merge: dropping a covered part would uncover its rows, without their dead bits.
 */
extern void merge_finish_interrupted(Relation rel);

#endif
