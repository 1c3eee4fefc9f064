/*
 * Sorts a node's quals by whether they can throw, and runs each kind.
 */
#include "exec/node/quals.h"

#include "exec/expr/effects.h"

#include "executor/executor.h"
#include "optimizer/clauses.h"

#define SET_SIZE 64

/* Each filter learns its own order and keeps its own buffers, so there are not many. */
#define MAX_FILTERS 8

typedef struct FirstFilter
{
	uint64 proven;        /* quals that it leaves out */
	uint64 promoted;      /* throwing quals that it takes in */
	VectorFilter *filter; /* NULL if no qual is left */
} FirstFilter;

/* When a qual that can throw no longer can, for the rest of a scan. */
typedef enum Promotion
{
	PROMOTE_NEVER,
	PROMOTE_WITH_PARAMS, /* once the InitPlans that it reads have run */
	PROMOTE_WHEN_REACHED /* once a row has got to it, and its operands were computed */
} Promotion;

typedef struct ThrowingQual
{
	Expr *expr;
	int index;
	Promotion promotion;
	Bitmapset *params;
	VectorFilter *filter;
	ExprState *by_row; /* made at first use */
} ThrowingQual;

int
quals_count_movable(const PlanState *state)
{
	List *quals = state->plan->qual;
	int count = 0;

	while (count < list_length(quals) &&
	       !effects_expr_is_volatile(list_nth(quals, count), effects_subplans(state)))
		count++;
	return count;
}

static bool
has_qual(uint64 set, int qual)
{
	return qual < SET_SIZE && (set >> qual & 1);
}

static FirstFilter *
add_filter(NodeQuals *quals, uint64 proven, uint64 promoted)
{
	MemoryContext caller = MemoryContextSwitchTo(quals->state->state->es_query_cxt);
	FirstFilter *entry = palloc(sizeof(FirstFilter));
	List *exprs = NIL;
	ListCell *cell;

	foreach(cell, quals->state->plan->qual)
		if (!has_qual(proven, foreach_current_index(cell)) &&
		    (has_qual(promoted, foreach_current_index(cell)) ||
		     list_member_ptr(quals->nothrow, lfirst(cell))))
			exprs = lappend(exprs, lfirst(cell));
	*entry = (FirstFilter){proven, promoted, exprs ? filter_compile(quals->scope, exprs) : NULL};
	quals->filters = lappend(quals->filters, entry);
	MemoryContextSwitchTo(caller);
	return entry;
}

void
quals_init(NodeQuals *quals, PlanState *state, ExprScope *scope)
{
	int movable = quals_count_movable(state);
	ListCell *cell;

	*quals = (NodeQuals){.state = state, .counted = state, .scope = scope};
	foreach(cell, state->plan->qual)
	{
		Expr *expr = lfirst(cell);
		int index = foreach_current_index(cell);
		bool nothrow = index < movable && expr_is_nothrow(expr);
		Bitmapset *params = effects_expr_params((Node *) expr, effects_subplans(state));

		if (nothrow && params == NULL)
		{
			quals->nothrow = lappend(quals->nothrow, expr);
			continue;
		}

		ThrowingQual *qual = palloc(sizeof(ThrowingQual));

		*qual = (ThrowingQual){expr, index, .params = params,
		                       .filter = filter_compile(scope, list_make1(expr))};
		if (index < Min(movable, SET_SIZE) && (nothrow || expr_throws_at_once(expr)))
			qual->promotion = nothrow ? PROMOTE_WITH_PARAMS : PROMOTE_WHEN_REACHED;
		quals->throwing = lappend(quals->throwing, qual);
	}
	add_filter(quals, 0, 0);
}

static uint64
find_promoted(const NodeQuals *quals)
{
	uint64 promoted = 0;
	ListCell *cell;

	foreach(cell, quals->throwing)
	{
		const ThrowingQual *qual = lfirst(cell);

		if (qual->promotion == PROMOTE_WITH_PARAMS
		        ? !effects_params_are_pending(qual->params, quals->state->state)
		        : qual->promotion == PROMOTE_WHEN_REACHED && qual->index < quals->reached)
			promoted |= UINT64CONST(1) << qual->index;
	}
	return promoted;
}

static const FirstFilter *
choose_filter(NodeQuals *quals)
{
	uint64 promoted = find_promoted(quals);
	ListCell *cell;

	foreach(cell, quals->filters)
	{
		const FirstFilter *entry = lfirst(cell);

		if (entry->proven == quals->proven && entry->promoted == promoted)
			return entry;
	}
	if (list_length(quals->filters) < MAX_FILTERS)
		return add_filter(quals, quals->proven, promoted);
	return linitial(quals->filters);
}

static void
apply_filter(const NodeQuals *quals, VectorFilter *filter, Batch *batch)
{
	int offered = batch->selection.count;

	if (filter != NULL)
		filter_apply(filter, batch);
	InstrCountFiltered1(quals->counted, offered - batch->selection.count);
}

bool
quals_apply_first(NodeQuals *quals, Batch *batch)
{
	const FirstFilter *first = choose_filter(quals);
	ListCell *cell;

	apply_filter(quals, first->filter, batch);
	quals->decided = quals->proven | first->promoted;
	if (quals->narrow != NULL)
		quals->narrow(quals->narrow_arg, batch);
	foreach(cell, quals->throwing)
		if (!has_qual(quals->decided, ((ThrowingQual *) lfirst(cell))->index))
			return true;
	return false;
}

void
quals_apply_rest(NodeQuals *quals, Batch *batch)
{
	ListCell *cell;

	foreach(cell, quals->throwing)
	{
		const ThrowingQual *qual = lfirst(cell);

		if (batch->selection.count == 0 || has_qual(quals->decided, qual->index))
			continue;
		quals->reached = Max(quals->reached, qual->index + 1);
		apply_filter(quals, qual->filter, batch);
	}
}

static void
prepare_by_row(NodeQuals *quals, ThrowingQual *qual)
{
	MemoryContext caller = MemoryContextSwitchTo(quals->state->state->es_query_cxt);

	qual->by_row = ExecInitQual(list_make1(qual->expr), quals->state);
	quals->stay_by_row |= contain_subplans((Node *) qual->expr);
	MemoryContextSwitchTo(caller);
}

bool
quals_test_row(NodeQuals *quals)
{
	ListCell *cell;

	foreach(cell, quals->throwing)
	{
		ThrowingQual *qual = lfirst(cell);

		if (has_qual(quals->decided, qual->index))
			continue;
		if (unlikely(qual->by_row == NULL))
			prepare_by_row(quals, qual);
		quals->reached = Max(quals->reached, qual->index + 1);
		if (!ExecQual(qual->by_row, quals->state->ps_ExprContext))
		{
			InstrCountFiltered1(quals->counted, 1);
			return false;
		}
	}
	return true;
}

List *
quals_row_exprs(const NodeQuals *quals, bool lasting)
{
	List *exprs = NIL;
	ListCell *cell;

	foreach(cell, quals->throwing)
	{
		const ThrowingQual *qual = lfirst(cell);

		if (!lasting || qual->promotion == PROMOTE_NEVER)
			exprs = lappend(exprs, qual->expr);
	}
	return exprs;
}
