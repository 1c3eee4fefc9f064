/*
 * Feeds an aggregate's kernel with its arguments, for any range of a sorter's rows.
 */
#ifndef COLUMNAR_EXEC_WINDOW_OPERANDS_H
#define COLUMNAR_EXEC_WINDOW_OPERANDS_H

#include "exec/window/function.h"
#include "vector/aggregate.h"

typedef struct Operands
{
	const Accumulator *accumulator;
	SortCursor *cursor;
	ExprScope *scope;
	VectorExpr *filter;
	int nargs;
	VectorExpr **exprs;
	LaneBuffer *buffers;

	/* They may be evaluated for rows that have not been asked for. */
	bool ahead;

	/* The rows that are evaluated, and those of them that the aggregate takes. */
	Span ready;
	const Vector **args;
	Selection taken;
	uint16 taken_before[VECTOR_SIZE + 1]; /* by row of the cursor's batch */
} Operands;

extern Operands *operands_create(WindowFunction *function, const Accumulator *accumulator);

/* Call when the sorter's result has changed. */
static inline void
operands_rewind(Operands *operands)
{
	operands->ready = (Span){0};
}

/* For operands_take(). */
extern void operands_evaluate(Operands *operands, Span rows);

/* Takes at least one row off the front of `rows`. Those that count are the input, maybe none. */
static inline AggInput
operands_take(Operands *operands, Span *rows)
{
	if (unlikely(rows->start < operands->ready.start || rows->start >= operands->ready.end))
		operands_evaluate(operands, *rows);

	int64 base = operands->cursor->start;
	int first = operands->taken_before[rows->start - base];

	rows->start = Min(rows->end, operands->ready.end);
	return (AggInput){operands->args, operands->taken.rows + first,
	                  operands->taken_before[rows->start - base] - first};
}

static inline void
operands_add(Operands *operands, void *state, Span rows)
{
	while (rows.start < rows.end)
	{
		AggInput input = operands_take(operands, &rows);

		if (input.count > 0)
			operands->accumulator->kernel->add(operands->accumulator, state, &input);
	}
}

#endif
