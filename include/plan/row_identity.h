/*
 * When a statement changes a table with partitions or children, core names each row's ctid and
 * tableoid by placeholder Vars (ROWID_VAR). No scan tuple may hold those, and our joins have one.
 */
#ifndef COLUMNAR_PLAN_ROW_IDENTITY_H
#define COLUMNAR_PLAN_ROW_IDENTITY_H

#include "compat.h"

#include "nodes/pathnodes.h"

/*
 * If the relation is such a table, is to be joined, and has no foreign child, turns the
 * placeholders into its own system columns. Call it once its children are planned.
 */
extern void row_identity_resolve(PlannerInfo *root, RelOptInfo *rel);

#endif
