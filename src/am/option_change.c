/*
 * Parses, checks and stores changes to a table's options.
 */
#include "am/option_change.h"

#include "maintain/worker.h"
#include "storage/row.h"

#include "catalog/pg_inherits.h"
#include "commands/defrem.h"
#include "parser/parse_oper.h"
#include "parser/scansup.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/varlena.h"

List *
option_change_add(List *changes, OptionId option, int value, List *columns)
{
	OptionChange *change = palloc(sizeof(OptionChange));

	*change = (OptionChange){option, value, columns};
	return lappend(changes, change);
}

/* The length of the text without the white space at its end. */
static int
trimmed_length(const char *text, int length)
{
	while (length > 0 && scanner_isspace(text[length - 1]))
		length--;
	return length;
}

/* Shortens `*length` if the text ends in this word, and has another before it. */
static bool
cut_last_word(const char *text, int *length, const char *word)
{
	int start = *length - (int) strlen(word);

	if (start <= 0 || pg_strncasecmp(text + start, word, strlen(word)) != 0)
		return false;

	int rest = trimmed_length(text, start);

	if (rest == 0 || rest == start)
		return false;
	*length = rest;
	return true;
}

OptionColumn *
option_column_with_direction(const char *text)
{
	OptionColumn *column = palloc(sizeof(OptionColumn));
	int length = trimmed_length(text, (int) strlen(text));

	column->descending =
		!cut_last_word(text, &length, "asc") && cut_last_word(text, &length, "desc");
	column->name = pnstrdup(text, length);
	return column;
}

/* Names are folded and quoted as in SQL. */
static List *
parse_columns(DefElem *parameter, OptionId option)
{
	const char *text = defGetString(parameter);
	List *columns = NIL;

	if (trimmed_length(text, (int) strlen(text)) == 0)
		return NIL;
	for (const char *start = text, *end;; start = end + 1)
	{
		bool quoted = false;
		List *names;

		for (end = start; *end != '\0' && (quoted || *end != ','); end++)
			quoted ^= *end == '"';

		OptionColumn *column = option_column_with_direction(pnstrdup(start, end - start));

		if (!SplitIdentifierString(column->name, ',', &names) || list_length(names) != 1 ||
		    (column->descending && option != OPTION_ORDER_BY))
			ereport(
				ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid value \"%s\" for columnar option \"%s\"", text, parameter->defname),
				errhint(
					"Separate column names by commas. In order_by, ASC or DESC may follow each."));
		column->name = linitial(names);
		columns = lappend(columns, column);
		if (*end == '\0')
			return columns;
	}
}

static OptionId
find_option(const char *name)
{
	StringInfoData valid;

	if (strcmp(name, "order_by") == 0)
		return OPTION_ORDER_BY;
	if (strcmp(name, "bloom_columns") == 0)
		return OPTION_BLOOM;

	initStringInfo(&valid);
	for (int option = 0; option <= OPTION_CAPTURE; option++)
	{
		if (strcmp(name, options_name(option)) == 0)
			return option;
		appendStringInfo(&valid, "%s, ", options_name(option));
	}
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
	        errmsg("unrecognized columnar option \"%s\"", name),
	        errhint("Valid options are: %sorder_by, bloom_columns.", valid.data));
}

List *
option_change_parse(List *changes, DefElem *parameter, bool reset)
{
	OptionId option = find_option(parameter->defname);

	if (reset && parameter->arg != NULL)
		ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR),
		        errmsg("columnar option \"%s\" cannot have a value in RESET", parameter->defname));
	if (reset)
		return option_change_add(changes, option, OPTION_UNSET, NIL);
	if (option >= OPTION_ORDER_BY)
		return option_change_add(changes, option, OPTION_UNSET, parse_columns(parameter, option));

	bool is_bare_flag =
		(option == OPTION_AUTO_COMPACT || option == OPTION_CAPTURE) && parameter->arg == NULL;

	return option_change_add(
		changes, option, is_bare_flag ? true : options_parse_value(option, defGetString(parameter)),
		NIL);
}

static char *
deparse_columns(List *columns)
{
	StringInfoData text;
	ListCell *cell;

	initStringInfo(&text);
	foreach(cell, columns)
	{
		const OptionColumn *column = lfirst(cell);

		appendStringInfo(&text, "%s%s%s", text.len > 0 ? ", " : "", quote_identifier(column->name),
		                 column->descending ? " DESC" : "");
	}
	return text.data;
}

char *
option_changes_deparse(List *changes)
{
	StringInfoData text;
	ListCell *cell;

	initStringInfo(&text);
	foreach(cell, changes)
	{
		const OptionChange *change = lfirst(cell);
		OptionId option = change->option;
		const char *value = option >= OPTION_ORDER_BY ? deparse_columns(change->columns)
		                                              : options_format_value(option, change->value);

		appendStringInfo(&text, "%scolumnar.%s = %s", text.len > 0 ? ", " : "",
		                 option == OPTION_BLOOM ? "bloom_columns" : options_name(option),
		                 quote_literal_cstr(value));
	}
	return text.data;
}

static int
find_column(Relation rel, const char *name)
{
	TupleDesc desc = RelationGetDescr(rel);
	StringInfoData valid;

	initStringInfo(&valid);
	for (int i = 0; i < desc->natts; i++)
	{
		const char *candidate = NameStr(TupleDescAttr(desc, i)->attname);

		if (TupleDescAttr(desc, i)->attisdropped)
			continue;
		if (strcmp(candidate, name) == 0)
			return i + 1;
		appendStringInfo(&valid, "%s%s", valid.len > 0 ? ", " : "", candidate);
	}
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
	        errmsg("column \"%s\" of relation \"%s\" does not exist", name,
	               RelationGetRelationName(rel)),
	        errhint("Valid values are: %s.", valid.data));
}

static void
check_column(Relation rel, int attnum, OptionId option)
{
	Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(rel), attnum - 1);

	if (option == OPTION_ORDER_BY)
		get_sort_group_operators(attribute->atttypid, true, false, false, NULL, NULL, NULL, NULL);
	else if (row_column_type(RelationGetDescr(rel), attnum - 1).order == ORDER_NONE)
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("column \"%s\" of type %s cannot have a bloom filter",
		           NameStr(attribute->attname), format_type_be(attribute->atttypid)),
			errhint("Valid types are numbers, strings, bytea, uuid, dates, times and timestamps."));
}

static void
set_columns(Relation rel, const OptionChange *change)
{
	Oid relid = RelationGetRelid(rel);
	Bitmapset *seen = NULL;
	ListCell *cell;

	foreach(cell, change->columns)
	{
		const OptionColumn *column = lfirst(cell);
		int attnum = find_column(rel, column->name);

		if (bms_is_member(attnum, seen))
			ereport(ERROR, errcode(ERRCODE_DUPLICATE_COLUMN),
			        errmsg("column \"%s\" specified more than once", column->name));
		seen = bms_add_member(seen, attnum);
		check_column(rel, attnum, change->option);
		options_write(relid, attnum, change->option,
		              change->option == OPTION_ORDER_BY ? foreach_current_index(cell) + 1 : true);
		if (column->descending)
			options_write(relid, attnum, OPTION_DESCENDING, true);
	}
}

static void
reset_in_tables(List *tables, OptionId option)
{
	ListCell *cell;

	foreach(cell, tables)
	{
		options_reset(lfirst_oid(cell), option);
		if (option == OPTION_ORDER_BY)
		{
			options_reset(lfirst_oid(cell), OPTION_DESCENDING);
			CacheInvalidateRelcacheByRelid(lfirst_oid(cell)); /* costs depend on it */
		}
	}
}

/* Whether the worker may find stripes to sort, or to catch up on, after this change. */
static bool
concerns_worker(Relation rel, OptionId option)
{
	if ((option != OPTION_ORDER_BY && option != OPTION_AUTO_COMPACT) ||
	    RelationUsesLocalBuffers(rel))
		return false;
	return RELKIND_HAS_STORAGE(rel->rd_rel->relkind) ? RelationGetNumberOfBlocks(rel) > 0
	                                                 : rel->rd_rel->relhassubclass;
}

void
option_changes_apply(Relation rel, List *changes, bool recurse)
{
	Oid relid = RelationGetRelid(rel);
	List *tables = recurse && rel->rd_rel->relkind == RELKIND_PARTITIONED_TABLE
	                   ? find_all_inheritors(relid, ShareUpdateExclusiveLock, NULL)
	                   : list_make1_oid(relid);
	ListCell *cell;

	foreach(cell, changes)
	{
		const OptionChange *change = lfirst(cell);

		if (concerns_worker(rel, change->option))
			worker_request();
		reset_in_tables(tables, change->option);
		if (change->option >= OPTION_ORDER_BY)
			set_columns(rel, change);
		else
			options_write(relid, 0, change->option, change->value);
	}
}
