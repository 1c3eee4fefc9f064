/*
 * Compaction's one physical step: replacing neighbouring parts by at most one stripe.
 */
#ifndef COLUMNAR_MAINTAIN_MERGE_H
#define COLUMNAR_MAINTAIN_MERGE_H

#include "maintain/census.h"
#include "maintain/compact.h"

/* The parts come from a census with SnapshotAny, and none is pinned. */
extern void merge_parts(Compaction *compaction, const Part *parts, int count);

/* Removes the entries that a stripe reaches back over, which an interrupted merge leaves. */
extern void merge_finish_interrupted(Relation rel, const Part *stripe);

#endif
