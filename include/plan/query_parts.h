/*
 * Builds the parts of a query, for the rewrites that come before planning.
 */
#ifndef COLUMNAR_PLAN_QUERY_PARTS_H
#define COLUMNAR_PLAN_QUERY_PARTS_H

#include "compat.h"

#include "nodes/parsenodes.h"

/* A SELECT with no columns and no FROM, and one from a subquery, which is its relation 1. */
extern Query *query_create(void);
extern Query *query_select_from(Query *subquery, const char *alias);

/* A subquery must have all its columns before it gets an entry. */
extern RangeTblEntry *query_make_entry(Query *subquery, const char *alias);
extern RangeTblRef *query_add_entry(Query *query, Query *subquery, const char *alias);

extern TargetEntry *query_add_target(Query *query, void *expr, char *name);

/* Adds a column, and groups by it with the operators of `clause`. */
extern TargetEntry *query_add_group_key(Query *query, void *expr, char *name,
                                        const SortGroupClause *clause);

/*
 * Left-joins `right` to the FROM items that `condition` reads. Returns the join's number, with
 * which query_joined_column() gives a column of `right` as it is seen above the join.
 */
extern int query_add_left_join(Query *query, RangeTblRef *right, Node *condition);
extern Var *query_joined_column(const RangeTblRef *right, TargetEntry *column, int join);

/* count(*) if `argument` is NULL. */
extern Aggref *query_make_count(Expr *argument);
extern Expr *query_make_bigint(int64 value);
extern Expr *query_make_less(Expr *left, Expr *right); /* of bigints */

#endif
