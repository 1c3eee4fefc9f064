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

/* The same join for the caller to put in the place of `left`. */
extern JoinExpr *query_make_left_join(Query *query, Node *left, RangeTblRef *right,
                                      Node *condition);

/* count(*) if `argument` is NULL. */
extern Aggref *query_make_count(Expr *argument);
extern Expr *query_make_bigint(int64 value);
extern Expr *query_make_less(Expr *left, Expr *right); /* of bigints */

/* Replaces a query's WHERE. */
extern void query_set_conditions(Query *query, List *conditions);

/*
 * Adjusts a query's references to CTEs outside it, for a place that is `delta` levels deeper.
 * `own_too` is for a copy that leaves its WITH list with the original.
 */
extern void query_shift_ctes(Query *query, int delta, bool own_too);

/* Adds a column to a query unless it has it, and returns its entry. */
extern TargetEntry *query_ensure_target(Query *query, Expr *expr);

/* How to group by a column of the query; NULL if its type cannot be both hashed and sorted. */
extern SortGroupClause *query_make_grouping(Query *query, TargetEntry *column);

/* The CTE that an entry of the first of `levels` reads. */
extern CommonTableExpr *query_find_cte(List *levels, const RangeTblEntry *entry);

/* Whether a CTE is computed once and whole, so that reading all its rows raises no new error. */
static inline bool
cte_is_stored(const CommonTableExpr *cte)
{
	return cte->ctematerialized == CTEMaterializeAlways || cte->cterecursive ||
	       (cte->ctematerialized == CTEMaterializeDefault && cte->cterefcount > 1);
}

#endif
