/*
 * Tells which subqueries of a statement core would run for every row, whatever plan it chose.
 * `levels` holds a query that is not planned yet, then those that enclose it.
 */
#ifndef COLUMNAR_PLAN_CERTAIN_H
#define COLUMNAR_PLAN_CERTAIN_H

#include "compat.h"

#include "nodes/parsenodes.h"

/* Whether all the rows of the query's FROM and WHERE are read, with no condition from above. */
extern bool certain_reads_all(List *levels);

/* The SubLinks of the select list that are run for each of those rows. */
extern List *certain_in_select_list(List *levels);

/* The SubLinks of WHERE that are run for each row that passes its conditions without any. */
extern List *certain_in_where(List *levels);

#endif
