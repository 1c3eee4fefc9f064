/*
 * Reduces the operands of an inequality to 64-bit words in the same order.
 */
#ifndef COLUMNAR_EXEC_JOIN_RANGE_WORDS_H
#define COLUMNAR_EXEC_JOIN_RANGE_WORDS_H

#include "vector/vector.h"

#include "nodes/primnodes.h"

/* What the two operands are compared as. */
typedef enum RangeDomain
{
	DOMAIN_NONE,
	DOMAIN_INTEGER,    /* integers, or two values of one type that is stored as an integer */
	DOMAIN_LOCAL_TIME, /* a date and a timestamp */
	DOMAIN_INSTANT,    /* one of those and a timestamptz */
	DOMAIN_FLOAT,
	DOMAIN_NUMERIC /* the only one in which different values may have the same word */
} RangeDomain;

typedef struct RangeOperator
{
	RangeDomain domain;
	Oid types[2];
	bool less;     /* the left operand must be the lesser */
	bool or_equal; /* or have the same word */
} RangeOperator;

/* Its domain is DOMAIN_NONE unless the clause is <, <=, >= or > on types that have words. */
extern RangeOperator range_operator_of(const Expr *clause);

/* Whether comparing words says all that the operator would. */
static inline bool
range_operator_is_exact(const RangeOperator *op)
{
	return op->domain != DOMAIN_NUMERIC;
}

/* What one operand needs from batch to batch. */
typedef struct RangeWords RangeWords;

extern RangeWords *range_words_create(RangeDomain domain, Oid type);

/* Forgets the time zone's rules, which may have changed since the last scan. */
extern void range_words_reset(RangeWords *words);

/* Sets out[row] for each of the rows, none of them NULL. May allocate in the current context. */
extern void range_words_eval(RangeWords *words, const Vector *values, const Selection *rows,
                             int64 *out);

/* A word that no value up to this one exceeds if `upper`, else that none from it on is below. */
extern int64 range_words_bound(RangeWords *words, Datum value, bool upper);

#endif
