/*
 * Splits documents into fields and residuals, and writes them as one segment.
 */
#include "codec/field_table.h"

#include "codec/object_writer.h"
#include "vector/arena.h"
#include "vector/scaled.h"

#include "miscadmin.h"
#include "utils/memutils.h"

/* In a smaller segment, the fields' headers outweigh what they save. */
#define MIN_ROWS 512

/*
 * Documents are best kept as a dictionary, with any work done once for each, if there are this few,
 * or each stands for this many rows.
 */
#define FEW_DOCUMENTS 64
#define ROWS_PER_DOCUMENT 64

/* The fields' paths as a tree of keys. Siblings are in the order that objects have them in. */
typedef struct PathNode
{
	Bytes key;
	int field; /* -1 if no path ends here */
	struct PathNode *child;
	struct PathNode *sibling;
} PathNode;

typedef struct Splitter
{
	FieldTable table;
	PathNode root;
	uint32 rows;
	uint32 row;
	Datum *values[MAX_FIELDS];
	bool *nulls[MAX_FIELDS];
	Arena
		arenas[MAX_FIELDS + 1]; /* the last for residuals; apart, so encoding reads each in order */
	ByteBuffer residual;        /* of the current row */
} Splitter;

static void
add_path(PathNode *node, Bytes path, int field)
{
	while (path.size > 0)
	{
		Bytes key = field_path_next(&path);
		PathNode **link = &node->child;

		while (*link != NULL && json_compare_keys((*link)->key, key) < 0)
			link = &(*link)->sibling;
		node = *link;
		if (node == NULL || !bytes_equal(node->key, key))
		{
			node = palloc(sizeof(PathNode));
			*node = (PathNode){.key = key, .field = -1, .sibling = *link};
			*link = node;
		}
	}
	node->field = field;
}

static inline Datum
keep_varlena(Arena *arena, Bytes bytes)
{
	char *copy = arena_allocate(arena, VARHDRSZ + bytes.size);

	SET_VARSIZE(copy, VARHDRSZ + bytes.size);
	memcpy(VARDATA(copy), bytes.data, bytes.size);
	return PointerGetDatum(copy);
}

/* Takes the header off a numeric. False unless merging would give it the same one again. */
static inline bool
strip_numeric(Bytes *bytes)
{
	varattrib_4b header;

	SET_VARSIZE(&header, bytes->size);
	if (bytes->size < VARHDRSZ || memcmp(bytes->data, &header, VARHDRSZ) != 0)
		return false;
	*bytes = (Bytes){bytes->data + VARHDRSZ, bytes->size - VARHDRSZ};
	return column_type_accepts(field_type(FIELD_NUMBER), bytes->data, bytes->size);
}

/* Moves the value to the field if it is of its kind, and else notes that it stays behind. */
static inline bool
take_value(Splitter *splitter, int field, JsonValue value)
{
	FieldEntry *entry = &splitter->table.entries[field];
	uint32 row = splitter->row;

	if (entry->kind == FIELD_BOOLEAN && JBE_ISBOOL(value.type))
		splitter->values[field][row] = BoolGetDatum(value.type == JENTRY_ISBOOL_TRUE);
	else if (entry->kind == FIELD_STRING
	             ? value.type == JENTRY_ISSTRING
	             : entry->kind == FIELD_NUMBER && value.type == JENTRY_ISNUMERIC &&
	                   strip_numeric(&value.bytes))
		splitter->values[field][row] = keep_varlena(&splitter->arenas[field], value.bytes);
	else
	{
		*(value.type == JENTRY_ISNULL ? &entry->null_parts : &entry->other_parts) |=
			field_parts(row, row + 1, splitter->rows);
		return false;
	}
	splitter->nulls[field][row] = false;
	return true;
}

/* Writes the rest of an object that was begun. False if it is malformed. */
static bool
split_object(Splitter *splitter, ObjectWriter *writer, const PathNode *node)
{
	JsonCursor keys = writer->values;
	ObjectWriter nested;
	JsonValue key;
	JsonValue value;

	json_seek(&keys, 0);
	while (object_has_more(writer))
	{
		int order = 1;

		if (!json_next(&keys, &key) || !json_next(&writer->values, &value) ||
		    field_is_placeholder(value))
			return false;
		while (node != NULL && (order = json_compare_keys(node->key, key.bytes)) < 0)
			node = node->sibling;
		if (order == 0 && node->field >= 0 && take_value(splitter, node->field, value))
			object_put(writer, (JsonValue){JENTRY_ISNULL, {&(char){(char) node->field}, 1}});
		else if (order != 0 || node->child == NULL || !object_begin(&nested, value, writer->out))
			object_put(writer, value);
		else if (split_object(splitter, &nested, node->child))
			object_end_value(writer, JENTRY_ISCONTAINER);
		else
			return false;
	}
	return true;
}

/* Placeholders can be longer than the values, which the largest documents have no room for. */
static bool
split_documents(Splitter *splitter, const Values *documents, Datum *residuals)
{
	ByteBuffer *residual = &splitter->residual;
	ObjectWriter writer;

	for (uint32 row = 0; row < documents->count; row++)
	{
		residuals[row] = documents->datums[row];
		if (values_is_null(documents, row))
			continue;

		JsonValue root = json_root(documents->datums[row]);

		CHECK_FOR_INTERRUPTS();
		splitter->row = row;
		residual->used = 0;
		if (root.bytes.size > JENTRY_OFFLENMASK / 2)
			return false;
		if (!object_begin(&writer, root, residual))
			continue;
		if (!split_object(splitter, &writer, splitter->root.child))
			return false;

		Bytes bytes = {residual->data, residual->used};

		/* Most documents have the keys of the one before. */
		if (row > 0 && !values_is_null(documents, row - 1) &&
		    bytes_equal(bytes, text_bytes(residuals[row - 1], false)))
			residuals[row] = residuals[row - 1];
		else
			residuals[row] = keep_varlena(&splitter->arenas[MAX_FIELDS], bytes);
	}
	return true;
}

static void
try_integers(Splitter *splitter, int field)
{
	int64 *integers = palloc0(splitter->rows * sizeof(int64));
	int scale;

	for (uint32 row = 0; row < splitter->rows; row++)
		if (!splitter->nulls[field][row] &&
		    (!scaled_from_numeric(splitter->values[field][row], &integers[row], &scale) ||
		     scale != 0))
		{
			pfree(integers);
			return;
		}
	pfree(splitter->values[field]);
	splitter->values[field] = (Datum *) integers;
	splitter->table.entries[field].kind = FIELD_INTEGER;
}

/* Appends the table and the fields to the segment of the residuals. */
static void
write_fields(Splitter *splitter, const SegmentShape *shape, const SegmentOptions *options,
             StringInfo out)
{
	FieldTable *table = &splitter->table;
	int table_start = out->len;
	StringInfoData segment;

	bytes_extend(out, field_table_size(table));
	initStringInfo(&segment);
	for (int field = 0; field < (int) table->count; field++)
	{
		FieldEntry *entry = &table->entries[field];

		if (entry->kind == FIELD_NUMBER)
			try_integers(splitter, field);
		resetStringInfo(&segment);
		segment_encode(field_type(entry->kind), shape, options, splitter->values[field],
		               splitter->nulls[field], &segment);
		entry->offset = out->len;
		entry->size = segment.len;
		appendBinaryStringInfo(out, segment.data, segment.len);
	}
	memcpy(out->data + table_start, table, field_table_size(table));
}

/* The header was written for the residuals. */
static void
amend_header(const Values *documents, StringInfo out)
{
	SegmentHeader header;

	memcpy(&header, out->data, sizeof(header));
	Assert(header.bloom_blocks == 0);
	header.flags |= SEGMENT_HAS_FIELDS;
	header.raw_bytes = 0;
	for (uint32 row = 0; row < documents->count; row++)
	{
		Size size = values_is_null(documents, row)
		                ? 0
		                : VARSIZE_ANY(DatumGetPointer(documents->datums[row]));

		header.raw_bytes += size;
		header.longest = Max(header.longest, size);
	}
	memcpy(out->data, &header, sizeof(header));
}

static bool
write_segment(const ColumnType *type, const SegmentShape *shape, const SegmentOptions *options,
              const Values *documents, StringInfo out)
{
	Splitter *splitter = palloc0(sizeof(Splitter));
	Datum *residuals = palloc(shape->rows * sizeof(Datum));
	Dictionary dictionary;

	if (dictionary_build(type, documents, Max(FEW_DOCUMENTS, shape->rows / ROWS_PER_DOCUMENT),
	                     &dictionary))
		return false;
	fields_choose(documents, &splitter->table);
	splitter->rows = shape->rows;
	splitter->residual.context = CurrentMemoryContext;
	for (Size i = 0; i < lengthof(splitter->arenas); i++)
		arena_init(&splitter->arenas[i], CurrentMemoryContext, shape->rows * sizeof(Datum));
	for (int field = 0; field < (int) splitter->table.count; field++)
	{
		add_path(&splitter->root, field_path(&splitter->table.entries[field]), field);
		splitter->values[field] = palloc0(shape->rows * sizeof(Datum));
		splitter->nulls[field] = memset(palloc(shape->rows), true, shape->rows);
	}
	if (splitter->table.count == 0 || !split_documents(splitter, documents, residuals))
		return false;
	segment_encode(type, shape, options, residuals, documents->nulls, out);
	amend_header(documents, out);
	write_fields(splitter, shape, options, out);
	return true;
}

bool
fields_encode(const ColumnType *type, const SegmentShape *shape, const SegmentOptions *options,
              const Datum *values, const bool *nulls, StringInfo out)
{
	Assert(type->length == -1 && type->order == ORDER_NONE);
	if (shape->rows < MIN_ROWS)
		return false;

	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "columnar fields", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Values documents = {
		.form = VALUES_BY_REFERENCE, .count = shape->rows, .datums = values, .nulls = nulls};
	bool written = write_segment(type, shape, options, &documents, out);

	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	return written;
}
