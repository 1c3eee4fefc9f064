/*
 * Takes a producer's batches through a plan node's qual and target list, and hands the result up as
 * batches or as rows. Private to this folder and to the scan.
 */
#ifndef COLUMNAR_EXEC_NODE_OUTPUT_H
#define COLUMNAR_EXEC_NODE_OUTPUT_H

#include "exec/node/node.h"
#include "exec/node/quals.h"
#include "exec/node/row_former.h"
#include "exec/node/targets.h"

/* The two ways of forming rows, each made at first use. */
typedef struct OutputRows
{
	TupleTableSlot *scan_slot;
	RowFormer *of_scan;    /* for quals and targets that run row by row */
	RowFormer *of_targets; /* for targets that ran on vectors */
	RowFormer *current;    /* whichever holds rows, or NULL */
} OutputRows;

typedef struct NodeOutput
{
	/*
	 * Not a row: what ExecProcNode() returns in place of one to say that targets.batch is ready.
	 * Append hands it up unchanged. Must come first.
	 */
	TupleTableSlot batch_slot;
	bool wants_batches; /* the consumer understands that */
	Demand demand;

	PlanState *state;
	Batch *(*next)(void *producer);
	void (*stop_at)(BatchNode *node, int row);
	void *producer;
	List *inputs; /* the producer's BatchInputs */

	ExprScope *scope;
	NodeQuals quals;
	NodeTargets targets;
	bool always_by_row; /* and then `targets` is not set up */
	OutputRows rows;
} NodeOutput;

extern const TupleTableSlotOps output_batch_slot_ops;

/* `scan_slot` is a virtual slot with the columns of the producer's batches. */
extern NodeOutput *output_create(PlanState *state, TupleTableSlot *scan_slot,
                                 Batch *(*next)(void *producer), void *producer);

/* The output of a vectorized node or of an adapter; NULL for any other plan node. */
extern NodeOutput *output_of(PlanState *state);

/* A row, the batch slot, or NULL at the end. */
extern TupleTableSlot *output_next(NodeOutput *output);
extern void output_rescan(NodeOutput *output);

/* The quals and targets that ran as each row was asked for, with kernels or without. */
extern List *output_row_exprs(const NodeOutput *output);

/* The column of the producer's batches that a target repeats and that compares alike, or -1. */
extern int output_source_column(const NodeOutput *output, int target);

#endif
