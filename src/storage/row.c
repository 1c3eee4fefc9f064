/*
 * Flattening rows, and their form in the delta store.
 */
#include "storage/row.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "executor/tuptable.h"
#include "utils/lsyscache.h"

ColumnType
row_column_type(TupleDesc desc, int column)
{
	Form_pg_attribute attribute = TupleDescAttr(desc, column);
	Oid type = attribute->atttypid;

	/* No built-in type is a domain, which spares single-row fetches a catalog lookup. */
	if (type >= FirstGenbkiObjectId)
		type = getBaseType(type);
	return (ColumnType){.length = attribute->attlen,
	                    .by_value = attribute->attbyval,
	                    .alignment = attribute->attalign,
	                    .packable =
	                        attribute->attlen == -1 && attribute->attstorage != TYPSTORAGE_PLAIN,
	                    .order = column_type_order(type)};
}

static inline Datum
normalize_value(Form_pg_attribute attribute, Datum value)
{
	return attribute->attbyval ? vector_normalize_datum(value, attribute->attlen) : value;
}

static Datum
flatten_value(Form_pg_attribute attribute, Datum value)
{
	if (attribute->attlen == -1)
		return PointerGetDatum(PG_DETOAST_DATUM_PACKED(value));
	return normalize_value(attribute, value);
}

Datum
row_missing_value(TupleDesc desc, int column, bool *isnull)
{
	Datum value = getmissingattr(desc, column + 1, isnull);

	return *isnull ? 0 : flatten_value(TupleDescAttr(desc, column), value);
}

Row
row_normalize(TupleDesc desc, const Datum *in_values, const bool *in_nulls, Datum *values,
              bool *nulls)
{
	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(desc, i);

		nulls[i] = in_nulls[i] || attribute->attisdropped;
		values[i] = nulls[i] ? 0 : normalize_value(attribute, in_values[i]);
	}
	return (Row){desc, values, nulls};
}

Row
row_flatten(TupleDesc desc, const Datum *in_values, const bool *in_nulls, Datum *values,
            bool *nulls)
{
	Row row = row_normalize(desc, in_values, in_nulls, values, nulls);

	for (int i = 0; i < desc->natts; i++)
		if (!nulls[i])
			values[i] = flatten_value(TupleDescAttr(desc, i), values[i]);
	return row;
}

bool
row_has_toasted(const Row *row)
{
	for (int i = 0; i < row->desc->natts; i++)
		if (TupleDescAttr(row->desc, i)->attlen == -1 && !row->nulls[i] &&
		    datum_is_toasted(row->values[i]))
			return true;
	return false;
}

Size
row_size(const Row *row, bool *has_nulls)
{
	Size size = sizeof(uint16);

	*has_nulls = false;
	for (int i = 0; i < row->desc->natts; i++)
	{
		if (row->nulls[i])
			*has_nulls = true;
		else
			size += row_value_size(TupleDescAttr(row->desc, i), row->values[i]);
	}
	return size + (*has_nulls ? BITMAPLEN(row->desc->natts) : 0);
}

void
row_write(const Row *row, bool has_nulls, char *out)
{
	uint16 natts = row->desc->natts;
	uint8 *nulls = (uint8 *) out + sizeof(natts);
	Size bitmap = has_nulls ? BITMAPLEN(natts) : 0;

	memcpy(out, &natts, sizeof(natts));
	memset(nulls, 0, bitmap);
	out += sizeof(natts) + bitmap;
	for (int i = 0; i < natts; i++)
	{
		if (row->nulls[i])
		{
			nulls[i / 8] |= 1 << (i % 8);
			continue;
		}

		Form_pg_attribute attribute = TupleDescAttr(row->desc, i);
		Size size = row_value_size(attribute, row->values[i]);

		row_value_write(attribute, row->values[i], size, out);
		out += size;
	}
}

void
row_cursor_open(RowCursor *cursor, Relation rel, BlockNumber block, const char *data, Size size,
                bool has_nulls)
{
	uint16 natts = 0;

	if (size >= sizeof(natts))
		memcpy(&natts, data, sizeof(natts));

	Size header = sizeof(natts) + (has_nulls ? BITMAPLEN(natts) : 0);

	if (header > size)
		page_corrupt(rel, block, "malformed row");
	*cursor = (RowCursor){.next = data + header,
	                      .end = data + size,
	                      .nulls = has_nulls ? (const uint8 *) data + sizeof(natts) : NULL,
	                      .natts = natts,
	                      .block = block};
}

static Size
unaligned_varlena_size(const char *value)
{
	varattrib_4b header = {0};

	memcpy(&header, value, VARHDRSZ);
	return VARSIZE_4B(&header);
}

Size
row_cursor_measure(const RowCursor *cursor, int length)
{
	const char *value = cursor->next;
	Size left = cursor->end - value;

	if (length == -2)
		return strnlen(value, left) + 1;
	if (left > 0 && VARATT_IS_1B(value) && !VARATT_IS_1B_E(value))
		return VARSIZE_1B(value);
	if (left >= VARHDRSZ && VARATT_IS_4B(value) &&
	    unaligned_varlena_size(value) >= (VARATT_IS_4B_C(value) ? VARHDRSZ_COMPRESSED : VARHDRSZ))
		return unaligned_varlena_size(value);
	if (left >= VARHDRSZ_EXTERNAL && VARATT_IS_EXTERNAL_ONDISK(value))
		return VARSIZE_EXTERNAL(value);
	return left + 1;
}

Size
row_cursor_toasted_bytes(RowCursor cursor, Relation rel, TupleDesc desc)
{
	Size bytes = 0;

	for (int i = 0; i < desc->natts; i++)
	{
		int length = TupleDescAttr(desc, i)->attlen;
		const char *value = row_cursor_step(&cursor, rel, i, length);
		varattrib_4b aligned;

		if (value == NULL || length != -1 || !datum_is_toasted(PointerGetDatum(value)))
			continue;
		if (VARATT_IS_COMPRESSED(value))
			value = memcpy(&aligned, value, VARHDRSZ_COMPRESSED);
		bytes += datum_raw_size(PointerGetDatum(value));
	}
	return bytes;
}

Datum
row_value_copy(const char *value, int length)
{
	Size size = length;

	if (length == -2)
		size = strlen(value) + 1;
	else if (length == -1)
		size = VARATT_IS_1B(value) ? VARSIZE_ANY(value) : unaligned_varlena_size(value);
	return PointerGetDatum(memcpy(palloc(size), value, size));
}
