/*
 * Grouping sets as one grouping, with NULL for the keys that a set lacks, and with the set's number
 * as one more key.
 *
 * Only the roots among the sets need the input's rows. Any other has a parent with more keys, whose
 * states are rolled up into its own. The sets of each generation share a grouper, and all groupers
 * lay out their groups alike.
 */
#ifndef COLUMNAR_EXEC_AGGREGATE_SETS_H
#define COLUMNAR_EXEC_AGGREGATE_SETS_H

#include "exec/aggregate/grouper.h"

/* The entries of the list that describes a set in a plan. */
typedef enum SetPrivate
{
	SET_PRIVATE_PARENT, /* a later set, or -1 */
	SET_PRIVATE_GROUPS, /* how many are expected */
	SET_PRIVATE_KEYS    /* from here on, the positions of its keys among all */
} SetPrivate;

typedef struct SetOfKeys
{
	List *keys;
	double groups;
	int generation; /* 0 for a root */
	List *children;
} SetOfKeys;

typedef struct GroupingSets
{
	int count;
	SetOfKeys *sets;
	int generations;
	List *key_columns;

	int width;
	Batch view;
	Batch *source; /* NULL for a row of NULLs */
	Datum shown;
	Vector number;
	Vector null;
} GroupingSets;

/* The keys are `key_columns` of batches that have `width` columns. */
extern GroupingSets *grouping_sets_create(List *described, List *key_columns, int width);

/* The batch as one set sees it: its columns, then the keys, then the set's number as an int2. */
extern Batch *grouping_sets_view(GroupingSets *sets, int set, Batch *batch);

/* The same for one row of NULLs, which stands for the group that a set without keys always has. */
extern Batch *grouping_sets_view_nothing(GroupingSets *sets, int set);

/* What GROUPING() of these keys is in each set. */
extern int32 *grouping_sets_masks(const GroupingSets *sets, List *keys);

/*
 * A grouper for each generation, which divide the spec's memory. The first is the spec's, and
 * feeds the next. Its columns must open with the view's keys and number: roll_up.c
 */
extern List *grouping_sets_roll_up(const GroupingSets *sets, const GrouperSpec *spec,
                                   EState *estate);

#endif
