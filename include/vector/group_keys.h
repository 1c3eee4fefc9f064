/*
 * The row of words that identifies a group.
 *
 * It opens with the packed words, which are equal if the keys are: 32 bits of hash, a NULL bit for
 * each key, and the integer and uuid keys at their own widths. Then each other key has a word for
 * its Datum, and so has each column that is merely carried along because the keys determine it.
 */
#ifndef COLUMNAR_VECTOR_GROUP_KEYS_H
#define COLUMNAR_VECTOR_GROUP_KEYS_H

#include "vector/builder.h"
#include "vector/hash.h"

typedef struct GroupColumn
{
	int16 length; /* as typlen */
	bool by_value;
	KeyType *type; /* NULL for a carried column */
} GroupColumn;

typedef struct BitField
{
	int word;
	int shift;
} BitField;

typedef struct GroupField
{
	GroupColumn column;
	BitField value;
	BitField null;
} GroupField;

/* A word of a group's row that holds a Datum of a type passed by reference. */
typedef struct GroupReference
{
	int word;
	int16 length; /* as typlen */
} GroupReference;

typedef struct GroupKeys
{
	int ncolumns;
	int nkeys; /* the first columns */
	GroupField *fields;
	int packed_words;
	int nwords;
	int nloose;
	const GroupField **loose; /* the keys that are not packed */
	int nreferences;
	GroupReference *references;
	uint64 *probes; /* room for a batch's rows */
} GroupKeys;

/* The keys must come before the carried columns. */
extern GroupKeys *group_keys_create(const GroupColumn *columns, int ncolumns);

/*
 * Forms the words of `rows` and points probes[0 .. rows->count) at them. They last until the next
 * call, and refer to the vectors and to the current context.
 */
extern void group_keys_pack(GroupKeys *keys, const Vector *const *vectors, const Selection *rows,
                            const uint64 **probes);

/* Sets each of `rows` to a column of groups[row]. May allocate in the current context. */
extern void group_keys_unpack(const GroupKeys *keys, int column, char *const *groups,
                              const Selection *rows, VectorBuilder *out);

/* Compares what is left of two rows whose packed words are equal. */
extern bool group_keys_match_loose(const GroupKeys *keys, const uint64 *a, const uint64 *b);

static inline uint32
group_keys_hash(const uint64 *words)
{
	return (uint32) words[0];
}

/* A reference is 0 for NULL, and negative for a small numeric or string within the word. */
static inline bool
group_word_is_pointer(uint64 word)
{
	return (int64) word > 0;
}

#endif
