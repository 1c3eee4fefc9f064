/*
 * Plans a statement with those of its correlated subqueries as joins that cost less so.
 */
#ifndef COLUMNAR_PLAN_DECORRELATE_H
#define COLUMNAR_PLAN_DECORRELATE_H

#include "compat.h"

#include "optimizer/planner.h"

/* A planner, and its arguments besides the query. */
typedef struct PlannerCall
{
	planner_hook_type plan;
	const char *text;
	int options;
	ParamListInfo parameters;
} PlannerCall;

extern PlannedStmt *decorrelate_plan(const PlannerCall *call, Query *query);

/* Whether this query is part of a statement that is being planned in several forms. */
extern bool decorrelate_is_comparing(const PlannerInfo *root);

#endif
