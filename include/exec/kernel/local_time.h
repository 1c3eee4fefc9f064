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

#endif
