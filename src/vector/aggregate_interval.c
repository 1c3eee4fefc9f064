/*
 * The sum and average of intervals.
 */
#include "vector/aggregate.h"

#include "utils/fmgrprotos.h"
#include "utils/timestamp.h"

/* Two intervals within these limits are finite, and their sum does not overflow. */
#define MAX_MICROSECONDS (PG_INT64_MAX / 4)
#define MAX_DAYS_AND_MONTHS (PG_INT32_MAX / 4)

typedef struct IntervalSum
{
	int64 count;
	Interval sum;
} IntervalSum;

static inline bool
is_moderate(const Interval *span)
{
	return span->time >= -MAX_MICROSECONDS && span->time <= MAX_MICROSECONDS &&
	       labs(span->day) + labs(span->month) <= MAX_DAYS_AND_MONTHS;
}

static inline void
add_interval(IntervalSum *state, int64 count, Interval span)
{
	Interval sum = state->sum;

	state->count += count;
	if (likely(is_moderate(&sum) && is_moderate(&span)))
		state->sum = (Interval){sum.time + span.time, sum.day + span.day, sum.month + span.month};
	else
		state->sum = *DatumGetIntervalP(
			DirectFunctionCall2(interval_pl, IntervalPGetDatum(&sum), IntervalPGetDatum(&span)));
}

SIMD_INLINE void
interval_sum_step(const Accumulator *accumulator, IntervalSum *state, const Vector *values, int row)
{
	add_interval(state, 1, *DatumGetIntervalP(values->datums[row]));
}

AGG_DEFINE_LOOPS(interval_sum, IntervalSum)

static void
interval_sum_merge(const Accumulator *accumulator, void *state, const void *from)
{
	add_interval(state, ((const IntervalSum *) from)->count, ((const IntervalSum *) from)->sum);
}

const AggKernel agg_interval_sum = {
	.state_size = sizeof(IntervalSum), .counts = true, .wants_flat = true, AGG_LOOPS(interval_sum)};

void
agg_final_interval_sum(const AggResult *result, void *state, VectorBuilder *out, int row)
{
	const IntervalSum *total = state;

	if (total->count == 0)
		vector_builder_set_null(out, row);
	else
		vector_builder_set_datum(
			out, row,
			PointerGetDatum(memcpy(palloc(sizeof(Interval)), &total->sum, sizeof(Interval))));
}

void
agg_final_interval_avg(const AggResult *result, void *state, VectorBuilder *out, int row)
{
	IntervalSum *total = state;

	if (total->count == 0)
		vector_builder_set_null(out, row);
	else
		vector_builder_set_datum(out, row,
		                         DirectFunctionCall2(interval_div, IntervalPGetDatum(&total->sum),
		                                             Float8GetDatum((double) total->count)));
}
