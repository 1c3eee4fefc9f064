/*
 * A plan node's target list as a batch over its scan tuple's.
 */
#ifndef COLUMNAR_EXEC_NODE_TARGETS_H
#define COLUMNAR_EXEC_NODE_TARGETS_H

#include "exec/expr/expr.h"

typedef struct NodeTargets
{
	Batch batch;
	PlanState *state;
	ExprScope *scope;
	VectorExpr **exprs; /* NULL for a plain column */
	int *columns;       /* -1 for an expression */
	List *throwing;     /* the positions of those that can throw */
	Bitmapset *params;
	Batch *source;
	ExprSlices slices; /* of its rows, if a target can throw */
	Selection *all;    /* a copy of them, made when there is more than one slice */
} NodeTargets;

extern void targets_init(NodeTargets *targets, PlanState *state, ExprScope *scope);

/* Whether evaluating them for a row that nobody asks for could raise an error now. */
extern bool targets_can_throw(const NodeTargets *targets);

/*
 * Makes `batch` the targets of the source's selected rows. If their values are large it takes only
 * the first rows, and targets_resume() goes on with the others. That returns false if none is left.
 */
extern void targets_project(NodeTargets *targets, Batch *source);
extern bool targets_resume(NodeTargets *targets);

/* For a rescan: forgets the rows that are left. */
extern void targets_reset(NodeTargets *targets);

#endif
