/*
 * Core decides on JIT compilation by a plan's whole cost, yet vectorized nodes gain nothing by it.
 */
#ifndef COLUMNAR_PLAN_JIT_H
#define COLUMNAR_PLAN_JIT_H

#include "compat.h"

#include "executor/execdesc.h"

/*
 * Applies core's thresholds again, to the cost of core's nodes alone. If that changes anything the
 * query gets its own copy of the PlannedStmt, which may belong to a cached plan.
 */
extern void jit_reconsider(QueryDesc *query);

#endif
