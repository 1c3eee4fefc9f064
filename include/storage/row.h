/*
 * Rows on their way into a table, and their form in the delta store: the number of columns, a
 * bitmap of the NULLs if there are any, then the other values end to end, unaligned.
 */
#ifndef COLUMNAR_STORAGE_ROW_H
#define COLUMNAR_STORAGE_ROW_H

#include "storage/page.h"

#include "catalog/pg_type.h"

/* A row whose values are in the form of LANES_DATUM or toasted. Its dropped columns are NULL. */
typedef struct Row
{
	TupleDesc desc;
	const Datum *values;
	const bool *nulls;
} Row;

/* A domain is taken for its base type, which may need a catalog lookup. */
extern ColumnType row_column_type(TupleDesc desc, int column);

/* The value of a column that was added after a row was stored, in the form of LANES_DATUM. */
extern Datum row_missing_value(TupleDesc desc, int column, bool *isnull);

/* Fills `values` and `nulls` for a Row. It must pass storage/toast.h before it is stored. */
extern Row row_normalize(TupleDesc desc, const Datum *in_values, const bool *in_nulls,
                         Datum *values, bool *nulls);

/* The same, but detoasts into the current context, which makes it fit to be stored anywhere. */
extern Row row_flatten(TupleDesc desc, const Datum *in_values, const bool *in_nulls, Datum *values,
                       bool *nulls);

extern bool row_has_toasted(const Row *row);

/* Whether the value is a varlena that is stored with a shorter header than it has. */
static inline bool
row_value_shrinks(Form_pg_attribute attribute, Datum value)
{
	return attribute->attlen == -1 && attribute->attstorage != TYPSTORAGE_PLAIN &&
	       VARATT_CAN_MAKE_SHORT(DatumGetPointer(value));
}

static inline Size
row_value_size(Form_pg_attribute attribute, Datum value)
{
	if (attribute->attlen > 0)
		return attribute->attlen;
	if (attribute->attlen == -2)
		return strlen(DatumGetCString(value)) + 1;
	if (row_value_shrinks(attribute, value))
		return VARATT_CONVERTED_SHORT_SIZE(DatumGetPointer(value));
	return VARSIZE_ANY(DatumGetPointer(value));
}

/* Writes the row_value_size() bytes of a value. */
static inline void
row_value_write(Form_pg_attribute attribute, Datum value, Size size, char *out)
{
	if (attribute->attbyval)
		memcpy(out, &value, size);
	else if (row_value_shrinks(attribute, value))
	{
		SET_VARSIZE_SHORT(out, size);
		memcpy(out + 1, VARDATA(DatumGetPointer(value)), size - 1);
	}
	else
		memcpy(out, DatumGetPointer(value), size);
}

/* The size of the row's delta form, and whether that has a bitmap of NULLs. */
extern Size row_size(const Row *row, bool *has_nulls);
extern void row_write(const Row *row, bool has_nulls, char *out);

/* Steps through a stored row's columns. */
typedef struct RowCursor
{
	const char *next;
	const char *end;
	const uint8 *nulls;
	int natts;
	BlockNumber block; /* for errors */
} RowCursor;

/* The cursor points into `data`. Raises an error if the row's header does not fit `size`. */
extern void row_cursor_open(RowCursor *cursor, Relation rel, BlockNumber block, const char *data,
                            Size size, bool has_nulls);

/* The size of the variable-length value at the cursor, or more than is left if it is malformed. */
extern Size row_cursor_measure(const RowCursor *cursor, int length);

/*
 * Where the next column's value starts, or NULL if the row stores none. Call it for each column
 * in turn, with the type's length.
 */
static inline const char *
row_cursor_step(RowCursor *cursor, Relation rel, int column, int length)
{
	if (column >= cursor->natts ||
	    (cursor->nulls != NULL && (cursor->nulls[column / 8] >> (column % 8) & 1)))
		return NULL;

	const char *value = cursor->next;
	Size size = length > 0 ? (Size) length : row_cursor_measure(cursor, length);

	if (unlikely(size > (Size) (cursor->end - value)))
		page_corrupt(rel, cursor->block, "value runs past the end of its row");
	cursor->next += size;
	return value;
}

/* What the toasted values of the row at an unused cursor expand to. */
extern Size row_cursor_toasted_bytes(RowCursor cursor, Relation rel, TupleDesc desc);

/* An aligned copy of a stored value that is passed by reference. */
extern Datum row_value_copy(const char *value, int length);

/* A stored value as a Datum. It points into the row where alignment allows. */
static inline Datum
row_value_read(const char *value, const ColumnType *type)
{
	if (type->by_value)
	{
		Datum datum = 0;

		if (type->length == sizeof(Datum))
			memcpy(&datum, value, sizeof(Datum));
		else if (type->length == sizeof(int32))
			memcpy(&datum, value, sizeof(int32));
		else
			memcpy(&datum, value, type->length);
		return vector_normalize_datum(datum, type->length);
	}
	if (type->length == -1 ? VARATT_IS_1B(value) : type->alignment == TYPALIGN_CHAR)
		return PointerGetDatum(value);
	return row_value_copy(value, type->length);
}

#endif
