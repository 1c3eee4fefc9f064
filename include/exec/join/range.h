/*
 * Finds a probe row's candidates in a join's table by up to two inequalities, its bounds.
 *
 * An operand is evaluated only for the rows that a nested loop would evaluate it for: those of the
 * first bound once the other side has a row, and those of the second once they are in a pair that
 * passes the first.
 */
#ifndef COLUMNAR_EXEC_JOIN_RANGE_H
#define COLUMNAR_EXEC_JOIN_RANGE_H

#include "exec/join/plan.h"
#include "exec/join/table.h"
#include "exec/node/node.h"

typedef struct RangeSpec
{
	PlanState *parent;
	List *bounds; /* OpExprs over the scan tuple; with none, every row is a candidate */
	List *sides;  /* for each, whether its right argument is built */
	JoinTable *table;
	int nprobe;
	int nbuild;
	const int *stored_as; /* by column of the build side, that of the table */
} RangeSpec;

typedef struct RangeSearch RangeSearch;

/* Allocates in the current context, now and later. */
extern RangeSearch *range_create(const RangeSpec *spec);

/* Lets the probe side skip the chunk groups in which no row has a candidate. */
extern void range_push_filters(RangeSearch *search, BatchInput *probe);

/* Call when the table's rows or the bounds' parameters change, and to undo range_drop(). */
extern void range_reset(RangeSearch *search);

/* Sets heads[row] to each selected row's first candidate, or 0. False if no row has a second. */
extern bool range_find(RangeSearch *search, Batch *probe, uint32 *heads);

/* Moves a probe row on to its next candidate, and returns that or 0. */
extern uint32 range_next(RangeSearch *search, int row);

/*
 * Removes the pairs that fail a bound although their words pass it. Pair i has the probe row
 * probe_rows[i], or row i if that is NULL. Columns that it loads hold only some of the pairs.
 */
extern void range_confirm(RangeSearch *search, Batch *pairs, const uint16 *probe_rows);

/* Tells that no probe row needs this one's present candidate any more. */
extern void range_drop(RangeSearch *search, int row);

/* Whether every candidate is known to pass the bounds, without range_confirm(). */
extern bool range_is_exact(const RangeSearch *search);

/* What of the bounds runs row by row. */
extern List *range_fallbacks(const RangeSearch *search);

#endif
