/*
 * The ColumnarAgg plan node.
 *
 * Its scan tuple holds the child's columns, the Aggrefs and the GroupingFuncs. Of the first, only
 * the keys and the columns that they determine are read after grouping. custom_exprs has, for each
 * Aggref, a list of its arguments and sort keys, its FILTER and its direct arguments, which thus
 * come to refer to the child's columns.
 */
#ifndef COLUMNAR_EXEC_AGGREGATE_NODE_H
#define COLUMNAR_EXEC_AGGREGATE_NODE_H

#include "exec/aggregate/extent.h"
#include "exec/aggregate/output.h"
#include "exec/aggregate/sets.h"
#include "exec/node/filter_gate.h"
#include "exec/node/node.h"

/* The entries of custom_private. */
typedef enum AggPrivate
{
	AGG_PRIVATE_GROUPED,     /* Boolean: no input gives no row, even if no key is left */
	AGG_PRIVATE_KEY_COLUMNS, /* the child's, from 0 */
	AGG_PRIVATE_KEY_OPERATORS,
	AGG_PRIVATE_SETS,         /* for each grouping set, a list of SetPrivate */
	AGG_PRIVATE_GROUPINGS,    /* for each GroupingFunc, its arguments as positions of keys */
	AGG_PRIVATE_SMALL_GROUPS, /* Boolean: for agg_function_distinct() */
	AGG_PRIVATE_COUNT
} AggPrivate;

extern const CustomScanMethods agg_scan_methods;

/*
 * A distinct set: a finer grouping, whose groups are then added to the node's. It removes the
 * duplicates for the aggregates of the same arguments and FILTER.
 */
typedef struct Subgroups
{
	AggFeed *from_input;
	AggOutput *output;
	AggFeed *to_groups;
} Subgroups;

typedef struct AggNode
{
	BatchNode base;
	BatchInput *input;
	bool grouped;
	List *key_columns;

	GroupingSets
		*sets; /* or NULL. The subgroups are rolled up if there are any, or else the groups. */
	AggFeed *to_empty_sets;

	AggFeed *from_input; /* NULL if the groups get all they need through subgroups */
	List *subgroups;
	AggOutput *output;
	List *groupers; /* of the subgroups, then of the groups */
	ExtentFiles *extents;
	List *generic_calls; /* Aggrefs without a kernel */

	bool started;
	Bitmapset *group_params; /* that the groups depend on */
	FilterGate gate;
	List *filters;
	List *filter_columns;

	struct SharedAgg *shared; /* NULL unless processes work together */
	dsa_area *area;
	AggStats stats;
	AggStats worker_stats;
} AggNode;

/* Builds the groupers and their feeds from the plan. */
extern void agg_setup(AggNode *node);

static inline Grouper *
agg_grouper(const AggNode *node, int number)
{
	return list_nth(node->groupers, number);
}

static inline int
agg_grouper_count(const AggNode *node)
{
	return list_length(node->groupers);
}

/* Forgets all groups and closes all files. */
extern void agg_forget_groups(AggNode *node);

/* The stages of the work. Between them the processes wait for each other. */
typedef enum AggStage
{
	AGG_STAGE_INPUT,
	AGG_STAGE_SUBGROUPS
} AggStage;

/* Restarts the groupers, and returns the stage that the other processes, if any, have reached. */
extern AggStage agg_parallel_join(AggNode *node);

/* Seals the groupers from `first` to before `end`, which all processes have filled in the stage. */
extern void agg_parallel_seal(AggNode *node, AggStage stage, int first, int end);

/* After the last wait, and before the first row leaves. */
extern void agg_parallel_leave(AggNode *node);

/* Shows a worker's figures to the leader. */
extern void agg_parallel_report(AggNode *node);

extern Size agg_estimate_dsm(CustomScanState *state, ParallelContext *context);
extern void agg_initialize_dsm(CustomScanState *state, ParallelContext *context, void *memory);
extern void agg_reinitialize_dsm(CustomScanState *state, ParallelContext *context, void *memory);
extern void agg_initialize_worker(CustomScanState *state, shm_toc *toc, void *memory);
extern void agg_shutdown(CustomScanState *state);

#endif
