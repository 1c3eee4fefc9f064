/*
 * Turns correlated subqueries of one query into joins.
 */
#ifndef COLUMNAR_PLAN_DECORRELATE_QUERY_H
#define COLUMNAR_PLAN_DECORRELATE_QUERY_H

#include "compat.h"

#include "nodes/parsenodes.h"

/* Each is planned once more, so only this many subqueries of a statement are tried. */
#define MAX_CANDIDATES 8

/* One pass over a statement. The subqueries that qualify are numbered as they are met. */
typedef struct Rewrite
{
	uint32 chosen; /* bit i: convert subquery i */
	int candidates;
	List *levels; /* the query at hand, then those that enclose it */
} Rewrite;

/* Changes the query at hand in place, if any of its subqueries is chosen. */
extern void decorrelate_query(Rewrite *rewrite);

#endif
