/*
 * Opening a table for a SQL function, and the functions that maintain one.
 */
#include "am/sql.h"

#include "am/am.h"
#include "maintain/compact.h"
#include "maintain/verify.h"
#include "storage/load.h"

#include "access/relation.h"
#include "access/xlog.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_authid.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"

static void
check_right(Oid relid, SqlRight right)
{
	/* As for pgstattuple. pg_monitor is a member. */
	if (right == SQL_MAY_READ && has_privs_of_role(GetUserId(), ROLE_PG_STAT_SCAN_TABLES))
		return;

	AclResult result = compat_owns_relation(relid) ? ACLCHECK_OK : ACLCHECK_NOT_OWNER;

	if (result != ACLCHECK_OK && right == SQL_MAY_READ)
		result = pg_class_aclcheck(relid, GetUserId(), ACL_SELECT);
	if (result != ACLCHECK_OK)
		aclcheck_error(result, get_relkind_objtype(get_rel_relkind(relid)), get_rel_name(relid));

	/* Counts and sizes cover every row, so they are withheld where pg_stats is. */
	if (right == SQL_MAY_READ && check_enable_rls(relid, InvalidOid, true) == RLS_ENABLED)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
		        errmsg("permission denied for statistics of table \"%s\"", get_rel_name(relid)),
		        errdetail("Row-level security applies to the current user."),
		        errhint("Use a role that bypasses it, or a member of pg_stat_scan_tables."));
}

Relation
sql_open_table(Oid relid, SqlRight right, LOCKMODE mode)
{
	check_right(relid, right);

	Relation rel = try_relation_open(relid, mode);

	if (rel == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
		        errmsg("relation with OID %u does not exist", relid));
	if (!am_is_columnar(rel))
		ereport(
			ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
			errmsg("\"%s\" is not a columnar table", RelationGetRelationName(rel)),
			rel->rd_rel->relkind == RELKIND_PARTITIONED_TABLE
				? errhint("Call the function for each partition that pg_partition_tree() lists.")
				: 0);
	if (RELATION_IS_OTHER_TEMP(rel))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		        errmsg("cannot access temporary tables of other sessions"));
	if (!RelationIsPermanent(rel) && RecoveryInProgress())
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		        errmsg("cannot access temporary or unlogged relations during recovery"));
	check_right(relid, right);
	load_flush(rel);
	return rel;
}

void
sql_return_row(FunctionCallInfo fcinfo, Datum *values, bool *nulls)
{
	const ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;

	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

SQL_FUNCTION(columnar_compact)
{
	PreventCommandDuringRecovery("columnar.compact()");

	Relation rel = sql_open_table(PG_GETARG_OID(0), SQL_MUST_OWN, ShareUpdateExclusiveLock);

	/* Nothing of it is transactional, so the lock need not outlast it. */
	compact_table_as_owner(&(Compaction){.rel = rel, .effort = COMPACT_ALL});
	relation_close(rel, ShareUpdateExclusiveLock);
	PG_RETURN_VOID();
}

SQL_FUNCTION(columnar_verify)
{
	LOCKMODE mode = RecoveryInProgress() ? AccessShareLock : ShareUpdateExclusiveLock;
	Relation rel = sql_open_table(PG_GETARG_OID(0), SQL_MUST_OWN, mode);
	List *problems = verify_table(rel);
	ListCell *cell;

	relation_close(rel, mode);
	InitMaterializedSRF(fcinfo, 0);
	foreach(cell, problems)
	{
		const Problem *problem = lfirst(cell);
		Datum values[] = {CStringGetTextDatum(problem->part),
		                  CStringGetTextDatum(problem->message)};

		sql_return_row(fcinfo, values, (bool[lengthof(values)]){false});
	}
	return (Datum) 0;
}
