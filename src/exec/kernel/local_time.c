/*
 * Time zone offsets, cached by day so that the zone's rules are consulted once for each.
 */
#include "exec/kernel/local_time.h"

#include "utils/datetime.h"

/* Twenty-two years of days do not collide. */
#define CACHED_DAYS 8192

/* Changes further away than this cannot make a clock show the same time twice. */
#define NEAR_SECONDS ((pg_time_t) 4 * SECS_PER_DAY)

typedef struct DayOffset
{
	const pg_tz *zone; /* the server never frees or changes one */
	uint32 julian_day;
	int32 seconds; /* east of UTC */
} DayOffset;

static DayOffset utc_days[CACHED_DAYS];   /* only days that have one offset throughout */
static DayOffset local_days[CACHED_DAYS]; /* at midnight */

static inline DayOffset *
cache_entry(DayOffset *cache, const pg_tz *zone, uint32 julian_day)
{
	return &cache[(julian_day + (uintptr_t) zone / sizeof(DayOffset)) % CACHED_DAYS];
}

/* Also tells whether it holds for `duration` seconds from then on. */
static bool
offset_at(pg_tz *zone, pg_time_t time, pg_time_t duration, int32 *seconds, bool *lasts)
{
	long before;
	long after;
	int is_dst;
	pg_time_t boundary;
	int found = pg_next_dst_boundary(&time, &before, &is_dst, &boundary, &after, &is_dst, zone);

	*seconds = (int32) before;
	*lasts = found == 0 || (found > 0 && boundary >= time + duration);
	return found >= 0;
}

static pg_noinline bool
look_up_offset(pg_tz *zone, uint32 julian_day, uint64 julian_microseconds, int32 *seconds)
{
	pg_time_t unix_epoch = (pg_time_t) UNIX_EPOCH_JDATE * SECS_PER_DAY;
	bool lasts;

	if (!offset_at(zone, (pg_time_t) julian_day * SECS_PER_DAY - unix_epoch, SECS_PER_DAY, seconds,
	               &lasts))
		return false;
	if (!lasts)
		return offset_at(zone, (pg_time_t) (julian_microseconds / USECS_PER_SEC) - unix_epoch, 0,
		                 seconds, &lasts);
	*cache_entry(utc_days, zone, julian_day) = (DayOffset){zone, julian_day, *seconds};
	return true;
}

bool
local_time_from_utc(pg_tz *zone, const int64 *timestamps, const Selection *rows, int64 *out)
{
	long fixed;

	if (pg_get_timezone_offset(zone, &fixed))
	{
		LANES_EACH(rows, out[row] = timestamps[row] + fixed * USECS_PER_SEC);
		return true;
	}
	foreach_row(row, rows)
	{
		uint64 elapsed = timestamps[row] + POSTGRES_EPOCH_JDATE * USECS_PER_DAY;
		uint32 julian_day = elapsed / USECS_PER_DAY;
		DayOffset offset = *cache_entry(utc_days, zone, julian_day);

		if ((offset.zone != zone || offset.julian_day != julian_day) &&
		    !look_up_offset(zone, julian_day, elapsed, &offset.seconds))
			return false;
		out[row] = timestamps[row] + offset.seconds * USECS_PER_SEC;
	}
	return true;
}

static pg_noinline int32
offset_of_local(pg_tz *zone, uint32 julian_day, int second)
{
	struct pg_tm time = {.tm_sec = second % SECS_PER_MINUTE,
	                     .tm_min = second / SECS_PER_MINUTE % MINS_PER_HOUR,
	                     .tm_hour = second / SECS_PER_HOUR};

	j2date((int) julian_day, &time.tm_year, &time.tm_mon, &time.tm_mday);
	return -DetermineTimeZoneOffset(&time, zone);
}

static inline int32
offset_of_midnight(pg_tz *zone, uint32 julian_day)
{
	DayOffset *offset = cache_entry(local_days, zone, julian_day);

	if (offset->zone != zone || offset->julian_day != julian_day)
		*offset = (DayOffset){zone, julian_day, offset_of_local(zone, julian_day, 0)};
	return offset->seconds;
}

void
local_time_day_starts(pg_tz *zone, const int64 *days, const Selection *rows, int64 *out)
{
	foreach_row(row, rows)
		out[row] = days[row] * USECS_PER_DAY -
		           offset_of_midnight(zone, days[row] + POSTGRES_EPOCH_JDATE) * USECS_PER_SEC;
}

void
local_time_to_utc(pg_tz *zone, const int64 *timestamps, const Selection *rows, int64 *out)
{
	foreach_row(row, rows)
	{
		uint64 elapsed = timestamps[row] + POSTGRES_EPOCH_JDATE * USECS_PER_DAY;
		uint32 julian_day = elapsed / USECS_PER_DAY;
		int32 seconds = offset_of_midnight(zone, julian_day);

		if (seconds != offset_of_midnight(zone, julian_day + 1))
			seconds =
				offset_of_local(zone, julian_day, (int) (elapsed % USECS_PER_DAY / USECS_PER_SEC));
		out[row] = timestamps[row] - seconds * USECS_PER_SEC;
	}
}

bool
local_time_is_steady(pg_tz *zone, int64 instant, int64 margin)
{
	pg_time_t reach = margin / USECS_PER_SEC + 2;
	int32 seconds;
	bool lasts;

	return offset_at(zone, timestamptz_to_time_t(instant) - reach, 2 * reach, &seconds, &lasts) &&
	       lasts;
}

int64
local_time_shift_near(pg_tz *zone, int64 instant)
{
	pg_time_t middle = timestamptz_to_time_t(instant);
	int64 shift = 0;

	for (pg_time_t time = middle - NEAR_SECONDS;;)
	{
		long before;
		long after;
		int is_dst;
		pg_time_t boundary;
		int found = pg_next_dst_boundary(&time, &before, &is_dst, &boundary, &after, &is_dst, zone);

		if (found < 0 || labs(before) >= SECS_PER_DAY || (found > 0 && labs(after) >= SECS_PER_DAY))
			return -1;
		if (found == 0 || boundary > middle + NEAR_SECONDS)
			return shift;
		shift += labs(after - before) * USECS_PER_SEC;
		time = boundary;
	}
}
