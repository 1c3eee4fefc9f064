/*
 * Watches for new tables, for a table that gets a file of another access method, and for the end
 * of this one.
 */
#include "am/hooks.h"

#include "am/am.h"
#include "am/option_ddl.h"
#include "storage/options.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_am.h"
#include "catalog/toasting.h"
#include "commands/defrem.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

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

static bool
lacks_toast_table(Oid relid)
{
	Relation rel = RelationIdGetRelation(relid);
	bool lacks = am_is_columnar(rel) && !OidIsValid(rel->rd_rel->reltoastrelid);

	RelationClose(rel);
	return lacks;
}

/*
 * A rewrite starts by creating a transient table for the new file. make_new_heap() gives it a
 * TOAST table only if the old table has one, which one from release 1.0 does not.
 */
static void
on_table_created(Oid relid)
{
	/* The catalogs do not show the table yet, but the relation cache has it. */
	Relation rel = RelationIdGetRelation(relid);

	if (rel == NULL)
		return;
	check_repack_copy(rel);

	Oid rewritten =
		rel->rd_rel->relkind != RELKIND_TOASTVALUE ? rel->rd_rel->relrewrite : InvalidOid;

	RelationClose(rel);
	if (!OidIsValid(rewritten) || !lacks_toast_table(rewritten))
		return;
	CommandCounterIncrement();

	/*
	 * Logical decoding skips a TOAST table only if it too names a table that is being rewritten.
	 * Otherwise it takes the chunks for those of the transaction's next row, and fails for good.
	 */
	NewHeapCreateToastTable(relid, (Datum) 0, AccessExclusiveLock, rewritten);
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

void
am_on_object_access(ObjectAccessType access, Oid class, Oid object, int attnum)
{
	/* Partitioned tables outlast the access method, but their labels must not. */
	if (class == AccessMethodRelationId && access == OAT_DROP &&
	    object == get_am_oid(AM_NAME, true))
		options_remove_all();
	if (class != RelationRelationId || attnum != 0)
		return;
	if (access == OAT_POST_CREATE)
	{
		on_table_created(object);
		option_ddl_on_created(object);
	}
	else if (access == OAT_DROP)
		on_table_dropped(object);
}
