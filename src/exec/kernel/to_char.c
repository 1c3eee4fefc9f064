/*
 * to_char() of timestamps. The real function formats each day, hour or minute once. If the format
 * shows seconds, each row's digits are written into a copy of its hour's text.
 */
#include "exec/kernel/kernel.h"

#include "exec/kernel/local_time.h"
#include "vector/text.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/formatting.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#define MAX_FORMAT_SIZE 64
#define CACHED_PERIODS 16384
#define MAX_CACHED_BYTES ((Size) 4 * 1024 * 1024)

/* Minutes, seconds and microseconds. */
#define CLOCK_DIGITS 10

/* 12:34.567890 and 00:00.000001 differ in every digit, and the first tells which digit it is. */
#define NUMBERED_TIME (12 * USECS_PER_MINUTE + 34567890)
#define OTHER_TIME 1

/* A byte of an hour's text that shows one of the clock's digits. */
typedef struct Blank
{
	int at;
	int digit;
} Blank;

typedef struct Label
{
	int64 period;
	Datum text;   /* 0 in an unused entry */
	int32 offset; /* from UTC in seconds, if the format shows the zone */
	int nblanks;
	Blank *blanks;
} Label;

typedef struct Labels
{
	int64 period_length;
	bool shows_seconds;
	bool shows_zone;
	MemoryContext parent;
	MemoryContext memory; /* holds the cache and its texts; NULL before the first batch */
	Label *cache;
	Size bytes;
} Labels;

static bool
contains_any(const char *format, const char *const *words)
{
	while (*words != NULL && strstr(format, *words) == NULL)
		words++;
	return *words != NULL;
}

/* Finding a pattern's letters where they mean something else only costs time. */
#define MENTIONS(format, ...) contains_any(format, (const char *const[]){__VA_ARGS__, NULL})

/* Whether the minutes and seconds are plain digits, in the same places all through an hour. */
static bool
has_fixed_digits(const char *format)
{
	return !MENTIONS(format, "ssss", "fmmi", "fmss", "fmms", "fmus", "fmff", "ith", "sth") &&
	       !(MENTIONS(format, "ff") && MENTIONS(format, "th"));
}

static void *
to_char_prepare(const Call *call)
{
	Bytes given = text_bytes(call_setting(call, 1), false);

	/* An empty format gives NULL. */
	if (given.size == 0 || given.size > MAX_FORMAT_SIZE)
		return NULL;

	const char *format = asc_tolower(given.data, given.size);
	Labels *labels = palloc(sizeof(Labels));

	*labels =
		(Labels){.period_length = USECS_PER_DAY,
	             .shows_seconds = MENTIONS(format, "ss", "ms", "us", "ff"),
	             .shows_zone = call->types[0] == TIMESTAMPTZOID && MENTIONS(format, "tz", "of"),
	             .parent = CurrentMemoryContext};
	if (!labels->shows_seconds && MENTIONS(format, "mi"))
		labels->period_length = USECS_PER_MINUTE;
	else if (labels->shows_seconds || MENTIONS(format, "hh", "am", "pm", ".m."))
		labels->period_length = USECS_PER_HOUR;
	return !labels->shows_seconds || has_fixed_digits(format) ? labels : NULL;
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

static Datum
format_time(const Call *call, int64 local, int32 offset)
{
	const Labels *labels = call->state;

	return DirectFunctionCall2Coll(
		labels->shows_zone ? timestamptz_to_char : timestamp_to_char, call->collation,
		TimestampGetDatum(local - offset * USECS_PER_SEC), call_setting(call, 1));
}

static void
find_blanks(Labels *labels, Label *label, Datum other_text)
{
	Bytes numbered = text_bytes(label->text, false);
	Bytes other = text_bytes(other_text, false);
	Blank *blanks = palloc(numbered.size * sizeof(Blank));

	Assert(numbered.size == other.size);
	for (int at = 0; at < (int) numbered.size; at++)
		if (numbered.data[at] != other.data[at])
			blanks[label->nblanks++] =
				(Blank){at, (numbered.data[at] - '1' + CLOCK_DIGITS) % CLOCK_DIGITS};

	Size size = label->nblanks * sizeof(Blank);

	label->blanks = memcpy(MemoryContextAlloc(labels->memory, size), blanks, size);
	labels->bytes += GetMemoryChunkSpace(label->blanks);
}

static pg_noinline Label
make_label(const Call *call, Labels *labels, int64 period, int32 offset)
{
	int64 start = period * labels->period_length;
	Datum text = format_time(call, start + (labels->shows_seconds ? NUMBERED_TIME : 0), offset);
	MemoryContext caller = MemoryContextSwitchTo(labels->memory);
	Label label = {.period = period, .text = datumCopy(text, false, -1), .offset = offset};

	MemoryContextSwitchTo(caller);
	labels->bytes += GetMemoryChunkSpace(DatumGetPointer(label.text));
	if (labels->shows_seconds)
		find_blanks(labels, &label, format_time(call, start + OTHER_TIME, offset));
	return label;
}

static inline int64
fill_blanks(const Label *label, uint32 microseconds)
{
	Bytes model = text_bytes(label->text, false);
	int64 result = text_lane(model.data, model.size);
	char *text = VARDATA(DatumGetPointer((Datum) result));
	uint64 clock =
		microseconds / USECS_PER_MINUTE * 100 * USECS_PER_SEC + microseconds % USECS_PER_MINUTE;
	char digits[CLOCK_DIGITS];

	for (int i = CLOCK_DIGITS - 1; i >= 0; i--, clock /= 10)
		digits[i] = (char) ('0' + clock % 10);
	for (int i = 0; i < label->nblanks; i++)
		text[label->blanks[i].at] = digits[label->blanks[i].digit];
	return result;
}

static inline int64
format_row(const Call *call, Labels *labels, int64 local, int32 offset)
{
	int64 length = labels->period_length;
	int64 period = local / length - (local % length < 0);
	Label *label = &labels->cache[(uint64) period % CACHED_PERIODS];

	if (unlikely(label->period != period || label->offset != offset || label->text == 0))
	{
		/* The zone's name may change within this period. */
		if (labels->shows_zone &&
		    !local_time_is_steady(session_timezone, local - offset * USECS_PER_SEC, length))
			return (int64) format_time(call, local, offset);
		*label = make_label(call, labels, period, offset);
	}
	return label->nblanks > 0 ? fill_blanks(label, (uint32) (local - period * length))
	                          : (int64) label->text;
}

static const Vector *
to_char_eval(Call *call, const Selection *rows, LaneBuffer *out)
{
	Labels *labels = call->state;
	const Vector *given = call->values[0];
	const int64 *local = datetime_load_local(call, 0, rows, out);

	if (local == NULL)
		return NULL;
	if (labels->memory == NULL || labels->bytes > MAX_CACHED_BYTES)
		start_cache(labels);
	foreach_row(row, rows)
	{
		int64 offset = labels->shows_zone
		                   ? (local[row] - given->integers[vector_lane(given, row)]) / USECS_PER_SEC
		                   : 0;

		out->integers[row] = format_row(call, labels, local[row], (int32) offset);
	}
	return lanes_publish(out);
}

const KernelFamily kernels_to_char = {
	.setting_args = 1 << 1, .prepare = to_char_prepare, .eval = to_char_eval};
