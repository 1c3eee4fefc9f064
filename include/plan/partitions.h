/*
 * Planning for tables that have many partitions.
 */
#ifndef COLUMNAR_PLAN_PARTITIONS_H
#define COLUMNAR_PLAN_PARTITIONS_H

#include "compat.h"

#include "nodes/pathnodes.h"
#include "nodes/plannodes.h"

/* The table of which the relation is a partition, or NULL. */
extern const RelOptInfo *partitions_parent(const PlannerInfo *root, const RelOptInfo *rel);

/* What a partition's bounds say of one of its columns, as SCAN_PRIVATE_RANGE. */
extern List *partitions_range(PlannerInfo *root, const RelOptInfo *rel);

/* That column, judged by the partition key alone. InvalidAttrNumber if there is none. */
extern AttrNumber partitions_range_key(const PlannerInfo *root, const RelOptInfo *rel);

/*
 * The input for a top-N of `wanted` rows: an Append that starts with the partitions likeliest to
 * hold them, priced for those that will be read. NULL if the relation is not a partitioned table.
 */
extern Path *partitions_best_first(PlannerInfo *root, RelOptInfo *rel, double wanted,
                                   bool newest_first);

/*
 * Core gives each partition a ProjectSet of its own. For such an Append this returns a new
 * ProjectSet over an Append of their inputs, and for any other path NULL.
 */
extern Path *partitions_hoist_project_set(PlannerInfo *root, const Path *path);

/* Whether the conditions, with stable functions as they are now, prune the partition. */
extern bool partitions_will_prune(PlannerInfo *root, const RelOptInfo *rel);

/* The rows stored in a table, or in all partitions that the query reads with this one. */
extern double partitions_total_tuples(PlannerInfo *root, const RelOptInfo *rel);

/* teams.c: has the scans under each Append of a finished plan share their state where they can. */
extern PlannedStmt *partitions_form_teams(PlannedStmt *statement);

#endif
