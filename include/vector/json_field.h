/*
 * How a consumer asks a batch for one path of a jsonb column, which a stripe may store as a column
 * of its own: a field.
 */
#ifndef COLUMNAR_VECTOR_JSON_FIELD_H
#define COLUMNAR_VECTOR_JSON_FIELD_H

#include "vector/byte_string.h"
#include "vector/vector.h"

/* The numbers are on disk. */
typedef enum FieldKind
{
	FIELD_STRING = 0,  /* text */
	FIELD_INTEGER = 1, /* int8, for numbers that all have the scale 0 */
	FIELD_NUMBER = 2,  /* numeric */
	FIELD_BOOLEAN = 3,

	/*
	 * Not stored: jsonb that has the keys of the real documents, and their values at and below the
	 * path. Other values may read as null. It is valid only until the next request.
	 */
	FIELD_DOCUMENT
} FieldKind;

typedef struct FieldRequest
{
	Bytes path;        /* keys of nested objects, each followed by a zero byte */
	uint32 kinds;      /* a bit for each stored kind that would do */
	bool nulls_matter; /* a JSON null may not be given as NULL, as a missing key is */
	bool keys_only;    /* values below the path are not needed */
	bool repeated;     /* these rows will be asked for often, so nothing is put together for it */

	const Selection *rows; /* that of the batch which is asked */
	FieldKind kind;        /* of the answer */

	/*
	 * Set with a stored kind if some rows have other values at the path, unless `repeated`. For the
	 * rows in which the answer is NULL, this is what FIELD_DOCUMENT would give.
	 */
	const Vector *rest;
} FieldRequest;

/* NULL if the column must be loaded whole. */
static inline const Vector *
batch_field(Batch *batch, int column, FieldRequest *request)
{
	return batch->load_field != NULL ? batch->load_field(batch, column, request) : NULL;
}

#endif
