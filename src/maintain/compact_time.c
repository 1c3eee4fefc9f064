/*
 * The time of the last compaction, as seconds since 2000 in the meta page's last word. Release 1.0
 * writes zero there and never reads it.
 */
#include "maintain/compact_time.h"

#include "storage/change.h"
#include "storage/meta.h"

#include "utils/timestamp.h"

void
compact_time_record(Relation rel)
{
	Assert(is_maintainer(rel));

	uint32 seconds = (uint32) (GetCurrentTimestamp() / USECS_PER_SEC);
	Buffer buffer = meta_lock(rel, BUFFER_LOCK_EXCLUSIVE);
	const Meta *meta = buffer_body(buffer);

	change_begin(rel);
	change_set(buffer, meta->compacted, seconds);
	change_finish();
	UnlockReleaseBuffer(buffer);
}

TimestampTz
compact_time_read(Relation rel)
{
	return meta_read(rel).compacted * USECS_PER_SEC;
}
