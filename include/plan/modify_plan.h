/*
 * Puts ColumnarInsert, ColumnarUpdate or ColumnarDelete into a plan that has been started. Only
 * then are its triggers, and the receiver of its rows, known. The PlannedStmt does not change.
 */
#ifndef COLUMNAR_PLAN_MODIFY_PLAN_H
#define COLUMNAR_PLAN_MODIFY_PLAN_H

#include "compat.h"

#include "executor/execdesc.h"

extern void modify_plan_insert_node(QueryDesc *query);

#endif
