/*
 * Paths for reading a columnar table.
 */
#ifndef COLUMNAR_PLAN_SCAN_PATH_H
#define COLUMNAR_PLAN_SCAN_PATH_H

#include "plan/cost.h"

/*
 * A ColumnarScan for the relation's target and restrictions, partial if `workers` is not 0. NULL if
 * the node is off, the relation has no source, or the query needs what only core's scans give.
 */
extern Path *scan_path_create(PlannerInfo *root, RelOptInfo *rel, int workers);

/* How well a column's order follows the rows' physical order, from -1 to 1; 0 if unknown. */
extern double scan_cost_correlation(PlannerInfo *root, const Var *column);

/* The share of a path's rows that come from chunk groups of which zone maps say all. */
extern double scan_cost_summarized_share(PlannerInfo *root, const Path *path);

/* The rest is private to the planning of scans. */

/*
 * The cost of decoding and filtering, for all processes together. The sets are of the columns that
 * the quals read and of all columns read, as pull_varattnos() makes them.
 */
extern Cost scan_cost_reading(PlannerInfo *root, const RelOptInfo *rel, const Bitmapset *filtered,
                              const Bitmapset *used);

/* Sets a ColumnarScan's rows and costs. */
extern void scan_cost_path(PlannerInfo *root, Path *path, Cost reading);

/* Corrects the cost of one of core's scans, which reads so many columns. */
extern void scan_cost_core_path(PlannerInfo *root, Path *path, int columns);

#endif
