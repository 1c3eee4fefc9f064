/*
 * Core decides on JIT compilation by a plan's whole cost, yet vectorized nodes gain nothing by it.
 */
#ifndef COLUMNAR_PLAN_JIT_H
#define COLUMNAR_PLAN_JIT_H

#include "compat.h"

#include "nodes/plannodes.h"

/* The jitFlags that core's thresholds give for the cost of core's nodes alone. */
extern int jit_reconsider(const PlannedStmt *statement);

#endif
