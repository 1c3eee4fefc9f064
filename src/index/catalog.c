/*
 * Finding column indexes, and reading their definitions.
 */
#include "index/catalog.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/reloptions.h"
#include "access/table.h"
#include "access/tableam.h"
#include "catalog/index.h"
#include "catalog/namespace.h"
#include "catalog/pg_am.h"
#include "commands/defrem.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/varlena.h"

#define BLOOM_OPTION "bloom_columns"

typedef struct KnownTable
{
	Oid relid;
	bool has_index;
} KnownTable;

/* The planner asks about every table of every query, several times over. */
static HTAB *known_tables = NULL;
static uint64 invalidations = 0;

/* An index's rd_options. */
typedef struct IndexOptions
{
	int32 vl_len_;
	int values[OPTION_AUTO_COMPACT + 1];
	char bloom_columns[FLEXIBLE_ARRAY_MEMBER];
} IndexOptions;

static void
forget_table(Datum arg, Oid relid)
{
	invalidations++;
	if (known_tables == NULL)
		return;
	if (OidIsValid(relid))
		hash_search(known_tables, &relid, HASH_REMOVE, NULL);
	else
	{
		hash_destroy(known_tables);
		known_tables = NULL;
	}
}

void
colindex_catalog_init(void)
{
	CacheRegisterRelcacheCallback(forget_table, 0);
}

static bool
is_our_function(Oid function, const char *name)
{
	return get_func_namespace(function) == get_namespace_oid("columnar", true) &&
	       strcmp(get_func_name(function), name) == 0;
}

bool
colindex_is(Oid relid)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));

	if (!HeapTupleIsValid(tuple))
		return false;

	Oid method = ((Form_pg_class) GETSTRUCT(tuple))->relam;

	ReleaseSysCache(tuple);
	if (method < FirstNormalObjectId)
		return false;

	Oid handler = GetSysCacheOid1(AMOID, Anum_pg_am_amhandler, ObjectIdGetDatum(method));

	return OidIsValid(handler) && is_our_function(handler, "index_handler");
}

/* The relation cache would need the table locked. */
static bool
search_indexes(Oid table)
{
	Relation catalog = table_open(IndexRelationId, AccessShareLock);
	ScanKeyData key;
	HeapTuple tuple;
	bool found = false;

	ScanKeyInit(&key, Anum_pg_index_indrelid, BTEqualStrategyNumber, F_OIDEQ,
	            ObjectIdGetDatum(table));

	SysScanDesc scan = systable_beginscan(catalog, IndexIndrelidIndexId, true, NULL, 1, &key);

	while (!found && (tuple = systable_getnext(scan)) != NULL)
	{
		const FormData_pg_index *index = (Form_pg_index) GETSTRUCT(tuple);

		found = index->indisvalid && colindex_is(index->indexrelid) &&
		        get_rel_relkind(index->indexrelid) == RELKIND_INDEX;
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return found;
}

bool
colindex_exists_on(Oid table)
{
	if (table < FirstNormalObjectId)
		return false;

	KnownTable *known =
		known_tables != NULL ? hash_search(known_tables, &table, HASH_FIND, NULL) : NULL;

	if (known != NULL)
		return known->has_index;

	uint64 before = invalidations;
	bool found = search_indexes(table);

	if (invalidations != before)
		return found;
	if (known_tables == NULL)
		known_tables =
			hash_create("tables with column indexes", 64,
		                &(HASHCTL){.keysize = sizeof(Oid), .entrysize = sizeof(KnownTable)},
		                HASH_ELEM | HASH_BLOBS);
	known = hash_search(known_tables, &table, HASH_ENTER, NULL);
	return known->has_index = found;
}

bool
colindex_holds(Relation index, AttrNumber attno)
{
	const int2vector *keys = &index->rd_index->indkey;

	for (int i = 0; i < keys->dim1; i++)
		if (keys->values[i] == attno || keys->values[i] == InvalidAttrNumber)
			return true;
	return false;
}

static bool
holds_all(Relation index, const Bitmapset *columns)
{
	for (int member = COLUMN_MEMBER(-1); (member = bms_next_member(columns, member)) >= 0;)
		if (!colindex_holds(index, (AttrNumber) (member - COLUMN_MEMBER(0))))
			return false;
	return true;
}

/*
 * Whoever drops a valid index waits for the caller's lock on the table first. One that awaits its
 * rebuild after a rewrite describes the old file.
 */
Relation
colindex_choose(Relation heap, const Bitmapset *columns)
{
	List *indexes = RelationGetIndexList(heap);
	Relation chosen = NULL;

	for (int i = 0; chosen == NULL && i < list_length(indexes); i++)
	{
		Oid relid = list_nth_oid(indexes, i);

		if (!colindex_is(relid) || !get_index_isvalid(relid) || ReindexIsProcessingIndex(relid))
			continue;

		Relation index = index_open(relid, AccessShareLock);

		if (holds_all(index, columns))
			chosen = index;
		else
			index_close(index, NoLock);
	}
	list_free(indexes);
	return chosen;
}

/* The relation cache has folded the expressions to constants, so this reads the catalog's. */
static bool
expressions_mean_all_columns(Relation index)
{
	bool isnull;
	Datum tree = SysCacheGetAttr(INDEXRELID, index->rd_indextuple, Anum_pg_index_indexprs, &isnull);
	List *expressions = isnull ? NIL : stringToNode(TextDatumGetCString(tree));
	ListCell *cell;

	foreach(cell, expressions)
		if (!IsA(lfirst(cell), FuncExpr) ||
		    !is_our_function(lfirst_node(FuncExpr, cell)->funcid, "all_columns"))
			return false;
	return true;
}

void
colindex_check_definition(Relation heap, Relation index)
{
	if (heap->rd_tableam != GetHeapamTableAmRoutine())
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		        errmsg("a column index needs a heap table, and \"%s\" is not one",
		               RelationGetRelationName(heap)),
		        errhint("A columnar table is scanned by column without an index."));
	if (!heap_attisnull(index->rd_indextuple, Anum_pg_index_indpred, NULL))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		        errmsg("a column index cannot have a WHERE clause"),
		        errhint("Partition the table, and index only some partitions."));
	if (!expressions_mean_all_columns(index))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		        errmsg("a column index cannot hold expressions"),
		        errhint("Name columns, or columnar.all_columns()."));
}

static List *
split_columns(const char *text)
{
	List *names;

	if (!SplitIdentifierString(pstrdup(text), ',', &names))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("invalid list of columns \"%s\" for option \"%s\"", text, BLOOM_OPTION));
	return names;
}

bytea *
colindex_parse_options(Datum reloptions, bool validate)
{
	int values[OPTION_AUTO_COMPACT + 1];
	const char *bloom_columns = "";
	ListCell *cell;

	for (Size option = 0; option < lengthof(values); option++)
		values[option] = OPTION_UNSET;
	foreach(cell, untransformRelOptions(reloptions))
	{
		DefElem *given = lfirst(cell);
		Size option = 0;

		while (option < lengthof(values) && strcmp(given->defname, options_name(option)) != 0)
			option++;
		if (option < lengthof(values))
			values[option] = options_parse_value(option, defGetString(given));
		else if (strcmp(given->defname, BLOOM_OPTION) == 0)
			split_columns(bloom_columns = defGetString(given));
		else if (validate)
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			        errmsg("unrecognized parameter \"%s\"", given->defname),
			        errhint("A column index takes compression, compression_level, "
			                "stripe_row_limit, chunk_group_row_limit, bloom_columns and "
			                "auto_compact."));
	}

	Size size = offsetof(IndexOptions, bloom_columns) + strlen(bloom_columns) + 1;
	IndexOptions *options = palloc(size);

	SET_VARSIZE(options, size);
	memcpy(options->values, values, sizeof(values));
	memcpy(options->bloom_columns, bloom_columns, strlen(bloom_columns) + 1);
	return (bytea *) options;
}

/* A name may outlive its column, and must not keep the table from being rewritten or restored. */
static Bitmapset *
find_bloom_columns(Relation heap, Relation index, List *names, bool warn)
{
	Bitmapset *columns = NULL;
	ListCell *cell;

	foreach(cell, names)
	{
		AttrNumber attno = get_attnum(RelationGetRelid(heap), lfirst(cell));

		if (attno > 0 && colindex_holds(index, attno))
			columns = bms_add_member(columns, attno);
		else if (warn)
			ereport(WARNING, errcode(ERRCODE_UNDEFINED_COLUMN),
			        errmsg("index \"%s\" has no column \"%s\" to keep bloom filters for",
			               RelationGetRelationName(index), (char *) lfirst(cell)));
	}
	return columns;
}

static int
set_or(const IndexOptions *set, OptionId option, int otherwise)
{
	return set->values[option] != OPTION_UNSET ? set->values[option] : otherwise;
}

TableOptions
colindex_options(Relation heap, Relation index, bool warn)
{
	TableOptions options = options_read(RelationGetRelid(index));
	const IndexOptions *set = (IndexOptions *) index->rd_options;

	if (set == NULL)
		return options;
	options.compression = set_or(set, OPTION_COMPRESSION, options.compression);
	options.compression_level = set_or(set, OPTION_COMPRESSION_LEVEL, options.compression_level);
	options.stripe_row_limit = set_or(set, OPTION_STRIPE_ROW_LIMIT, options.stripe_row_limit);
	options.chunk_group_row_limit =
		set_or(set, OPTION_CHUNK_GROUP_ROW_LIMIT, options.chunk_group_row_limit);
	options.auto_compact = set_or(set, OPTION_AUTO_COMPACT, options.auto_compact);
	options.bloom_columns =
		find_bloom_columns(heap, index, split_columns(set->bloom_columns), warn);
	return options;
}
