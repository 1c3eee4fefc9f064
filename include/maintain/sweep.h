/*
 * Compares the blocks that a table's structures lead to with those that its space maps call used.
 */
#ifndef COLUMNAR_MAINTAIN_SWEEP_H
#define COLUMNAR_MAINTAIN_SWEEP_H

#include "storage/tree.h"

/* Reports every block in use but the fixed pages and the maps, some more than once. */
extern void sweep_visit_blocks(Relation rel, BlockVisitor visit, void *arg);

/* Frees the blocks that nothing leads to, and returns how many. Needs ShareUpdateExclusiveLock. */
extern BlockNumber sweep_leaks(Relation rel);

/* The blocks of the file that hold nothing. */
extern BlockNumber sweep_count_free(Relation rel);

#endif
