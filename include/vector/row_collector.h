/*
 * Copies rows from slots into a batch.
 */
#ifndef COLUMNAR_VECTOR_ROW_COLLECTOR_H
#define COLUMNAR_VECTOR_ROW_COLLECTOR_H

#include "vector/vector.h"

#include "executor/tuptable.h"

typedef struct RowCollector RowCollector;

/*
 * Allocates in the current context, now and later. If it `scales`, numerics become scaled integers
 * where a batch allows it.
 */
extern RowCollector *row_collector_create(TupleDesc desc, bool scales);

/* Empties the collector, and frees its last batch. */
extern void row_collector_reset(RowCollector *collector);

/* Returns whether there is room for another row. */
extern bool row_collector_add(RowCollector *collector, TupleTableSlot *slot);

/* The rows added since the last reset, or NULL if there are none. */
extern Batch *row_collector_batch(RowCollector *collector);

#endif
