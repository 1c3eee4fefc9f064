/*
 * How much of a plan node's output its consumers will read. A node may evaluate what can throw for
 * a whole batch only if all of it is read: elsewhere the error could come from a row that nobody
 * asks for.
 */
#ifndef COLUMNAR_EXEC_NODE_DEMAND_H
#define COLUMNAR_EXEC_NODE_DEMAND_H

#include "compat.h"

#include "nodes/execnodes.h"

typedef struct Demand
{
	bool reads_all; /* every row is read, provided that the joins go on */

	/* Hash joins above, which take one row and stop there if their other side is empty. */
	List *joins;

	/* Volatile functions below and above take turns, so rows must pass one at a time. */
	bool interleaved;
} Demand;

/* Tells the vectorized nodes of a plan, before its first row, what is demanded of them. */
extern void demand_propagate(PlanState *state, bool reads_all);

/* Whether every row from here on will be read. */
extern bool demand_reads_all(const Demand *demand);

#endif
