/*
 * An aggregate's state over a range of rows whose two ends move forward, at a cost for each row
 * that does not depend on the range's length. States are only merged, in the rows' order, and
 * nothing is ever taken out of one.
 */
#ifndef COLUMNAR_EXEC_WINDOW_SLIDER_H
#define COLUMNAR_EXEC_WINDOW_SLIDER_H

#include "exec/window/operands.h"

typedef struct Slider Slider;

/* The kernel must merge. Allocates in the current context, now and later. */
extern Slider *slider_create(WindowFunction *function, const Accumulator *accumulator);

/* Goes back to position 0. The caller frees what the states refer to. */
extern void slider_rewind(Slider *slider);

/* Merges a range that is not empty into `state`. `ahead` is as in Operands. */
extern void slider_merge(Slider *slider, Span rows, bool ahead, void *state);

/* Frees what a state refers to, and empties it. */
static inline void
slider_clear_state(const Accumulator *accumulator, char *state)
{
	const AggKernel *kernel = accumulator->kernel;

	for (int r = 0; r < kernel->nreferences && !accumulator->state_by_value; r++)
		if (*(Datum *) (state + kernel->references[r]) != 0)
			pfree(DatumGetPointer(*(Datum *) (state + kernel->references[r])));
	memset(state, 0, kernel->state_size);
}

#endif
