/*
 * Calendar kernels, on days and microseconds since 2000-01-01 in no time zone. Days, and the days
 * of timestamps, must lie within a year of the limits below. `out` may be the input.
 */
#ifndef COLUMNAR_VECTOR_CALENDAR_H
#define COLUMNAR_VECTOR_CALENDAR_H

#include "vector/lanes.h"

/* From the year 4 to beyond 10000: no era to mind, and no overflow. */
#define CALENDAR_MIN_DAY (-729000)
#define CALENDAR_MAX_DAY 3000000

typedef enum CalendarField
{
	/* Of timestamps. */
	FIELD_MICROSECOND, /* within the minute */
	FIELD_MINUTE,
	FIELD_HOUR,
	FIELD_DATE,

	/* Of days. */
	FIELD_DAY,
	FIELD_DAY_OF_WEEK,
	FIELD_ISO_DAY_OF_WEEK,
	FIELD_DAY_OF_YEAR,
	FIELD_ISO_WEEK,
	FIELD_MONTH,
	FIELD_QUARTER,
	FIELD_YEAR,
	FIELD_ISO_YEAR,
	FIELD_DECADE,
	FIELD_CENTURY,
	FIELD_WEEK_START,
	FIELD_MONTH_START,
	FIELD_QUARTER_START,
	FIELD_YEAR_START
} CalendarField;

extern void calendar_extract(CalendarField field, const int64 *values, const Selection *rows,
                             int64 *out);

/* The start of each timestamp's bin. `stride` is positive and no longer than the calendar. */
extern void calendar_bin(const int64 *timestamps, int64 stride, int64 origin, const Selection *rows,
                         int64 *out);

/* Keeps the day of the month where the new month has it. The year must stay positive. */
extern void calendar_add_months(const int64 *timestamps, int months, const Selection *rows,
                                int64 *out);

#endif
