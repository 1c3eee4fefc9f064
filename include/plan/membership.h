/*
 * Plans IN, NOT IN and EXISTS as joins where core would run them as subplans.
 */
#ifndef COLUMNAR_PLAN_MEMBERSHIP_H
#define COLUMNAR_PLAN_MEMBERSHIP_H

#include "compat.h"

#include "nodes/parsenodes.h"

/* A quick test, and the rewrite, which returns whether it has added a join. */
extern bool membership_may_apply(Query *statement);
extern bool membership_rewrite(Query *statement);

/* Whether a query can raise no error, and gives the same rows each time. `levels` enclose it. */
extern bool membership_is_repeatable(Query *query, List *levels);

/* The rest is shared by the files behind that. A set of keys has bit i for key i. */
typedef uint32 KeySet;

typedef struct MemberKey
{
	Expr *outer;            /* over the query that holds the test */
	Expr *inner;            /* over the subquery, as relation 1 */
	OpExpr *equality;       /* whose arguments these replace */
	bool inner_first;       /* among them */
	SortGroupClause *group; /* how to group by `inner` */
} MemberKey;

/* The question whether a subquery has a row with the outer row's keys. */
typedef struct Membership
{
	Query *rows; /* does not read the outer query, and stands two levels below it */
	List *keys;  /* MemberKey */
	bool negated;

	/* Keys of IN that can be NULL, which makes a comparison unknown and not false. */
	KeySet outer_nulls;
	KeySet inner_nulls;
} Membership;

/* Takes from each EXISTS in the tree what core never evaluates: its columns, order and limit. */
extern bool membership_trim_exists(Node *node, void *context);

/*
 * Takes a sublink of the first of `levels` apart, and leaves it as it is. False unless nobody can
 * tell how often and for which rows the parts are evaluated.
 */
extern bool membership_examine(const SubLink *link, List *levels, Membership *test);

/* Each of the following may add joins to `query`. This is true if all keys are equal in a row. */
extern Expr *membership_match(Query *query, const Membership *test);

/* True if they are equal in a row except where either side is NULL. NULL if that cannot be. */
extern Expr *membership_partial_match(Query *query, const Membership *test);

/* membership_match() as an EXISTS, of which core makes a semi or an anti join in WHERE. */
extern Expr *membership_exists(const Membership *test);

#endif
