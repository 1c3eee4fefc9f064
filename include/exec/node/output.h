/*
 * Applies a plan node's qual and target list to batches, and hands the result up as batches or as
 * rows. Private to the implementation of exec/node/node.h and to the scan.
 */
#ifndef COLUMNAR_EXEC_NODE_OUTPUT_H
#define COLUMNAR_EXEC_NODE_OUTPUT_H

#include "exec/node/node.h"
#include "exec/node/row_former.h"

/* Only so many of a node's first quals can be skipped. */
#define OUTPUT_MAX_PROVEN 64

typedef struct NodeOutput
{
	/*
	 * Not a row: what ExecProcNode() returns in place of one to say that `batch` is ready. Append
	 * hands it up unchanged. Must come first.
	 */
	TupleTableSlot carrier;
	Batch batch;
	bool wants_batches; /* the consumer knows the carrier */

	PlanState *state;
	ExprScope *scope;
	TupleTableSlot *scan_slot;
	Batch *(*next)(void *producer);
	void (*stop_at)(BatchNode *node, int row);
	void *producer;
	List *inputs; /* the producer's BatchInputs */
	Demand demand;

	/* The producer sets bit i while every row of its batch passes the plan's qual i. */
	uint64 proven;

	/* How many of the plan's first quals a row-by-row plan would have evaluated by now. */
	int quals_reached;

	/* Optional: the producer's own filter, which runs between the harmless quals and the others. */
	void (*narrow)(void *producer, Batch *batch);

	List *nothrow_quals;
	List *filters;       /* of the quals that run first, one for each set of them that was seen */
	List *risky_quals;   /* those that are not harmless, in order */
	uint64 decided;      /* bit i: qual i is proven, or has run first, for the current batch */
	bool quals_by_row;   /* a subplan of theirs has run row by row, and has its state there */
	List *risky_targets; /* positions of the targets that are not harmless */
	Bitmapset *target_params;
	bool always_by_row;   /* and then no target is compiled */
	VectorExpr **targets; /* NULL for a plain column */
	int *target_columns;  /* -1 for an expression */

	Batch *source;
	Selection *rest;        /* its rows whose targets had to wait for memory, or NULL */
	RowFormer *scan_rows;   /* for the quals and targets that run row by row */
	RowFormer *result_rows; /* for targets that ran in vectors */
	RowFormer *rows;        /* whichever holds rows of `source` */
} NodeOutput;

/* `scan_slot` is a virtual slot with the columns of the producer's batches. */
extern NodeOutput *output_create(PlanState *state, TupleTableSlot *scan_slot,
                                 Batch *(*next)(void *producer), void *producer);

/* A row, the carrier, or NULL at the end. */
extern TupleTableSlot *output_next(NodeOutput *output);
extern void output_rescan(NodeOutput *output);

/* The quals and targets that ran as each row was asked for, with kernels or without. */
extern List *output_row_exprs(const NodeOutput *output);

/* The column of the producer's batches that a target repeats and that compares alike, or -1. */
extern int output_source_column(const NodeOutput *output, int target);

/* Starts a batch that has the rows of `source` and columns derived from its columns. */
static inline void
batch_mirror(Batch *batch, const Batch *source)
{
	batch->size = source->size;
	selection_copy(&batch->selection, &source->selection);
	memset(batch->columns, 0, batch->ncolumns * sizeof(Vector *));
}

/* Narrows the source's selection as its mirror's was. Equal counts mean equal rows. */
static inline void
selection_follow(Selection *source, const Selection *mirror)
{
	if (source->count != mirror->count)
		selection_copy(source, mirror);
}

extern const TupleTableSlotOps output_batch_slot_ops;

/* The output of a vectorized node or of a relay; NULL for any other plan node. */
extern NodeOutput *output_of(PlanState *state);

/* How many quals precede the first volatile one, whose side effects no later qual may prevent. */
extern int output_movable_quals(const PlanState *state);

#endif
