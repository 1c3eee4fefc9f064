/*
 * Minimum, maximum and the other aggregates whose state is one value of their input's type. Of
 * values that tie yet differ, such as 1.0 and 1.00, the later one wins, as it does in the server.
 */
#include "vector/aggregate.h"

#include "catalog/pg_type_d.h"
#include "utils/datum.h"
#include "utils/float.h"
#include "utils/fmgrprotos.h"

/* agg_pick skips repeated codes of dictionaries up to this size. */
#define PICK_MAX_ENTRIES (1 << 17)

typedef struct ValueState
{
	Datum value;
	bool seen;
} ValueState;

typedef struct NumericState
{
	int64 value;
	int scale;
	bool seen;
	Datum large; /* if not 0, the value */
} NumericState;

void
agg_keep_datum(const Accumulator *accumulator, Datum *kept, Datum value)
{
	if (!accumulator->state_by_value && value != *kept)
	{
		MemoryContext caller = MemoryContextSwitchTo(accumulator->context);

		value = datumCopy(value, false, accumulator->state_length);
		MemoryContextSwitchTo(caller);
		if (*kept != 0)
			pfree(DatumGetPointer(*kept));
	}
	*kept = value;
}

/* From `void name##_take(const Accumulator *, ValueState *, Datum)`. */
#define DEFINE_VALUE_STEPS(name)                                                                   \
	SIMD_INLINE void name##_step(const Accumulator *accumulator, ValueState *state,                \
	                             const Vector *values, int row)                                    \
	{                                                                                              \
		name##_take(accumulator, state, values->datums[row]);                                      \
	}                                                                                              \
	static void name##_merge(const Accumulator *accumulator, void *state, const void *from)        \
	{                                                                                              \
		if (((const ValueState *) from)->seen)                                                     \
			name##_take(accumulator, state, ((const ValueState *) from)->value);                   \
	}                                                                                              \
	AGG_DEFINE_SCATTER(name, ValueState)

#define DEFINE_INTEGER_EXTREME(name, Pick)                                                         \
	SIMD_INLINE void name##_take(const Accumulator *accumulator, ValueState *state, Datum value)   \
	{                                                                                              \
		state->value = state->seen ? (Datum) Pick((int64) state->value, (int64) value) : value;    \
		state->seen = true;                                                                        \
	}                                                                                              \
	SIMD_INLINE void name##_add_body(const Accumulator *accumulator, void *state,                  \
	                                 const AggInput *input)                                        \
	{                                                                                              \
		const int64 *values = input->args[0]->integers;                                            \
		int64 best = values[input->rows[0]];                                                       \
                                                                                                   \
		if (agg_input_is_dense(input))                                                             \
			for (int row = 0; row < input->count; row++)                                           \
				best = Pick(best, values[row]);                                                    \
		else                                                                                       \
			for (int i = 0; i < input->count; i++)                                                 \
				best = Pick(best, values[input->rows[i]]);                                         \
		name##_take(accumulator, state, (Datum) best);                                             \
	}                                                                                              \
	static SIMD_KERNEL(void, name##_add,                                                           \
	                   (const Accumulator *accumulator, void *state, const AggInput *input),       \
	                   (accumulator, state, input));                                               \
	DEFINE_VALUE_STEPS(name)                                                                       \
	const AggKernel agg_##name = {                                                                 \
		.state_size = sizeof(ValueState), .wants_flat = true, AGG_LOOPS(name)}

DEFINE_INTEGER_EXTREME(integer_min, Min);
DEFINE_INTEGER_EXTREME(integer_max, Max);

#define DEFINE_FLOAT_EXTREME(name, beats)                                                          \
	SIMD_INLINE void name##_take(const Accumulator *accumulator, ValueState *state, Datum value)   \
	{                                                                                              \
		bool stays = accumulator->input_type == FLOAT4OID                                          \
		                 ? float4_##beats(DatumGetFloat4(state->value), DatumGetFloat4(value))     \
		                 : float8_##beats(DatumGetFloat8(state->value), DatumGetFloat8(value));    \
                                                                                                   \
		if (unlikely(!state->seen || !stays))                                                      \
			*state = (ValueState){value, true};                                                    \
	}                                                                                              \
	DEFINE_VALUE_STEPS(name)                                                                       \
	AGG_DEFINE_ADD(name, ValueState)                                                               \
	const AggKernel agg_##name = {                                                                 \
		.state_size = sizeof(ValueState), .wants_flat = true, AGG_LOOPS(name)}

DEFINE_FLOAT_EXTREME(float_min, lt);
DEFINE_FLOAT_EXTREME(float_max, gt);

static void
fold_take(const Accumulator *accumulator, ValueState *state, Datum value)
{
	FunctionCallInfo call = accumulator->call;

	if (state->seen)
	{
		call->args[0] = (NullableDatum){state->value, false};
		call->args[1] = (NullableDatum){value, false};
		value = FunctionCallInvoke(call);
		if (value == state->value)
			return;
	}
	state->seen = true;
	agg_keep_datum(accumulator, &state->value, value);
}

DEFINE_VALUE_STEPS(fold)
AGG_DEFINE_ADD(fold, ValueState)

const AggKernel agg_fold = {.state_size = sizeof(ValueState),
                            .wants_flat = true,
                            AGG_LOOPS(fold),
                            .nreferences = 1,
                            .references = {offsetof(ValueState, value)}};

static void
pick_add(const Accumulator *accumulator, void *state, const AggInput *input)
{
	const Vector *values = input->args[0];
	uint32 lanes = values->form == VECTOR_DICTIONARY ? values->dictionary_size : VECTOR_SIZE;
	bool tracked = lanes <= PICK_MAX_ENTRIES;
	uint64 taken[PICK_MAX_ENTRIES / 64];

	if (tracked)
		memset(taken, 0, (lanes + 63) / 64 * sizeof(uint64));
	for (int i = 0; i < input->count; i++)
	{
		uint32 lane = vector_lane(values, input->rows[i]);

		if (tracked)
		{
			if (taken[lane / 64] >> lane % 64 & 1)
				continue;
			taken[lane / 64] |= UINT64CONST(1) << lane % 64;
		}
		fold_take(accumulator, state, values->datums[lane]);
	}
}

static void
pick_scatter(const Accumulator *accumulator, char *const *groups, const AggInput *input)
{
	const Vector *values = input->args[0];

	for (int i = 0; i < input->count; i++)
		fold_take(accumulator, (ValueState *) (groups[input->rows[i]] + accumulator->offset),
		          values->datums[vector_lane(values, input->rows[i])]);
}

const AggKernel agg_pick = {.state_size = sizeof(ValueState),
                            .add = pick_add,
                            .scatter = pick_scatter,
                            .merge = fold_merge,
                            .nreferences = 1,
                            .references = {offsetof(ValueState, value)}};

void
agg_final_value(const AggResult *result, void *state, VectorBuilder *out, int row)
{
	const ValueState *kept = state;

	if (!kept->seen)
		vector_builder_set_null(out, row);
	else if (result->by_value)
		vector_builder_set_datum(out, row, vector_normalize_datum(kept->value, result->length));
	else
		vector_builder_set_datum(out, row, kept->value);
}

static Datum
numeric_state_datum(const NumericState *state)
{
	return state->large != 0 ? state->large : scaled_to_numeric(state->value, state->scale);
}

/* `sign` is 1 for a maximum and -1 for a minimum. */
static pg_noinline void
numeric_take_slowly(const Accumulator *accumulator, NumericState *state, NumericState other,
                    int sign)
{
	if (state->seen &&
	    sign * DatumGetInt32(DirectFunctionCall2(numeric_cmp, numeric_state_datum(state),
	                                             numeric_state_datum(&other))) >
	        0)
		return;
	if (other.large != 0)
	{
		agg_keep_datum(accumulator, &state->large, other.large);
		other.large = state->large;
	}
	else if (state->large != 0)
		pfree(DatumGetPointer(state->large));
	*state = other;
}

SIMD_INLINE void
numeric_take(const Accumulator *accumulator, NumericState *state, NumericState other, int sign)
{
	if (unlikely(!state->seen || other.scale != state->scale || (other.large | state->large) != 0))
		numeric_take_slowly(accumulator, state, other, sign);
	else
		state->value = sign > 0 ? Max(state->value, other.value) : Min(state->value, other.value);
}

static pg_noinline NumericState
numeric_state_of(Datum numeric)
{
	NumericState state = {.seen = true};

	if (!scaled_from_numeric(numeric, &state.value, &state.scale))
		state.large = numeric;
	return state;
}

#define DEFINE_NUMERIC_EXTREME(name, sign)                                                         \
	SIMD_INLINE void name##_step(const Accumulator *accumulator, NumericState *state,              \
	                             const Vector *values, int row)                                    \
	{                                                                                              \
		if (values->lanes == LANES_SCALED && values->scale <= SCALED_WIDE_MAX_DIGITS)              \
			numeric_take(accumulator, state,                                                       \
			             (NumericState){values->integers[row], values->scale, true, 0}, sign);     \
		else                                                                                       \
			numeric_take(accumulator, state, numeric_state_of(vector_datum(values, row)), sign);   \
	}                                                                                              \
	static void name##_merge(const Accumulator *accumulator, void *state, const void *from)        \
	{                                                                                              \
		if (((const NumericState *) from)->seen)                                                   \
			numeric_take(accumulator, state, *(const NumericState *) from, sign);                  \
	}                                                                                              \
	AGG_DEFINE_LOOPS(name, NumericState)                                                           \
	const AggKernel agg_##name = {.state_size = sizeof(NumericState),                              \
	                              .wants_flat = true,                                              \
	                              AGG_LOOPS(name),                                                 \
	                              .nreferences = 1,                                                \
	                              .references = {offsetof(NumericState, large)}}

DEFINE_NUMERIC_EXTREME(numeric_min, -1);
DEFINE_NUMERIC_EXTREME(numeric_max, 1);

void
agg_final_numeric(const AggResult *result, void *state, VectorBuilder *out, int row)
{
	const NumericState *kept = state;

	if (!kept->seen)
		vector_builder_set_null(out, row);
	else if (kept->large != 0)
		vector_builder_set_datum(out, row, kept->large);
	else
		vector_builder_set_scaled(out, row, kept->value, kept->scale);
}
