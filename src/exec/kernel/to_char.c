/*
 * to_char() of timestamps, for formats that show no seconds and no time zone. Reports use them as
 * labels of months, days or hours, so the real function is called once for each such period.
 */
#include "exec/kernel/kernel.h"

#include "vector/text.h"

#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/formatting.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#define MAX_FORMAT_SIZE 64
#define CACHED_PERIODS 16384
#define MAX_CACHED_BYTES ((Size) 4 * 1024 * 1024)

typedef struct Label
{
	int64 period;
	Datum text; /* 0 in an unused entry */
} Label;

typedef struct Labels
{
	int64 period_length;
	MemoryContext parent;
	MemoryContext memory; /* holds the cache and its texts; NULL before the first batch */
	Label *cache;
	Size bytes;
} Labels;

/* Finding a pattern's letters where they mean something else only makes the period shorter. */
static void *
to_char_prepare(const Call *call)
{
	static const struct
	{
		const char *pattern;
		int64 period_length;
	} patterns[] = {{"ss", 0},
	                {"ms", 0},
	                {"us", 0},
	                {"ff", 0},
	                {"tz", 0},
	                {"of", 0},
	                {"mi", USECS_PER_MINUTE},
	                {"hh", USECS_PER_HOUR},
	                {"am", USECS_PER_HOUR},
	                {"pm", USECS_PER_HOUR},
	                {".m.", USECS_PER_HOUR}};
	Bytes format = text_bytes(call_setting(call, 1), false);
	int64 period_length = USECS_PER_DAY;

	/* An empty format gives NULL. */
	if (format.size == 0 || format.size > MAX_FORMAT_SIZE)
		return NULL;

	const char *lower = asc_tolower(format.data, format.size);

	for (Size i = 0; i < lengthof(patterns); i++)
		if (strstr(lower, patterns[i].pattern) != NULL)
			period_length = Min(period_length, patterns[i].period_length);
	if (period_length == 0)
		return NULL;

	Labels *labels = palloc(sizeof(Labels));

	*labels = (Labels){.period_length = period_length, .parent = CurrentMemoryContext};
	return labels;
}

/* Texts that were handed out may still be in use, so they go with the batch's memory. */
static void
start_cache(Labels *labels)
{
	if (labels->memory != NULL)
		MemoryContextSetParent(labels->memory, CurrentMemoryContext);
	labels->memory =
		AllocSetContextCreate(labels->parent, "columnar to_char", ALLOCSET_DEFAULT_SIZES);
	labels->cache = MemoryContextAllocZero(labels->memory, CACHED_PERIODS * sizeof(Label));
	labels->bytes = 0;
}

static pg_noinline Label
make_label(const Call *call, Labels *labels, int64 period)
{
	Datum text = DirectFunctionCall2Coll(timestamp_to_char, call->collation,
	                                     TimestampGetDatum(period * labels->period_length),
	                                     call_setting(call, 1));
	MemoryContext caller = MemoryContextSwitchTo(labels->memory);
	Label label = {period, datumCopy(text, false, -1)};

	MemoryContextSwitchTo(caller);
	labels->bytes += GetMemoryChunkSpace(DatumGetPointer(label.text));
	return label;
}

static const Vector *
to_char_eval(Call *call, const Selection *rows, LaneBuffer *out)
{
	Labels *labels = call->state;
	const int64 *local = datetime_load_local(call, 0, rows, out);
	int64 length = labels->period_length;

	if (local == NULL)
		return NULL;
	if (labels->memory == NULL || labels->bytes > MAX_CACHED_BYTES)
		start_cache(labels);
	foreach_row(row, rows)
	{
		int64 period = local[row] / length - (local[row] % length < 0);
		Label *label = &labels->cache[(uint64) period % CACHED_PERIODS];

		if (unlikely(label->period != period || label->text == 0))
			*label = make_label(call, labels, period);
		out->integers[row] = (int64) label->text;
	}
	return lanes_publish(out);
}

const KernelFamily kernels_to_char = {
	.setting_args = 1 << 1, .prepare = to_char_prepare, .eval = to_char_eval};
