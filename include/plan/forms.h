/*
 * Plans a statement as it is written and in other forms, and keeps the cheapest plan.
 */
#ifndef COLUMNAR_PLAN_FORMS_H
#define COLUMNAR_PLAN_FORMS_H

#include "plan/decorrelate.h"

extern PlannedStmt *forms_plan(const PlannerCall *call, Query *query);

#endif
