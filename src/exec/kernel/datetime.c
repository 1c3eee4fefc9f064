/*
 * Binds date and timestamp functions to the calendar kernels. A batch with an infinite value, or
 * one beyond the kernels' years, is left to the real function.
 */
#include "exec/kernel/kernel.h"

#include "exec/kernel/local_time.h"
#include "vector/arithmetic.h"
#include "vector/calendar.h"
#include "vector/text.h"

#include "catalog/pg_type.h"
#include "parser/scansup.h"
#include "utils/builtins.h"
#include "utils/datetime.h"

#define UNIX_EPOCH_DAY (UNIX_EPOCH_JDATE - POSTGRES_EPOCH_JDATE)

/* The largest change of a zone's offset that bounds are widened for. */
#define MAX_SHIFT (3 * USECS_PER_HOUR)

typedef struct Unit
{
	int token;
	CalendarField field; /* for extract */
	int scale;           /* of its result */
	CalendarField start; /* for date_trunc; FIELD_DATE is the day itself */
	int64 length;        /* for date_trunc, if shorter than a day */
} Unit;

static const Unit units[] = {
	{DTK_MICROSEC, FIELD_MICROSECOND, .length = 1},
	{DTK_MILLISEC, FIELD_MICROSECOND, .scale = 3, .length = 1000},
	{DTK_SECOND, FIELD_MICROSECOND, .scale = 6, .length = USECS_PER_SEC},
	{DTK_MINUTE, FIELD_MINUTE, .length = USECS_PER_MINUTE},
	{DTK_HOUR, FIELD_HOUR, .length = USECS_PER_HOUR},
	{DTK_DAY, FIELD_DAY, .start = FIELD_DATE},
	{DTK_WEEK, FIELD_ISO_WEEK, .start = FIELD_WEEK_START},
	{DTK_MONTH, FIELD_MONTH, .start = FIELD_MONTH_START},
	{DTK_QUARTER, FIELD_QUARTER, .start = FIELD_QUARTER_START},
	{DTK_YEAR, FIELD_YEAR, .start = FIELD_YEAR_START},
	{DTK_DECADE, .field = FIELD_DECADE},
	{DTK_CENTURY, .field = FIELD_CENTURY},
	{DTK_DOW, .field = FIELD_DAY_OF_WEEK},
	{DTK_ISODOW, .field = FIELD_ISO_DAY_OF_WEEK},
	{DTK_DOY, .field = FIELD_DAY_OF_YEAR},
	{DTK_ISOYEAR, .field = FIELD_ISO_YEAR},
	{DTK_EPOCH, .field = FIELD_DATE},
};

static const LaneRange day_limits = {CALENDAR_MIN_DAY, CALENDAR_MAX_DAY};
static const LaneRange timestamp_limits = {CALENDAR_MIN_DAY * USECS_PER_DAY,
                                           CALENDAR_MAX_DAY *USECS_PER_DAY};

/*
 * The zone that the call works in. NULL for a name that may be an abbreviation, or is unknown.
 */
static pg_tz *
call_zone(const Call *call)
{
	char name[TZ_STRLEN_MAX + 1];

	if (call->kernel->family != &kernels_at_zone &&
	    call->kernel->family != &kernels_truncate_at_zone)
		return session_timezone;
	text_to_cstring_buffer(DatumGetTextPP(call_setting(call, call->nargs == 2 ? 0 : 2)), name,
	                       sizeof(name));
	return strchr(name, '/') != NULL || pg_strcasecmp(name, "UTC") == 0 ? pg_tzset(name) : NULL;
}

/* An argument's lanes, or NULL if one is outside the calendar. */
static const int64 *
load(const Call *call, int arg, const Selection *rows, LaneBuffer *buffer)
{
	const Vector *flat = lanes_flatten(call->values[arg], rows, buffer);
	LaneRange range;

	if (!lanes_fit(flat, rows, call->types[arg] == DATEOID ? day_limits : timestamp_limits, &range))
		return NULL;
	return flat->integers;
}

const int64 *
datetime_load_local(const Call *call, int arg, const Selection *rows, LaneBuffer *buffer)
{
	const int64 *values = load(call, arg, rows, buffer);

	if (values == NULL || call->types[arg] != TIMESTAMPTZOID)
		return values;
	return local_time_from_utc(call_zone(call), values, rows, buffer->integers) ? buffer->integers
	                                                                            : NULL;
}

static const int64 *
load_days(const Call *call, int arg, const Selection *rows, LaneBuffer *buffer)
{
	const int64 *values = datetime_load_local(call, arg, rows, buffer);

	if (values == NULL || call->types[arg] == DATEOID)
		return values;
	calendar_extract(FIELD_DATE, values, rows, buffer->integers);
	return buffer->integers;
}

/* The midnights of days, in the call's result type. */
static Vector *
store_days(const Call *call, const int64 *days, const Selection *rows, LaneBuffer *out)
{
	if (call->result_type == TIMESTAMPTZOID)
		local_time_day_starts(call_zone(call), days, rows, out->integers);
	else
		LANES_EACH(rows, out->integers[row] = days[row] * USECS_PER_DAY);
	return lanes_publish(out);
}

/* A timestamp as a timestamptz or the reverse, in the call's zone. */
static const Vector *
change_zone(const Call *call, int arg, const Selection *rows, LaneBuffer *out)
{
	const int64 *values = datetime_load_local(call, arg, rows, out);

	if (values == NULL)
		return NULL;
	if (call->types[arg] == TIMESTAMPOID)
		local_time_to_utc(call_zone(call), values, rows, out->integers);
	return lanes_publish(out);
}

static const Vector *
cast_eval(Call *call, const Selection *rows, LaneBuffer *out)
{
	if (call->types[0] != DATEOID && call->result_type != DATEOID)
		return change_zone(call, 0, rows, out);

	const int64 *days = load_days(call, 0, rows, out);

	if (days == NULL)
		return NULL;
	return call->types[0] == DATEOID ? store_days(call, days, rows, out) : lanes_publish(out);
}

static void *
at_zone_prepare(const Call *call)
{
	return call_zone(call);
}

static const Vector *
at_zone_eval(Call *call, const Selection *rows, LaneBuffer *out)
{
	return change_zone(call, 1, rows, out);
}

static const Vector *
add_days_eval(Call *call, const Selection *rows, LaneBuffer *out)
{
	LaneRange limits = {PG_INT32_MIN, PG_INT32_MAX};

	/* Infinite dates lie outside the calendar. */
	for (int i = 0; i < 2; i++)
		if (call->types[i] == DATEOID && load(call, i, rows, out) == NULL)
			return NULL;
	return integers_combine(call->kernel->operation, call->values[0], call->values[1],
	                        call->result_type == DATEOID ? day_limits : limits, rows, out);
}

/* The interval to add, if it is small enough to take no value of the calendar out of range. */
static void *
add_interval_prepare(const Call *call)
{
	const Interval *given = DatumGetIntervalP(call_setting(call, 1));
	int sign = call->kernel->operation == ARITHMETIC_ADD ? 1 : -1;

	if (Max(given->month, -(int64) given->month) > (int64) 1000 * MONTHS_PER_YEAR ||
	    Max(given->day, -(int64) given->day) > -CALENDAR_MIN_DAY ||
	    Max(given->time, -(int128) given->time) > -timestamp_limits.min)
		return NULL;

	/* Days and months have no fixed length in a time zone. */
	if (call->types[0] == TIMESTAMPTZOID && given->month != 0)
		return NULL;

	Interval *span = palloc(sizeof(Interval));

	span->month = sign * given->month;
	span->day = call->types[0] == TIMESTAMPTZOID ? sign * given->day : 0;
	span->time = sign * (given->day * USECS_PER_DAY + given->time) - span->day * USECS_PER_DAY;
	return span;
}

/* The same time on the session's clock, some days later. */
static const int64 *
add_local_days(const Call *call, int days, const Selection *rows, LaneBuffer *out)
{
	LaneRange range;

	if (datetime_load_local(call, 0, rows, out) == NULL)
		return NULL;
	LANES_EACH(rows, out->integers[row] += days * USECS_PER_DAY);
	if (!lanes_fit(lanes_publish(out), rows, timestamp_limits, &range))
		return NULL;
	local_time_to_utc(call_zone(call), out->integers, rows, out->integers);
	return out->integers;
}

static const Vector *
add_interval_eval(Call *call, const Selection *rows, LaneBuffer *out)
{
	const Interval *span = call->state;
	const int64 *values =
		span->day != 0 ? add_local_days(call, span->day, rows, out) : load(call, 0, rows, out);
	int64 length = span->time;

	if (values == NULL)
		return NULL;
	if (call->types[0] == DATEOID)
		values = store_days(call, values, rows, out)->integers;
	if (span->month != 0)
	{
		LaneRange range = lanes_range(&(Vector){.integers = values}, rows);

		if (range.min + (int64) Min(span->month, 0) * 31 * USECS_PER_DAY < timestamp_limits.min)
			return NULL;
		calendar_add_months(values, span->month, rows, out->integers);
		values = out->integers;
	}
	LANES_EACH(rows, out->integers[row] = values[row] + length);
	return lanes_publish(out);
}

/* `special` admits the names that only extract knows. */
static const Unit *
find_unit(const Call *call, bool special)
{
	Bytes name = text_bytes(call_setting(call, 0), false);

	if (name.size >= NAMEDATALEN)
		return NULL;

	char *lower = downcase_truncate_identifier(name.data, (int) name.size, false);
	int token;
	int type = DecodeUnits(0, lower, &token);

	if (type == UNKNOWN_FIELD && special)
		type = DecodeSpecial(0, lower, &token);
	for (Size i = 0; i < lengthof(units); i++)
		if (units[i].token == token && type == (token == DTK_EPOCH ? RESERV : UNITS))
			return &units[i];
	return NULL;
}

static void *
extract_prepare(const Call *call)
{
	const Unit *unit = find_unit(call, true);

	if (unit == NULL || (call->types[1] == DATEOID && unit->length != 0))
		return NULL;
	return unconstify(Unit *, unit);
}

/* Returns the scale of the lanes that it has put in `out`, or -1. */
static int
extract_scaled(const Call *call, const Unit *unit, const Selection *rows, LaneBuffer *out)
{
	bool is_date = call->types[1] == DATEOID;
	const int64 *values = unit->token == DTK_EPOCH ? load(call, 1, rows, out)
	                      : unit->length != 0      ? datetime_load_local(call, 1, rows, out)
	                                               : load_days(call, 1, rows, out);

	if (values == NULL)
		return -1;
	if (unit->token != DTK_EPOCH)
		calendar_extract(unit->field, values, rows, out->integers);
	else if (is_date)
		LANES_EACH(rows, out->integers[row] = (values[row] - UNIX_EPOCH_DAY) * SECS_PER_DAY);
	else
		LANES_EACH(rows, out->integers[row] = values[row] - UNIX_EPOCH_DAY * USECS_PER_DAY);
	return unit->token == DTK_EPOCH && !is_date ? 6 : unit->scale;
}

static const Vector *
extract_eval(Call *call, const Selection *rows, LaneBuffer *out)
{
	const Unit *unit = call->state;
	int scale = extract_scaled(call, unit, rows, out);
	Vector *result = lanes_publish(out);

	if (scale < 0)
		return NULL;
	if (call->result_type == NUMERICOID)
	{
		result->lanes = LANES_SCALED;
		result->scale = scale;
		return lanes_set_range(result, lanes_range(result, rows));
	}
	if (scale == 0)
		return floats_from_scaled(result, 0, rows, out);

	/* date_part() rounds the fraction of a second by itself, except in an epoch. */
	double divisor = scale == 3 ? 1e3 : 1e6;

	foreach_row(row, rows)
	{
		int64 value = out->integers[row];
		int64 fraction = unit->token == DTK_EPOCH ? 0 : value % USECS_PER_SEC;

		out->floats[row] = (double) (value - fraction) / divisor + (double) fraction / divisor;
	}
	return result;
}

static void *
truncate_prepare(const Call *call)
{
	const Unit *unit = find_unit(call, false);

	if (unit == NULL || (unit->length == 0 && unit->start < FIELD_DATE) || call_zone(call) == NULL)
		return NULL;
	return unconstify(Unit *, unit);
}

/* Within a day, a timestamptz keeps its offset and loses what the local clock has in excess. */
static const Vector *
truncate_time(const Call *call, int64 length, const Selection *rows, LaneBuffer *out)
{
	const int64 *values = load(call, 1, rows, out);
	LaneBuffer local;
	int64 starts[VECTOR_SIZE];

	if (values == NULL)
		return NULL;
	if (call->types[1] != TIMESTAMPTZOID)
	{
		calendar_bin(values, length, 0, rows, out->integers);
		return lanes_publish(out);
	}
	if (!local_time_from_utc(call_zone(call), values, rows, local.integers))
		return NULL;
	calendar_bin(local.integers, length, 0, rows, starts);
	LANES_EACH(rows, out->integers[row] = values[row] - (local.integers[row] - starts[row]));
	return lanes_publish(out);
}

static const Vector *
truncate_eval(Call *call, const Selection *rows, LaneBuffer *out)
{
	const Unit *unit = call->state;

	if (unit->length != 0)
		return truncate_time(call, unit->length, rows, out);
	if (load_days(call, 1, rows, out) == NULL)
		return NULL;
	if (unit->start != FIELD_DATE)
		calendar_extract(unit->start, out->integers, rows, out->integers);
	return store_days(call, out->integers, rows, out);
}

/* The stride in microseconds. */
static void *
bin_prepare(const Call *call)
{
	const Interval *given = DatumGetIntervalP(call_setting(call, 0));
	int128 stride = (int128) given->day * USECS_PER_DAY + given->time;
	int64 origin = DatumGetInt64(call_setting(call, 2));

	if (given->month != 0 || given->day < 0 || given->day > CALENDAR_MAX_DAY || stride <= 0 ||
	    stride > -timestamp_limits.min ||
	    !range_covers(timestamp_limits, (LaneRange){origin, origin}))
		return NULL;

	int64 *state = palloc(sizeof(int64));

	*state = (int64) stride;
	return state;
}

static const Vector *
bin_eval(Call *call, const Selection *rows, LaneBuffer *out)
{
	const int64 *values = load(call, 1, rows, out);

	if (values == NULL)
		return NULL;
	calendar_bin(values, *(int64 *) call->state, DatumGetInt64(call_setting(call, 2)), rows,
	             out->integers);
	return lanes_publish(out);
}

bool
datetime_widen_bounds(const Call *call, int arg, Datum *bounds)
{
	bool is_date = call->types[arg] == DATEOID;
	const Interval *span = call->kernel->family == &kernels_add_interval ? call->state : NULL;
	int64 moved = span != NULL ? span->day * USECS_PER_DAY : 0;

	for (int i = 0; i < 2; i++)
	{
		int64 value = (int64) bounds[i];

		if (!range_covers(is_date ? day_limits : timestamp_limits, (LaneRange){value, value}))
			return false;

		int64 here =
			local_time_shift_near(call_zone(call), is_date ? value * USECS_PER_DAY : value);
		int64 there = moved != 0 ? local_time_shift_near(call_zone(call), value + moved) : 0;

		if (here < 0 || there < 0 || here + there > MAX_SHIFT)
			return false;

		/* Midnights stay in order. The extra hour is what date_trunc may cut off. */
		if (here + there > 0 && !is_date)
			bounds[i] = Int64GetDatum(value + (2 * i - 1) * (here + there + USECS_PER_HOUR));
	}
	return true;
}

static bool
always_keeps_order(const Call *call, int arg)
{
	return true;
}

static bool
add_days_keeps_order(const Call *call, int arg)
{
	return arg == 0 || call->kernel->operation == ARITHMETIC_ADD;
}

/* A month after January 30 at noon is later than a month after January 31 at dawn. */
static bool
add_interval_keeps_order(const Call *call, int arg)
{
	return ((const Interval *) call->state)->month == 0 || call->types[0] == DATEOID;
}

static bool
extract_keeps_order(const Call *call, int arg)
{
	int token = ((const Unit *) call->state)->token;

	return token == DTK_EPOCH || token == DTK_YEAR || token == DTK_ISOYEAR;
}

const KernelFamily kernels_datetime_cast = {.eval = cast_eval, .keeps_order = always_keeps_order};
const KernelFamily kernels_add_days = {.eval = add_days_eval, .keeps_order = add_days_keeps_order};
const KernelFamily kernels_add_interval = {.setting_args = 1 << 1,
                                           .prepare = add_interval_prepare,
                                           .eval = add_interval_eval,
                                           .keeps_order = add_interval_keeps_order};
const KernelFamily kernels_extract = {.setting_args = 1 << 0,
                                      .prepare = extract_prepare,
                                      .eval = extract_eval,
                                      .keeps_order = extract_keeps_order};
const KernelFamily kernels_truncate = {.setting_args = 1 << 0,
                                       .prepare = truncate_prepare,
                                       .eval = truncate_eval,
                                       .keeps_order = always_keeps_order};
const KernelFamily kernels_at_zone = {.setting_args = 1 << 0,
                                      .prepare = at_zone_prepare,
                                      .eval = at_zone_eval,
                                      .keeps_order = always_keeps_order};
const KernelFamily kernels_truncate_at_zone = {.setting_args = 1 << 0 | 1 << 2,
                                               .prepare = truncate_prepare,
                                               .eval = truncate_eval,
                                               .keeps_order = always_keeps_order};
const KernelFamily kernels_bin = {.setting_args = 1 << 0 | 1 << 2,
                                  .prepare = bin_prepare,
                                  .eval = bin_eval,
                                  .keeps_order = always_keeps_order};
