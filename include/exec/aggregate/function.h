/*
 * Finds the kernel for an aggregate call, or else runs the aggregate's own functions.
 */
#ifndef COLUMNAR_EXEC_AGGREGATE_FUNCTION_H
#define COLUMNAR_EXEC_AGGREGATE_FUNCTION_H

#include "vector/aggregate.h"

#include "catalog/pg_aggregate.h"
#include "nodes/execnodes.h"

/*
 * Usable while planning. It is &agg_generic for an aggregate that has no kernel of its own, and
 * NULL for an ordered-set aggregate that has none.
 */
extern const AggKernel *agg_function_kernel(const Aggref *aggref);

/* Whether the call is count(DISTINCT (a, b, ...)), whose fields are then its arguments. */
extern bool agg_function_counts_rows(const Aggref *aggref);

/* The expressions that the call's kernel takes. */
extern List *agg_function_arguments(const Aggref *aggref);

/*
 * The SortGroupClauses by which equal rows are to be merged before they reach the call's kernel, or
 * NIL. A call that sorts its rows drops repeats itself, which is cheaper in `small_groups`.
 */
extern List *agg_function_distinct(const Aggref *aggref, bool small_groups);

/*
 * What support functions take for the Agg node that calls them. States refer to memory in its
 * curaggcontext; tmpcontext is for garbage.
 */
extern AggState *agg_host_create(EState *estate);

/* A state for the call. The caller sets its offset. */
extern Accumulator *agg_function_accumulator(const Aggref *aggref, AggState *host);

/* The call's result from a state that serves it. Checks the permission to execute it. */
extern AggResult *agg_function_result(const Aggref *aggref, const Accumulator *accumulator,
                                      AggState *host);

/* Calls a transition function row by row. Its states cannot be merged. */
extern const AggKernel agg_generic;

extern void agg_generic_prepare(Accumulator *accumulator, HeapTuple catalog_row, int nargs);
extern void agg_final_generic(const AggResult *result, void *state, VectorBuilder *out, int row);

#endif
