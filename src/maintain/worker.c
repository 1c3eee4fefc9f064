/*
 * The background worker's life: rounds over the database's columnar tables until none has work.
 */
#include "maintain/worker.h"

#include "maintain/compact.h"

#include "access/heapam.h"
#include "access/htup_details.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_database.h"
#include "commands/defrem.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "tcop/tcopprot.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

/* How often it looks for someone who is waiting for it. */
#define POLL_MS 50

/* Rounds that find nothing to do take at most this share of its time. */
#define IDLE_DUTY 10

#define LOCK_TRIES 3

/* DROP DATABASE and CREATE DATABASE ... TEMPLATE lock the database and wait for it to empty. */
static bool
database_is_wanted(void)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, InvalidOid, DatabaseRelationId, MyDatabaseId, 0);
	if (LockAcquire(&tag, RowExclusiveLock, true, true) == LOCKACQUIRE_NOT_AVAIL)
		return true;
	LockRelease(&tag, RowExclusiveLock, true);
	return false;
}

/*
 * DROP DATABASE ... FORCE refuses at once if it may not signal some process's role. So the worker
 * counts as the database owner's for signals; the rights that it works with stay as they are.
 */
static void
follow_database_owner(void)
{
	MemoryContext caller = CurrentMemoryContext;
	bool in_transaction = IsTransactionState();

	if (in_transaction)
		AcceptInvalidationMessages();
	else
		StartTransactionCommand();

	HeapTuple tuple = SearchSysCache1(DATABASEOID, ObjectIdGetDatum(MyDatabaseId));

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for database %u", MyDatabaseId);
	MyProc->roleId = ((Form_pg_database) GETSTRUCT(tuple))->datdba;
	ReleaseSysCache(tuple);
	InvalidateCatalogSnapshot();
	if (!in_transaction)
		CommitTransactionCommand();
	MemoryContextSwitchTo(caller);
}

/* A lock waiter cancels only autovacuum, so the worker has to look. */
static bool
is_in_the_way(Relation rel)
{
	CHECK_FOR_INTERRUPTS();
	if (database_is_wanted())
		proc_exit(0);
	return rel != NULL && LockHasWaitersRelation(rel, ShareUpdateExclusiveLock);
}

/* Returns false, early, if someone waits for the table. */
static bool
rest(long milliseconds, Relation rel)
{
	for (; milliseconds > 0 && !is_in_the_way(rel); milliseconds -= POLL_MS)
	{
		follow_database_owner();
		WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
		          Min(milliseconds, POLL_MS), PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
	}
	return !is_in_the_way(rel);
}

static bool
proceed(Compaction *compaction, bool wrote)
{
	/* Catalog lookups take a snapshot, which would hold back the horizon of the whole database. */
	InvalidateCatalogSnapshot();
	return rest(wrote ? worker_delay : 0, compaction->rel);
}

static List *
list_tables(void)
{
	MemoryContext caller = CurrentMemoryContext;
	List *tables = NIL;
	HeapTuple tuple;

	StartTransactionCommand();

	Oid method = get_table_am_oid("columnar", true);
	Relation catalog = table_open(RelationRelationId, AccessShareLock);
	TableScanDesc scan = table_beginscan_catalog(catalog, 0, NULL);

	while (OidIsValid(method) && (tuple = heap_getnext(scan, ForwardScanDirection)) != NULL)
	{
		const FormData_pg_class *class = (Form_pg_class) GETSTRUCT(tuple);
		MemoryContext transaction = MemoryContextSwitchTo(caller);

		if (class->relam == method && RELKIND_HAS_TABLE_AM(class->relkind) &&
		    class->relpersistence != RELPERSISTENCE_TEMP)
			tables = lappend_oid(tables, class->oid);
		MemoryContextSwitchTo(transaction);
	}
	table_endscan(scan);
	table_close(catalog, AccessShareLock);
	CommitTransactionCommand();
	MemoryContextSwitchTo(caller);
	return tables;
}

typedef struct Round
{
	bool worked;
	bool postponed;
} Round;

static void
name_table(void *name)
{
	errcontext("background compaction of table \"%s\"", (const char *) name);
}

static void
compact_locked(Oid relid, Round *round)
{
	Relation rel = try_table_open(relid, NoLock);

	if (rel == NULL)
		return;

	char *name = pstrdup(RelationGetRelationName(rel));
	ErrorContextCallback context = {error_context_stack, name_table, name};
	Compaction compaction = {.rel = rel, .effort = COMPACT_WHEN_DUE, .proceed = proceed};

	error_context_stack = &context;
	if (rel->rd_rel->relam == get_table_am_oid("columnar", true) &&
	    options_read(relid).auto_compact)
	{
		pgstat_report_activity(STATE_RUNNING, psprintf("compacting %s", name));
		compact_table_as_owner(&compaction);
	}
	error_context_stack = context.previous;
	round->worked |= compaction.parts_removed > 0;
	round->postponed |= compaction.waiting || compaction.stopped;
	table_close(rel, NoLock);
}

/* One table's failure is logged, and does not stop the others. */
static void
compact_one(Oid relid, Round *round)
{
	MemoryContext caller = CurrentMemoryContext;

	PG_TRY();
	{
		SetCurrentStatementStartTimestamp();
		StartTransactionCommand();
		if (ConditionalLockRelationOid(relid, ShareUpdateExclusiveLock))
			compact_locked(relid, round);
		else
			round->postponed = true;
		CommitTransactionCommand();
	}
	PG_CATCH();
	{
		HOLD_INTERRUPTS();
		MemoryContextSwitchTo(caller);
		EmitErrorReport();
		AbortOutOfAnyTransaction();
		FlushErrorState();
		RESUME_INTERRUPTS();
	}
	PG_END_TRY();
	MemoryContextSwitchTo(caller);
}

static Round
run_round(void)
{
	Round round = {0};
	ListCell *cell;

	if (ConfigReloadPending)
	{
		ConfigReloadPending = false;
		ProcessConfigFile(PGC_SIGHUP);
	}

	List *tables = list_tables();

	foreach(cell, tables)
		compact_one(lfirst_oid(cell), &round);
	list_free(tables);
	pgstat_report_stat(false);
	pgstat_report_activity(STATE_IDLE, NULL);
	return round;
}

static void
work_until_idle(void)
{
	TimestampTz last_busy = GetCurrentTimestamp();
	long nap = worker_naptime;

	do
	{
		rest(nap, NULL);

		TimestampTz start = GetCurrentTimestamp();
		Round round = run_round();
		TimestampTz end = GetCurrentTimestamp();

		nap = round.worked ? 0 : IDLE_DUTY * TimestampDifferenceMilliseconds(start, end);
		nap = Max(nap, worker_naptime);
		if (round.worked || round.postponed)
			last_busy = end;
	} while (
		!TimestampDifferenceExceeds(last_busy, GetCurrentTimestamp(), worker_idle_timeout + 1));
}

/* A writer holds the lock for a moment when it looks for a worker. */
static bool
become_the_worker(const LOCKTAG *tag)
{
	for (int i = 0; i < LOCK_TRIES; i++)
	{
		if (LockAcquire(tag, ExclusiveLock, true, true) != LOCKACQUIRE_NOT_AVAIL)
			return true;
		rest(POLL_MS, NULL);
	}
	return false;
}

void
columnar_worker_main(Datum argument)
{
	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	BackgroundWorkerInitializeConnectionByOid(DatumGetObjectId(argument), InvalidOid, 0);
	MemoryContextSwitchTo(TopMemoryContext);
	follow_database_owner();

	LOCKTAG tag = worker_lock_tag();
	Round last = {.worked = true};

	/* A writer that just saw the lock started no worker, so one more round follows its release. */
	while ((last.worked || last.postponed) && become_the_worker(&tag))
	{
		work_until_idle();
		LockRelease(&tag, ExclusiveLock, true);
		rest(POLL_MS, NULL);
		last = run_round();
	}
}
