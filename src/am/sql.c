/*
 * Opening a table for a SQL function, and the functions that maintain one.
 */
#include "am/sql.h"

#include "am/am.h"
#include "citus.h"
#include "index/catalog.h"
#include "index/refresh.h"
#include "maintain/compact.h"
#include "maintain/sweep.h"
#include "maintain/verify.h"
#include "storage/load.h"
#include "storage/meta.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "access/xlog.h"
#include "catalog/index.h"
#include "catalog/namespace.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_inherits.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rls.h"
#include "utils/syscache.h"

/* As for pgstattuple. pg_monitor is a member. */
static bool
is_monitor(SqlRight right)
{
	return right == SQL_MAY_READ && has_privs_of_role(GetUserId(), ROLE_PG_STAT_SCAN_TABLES);
}

static AclResult
check_privilege(Oid relid, SqlRight right)
{
	if (compat_owns_relation(relid))
		return ACLCHECK_OK;
	return right == SQL_MAY_READ ? pg_class_aclcheck(relid, GetUserId(), ACL_SELECT)
	                             : ACLCHECK_NOT_OWNER;
}

bool
sql_has_right(Oid relid, SqlRight right)
{
	/* Counts and sizes cover every row, so they are withheld where pg_stats is. */
	return is_monitor(right) ||
	       (check_privilege(relid, right) == ACLCHECK_OK &&
	        (right != SQL_MAY_READ || check_enable_rls(relid, InvalidOid, true) != RLS_ENABLED));
}

void
sql_check_right(Oid relid, SqlRight right)
{
	if (sql_has_right(relid, right))
		return;
	aclcheck_error(check_privilege(relid, right), get_relkind_objtype(get_rel_relkind(relid)),
	               get_rel_name(relid));
	ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
	        errmsg("permission denied for statistics of table \"%s\"", get_rel_name(relid)),
	        errdetail("Row-level security applies to the current user."),
	        errhint("Use a role that bypasses it, or a member of pg_stat_scan_tables."));
}

bool
sql_is_out_of_reach(Oid relid)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));

	if (!HeapTupleIsValid(tuple))
		return true;

	const FormData_pg_class *class = (Form_pg_class) GETSTRUCT(tuple);
	bool out = class->relpersistence != RELPERSISTENCE_PERMANENT &&
	           (RecoveryInProgress() || isOtherTempNamespace(class->relnamespace));

	ReleaseSysCache(tuple);
	return out;
}

void
sql_check_kind(Relation rel, SqlKind kind)
{
	bool is_partitioned = rel->rd_rel->relkind == RELKIND_PARTITIONED_TABLE;

	if (!am_is_columnar(rel) && !(is_partitioned && kind == SQL_TABLE_OR_PARTITIONED))
		ereport(
			ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
			errmsg("\"%s\" is not a columnar table", RelationGetRelationName(rel)),
			is_partitioned
				? errhint("Call the function for each partition that pg_partition_tree() lists.")
				: 0);
	sql_check_reach(rel);
}

void
sql_check_reach(Relation rel)
{
	if (RELATION_IS_OTHER_TEMP(rel))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		        errmsg("cannot access temporary tables of other sessions"));
	if (!RelationIsPermanent(rel) && RecoveryInProgress())
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		        errmsg("cannot access temporary or unlogged relations during recovery"));
}

/* What a function found in the table itself would pass for a statement about its shards. */
static void
check_not_sharded(Oid relid)
{
	if (citus_has_table(relid))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
		        errmsg("the rows of table \"%s\" are in its Citus shards", get_rel_name(relid)),
		        errhint("Call the function through run_command_on_shards()."));
}

Relation
sql_open_table(Oid relid, SqlKind kind, SqlRight right, LOCKMODE mode)
{
	sql_check_right(relid, right);

	Relation rel = try_relation_open(relid, mode);

	if (rel == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
		        errmsg("relation with OID %u does not exist", relid));
	sql_check_kind(rel, kind);
	sql_check_right(relid, right);
	check_not_sharded(relid);
	if (am_is_columnar(rel))
		load_flush(rel);
	return rel;
}

static void
visit_partition(Oid relid, LOCKMODE mode, void (*visit)(Relation rel, void *arg), void *arg)
{
	/* It may be dropped or converted until it is locked. */
	Relation rel = am_oid_is_columnar(relid) ? try_relation_open(relid, mode) : NULL;

	if (rel == NULL)
		return;
	if (am_is_columnar(rel))
	{
		sql_check_kind(rel, SQL_TABLE);
		load_flush(rel);
		visit(rel, arg);
	}
	relation_close(rel, mode);
}

void
sql_visit_tables(Oid relid, SqlRight right, LOCKMODE mode, void (*visit)(Relation rel, void *arg),
                 void *arg)
{
	Relation rel = sql_open_table(relid, SQL_TABLE_OR_PARTITIONED, right, mode);
	List *partitions = NIL;
	ListCell *cell;

	if (am_is_columnar(rel))
		visit(rel, arg);
	else
		partitions = find_all_inheritors(relid, NoLock, NULL);
	relation_close(rel, mode);

	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "columnar partition", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);

	foreach(cell, partitions)
	{
		visit_partition(lfirst_oid(cell), mode, visit, arg);
		MemoryContextReset(context);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}

void
sql_return_row(FunctionCallInfo fcinfo, Datum *values, bool *nulls)
{
	const ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;

	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

/* Visits a table, a column index, or the partitions of either, for their owner. */
static void
visit_for_owner(Oid relid, LOCKMODE mode, void (*visit)(Relation rel, void *arg), void *arg)
{
	if (colindex_is(relid))
	{
		sql_check_right(relid, SQL_MUST_OWN);
		check_not_sharded(IndexGetRelation(relid, true));
		sql_visit_indexes(relid, mode, visit, arg);
	}
	else
		sql_visit_tables(relid, SQL_MUST_OWN, mode, visit, arg);
}

static void
compact_one(Relation rel, void *arg)
{
	if (rel->rd_index == NULL)
	{
		compact_table_as_owner(&(Compaction){.rel = rel, .effort = COMPACT_ALL});
		return;
	}

	Relation table = relation_open(rel->rd_index->indrelid, NoLock);

	refresh_index(&(Refresh){.table = table, .index = rel, .effort = REFRESH_ALL});
	if (meta_exists(rel))
		sweep_leaks(rel);
	relation_close(table, NoLock);
}

/* Nothing of it is transactional, so the lock need not outlast it. */
SQL_FUNCTION(columnar_compact)
{
	PreventCommandDuringRecovery("columnar.compact()");
	visit_for_owner(PG_GETARG_OID(0), ShareUpdateExclusiveLock, compact_one, NULL);
	PG_RETURN_VOID();
}

static void
verify_one(Relation rel, void *arg)
{
	FunctionCallInfo fcinfo = arg;
	const char *prefix =
		RelationGetRelid(rel) == PG_GETARG_OID(0)
			? ""
			: psprintf("partition %s, ",
	                   quote_qualified_identifier(get_namespace_name(RelationGetNamespace(rel)),
	                                              RelationGetRelationName(rel)));
	List *problems = verify_table(rel);
	ListCell *cell;

	foreach(cell, problems)
	{
		const Problem *problem = lfirst(cell);
		Datum values[] = {CStringGetTextDatum(psprintf("%s%s", prefix, problem->part)),
		                  CStringGetTextDatum(problem->message)};

		sql_return_row(fcinfo, values, (bool[lengthof(values)]){false});
	}
}

SQL_FUNCTION(columnar_verify)
{
	LOCKMODE mode = RecoveryInProgress() ? AccessShareLock : ShareUpdateExclusiveLock;

	InitMaterializedSRF(fcinfo, 0);
	visit_for_owner(PG_GETARG_OID(0), mode, verify_one, fcinfo);
	return (Datum) 0;
}
