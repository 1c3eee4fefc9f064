/*
 * Minimum, maximum and the other aggregates whose state is one value of their input's type. Of
 * values that tie yet differ, such as 1.0 and 1.00, the later one wins, as it does in the server.
 */
#include "vector/aggregate.h"

#include "catalog/pg_type_d.h"
#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/float.h"
#include "utils/fmgroids.h"
#include "utils/fmgrprotos.h"

typedef struct ValueState
{
	Datum value;
	bool seen;
} ValueState;

/* agg_pick remembers something for each entry of dictionaries up to this size. */
#define PICK_MAX_ENTRIES (1 << 17)

/* It ranks the entries once it has made this many comparisons for each. */
#define COMPARISONS_BEFORE_RANKING 3

#define PREFETCH_DISTANCE 8

typedef struct PickState
{
	ValueState best;
	uint64 stamp; /* the PickMemory's, if that speaks of this state */

	/* If so: with ranks, no entry up to this one beats the value; without, its bit in the marks. */
	uint32 mark;
} PickState;

/* What is known about the current dictionary. Comparing under a collation is slow. */
typedef struct PickMemory
{
	uint64 dictionary_id;
	uint64 stamp;
	uint64 comparisons;
	bool ranked;
	uint32 next_bit; /* 0 when all are given out */
	uint32 capacity;
	uint32 *marks; /* by code: its rank, the best being highest, or else which states took it */
} PickMemory;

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

/* States may come from other processes. */
static uint64
new_stamp(void)
{
	return (uint64) MyProcPid << 40 ^ vector_new_dictionary_id();
}

typedef struct Ranking
{
	FunctionCallInfo call;
	const Datum *entries;
} Ranking;

static int
compare_entries(const void *a, const void *b, void *context)
{
	const Ranking *ranking = context;
	int order = DatumGetInt32(DirectFunctionCall2Coll(bttextcmp, ranking->call->fncollation,
	                                                  ranking->entries[*(const uint32 *) a],
	                                                  ranking->entries[*(const uint32 *) b]));

	return ranking->call->flinfo->fn_oid == F_TEXT_LARGER ? order : (order < 0) - (order > 0);
}

static void
rank_entries(const Accumulator *accumulator, const Vector *values, PickMemory *memory)
{
	uint32 *codes = palloc(values->dictionary_size * sizeof(uint32));

	for (uint32 code = 0; code < values->dictionary_size; code++)
		codes[code] = code;
	qsort_interruptible(codes, values->dictionary_size, sizeof(uint32), compare_entries,
	                    &(Ranking){accumulator->call, values->datums});
	for (uint32 rank = 0; rank < values->dictionary_size; rank++)
		memory->marks[codes[rank]] = rank;
	pfree(codes);
	memory->ranked = true;
	memory->stamp = new_stamp();
}

/* NULL unless the vector has a dictionary of a size that suits. */
static PickMemory *
recall_dictionary(const Accumulator *accumulator, const Vector *values)
{
	FmgrInfo *function = accumulator->call->flinfo;
	uint32 size = values->dictionary_size;

	if (values->form != VECTOR_DICTIONARY || size > PICK_MAX_ENTRIES)
		return NULL;
	if (function->fn_extra == NULL)
		function->fn_extra = MemoryContextAllocZero(function->fn_mcxt, sizeof(PickMemory));

	PickMemory *memory = function->fn_extra;

	if (memory->capacity < size)
	{
		if (memory->marks != NULL)
			pfree(memory->marks);
		memory->marks = MemoryContextAlloc(function->fn_mcxt, size * sizeof(uint32));
		memory->capacity = size;
	}
	if (memory->dictionary_id != values->dictionary_id)
		*memory = (PickMemory){values->dictionary_id, new_stamp(), .next_bit = 1,
		                       .capacity = memory->capacity,
		                       .marks = memset(memory->marks, 0, size * sizeof(uint32))};
	if (!memory->ranked && memory->comparisons > (uint64) size * COMPARISONS_BEFORE_RANKING)
		rank_entries(accumulator, values, memory);
	return memory;
}

/* Whether the entry may beat the state's value, which it is then compared with. */
static inline bool
is_candidate(PickMemory *memory, PickState *state, uint32 code)
{
	bool is_known = state->stamp == memory->stamp;
	uint32 mark = memory->marks[code];

	state->stamp = memory->stamp;
	if (memory->ranked)
	{
		if (is_known && mark <= state->mark)
			return false;
		state->mark = mark;
		return true;
	}
	if (!is_known)
	{
		state->mark = memory->next_bit;
		memory->next_bit <<= 1;
	}
	if (mark & state->mark)
		return false;
	memory->marks[code] |= state->mark;
	memory->comparisons += state->best.seen;
	return true;
}

static inline void
pick_take(const Accumulator *accumulator, PickMemory *memory, PickState *state,
          const Vector *values, int row)
{
	uint32 lane = vector_lane(values, row);

	if (memory == NULL || is_candidate(memory, state, lane))
		fold_take(accumulator, &state->best, values->datums[lane]);
}

static void
pick_add(const Accumulator *accumulator, void *state, const AggInput *input)
{
	const Vector *values = input->args[0];
	PickMemory *memory = recall_dictionary(accumulator, values);
	int count = values->form == VECTOR_CONSTANT ? 1 : input->count;

	for (int i = 0; i < count; i++)
		pick_take(accumulator, memory, state, values, input->rows[i]);
}

static void
pick_scatter(const Accumulator *accumulator, char *const *groups, const AggInput *input)
{
	const Vector *values = input->args[0];
	PickMemory *memory = recall_dictionary(accumulator, values);
	uint32 lanes[VECTOR_SIZE];

	for (int i = 0; i < input->count; i++)
		lanes[i] = vector_lane(values, input->rows[i]);
	for (int i = 0; i < input->count; i++)
	{
		if (i + PREFETCH_DISTANCE < input->count)
			__builtin_prefetch(DatumGetPointer(values->datums[lanes[i + PREFETCH_DISTANCE]]));
		pick_take(accumulator, memory, (PickState *) (groups[input->rows[i]] + accumulator->offset),
		          values, input->rows[i]);
	}
}

const AggKernel agg_pick = {.state_size = sizeof(PickState),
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

static int
compare_numeric_states(const NumericState *a, const NumericState *b)
{
	int scale = Max(a->scale, b->scale);

	if ((a->large | b->large) != 0 || scale > SCALED_MAX_DIGITS)
		return DatumGetInt32(
			DirectFunctionCall2(numeric_cmp, numeric_state_datum(a), numeric_state_datum(b)));

	int128 left = a->value * scaled_power_of_ten(scale - a->scale);
	int128 right = b->value * scaled_power_of_ten(scale - b->scale);

	return (left > right) - (left < right);
}

/* `sign` is 1 for a maximum and -1 for a minimum. */
static pg_noinline void
numeric_take_slowly(const Accumulator *accumulator, NumericState *state, NumericState other,
                    int sign)
{
	if (state->seen && sign * compare_numeric_states(state, &other) > 0)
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
