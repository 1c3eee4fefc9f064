/*
 * The Gregorian calendar in unsigned arithmetic without branches. Days are counted from March 1
 * of the year 0, which puts each leap day at the end of its year.
 */
#include "vector/calendar.h"

#include "vector/simd.h"

#include "datatype/timestamp.h"

#define DAYS_BEFORE_EPOCH 730425
#define DAYS_PER_400_YEARS 146097
#define DAYS_PER_4_YEARS 1461
#define DAYS_PER_5_MONTHS 153

typedef struct CivilDate
{
	uint32 year;
	uint32 month;
	uint32 day;
} CivilDate;

SIMD_INLINE CivilDate
civil_from_day(int32 day)
{
	uint32 quarters = 4 * (uint32) (day + DAYS_BEFORE_EPOCH) + 3;
	uint32 in_century = quarters % DAYS_PER_400_YEARS | 3;
	uint32 fifths = 5 * (in_century % DAYS_PER_4_YEARS / 4) + 2;
	uint32 year = quarters / DAYS_PER_400_YEARS * 100 + in_century / DAYS_PER_4_YEARS;
	uint32 month = fifths / DAYS_PER_5_MONTHS + 3;
	uint32 next_year = month > 12;

	return (CivilDate){year + next_year, month - 12 * next_year,
	                   fifths % DAYS_PER_5_MONTHS / 5 + 1};
}

/* `month` may be 13. */
SIMD_INLINE int32
month_start(uint32 year, uint32 month)
{
	uint32 early = month < 3;

	year -= early;
	month += 12 * early - 3;
	return (int32) (year * 365 + year / 4 - year / 100 + year / 400 +
	                (month * DAYS_PER_5_MONTHS + 2) / 5) -
	       DAYS_BEFORE_EPOCH;
}

SIMD_INLINE int32
days_since_monday(int32 day)
{
	return (int32) ((uint32) (day + DAYS_BEFORE_EPOCH + 2) % 7);
}

SIMD_INLINE int32
days_since_new_year(int32 day)
{
	return day - month_start(civil_from_day(day).year, 1);
}

SIMD_INLINE int32
field_of_timestamp(CalendarField field, int64 timestamp)
{
	uint64 elapsed = (uint64) timestamp + DAYS_BEFORE_EPOCH * USECS_PER_DAY;

	if (field == FIELD_MICROSECOND)
		return (int32) (elapsed % USECS_PER_MINUTE);
	if (field == FIELD_MINUTE)
		return (int32) (elapsed / USECS_PER_MINUTE % MINS_PER_HOUR);
	if (field == FIELD_HOUR)
		return (int32) (elapsed / USECS_PER_HOUR % HOURS_PER_DAY);
	return (int32) (elapsed / USECS_PER_DAY) - DAYS_BEFORE_EPOCH;
}

SIMD_INLINE int64
field_of_day(CalendarField field, int32 day)
{
	CivilDate date = civil_from_day(day);
	int32 monday = day - days_since_monday(day);
	int32 thursday = monday + 3; /* decides which year an ISO week is in */

	switch (field)
	{
		case FIELD_DAY:
			return date.day;
		case FIELD_DAY_OF_WEEK:
			return days_since_monday(day + 1);
		case FIELD_ISO_DAY_OF_WEEK:
			return days_since_monday(day) + 1;
		case FIELD_DAY_OF_YEAR:
			return days_since_new_year(day) + 1;
		case FIELD_ISO_WEEK:
			return days_since_new_year(thursday) / 7 + 1;
		case FIELD_MONTH:
			return date.month;
		case FIELD_QUARTER:
			return (date.month + 2) / 3;
		case FIELD_YEAR:
			return date.year;
		case FIELD_ISO_YEAR:
			return civil_from_day(thursday).year;
		case FIELD_DECADE:
			return date.year / 10;
		case FIELD_CENTURY:
			return (date.year + 99) / 100;
		case FIELD_WEEK_START:
			return monday;
		case FIELD_MONTH_START:
			return day - (int32) date.day + 1;
		case FIELD_QUARTER_START:
			return month_start(date.year, (date.month - 1) / 3 * 3 + 1);
		default:
			return month_start(date.year, 1);
	}
}

#define EXTRACT_CASE(field)                                                                        \
	case field:                                                                                    \
		LANES_EACH(rows, out[row] = (field) <= FIELD_DATE                                          \
		                                ? field_of_timestamp(field, values[row])                   \
		                                : field_of_day(field, (int32) values[row]));               \
		break

SIMD_INLINE void
extract_each_body(CalendarField field, const int64 *values, const Selection *rows, int64 *out)
{
	switch (field)
	{
		EXTRACT_CASE(FIELD_MICROSECOND);
		EXTRACT_CASE(FIELD_MINUTE);
		EXTRACT_CASE(FIELD_HOUR);
		EXTRACT_CASE(FIELD_DATE);
		EXTRACT_CASE(FIELD_DAY);
		EXTRACT_CASE(FIELD_DAY_OF_WEEK);
		EXTRACT_CASE(FIELD_ISO_DAY_OF_WEEK);
		EXTRACT_CASE(FIELD_DAY_OF_YEAR);
		EXTRACT_CASE(FIELD_ISO_WEEK);
		EXTRACT_CASE(FIELD_MONTH);
		EXTRACT_CASE(FIELD_QUARTER);
		EXTRACT_CASE(FIELD_YEAR);
		EXTRACT_CASE(FIELD_ISO_YEAR);
		EXTRACT_CASE(FIELD_DECADE);
		EXTRACT_CASE(FIELD_CENTURY);
		EXTRACT_CASE(FIELD_WEEK_START);
		EXTRACT_CASE(FIELD_MONTH_START);
		EXTRACT_CASE(FIELD_QUARTER_START);
		EXTRACT_CASE(FIELD_YEAR_START);
	}
}
static SIMD_KERNEL(void, extract_each,
                   (CalendarField field, const int64 *values, const Selection *rows, int64 *out),
                   (field, values, rows, out));

/* Which of the minutes, hours or days, in each of which the field stays the same, a value is in. */
static int64
period_of(CalendarField field, int64 value)
{
	int64 length = field == FIELD_MINUTE ? USECS_PER_MINUTE
	               : field == FIELD_HOUR ? USECS_PER_HOUR
	                                     : USECS_PER_DAY;

	if (field == FIELD_MICROSECOND || field > FIELD_DATE)
		return value;
	return (value + DAYS_BEFORE_EPOCH * USECS_PER_DAY) / length;
}

/* Rows tend to be in the order of time, so that a batch often lies within one period. */
void
calendar_extract(CalendarField field, const int64 *values, const Selection *rows, int64 *out)
{
	if (rows->count > 1 && period_of(field, values[rows->rows[0]]) ==
	                           period_of(field, values[rows->rows[rows->count - 1]]))
	{
		LaneRange range = lanes_range(&(Vector){.integers = values}, rows);
		int64 value = (int64) range.min;
		int64 result;

		if (period_of(field, value) == period_of(field, (int64) range.max))
		{
			static const Selection one = {.count = 1};

			extract_each(field, &value, &one, &result);
			LANES_EACH(rows, out[row] = result);
			return;
		}
	}
	extract_each(field, values, rows, out);
}

void
calendar_bin(const int64 *timestamps, int64 stride, int64 origin, const Selection *rows, int64 *out)
{
	/* From an origin before every timestamp, a reciprocal gives the bin or the one before it. */
	int64 start = origin - ((origin + DAYS_BEFORE_EPOCH * USECS_PER_DAY) / stride + 1) * stride;
	uint64 reciprocal = PG_UINT64_MAX / stride;

	foreach_row(row, rows)
	{
		uint64 elapsed = timestamps[row] - start;
		int64 excess = (int64) (elapsed - (uint64) ((uint128) elapsed * reciprocal >> 64) * stride);

		out[row] = timestamps[row] - (excess >= stride ? excess - stride : excess);
	}
}

void
calendar_add_months(const int64 *timestamps, int months, const Selection *rows, int64 *out)
{
	foreach_row(row, rows)
	{
		int32 day = field_of_timestamp(FIELD_DATE, timestamps[row]);
		CivilDate date = civil_from_day(day);
		uint32 total = date.year * MONTHS_PER_YEAR + date.month - 1 + months;
		uint32 year = total / MONTHS_PER_YEAR;
		uint32 month = total % MONTHS_PER_YEAR + 1;
		int32 moved = month_start(year, month) + (int32) date.day - 1;
		int32 last = month_start(year, month + 1) - 1;

		out[row] = timestamps[row] + (Min(moved, last) - day) * USECS_PER_DAY;
	}
}
