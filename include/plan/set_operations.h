/*
 * Rewrites UNION, INTERSECT and EXCEPT over columnar data as groupings.
 */
#ifndef COLUMNAR_PLAN_SET_OPERATIONS_H
#define COLUMNAR_PLAN_SET_OPERATIONS_H

#include "compat.h"

#include "nodes/parsenodes.h"

/* The alias of the rows that are grouped, by which the estimates know them. */
#define SET_OPERATION_ROWS "*SET*"

/* Changes a statement in place, at all its levels, before it is planned. */
extern void set_operations_rewrite(Query *statement);

#endif
