/*
 * What ColumnarCteScan needs done before and after a statement is planned.
 */
#ifndef COLUMNAR_PLAN_CTE_PATH_H
#define COLUMNAR_PLAN_CTE_PATH_H

#include "compat.h"

#include "nodes/parsenodes.h"
#include "nodes/pathnodes.h"
#include "nodes/plannodes.h"

/* Marks the CTEs that the node will read. Either all scans of a CTE are ours, or none. */
extern void cte_choose(Query *statement);

/* Has the scans that workers may run take part in setting up their Gather. Returns `statement`. */
extern PlannedStmt *cte_finish_plan(PlannedStmt *statement);

/*
 * A quick test, and the rewrite that has each reader of a chosen CTE compute it for itself, where
 * it only filters and joins. Returns whether there is one.
 */
extern bool cte_may_inline(Query *statement);
extern bool cte_inline(Query *statement);

/* The planner's state for the chosen CTE that an entry reads. NULL for any other entry. */
extern PlannerInfo *cte_chosen_root(const PlannerInfo *root, const RangeTblEntry *entry);

/* A scan of a chosen CTE for ColumnarProbe, which reads it to its end. NULL if it may not. */
extern Path *cte_path_for_probe(PlannerInfo *root, RelOptInfo *rel);

#endif
