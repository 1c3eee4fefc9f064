/*
 * What the planning of the nodes that sort shares.
 */
#ifndef COLUMNAR_PLAN_ORDERING_H
#define COLUMNAR_PLAN_ORDERING_H

#include "plan/nodes.h"

/*
 * Whether a part of an expression is one of the columns. In a plan that part would be read from the
 * scan tuple, so the expression could not be evaluated before there is a row.
 */
extern bool ordering_has_part_among(Node *expr, List *columns);

/* Columns are matched by their expressions, which does not tell two volatile ones apart. */
extern bool ordering_repeats_volatile(List *columns);

/* SortGroupClauses in the form of SortKeyList, or NIL if a key is not among the columns. */
extern List *ordering_describe_keys(PlannerInfo *root, List *clauses, List *columns);

/* The cost of sorting so many of a path's rows by the clauses, without reading or forming them. */
extern Cost ordering_sort_cost(PlannerInfo *root, const Path *input, double rows, List *clauses);

/* How many of so many rows, in random order, are at some time among the first `kept`. */
extern double ordering_candidates(double rows, double kept);

/* A ColumnarSort, or NULL if there can be none. Defined in sort_path.c. */
extern Path *sort_path_create(PlannerInfo *root, RelOptInfo *rel, Path *input, List *clauses);

/* Adds a path that is in the query's order, if not NULL, under the final projection. */
extern void ordering_add_path(PlannerInfo *root, RelOptInfo *rel, Path *path);

/* Makes a path that returns its input's rows in the query's order, or returns NULL. */
typedef Path *(*OrderingMaker)(void *arg, Path *input);

/* Adds such paths for ORDER BY: in one process, and in several under a Gather Merge. */
extern void ordering_add_paths(PlannerInfo *root, const UpperRequest *request, OrderingMaker make,
                               void *arg);

#endif
