/*
 * Counts the values of expressions on what ANALYZE has kept of its sample of a column: the most
 * common values and the histogram. No table is read, and no function of a user's is called.
 */
#ifndef COLUMNAR_PLAN_SAMPLE_H
#define COLUMNAR_PLAN_SAMPLE_H

#include "compat.h"

#include "nodes/pathnodes.h"

typedef struct SampleCount
{
	double values;
	bool settled; /* if not, `values` is only a lower bound */
} SampleCount;

/* The one column that the expression reads, or NULL if it cannot be evaluated on a sample. */
extern Var *sample_column(Node *expr);

/* Estimates the distinct combinations of expressions that have the same sample_column(). */
extern SampleCount sample_count_values(PlannerInfo *root, List *exprs);

#endif
