/*
 * Several small dictionaries and constants as one, for a vector whose rows come from any of them.
 */
#ifndef COLUMNAR_VECTOR_DICTIONARY_UNION_H
#define COLUMNAR_VECTOR_DICTIONARY_UNION_H

#include "vector/vector.h"

/* One of the vectors. All are of the same type, which is passed by reference. */
typedef struct UnionPart
{
	const Vector *values; /* for `rows` */
	const Selection *rows;
	bool fixed; /* `values` is the same constant in every batch, whatever the rows */

	/* The dictionary whose entries the union has from `first` on, or 0. */
	uint64 dictionary_id;
	uint32 first;
} UnionPart;

/* Starts zeroed, but for the first two. */
typedef struct DictionaryUnion
{
	MemoryContext parent;
	int16 length; /* as typlen */

	MemoryContext memory; /* has copies of the entries, since a part's may go at any time */
	Datum *entries;
	uint32 size;
	uint64 id;
	uint64 rows; /* offered since the last attempt to make it */
} DictionaryUnion;

/* Whether it has the entries of all the parts that have rows. */
extern bool dictionary_union_covers(const DictionaryUnion *all, const UnionPart *parts, int count);

/*
 * Makes it anew for these parts, if they are fit and enough rows have come to pay for that. The old
 * entries last as long as `outgoing`.
 */
extern bool dictionary_union_renew(DictionaryUnion *all, UnionPart *parts, int count,
                                   MemoryContext outgoing);

/* The vector of parts that it covers, less its NULLs. `codes` has room for a batch's `size` rows.
 */
extern Vector dictionary_union_vector(const DictionaryUnion *all, const UnionPart *parts, int count,
                                      uint32 *codes, int size);

#endif
