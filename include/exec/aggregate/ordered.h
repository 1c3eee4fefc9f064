/*
 * Aggregates whose result depends on the order of their input: those with ORDER BY, or with
 * DISTINCT and no kernel, the percentiles, and mode().
 */
#ifndef COLUMNAR_EXEC_AGGREGATE_ORDERED_H
#define COLUMNAR_EXEC_AGGREGATE_ORDERED_H

#include "exec/aggregate/collect.h"

#include "nodes/execnodes.h"
/* Passes the sorted rows through `plain`, a generic aggregate with `host` to itself: ordered.c */
extern void ordered_prepare(AggResult *result, const Aggref *aggref, const AggResult *plain,
                            AggState *host);
extern void agg_final_ordered(const AggResult *result, void *state, VectorBuilder *out, int row);

/* percentile_cont() and percentile_disc(): percentile.c. The kernel is NULL for other calls. */
extern const AggKernel *percentile_kernel(const Aggref *aggref);
extern void percentile_prepare(AggResult *result, const Aggref *aggref, AggState *host);
extern void agg_final_percentile(const AggResult *result, void *state, VectorBuilder *out, int row);

/* Takes each distinct value once, with the number of its rows as a second argument: mode.c */
extern const AggKernel agg_mode;
extern void mode_prepare(Accumulator *accumulator, const Aggref *aggref);
extern void agg_final_mode(const AggResult *result, void *state, VectorBuilder *out, int row);

#endif
