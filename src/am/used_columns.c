/*
 * A scan's slot decodes only the columns that the plan uses. Where rows are thrown away, by the
 * qual or by an OFFSET, the set changes from row to row.
 */
#include "am/used_columns.h"

#include "am/am.h"

#include "executor/executor.h"
#include "nodes/nodeFuncs.h"

/* The qual's columns are decoded twice for a row that passes, so one in this many must fail. */
#define REJECTED_SHARE 4

/* Stands in for a scan's qual, which is the one thing that core evaluates for each row. */
typedef struct Sieve
{
	ExprState base;
	ExprState *qual;
	const LimitState *limit;

	/* Each set contains the one before. */
	Bitmapset *tested;
	Bitmapset *computed; /* what a skipped row needs, since its targets may raise errors */
	Bitmapset *used;

	const Bitmapset *current;
	uint64 rows;
	uint64 rejected;
} Sieve;

bool
used_columns_collect(Node *node, void *columns)
{
	if (node == NULL)
		return false;
	if (!IsA(node, Var))
		return expression_tree_walker(node, used_columns_collect, columns);

	/* ON CONFLICT's EXCLUDED is another slot. */
	if (((Var *) node)->varno == INNER_VAR)
		return false;

	AttrNumber attno = ((Var *) node)->varattno;

	if (attno > 0)
		*(Bitmapset **) columns = bms_add_member(*(Bitmapset **) columns, attno);
	return attno == InvalidAttrNumber;
}

static void
switch_columns(Sieve *sieve, TupleTableSlot *slot, const Bitmapset *columns)
{
	if (columns == sieve->current)
		return;
	sieve->current = columns;
	am_slot_limit_columns(slot, columns);
	slot->tts_nvalid = 0;
}

static Datum
sift_row(ExprState *state, ExprContext *econtext, bool *isnull)
{
	Sieve *sieve = (Sieve *) state;
	const LimitState *limit = sieve->limit;
	bool skipped =
		limit != NULL && limit->lstate == LIMIT_RESCAN && limit->position < limit->offset;
	const Bitmapset *wanted = skipped ? sieve->computed : sieve->used;

	switch_columns(sieve, econtext->ecxt_scantuple,
	               sieve->rejected * REJECTED_SHARE > sieve->rows++ ? sieve->tested : wanted);

	bool passes = ExecQual(sieve->qual, econtext);

	if (passes)
		switch_columns(sieve, econtext->ecxt_scantuple, wanted);
	sieve->rejected += !passes;
	*isnull = false;
	return BoolGetDatum(passes);
}

static void
install_sieve(ScanState *scan, Bitmapset *tested, Bitmapset *used, const LimitState *limit)
{
	Sieve *sieve = palloc(sizeof(Sieve));
	ListCell *cell;

	*sieve = (Sieve){.base = {.type = T_ExprState, .flags = EEO_FLAG_IS_QUAL, .evalfunc = sift_row},
	                 .qual = scan->ps.qual,
	                 .limit = limit,
	                 .tested = tested,
	                 .computed = limit != NULL ? bms_copy(tested) : NULL,
	                 .used = used,
	                 .current = used};
	foreach(cell, limit != NULL ? scan->ps.plan->targetlist : NIL)
		if (!IsA(lfirst_node(TargetEntry, cell)->expr, Var))
			used_columns_collect(lfirst(cell), &sieve->computed);
	scan->ps.qual = &sieve->base;
}

/* A scan in order of distance queues copies of its rows, and a recheck brings its own slots. */
static bool
decodes_on_demand(const ScanState *scan)
{
	const Plan *plan = scan->ps.plan;

	return scan->ps.state->es_epq_active == NULL &&
	       (IsA(plan, BitmapHeapScan) ||
	        (IsA(plan, IndexScan) && ((const IndexScan *) plan)->indexorderby == NIL));
}

void
used_columns_limit(ScanState *scan, List *rechecks, List *order, const LimitState *limit)
{
	Plan *plan = scan->ps.plan;
	bool projects = scan->ps.ps_ProjInfo != NULL;
	Bitmapset *tested = NULL;

	/* Without a projection the slot itself leaves the node, and is decoded by whoever reads it. */
	if ((!projects && plan->qual == NIL) || !am_is_columnar(scan->ss_currentRelation) ||
	    used_columns_collect((Node *) plan->qual, &tested) ||
	    used_columns_collect((Node *) rechecks, &tested) ||
	    used_columns_collect((Node *) order, &tested))
		return;

	Bitmapset *used = bms_copy(tested);

	if (used_columns_collect((Node *) plan->targetlist, &used))
		return;
	am_slot_limit_columns(scan->ss_ScanTupleSlot, used);

	if ((plan->qual != NIL || limit != NULL) && !bms_equal(tested, used) && decodes_on_demand(scan))
		install_sieve(scan, tested, used, limit);
}
