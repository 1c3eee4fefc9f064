/*
 * What the planning of all vectorized nodes shares.
 *
 * Costs are on core's scale, where cpu_operator_cost is about 10 ns. A vectorized path's total
 * includes forming its rows; a consumer of batches takes that off again with plan_input_cost().
 * Every vectorized path's CustomName starts with PLAN_NAME_PREFIX.
 */
#ifndef COLUMNAR_PLAN_PLAN_H
#define COLUMNAR_PLAN_PLAN_H

#include "compat.h"

#include "nodes/extensible.h"
#include "nodes/pathnodes.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"

#define PLAN_NAME_PREFIX "Columnar"

/* What an expression costs in kernels, as a share of its cost row by row. */
#define COST_VECTOR_SHARE 0.1

/* For one row: a simple kernel; decoding a fixed-width value; hashing and probing one key. */
#define COST_VECTOR_OPERATOR (cpu_operator_cost * COST_VECTOR_SHARE)
#define COST_DECODE_VALUE (cpu_operator_cost * 0.1)
#define COST_HASH_KEY (cpu_operator_cost * 0.4)

/* Turning one row of a batch into a tuple, and one tuple into a row of a batch. */
#define COST_FORM_ROW (cpu_tuple_cost * 0.5)
#define COST_COLLECT_ROW (cpu_tuple_cost * 0.5)

/* columnar.enable_custom_scan: off, no vectorized path is made. */
extern bool plan_enable_custom_scan;

/* Defines the setting, registers the nodes and installs the hooks. */
extern void plan_init(void);

/* Whether any of the path's rows reach a vectorized consumer as batches. */
extern bool plan_delivers_batches(const Path *path);

/* Whether a columnar table is among those of a scan or join, or in their subqueries. */
extern bool plan_rel_reads_columnar(PlannerInfo *root, const RelOptInfo *rel);

/* The same for a whole query level, once its scans are planned. */
extern bool plan_query_reads_columnar(const PlannerInfo *root);

/* Makes the answer yes for a table or subquery, and for its topmost parent. */
extern void plan_mark_reads_columnar(PlannerInfo *root, RelOptInfo *rel);

/* The total cost of reading a path through a BatchInput. */
extern Cost plan_input_cost(const Path *path);

/* The cost for one row of evaluating expressions or RestrictInfos over batches. */
extern Cost plan_exprs_cost(PlannerInfo *root, List *exprs);

/*
 * Core charges every row of a table for each subplan in its conditions, although the cheaper
 * conditions come first. This is the excess for one row.
 */
extern Cost plan_subplan_excess(PlannerInfo *root, const RelOptInfo *rel);

/* Takes that excess off a path that has core's costs for a sequential scan. */
extern void plan_refund_subplans(PlannerInfo *root, Path *path);

/* Among how many processes, the leader's part included, a partial path's rows are divided. */
extern double plan_parallel_divisor(int workers);

#endif
