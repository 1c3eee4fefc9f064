/*
 * Passes consumers' filters on to an input whose rows a node keeps for later scans, as a join's
 * table or as groups. What a filter has thinned serves one scan only. So once that has happened,
 * the gate closes, and the input is read once more and whole.
 */
#ifndef COLUMNAR_EXEC_NODE_FILTER_GATE_H
#define COLUMNAR_EXEC_NODE_FILTER_GATE_H

#include "exec/node/node.h"

/* Starts zeroed. */
typedef struct FilterGate
{
	bool thinned; /* a filter may have removed rows since the input was last started */
	bool closed;
	bool stays_open; /* the whole input did not fit in memory */
} FilterGate;

/* As input_push_filter(). */
extern void filter_gate_push(FilterGate *gate, BatchInput *input, int column, ColumnFilter *filter);

/*
 * For a rescan: whether what the node made of its input can be used again. It must be `kept` in
 * memory, and the input's parameters `unchanged`. If not, the caller starts the input over.
 */
extern bool filter_gate_reuses(FilterGate *gate, bool kept, bool unchanged);

#endif
