/*
 * What Citus has taken: names on the server, and tables in the database.
 */
#include "citus.h"

#include "access/genam.h"
#include "access/parallel.h"
#include "access/stratnum.h"
#include "access/table.h"
#include "catalog/pg_namespace.h"
#include "commands/defrem.h"
#include "nodes/nodeFuncs.h"
#include "tcop/tcopprot.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"

#define ANUM_LOGICALRELID 1 /* of pg_dist_partition */

static bool is_loaded = false;

/* A value that was set before any library defined its name is only a placeholder. */
static bool
is_defined(const char *setting)
{
	return GetConfigOption(setting, true, false) != NULL &&
	       !(GetConfigOptionFlags(setting, true) & GUC_CUSTOM_PLACEHOLDER);
}

void
citus_init(void)
{
	is_loaded = is_defined("columnar.compression");

	/* Its utility hook has then seen the running statement, and ours has not. */
	if (is_loaded && debug_query_string != NULL && !IsParallelWorker())
		ereport(WARNING, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		        errmsg("columnar is not preloaded on a server that runs Citus"),
		        errdetail("Citus refuses or drops the columnar options of a statement that begins "
		                  "before the library is loaded."),
		        errhint("Add columnar to shared_preload_libraries, after citus."));
}

const char *
citus_setting_name(const char *name)
{
	return is_defined(name) ? psprintf("columnar.own_%s", strchr(name, '.') + 1) : name;
}

void
citus_rename_scan(CustomScanMethods *methods)
{
	if (GetCustomScanMethods(methods->CustomName, true) != NULL)
		methods->CustomName = "ColumnarOwnScan";
}

bool
citus_has_table(Oid relid)
{
	Oid tables =
		is_loaded ? get_relname_relid("pg_dist_partition", PG_CATALOG_NAMESPACE) : InvalidOid;

	if (!OidIsValid(tables))
		return false;

	Relation catalog = table_open(tables, AccessShareLock);
	Oid index = get_relname_relid("pg_dist_partition_logical_relid_index", PG_CATALOG_NAMESPACE);
	ScanKeyData key;

	ScanKeyInit(&key, ANUM_LOGICALRELID, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(relid));

	SysScanDesc scan = systable_beginscan(catalog, index, OidIsValid(index), NULL, 1, &key);
	bool found = systable_getnext(scan) != NULL;

	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return found;
}

static bool
names_its_table(Node *node, void *context)
{
	const RangeTblEntry *entry = (RangeTblEntry *) node;

	if (node == NULL)
		return false;
	if (IsA(node, RangeTblEntry))
		return entry->rtekind == RTE_RELATION && entry->relid >= FirstNormalObjectId &&
		       citus_has_table(entry->relid);
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, names_its_table, NULL, QTW_EXAMINE_RTES_BEFORE);
	return expression_tree_walker(node, names_its_table, NULL);
}

bool
citus_plans(Query *statement)
{
	return is_loaded && names_its_table((Node *) statement, NULL);
}

bool
citus_sets_blank_options(const List *parameters)
{
	static const char *const blank[][2] = {{"chunk_group_row_limit", "0"},
	                                       {"stripe_row_limit", "0"},
	                                       {"compression_level", "0"},
	                                       {"compression", "none"}};

	if (!is_loaded || list_length(parameters) != lengthof(blank))
		return false;
	for (Size i = 0; i < lengthof(blank); i++)
	{
		DefElem *parameter = list_nth_node(DefElem, parameters, (int) i);

		if (parameter->defnamespace == NULL || strcmp(parameter->defnamespace, "columnar") != 0 ||
		    strcmp(parameter->defname, blank[i][0]) != 0 || parameter->arg == NULL ||
		    strcmp(defGetString(parameter), blank[i][1]) != 0)
			return false;
	}
	return true;
}
