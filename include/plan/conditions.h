/*
 * The conditions of a query that is not planned yet, and which of them can raise an error.
 */
#ifndef COLUMNAR_PLAN_CONDITIONS_H
#define COLUMNAR_PLAN_CONDITIONS_H

#include "compat.h"

#include "nodes/parsenodes.h"

/* What is joined by AND in a condition, or in all conditions of a join tree, up to a false. */
extern List *conditions_of(Node *node);

/* As expr_all_nothrow(), after constants are folded. */
extern bool conditions_are_nothrow(List *conditions);

/* The same for one condition that may hold subqueries, with the opposite answer. */
extern bool conditions_can_throw(Node *condition);

/* Whether an expression of the query reads a subquery's column that can raise an error. */
extern bool conditions_read_throwing_column(Node *node, void *query);

extern bool conditions_have_outer_join(const Query *query);

/*
 * Whether another condition could raise an error for rows that core removes first by `condition`,
 * which has a subquery. `levels` holds its query and those that enclose it.
 */
extern bool conditions_rely_on(Node *condition, List *levels);

/* Whether values of the column that are equal cannot be told apart, unlike 1.0 and 1.00. */
extern bool conditions_equal_means_same(const Var *column);

#endif
