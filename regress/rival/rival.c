/*
 * Stands in for Citus's columnar library in regress/t/taken_names.pl. It takes the same settings
 * and node name, exports the same handler's symbol, and refuses columnar options that reach it.
 */
#include "compat.h"

#include "access/tableam.h"
#include "nodes/extensible.h"
#include "tcop/utility.h"
#include "utils/guc.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

static const char *const settings[] = {
	"columnar.compression", "columnar.compression_level", "columnar.stripe_row_limit",
	"columnar.chunk_group_row_limit", "columnar.enable_custom_scan"};
static char *values[lengthof(settings)];

SQL_FUNCTION(columnar_handler)
{
	PG_RETURN_POINTER(GetHeapamTableAmRoutine());
}

static Node *
create_state(CustomScan *plan)
{
	elog(ERROR, "the rival was asked to run a scan");
}

static const CustomScanMethods scan_methods = {"ColumnarScan", create_state};

static void
on_utility(PlannedStmt *statement, const char *text, bool read_only_tree,
           ProcessUtilityContext context, ParamListInfo params, QueryEnvironment *environment,
           DestReceiver *receiver, QueryCompletion *completion)
{
	Node *tree = statement->utilityStmt;
	ListCell *cell;

	foreach(cell, IsA(tree, CreateStmt) ? ((CreateStmt *) tree)->options : NIL)
	{
		const DefElem *option = lfirst(cell);

		if (option->defnamespace != NULL && strcmp(option->defnamespace, "columnar") == 0)
			elog(ERROR, "the rival got option %s", option->defname);
	}
	standard_ProcessUtility(statement, text, read_only_tree, context, params, environment, receiver,
	                        completion);
}

void
_PG_init(void)
{
	for (Size i = 0; i < lengthof(settings); i++)
		DefineCustomStringVariable(settings[i], "The rival's.", NULL, &values[i], "rival",
		                           PGC_USERSET, 0, NULL, NULL, NULL);
	RegisterCustomScanMethods(&scan_methods);
	ProcessUtility_hook = on_utility;
}
