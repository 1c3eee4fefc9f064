/*
 * The background worker's life: rounds over the database's columnar tables and column indexes,
 * until none has work.
 */
#include "maintain/worker.h"

#include "index/catalog.h"
#include "index/refresh.h"
#include "maintain/compact.h"

#include "access/heapam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/index.h"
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

/*
 * A heap table's writers were promised that its column index is free. So a round over those is
 * followed by a pause this many times as long, up to a limit.
 */
#define INDEX_PAUSE_FACTOR 40
#define MAX_INDEX_PAUSE_MS 30000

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

static bool
proceed_with_index(Refresh *refresh, bool wrote)
{
	InvalidateCatalogSnapshot();
	return rest(wrote ? worker_delay : 0, refresh->table) && !is_in_the_way(refresh->index);
}

/* Those with storage that have this access method. */
static List *
list_relations(const char *method_name)
{
	MemoryContext caller = CurrentMemoryContext;
	List *tables = NIL;
	HeapTuple tuple;

	StartTransactionCommand();

	Oid method = get_am_oid(method_name, true);
	Relation catalog = table_open(RelationRelationId, AccessShareLock);
	TableScanDesc scan = table_beginscan_catalog(catalog, 0, NULL);

	while (OidIsValid(method) && (tuple = heap_getnext(scan, ForwardScanDirection)) != NULL)
	{
		const FormData_pg_class *class = (Form_pg_class) GETSTRUCT(tuple);
		MemoryContext transaction = MemoryContextSwitchTo(caller);

		if (class->relam == method && RELKIND_HAS_STORAGE(class->relkind) &&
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

static void
compact_unless_busy(Oid relid, Round *round)
{
	if (ConditionalLockRelationOid(relid, ShareUpdateExclusiveLock))
		compact_locked(relid, round);
	else
		round->postponed = true;
}

static void
refresh_unless_busy(Oid relid, Round *round)
{
	Oid table = colindex_is(relid) ? IndexGetRelation(relid, true) : InvalidOid;

	if (!OidIsValid(table))
		return;
	if (!ConditionalLockRelationOid(table, ShareUpdateExclusiveLock) ||
	    !ConditionalLockRelationOid(relid, ShareUpdateExclusiveLock))
	{
		round->postponed = true;
		return;
	}

	Refresh refresh = {.index = try_relation_open(relid, NoLock),
	                   .effort = REFRESH_WHEN_DUE,
	                   .proceed = proceed_with_index};

	if (refresh.index == NULL)
		return;
	refresh.table = table_open(table, NoLock);
	if (refresh.index->rd_index->indisvalid &&
	    colindex_options(refresh.table, refresh.index, false).auto_compact)
	{
		pgstat_report_activity(STATE_RUNNING,
		                       psprintf("refreshing %s", RelationGetRelationName(refresh.index)));
		refresh_index(&refresh);
	}
	round->worked |= refresh.wrote;
	round->postponed |= refresh.stopped;
	relation_close(refresh.index, NoLock);
	table_close(refresh.table, NoLock);
}

/* One relation's failure is logged, and does not stop the others. */
static void
work_on(Oid relid, void (*work)(Oid relid, Round *round), Round *round)
{
	MemoryContext caller = CurrentMemoryContext;

	PG_TRY();
	{
		SetCurrentStatementStartTimestamp();
		StartTransactionCommand();
		work(relid, round);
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
work_on_all(const char *method_name, void (*work)(Oid relid, Round *round))
{
	List *relations = list_relations(method_name);
	Round round = {0};
	ListCell *cell;

	foreach(cell, relations)
		work_on(lfirst_oid(cell), work, &round);
	list_free(relations);
	return round;
}

/* Returns whether to stay for another turn: whether the last one had work. */
static bool
refresh_indexes(void)
{
	static TimestampTz next_turn = 0;
	static bool busy = false;
	TimestampTz start = GetCurrentTimestamp();

	if (start < next_turn)
		return busy;

	Round round = work_on_all(COLINDEX_AM_NAME, refresh_unless_busy);
	TimestampTz end = GetCurrentTimestamp();
	long pause = INDEX_PAUSE_FACTOR * TimestampDifferenceMilliseconds(start, end);

	next_turn = TimestampTzPlusMilliseconds(end, Min(pause, MAX_INDEX_PAUSE_MS));
	return busy = round.worked || round.postponed;
}

static Round
run_round(void)
{
	if (ConfigReloadPending)
	{
		ConfigReloadPending = false;
		ProcessConfigFile(PGC_SIGHUP);
	}

	Round round = work_on_all("columnar", compact_unless_busy);

	round.postponed |= refresh_indexes();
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
