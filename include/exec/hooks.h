/*
 * What is done to a whole plan as it starts.
 */
#ifndef COLUMNAR_EXEC_HOOKS_H
#define COLUMNAR_EXEC_HOOKS_H

#include "compat.h"

#include "nodes/execnodes.h"

/* Installs the executor hooks. */
extern void exec_hooks_init(void);

/* Limits the slots of core's scans of columnar tables to the columns that they use. */
extern void slot_columns_limit(PlanState *state);

#endif
