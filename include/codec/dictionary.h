/*
 * Finds the distinct values of a segment. Values are the same only if their bytes are.
 */
#ifndef COLUMNAR_CODEC_DICTIONARY_H
#define COLUMNAR_CODEC_DICTIONARY_H

#include "codec/values.h"

typedef struct Dictionary
{
	Values entries; /* in order of appearance, so frequent values tend to get small codes */
	Values codes;
} Dictionary;

/* False as soon as it is clear, or very likely, that there are more than `limit` entries. */
extern bool dictionary_build(const ColumnType *type, const Values *values, uint32 limit,
                             Dictionary *dictionary);

#endif
