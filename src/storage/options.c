/*
 * Table options, their labels ("name=value name=value") and their defaults.
 */
#include "storage/options.h"

#include "citus.h"
#include "codec/segment.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/partition.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_seclabel.h"
#include "commands/seclabel.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

static const struct config_enum_entry compressions[] = {{"none", COMPRESSION_NONE, false},
                                                        {"lz4", COMPRESSION_LZ4, false},
                                                        {"zstd", COMPRESSION_ZSTD, false},
                                                        {NULL, 0, false}};

typedef struct OptionSpec
{
	const char *name;
	int min;
	int max;
	int initial;
	const char *description; /* of the setting that gives its default */
} OptionSpec;

static const OptionSpec specs[OPTION_COUNT] = {
	{"compression", 0, 0, COMPRESSION_ZSTD, "Compression applied on top of the encodings."},
	{"compression_level", 1, 19, 3, "Level of zstd compression."},
	{"stripe_row_limit", 1000, SEGMENT_MAX_ROWS, 131072, "Most rows in a stripe."},
	{"chunk_group_row_limit", 100, SEGMENT_MAX_ROWS, 8192, "Rows that one zone map covers."},
	{"auto_compact", 0, 1, true, "Whether the background worker compacts tables."},
	{"capture", 0, 1, true, NULL},
	{"columnar_partitions", 0, 1, false, NULL},
	{"order_by", 1, MaxHeapAttributeNumber, 0, NULL},
	{"descending", 0, 1, false, NULL},
	{"bloom", 0, 1, false, NULL}};

/* The settings' values. */
static int defaults[OPTION_AUTO_COMPACT];
static bool default_auto_compact = true;

typedef struct Label
{
	int attnum;
	int values[OPTION_COUNT];
} Label;

const char *
options_name(OptionId option)
{
	return specs[option].name;
}

int
options_parse_value(OptionId option, const char *text)
{
	const OptionSpec *spec = &specs[option];
	const char *valid = "none, lz4 and zstd";
	int value;
	bool flag;

	if (option == OPTION_COMPRESSION)
	{
		for (const struct config_enum_entry *entry = compressions; entry->name != NULL; entry++)
			if (pg_strcasecmp(text, entry->name) == 0)
				return entry->val;
	}
	else if (spec->max == 1)
	{
		if (parse_bool(text, &flag))
			return flag;
		valid = "true and false";
	}
	else if (parse_int(text, &value, 0, NULL) && value >= spec->min && value <= spec->max)
		return value;
	else
		valid = psprintf("between %d and %d", spec->min, spec->max);

	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
	        errmsg("invalid value \"%s\" for columnar option \"%s\": valid values are %s", text,
	               spec->name, valid));
}

const char *
options_format_value(OptionId option, int value)
{
	return option == OPTION_COMPRESSION ? compressions[value].name : psprintf("%d", value);
}

static Label
parse_label(int attnum, const char *text)
{
	Label label = {.attnum = attnum};
	char *rest = NULL;

	for (int option = 0; option < OPTION_COUNT; option++)
		label.values[option] = OPTION_UNSET;
	for (char *word = strtok_r(pstrdup(text != NULL ? text : ""), " ", &rest); word != NULL;
	     word = strtok_r(NULL, " ", &rest))
	{
		char *value = strchr(word, '=');
		int option = attnum == 0 ? 0 : OPTION_ORDER_BY;
		int end = attnum == 0 ? OPTION_ORDER_BY : OPTION_COUNT;

		if (value != NULL)
			*value++ = '\0';
		while (option < end && strcmp(word, specs[option].name) != 0)
			option++;
		if (option == end || value == NULL)
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			        errmsg("\"%s\" is not a columnar option with a value", word),
			        errhint("Set options with columnar.set_options()."));
		label.values[option] = options_parse_value(option, value);
	}
	return label;
}

/*
 * Backends cache whether a table is captured. Waiting for its writers also keeps a transaction from
 * being logged in part.
 */
static void
announce_capture_change(Oid relid)
{
	ListCell *cell;

	LockRelationOid(relid, ShareLock);

	List *tables = get_rel_relkind(relid) == RELKIND_PARTITIONED_TABLE
	                   ? find_all_inheritors(relid, ShareLock, NULL)
	                   : list_make1_oid(relid);

	foreach(cell, tables)
		CacheInvalidateRelcacheByRelid(lfirst_oid(cell));
}

static void
check_label(const ObjectAddress *object, const char *text)
{
	if (object->classId != RelationRelationId)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
		        errmsg("only tables and their columns have columnar options"));
	if (object->objectSubId < 0 && text != NULL)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		        errmsg("system columns cannot have columnar options"));

	const char *old = GetSecurityLabel(object, OPTIONS_PROVIDER);

	if (parse_label(object->objectSubId, text).values[OPTION_CAPTURE] != OPTION_UNSET ||
	    (old != NULL && strstr(old, specs[OPTION_CAPTURE].name) != NULL))
		announce_capture_change(object->objectId);
}

void
options_init(void)
{
	for (int option = 0; option <= OPTION_AUTO_COMPACT; option++)
	{
		const OptionSpec *spec = &specs[option];
		const char *name = citus_setting_name(psprintf("columnar.%s", spec->name));

		if (option == OPTION_COMPRESSION)
			DefineCustomEnumVariable(name, spec->description, NULL, &defaults[option],
			                         spec->initial, compressions, PGC_USERSET, 0, NULL, NULL, NULL);
		else if (option == OPTION_AUTO_COMPACT)
			DefineCustomBoolVariable(name, spec->description, NULL, &default_auto_compact,
			                         spec->initial, PGC_USERSET, 0, NULL, NULL, NULL);
		else
			DefineCustomIntVariable(name, spec->description, NULL, &defaults[option], spec->initial,
			                        spec->min, spec->max, PGC_USERSET, 0, NULL, NULL, NULL);
	}
	register_label_provider(OPTIONS_PROVIDER, check_label);
}

/* The Labels of a table and its columns, in one index scan however wide the table is. */
static List *
read_labels(Oid relid)
{
	Relation catalog = table_open(SecLabelRelationId, AccessShareLock);
	TupleDesc desc = RelationGetDescr(catalog);
	ScanKeyData keys[3];
	List *labels = NIL;
	HeapTuple tuple;

	ScanKeyInit(&keys[0], Anum_pg_seclabel_objoid, BTEqualStrategyNumber, F_OIDEQ,
	            ObjectIdGetDatum(relid));
	ScanKeyInit(&keys[1], Anum_pg_seclabel_classoid, BTEqualStrategyNumber, F_OIDEQ,
	            ObjectIdGetDatum(RelationRelationId));
	ScanKeyInit(&keys[2], Anum_pg_seclabel_provider, BTEqualStrategyNumber, F_TEXTEQ,
	            CStringGetTextDatum(OPTIONS_PROVIDER));

	SysScanDesc scan = systable_beginscan(catalog, SecLabelObjectIndexId, true, NULL, 3, keys);

	while ((tuple = systable_getnext(scan)) != NULL)
	{
		bool isnull;
		Datum attnum = heap_getattr(tuple, Anum_pg_seclabel_objsubid, desc, &isnull);
		Datum words = heap_getattr(tuple, Anum_pg_seclabel_label, desc, &isnull);
		Label *label = palloc(sizeof(Label));

		*label = parse_label(DatumGetInt32(attnum), TextDatumGetCString(words));
		labels = lappend(labels, label);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return labels;
}

static bool
is_set(List *labels, OptionId option)
{
	ListCell *cell;

	foreach(cell, labels)
		if (((const Label *) lfirst(cell))->values[option] != OPTION_UNSET)
			return true;
	return false;
}

/* The column of `relid` that has the name of `other`'s, if there is one. */
static int
matching_column(Oid relid, Oid other, int attnum)
{
	const char *name = attnum > 0 ? get_attname(other, (AttrNumber) attnum, true) : NULL;

	return name != NULL ? get_attnum(relid, name) : InvalidAttrNumber;
}

/*
 * Adds to a table's labels what they leave unset and `other`'s labels set. A list of columns is
 * taken whole or not at all. Consumes `offered`.
 */
static List *
inherit_labels(Oid relid, List *labels, Oid other, List *offered)
{
	bool kept[OPTION_COUNT];
	ListCell *cell;

	for (int option = 0; option < OPTION_COUNT; option++)
		kept[option] = is_set(labels, option);
	kept[OPTION_DESCENDING] = kept[OPTION_ORDER_BY];
	kept[OPTION_COLUMNAR_PARTITIONS] = true;

	foreach(cell, offered)
	{
		Label *label = lfirst(cell);
		int attnum = matching_column(relid, other, label->attnum);
		bool lacks_column = label->attnum != 0 && attnum <= 0;

		for (int option = 0; option < OPTION_COUNT; option++)
			if (kept[option] || lacks_column)
				label->values[option] = OPTION_UNSET;
		label->attnum = attnum;
		labels = lappend(labels, label);
	}
	list_free(offered);
	return labels;
}

/* The ancestors are not locked: a change to them that this misses applies to later stripes. */
static List *
read_labels_in_effect(Oid relid)
{
	List *labels = read_labels(relid);
	List *ancestors = get_rel_relispartition(relid) ? get_partition_ancestors(relid) : NIL;
	ListCell *cell;

	foreach(cell, ancestors)
		labels = inherit_labels(relid, labels, lfirst_oid(cell), read_labels(lfirst_oid(cell)));
	list_free(ancestors);
	return labels;
}

static int
compare_sort_places(const ListCell *a, const ListCell *b)
{
	return ((const Label *) lfirst(a))->values[OPTION_ORDER_BY] -
	       ((const Label *) lfirst(b))->values[OPTION_ORDER_BY];
}

TableOptions
options_read(Oid relid)
{
	List *labels = read_labels_in_effect(relid);
	TableOptions options = {0};
	int values[OPTION_ORDER_BY] = {0};
	ListCell *cell;

	memcpy(values, defaults, sizeof(defaults));
	values[OPTION_AUTO_COMPACT] = default_auto_compact;
	values[OPTION_CAPTURE] = specs[OPTION_CAPTURE].initial;
	list_sort(labels, compare_sort_places);
	foreach(cell, labels)
	{
		const Label *label = lfirst(cell);

		/* Release 1.0 accepted labels on system columns. */
		if (label->attnum < 0)
			continue;
		for (int option = 0; option < OPTION_ORDER_BY; option++)
			if (label->values[option] != OPTION_UNSET)
				values[option] = label->values[option];
		if (label->values[OPTION_ORDER_BY] > 0)
			options.order_by =
				lappend_int(options.order_by,
			                label->values[OPTION_DESCENDING] > 0 ? -label->attnum : label->attnum);
		if (label->values[OPTION_BLOOM] > 0)
			options.bloom_columns = bms_add_member(options.bloom_columns, label->attnum);
	}
	for (int option = 0; option < OPTION_COUNT; option++)
		options.any_set |= is_set(labels, option);
	list_free_deep(labels);

	options.compression = values[OPTION_COMPRESSION];
	options.compression_level = values[OPTION_COMPRESSION_LEVEL];
	options.stripe_row_limit = values[OPTION_STRIPE_ROW_LIMIT];
	options.chunk_group_row_limit = values[OPTION_CHUNK_GROUP_ROW_LIMIT];
	options.auto_compact = values[OPTION_AUTO_COMPACT];
	options.capture = values[OPTION_CAPTURE];
	options.columnar_partitions = values[OPTION_COLUMNAR_PARTITIONS];
	return options;
}

void
options_write(Oid relid, int attnum, OptionId option, int value)
{
	ObjectAddress object = {RelationRelationId, relid, attnum};
	Label label = parse_label(attnum, GetSecurityLabel(&object, OPTIONS_PROVIDER));
	StringInfoData text;

	if (option == OPTION_CAPTURE)
		announce_capture_change(relid);
	label.values[option] = value;
	initStringInfo(&text);
	for (int i = 0; i < OPTION_COUNT; i++)
		if (label.values[i] != OPTION_UNSET)
			appendStringInfo(&text, "%s%s=%s", text.len > 0 ? " " : "", specs[i].name,
			                 options_format_value(i, label.values[i]));
	SetSecurityLabel(&object, OPTIONS_PROVIDER, text.len > 0 ? text.data : NULL);
	CommandCounterIncrement();
}

void
options_reset(Oid relid, OptionId option)
{
	List *labels = read_labels(relid);
	ListCell *cell;

	foreach(cell, labels)
	{
		const Label *label = lfirst(cell);

		if (label->values[option] != OPTION_UNSET)
			options_write(relid, label->attnum, option, OPTION_UNSET);
	}
	list_free_deep(labels);
}

void
options_copy(Oid relid, Oid model)
{
	List *labels = inherit_labels(relid, read_labels(relid), model, read_labels_in_effect(model));
	ListCell *cell;

	foreach(cell, labels)
	{
		const Label *label = lfirst(cell);

		for (int option = 0; option < OPTION_COUNT; option++)
			if (label->values[option] != OPTION_UNSET)
				options_write(relid, label->attnum, option, label->values[option]);
	}
	list_free_deep(labels);
}

void
options_remove(Oid relid)
{
	List *labels = read_labels(relid);
	ListCell *cell;

	foreach(cell, labels)
	{
		ObjectAddress object = {RelationRelationId, relid, ((Label *) lfirst(cell))->attnum};

		SetSecurityLabel(&object, OPTIONS_PROVIDER, NULL);
	}
}

void
options_remove_all(void)
{
	Relation catalog = table_open(SecLabelRelationId, AccessShareLock);
	ScanKeyData key;
	HeapTuple tuple;

	ScanKeyInit(&key, Anum_pg_seclabel_provider, BTEqualStrategyNumber, F_TEXTEQ,
	            CStringGetTextDatum(OPTIONS_PROVIDER));

	SysScanDesc scan = systable_beginscan(catalog, InvalidOid, false, NULL, 1, &key);

	while ((tuple = systable_getnext(scan)) != NULL)
	{
		const FormData_pg_seclabel *label = (FormData_pg_seclabel *) GETSTRUCT(tuple);

		SetSecurityLabel(&(ObjectAddress){label->classoid, label->objoid, label->objsubid},
		                 OPTIONS_PROVIDER, NULL);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
}
