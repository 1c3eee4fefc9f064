/*
 * Hashing and equality of grouping and join keys. A value's hash depends neither on its vector's
 * form and lanes nor on the process, and all its 64 bits are usable. Equal hashes prove nothing.
 */
#ifndef COLUMNAR_VECTOR_HASH_H
#define COLUMNAR_VECTOR_HASH_H

#include "vector/byte_string.h"
#include "vector/vector.h"

typedef enum KeyKind
{
	KEY_INTEGER, /* equal if the lanes are: integers of any width, dates, times, enums... */
	KEY_FLOAT4,
	KEY_FLOAT8,
	KEY_NUMERIC,
	KEY_BYTES,  /* bytea, and text under a deterministic collation */
	KEY_PADDED, /* bpchar under a deterministic collation */
	KEY_UUID,
	KEY_OTHER /* by the type's own functions */
} KeyKind;

/* One word per entry of the dictionary in use, each 0 until its user sets it. Starts zeroed. */
typedef struct EntryCache
{
	uint64 dictionary_id;
	uint64 rows_seen;
	bool ready;
	uint32 capacity;
	uint64 *words;
} EntryCache;

/* The values on one side of an equality operator. */
typedef struct KeyType
{
	KeyKind kind;
	Oid collation;
	FmgrInfo hash;
	FmgrInfo equal;
	EntryCache hashes;
	MemoryContext context;
} KeyType;

/*
 * For the left or right argument of a hashable operator. Values that it finds equal get equal
 * hashes on both sides. Allocates in the current context, now and for its cache later.
 */
extern KeyType *key_type_create(Oid equality, Oid collation, bool right);

/*
 * Hashes `rows` into hashes[0 .. rows->count), or with `combine` mixes them into the hashes of
 * earlier key columns. NULL has a hash too. May leave garbage in the current context, as may the
 * comparisons below.
 */
extern void key_hash_vector(KeyType *type, const Vector *vector, const Selection *rows,
                            bool combine, uint64 *hashes);

/* What key_hash_vector() gives for a first column. The value is in the form of LANES_DATUM. */
extern uint64 key_hash_datum(KeyType *type, Datum value);

/* Compares a left and a right value, neither NULL. The KeyType of either side serves. */
extern bool key_datums_equal(KeyType *type, Datum left, Datum right);

/* Whether key_word() applies. The hash of such a value is key_hash_word() of its word. */
static inline bool
key_has_word(const KeyType *type)
{
	return type->kind <= KEY_FLOAT8;
}

/* A word that two values share exactly if they are equal, also across float4 and float8. */
extern uint64 key_word(const KeyType *type, Datum value);

/* The words of `rows` into words[0 .. rows->count). Those of NULL rows are arbitrary. */
extern void key_words(const KeyType *type, const Vector *vector, const Selection *rows,
                      uint64 *words);

static inline uint64
key_hash_word(uint64 word)
{
	word = (word ^ (word >> 32)) * UINT64CONST(0x9E3779B97F4A7C15);
	word = (word ^ (word >> 32)) * UINT64CONST(0xB5AD4ECEDA1CE2A9);
	return word ^ (word >> 32);
}

static inline uint64
key_hash_combine(uint64 earlier, uint64 hash)
{
	return ((earlier << 23) | (earlier >> 41)) * UINT64CONST(0x9E3779B97F4A7C15) + hash;
}

extern uint64 key_hash_bytes(const char *bytes, Size length);

/*
 * The cache's words for a vector of which `rows` rows are about to be read, allocated in
 * `context`. NULL if it has no dictionary, or one too large or too little used to repay a cache.
 */
extern uint64 *entry_cache_words(EntryCache *cache, const Vector *vector, int rows,
                                 MemoryContext context);

#endif
