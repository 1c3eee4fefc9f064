/*
 * The rows of a query that its subquery is run for, and their values as a query of their own.
 */
#ifndef COLUMNAR_PLAN_OUTER_ROWS_H
#define COLUMNAR_PLAN_OUTER_ROWS_H

#include "compat.h"

#include "nodes/parsenodes.h"

/* The rows that a subquery may be run for. */
typedef struct OuterRows
{
	List *levels;  /* the query that has the subquery, then those that enclose it */
	List *items;   /* the part of its FROM list that the subquery can refer to */
	bool exact;    /* core would run the subquery for each row of these that passes the WHERE */
	bool in_where; /* so the conditions that have subqueries come too late to count */
} OuterRows;

/* Whether the FROM items have all the relations that `expr` reads `level` up. */
extern bool outer_items_cover(List *items, Node *expr, int level);

/* Whether a query or expression reads a column of any query above its own. */
extern bool outer_is_read_by(const OuterRows *outer, Node *node);

/*
 * A query, for the FROM list of a keyed query, that returns each combination of values that the
 * outer rows have in `columns`, and more unless they are exact. NULL if there is no safe way.
 */
extern Query *outer_values_query(const OuterRows *outer, List *columns);

#endif
