/*
 * A Limit tells a Gather below it how many rows are needed, and each worker stops after that many.
 * Core tells the workers only before the first scan, so a rescan with a larger count loses rows.
 * Where heap finishes its groups above the Gather, which hides that, ours are finished below it.
 */
#ifndef COLUMNAR_PLAN_GATHER_LIMIT_H
#define COLUMNAR_PLAN_GATHER_LIMIT_H

#include "compat.h"

#include "nodes/pathnodes.h"

/* Keeps a LIMIT that can change between scans from the Gathers of a query's final paths. */
extern void gather_limit_withhold(PlannerInfo *root, RelOptInfo *final_rel);

#endif
