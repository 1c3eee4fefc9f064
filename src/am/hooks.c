/*
 * Ends bulk loads with their statements, keeps bitmap scans from prefetching, and watches for a
 * table that gets a file of another access method.
 */
#include "am/hooks.h"

#include "am/am.h"
#include "storage/load.h"
#include "storage/meta.h"
#include "storage/options.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/objectaccess.h"
#include "catalog/toasting.h"
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "tcop/utility.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

static ExecutorStart_hook_type next_start;
static ExecutorFinish_hook_type next_finish;
static ProcessUtility_hook_type next_utility;
static object_access_hook_type next_access;

#if PG_VERSION_NUM < 180000

/*
 * A bitmap scan prefetches its TIDs' blocks, which are not physical ones, and fails on a block
 * past the file's last segment. Sets *at_risk if a table's row numbers come near that.
 */
static bool
stop_prefetching(PlanState *state, bool *at_risk)
{
	if (IsA(state, BitmapHeapScanState) &&
	    am_is_columnar(((ScanState *) state)->ss_currentRelation))
	{
		RowNumber rows = meta_read(((ScanState *) state)->ss_currentRelation).next_row;

		((BitmapHeapScanState *) state)->prefetch_maximum = 0;
		*at_risk |= rows / ROWS_PER_TID_BLOCK >= RELSEG_SIZE / 2;
	}
	return planstate_tree_walker(state, stop_prefetching, at_risk);
}

/* A READ COMMITTED recheck sets up its subplans out of the hooks' sight, so that is done here. */
static bool
prepare_rechecks(PlanState *state, void *arg)
{
	EPQState *recheck = IsA(state, ModifyTableState) ? &((ModifyTableState *) state)->mt_epqstate
	                    : IsA(state, LockRowsState)  ? &((LockRowsState *) state)->lr_epqstate
	                                                 : NULL;
	bool at_risk = false;
	ListCell *cell;

	if (recheck != NULL)
	{
		EvalPlanQualBegin(recheck);
		foreach(cell, recheck->recheckestate->es_subplanstates)
			if (lfirst(cell) != NULL)
				stop_prefetching(lfirst(cell), &at_risk);
	}
	return planstate_tree_walker(state, prepare_rechecks, arg);
}

static void
adapt_bitmap_scans(QueryDesc *query)
{
	bool at_risk = false;

	stop_prefetching(query->planstate, &at_risk);
	if (at_risk && query->plannedstmt->subplans != NIL)
		prepare_rechecks(query->planstate, NULL);
}

#endif

static void
on_executor_start(QueryDesc *query, int eflags)
{
	/* Workers cannot read this backend's buffers. */
	if (query->plannedstmt->parallelModeNeeded)
		load_flush_from(FirstCommandId);
	next_start(query, eflags);
#if PG_VERSION_NUM < 180000
	if (!(eflags & EXEC_FLAG_EXPLAIN_ONLY))
		adapt_bitmap_scans(query);
#endif
}

static void
on_executor_finish(QueryDesc *query)
{
	next_finish(query);
	if (query->operation != CMD_SELECT || query->plannedstmt->hasModifyingCTE)
		load_flush_from(query->estate->es_output_cid);
}

static void
flush_for_utility(void)
{
	if (IsTransactionState())
		load_flush_from(FirstCommandId);
}

static void
on_utility(PlannedStmt *statement, const char *text, bool read_only_tree,
           ProcessUtilityContext context, ParamListInfo params, QueryEnvironment *environment,
           DestReceiver *receiver, QueryCompletion *completion)
{
	flush_for_utility();
	next_utility(statement, text, read_only_tree, context, params, environment, receiver,
	             completion);
	flush_for_utility();
}

/*
 * pg_repack copies a table to repack.table_OID, of the default access method, and swaps the two
 * files without comparing the methods. Its ANALYZE then sets hint bits in what it takes for heap.
 */
static void
check_repack_copy(Relation copy)
{
	static const char prefix[] = "table_";
	const char *name = RelationGetRelationName(copy);

	if (copy->rd_rel->relkind != RELKIND_RELATION || strncmp(name, prefix, strlen(prefix)) != 0 ||
	    RelationGetNamespace(copy) != get_namespace_oid("repack", true))
		return;

	Oid original = atooid(name + strlen(prefix));

	if (get_rel_relkind(original) == RELKIND_RELATION &&
	    am_oid_is_columnar(original) != am_is_columnar(copy))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		        errmsg("pg_repack would give table \"%s\" a file of another access method",
		               get_rel_name(original)),
		        errhint("Run it with default_table_access_method set to that table's method."));
}

/*
 * A rewrite starts by creating a transient table for the new file. make_new_heap() gives it a
 * TOAST table only if the old table has one, whatever their access methods.
 */
static void
on_table_created(Oid relid)
{
	/* The catalogs do not show the table yet, but the relation cache has it. */
	Relation rel = RelationIdGetRelation(relid);

	if (rel == NULL)
		return;
	check_repack_copy(rel);

	Oid rewritten = am_is_columnar(rel) ? InvalidOid : rel->rd_rel->relrewrite;

	RelationClose(rel);
	if (!OidIsValid(rewritten) || !am_oid_is_columnar(rewritten))
		return;
	CommandCounterIncrement();
	NewHeapCreateToastTable(relid, (Datum) 0, AccessExclusiveLock, InvalidOid);
}

/*
 * It ends by dropping the transient table, which then has the old file. If only that one is
 * columnar, the labels must go: a dump with them would not restore without this library.
 */
static void
on_table_dropped(Oid object)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(object));

	if (!HeapTupleIsValid(tuple))
		return;

	Oid rewritten = ((Form_pg_class) GETSTRUCT(tuple))->relrewrite;

	ReleaseSysCache(tuple);
	if (OidIsValid(rewritten) && am_oid_is_columnar(object) && !am_oid_is_columnar(rewritten))
		options_remove(rewritten);
}

static void
on_object_access(ObjectAccessType access, Oid class, Oid object, int attnum, void *arg)
{
	if (next_access != NULL)
		next_access(access, class, object, attnum, arg);
	if (class != RelationRelationId || attnum != 0)
		return;
	if (access == OAT_POST_CREATE)
		on_table_created(object);
	else if (access == OAT_DROP)
		on_table_dropped(object);
}

void
hooks_init(void)
{
	next_start = ExecutorStart_hook != NULL ? ExecutorStart_hook : standard_ExecutorStart;
	next_finish = ExecutorFinish_hook != NULL ? ExecutorFinish_hook : standard_ExecutorFinish;
	next_utility = ProcessUtility_hook != NULL ? ProcessUtility_hook : standard_ProcessUtility;
	next_access = object_access_hook;
	ExecutorStart_hook = on_executor_start;
	ExecutorFinish_hook = on_executor_finish;
	ProcessUtility_hook = on_utility;
	object_access_hook = on_object_access;
}
