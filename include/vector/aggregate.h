/*
 * Aggregate kernels: how values enter a group's state, how two states merge, and what comes out.
 * A state starts as zeros. Kernels may leave garbage in the current context.
 */
#ifndef COLUMNAR_VECTOR_AGGREGATE_H
#define COLUMNAR_VECTOR_AGGREGATE_H

#include "vector/builder.h"
#include "vector/simd.h"

typedef struct AggKernel AggKernel;

/* One state in each group's row. Several aggregates may draw their results from it. */
typedef struct Accumulator
{
	const AggKernel *kernel;
	Size offset;           /* in the row */
	MemoryContext context; /* for the values that states refer to */
	Oid input_type;
	int16 state_length; /* the typlen and typbyval of a state that is a Datum */
	bool state_by_value;
	FunctionCallInfo call; /* of the transition function, for the kernels that use it */
	void *extra;
} Accumulator;

/* At least one row, in ascending order. */
typedef struct AggInput
{
	const Vector *const *args;
	const uint16 *rows;
	int count;
} AggInput;

#define AGG_MAX_REFERENCES 2

struct AggKernel
{
	Size state_size;
	bool counts;          /* the state opens with an int64 count of its values */
	bool wants_flat;      /* takes only VECTOR_FLAT */
	bool takes_nulls;     /* other kernels get no row whose argument is NULL */
	const AggKernel *sum; /* optional: the state opens with this kernel's */

	/* Adds all rows to one state, and each row to the state of groups[row]. */
	void (*add)(const Accumulator *accumulator, void *state, const AggInput *input);
	void (*scatter)(const Accumulator *accumulator, char *const *groups, const AggInput *input);

	/* Optional. Keeps no pointer into `from`. */
	void (*merge)(const Accumulator *accumulator, void *state, const void *from);

	/* Optional. Adds `count` values of which only the scaled sum is known. */
	void (*add_total)(const Accumulator *accumulator, void *state, int64 count, int128 sum,
	                  int scale);

	/* Where the state has a Datum of state_length, or 0, unless state_by_value. */
	int nreferences;
	Size references[AGG_MAX_REFERENCES];
};

typedef struct AggResult AggResult;
typedef void (*AggFinal)(const AggResult *result, void *state, VectorBuilder *out, int row);

/* One aggregate's value. */
struct AggResult
{
	const Accumulator *accumulator;
	AggFinal final;
	bool sample; /* the variance of a sample, not of the population */
	bool root;   /* the standard deviation */
	int16 length;
	bool by_value;
	FunctionCallInfo call; /* of the final function, if it is called */
	void *extra;
};

/*
 * Defines name##_add and name##_scatter from the SIMD_INLINE function
 * `void name##_step(const Accumulator *, State *, const Vector *, int row)`.
 */
#define AGG_DEFINE_ADD(name, State)                                                                \
	static void name##_add(const Accumulator *accumulator, void *state, const AggInput *input)     \
	{                                                                                              \
		const Vector values = *input->args[0];                                                     \
		const AggInput in = *input;                                                                \
		State local = *(State *) state;                                                            \
                                                                                                   \
		for (int i = 0; i < in.count; i++)                                                         \
			name##_step(accumulator, &local, &values, in.rows[i]);                                 \
		*(State *) state = local;                                                                  \
	}

#define AGG_DEFINE_SCATTER(name, State)                                                            \
	static void name##_scatter(const Accumulator *accumulator, char *const *groups,                \
	                           const AggInput *input)                                              \
	{                                                                                              \
		const Vector values = *input->args[0];                                                     \
		const AggInput in = *input;                                                                \
		Size offset = accumulator->offset;                                                         \
                                                                                                   \
		for (int i = 0; i < in.count; i++)                                                         \
			name##_step(accumulator, (State *) (groups[in.rows[i]] + offset), &values,             \
			            in.rows[i]);                                                               \
	}

#define AGG_DEFINE_LOOPS(name, State) AGG_DEFINE_ADD(name, State) AGG_DEFINE_SCATTER(name, State)

#define AGG_LOOPS(name) .add = name##_add, .scatter = name##_scatter, .merge = name##_merge

static inline bool
agg_input_is_dense(const AggInput *input)
{
	return input->rows[input->count - 1] == input->count - 1;
}

/* Replaces a state's Datum, or 0, by a copy of `value`. */
extern void agg_keep_datum(const Accumulator *accumulator, Datum *kept, Datum value);

/* Counts, and sums of int2 and int4 (small) or int8 and numeric (exact): aggregate_sum.c */
extern const AggKernel agg_count;
extern const AggKernel agg_small_sum;
extern const AggKernel agg_small_moments;
extern const AggKernel agg_exact_sum;
extern const AggKernel agg_exact_moments;
extern void agg_final_count(const AggResult *result, void *state, VectorBuilder *out, int row);
extern void agg_final_small_sum(const AggResult *result, void *state, VectorBuilder *out, int row);
extern void agg_final_small_avg(const AggResult *result, void *state, VectorBuilder *out, int row);
extern void agg_final_small_variance(const AggResult *result, void *state, VectorBuilder *out,
                                     int row);
extern void agg_final_exact_sum(const AggResult *result, void *state, VectorBuilder *out, int row);
extern void agg_final_exact_avg(const AggResult *result, void *state, VectorBuilder *out, int row);
extern void agg_final_exact_variance(const AggResult *result, void *state, VectorBuilder *out,
                                     int row);

/* For float4 and float8: aggregate_float.c */
extern const AggKernel agg_float_sum;
extern const AggKernel agg_float_mean;
extern const AggKernel agg_float_moments;
extern void agg_final_float_sum(const AggResult *result, void *state, VectorBuilder *out, int row);
extern void agg_final_float_avg(const AggResult *result, void *state, VectorBuilder *out, int row);
extern void agg_final_float_variance(const AggResult *result, void *state, VectorBuilder *out,
                                     int row);

/* aggregate_interval.c */
extern const AggKernel agg_interval_sum;
extern void agg_final_interval_sum(const AggResult *result, void *state, VectorBuilder *out,
                                   int row);
extern void agg_final_interval_avg(const AggResult *result, void *state, VectorBuilder *out,
                                   int row);

/* For pairs of float8, of which either may be NULL: aggregate_regression.c */
extern const AggKernel agg_regression;
extern const AggKernel agg_pair_count;
extern void agg_final_regression(const AggResult *result, void *state, VectorBuilder *out, int row);

/*
 * States that are one value of the input's type: aggregate_extreme.c. agg_fold calls a strict
 * function that also merges states. agg_pick does so for a minimum or maximum that repeating a
 * value cannot change.
 */
extern const AggKernel agg_integer_min;
extern const AggKernel agg_integer_max;
extern const AggKernel agg_float_min;
extern const AggKernel agg_float_max;
extern const AggKernel agg_numeric_min;
extern const AggKernel agg_numeric_max;
extern const AggKernel agg_fold;
extern const AggKernel agg_pick;
extern void agg_final_value(const AggResult *result, void *state, VectorBuilder *out, int row);
extern void agg_final_numeric(const AggResult *result, void *state, VectorBuilder *out, int row);

#endif
