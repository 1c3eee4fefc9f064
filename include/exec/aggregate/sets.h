/*
 * Grouping sets as one grouping. A batch is added once for each set, with NULL for the keys that
 * the set lacks, and with the set's number as one more key.
 *
 * The batch holds either the input's rows, or the groups that all keys together make of them. The
 * states of those are then rolled up: merged into the states of the sets' groups.
 */
#ifndef COLUMNAR_EXEC_AGGREGATE_SETS_H
#define COLUMNAR_EXEC_AGGREGATE_SETS_H

#include "exec/aggregate/output.h"

typedef struct GroupingSets GroupingSets;

/* `members` has a list for each set, of positions in `key_columns`. Batches have `width` columns.
 */
extern GroupingSets *grouping_sets_create(List *members, List *key_columns, int width);

/* The batch as one set sees it: its columns, then the keys, then the set's number as an int4. */
extern Batch *grouping_sets_view(GroupingSets *sets, int set, Batch *batch);

/* The same for one row of NULLs, which stands for the group that a set without keys always has. */
extern Batch *grouping_sets_view_nothing(GroupingSets *sets, int set);

/* What GROUPING() of these keys is in each set. */
extern int32 *grouping_sets_masks(List *members, List *keys);

/* Merges the states `from` of the groups in the batch of `finest` into the states `into`. */
extern Accumulator *grouping_sets_roll_up(const AggOutput *finest, List *from, List *into);

#endif
