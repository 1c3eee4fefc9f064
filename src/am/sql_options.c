/*
 * columnar.set_options() and the function behind the view columnar.options.
 */
#include "am/sql.h"

#include "am/am.h"
#include "storage/options.h"
#include "storage/row.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "access/xlog.h"
#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "parser/parse_oper.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

/* The arguments of set_options(). Those before ARG_ORDER_BY are in the order of OptionId. */
#define ARG_COMPRESSION 1
#define ARG_ORDER_BY 5
#define ARG_BLOOM_COLUMNS 6
#define ARG_AUTO_COMPACT 7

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

/* Makes the named columns, and no others, have the option. */
static void
set_columns(Relation rel, OptionId option, ArrayType *names)
{
	TupleDesc desc = RelationGetDescr(rel);
	int *places = palloc0((desc->natts + 1) * sizeof(int));
	Datum *elements;
	int count;

	deconstruct_array(names, TEXTOID, -1, false, TYPALIGN_INT, &elements, NULL, &count);
	for (int i = 0; i < count; i++)
	{
		const char *name = TextDatumGetCString(elements[i]);
		int attnum = find_column(rel, name);

		if (places[attnum] != 0)
			ereport(ERROR, errcode(ERRCODE_DUPLICATE_COLUMN),
			        errmsg("column \"%s\" specified more than once", name));
		check_column(rel, attnum, option);
		places[attnum] = option == OPTION_ORDER_BY ? i + 1 : true;
	}
	for (int attnum = 1; attnum <= desc->natts; attnum++)
		options_write(RelationGetRelid(rel), attnum, option,
		              places[attnum] != 0 ? places[attnum] : OPTION_UNSET);
}

SQL_FUNCTION(columnar_set_options)
{
	if (PG_ARGISNULL(0))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
		        errmsg("the table must not be null"));
	PreventCommandIfReadOnly("columnar.set_options()");

	Oid relid = PG_GETARG_OID(0);
	Relation rel = sql_open_table(relid, SQL_MUST_OWN, ShareUpdateExclusiveLock);

	for (int arg = ARG_COMPRESSION; arg < ARG_ORDER_BY; arg++)
	{
		OptionId option = arg - ARG_COMPRESSION;

		if (PG_ARGISNULL(arg))
			continue;

		const char *value = arg == ARG_COMPRESSION ? TextDatumGetCString(PG_GETARG_DATUM(arg))
		                                           : psprintf("%d", PG_GETARG_INT32(arg));

		options_write(relid, 0, option, options_parse_value(option, value));
	}
	if (!PG_ARGISNULL(ARG_ORDER_BY))
		set_columns(rel, OPTION_ORDER_BY, PG_GETARG_ARRAYTYPE_P(ARG_ORDER_BY));
	if (!PG_ARGISNULL(ARG_BLOOM_COLUMNS))
		set_columns(rel, OPTION_BLOOM, PG_GETARG_ARRAYTYPE_P(ARG_BLOOM_COLUMNS));
	if (!PG_ARGISNULL(ARG_AUTO_COMPACT))
		options_write(relid, 0, OPTION_AUTO_COMPACT, PG_GETARG_BOOL(ARG_AUTO_COMPACT));
	relation_close(rel, NoLock);
	PG_RETURN_VOID();
}

static Datum
column_names(Oid relid, List *attnums)
{
	Datum *names = palloc(list_length(attnums) * sizeof(Datum));
	int count = 0;
	ListCell *cell;

	foreach(cell, attnums)
	{
		const char *name = get_attname(relid, (AttrNumber) lfirst_int(cell), true);

		if (name != NULL)
			names[count++] = CStringGetTextDatum(name);
	}
	return PointerGetDatum(construct_array(names, count, TEXTOID, -1, false, TYPALIGN_INT));
}

static bool
is_out_of_reach(Oid relid)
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

/*
 * Like the catalogs that it reads, this is open to everyone, and locks no table. Tables that no
 * function can open are left out: other sessions' temporary ones, and unlogged ones on a standby.
 */
SQL_FUNCTION(columnar_table_options)
{
	Oid relid = PG_GETARG_OID(0);

	InitMaterializedSRF(fcinfo, 0);
	if (!am_oid_is_columnar(relid) || is_out_of_reach(relid))
		return (Datum) 0;

	TableOptions options = options_read(relid);
	List *bloom = NIL;

	for (int attnum = -1; (attnum = bms_next_member(options.bloom_columns, attnum)) >= 0;)
		bloom = lappend_int(bloom, attnum);

	Datum values[] = {
		CStringGetTextDatum(options_format_value(OPTION_COMPRESSION, options.compression)),
		Int32GetDatum(options.compression_level),
		Int32GetDatum(options.stripe_row_limit),
		Int32GetDatum(options.chunk_group_row_limit),
		column_names(relid, options.order_by),
		column_names(relid, bloom),
		BoolGetDatum(options.auto_compact)};

	sql_return_row(fcinfo, values, (bool[lengthof(values)]){false});
	return (Datum) 0;
}
