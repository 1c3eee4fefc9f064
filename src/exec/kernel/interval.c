/*
 * Durations: the difference of two timestamps, and an interval in seconds.
 */
#include "exec/kernel/kernel.h"

#include "vector/arithmetic.h"
#include "vector/byte_string.h"

#include "catalog/pg_type.h"
#include "datatype/timestamp.h"

/* Far from any overflow, and from the values that stand for infinity. */
#define MAX_MICROSECONDS (INT64CONST(1) << 58)
#define MAX_DAYS_AND_MONTHS 100000

static const Vector *
difference_eval(Call *call, const Selection *rows, LaneBuffer *out)
{
	LaneRange limits = {-MAX_MICROSECONDS, MAX_MICROSECONDS};
	LaneRange range;

	for (int i = 0; i < 2; i++)
		if (!lanes_fit(lanes_flatten(call->values[i], rows, out), rows, limits, &range))
			return NULL;
	if (integers_combine(ARITHMETIC_SUBTRACT, call->values[0], call->values[1], limits, rows,
	                     out) == NULL)
		return NULL;

	Interval *next = palloc(rows->count * sizeof(Interval));

	foreach_row(row, rows)
	{
		*next = (Interval){.time = out->integers[row] % USECS_PER_DAY,
		                   .day = (int32) (out->integers[row] / USECS_PER_DAY)};
		out->integers[row] = (int64) PointerGetDatum(next++);
	}
	return lanes_publish(out);
}

static void *
epoch_prepare(const Call *call)
{
	Bytes unit = text_bytes(call_setting(call, 0), false);

	return unit.size == strlen("epoch") && pg_strncasecmp(unit.data, "epoch", unit.size) == 0
	           ? unconstify(Call *, call)
	           : NULL;
}

static const Vector *
epoch_eval(Call *call, const Selection *rows, LaneBuffer *out)
{
	const Vector *spans = call->values[1];
	bool exact = call->result_type == NUMERICOID;

	foreach_row(row, rows)
	{
		Interval span;

		memcpy(&span, DatumGetPointer(spans->datums[vector_lane(spans, row)]), sizeof(span));
		if (span.time < -MAX_MICROSECONDS || span.time > MAX_MICROSECONDS ||
		    labs(span.day) + labs(span.month) > MAX_DAYS_AND_MONTHS)
			return NULL;

		int64 years = (int64) (span.month / MONTHS_PER_YEAR) * SECS_PER_YEAR;
		int64 months = (int64) (span.month % MONTHS_PER_YEAR) * DAYS_PER_MONTH * SECS_PER_DAY;
		int64 days = (int64) span.day * SECS_PER_DAY;

		/* The order of the terms decides how a float is rounded. */
		if (exact)
			out->integers[row] = (years + months + days) * USECS_PER_SEC + span.time;
		else
			out->floats[row] = (double) span.time / USECS_PER_SEC + (double) years +
			                   (double) months + (double) days;
	}
	lanes_publish(out);
	if (exact)
	{
		out->vector.lanes = LANES_SCALED;
		out->vector.scale = 6;
	}
	return &out->vector;
}

const KernelFamily kernels_difference = {.eval = difference_eval};
const KernelFamily kernels_interval_epoch = {
	.setting_args = 1 << 0, .prepare = epoch_prepare, .eval = epoch_eval};
