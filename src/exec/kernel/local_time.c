/*
 * Time zone offsets, cached by day so that the zone's rules are consulted once for each.
 */
#include "exec/kernel/local_time.h"

#include "utils/datetime.h"

/* Twenty-two years of days do not collide. */
#define CACHED_DAYS 8192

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

/* Also tells whether the offset holds for a day from then on. */
static bool
offset_at(pg_tz *zone, pg_time_t time, int32 *seconds, bool *lasts)
{
	long before;
	long after;
	int is_dst;
	pg_time_t boundary;
	int found = pg_next_dst_boundary(&time, &before, &is_dst, &boundary, &after, &is_dst, zone);

	*seconds = (int32) before;
	*lasts = found == 0 || (found > 0 && boundary >= time + SECS_PER_DAY);
	return found >= 0;
}

static pg_noinline bool
look_up_offset(pg_tz *zone, uint32 julian_day, uint64 julian_microseconds, int32 *seconds)
{
	pg_time_t unix_epoch = (pg_time_t) UNIX_EPOCH_JDATE * SECS_PER_DAY;
	bool lasts;

	if (!offset_at(zone, (pg_time_t) julian_day * SECS_PER_DAY - unix_epoch, seconds, &lasts))
		return false;
	if (!lasts)
		return offset_at(zone, (pg_time_t) (julian_microseconds / USECS_PER_SEC) - unix_epoch,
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

void
local_time_day_starts(pg_tz *zone, const int64 *days, const Selection *rows, int64 *out)
{
	foreach_row(row, rows)
	{
		uint32 julian_day = days[row] + POSTGRES_EPOCH_JDATE;
		DayOffset *offset = cache_entry(local_days, zone, julian_day);

		if (offset->zone != zone || offset->julian_day != julian_day)
		{
			struct pg_tm midnight = {0};

			j2date((int) julian_day, &midnight.tm_year, &midnight.tm_mon, &midnight.tm_mday);
			*offset = (DayOffset){zone, julian_day, -DetermineTimeZoneOffset(&midnight, zone)};
		}
		out[row] = days[row] * USECS_PER_DAY - offset->seconds * USECS_PER_SEC;
	}
}
