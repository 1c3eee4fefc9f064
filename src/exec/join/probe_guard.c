/*
 * Remembers rows that have reached a probe's key clauses.
 */
#include "exec/join/probe_guard.h"

#include "exec/buffer/store.h"
#include "exec/expr/effects.h"

#include "optimizer/clauses.h"

/* Lookups often take turns among a few kinds of row. */
#define MAX_WITNESSES 64
#define MAX_WITNESS_BYTES ((Size) 1024 * 1024)

struct ProbeGuard
{
	EState *estate;
	bool can_throw;
	Bitmapset *params;
	ExprScope *scope;
	VectorFilter *filter;
	RowStore *store;
	uint32 ids[MAX_WITNESSES];
	Batch witnesses;
};

static const Vector *
load_witness_column(Batch *batch, int column)
{
	ProbeGuard *guard = batch->owner;

	return store_gather(guard->store, column, guard->ids, &batch->selection);
}

ProbeGuard *
probe_guard_create(BatchNode *node, List *keys)
{
	PlanState *state = &node->css.ss.ps;
	TupleDesc desc = node->css.ss.ss_ScanTupleSlot->tts_tupleDescriptor;
	SpillColumn *types = palloc(desc->natts * sizeof(SpillColumn));
	ProbeGuard *guard = palloc0(sizeof(ProbeGuard));
	List *earlier = NIL;
	ListCell *cell;

	/* A subplan must not be compiled twice. The planner puts none before a value that can throw. */
	foreach(cell, state->plan->qual)
		if (equal(lfirst(cell), llast(keys)))
			break;
		else if (!contain_subplans(lfirst(cell)))
			earlier = lappend(earlier, lfirst(cell));
	guard->estate = state->state;
	guard->can_throw = !expr_all_nothrow(keys);
	guard->params = effects_expr_params((Node *) keys, NIL);
	guard->scope = expr_scope_create(state);
	guard->filter = filter_compile(guard->scope, earlier);
	for (int c = 0; c < desc->natts; c++)
		types[c] = spill_column_of(desc, c);
	guard->store = store_create(desc->natts, types);
	for (int i = 0; i < MAX_WITNESSES; i++)
		guard->ids[i] = i + 1;
	batch_init(&guard->witnesses, desc->natts, load_witness_column, guard);
	return guard;
}

bool
probe_guard_is_satisfied(ProbeGuard *guard)
{
	Batch *batch = &guard->witnesses;

	if (!guard->can_throw && !effects_params_are_pending(guard->params, guard->estate))
		return true;
	expr_scope_rescan(guard->scope);
	batch_restart(batch, (int) guard->store->count);
	filter_apply(guard->filter, batch);
	return batch->selection.count > 0;
}

bool
probe_guard_search(ProbeGuard *guard, Batch *batch)
{
	expr_scope_next_batch(guard->scope);
	filter_apply(guard->filter, batch);
	if (batch->selection.count == 0)
		return false;
	batch->selection.count = 1;
	for (int c = 0; c < batch->ncolumns; c++)
		batch_column(batch, c);
	if (guard->store->count == MAX_WITNESSES || guard->store->bytes > MAX_WITNESS_BYTES)
		store_reset(guard->store);
	store_append(guard->store, batch->columns, &batch->selection);
	return true;
}
