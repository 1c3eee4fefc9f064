/*
 * How many values the columns of set operations, stored CTEs and groupings have. Core assumes 200.
 */
#ifndef COLUMNAR_PLAN_COLUMN_VALUES_H
#define COLUMNAR_PLAN_COLUMN_VALUES_H

#include "compat.h"

#include "utils/selfuncs.h"

/* As get_relation_stats_hook. */
extern bool column_values_estimate(PlannerInfo *root, const RangeTblEntry *entry, AttrNumber column,
                                   VariableStatData *statistics);

#endif
