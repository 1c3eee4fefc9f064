/*
 * Converts lanes between UTC and a time zone. Values must lie within the limits of
 * vector/calendar.h, and `out` may be the input.
 */
#ifndef COLUMNAR_EXEC_KERNEL_LOCAL_TIME_H
#define COLUMNAR_EXEC_KERNEL_LOCAL_TIME_H

#include "vector/lanes.h"

#include "pgtime.h"

/* False if the zone's rules do not cover a row. */
extern bool local_time_from_utc(pg_tz *zone, const int64 *timestamps, const Selection *rows,
                                int64 *out);

/* The instants at which local days begin. */
extern void local_time_day_starts(pg_tz *zone, const int64 *days, const Selection *rows,
                                  int64 *out);

/* The instants at which the zone's clocks show the timestamps, chosen as the server does. */
extern void local_time_to_utc(pg_tz *zone, const int64 *timestamps, const Selection *rows,
                              int64 *out);

/*
 * By how many microseconds the zone's offset changes in the days around an instant, all changes
 * added up. -1 if that is unknown, or the zone is a day or more from UTC.
 */
extern int64 local_time_shift_near(pg_tz *zone, int64 instant);

/* Whether the zone keeps its offset and its name within `margin` microseconds of an instant. */
extern bool local_time_is_steady(pg_tz *zone, int64 instant, int64 margin);

#endif
