/*
 * The worker's settings, and starting it.
 */
#include "maintain/worker.h"

#include "maintain/compact.h"
#include "storage/layout.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "utils/guc.h"
#include "utils/timestamp.h"

/* A worker takes this long to appear, so a backend starts at most one in that time. */
#define START_INTERVAL_MS 1000

/* A look at the tables is cheap next to writing this many rows. */
#define WRITES_PER_LOOK 4096

int worker_naptime = 1000;
int worker_delay = 0;
int worker_idle_timeout = 5000;

static uint32 writes = 0;
static bool wanted = false;
static TimestampTz last_start = 0;

LOCKTAG
worker_lock_tag(void)
{
	/* A user lock, unlike the server's own kinds, outlasts an aborted transaction. */
	return (LOCKTAG){.locktag_field1 = MyDatabaseId,
	                 .locktag_field2 = FORMAT_MAGIC,
	                 .locktag_type = LOCKTAG_USERLOCK,
	                 .locktag_lockmethodid = USER_LOCKMETHOD};
}

/* The row numbers catch the many connections that each write too little to be counted. */
void
worker_note_writes(Relation rel, RowNumber last, uint32 count)
{
	uint32 interval = Min(compact_delta_rows, WRITES_PER_LOOK);

	if (!wanted && !RelationUsesLocalBuffers(rel))
		wanted = (writes += count) >= interval || (last + 1) % interval < count;
}

void
worker_request(void)
{
	wanted = true;
}

static bool
is_running(void)
{
	LOCKTAG tag = worker_lock_tag();

	if (LockAcquire(&tag, ShareLock, false, true) == LOCKACQUIRE_NOT_AVAIL)
		return true;
	LockRelease(&tag, ShareLock, false);
	return false;
}

/* If no slot is free nothing happens, and autovacuum does the work in time. */
static void
start_worker(void)
{
	BackgroundWorker worker = {.bgw_name = "columnar compaction worker",
	                           .bgw_type = "columnar compaction worker",
	                           .bgw_flags =
	                               BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
	                           .bgw_start_time = BgWorkerStart_RecoveryFinished,
	                           .bgw_restart_time = BGW_NEVER_RESTART,
	                           .bgw_library_name = "columnar",
	                           .bgw_function_name = "columnar_worker_main",
	                           .bgw_main_arg = ObjectIdGetDatum(MyDatabaseId)};

	RegisterDynamicBackgroundWorker(&worker, NULL);
}

/* This runs just before the commit, because nothing may fail after it. The worker naps first. */
static void
at_commit(XactEvent event, void *arg)
{
	if (!wanted || (event != XACT_EVENT_PRE_COMMIT && event != XACT_EVENT_PRE_PREPARE &&
	                event != XACT_EVENT_PARALLEL_PRE_COMMIT))
		return;

	TimestampTz now = GetCurrentTimestamp();

	if (!TimestampDifferenceExceeds(last_start, now, Min(START_INTERVAL_MS, worker_idle_timeout)))
		return;
	wanted = false;
	writes = 0;
	if (IsBinaryUpgrade || is_running())
		return;
	last_start = now;
	start_worker();
}

void
worker_init(void)
{
	DefineCustomIntVariable("columnar.worker_naptime",
	                        "Time between the background worker's rounds over the tables.", NULL,
	                        &worker_naptime, worker_naptime, 1, PG_INT32_MAX, PGC_SUSET,
	                        GUC_UNIT_MS, NULL, NULL, NULL);
	DefineCustomIntVariable("columnar.worker_delay",
	                        "Time that the background worker rests after each stripe it writes.",
	                        NULL, &worker_delay, worker_delay, 0, PG_INT32_MAX, PGC_SUSET,
	                        GUC_UNIT_MS, NULL, NULL, NULL);
	DefineCustomIntVariable("columnar.worker_idle_timeout",
	                        "Time without work after which the background worker exits.", NULL,
	                        &worker_idle_timeout, worker_idle_timeout, 0, PG_INT32_MAX, PGC_SUSET,
	                        GUC_UNIT_MS, NULL, NULL, NULL);
	RegisterXactCallback(at_commit, NULL);
}
