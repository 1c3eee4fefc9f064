/*
 * Finds the distinct values of a segment. Values are the same only if their bytes are.
 */
#ifndef COLUMNAR_CODEC_DICTIONARY_H
#define COLUMNAR_CODEC_DICTIONARY_H

#include "codec/values.h"

typedef struct Dictionary
{
	Values entries; /* at first in order of appearance, which gives frequent values small codes */
	Values codes;
} Dictionary;

/* False as soon as it is clear, or very likely, that there are more than `limit` entries. */
extern bool dictionary_build(const ColumnType *type, const Values *values, uint32 limit,
                             Dictionary *dictionary);

/* Whether the order of the entries saves their codes less than an eighth of their size. */
extern bool dictionary_is_scattered(const Dictionary *dictionary);

/* Orders by-reference entries by a number for each, and changes the codes to match. */
extern void dictionary_sort(Dictionary *dictionary, const int64 *keys);

#endif
