/*
 * The estimates that all vectorized paths share.
 *
 * A vectorized path's total cost includes forming its rows. A consumer of batches takes that off
 * again with plan_input_cost().
 */
#ifndef COLUMNAR_PLAN_COST_H
#define COLUMNAR_PLAN_COST_H

#include "plan/constants.h"

#include "nodes/pathnodes.h"

/* Whether any of the path's rows reach a vectorized consumer as batches. */
extern bool plan_delivers_batches(const Path *path);

/* The total cost of reading a path through a BatchInput. */
extern Cost plan_input_cost(const Path *path);

/* The unparameterized path that costs a consumer of batches least, or NULL. */
extern Path *plan_cheapest_input(List *paths, bool parallel_safe);

/* The cost for one row of evaluating expressions or RestrictInfos over batches. */
extern Cost plan_exprs_cost(PlannerInfo *root, List *exprs);

/*
 * Core charges every row of a table for each subplan in its conditions, although the cheaper
 * conditions come first. This is the excess for one row.
 */
extern Cost plan_subplan_excess(PlannerInfo *root, const RelOptInfo *rel);

/* groups.c: the number of groups that the keys make of so many rows. */
extern double plan_estimate_groups(PlannerInfo *root, List *keys, double rows);

/* Among how many processes, the leader's part included, a partial path's rows are divided. */
extern double plan_parallel_divisor(int workers);

/* What a path's cost holds for starting workers. A plan below one Gather should pay that once. */
extern Cost plan_worker_start_charged(const Path *path);

/* A Gather of all `rows` of a vectorized path. */
extern Path *plan_gather_create(PlannerInfo *root, RelOptInfo *rel, Path *partial, double rows);

/* What one of the path's rows takes in a store: text its bytes, and any other value a lane. */
extern double plan_row_bytes(const Path *path);

#endif
