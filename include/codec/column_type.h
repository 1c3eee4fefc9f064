/*
 * What the codec needs to know about a column's type.
 */
#ifndef COLUMNAR_CODEC_COLUMN_TYPE_H
#define COLUMNAR_CODEC_COLUMN_TYPE_H

#include "compat.h"

/*
 * How values compare. Stored zone maps and bloom filters are tagged with it and ignored on a
 * mismatch, because some type changes do not rewrite the table. The numbers are on disk.
 */
typedef enum ValueOrder
{
	ORDER_NONE = 0,
	ORDER_SIGNED = 1,   /* bool, int2, int4, int8, money, date, time, timestamp, timestamptz */
	ORDER_UNSIGNED = 2, /* oid */
	ORDER_FLOAT = 3,    /* NaN equals itself and is largest; -0 equals 0 */
	ORDER_NUMERIC = 4,
	ORDER_BYTES = 5,        /* text, varchar and bytea, in byte order */
	ORDER_PADDED_BYTES = 6, /* bpchar: byte order, trailing blanks ignored */
	ORDER_FIXED_BYTES = 7   /* uuid */
} ValueOrder;

typedef struct ColumnType
{
	int16 length; /* as typlen: -1 is a varlena, -2 a C string */
	bool by_value;
	char alignment;
	bool packable; /* a varlena that may have a short header */
	ValueOrder order;
} ColumnType;

/* The order of a type that is not a domain. */
extern ValueOrder column_type_order(Oid base_type);

/* An integer that orders as a value of a type that is passed by value does. */
extern int64 column_type_ordinal(const ColumnType *type, Datum value);

/* Compares two values in the type's order, which must not be ORDER_NONE. */
extern int column_type_compare(const ColumnType *type, Datum a, Datum b);

/* A hash that values share if they are equal in the type's order. It is stored in bloom filters. */
extern uint64 column_type_hash(const ColumnType *type, Datum value);

/* Whether these bytes, less any varlena header, are safe to take for a by-reference value. */
extern bool column_type_accepts(const ColumnType *type, const char *data, Size size);

#endif
