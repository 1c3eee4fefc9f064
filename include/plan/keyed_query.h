/*
 * Turns a correlated subquery into a keyed query: one that refers to no outer row, and computes the
 * subquery's result for all of them at once, each under its key.
 */
#ifndef COLUMNAR_PLAN_KEYED_QUERY_H
#define COLUMNAR_PLAN_KEYED_QUERY_H

#include "plan/outer_rows.h"

typedef enum KeyedShape
{
	KEYED_TOTAL, /* aggregates without GROUP BY, so a row even for a key that is missing */
	KEYED_FIRST, /* ORDER BY with a LIMIT */
	KEYED_UNIQUE /* a lookup by primary key */
} KeyedShape;

/* The range table index by which the expressions below refer to the keyed query. */
#define KEYED_RELID 1

/* The expressions are those of a subquery, in the place of the first, that reads only `query`. */
typedef struct KeyedQuery
{
	KeyedShape shape;
	int64 max_rows;   /* for one outer row */
	Query *query;     /* for the FROM list of the outer query */
	List *conditions; /* pair an outer row with its rows, and raise no error */
	List *outputs;    /* the subquery's columns */
	Var *marker;      /* a column that is not NULL in any such pair */
} KeyedQuery;

/* NULL if the subquery has no such form, or if computing it for all keys could add an error. */
extern KeyedQuery *keyed_query_create(const Query *subquery, const OuterRows *outer);

/* What a column of a KEYED_TOTAL query would be for a key that has no rows. */
extern Const *keyed_query_empty_value(const KeyedQuery *keyed, const Var *column);

#endif
