/*
 * Runs an aggregate through its own transition and final functions, by the rules that CREATE
 * AGGREGATE documents.
 */
#include "exec/aggregate/function.h"

#include "access/htup_details.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/expandeddatum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

typedef struct GenericState
{
	Datum value;
	bool isnull;
	bool started; /* has taken the initial condition */
	bool waiting; /* for the first value, which a strict function takes as its state */
} GenericState;

typedef struct Generic
{
	int nargs;
	NullableDatum initial;
	MemoryContext garbage; /* of one call: a function may copy a large state each time */
} Generic;

void
agg_generic_prepare(Accumulator *accumulator, HeapTuple catalog_row, int nargs)
{
	Generic *generic = palloc0(sizeof(Generic));
	Datum initial = SysCacheGetAttr(AGGFNOID, catalog_row, Anum_pg_aggregate_agginitval,
	                                &generic->initial.isnull);

	if (!generic->initial.isnull)
	{
		Oid input;
		Oid parameter;

		getTypeInputInfo(get_fn_expr_argtype(accumulator->call->flinfo, 0), &input, &parameter);
		generic->initial.value =
			OidInputFunctionCall(input, TextDatumGetCString(initial), parameter, -1);
	}
	generic->nargs = nargs;
	generic->garbage = ((AggState *) accumulator->call->context)->tmpcontext->ecxt_per_tuple_memory;
	accumulator->extra = generic;
}

static bool
is_expanded_in(Datum value, const Accumulator *accumulator)
{
	return DatumIsReadWriteExpandedObject(value, false, accumulator->state_length) &&
	       MemoryContextGetParent(DatumGetEOHP(value)->eoh_context) == accumulator->context;
}

/* Makes a function's result the state, moving it to the states' memory unless it is there. */
static void
replace_state(const Accumulator *accumulator, GenericState *state, Datum value, bool isnull)
{
	Datum old = state->value;

	state->value = isnull ? 0 : value;
	state->isnull = isnull;
	if (accumulator->state_by_value || state->value == old)
		return;
	if (!isnull && !is_expanded_in(value, accumulator))
	{
		state->value = 0;
		agg_keep_datum(accumulator, &state->value, value);
	}
	if (old != 0 && is_expanded_in(old, accumulator))
		DeleteExpandedObject(old);
	else if (old != 0)
		pfree(DatumGetPointer(old));
}

static void
start_state(const Accumulator *accumulator, GenericState *state)
{
	const Generic *generic = accumulator->extra;

	replace_state(accumulator, state, generic->initial.value, generic->initial.isnull);
	state->started = true;
	state->waiting = generic->initial.isnull;
}

static void
advance_state(const Accumulator *accumulator, GenericState *state, const AggInput *input, int row)
{
	const Generic *generic = accumulator->extra;
	FunctionCallInfo call = accumulator->call;
	bool strict = call->flinfo->fn_strict;

	if (!state->started)
		start_state(accumulator, state);
	for (int a = 0; a < generic->nargs; a++)
	{
		bool isnull = vector_is_null(input->args[a], row);

		if (isnull && strict)
			return;
		call->args[a + 1] = (NullableDatum){isnull ? 0 : vector_datum(input->args[a], row), isnull};
	}
	if (strict && state->waiting)
		replace_state(accumulator, state, call->args[1].value, false);
	else if (!strict || !state->isnull)
	{
		call->args[0] = (NullableDatum){state->value, state->isnull};
		call->isnull = false;

		Datum value = FunctionCallInvoke(call);

		replace_state(accumulator, state, value, call->isnull);
	}
	state->waiting = false;
}

static void
advance_and_tidy(const Accumulator *accumulator, void *state, const AggInput *input, int row)
{
	MemoryContext garbage = ((const Generic *) accumulator->extra)->garbage;
	MemoryContext caller = MemoryContextSwitchTo(garbage);

	CHECK_FOR_INTERRUPTS();
	advance_state(accumulator, state, input, row);
	MemoryContextSwitchTo(caller);
	if (!garbage->isReset)
		MemoryContextReset(garbage);
}

static void
generic_add(const Accumulator *accumulator, void *state, const AggInput *input)
{
	for (int i = 0; i < input->count; i++)
		advance_and_tidy(accumulator, state, input, input->rows[i]);
}

static void
generic_scatter(const Accumulator *accumulator, char *const *groups, const AggInput *input)
{
	for (int i = 0; i < input->count; i++)
		advance_and_tidy(accumulator, groups[input->rows[i]] + accumulator->offset, input,
		                 input->rows[i]);
}

const AggKernel agg_generic = {.state_size = sizeof(GenericState),
                               .takes_nulls = true,
                               .add = generic_add,
                               .scatter = generic_scatter};

static NullableDatum
call_final(FunctionCallInfo call, NullableDatum state)
{
	/* Extra arguments are always NULL. */
	if (call->flinfo->fn_strict && (state.isnull || call->nargs > 1))
		return (NullableDatum){.isnull = true};
	call->args[0] = state;
	call->isnull = false;

	Datum value = FunctionCallInvoke(call);

	return (NullableDatum){value, call->isnull};
}

void
agg_final_generic(const AggResult *result, void *state, VectorBuilder *out, int row)
{
	const Accumulator *accumulator = result->accumulator;
	GenericState *kept = state;

	CHECK_FOR_INTERRUPTS();
	if (!kept->started)
		start_state(accumulator, kept);

	NullableDatum final = {
		MakeExpandedObjectReadOnly(kept->value, kept->isnull, accumulator->state_length),
		kept->isnull};

	if (result->call != NULL)
		final = call_final(result->call, final);
	if (final.isnull)
		vector_builder_set_null(out, row);
	else if (result->by_value)
		vector_builder_set_datum(out, row, vector_normalize_datum(final.value, result->length));
	else if (result->length == -1)
		vector_builder_set_datum(out, row, PointerGetDatum(PG_DETOAST_DATUM_PACKED(final.value)));
	else
		vector_builder_set_datum(out, row, final.value);
}
