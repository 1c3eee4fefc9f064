/*
 * The table of a segment's fields, and what writing, reading and verifying them share.
 */
#ifndef COLUMNAR_CODEC_FIELD_TABLE_H
#define COLUMNAR_CODEC_FIELD_TABLE_H

#include "codec/fields.h"
#include "codec/segment_reader.h"
#include "vector/json.h"

/* It is stored up to its last entry in use. */
typedef struct FieldTable
{
	uint64 count;
	FieldEntry entries[MAX_FIELDS];
} FieldTable;

static inline Size
field_table_size(const FieldTable *table)
{
	return offsetof(FieldTable, entries) + table->count * sizeof(FieldEntry);
}

static inline Bytes
field_path(const FieldEntry *entry)
{
	return (Bytes){entry->path, entry->path_size};
}

/* Takes the first key off a path that has one. */
static inline Bytes
field_path_next(Bytes *path)
{
	Bytes key = {path->data, strlen(path->data)};

	path->data += key.size + 1;
	path->size -= key.size + 1;
	return key;
}

/* The bits of FieldEntry's masks that cover the rows [first, end) of a segment of `rows`. */
static inline uint64
field_parts(uint64 first, uint64 end, uint32 rows)
{
	return (PG_UINT64_MAX << first * 64 / rows) & (PG_UINT64_MAX >> (63 - (end - 1) * 64 / rows));
}

/* In a residual document, a field's value is a null with one byte: the field's number. */
static inline bool
field_is_placeholder(JsonValue value)
{
	return value.type == JENTRY_ISNULL && value.bytes.size > 0;
}

/* field_table.c */
extern const ColumnType *field_type(FieldKind kind);

/* Reads and checks the table of a segment that has one. May jump to INPUT_GONE(input). */
extern void field_table_read(Input *input, const SegmentLayout *layout, FieldTable *table);

/* A field's bytes within its segment's. */
typedef struct FieldSource
{
	SegmentSource source;
	SegmentSource *outer;
	uint32 start;
} FieldSource;

extern void field_source_init(FieldSource *field, SegmentSource *outer, const FieldEntry *entry);

/* field_choice.c: fills in the paths and kinds of the frequent fields. No kind is FIELD_INTEGER. */
extern void fields_choose(const Values *documents, FieldTable *table);

/* field_merge.c: puts documents together. Residuals and values need BYTES_SLACK behind them. */
typedef struct FieldValue
{
	const char *data; /* as a document holds it */
	uint32 size;
	JEntry type; /* JENTRY_ISNULL if the field has none for the row */
} FieldValue;

typedef struct FieldMerge
{
	const FieldTable *table;
	uint64 wanted; /* a bit for each field whose placeholders are replaced */
	Input *input;  /* for reporting damage */
	ByteBuffer *plans;

	uint64 needed;             /* the wanted fields that the plans have met */
	const FieldValue **values; /* by field and row; the caller provides those that are needed */
} FieldMerge;

#define MERGE_NOTHING ((Size) -1)

/* Returns the offset of a new plan in `plans`, or MERGE_NOTHING if the residual needs no field. */
extern Size field_merge_plan(FieldMerge *merge, Datum residual);

/* Fills in `rows` of a field's values. `numbers` has SCALED_NUMERIC_SIZE bytes for each of them. */
extern void field_merge_values(FieldKind kind, const Vector *vector, const Selection *rows,
                               FieldValue *values, char *numbers);

/* Appends the document of a row as a varlena, and returns its offset in `out`. */
extern Size field_merge_row(const FieldMerge *merge, Size plan, Datum residual, int row,
                            bool packable, ByteBuffer *out);

/* field_fetch.c: for segment_index_load(), whose index is in the buffer, and segment_fetch(). */
extern void fields_load_indexes(Input *input, const SegmentShape *shape, ByteBuffer *buffer);
extern Datum fields_fetch(const SegmentIndex *index, Input *input, const ColumnType *type,
                          uint32 row, Datum residual);

/* The index of a field, or NULL after the last. */
extern const SegmentIndex *fields_index(const SegmentIndex *index, int field);

/* field_reader.c: for segment_decode() and segment_verify(). May jump to the reader's INPUT_GONE.
 */
extern const Vector *fields_decode_whole(SegmentReader *reader, uint32 vector,
                                         const Selection *wanted);
extern const FieldTable *fields_table(SegmentReader *reader);

/* For reading ahead, by what `model` has decoded in other segments. The table must have been read.
 */
extern bool fields_needed_residuals(const SegmentReader *model);
extern SegmentReader *fields_open_if_needed(SegmentReader *reader, int field,
                                            const SegmentReader *model);

extern const Vector *fields_residuals(SegmentReader *reader, uint32 vector, const Selection *rows);
extern const Vector *fields_values(SegmentReader *reader, int field, uint32 vector,
                                   const Selection *rows);

/* Tells the fields' readers that the reader has turned to another segment. */
extern void fields_forget(SegmentReader *reader);

/* field_verify.c: these return false if the source is gone. */
extern bool fields_verify_rows(SegmentReader *reader, uint32 vector, const Selection *rows);
extern bool fields_verify_segments(SegmentReader *reader);

#endif
