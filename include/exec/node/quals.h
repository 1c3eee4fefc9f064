/*
 * A plan node's quals over batches. Those that cannot throw run first, in any order. The others
 * keep the plan's order, and run on the whole batch or as each row is asked for.
 */
#ifndef COLUMNAR_EXEC_NODE_QUALS_H
#define COLUMNAR_EXEC_NODE_QUALS_H

#include "exec/expr/expr.h"

typedef struct NodeQuals
{
	PlanState *state;
	PlanState *counted; /* whose rows these are: `state`, or a node that shares its output */
	ExprScope *scope;
	List *nothrow;  /* expressions */
	List *throwing; /* the others, compiled */
	List *filters;  /* of the quals that run first, one for each set of them that was seen */

	/* In these sets bit i stands for the plan's qual i. Later quals are never in them. */
	uint64 proven;  /* the producer knows that every row of its batch passes */
	uint64 decided; /* proven, or has run first, for the current batch */

	int reached; /* how many of the first quals a row-by-row plan would have evaluated by now */
	bool stay_by_row; /* a subplan has run row by row, and has its state in that copy */

	/* Optional: the producer's own filter, which runs after the quals that cannot throw. */
	void (*narrow)(void *arg, Batch *batch);
	void *narrow_arg;
} NodeQuals;

extern void quals_init(NodeQuals *quals, PlanState *state, ExprScope *scope);

/* How many quals precede the first volatile one, whose side effects no later qual may prevent. */
extern int quals_count_movable(const PlanState *state);

/* Narrows a new batch by what cannot throw. Returns whether any qual is left. */
extern bool quals_apply_first(NodeQuals *quals, Batch *batch);

/* Applies those that are left: to the whole batch, or to the row in the node's ExprContext. */
extern void quals_apply_rest(NodeQuals *quals, Batch *batch);
extern bool quals_test_row(NodeQuals *quals);

/* The expressions that quals_test_row() may evaluate; with `lasting`, only those that it goes on
 * to. */
extern List *quals_row_exprs(const NodeQuals *quals, bool lasting);

#endif
