/*
 * What the vectorized plan nodes share: how they pass batches to each other, take rows from other
 * plans, and form rows where the plan leaves them.
 */
#ifndef COLUMNAR_EXEC_NODE_NODE_H
#define COLUMNAR_EXEC_NODE_NODE_H

#include "codec/zone.h"
#include "exec/expr/expr.h"
#include "exec/node/demand.h"

#include "nodes/extensible.h"

/*
 * A consumer's promise that it has no use for some values of a column: a join's keys, or a
 * top-N's running bound. Producers may ignore it. It may tighten at any time, and changes freely
 * across a rescan. The column has the type that the consumer sees.
 */
typedef struct ColumnFilter
{
	/* Whether the zone map rules out every row. */
	bool (*excludes)(struct ColumnFilter *filter, const Zone *zone);
	/* Removes rows from the batch's selection. Need not load the column. */
	void (*apply)(struct ColumnFilter *filter, Batch *batch, int column);

	/*
	 * Set by a producer that merges rows. Once apply() or excludes() has ruled a value out, apply()
	 * must then remove it every time.
	 */
	bool monotonic;

	/* A hint that it will tighten sooner if a table is read from its newest rows to its oldest. */
	bool newest_first;

	/* The same for the column's smallest values first, or its largest. */
	bool smallest_first;
	bool largest_first;
} ColumnFilter;

/* Where a scan has such rows. */
typedef struct ZoneOrigin
{
	Relation rel;
	const struct ZoneView *view;
	const AttrNumber *attnos; /* that each output column repeats, or 0 */
} ZoneOrigin;

/*
 * Offered `rows` rows that are all visible and pass every filter, as one zone map per output
 * column (NULL where there is none). Returns true if it has accounted for them.
 */
typedef bool (*ZoneConsumer)(void *arg, uint32 rows, const Zone *const *zones,
                             const ZoneOrigin *origin);

typedef struct BatchNode BatchNode;

typedef struct BatchNodeMethods
{
	/*
	 * The next batch with a selected row, or NULL at the end. Its columns are those of the node's
	 * scan tuple; the node's qual and target list are applied by the caller.
	 */
	Batch *(*next)(BatchNode *node);

	/* Optional. `column` is one of the scan tuple. */
	void (*push_filter)(BatchNode *node, int column, ColumnFilter *filter);

	/* Optional. The consumer's column i is column columns[i] of the scan tuple, or none if -1. */
	void (*offer_zones)(BatchNode *node, ZoneConsumer consumer, void *arg, List *columns);

	/* Optional. Told which row of the batch leaves the node, if its consumer may stop there. */
	void (*stop_at)(BatchNode *node, int row);

	/* For nodes that share one output: this one is about to use it, and another did last. */
	void (*take_output)(BatchNode *node);

	/* Whether the node ever sets `peeking`. */
	bool peeks;
} BatchNodeMethods;

/* The start of every vectorized node's state. */
struct BatchNode
{
	CustomScanState css;
	const BatchNodeMethods *methods;
	struct NodeOutput *output;
	bool peeking; /* it asks its streamed input for a first row, and may ask for no other */
};

/* For BeginCustomScan: compiles the plan's qual and target list over the scan tuple. */
extern void node_begin(BatchNode *node, const BatchNodeMethods *methods);

/* The ExecCustomScan of every vectorized node. */
extern TupleTableSlot *node_exec(CustomScanState *state);

static inline bool
node_is_vectorized(const PlanState *state)
{
	return IsA(state, CustomScanState) &&
	       ((const CustomScanState *) state)->methods->ExecCustomScan == node_exec;
}

/* Whether the node's consumer will read every row that is still to come. */
extern bool node_is_read_in_full(const BatchNode *node);

/* For ReScanCustomScan. */
extern void node_rescan(BatchNode *node);

/* For ExplainCustomScan: a property that lists expressions over the scan tuple, unless NIL. */
extern void node_explain_exprs(BatchNode *node, const char *label, List *exprs, List *ancestors,
                               struct ExplainState *es);

/* For ExplainCustomScan: names what runs row by row, in the qual, the target list and `more`. */
extern void node_explain_fallbacks(BatchNode *node, List *more, List *ancestors,
                                   struct ExplainState *es);

/*
 * A child plan's output as batches whose column i is entry i + 1 of its target list. Batches of
 * vectorized nodes pass without forming rows, also through Append and plain projections; any
 * other plan's rows are gathered.
 */
typedef struct BatchInput BatchInput;

/* An input for a plan that is initialized already, and that the caller does not own. */
extern BatchInput *input_create(PlanState *state);

/* Initializes `plan` and adds it to the node's custom_ps. */
extern BatchInput *input_begin(BatchNode *node, Plan *plan, int eflags);

/* The same for a child that is initialized already. */
extern BatchInput *input_adopt(BatchNode *node, PlanState *state);

/*
 * Declares that the node stops reading the input when its own consumer stops, as a join does with
 * its probe side. Any other input is taken to be read to its end.
 */
extern void input_set_streamed(BatchInput *input);

extern bool input_is_streamed(const BatchInput *input);

/* Whether the child plan calls volatile functions. No filter is pushed into one that does. */
extern bool input_is_volatile(BatchInput *input);
extern void input_set_demand(BatchInput *input, Demand demand);

/* The next batch with a selected row, or NULL at the end. The caller may narrow its selection. */
extern Batch *input_next(BatchInput *input);

/* Passes the node's changed parameters down and starts over. */
extern void input_rescan(BatchInput *input);
extern void input_end(BatchInput *input);

extern PlanState *input_state(const BatchInput *input);

/* Call these once, while the node initializes. They reach every scan that can use them. */
extern void input_push_filter(BatchInput *input, int column, ColumnFilter *filter);
extern void input_offer_zones(BatchInput *input, ZoneConsumer consumer, void *arg);

#endif
