/*
 * Aggregates over frames.
 *
 * While a frame only grows at its end, rows are added to one state. If its start moves or rows are
 * excluded, sliders serve where the order of operations cannot change the result. Other aggregates
 * start over, as they do in core, which gives floats the same rounding.
 */
#include "exec/window/slider.h"

#include "exec/aggregate/function.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_agg.h"
#include "utils/datum.h"
#include "utils/syscache.h"

typedef struct FrameAggregate
{
	AggState *host;
	Accumulator *accumulator;
	AggResult *result;
	bool is_nothrow;     /* in its arguments */
	bool sees_every_row; /* each frame includes its own row */

	Slider *sliders[FRAME_MAX_PIECES]; /* or NULL */
	Operands *operands;                /* in their place */
	char *state;
	Span covered; /* by the state, if it may go on */
	MemoryContext garbage;
	VectorBuilder out;
} FrameAggregate;

static FormData_pg_aggregate
read_catalog(Oid aggregate)
{
	HeapTuple row = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(aggregate));
	FormData_pg_aggregate form;

	if (!HeapTupleIsValid(row))
		elog(ERROR, "cache lookup failed for aggregate %u", aggregate);
	form = *(Form_pg_aggregate) GETSTRUCT(row);
	ReleaseSysCache(row);
	return form;
}

Aggref *
window_aggregate_as_aggref(const WindowFunc *call)
{
	Aggref *aggref = makeNode(Aggref);
	Oid types[FUNC_MAX_ARGS];
	int nargs = list_length(call->args);

	for (int a = 0; a < nargs; a++)
	{
		types[a] = exprType(list_nth(call->args, a));
		aggref->aggargtypes = lappend_oid(aggref->aggargtypes, types[a]);
		aggref->args = lappend(aggref->args, makeTargetEntry(list_nth(call->args, a),
		                                                     (AttrNumber) (a + 1), NULL, false));
	}
	aggref->aggfnoid = call->winfnoid;
	aggref->aggtype = call->wintype;
	aggref->aggcollid = call->wincollid;
	aggref->inputcollid = call->inputcollid;
	aggref->aggtranstype = resolve_aggregate_transtype(
		call->winfnoid, read_catalog(call->winfnoid).aggtranstype, types, nargs);
	aggref->aggstar = call->winstar;
	aggref->aggkind = AGGKIND_NORMAL;
	aggref->aggsplit = AGGSPLIT_SIMPLE;
	return aggref;
}

/* The transition of a built-in aggregate of floats that is not a minimum or maximum rounds. */
static bool
is_associative(const Aggref *aggref)
{
	bool rounds = (aggref->aggtype == FLOAT4OID || aggref->aggtype == FLOAT8OID) &&
	              !OidIsValid(read_catalog(aggref->aggfnoid).aggsortop);

	return agg_function_kernel(aggref)->merge != NULL && !rounds;
}

bool
window_aggregate_is_supported(const WindowFunc *call, const WindowClause *clause)
{
	FormData_pg_aggregate form = read_catalog(call->winfnoid);
	Aggref *aggref = window_aggregate_as_aggref(call);
	bool moves = !(clause->frameOptions & FRAMEOPTION_START_UNBOUNDED_PRECEDING);

	/* Core refuses a final function that spoils the state, and prefers an inverse transition. */
	if (form.aggfinalmodify != AGGMODIFY_READ_ONLY)
		return false;
	return is_associative(aggref) || !(moves && OidIsValid(form.aggminvtransfn));
}

static bool
includes_own_row(int options)
{
	return !(options & (FRAMEOPTION_START_OFFSET_FOLLOWING | FRAMEOPTION_END_OFFSET_PRECEDING |
	                    FRAMEOPTION_EXCLUDE_CURRENT_ROW | FRAMEOPTION_EXCLUDE_GROUP));
}

static void
aggregate_begin(WindowFunction *function)
{
	FrameAggregate *aggregate = palloc0(sizeof(FrameAggregate));
	Aggref *aggref = window_aggregate_as_aggref(function->call);
	int options = function->window->clause->frameOptions;
	bool grows =
		(options & FRAMEOPTION_START_UNBOUNDED_PRECEDING) && !(options & FRAMEOPTION_EXCLUSION);

	aggregate->host = agg_host_create(function->parent->state);
	aggregate->accumulator = agg_function_accumulator(aggref, aggregate->host);
	aggregate->result = agg_function_result(aggref, aggregate->accumulator, aggregate->host);
	aggregate->is_nothrow = !function->can_throw;
	aggregate->sees_every_row = includes_own_row(options);
	aggregate->state = palloc0(aggregate->accumulator->kernel->state_size);
	aggregate->garbage = CreateExprContext(function->parent->state)->ecxt_per_tuple_memory;
	if (grows || !is_associative(aggref))
		aggregate->operands = operands_create(function, aggregate->accumulator);
	else
		for (int p = 0; p < window_piece_count(function->window); p++)
			aggregate->sliders[p] = slider_create(function, aggregate->accumulator);
	function->can_throw |= !expr_aggregate_is_nothrow(aggref);
	function->may_be_large = aggregate->result->length < 0 && aggref->aggtype != NUMERICOID;
	function->state = aggregate;
}

static void
start_over(FrameAggregate *aggregate)
{
	ReScanExprContext(aggregate->host->curaggcontext);
	memset(aggregate->state, 0, aggregate->accumulator->kernel->state_size);
}

static void
aggregate_rewind(WindowFunction *function)
{
	FrameAggregate *aggregate = function->state;

	start_over(aggregate);
	aggregate->covered = (Span){0};
	if (aggregate->operands != NULL)
		operands_rewind(aggregate->operands);
	for (int p = 0; p < FRAME_MAX_PIECES && aggregate->sliders[p] != NULL; p++)
		slider_rewind(aggregate->sliders[p]);
}

static inline void
cover_by_adding(FrameAggregate *aggregate, const Span *pieces, int npieces)
{
	if (npieces > 1 || pieces->start != aggregate->covered.start)
	{
		start_over(aggregate);
		aggregate->covered = (Span){pieces->start, pieces->start};
	}
	operands_add(aggregate->operands, aggregate->state,
	             (Span){aggregate->covered.end, pieces->end});
	aggregate->covered.end = Max(aggregate->covered.end, pieces->end);
	for (int p = 1; p < npieces; p++)
		operands_add(aggregate->operands, aggregate->state, pieces[p]);
}

static inline void
cover_by_sliding(FrameAggregate *aggregate, const Span *pieces, int npieces, bool ahead)
{
	slider_clear_state(aggregate->accumulator, aggregate->state);
	for (int p = 0; p < npieces; p++)
		if (pieces[p].start < pieces[p].end)
			slider_merge(aggregate->sliders[p], pieces[p], ahead, aggregate->state);
}

/* The result may point into the state or into garbage, neither of which lasts. */
static inline void
set_result(FrameAggregate *aggregate, int row, MemoryContext lasting)
{
	const AggResult *result = aggregate->result;
	VectorBuilder *out = &aggregate->out;

	result->final(result, aggregate->state, out, row);
	if (!result->by_value && !out->nulls[row] && out->scales[row] < 0)
	{
		MemoryContextSwitchTo(lasting);
		out->datums[row] = datumCopy(out->datums[row], false, result->length);
		MemoryContextSwitchTo(aggregate->garbage);
	}
	if (!aggregate->garbage->isReset)
		MemoryContextReset(aggregate->garbage);
}

static const Vector *
aggregate_evaluate(WindowFunction *function, const WindowSlice *slice)
{
	FrameAggregate *aggregate = function->state;
	const Window *window = function->window;
	int npieces = window_piece_count(window);
	bool ahead = aggregate->is_nothrow || (slice->all_read && aggregate->sees_every_row);
	MemoryContext caller = MemoryContextSwitchTo(aggregate->garbage);

	if (aggregate->operands != NULL)
		aggregate->operands->ahead = ahead;
	vector_builder_begin(&aggregate->out);
	foreach_row(row, slice->rows)
	{
		Span pieces[FRAME_MAX_PIECES];

		if (npieces == 1 && row > slice->rows->rows[0] &&
		    memcmp(&window->frames[row], &window->frames[row - 1], sizeof(Span)) == 0)
		{
			vector_builder_repeat(&aggregate->out, row, row - 1);
			continue;
		}
		CHECK_FOR_INTERRUPTS();
		window_pieces(window, slice, row, pieces);
		if (aggregate->operands != NULL)
			cover_by_adding(aggregate, pieces, npieces);
		else
			cover_by_sliding(aggregate, pieces, npieces, ahead);
		set_result(aggregate, row, caller);
	}
	MemoryContextSwitchTo(caller);
	return vector_builder_finish(&aggregate->out, slice->rows);
}

const WindowMethods window_aggregate = {NEED_FRAME, aggregate_evaluate, aggregate_begin,
                                        aggregate_rewind};
