/*
 * Rewrites UNION, INTERSECT and EXCEPT over columnar data as groupings.
 */
#ifndef COLUMNAR_PLAN_SET_OPERATIONS_H
#define COLUMNAR_PLAN_SET_OPERATIONS_H

#include "compat.h"

#include "utils/selfuncs.h"

/* Changes a statement in place, at all its levels, before it is planned. */
extern void set_operations_rewrite(Query *statement);

/* As get_relation_stats_hook, for the columns that such a grouping reads. */
extern bool set_operations_estimate(PlannerInfo *root, const RangeTblEntry *entry,
                                    AttrNumber column, VariableStatData *statistics);

#endif
