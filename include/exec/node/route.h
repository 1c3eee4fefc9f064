/*
 * Which of core's plan nodes let batches through. The planner's costs, the executor's inputs and
 * the propagation of demand all go by this.
 */
#ifndef COLUMNAR_EXEC_NODE_ROUTE_H
#define COLUMNAR_EXEC_NODE_ROUTE_H

#include "compat.h"

#include "nodes/execnodes.h"
#include "nodes/pathnodes.h"

typedef struct BatchRoute
{
	NodeTag path;
	NodeTag state;

	/*
	 * True if the node has one child, and a qual or target list that an adapter must run on
	 * batches. Otherwise it hands up its children's slots without looking at them.
	 */
	bool needs_adapter;

	/* The most that core charges for a row, in units of cpu_tuple_cost. Batches cost nothing. */
	double row_cost;

	List *(*subpaths)(const Path *path);
	List *(*children)(PlanState *state);
} BatchRoute;

/* NULL for any other node, and for a vectorized one. */
extern const BatchRoute *route_of_path(const Path *path);
extern const BatchRoute *route_of_state(const PlanState *state);

#endif
