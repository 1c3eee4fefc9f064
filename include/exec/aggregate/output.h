/*
 * A grouper's groups as batches. A column is computed when it is asked for, for the groups that are
 * still selected then.
 */
#ifndef COLUMNAR_EXEC_AGGREGATE_OUTPUT_H
#define COLUMNAR_EXEC_AGGREGATE_OUTPUT_H

#include "exec/aggregate/grouper.h"

typedef struct AggOutputColumn
{
	const AggResult *result; /* or NULL for a column of the group's keys */
	int group_column;
	VectorBuilder *builder;
} AggOutputColumn;

typedef struct AggOutput
{
	Grouper *grouper;
	const GroupKeys *keys;
	AggOutputColumn *columns; /* the caller describes those that will be read */
	MemoryContext values;
	Batch batch;
	char *groups[VECTOR_SIZE];
} AggOutput;

/* Allocates in the current context, now and later. */
extern AggOutput *agg_output_create(Grouper *grouper, const GroupKeys *keys, int ncolumns);

/* NULL at the end. */
extern Batch *agg_output_next(AggOutput *output);

#endif
