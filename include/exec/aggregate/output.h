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
	const int32 *by_set; /* if not NULL, the value for each number in that column */
	VectorBuilder *builder;
} AggOutputColumn;

typedef struct AggOutput
{
	Grouper *grouper;
	const GroupKeys *keys;
	AggOutputColumn *columns; /* the caller describes those that will be read */
	MemoryContext values;
	Batch batch;
	char **groups; /* the batch's, among those that were fetched */
	char *fetched[VECTOR_SIZE];
	int nfetched;
	int room; /* for groups in the next batch */
} AggOutput;

/* Allocates in the current context, now and later. */
extern AggOutput *agg_output_create(Grouper *grouper, const GroupKeys *keys, int ncolumns);

/* After the grouper was rewound or restarted. */
extern void agg_output_restart(AggOutput *output);

/* NULL at the end. */
extern Batch *agg_output_next(AggOutput *output);

#endif
