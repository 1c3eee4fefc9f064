/*
 * Every way in which planning changes core's own paths and estimates. Each function is one rule.
 */
#ifndef COLUMNAR_PLAN_CORE_PATHS_H
#define COLUMNAR_PLAN_CORE_PATHS_H

#include "compat.h"

#include "nodes/pathnodes.h"

/*
 * Core's scans of a table with a source return only the columns that are needed. To save a
 * projection core would have them return all, and each one would be decoded.
 */
extern void core_paths_keep_columns_exact(PlannerInfo *root, RelOptInfo *rel);

/*
 * Core's scans of a columnar table are priced for columnar storage, and then compete again with
 * `ours` and `our_partial`, which may be NULL and win ties. Each row has `columns` to fetch.
 */
extern void core_paths_reprice_scans(PlannerInfo *root, RelOptInfo *rel, int columns, Path *ours,
                                     Path *our_partial);

/* Sequential scans are not charged for subplans that their rows do not get to. */
extern void core_paths_refund_subplans(PlannerInfo *root, RelOptInfo *rel);

/*
 * The rows of a join on a composite key, or with a period of a calendar, are raised to `rows` if
 * core expects under half.
 */
extern void core_paths_raise_join_rows(RelOptInfo *joinrel, double rows);

/*
 * Where a hash join is possible, a nested loop that reads all of its inner side for each outer row
 * is removed, unless both sides are plain tables or it keeps a table's order for a LIMIT. It wins
 * by little if a side has as few rows as estimated, and loses without bound if not.
 */
extern List *core_paths_drop_unbounded_loops(List *paths, const RelOptInfo *outer,
                                             const RelOptInfo *inner);

/* All paths of a partition that is expected to be pruned at run time cost next to nothing. */
extern void core_paths_discount_pruned(PlannerInfo *root, RelOptInfo *rel);

/*
 * A parallel Append of partitions is charged for opening them in workers. It may be repeated. If a
 * later `stage` is given, core has put paths on the Append already, and those are charged too.
 */
extern void core_paths_charge_partitions(PlannerInfo *root, RelOptInfo *rel, RelOptInfo *stage);

/*
 * Core's blocking nodes, and its joins of these two sides, are charged for taking rows one by one
 * from a large scan. If few rows are expected they tie with ours, and lose manyfold if many come.
 * Its hash joins there also pay for memory traffic as ours do, or a large table would look free.
 */
extern void core_paths_charge_stage_risk(RelOptInfo *rel);
extern void core_paths_charge_join_risk(RelOptInfo *joinrel, const RelOptInfo *outer,
                                        const RelOptInfo *inner, JoinType type);

/* That charge, for one of our nodes that would take its rows from a Gather. */
extern Cost core_paths_row_risk(const Path *input);

/*
 * A later stage's partial paths are replaced by a cheaper one, and never added to. Gathers refer to
 * them by now, and add_partial_path() would free one that another beats: here, or when core copies
 * the list to the final relation.
 */
extern void core_paths_replace_partial(RelOptInfo *rel, Path *path);

#endif
