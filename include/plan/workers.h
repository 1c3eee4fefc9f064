/*
 * Core chooses a plan's workers by the size of one table. How much a columnar scan reads of that,
 * and what is done with the rows, can differ a thousandfold.
 */
#ifndef COLUMNAR_PLAN_WORKERS_H
#define COLUMNAR_PLAN_WORKERS_H

#include "compat.h"

#include "nodes/plannodes.h"

/* Gives each Gather above a parallel ColumnarScan the workers that its plan's cost repays. */
extern PlannedStmt *workers_follow_work(PlannedStmt *statement);

#endif
