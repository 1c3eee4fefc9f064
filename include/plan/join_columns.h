/*
 * Adjusts the columns that go into and out of a join's plan node.
 */
#ifndef COLUMNAR_PLAN_JOIN_COLUMNS_H
#define COLUMNAR_PLAN_JOIN_COLUMNS_H

#include "compat.h"

#include "nodes/pathnodes.h"
#include "nodes/plannodes.h"

/*
 * From PostgreSQL 16 on, a Var has other varnullingrels above an outer join than below it, while
 * the scan tuple can hold one of the two. The first function makes it take that of the join's
 * result, and the second returns expressions that agree.
 */
extern void join_columns_adopt(CustomScan *plan, const PathTarget *target);
extern List *join_columns_match(const CustomScan *plan, List *exprs);

/*
 * A join's table holds no fields, so its build side computes the jsonb paths that will be read, and
 * the joins above hand them on. This adds those within `exprs` to the columns of a node's child.
 */
extern void join_columns_add_paths(Plan *child, List *exprs, bool is_build_side);

/* The same where `exprs` is all that reads the child, which then leaves out unread documents. */
extern void join_columns_use_paths(Plan *child, List *exprs);

#endif
