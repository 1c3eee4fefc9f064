/*
 * WITH (columnar.*), SET and RESET, LIKE, and the access method of partitioned tables.
 *
 * The utility hook prepares each statement. A session's first statement has passed the hook before
 * the library loads, so the extension's event trigger loads it and prepares that one.
 */
#include "am/option_ddl.h"

#include "am/am.h"
#include "am/option_change.h"
#include "am/sql.h"
#include "citus.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "commands/defrem.h"
#include "commands/event_trigger.h"
#include "commands/tablecmds.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

static DdlScope *current_scope = NULL;

static bool
names_columnar(const char *method)
{
	return method != NULL && strcmp(method, AM_NAME) == 0 &&
	       OidIsValid(get_table_am_oid(AM_NAME, true));
}

/* From 17 on the catalog can say so. The option still counts there, after an upgrade. */
bool
option_ddl_has_columnar_partitions(Oid relid)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));

	if (!HeapTupleIsValid(tuple))
		return false;

	const FormData_pg_class *class = (Form_pg_class) GETSTRUCT(tuple);
	bool is_partitioned = class->relkind == RELKIND_PARTITIONED_TABLE;
	Oid method = class->relam;

	ReleaseSysCache(tuple);
	if (!is_partitioned)
		return false;

	Oid columnar = get_table_am_oid(AM_NAME, true);

	return OidIsValid(columnar) &&
	       (OidIsValid(method) ? method == columnar : options_read(relid).columnar_partitions);
}

/* Removes our storage parameters from the list, and adds their changes to `changes`. */
static List *
take_parameters(List *changes, List **parameters, bool reset)
{
	List *seen = NIL;
	ListCell *cell;

	foreach(cell, *parameters)
	{
		DefElem *parameter = lfirst_node(DefElem, cell);

		if (parameter->defnamespace == NULL || strcmp(parameter->defnamespace, AM_NAME) != 0)
			continue;
		if (!reset && list_member(seen, makeString(parameter->defname)))
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			        errmsg("columnar option \"%s\" specified more than once", parameter->defname));
		seen = lappend(seen, makeString(parameter->defname));
		changes = option_change_parse(changes, parameter, reset);
		*parameters = foreach_delete_current(*parameters, cell);
	}
	return changes;
}

/* No lock is taken: core takes stronger ones, and none if IF NOT EXISTS finds the table. */
static void
prepare_create(DdlScope *scope, CreateStmt *statement)
{
	bool columnar = false;
	ListCell *cell;

	scope->table = statement->relation->relname;
	scope->changes = take_parameters(NIL, &statement->options, false);
	foreach(cell, statement->tableElts)
	{
		const TableLikeClause *like = lfirst(cell);

		if (!IsA(like, TableLikeClause) || !(like->options & CREATE_TABLE_LIKE_STORAGE))
			continue;
		scope->models = lappend_oid(scope->models, RangeVarGetRelid(like->relation, NoLock, true));
		columnar |= option_ddl_has_columnar_partitions(llast_oid(scope->models));
	}
	if (statement->partbound != NULL)
		columnar = option_ddl_has_columnar_partitions(
			RangeVarGetRelid(linitial_node(RangeVar, statement->inhRelations), NoLock, true));
	if (columnar && statement->accessMethod == NULL)
		statement->accessMethod = AM_NAME;

	if (!PARTITIONED_TABLES_HAVE_METHOD && statement->partspec != NULL &&
	    names_columnar(statement->accessMethod))
	{
		statement->accessMethod = NULL;
		scope->changes = option_change_add(scope->changes, OPTION_COLUMNAR_PARTITIONS, true, NIL);
	}
}

static void
set_method_of_partitions(Oid relid, AlterTableStmt *statement, AlterTableCmd *command)
{
	bool columnar = !PARTITIONED_TABLES_HAVE_METHOD && names_columnar(command->name);

	if (!PARTITIONED_TABLES_HAVE_METHOD)
	{
		/* Core refuses what has nothing to do with us, or names no access method. */
		if (!columnar && (!option_ddl_has_columnar_partitions(relid) ||
		                  !OidIsValid(get_table_am_oid(command->name, true))))
			return;
		statement->cmds = list_delete_ptr(statement->cmds, command);
	}
	options_write(relid, 0, OPTION_COLUMNAR_PARTITIONS, columnar ? true : OPTION_UNSET);
}

/* The options change before the other subcommands run, so that a rewrite uses them. */
static void
prepare_alter(AlterTableStmt *statement)
{
	AlterTableCmd *method = NULL;
	List *changes = NIL;
	ListCell *cell;

	foreach(cell, statement->cmds)
	{
		AlterTableCmd *command = lfirst_node(AlterTableCmd, cell);

		if (command->subtype == AT_SetAccessMethod)
			method = command;
		if (command->subtype != AT_SetRelOptions && command->subtype != AT_ResetRelOptions)
			continue;

		List *parameters = castNode(List, command->def);

		if (citus_sets_blank_options(parameters))
			parameters = NIL;
		changes = take_parameters(changes, &parameters, command->subtype == AT_ResetRelOptions);
		command->def = (Node *) parameters;
		if (parameters == NIL)
			statement->cmds = foreach_delete_current(statement->cmds, cell);
	}
	if (changes == NIL && method == NULL)
		return;

	/* This checks ownership, and takes the lock that core is going to need. */
	Oid relid = AlterTableLookupRelation(statement, AlterTableGetLockLevel(statement->cmds));

	if (!OidIsValid(relid))
		return;

	Relation rel = relation_open(relid, NoLock);
	bool becomes_columnar = method != NULL && names_columnar(method->name);

	if (changes != NIL && !becomes_columnar)
		sql_check_kind(rel, SQL_TABLE_OR_PARTITIONED);
	option_changes_apply(rel, changes, statement->relation->inh);
	if (method != NULL && rel->rd_rel->relkind == RELKIND_PARTITIONED_TABLE)
		set_method_of_partitions(relid, statement, method);
	relation_close(rel, NoLock);
}

/* The part of a utility statement that can have options, or NULL. */
static Node *
find_definition(Node *statement)
{
	if (IsA(statement, ExplainStmt))
		statement = castNode(Query, ((ExplainStmt *) statement)->query)->utilityStmt;

	/* Where nothing may be written, core raises the error. */
	if (statement == NULL || XactReadOnly || IsInParallelMode())
		return NULL;
	if (!IsA(statement, CreateStmt) && !IsA(statement, CreateTableAsStmt) &&
	    !IsA(statement, AlterTableStmt))
		return NULL;

	/* Preloaded, the library also runs in databases where the name and the options are Citus's. */
	Oid method = get_am_oid(AM_NAME, true);

	return !OidIsValid(method) || am_method_is_ours(method) ? statement : NULL;
}

static void
open_scope(DdlScope *scope, Node *definition)
{
	*scope = (DdlScope){.outer = current_scope};
	if (definition != NULL && IsA(definition, CreateStmt))
		prepare_create(scope, (CreateStmt *) definition);
	else if (definition != NULL && IsA(definition, AlterTableStmt))
		prepare_alter((AlterTableStmt *) definition);
	else if (definition != NULL)
	{
		IntoClause *into = castNode(CreateTableAsStmt, definition)->into;

		scope->table = into->rel->relname;
		scope->changes = take_parameters(NIL, &into->options, false);
	}
	current_scope = scope;
}

PlannedStmt *
option_ddl_enter(DdlScope *scope, PlannedStmt *statement, bool *read_only)
{
	if (*read_only && find_definition(statement->utilityStmt) != NULL)
	{
		statement = copyObject(statement);
		*read_only = false;
	}
	open_scope(scope, find_definition(statement->utilityStmt));
	return statement;
}

void
option_ddl_leave(const DdlScope *scope)
{
	current_scope = scope->outer;
}

/*
 * Core has copied a read-only statement by now. Nothing tells when this statement ends, so its
 * scope stays open for good; each later statement opens its own inside it.
 */
SQL_FUNCTION(columnar_ddl_start)
{
	static DdlScope first;

	if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_EVENT_TRIGGER_PROTOCOL_VIOLATED),
		        errmsg("columnar.ddl_start() can only be called as an event trigger"));
	if (current_scope == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

		open_scope(&first, find_definition(((EventTriggerData *) fcinfo->context)->parsetree));
		first.table = first.table != NULL ? pstrdup(first.table) : NULL;
		MemoryContextSwitchTo(caller);
	}
	PG_RETURN_VOID();
}

void
option_ddl_on_created(Oid relid)
{
	DdlScope *scope = current_scope;

	if (scope == NULL || scope->table == NULL || (scope->changes == NIL && scope->models == NIL))
		return;

	/* The catalogs do not show the table yet, but the relation cache has it. */
	Relation rel = relation_open(relid, NoLock);
	ListCell *cell;

	if (strcmp(RelationGetRelationName(rel), scope->table) == 0)
	{
		scope->table = NULL;
		CommandCounterIncrement();
		if (scope->changes != NIL)
			sql_check_kind(rel, SQL_TABLE_OR_PARTITIONED);
		if (am_is_columnar(rel) || rel->rd_rel->relkind == RELKIND_PARTITIONED_TABLE)
			foreach(cell, scope->models)
				options_copy(relid, lfirst_oid(cell));
		option_changes_apply(rel, scope->changes, false);
	}
	relation_close(rel, NoLock);
}
