/*
 * Which of a query's relations get their rows from a source of batches.
 */
#ifndef COLUMNAR_PLAN_RELATIONS_H
#define COLUMNAR_PLAN_RELATIONS_H

#include "source/source.h"

#include "nodes/pathnodes.h"

/* The source of a plain table or partition, or NULL. */
extern const Source *relations_source(PlannerInfo *root, const RelOptInfo *rel);

/*
 * Whether one of the base relations has a source, or a partition or a subquery that reads one.
 * NULL stands for all of them. Their scans must have been planned.
 */
extern bool relations_read_source(PlannerInfo *root, Relids relids);

/*
 * The same for a query that is not yet planned, with the CTEs that it reads. `levels` are the
 * queries that enclose it, the innermost first.
 */
extern bool relations_query_reads_source(Query *query, List *levels);

/* Whether `test` holds for a Query or RangeTblEntry in the tree, or in a CTE that it reads. */
extern bool relations_search(Node *tree, List *levels, bool (*test)(Node *node));

#endif
