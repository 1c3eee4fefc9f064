/*
 * An adapter takes the place of the executor function of a SubqueryScan or Result, and runs the
 * node's qual and target list on its child's batches. Private to this folder.
 */
#ifndef COLUMNAR_EXEC_NODE_ADAPTER_H
#define COLUMNAR_EXEC_NODE_ADAPTER_H

#include "exec/node/output.h"

/* Returns the node's new output, or NULL if it gets no batches or reads a whole row. */
extern NodeOutput *adapter_install(PlanState *state);

/* The input of an adapter's output, or NULL for a vectorized node's. */
extern BatchInput *adapter_input(const NodeOutput *output);

/* Whether a plan would give a consumer of batches any that were not collected from rows. */
extern bool adapter_has_batches(PlanState *state);

#endif
