/*
 * columnar.set_options() and the function behind the view columnar.options.
 */
#include "am/sql.h"

#include "am/am.h"
#include "am/option_change.h"
#include "am/option_ddl.h"
#include "citus.h"

#include "access/relation.h"
#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

/* The arguments of set_options(). Those before ARG_ORDER_BY are in the order of OptionId. */
#define ARG_COMPRESSION 1
#define ARG_ORDER_BY 5
#define ARG_BLOOM_COLUMNS 6
#define ARG_AUTO_COMPACT 7

/* A name is taken as it is. Only if no column has it may it end in a direction. */
static List *
add_columns(List *changes, Oid relid, OptionId option, ArrayType *names)
{
	List *columns = NIL;
	Datum *elements;
	int count;

	deconstruct_array(names, TEXTOID, -1, false, TYPALIGN_INT, &elements, NULL, &count);
	for (int i = 0; i < count; i++)
	{
		char *name = TextDatumGetCString(elements[i]);
		OptionColumn *column = option_column_with_direction(name);

		if (option != OPTION_ORDER_BY || get_attnum(relid, name) != InvalidAttrNumber)
			*column = (OptionColumn){.name = name};
		columns = lappend(columns, column);
	}
	return option_change_add(changes, option, OPTION_UNSET, columns);
}

static List *
changes_from_arguments(FunctionCallInfo fcinfo)
{
	Oid relid = PG_GETARG_OID(0);
	List *changes = NIL;

	for (int arg = ARG_COMPRESSION; arg < ARG_ORDER_BY; arg++)
	{
		OptionId option = arg - ARG_COMPRESSION;

		if (PG_ARGISNULL(arg))
			continue;

		const char *value = arg == ARG_COMPRESSION ? TextDatumGetCString(PG_GETARG_DATUM(arg))
		                                           : psprintf("%d", PG_GETARG_INT32(arg));

		changes = option_change_add(changes, option, options_parse_value(option, value), NIL);
	}
	if (!PG_ARGISNULL(ARG_ORDER_BY))
		changes = add_columns(changes, relid, OPTION_ORDER_BY, PG_GETARG_ARRAYTYPE_P(ARG_ORDER_BY));
	if (!PG_ARGISNULL(ARG_BLOOM_COLUMNS))
		changes =
			add_columns(changes, relid, OPTION_BLOOM, PG_GETARG_ARRAYTYPE_P(ARG_BLOOM_COLUMNS));
	if (!PG_ARGISNULL(ARG_AUTO_COMPACT))
		changes =
			option_change_add(changes, OPTION_AUTO_COMPACT, PG_GETARG_BOOL(ARG_AUTO_COMPACT), NIL);
	return changes;
}

/* Citus sends the text of an ALTER TABLE to the shards, and knows nothing of this function. */
static void
alter_sharded_table(Oid relid, List *changes)
{
	const char *name = get_rel_name(relid);

	if (changes == NIL || name == NULL)
		return;

	const char *table =
		quote_qualified_identifier(get_namespace_name(get_rel_namespace(relid)), name);

	SPI_connect();
	SPI_execute(psprintf("ALTER TABLE %s SET (%s)", table, option_changes_deparse(changes)), false,
	            0);
	SPI_finish();
}

SQL_FUNCTION(columnar_set_options)
{
	if (PG_ARGISNULL(0))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
		        errmsg("the table must not be null"));
	PreventCommandIfReadOnly("columnar.set_options()");

	Oid relid = PG_GETARG_OID(0);

	if (citus_has_table(relid))
	{
		sql_check_right(relid, SQL_MUST_OWN);
		alter_sharded_table(relid, changes_from_arguments(fcinfo));
		PG_RETURN_VOID();
	}

	Relation rel =
		sql_open_table(relid, SQL_TABLE_OR_PARTITIONED, SQL_MUST_OWN, ShareUpdateExclusiveLock);

	option_changes_apply(rel, changes_from_arguments(fcinfo), true);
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
		const char *name = get_attname(relid, (AttrNumber) abs(lfirst_int(cell)), true);

		if (name != NULL)
			names[count++] =
				CStringGetTextDatum(lfirst_int(cell) < 0 ? psprintf("%s DESC", name) : name);
	}
	return PointerGetDatum(construct_array(names, count, TEXTOID, -1, false, TYPALIGN_INT));
}

/* Like the view, this is open to everyone and locks no table. */
SQL_FUNCTION(columnar_capture_enabled)
{
	Oid relid = PG_GETARG_OID(0);

	if (get_rel_relkind(relid) != RELKIND_PARTITIONED_TABLE && !am_oid_is_columnar(relid))
		PG_RETURN_NULL();
	PG_RETURN_BOOL(options_read(relid).capture);
}

/*
 * Like the catalogs that it reads, this is open to everyone, and locks no table. Tables that no
 * function can open are left out: other sessions' temporary ones, and unlogged ones on a standby.
 */
SQL_FUNCTION(columnar_table_options)
{
	Oid relid = PG_GETARG_OID(0);

	bool is_partitioned = get_rel_relkind(relid) == RELKIND_PARTITIONED_TABLE;

	InitMaterializedSRF(fcinfo, 0);
	if ((!is_partitioned && !am_oid_is_columnar(relid)) || sql_is_out_of_reach(relid))
		return (Datum) 0;

	TableOptions options = options_read(relid);
	List *bloom = NIL;

	if (is_partitioned && !options.any_set && !option_ddl_has_columnar_partitions(relid))
		return (Datum) 0;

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
