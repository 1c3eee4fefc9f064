/*
 * A row mask has a bit per position, set for each row to leave out. See bits.h for changing one.
 */
#ifndef COLUMNAR_STORAGE_ROW_MASK_H
#define COLUMNAR_STORAGE_ROW_MASK_H

#include "vector/bits.h"
#include "vector/vector.h"

/* A clear mask in the current context, with words to spare for whoever touches two at a time. */
extern uint64 *row_mask_create(uint32 rows);

/* How many of the rows [first, end) it leaves out. */
extern uint32 row_mask_count(const uint64 *mask, uint32 first, uint32 end);

/*
 * Selects those of `count` positions from `start` whose bit is clear, counted from `start`. A NULL
 * mask leaves out nothing.
 */
extern void row_mask_select(const uint64 *mask, uint32 start, int count, Selection *selection);

#endif
