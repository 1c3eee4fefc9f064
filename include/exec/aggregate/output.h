/*
 * The groups of some groupers, which lay them out alike, as batches. A column is computed when it
 * is asked for, for the groups that are still selected then.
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
	List *groupers;
	int current;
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
extern AggOutput *agg_output_create(List *groupers, const GroupKeys *keys, int ncolumns);

/* The first grouper, which is the one that takes batches. */
static inline Grouper *
agg_output_grouper(const AggOutput *output)
{
	return linitial(output->groupers);
}

/* Calls grouper_rewind(). False unless all groupers have kept their groups. */
extern bool agg_output_rewind(AggOutput *output);

/* Before the groupers are read again. */
extern void agg_output_restart(AggOutput *output);

/* NULL at the end. */
extern Batch *agg_output_next(AggOutput *output);

#endif
