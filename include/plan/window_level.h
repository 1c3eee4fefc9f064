/*
 * What core's chain of WindowAgg paths computes, in levels that each need one sort.
 */
#ifndef COLUMNAR_PLAN_WINDOW_LEVEL_H
#define COLUMNAR_PLAN_WINDOW_LEVEL_H

#include "exec/window/plan.h"

#include "nodes/pathnodes.h"

typedef struct WindowLevel
{
	List *paths;        /* copies of core's, from the bottom up; their subpaths are gone */
	List *windows;      /* their WindowClauses */
	List *functions;    /* WindowFuncs */
	List *keys;         /* SortGroupClauses */
	int partition_keys; /* how many of them every window partitions by */
	bool is_supported;
	bool only_totals; /* which may be computed for all partitions before any is returned */

	/* Of the top level: conditions on the functions' values, and the limit that they imply. */
	List *quals;
	Expr *limit;
	Ranking ranking;
} WindowLevel;

/* From the bottom up. The total cost of each copy is that of its own node alone. */
extern List *window_levels_of(PlannerInfo *root, const WindowAggPath *top);

/* Whether one of core's paths may be read in part, and would then leave most of its input unread.
 */
extern bool window_paths_stop_early(const PlannerInfo *root, List *paths);

/*
 * Core keeps window functions out of workers, which could each number tied rows in their own way.
 * That cannot show if each row is in one process only. This judges everything else.
 */
extern bool window_levels_are_parallel_safe(PlannerInfo *root, List *levels);

#endif
